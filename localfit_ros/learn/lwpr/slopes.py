"""Update the slope of one field's line from one sample, by ridge regression or by PLS.

In both methods `x`, of shape (d,), and `y` are the sample less the line's means. The sample counts
with weight `w`, and the weight of all earlier samples is multiplied by `keep`. Both return the
sample's leverage, which is large if `x` is far from what the line has seen.
"""

import math

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled
from localfit_ros.learn.lwpr.state import FieldArrays

_ZZ, _ZY, _ERROR = range(3)  # The columns of FieldArrays.moments.
_WORTHWHILE = 0.98  # A projection on trial is adopted if it cuts the error to this share.
_TINY = 1e-100  # Added to a length, so that a zero vector can be normalised.


@compiled
def update_ridge(
    inverse: Floats, slope: Floats, x: Floats, y: float, w: float, keep: float, gain: Floats
) -> float:
    """Take one step of recursive least squares, in place. `gain`, (d,), is scratch space."""
    gain[:] = 0.0
    for i in range(len(x)):
        for j in range(len(x)):
            gain[j] += inverse[i, j] * x[i]
    leverage = _dot(x, gain)
    rate, growth = w / (keep + w * leverage), 1 / keep
    _blend(slope, 1.0, gain, rate * (y - _dot(slope, x)))
    for i in range(len(x)):
        for j in range(len(x)):
            # The brackets keep the matrix exactly symmetric. Without them its halves drift apart.
            inverse[i, j] = growth * (inverse[i, j] - rate * (gain[i] * gain[j]))
    return leverage


@compiled
def update_pls(
    state: FieldArrays,
    line: tuple[int, int],
    x: Floats,
    y: float,
    weights: tuple[float, float, float],
    ridge: float,
    may_grow: bool,
) -> float:
    """Take one step of incremental partial least squares, in place. It overwrites `x`.

    Args:
        state: The arrays of all the fields.
        line: The numbers of the field and of the output to update.
        x: The sample's inputs less their mean.
        y: The sample's output less its mean.
        weights: `w`, `keep`, and the rate at which errors are averaged.
        ridge: Added to each projection's sum of squares, which flattens its slope.
        may_grow: Whether the line has seen enough samples to adopt another projection.
    """
    direction, loading, moments = state.direction[line], state.loading[line], state.moments[line]
    w, keep, rate = weights
    used, leverage, miss = state.projections[line], 0.0, y
    for r in range(min(used + 1, len(x))):
        u, sums = direction[r], moments[r]
        z = _dot(u, x) / (math.sqrt(_dot(u, u)) + _TINY)
        if r < used:
            leverage += z * z / (sums[_ZZ] + ridge)
        miss -= z * sums[_ZY] / (sums[_ZZ] + ridge)
        sums[_ERROR] += rate * (miss * miss - sums[_ERROR])

        sums[_ZZ] = keep * sums[_ZZ] + w * z * z
        sums[_ZY] = keep * sums[_ZY] + w * z * y
        _blend(u, keep, x, w * y)
        _blend(loading[r], keep, x, w * z)
        share = z / (sums[_ZZ] + ridge)
        _blend(x, 1.0, loading[r], -share)
        y -= share * sums[_ZY]

    errors = moments[:, _ERROR]
    if may_grow and used < len(x) and errors[used] < _WORTHWHILE * errors[used - 1]:
        used = state.projections[line] = used + 1
        errors[used : used + 1] = errors[used - 1]  # The next trial, if any, starts from here.

    # Collapse the chain of projections into one slope, so that a prediction is one dot product.
    slope = state.slope[line]
    slope[:] = 0.0
    for r in range(used - 1, -1, -1):
        u, sums = direction[r], moments[r]
        along = (sums[_ZY] - _dot(loading[r], slope)) / (sums[_ZZ] + ridge)
        _blend(slope, 1.0, u, along / (math.sqrt(_dot(u, u)) + _TINY))
    return leverage


@compiled
def _dot(a: Floats, b: Floats) -> float:
    """Return a · b. For such short vectors, a call into BLAS would cost more than the work."""
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total


@compiled
def _blend(a: Floats, keep: float, b: Floats, gain: float) -> None:
    """Replace the vector `a` with keep * a + gain * b, without allocating memory."""
    for j in range(len(a)):
        a[j] = keep * a[j] + gain * b[j]
