"""The array types that signatures use, and array arithmetic that several packages share."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]
Structs: TypeAlias = NDArray[Any]  # A structured array, whose named fields compiled code can read.
Struct: TypeAlias = Any  # One row of a structured array. Setting its fields changes the array.
Progress: TypeAlias = Callable[[Sequence[Any]], Iterable[Any]]  # Wraps a long loop, as tqdm does.


def stride(count: int, most: int) -> slice:
    """Return a slice that picks at most `most` evenly spaced rows out of `count`."""
    return slice(None, None, 1 + count // most)


def sample_rows(count: int, most: int) -> Ints:
    """Return the sorted indices of a random sample of `most` rows out of `count`.

    The seed is fixed, so every call gives the same sample. If there are no more than `most` rows,
    all their indices are returned.
    """
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def wrap_angle(angle: Any) -> Any:
    """Return an angle in radians, or an array of them, wrapped to the range from −π to π."""
    return angle - math.tau * np.rint(angle / math.tau)


def least_squares(design: Floats, values: Floats) -> Floats:
    """Return the least-squares solution of `design @ coefficients ≈ values`.

    Each column of `design` is normalised first, so the fit does not depend on the columns' units.
    `design` has shape (n, k), and `values` has shape (n,) or (n, m).
    """
    size = np.sqrt((design**2).mean(axis=0))
    size[size < 1e-9] = np.inf  # A column that is only rounding error gets a coefficient of zero.
    return np.asarray((np.linalg.lstsq(design / size, values, rcond=1e-3)[0].T / size).T)


def projected_out(design: Floats, values: Floats) -> Floats:
    """Return what remains of `values` after subtracting their least-squares fit on `design`.

    `design` has shape (n, k), with one regressor in each column. `values` and the result have shape
    (n,) or (n, m).
    """
    return values - design @ least_squares(design, values)


def root_mean_square(values: Floats) -> float:
    """Return the root mean square of all the elements of an array."""
    return float(np.sqrt(np.mean(values**2)))
