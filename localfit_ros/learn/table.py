"""Locally weighted linear regression in two inputs, solved ahead of time on a grid.

Binning the samples' moments and blurring them with the kernel gives the weighted least-squares
sums at every node at once. Fitting is linear in the samples, and a query is one interpolation.
Inputs are scaled to the unit square, and bandwidths are in those units.
"""

from functools import lru_cache

import numpy as np
from scipy import ndimage

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled

CELLS = 48  # Across the unit square.
MARGIN = 7  # Cells beyond it, in which a table fades to nothing.
SIZE = CELLS + 2 * MARGIN + 1
NODES = (np.arange(SIZE) - MARGIN) / CELLS

SLOPE_RIDGE = 0.01  # Times the squared bandwidth: steadies the fit where samples lie on a line.
PRIOR_SAMPLES = 3.0  # A few imagined samples at zero keep a lone outlier from becoming a bump.
_TRUSTED_CELLS = 2.0


@compiled
def bin_moments(first: Floats, second: Floats, target: Floats) -> Floats:
    """The nine sums that a local plane needs, shared among each sample's four nodes."""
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
    """The local plane's value at every node, for Gaussian kernels of these widths."""
    return _planes(_kernel(bandwidths[0]) @ moments @ _kernel(bandwidths[1]), *bandwidths)


@compiled
def _planes(sums: Floats, width_a: float, width_b: float) -> Floats:
    values = np.empty((SIZE, SIZE))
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
    return values


def nearness(moments: Floats) -> Floats:
    """At every node: 1 beside the samples, falling smoothly to 0 within the margin's width."""
    empty = moments[0] == 0
    if empty.all():
        return np.zeros(empty.shape)
    cells = ndimage.distance_transform_edt(empty)
    near = np.clip((MARGIN - 1 - cells) / (MARGIN - 1 - _TRUSTED_CELLS), 0, 1)
    return np.asarray(near * near * (3 - 2 * near))


@compiled
def read(table: Floats, first: float, second: float) -> float:
    """A table's value between its nodes. Zero off the grid, and for NaN."""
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
    """`read` for arrays of inputs."""
    values = np.empty(len(first))
    for sample in range(len(first)):
        values[sample] = read(table, first[sample], second[sample])
    return values


@lru_cache(maxsize=32)
def _kernel(bandwidth: float) -> Floats:
    variance = bandwidth**2 - 1 / (6 * CELLS**2)  # Binning has already blurred by this much.
    kernel = np.exp(-((NODES[:, None] - NODES[None, :]) ** 2) / (2 * variance))
    # Denormal numbers in the tails would slow every product down.
    return np.where(kernel < 1e-30, 0.0, kernel * bandwidth / np.sqrt(variance))
