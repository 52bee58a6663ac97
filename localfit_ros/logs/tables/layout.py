"""Where the table is in a CSV file: its separator, its header and its rows."""

import csv
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median_high

from localfit_ros.errors import FileError
from localfit_ros.logs.tables.cells import decimal_mark, is_number, to_number, unguard

SEPARATORS = "\t;,|"  # on a tie, a comma is more likely a decimal mark than a tab or semicolon is
SAMPLE_ROWS = 200

Row = tuple[int, list[str]]  # the line on which it starts, and its cells


@dataclass(frozen=True)
class Layout:
    path: Path
    separator: str
    decimal: str | None  # None where the file does not show which mark it uses
    header_line: int
    names: tuple[str, ...]  # empty where a column has no name

    @classmethod
    def of(cls, path: Path) -> "Layout":
        """Work out the layout from the first rows of the file."""
        if not path.is_file():
            cause = "is not a file" if path.exists() else "does not exist"
            raise FileError(f"{path} {cause}; give the path of a CSV file.")
        separator = max(SEPARATORS, key=lambda separator: _regularity(path, separator))
        sample = list(islice(_read_rows(path, separator), SAMPLE_ROWS))
        if not sample:
            raise FileError(f"{path} is empty; give a CSV file with a header and rows.")
        start = _find_header(path, sample)
        (line, header), body = sample[start], sample[start + 1 :]
        _refuse_second_header(path, body)
        names = tuple(unguard(name) for name in header[: _reach(header)])
        sampled = (cell for _, cells in body for cell in cells)
        decimal = decimal_mark(sampled, default=None if separator == ";" else ".")
        return cls(path, separator, decimal, line, names)

    def rows(self) -> Iterator[Row]:
        """The rows below the header, each as wide as it.

        In a row of another width there is no telling which cell is whose, so all are left empty.
        """
        width = len(self.names)
        balance, ragged = 0, None
        for line, cells in _read_rows(self.path, self.separator):
            if line <= self.header_line:
                continue
            if len(cells) >= width >= _reach(cells):
                balance += 1
                yield line, cells[:width]
            else:
                balance -= 1
                ragged = ragged or (line, len(cells))
                yield line, [""] * width
        if ragged and balance < 0:
            raise FileError(
                f"{self.path} line {ragged[0]} has {ragged[1]} cells under a header of {width}; "
                f"give every row one cell for each column, and quote any {self.separator!r} in one."
            )


def _read_rows(path: Path, separator: str, *, strict: bool = True) -> Iterator[Row]:
    """Every row that is not blank."""
    line = 1
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=strict)
            for cells in reader:
                if _reach(cells):
                    yield line, cells
                line = reader.line_num + 1
    except UnicodeDecodeError:
        raise FileError(f"{path} is not UTF-8 text; save it as CSV in UTF-8.") from None
    except csv.Error as error:
        raise FileError(f"{path} line {line} is not CSV ({error}); check its quotes.") from None
    except OSError as error:
        raise FileError(f"{path} cannot be read ({error.strerror}); check the file.") from None


def _reach(cells: list[str]) -> int:
    """The number of cells up to the last that holds anything."""
    reach = len(cells)
    while reach and not cells[reach - 1].strip():
        reach -= 1
    return reach


def _regularity(path: Path, separator: str) -> int:
    """How many of the first rows this separator splits into the same number of cells."""
    rows = islice(_read_rows(path, separator, strict=False), SAMPLE_ROWS)
    return max(Counter(len(cells) for _, cells in rows if len(cells) > 1).values(), default=0)


def _find_header(path: Path, sample: list[Row]) -> int:
    """The first row that is as wide as the data. Titles and remarks are narrower."""
    usual = median_high(_reach(cells) for _, cells in sample[len(sample) // 2 :])
    start = next(index for index, (_, cells) in enumerate(sample) if _reach(cells) >= usual)
    line, cells = sample[start]
    numbers = [cell.strip() for cell in cells if is_number(cell)]
    if numbers and start:
        raise FileError(
            f"{path} line {line} has more cells than any header above it; name every column, "
            "and use semicolons between cells if the numbers have decimal commas."
        )
    # Features may be named 0, 1, 2, but no header is all numbers or has a fraction in it.
    if len(numbers) == _reach(cells) or not all(map(str.isdigit, numbers)):
        raise FileError(f"{path} line {line} holds numbers; put a row of column names above it.")
    return start


def _refuse_second_header(path: Path, body: list[Row]) -> None:
    """A row of units may say millimetres or degrees, so it cannot be skipped as garbage."""
    if len(body) < 2:
        return
    (line, first), (_, second) = body[:2]
    above_numbers = [upper for upper, lower in zip(first, second, strict=False) if is_number(lower)]
    words = [cell for cell in above_numbers if to_number(cell) is None]
    if words and len(above_numbers) > 1 and not any(map(is_number, above_numbers)):
        raise FileError(
            f"{path} line {line} has {words[0]!r} where numbers follow, like a second header; "
            "keep one row of names, and give values in SI units."
        )
