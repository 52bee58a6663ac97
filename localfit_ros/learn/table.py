"""Locally weighted linear regression in two inputs, solved ahead of time on a grid.

Binning the samples' moments and blurring them with the kernel gives the weighted least-squares
sums at every node at once. Fitting is linear in the samples, and a query is one interpolation.
Inputs are scaled to the unit square, and bandwidths are in those units.
"""

from functools import lru_cache

import numpy as np
from scipy import ndimage

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled, compiled_in_place

CELLS = 48  # Across the unit square.
MARGIN = 7  # Cells beyond it, in which a table fades to nothing.
SIZE = CELLS + 2 * MARGIN + 1
NODES = (np.arange(SIZE) - MARGIN) / CELLS

SLOPE_RIDGE = 0.01  # Times the squared bandwidth: steadies the fit where samples lie on a line.
PRIOR_SAMPLES = 3.0  # A few imagined samples at zero keep a lone outlier from becoming a bump.
_FULL_WEIGHT_CELLS = 2.0  # Nodes within this many cells of a sample do not fade at all.


@compiled
def bin_moments(first: Floats, second: Floats, target: Floats) -> Floats:
    """Accumulate the nine sums that fitting a plane needs, at every node of the grid.

    The arguments have shape (n,). Each sample is shared among the four nodes around it, and samples
    outside the unit square are ignored. The result has shape (9, SIZE, SIZE).
    """
    moments = np.zeros((9, SIZE, SIZE))
    for sample in range(len(target)):
        a, b, y = first[sample], second[sample], target[sample]
        if not (0 <= a <= 1 and 0 <= b <= 1):
            continue
        row, down = divmod(a * CELLS + MARGIN, 1.0)
        column, right = divmod(b * CELLS + MARGIN, 1.0)
        i, j = int(row), int(column)
        for place, term in enumerate((1.0, a, b, a * a, a * b, b * b, y, a * y, b * y)):
            moments[place, i, j] += term * (1 - down) * (1 - right)
            moments[place, i, j + 1] += term * (1 - down) * right
            moments[place, i + 1, j] += term * down * (1 - right)
            moments[place, i + 1, j + 1] += term * down * right
    return moments


def solve(moments: Floats, bandwidths: tuple[float, float]) -> Floats:
    """Return the fitted value at every node, given `bin_moments` and each input's Gaussian σ."""
    # Only the columns that have samples need blurring, and a fit in one input has only one.
    columns = np.flatnonzero(moments[0].any(axis=0))
    down = (_kernel(bandwidths[0]) @ moments.take(columns, axis=2)).reshape(len(moments) * SIZE, -1)
    sums = (down @ _kernel(bandwidths[1])[columns]).reshape(moments.shape)
    _planes(sums, *bandwidths, values := np.empty((SIZE, SIZE)))
    return values


@compiled_in_place
def _planes(sums: Floats, width_a: float, width_b: float, values: Floats) -> None:
    """Fit a plane at each node from its kernel-weighted sums, and put its value in `values`."""
    for i, j in np.ndindex(SIZE, SIZE):
        count, a, b, aa, ab, bb, y, ay, by = sums[:, i, j]
        each = 1 / (count + 1e-12)
        a, b, y = a * each, b * each, y * each
        var_a = aa * each - a * a + SLOPE_RIDGE * width_a**2
        var_b = bb * each - b * b + SLOPE_RIDGE * width_b**2
        cov_ab, cov_ay, cov_by = ab * each - a * b, ay * each - a * y, by * each - b * y
        slope_a, slope_b = var_b * cov_ay - cov_ab * cov_by, var_a * cov_by - cov_ab * cov_ay
        rise = (slope_a * (NODES[i] - a) + slope_b * (NODES[j] - b)) / (var_a * var_b - cov_ab**2)
        values[i, j] = (y + rise) * count / (count + PRIOR_SAMPLES)


def nearness(moments: Floats) -> Floats:
    """Return a weight for every node, which is 1 near the samples and fades to 0 away from them."""
    empty = moments[0] == 0
    if empty.all():
        return np.zeros(empty.shape)
    cells = ndimage.distance_transform_edt(empty)
    near = np.clip((MARGIN - 1 - cells) / (MARGIN - 1 - _FULL_WEIGHT_CELLS), 0, 1)
    return np.asarray(near * near * (3 - 2 * near))


@compiled
def read(table: Floats, first: float, second: float) -> float:
    """Interpolate a table bilinearly at two scaled inputs. It is 0 off the grid, and for NaN."""
    row, column = first * CELLS + MARGIN, second * CELLS + MARGIN
    if not (0 <= row < SIZE - 1 and 0 <= column < SIZE - 1):
        return 0.0
    i, j = int(row), int(column)
    down, right = row - i, column - j
    above = table[i, j] * (1 - right) + table[i, j + 1] * right
    below = table[i + 1, j] * (1 - right) + table[i + 1, j + 1] * right
    return float(above * (1 - down) + below * down)


@compiled
def read_many(table: Floats, first: Floats, second: Floats) -> Floats:
    """Interpolate a table at n points, whose two scaled inputs are arrays of shape (n,)."""
    values = np.empty(len(first))
    for sample in range(len(first)):
        values[sample] = read(table, first[sample], second[sample])
    return values


@lru_cache(maxsize=32)
def _kernel(bandwidth: float) -> Floats:
    """Return the (SIZE, SIZE) matrix that blurs one axis of the grid with a Gaussian of this σ."""
    variance = bandwidth**2 - 1 / (6 * CELLS**2)  # Binning has already blurred by this much.
    kernel = np.exp(-((NODES[:, None] - NODES[None, :]) ** 2) / (2 * variance))
    # Denormal numbers in the tails would slow every product down.
    return np.where(kernel < 1e-30, 0.0, kernel * bandwidth / np.sqrt(variance))
