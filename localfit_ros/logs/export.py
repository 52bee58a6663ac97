"""CSV that reads back exactly, and that a spreadsheet can open safely."""

import csv
import math
from collections.abc import Mapping, Sequence
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from localfit_ros.logs.cells import guard


def write_table(stream: TextIO, columns: Mapping[str, Sequence[Any] | NDArray[Any]]) -> None:
    """Write columns of one length: floats exactly, NaN and None as empty, flags as 0 or 1."""
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(guard, columns))
    writer.writerows(zip(*(map(_spell, values) for values in columns.values()), strict=True))


def _spell(value: object) -> str:
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else repr(float(value))
    if isinstance(value, int | np.integer | np.bool_):
        return str(int(value))
    return "" if value is None else guard(str(value))
