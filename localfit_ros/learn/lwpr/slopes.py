"""A line's slope by incremental partial least squares, with projections added as needed."""

import math
from typing import NamedTuple

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled
from localfit_ros.learn.lwpr.vectors import blend, dot

_ZZ, _ZY, _ERROR = range(3)
_WORTHWHILE = 0.98  # A projection on trial must cut the error to this share.
_TINY = 1e-100


class Projections(NamedTuple):
    """One line's part of the arrays of the same names in FieldArrays."""

    direction: Floats
    loading: Floats
    moments: Floats
    used: int


@compiled
def project(
    line: Projections, x: Floats, y: float, w: float, keep: float, rate: float, ridge: float
) -> float:
    """Learn centred `x`, which is used up, and `y`, and return the leverage that `x` had.

    The sample counts by `w` and earlier ones by `keep`. Errors are averaged at `rate`.
    """
    (direction, loading, moments, used), leverage, miss = line, 0.0, y
    for r in range(min(used + 1, len(x))):
        u, sums = direction[r], moments[r]
        z = dot(u, x) / _length(u)
        if r < used:
            leverage += z * z / (sums[_ZZ] + ridge)
        miss -= z * sums[_ZY] / (sums[_ZZ] + ridge)
        sums[_ERROR] += rate * (miss * miss - sums[_ERROR])

        sums[_ZZ] = keep * sums[_ZZ] + w * z * z
        sums[_ZY] = keep * sums[_ZY] + w * z * y
        blend(u, keep, x, w * y)
        blend(loading[r], keep, x, w * z)
        share = z / (sums[_ZZ] + ridge)
        blend(x, 1.0, loading[r], -share)
        y -= share * sums[_ZY]
    return leverage


@compiled
def grow(moments: Floats, used: int) -> int:
    """How many projections to use: one more than `used` if the one on trial has earned it."""
    if used == len(moments) or moments[used, _ERROR] >= _WORTHWHILE * moments[used - 1, _ERROR]:
        return used
    if used + 1 < len(moments):
        moments[used + 1, _ERROR] = moments[used, _ERROR]
    return used + 1


@compiled
def collapse(line: Projections, ridge: float, slope: Floats) -> None:
    """Write the chain of projections as one `slope`, so that a prediction is one product."""
    direction, loading, moments, used = line
    slope[:] = 0.0
    for r in range(used - 1, -1, -1):
        along = (moments[r, _ZY] - dot(loading[r], slope)) / (moments[r, _ZZ] + ridge)
        blend(slope, 1.0, direction[r], along / _length(direction[r]))


@compiled
def _length(u: Floats) -> float:
    return math.sqrt(dot(u, u)) + _TINY
