"""CSV that reads back exactly, and that a spreadsheet can open safely."""

import math
import re
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any, TextIO

import numpy as np

from localfit_ros.logs.tables.cells import guard
from localfit_ros.logs.tables.dialect import SEPARATORS

# csv.writer leaves the other separators bare, and a spreadsheet may split "a;=1+1" at one.
NEEDS_QUOTES = re.compile(f'[{SEPARATORS}"\r\n]')


def write_table(stream: TextIO, columns: Mapping[str, Iterable[Any]]) -> None:
    """Write columns of one length: floats exactly, NaN and None as empty, flags as 0 or 1."""
    for row in chain([columns], zip(*columns.values(), strict=True)):
        line = ",".join(map(_format_cell, row)) or '""'  # a blank line would not count as a row
        stream.write(f"{line}\n")


def _format_cell(value: object) -> str:
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else repr(float(value))
    if isinstance(value, int | np.integer | np.bool_):
        return str(int(value))
    text = "" if value is None else guard(str(value))
    return '"{}"'.format(text.replace('"', '""')) if NEEDS_QUOTES.search(text) else text
