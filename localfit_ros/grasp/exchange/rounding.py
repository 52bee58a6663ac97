"""Finds table rows that are equal up to rounding, as after a spreadsheet has dropped digits."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.ndimage import binary_opening
from scipy.spatial import KDTree

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.grasp.exchange.constants import COMPARED_NEIGHBOURS
from localfit_ros.grasp.outcomes import DAY, is_date

MINUTE = 60.0  # Seconds.

_MAX_DIGITS = np.finfo(np.float32).precision + 1  # A row's id is a hash of 32-bit floats.
# In seconds. The powers of ten are for seconds since 1970 that were saved as 1.70E+09.
_COARSE_TIMES = sorted([MINUTE, DAY, *np.logspace(4, 7, 4)])


class RoundedRows(NamedTuple):
    """Rows of numbers, with a bound on how much rounding may have changed each number.

    Attributes:
        values: The numbers, with shape (n, columns) and NaN for an empty cell. The first column is
            the time in seconds.
        errors: The bounds, with the same shape. For the time this is the unit that it may have been
            rounded to, and for any other number it is the largest rounding error.
    """

    values: Floats
    errors: Floats

    def distinct(self) -> tuple["RoundedRows", Ints]:
        """Remove duplicate rows, and sort the rest by time, which is the first column.

        Returns:
            The unique rows, and for each original row the index of its unique row.
        """
        cells = np.nan_to_num(np.hstack(self), nan=np.inf)
        _, first, index = np.unique(cells, axis=0, return_index=True, return_inverse=True)
        return RoundedRows(self.values[first], self.errors[first]), index.ravel()


def rounding_error(values: Floats) -> Floats:
    """Estimate each value's largest rounding error from the decimal digits that it has.

    The error is half a unit in the last non-zero digit, so 0.1234 gives 0.00005. Trailing zeros
    before the decimal point count as digits, up to three significant figures, so 100 gives 0.5.
    """
    size = np.nan_to_num(abs(values), posinf=0)
    first = np.floor(np.log10(np.where(size > 0, size, 1)))
    last = 10 ** (first + 1 - _MAX_DIGITS)
    for _ in range(_MAX_DIGITS - 1):
        tens = size / (10 * last)
        last = np.where(np.isclose(tens, tens.round(), rtol=1e-12, atol=0), 10 * last, last)
    return np.asarray(np.minimum(last, np.maximum(1, 10 ** (first - 2))) / 2)


def time_resolution(time: Floats, no_seconds: Flags | bool = False) -> Floats:
    """Return the unit, in seconds, to which each time may have been rounded.

    Args:
        time: Times in seconds, or NaN, with shape (n,).
        no_seconds: Which times are known to have been written without seconds. Any other time can
            fall on a whole minute or day by chance. So it counts as rounded to that unit only if it
            is one of three consecutive times that all do.
    """
    order, resolution = np.argsort(time), np.full(len(time), 1e-3)
    for unit in 0.01, 0.1, 1.0, *_COARSE_TIMES:
        whole = (abs(time - unit * np.round(time / unit)) < 1e-6) & (is_date(time) | (unit < 1))
        if unit in _COARSE_TIMES and len(time):
            whole[order] = binary_opening(whole[order], np.ones(3)) | (whole & no_seconds)[order]
        resolution[whole] = unit
    return np.where(is_date(time) | (time % 1 != 0), resolution, 1e-3)


def pairs_within_rounding(ours: RoundedRows, theirs: RoundedRows) -> Ints:
    """Find the pairs of rows, one from each set, whose numbers differ by no more than rounding.

    Returns:
        Row indices with shape (2, pairs): first those in `ours`, and then those in `theirs`.
    """
    first, second = np.hstack([np.empty((2, 0), dtype=int), *_neighbours(ours, theirs)])
    gap = np.nan_to_num(ours.values[first] - theirs.values[second])
    error = np.maximum(ours.errors[first], theirs.errors[second])
    # A time may be truncated instead of rounded, and a date always is. So the finer time can be
    # nearly a whole unit after the coarser one, but at most half a unit before it.
    unit, later = error[:, 0], gap[:, 0] * np.sign(theirs.errors[second, 0] - ours.errors[first, 0])
    near = (abs(gap[:, 0]) < unit * (1 - 1e-6)) & (later >= np.where(unit == DAY, 0, -unit / 2))
    near &= (abs(gap) <= error * (1 + 1e-6))[:, 1:].all(axis=1)
    return np.array([first[near], second[near]])


def _neighbours(ours: RoundedRows, theirs: RoundedRows) -> Iterator[Ints]:
    """Yield candidate pairs of similar rows, one from each set, by nearest-neighbour search.

    One copy of a table may have more columns than another, so rows are compared only in the columns
    that both have filled in. Pairs with the same filled columns come first.

    Yields:
        Row indices with shape (2, pairs): first those in `ours`, and then those in `theirs`.
    """
    our_blanks, their_blanks = np.isnan(ours.values), np.isnan(theirs.values)
    patterns = product(np.unique(our_blanks, axis=0), np.unique(their_blanks, axis=0))
    for a, b in sorted(patterns, key=lambda pair: (pair[0] != pair[1]).sum()):
        if (a <= b).all() or (b <= a).all():
            first = np.flatnonzero((our_blanks == a).all(axis=1))
            second = np.flatnonzero((their_blanks == b).all(axis=1))
            scale = np.vstack([ours.errors[first], theirs.errors[second]]).max(axis=0)
            left = (ours.values[first] / scale)[:, ~(a | b)]
            right = (theirs.values[second] / scale)[:, ~(a | b)]
            i, j = np.unique(
                np.hstack([_nearest(left, right), _nearest(right, left)[::-1]]), axis=1
            )
            yield np.array([first[i], second[j]])


def _nearest(points: Floats, others: Floats) -> Ints:
    """Pair each of `points` with its few nearest neighbours in `others`.

    Coordinates are in units of rounding error. A neighbour must differ by less than 2 in every
    coordinate.

    Returns:
        Row indices with shape (2, pairs): first those in `points`, and then those in `others`.
    """
    tree = KDTree(others)
    distance, nearest = tree.query(points, COMPARED_NEIGHBOURS, p=np.inf, distance_upper_bound=2)
    return np.array([np.nonzero(np.isfinite(distance))[0], nearest[np.isfinite(distance)]])
