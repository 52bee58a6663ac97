"""Write CSV that reads back exactly, and that a spreadsheet can open safely."""

import math
import re
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any, TextIO

import numpy as np

from localfit_ros.logs.tables.cells import escape
from localfit_ros.logs.tables.dialect import SEPARATORS

# csv.writer would not quote "a;=1+1", which a spreadsheet may split at the semicolon and then run.
NEEDS_QUOTES = re.compile(f'[{SEPARATORS}"\r\n]')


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
