"""The array types that signatures use, and the arithmetic that several packages share."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]
Structs: TypeAlias = NDArray[Any]  # Rows with named fields, which compiled code can read.
Struct: TypeAlias = Any  # One such row. Setting its fields changes the array.
Progress: TypeAlias = Callable[[Sequence[Any]], Iterable[Any]]  # Wraps a long loop, as `iter` does.


def stride(count: int, most: int) -> slice:
    """Evenly spaced rows: at most `most` of `count`."""
    return slice(None, None, 1 + count // most)


def sample_rows(count: int, most: int) -> Ints:
    """The numbers of all `count` rows, or of a fixed random sample of `most` of them."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def wrap_angle(angle: Any) -> Any:
    """The same angle, or angles, from -pi to pi."""
    return angle - math.tau * np.rint(angle / math.tau)


def least_squares(design: Floats, values: Floats) -> Floats:
    """The coefficients of the columns of `design`, whatever their units."""
    size = np.sqrt((design**2).mean(axis=0))
    size[size < 1e-9] = np.inf  # A column that is rounding error gets no coefficient.
    return np.asarray((np.linalg.lstsq(design / size, values, rcond=1e-3)[0].T / size).T)


def projected_out(design: Floats, values: Floats) -> Floats:
    """What the columns of (n, k) `design` cannot explain of (n,) or (n, m) `values`."""
    return values - design @ least_squares(design, values)


def root_mean_square(values: Floats) -> float:
    """Over all of `values`."""
    return float(np.sqrt(np.mean(values**2)))
