"""Detect a CSV file's separator and header row, and write CSV that reads back without loss."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from statistics import median_high
from typing import Any, TextIO

import numpy as np

from localfit_ros.errors import FileError
from localfit_ros.logs.tables.cells import NUL_MARK, escape, is_number, to_number

# The first of these wins a tie, because a comma beside a tab or a semicolon is a decimal mark.
SEPARATORS = "\t;,|"
SAMPLE_ROWS = 200  # The separator, the header and the decimal mark are found from this many rows.

_QUOTED = re.compile(rf'(?<![^{SEPARATORS}\r\n]) *(?:"[^"]*")+')

Row = tuple[int, list[str]]  # The line on which a row starts, counted from 1, and its cells.


# csv.writer would not quote "a;=1+1", which a spreadsheet may split at the semicolon and then run.
NEEDS_QUOTES = re.compile(f'[{SEPARATORS}"\r\n]')


def _find_separator(path: Path) -> str:
    """Return the character that splits the most lines of a file into the same number of cells."""
    sample = "".join(islice(filter(str.strip, _read_lines(path)), SAMPLE_ROWS))
    lines = _QUOTED.sub("", sample).splitlines()

    def regularity(separator: str) -> int:
        counts = Counter(line.count(separator) for line in lines if separator in line)
        return max(counts.values(), default=0)

    # Names and dates contain spaces too, so spaces count only if nothing else divides the lines.
    best = max(SEPARATORS, key=regularity)
    widths = Counter(len(line.lstrip("#").split()) for line in lines)
    spaced = max((count for width, count in widths.items() if width > 1), default=0)
    return " " if 2 * spaced > len(lines) > 2 * regularity(best) else best


def read_rows(path: Path) -> tuple[Iterator[Row], str]:
    """Detect the separator and the header of a CSV file, and start reading its rows.

    Returns:
        An iterator of (line number, cells) for the header and every later row that is not blank,
        and the separator character.

    Raises:
        FileError: The file cannot be read, is not CSV in UTF-8, or lacks a single header row.
    """
    rows = _parse(path, separator := _find_separator(path))
    if not (sample := list(islice(rows, SAMPLE_ROWS))):
        raise FileError(f"{path} is empty; give a CSV file with a header and rows.")
    start = _find_header(path, sample, separator)
    _refuse_second_header(path, sample[start + 1 :])
    return chain(sample[start:], rows), separator


def filled_width(cells: list[str]) -> int:
    """Return the number of cells in a row, not counting any empty ones at its end."""
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


def _read_lines(path: Path) -> Iterator[str]:
    """Yield a file's lines. NUL bytes, which a crash can leave in a file, become NUL_MARK."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield from (line.replace("\0", NUL_MARK) for line in file)
    except UnicodeDecodeError:
        raise FileError(f"{path} is not UTF-8 text; save it as CSV in UTF-8.") from None
    except OSError as error:
        cause = f"cannot be read ({error.strerror})" if path.exists() else "does not exist"
        raise FileError(f"{path} {cause}; check the path.") from None


def _parse(path: Path, separator: str) -> Iterator[Row]:
    """Yield every row of a CSV file that is not blank."""
    reader = csv.reader(_read_lines(path), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if separator == " " and cells[:1] == ["#"]:  # numpy.savetxt starts its header with #.
                del cells[0]
            if any(map(str.strip, cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise FileError(f"{path} line {line} is not CSV ({error}); check its quotes.") from None


def _find_header(path: Path, sample: list[Row], separator: str) -> int:
    """Return the index of the header row in `sample`, which holds the first rows of a CSV file.

    The header is the first row with at least as many cells as a typical data row, so shorter title
    lines above it are skipped. If spaces are the separator, a title can have any number of cells,
    so the header must have exactly as many as the data.

    Raises:
        FileError: That row holds numbers instead of column names.
    """
    widths = [filled_width(cells) for _, cells in sample]
    usual = median_high(widths[len(sample) // 2 :])
    start = widths.index(usual) if separator == " " else [w >= usual for w in widths].index(True)
    line, cells = sample[start]
    numbers = [cell.strip() for cell in cells if is_number(cell)]
    if numbers and start:
        raise FileError(
            f"{path} line {line} has more cells than any header above it; name every column, "
            "and use semicolons between cells if the numbers have decimal commas."
        )
    # Some columns may be named 0, 1 and 2, but no header is all numbers or contains a fraction.
    if len(numbers) == widths[start] or not all(map(str.isdigit, numbers)):
        raise FileError(f"{path} line {line} holds numbers; put a row of column names above it.")
    return start


def _refuse_second_header(path: Path, body: list[Row]) -> None:
    """Raise FileError if `body`, the rows below a CSV header, starts with a row of text like units.

    Such a row is not simply skipped, because it may say that the values are in mm or degrees.
    """
    if len(body) < 2:
        return
    (line, first), (_, second) = body[:2]
    above_numbers = [upper for upper, lower in zip(first, second, strict=False) if is_number(lower)]
    words = [cell for cell in above_numbers if to_number(cell) is None and cell.strip("-=_ ")]
    if words and len(above_numbers) > 1 and not any(map(is_number, above_numbers)):
        raise FileError(
            f"{path} line {line} has {words[0]!r} where numbers follow, like a second header; "
            "keep one row of names, and give values in SI units."
        )


def write_table(stream: TextIO, columns: Mapping[str, Iterable[Any]]) -> None:
    """Write a table as CSV, with a header row.

    Floats keep all their digits, NaN and None become empty cells, and booleans become 0 or 1. Text
    that a spreadsheet would run as a formula gets a leading apostrophe, which `read_table` removes.

    Args:
        stream: An open text file.
        columns: Maps each column's name to its values. All must have the same length.
    """
    for row in chain([columns], zip(*columns.values(), strict=True)):
        line = ",".join(map(_format_cell, row)) or '""'  # A blank line is not read as a row.
        stream.write(f"{line}\n")


def _format_cell(value: object) -> str:
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else repr(float(value))
    if isinstance(value, int | np.integer | np.bool_):
        return str(int(value))
    text = "" if value is None else escape(str(value))
    return '"{}"'.format(text.replace('"', '""')) if NEEDS_QUOTES.search(text) else text
