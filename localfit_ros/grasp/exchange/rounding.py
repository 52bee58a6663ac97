"""Which rows may be one attempt, written once with all its digits and once with fewer."""

import numpy as np
from scipy.ndimage import binary_opening
from scipy.spatial import KDTree

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.grasp.outcomes import DAY, is_date

MINUTE = 60.0
_MOST_DIGITS = 7  # Those of the float32 in a row's id.
_NEIGHBOURS = 8
# Seconds. The powers of ten are for seconds since 1970 that are written as 1.70E+09.
_TIME_STEPS = MINUTE, 1e4, DAY, 1e5, 1e6, 1e7


def half_steps(values: Floats) -> Floats:
    """Return the most that rounding can have changed each of `values`: half of its last digit."""
    size = np.nan_to_num(abs(values), posinf=0)
    first = np.floor(np.log10(np.where(size > 0, size, 1)))
    steps = 10 ** (first + 1 - _MOST_DIGITS)
    for _ in range(_MOST_DIGITS - 1):
        units = size / (10 * steps)
        steps = np.where(np.isclose(units, units.round(), rtol=1e-12, atol=0), 10 * steps, steps)
    return np.asarray(np.minimum(steps, np.maximum(1, 10 ** (first - 2))) / 2)


def time_steps(time: Floats, no_seconds: Flags | bool = False) -> Floats:
    """Return the unit, in seconds, that each time was rounded to.

    Args:
        time: Times in seconds, or NaN.
        no_seconds: Which times were written without seconds. Any other time can fall on a whole
            minute by chance, so it counts as rounded only if three in succession do.
    """
    order, steps = np.argsort(time), np.full(len(time), 1e-3)
    for step in 0.01, 0.1, 1.0, *_TIME_STEPS:
        whole = (abs(time - step * np.round(time / step)) < 1e-6) & (is_date(time) | (step < 1))
        if step in _TIME_STEPS:
            whole[order] = binary_opening(whole[order], np.ones(3)) | (whole & no_seconds)[order]
        steps[whole] = step
    return np.where(is_date(time) | (time % 1 != 0), steps, 1e-3)


def near_pairs(ours: Floats, theirs: Floats, least: Floats) -> tuple[Ints, Ints]:
    """Return the places of the pairs of rows that rounding can explain, in order of place.

    Args:
        ours: Shape (n, 2, columns). Each row has a time and values, and then the time's step and
            the values' half steps. Numbers must be finite.
        theirs: The other rows, in the same form.
        least: The error to allow in each column, whatever its digits.
    """
    scale = np.max([least, ours[:, 1].max(axis=0), theirs[:, 1].max(axis=0)], axis=0)
    found = []
    for asked, among in (ours, theirs), (theirs, ours):
        distance, nearest = KDTree(among[:, 0] / scale).query(
            asked[:, 0] / scale, _NEIGHBOURS, p=np.inf, distance_upper_bound=2
        )
        within = np.isfinite(distance)
        found.append(np.array([np.nonzero(within)[0], nearest[within]]))
    first, second = np.unique(np.hstack([found[0], found[1][::-1]]), axis=1)
    gap = ours[first, 0] - theirs[second, 0]
    error = np.maximum(np.maximum(ours[first, 1], theirs[second, 1]), least)
    # A time may be cut off as well as rounded, and a date is always cut off.
    late, step = gap[:, 0] * np.sign(theirs[second, 1, 0] - ours[first, 1, 0]), error[:, 0]
    near = (abs(gap[:, 0]) < step * (1 - 1e-6)) & (late >= np.where(step == DAY, 0, -step / 2))
    near &= (abs(gap) <= error * (1 + 1e-6))[:, 1:].all(axis=1)
    return first[near], second[near]
