"""Locally weighted linear regression in two inputs, precomputed as a lookup table on a grid.

The sums that a least-squares fit needs are accumulated at the grid's nodes, and then blurred with a
Gaussian kernel, which gives the weighted sums for every node at once. Fitting time is linear in the
number of samples, and a query is one interpolation. Inputs are scaled to the unit square, and
bandwidths are in those units.
"""

from functools import lru_cache

import numpy as np
from scipy import ndimage

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled, compiled_in_place

CELLS = 48  # The number of grid cells across the unit square.
MARGIN = 7  # Extra cells on each side of the unit square, in which a table fades to 0.
SIZE = CELLS + 2 * MARGIN + 1
NODES = (np.arange(SIZE) - MARGIN) / CELLS

SLOPE_RIDGE = 0.01  # The slope penalty, in squared bandwidths. It stabilises collinear samples.
PRIOR_SAMPLES = 3.0  # A few imagined samples at zero keep a lone outlier from becoming a bump.
_FULL_WEIGHT_CELLS = 2.0  # Nodes within this many cells of a sample do not fade at all.


@compiled
def bin_moments(first: Floats, second: Floats, target: Floats) -> Floats:
    """Accumulate on a grid the nine sums that a least-squares fit of a plane to samples needs.

    Each sample is shared among the four grid nodes around it, with bilinear weights. Samples
    outside the unit square are ignored.

    Args:
        first: Each sample's first input a, scaled from 0 to 1, shape (n,).
        second: Each sample's second input b, scaled in the same way, shape (n,).
        target: Each sample's value y, shape (n,).

    Returns:
        The sums of 1, a, b, a², ab, b², y, ay and by at each node, shape (9, SIZE, SIZE).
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
    """Return a lookup table with the locally weighted linear fit at every node of the grid.

    Args:
        moments: The sums over the samples at each node, as `bin_moments` returns them.
        bandwidths: The Gaussian kernel's σ along each of the two scaled inputs.

    Returns:
        The fitted values, shape (SIZE, SIZE).
    """
    # Only the columns that have samples need blurring, and a fit in one input has only one.
    columns = np.flatnonzero(moments[0].any(axis=0))
    down = (_kernel(bandwidths[0]) @ moments.take(columns, axis=2)).reshape(len(moments) * SIZE, -1)
    sums = (down @ _kernel(bandwidths[1])[columns]).reshape(moments.shape)
    _planes(sums, *bandwidths, values := np.empty((SIZE, SIZE)))
    return values


@compiled_in_place
def _planes(sums: Floats, width_a: float, width_b: float, values: Floats) -> None:
    """Fit a least-squares plane at each grid node, and write its height at that node to `values`.

    `sums` holds the nine kernel-weighted regression sums of each node. `width_a` and `width_b` are
    the kernel's σ along the two inputs, and scale the ridge penalty on the slopes. The height is
    shrunk towards 0 at nodes with few samples nearby.
    """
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
    """Return a weight for each grid node, which is 1 near training samples and 0 far from them.

    `moments` is the result of `bin_moments`, which shows the nodes that have samples. The weights
    fade smoothly over a few cells, and have shape (SIZE, SIZE).
    """
    empty = moments[0] == 0
    if empty.all():
        return np.zeros(empty.shape)
    cells = ndimage.distance_transform_edt(empty)
    near = np.clip((MARGIN - 1 - cells) / (MARGIN - 1 - _FULL_WEIGHT_CELLS), 0, 1)
    return np.asarray(near * near * (3 - 2 * near))


@compiled
def read(table: Floats, first: float, second: float) -> float:
    """Return the value of a 2-D lookup table at one point, by bilinear interpolation.

    `first` and `second` are the point's coordinates, scaled so that the table covers 0 to 1 with a
    small margin. The result is 0 if the point is off the table or a coordinate is NaN.
    """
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
    """Return the values of a 2-D lookup table at n points, by bilinear interpolation.

    `first` and `second`, shape (n,), are the points' coordinates, scaled so that the table covers 0
    to 1 with a small margin. A point that is off the table gives 0.
    """
    values = np.empty(len(first))
    for sample in range(len(first)):
        values[sample] = read(table, first[sample], second[sample])
    return values


@lru_cache(maxsize=32)
def _kernel(bandwidth: float) -> Floats:
    """Return the square matrix that blurs one axis of the grid with a Gaussian of σ `bandwidth`."""
    variance = bandwidth**2 - 1 / (6 * CELLS**2)  # Binning has already blurred by this much.
    kernel = np.exp(-((NODES[:, None] - NODES[None, :]) ** 2) / (2 * variance))
    # Denormal numbers in the tails would slow every product down.
    return np.where(kernel < 1e-30, 0.0, kernel * bandwidth / np.sqrt(variance))
