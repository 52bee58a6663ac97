"""Where the table is in a CSV file: its separator, its header and its rows."""

import csv
import re
from array import array
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median_high
from typing import NamedTuple, TextIO

import numpy as np

from localfit_ros.arrays import Flags, Ints
from localfit_ros.errors import FileError
from localfit_ros.logs.tables.cells import decimal_mark, is_number, to_number, unguard

SEPARATORS = "\t;,|"  # on a tie, a comma is more likely a decimal mark than a tab or semicolon is
SAMPLE_ROWS = 200

_NUMBER_BEFORE_NUL = re.compile(r"^[\d.,eE+ -]+\x00", re.MULTILINE)
_QUOTED = re.compile(rf'(?<![^{SEPARATORS}\r\n]) *(?:"[^"]*")+')


class Row(NamedTuple):
    """One record of the file. A quoted cell can make it several lines long."""

    number: int
    line: int
    cells: list[str]


class RowPlaces(NamedTuple):
    """An entry for each row below the header that is not blank."""

    numbers: Ints
    lines: Ints
    whole: Flags  # False where the cells are not one for each column, and so are not used.


@dataclass(frozen=True)
class Dialect:
    """What pandas must be told to parse the file."""

    path: Path
    separator: str
    decimal: str | None  # None where the file does not show which mark it uses
    header_line: int
    names: tuple[str, ...]  # empty where a column has no name

    @classmethod
    def of(cls, path: Path) -> "Dialect":
        """Work out the dialect from the first rows of the file."""
        if not path.is_file():
            cause = "is not a file" if path.exists() else "does not exist"
            raise FileError(f"{path} {cause}; give the path of a CSV file.")
        separator = _find_separator(path)
        sample = list(islice(_read_rows(path, separator), SAMPLE_ROWS))
        if not sample:
            raise FileError(f"{path} is empty; give a CSV file with a header and rows.")
        start = _find_header(path, sample, separator)
        (_, line, header), body = sample[start], sample[start + 1 :]
        _refuse_second_header(path, body)
        names = tuple(unguard(name) for name in header[: _filled_width(header)])
        sampled = (cell for row in body for cell in row.cells)
        decimal = decimal_mark(sampled, default=None if separator == ";" else ".")
        return cls(path, separator, decimal, line, names)

    def find_rows(self) -> RowPlaces:
        """Where the rows below the header are. pandas would pad a short one without saying so."""
        width, found, ragged = len(self.names), array("q"), None
        for row in _read_rows(self.path, self.separator):
            if row.line > self.header_line:
                whole = len(row.cells) >= width >= _filled_width(row.cells)
                # Some versions of pandas end a cell at a NUL, which would cut a number short.
                cut = "\0" in (text := "\n".join(row.cells)) and _NUMBER_BEFORE_NUL.search(text)
                whole = whole and not cut
                found.extend((row.number, row.line, whole))
                ragged = ragged or (None if whole else row)
        numbers, lines, wholes = np.reshape(found, (-1, 3)).T.astype(int)
        if ragged and 2 * wholes.sum() < len(wholes):
            raise FileError(
                f"{self.path} line {ragged.line} has {len(ragged.cells)} cells under a header of "
                f"{width}; give every row one cell for each column, and quote any "
                f"{self.separator!r} in one."
            )
        return RowPlaces(numbers, lines, wholes == 1)


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """The file, with its line ends as they are."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except UnicodeDecodeError:
        raise FileError(f"{path} is not UTF-8 text; save it as CSV in UTF-8.") from None
    except OSError as error:
        raise FileError(f"{path} cannot be read ({error.strerror}); check the file.") from None


def _read_rows(path: Path, separator: str) -> Iterator[Row]:
    """Every row that is not blank."""
    with open_text(path) as file:
        line, reader = 1, csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for number, cells in enumerate(reader):
                if separator == " " and cells[:1] == ["#"]:  # NumPy starts its header so.
                    del cells[0]
                if _filled_width(cells):
                    yield Row(number, line, cells)
                line = reader.line_num + 1
        except csv.Error as error:
            raise FileError(f"{path} line {line} is not CSV ({error}); check its quotes.") from None


def _filled_width(cells: list[str]) -> int:
    """The number of cells up to the last that holds anything."""
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


def _find_separator(path: Path) -> str:
    """The one that splits the most lines into the same number of cells, outside quotes."""
    with open_text(path) as file:
        lines = _QUOTED.sub("", "".join(islice(filter(str.strip, file), SAMPLE_ROWS))).splitlines()

    def regularity(separator: str) -> int:
        counts = Counter(line.count(separator) for line in lines if separator in line)
        return max(counts.values(), default=0)

    # Names and dates have spaces too, so those count only where nothing else divides the lines.
    best, widths = (
        max(SEPARATORS, key=regularity),
        Counter(len(line.lstrip("#").split()) for line in lines),
    )
    spaced = max((count for width, count in widths.items() if width > 1), default=0)
    return " " if 2 * spaced > len(lines) > 2 * regularity(best) else best


def _find_header(path: Path, sample: list[Row], separator: str) -> int:
    """The first row that is as wide as the data. Titles are narrower, unless spaces divide them."""
    widths = [_filled_width(row.cells) for row in sample]
    usual = median_high(widths[len(sample) // 2 :])
    start = next(index for index, width in enumerate(widths) if width >= usual)
    start = widths.index(usual) if separator == " " else start
    _, line, cells = sample[start]
    numbers = [cell.strip() for cell in cells if is_number(cell)]
    if numbers and start:
        raise FileError(
            f"{path} line {line} has more cells than any header above it; name every column, "
            "and use semicolons between cells if the numbers have decimal commas."
        )
    # Features may be named 0, 1, 2, but no header is all numbers or has a fraction in it.
    if len(numbers) == _filled_width(cells) or not all(map(str.isdigit, numbers)):
        raise FileError(f"{path} line {line} holds numbers; put a row of column names above it.")
    return start


def _refuse_second_header(path: Path, body: list[Row]) -> None:
    """A row of units may say millimetres or degrees, so it cannot be skipped as garbage."""
    if len(body) < 2:
        return
    (_, line, first), (_, _, second) = body[:2]
    above_numbers = [upper for upper, lower in zip(first, second, strict=False) if is_number(lower)]
    words = [cell for cell in above_numbers if to_number(cell) is None and cell.strip("-=_ ")]
    if words and len(above_numbers) > 1 and not any(map(is_number, above_numbers)):
        raise FileError(
            f"{path} line {line} has {words[0]!r} where numbers follow, like a second header; "
            "keep one row of names, and give values in SI units."
        )
