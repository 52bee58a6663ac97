"""Any CSV file, as columns that are asked for by name."""

from array import array
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from localfit_ros.arrays import Floats
from localfit_ros.errors import FileError, InputError
from localfit_ros.logs.tables.cells import to_held, unguard
from localfit_ros.logs.tables.column import NumberColumn
from localfit_ros.logs.tables.layout import Layout

BLOCK_ROWS = 256
LISTED_COLUMNS = 30


def read_table(path: str | Path) -> "Table":
    """Read a CSV file as a program or a spreadsheet saved it."""
    return Table(Layout.of(Path(path)))


class Table:
    """Numbers are held in memory. Text is read from the file when it is asked for."""

    def __init__(self, layout: Layout) -> None:
        self.source = str(layout.path)
        self.columns = tuple(name for name in layout.names if name)
        self._layout = layout
        self._lines = array("q")
        self._numbers = [NumberColumn(layout.decimal) for _ in layout.names]
        rows = layout.rows()
        while block := list(islice(rows, BLOCK_ROWS)):
            lines, cells = zip(*block, strict=True)
            self._lines.extend(lines)
            for column, part in zip(self._numbers, zip(*cells, strict=True), strict=True):
                column.extend(part)

    def __len__(self) -> int:
        return len(self._lines)

    def line(self, row: int) -> int:
        """The line of the file, counted from 1, on which a row starts."""
        return self._lines[row]

    def has(self, name: str) -> bool:
        return bool(self._named(name))

    def match(self, patterns: Sequence[str]) -> list[str]:
        """The columns that these names or shell-style patterns pick, in the file's order."""
        picked: set[str] = set()
        for pattern in patterns:
            if self.has(pattern):  # "width [m]" is a name before it is a pattern
                picked.add(self._layout.names[self._index(pattern)])
            elif found := [c for c in self.columns if fnmatchcase(_fold(c), _fold(pattern))]:
                picked.update(found)
            else:
                raise self._missing(pattern)
        return [name for name in self.columns if name in picked]

    def numbers(self, names: Sequence[str]) -> Floats:
        """Shape (rows, names), with NaN for empty and garbage cells."""
        values = np.empty((len(self), len(names)))
        for target, name in zip(values.T, names, strict=True):
            column = self._numbers[self._index(name)]
            if objection := column.objection():
                cure = "a plain number such as 1234.5, with no unit or thousands separator"
                raise self._bad_cell(name, *objection, cure)
            target[:] = column.values
        return values

    def flags(self, name: str, failure: bool = False) -> Floats:
        """1 for held, 0 for slipped and NaN for empty.

        With `failure`, 1, true and yes mark a slip. "held" and "slipped" mean what they say.
        """
        cells = self.text(name)
        meaning = {cell: to_held(cell, failure) for cell in dict.fromkeys(cells)}
        for cell, held in meaning.items():
            if held is None:
                cure = "1 or 0, true or false, yes or no, or held or slipped"
                raise self._bad_cell(name, cells.index(cell), cell, cure)
        return np.array([meaning[cell] for cell in cells], dtype=float)

    def text(self, name: str) -> list[str]:
        index = self._index(name)
        texts = [unguard(cells[index]) for _, cells in islice(self._layout.rows(), len(self))]
        if len(texts) < len(self):
            raise FileError(f"{self.source} changed while it was being read; try again.")
        return texts

    def seconds(self, name: str) -> Floats:
        """Numbers as they are, or ISO 8601 times (UTC by default) as seconds since 1970."""
        objection = self._numbers[self._index(name)].objection()
        if not objection:
            return self.numbers([name])[:, 0]
        texts = pd.Series(self.text(name))
        # pandas would take "now" for the present, and a bare number for a year.
        dated = texts.where(texts.str.match(r"\d{4}-?\d\d-?\d\d"))
        times = pd.to_datetime(dated, format="ISO8601", utc=True, errors="coerce")
        if 2 * times.count() <= (texts != "").sum():
            cure = "seconds, or a time such as 2024-01-31T12:00:00.250Z"
            raise self._bad_cell(name, *objection, cure)
        return np.array((times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(seconds=1), dtype=float)

    def describe_columns(self) -> str:
        """A clause for a message about a column that is not there."""
        if len(self.columns) == 1:
            return f"it has only {self.columns[0]!r}, as no comma, semicolon or tab divides it"
        more = len(self.columns) - LISTED_COLUMNS
        listed = ", ".join(map(repr, self.columns[:LISTED_COLUMNS]))
        return f"it has {listed}" + (f" and {more} more" if more > 0 else "")

    def _named(self, name: str) -> list[str]:
        exact = [column for column in self.columns if column == name]
        return exact or [column for column in self.columns if _fold(column) == _fold(name)]

    def _index(self, name: str) -> int:
        found = self._named(name)
        if not found:
            raise self._missing(name)
        if len(found) > 1:
            raise FileError(f"{self.source} has {len(found)} columns named {name!r}; rename one.")
        return self._layout.names.index(found[0])

    def _missing(self, name: str) -> InputError:
        return InputError(f"{self.source} has no column {name!r}; {self.describe_columns()}.")

    def _bad_cell(self, name: str, row: int, cell: str, cure: str) -> FileError:
        return FileError(
            f"{self.source} line {self.line(row)} has {cell[:40]!r} under {name!r}; write {cure}."
        )


def _fold(name: str) -> str:
    return " ".join(normalize("NFKC", name).casefold().split())
