"""Read any CSV file, and get its columns by name as numbers, flags, times or text."""

from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import chain, islice
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from localfit_ros.arrays import Floats
from localfit_ros.errors import FileError, InputError
from localfit_ros.logs.tables.cells import decimal_mark, is_formatted, to_held, to_number, unescape
from localfit_ros.logs.tables.dialect import SAMPLE_ROWS, Row, filled_width, read_rows
from localfit_ros.named import listed

_LISTED_COLUMNS = 30  # The most column names that an error message shows.


def read_table(path: str | Path) -> "Table":
    """Read a CSV file that a program, a person or a spreadsheet saved.

    The separator and the decimal mark are detected. Blank rows, and titles above the header, are
    skipped. A row with too many or too few cells keeps its place, and all its cells read as empty.

    Raises:
        FileError: The file is missing, is not CSV in UTF-8, or lacks a single header row.
    """
    return Table(str(path), *read_rows(Path(path)))


class Table:
    """The columns of a CSV file with n rows below its header. `read_table` makes one.

    A column's name matches in any case, and with stray spaces. Asking for a column that is missing
    raises InputError. A cell that cannot be converted raises FileError, which names its line.

    Attributes:
        source: The file's path.
        columns: The names of the columns, in the file's order.
    """

    def __init__(self, source: str, rows: Iterator[Row], separator: str) -> None:
        _, header = next(rows)
        self.source, self._lines = source, array("q")
        self._names = [unescape(name) for name in header[: filled_width(header)]]
        self.columns = tuple(filter(None, self._names))
        # For each block of rows, each column's cells joined by NUL. Keeping a string for each cell
        # would take four times the memory.
        self._blocks: list[list[str]] = []
        cells = self._aligned(rows, separator)
        while block := list(islice(cells, SAMPLE_ROWS)):
            self._blocks.append(["\0".join(column) for column in zip(*block, strict=False)])
        sample = "\0".join(chain(*self._blocks[:1])).split("\0")
        self._decimal = decimal_mark(sample, default=None if separator == ";" else ".")

    def __len__(self) -> int:
        return len(self._lines)

    def line(self, row: int) -> int:
        """Return the line of the file on which a row starts. Rows count from 0 and lines from 1."""
        return self._lines[row]

    def has(self, name: str) -> bool:
        """Return whether the table has a column of this name."""
        return fold(name) in map(fold, self.columns)

    def match(self, patterns: Sequence[str]) -> list[str]:
        """Return the columns that match any of these names or wildcards, in the file's order."""
        picked = set()
        for pattern in patterns:
            found = [name for name in self.columns if fnmatchcase(fold(name), fold(pattern))]
            # A name such as "width [m]" is not a wildcard, although it looks like one.
            exact = self.has(pattern) or not found
            picked.update([self._names[self._index(pattern)]] if exact else found)
        return [name for name in self.columns if name in picked]

    def numbers(self, names: Sequence[str]) -> Floats:
        """Return the named columns as an (n, len(names)) array. Empty or corrupt cells are NaN.

        Raises:
            FileError: A column is mostly text, or a number has a unit or a thousands separator.
        """
        return np.column_stack([np.empty((len(self), 0)), *map(self._numbers, names)])

    def flags(self, name: str, failure: bool = False) -> Floats:
        """Return a column of grasp outcomes, shape (n,): 1 if held, 0 if slipped and NaN if empty.

        Args:
            name: The column. Its cells may be 1 or 0, true or false, yes or no, held or slipped.
            failure: Whether 1, true and yes mean a slip. "held" and "slipped" keep their meanings.
        """
        cells = self.text(name)
        meaning = {cell: to_held(cell, failure) for cell in dict.fromkeys(cells)}
        if unknown := [cell for cell, held in meaning.items() if held is None]:
            cure = "1 or 0, true or false, yes or no, or held or slipped"
            raise self._bad_cell(name, cells.index(unknown[0]), cure)
        return np.array([meaning[cell] for cell in cells], dtype=float)

    def text(self, name: str) -> list[str]:
        """Return the n cells of a column as strings, without stray spaces around them."""
        index = self._index(name)
        return [unescape(cell) for block in self._blocks for cell in block[index].split("\0")]

    def seconds(self, name: str, per_second: float = 1.0) -> Floats:
        """Return a column of times in seconds, shape (n,). An empty or corrupt cell is NaN.

        Args:
            name: The column. It may hold numbers, or ISO 8601 dates, which become seconds since
                1970. A date without a time zone is taken to be in UTC.
            per_second: What to divide numbers by, such as 1000 if they are milliseconds.
        """
        with suppress(FileError):
            return self.numbers([name])[:, 0] / per_second
        texts = pd.Series(self.text(name))
        # pandas would take "now" for the present, and a bare number for a year.
        dated = texts.where(texts.str.match(r"\d{4}-?\d\d-?\d\d"))
        times = pd.to_datetime(dated, format="ISO8601", utc=True, errors="coerce")
        if 2 * times.count() <= (texts != "").sum():
            row = int((times.isna() & (texts != "")).argmax())
            raise self._bad_cell(name, row, "seconds, or a time such as 2024-01-31T12:00:00.250Z")
        return np.array((times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(seconds=1), dtype=float)

    def describe_columns(self) -> str:
        """Return a phrase that lists the table's columns, for an error about a missing column."""
        if len(self.columns) == 1:
            return f"it has only {self.columns[0]!r}, as no separator divides it"
        return f"it has {listed(self.columns, _LISTED_COLUMNS)}"

    def _aligned(self, rows: Iterator[Row], separator: str) -> Iterator[list[str]]:
        """Yield each row's cells, and record the line of the file on which the row starts.

        A row with more or fewer cells than the header is replaced with empty cells, although extra
        empty cells at its end are allowed. FileError is raised if most rows have to be replaced.
        """
        width, ragged = len(self._names), []
        for line, cells in rows:
            self._lines.append(line)
            if len(cells) != width and not len(cells) > width >= filled_width(cells):
                ragged.append((line, len(cells)))
                cells[:] = [""] * width
            yield cells
        if 2 * len(ragged) > len(self):
            raise FileError(
                f"{self.source} line {ragged[0][0]} has {ragged[0][1]} cells under a header of "
                f"{width}; give each row a cell for each column, and quote a {separator!r} in one."
            )

    def _numbers(self, name: str) -> Floats:
        """Return the column `name` as floats, with NaN for empty or corrupt cells.

        Raises:
            FileError: The column is mostly text, or has a formatted number such as "40 mm" or
                "(5)".
        """
        index, values, refused = self._index(name), np.empty(len(self)), {}
        for start, block in zip(range(0, len(self), SAMPLE_ROWS), self._blocks, strict=True):
            joined, rows = block[index], slice(start, start + SAMPLE_ROWS)
            with suppress(ValueError):  # A clean block converts far faster without to_number.
                if not any(mark in joined for mark in ".," if mark != self._decimal):
                    cells = joined.replace(",", ".").split("\0")
                    values[rows] = [float(cell or "nan") for cell in cells]
                    continue
            for row, cell in enumerate(joined.split("\0"), start):
                values[row] = number = to_number(cell, self._decimal)
                if number is None:
                    refused[row] = cell
        mostly_text = len(refused) > np.sum(~np.isnan(values))
        # Skipping "1,234" or "(5)" as corrupt would lose just the large or the negative values.
        if bad := [row for row, cell in refused.items() if mostly_text or is_formatted(cell)]:
            cure = "a plain number such as 1234.5, with no unit or thousands separator"
            raise self._bad_cell(name, bad[0], cure)
        return values

    def _index(self, name: str) -> int:
        """Return the index of the column `name`. Without an exact match, ignore case and spaces."""
        found = [column for column in self.columns if column == name]
        found = found or [column for column in self.columns if fold(column) == fold(name)]
        if not found:
            raise InputError(f"{self.source} has no column {name!r}; {self.describe_columns()}.")
        if len(found) > 1:
            raise FileError(f"{self.source} has {len(found)} columns named {name!r}; rename one.")
        return self._names.index(found[0])

    def _bad_cell(self, name: str, row: int, cure: str) -> FileError:
        line, cell = self.line(row), self.text(name)[row][:40]
        return FileError(f"{self.source} line {line} has {cell!r} under {name!r}; write {cure}.")


def fold(name: str) -> str:
    """Normalise a column name for comparison, dropping case, stray spaces and a leading "# "."""
    return " ".join(normalize("NFKC", name).casefold().split()).removeprefix("# ")
