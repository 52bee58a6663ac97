"""Any CSV file, as columns that are asked for by name."""

import warnings
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from localfit_ros.arrays import Floats
from localfit_ros.errors import FileError, InputError
from localfit_ros.logs.tables.cells import is_formatted, to_held, to_number, unguard
from localfit_ros.logs.tables.dialect import Dialect, open_text
from localfit_ros.named import listed

LISTED_COLUMNS = 30

_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT_FLOATS = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}  # Then the default.


def read_table(path: str | Path) -> "Table":
    """Read a CSV file as a program or a spreadsheet saved it."""
    return Table(Dialect.of(Path(path)))


class Table:
    """A CSV file's columns. Names match in any case, and with stray spaces."""

    def __init__(self, dialect: Dialect) -> None:
        self.source = str(dialect.path)
        self.columns = tuple(name for name in dialect.names if name)
        self._dialect, self._rows = dialect, dialect.find_rows()
        numeric = {"decimal": dialect.decimal, "na_values": [""], **_EXACT_FLOATS}
        options = numeric if dialect.decimal else {"dtype": str}
        self._cells = self._parse(range(len(dialect.names)), **options)
        numbers = self._cells.select_dtypes(np.number)
        if integers := [index for index in numbers if not (numbers[index] % 1 > 0).any()]:
            # "-0" must keep its sign, because the ids of format 1 are hashes of the floats.
            self._cells[integers] = self._parse(integers, dtype=float, **numeric)

    def __len__(self) -> int:
        return len(self._rows.lines)

    def line(self, row: int) -> int:
        """The line of the file, counted from 1, on which a row starts."""
        return int(self._rows.lines[row])

    def has(self, name: str) -> bool:
        return bool(self._named(name))

    def match(self, patterns: Sequence[str]) -> list[str]:
        """The columns that these names or shell-style patterns pick, in the file's order."""
        picked: set[str] = set()
        for pattern in patterns:
            if self.has(pattern):  # "width [m]" is a name before it is a pattern
                picked.add(self._dialect.names[self._index(pattern)])
            elif found := [c for c in self.columns if fnmatchcase(fold(c), fold(pattern))]:
                picked.update(found)
            else:
                raise self._missing(pattern)
        return [name for name in self.columns if name in picked]

    def numbers(self, names: Sequence[str]) -> Floats:
        """Shape (rows, names), with NaN for empty and garbage cells."""
        values = np.empty((len(self), len(names)))
        for target, name in zip(values.T, names, strict=True):
            cells = self._cells[self._index(name)]
            target[:] = cells if cells.dtype == float else self._numbers_among_text(name, cells)
            target[~self._rows.whole] = np.nan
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
        """The cells of one column, without stray spaces."""
        cells = self._parse([index := self._index(name)], dtype=str)[index].fillna("")
        return [unguard(cell) for cell in cells.where(self._rows.whole, "")]

    def seconds(self, name: str, per_second: float = 1.0) -> Floats:
        """Numbers over `per_second`, or ISO 8601 times (UTC by default) as seconds since 1970."""
        with suppress(FileError):
            return self.numbers([name])[:, 0] / per_second
        texts = pd.Series(self.text(name))
        # pandas would take "now" for the present, and a bare number for a year.
        dated = texts.where(texts.str.match(r"\d{4}-?\d\d-?\d\d"))
        times = pd.to_datetime(dated, format="ISO8601", utc=True, errors="coerce")
        if 2 * times.count() <= (texts != "").sum():
            cure = "seconds, or a time such as 2024-01-31T12:00:00.250Z"
            row = int((times.isna() & (texts != "")).argmax())
            raise self._bad_cell(name, row, texts[row], cure)
        return np.array((times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(seconds=1), dtype=float)

    def describe_columns(self) -> str:
        """A clause for a message about a column that is not there."""
        if len(self.columns) == 1:
            return f"it has only {self.columns[0]!r}, as no separator divides it"
        return f"it has {listed(self.columns, LISTED_COLUMNS)}"

    def _parse(self, columns: Sequence[int], **options: Any) -> pd.DataFrame:
        """Some columns, by their numbers, with a row for each of the table's."""
        if not len(self):
            return pd.DataFrame(columns=columns)
        first, last = self._rows.numbers[[0, -1]]
        with open_text(self._dialect.path) as file, warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # `numbers` deals with those.
            deque(islice(file, self.line(0) - 1), 0)  # `skiprows` would count titles its own way.
            frame = pd.read_csv(
                file,
                sep=self._dialect.separator,
                skipinitialspace=True,
                skip_blank_lines=False,
                keep_default_na=False,
                nrows=last + 1 - first,
                names=range(len(self._dialect.names)),
                usecols=columns,
                index_col=False,
                **options,
            )
        if len(frame) <= last - first:
            raise FileError(f"{self.source} changed while it was being read; try again.")
        return frame.iloc[self._rows.numbers - first]

    def _numbers_among_text(self, name: str, column: pd.Series) -> Floats:
        """A column that pandas left as text. Garbage becomes NaN, unless that would mislead."""
        cells = column.where(self._rows.whole).tolist()
        numbers = [
            cell if isinstance(cell, float) else to_number(str(cell), self._dialect.decimal)
            for cell in cells
        ]
        values = np.array(numbers, dtype=float)
        refused = [row for row, number in enumerate(numbers) if number is None]
        if len(refused) <= np.count_nonzero(~np.isnan(values)):
            # Dropping these as garbage would lose just the large or the negative values.
            refused = [row for row in refused if is_formatted(str(cells[row]))]
        if refused:
            cure = "a plain number such as 1234.5, with no unit or thousands separator"
            raise self._bad_cell(name, refused[0], str(cells[refused[0]]), cure)
        return values

    def _named(self, name: str) -> list[str]:
        exact = [column for column in self.columns if column == name]
        return exact or [column for column in self.columns if fold(column) == fold(name)]

    def _index(self, name: str) -> int:
        found = self._named(name)
        if not found:
            raise self._missing(name)
        if len(found) > 1:
            raise FileError(f"{self.source} has {len(found)} columns named {name!r}; rename one.")
        return self._dialect.names.index(found[0])

    def _missing(self, name: str) -> InputError:
        return InputError(f"{self.source} has no column {name!r}; {self.describe_columns()}.")

    def _bad_cell(self, name: str, row: int, cell: str, cure: str) -> FileError:
        return FileError(
            f"{self.source} line {self.line(row)} has {cell[:40]!r} under {name!r}; write {cure}."
        )


def fold(name: str) -> str:
    """A name without its case, stray spaces, and the mark with which NumPy starts a header."""
    return " ".join(normalize("NFKC", name).casefold().split()).removeprefix("# ")
