"""Update the slopes of one of LWPR's local linear models from one sample.

The two methods are ridge regression and partial least squares (PLS). In both, `x`, of shape (d,),
and `y` are the sample's inputs and output with the local model's means subtracted. The sample has
weight `w`, and the weight of all earlier samples is multiplied by `keep`. Both return the sample's
leverage, which is large if `x` is far from the inputs that the local model has seen.
"""

import math

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled, compiled_in_place
from localfit_ros.learn.lwpr.state import FieldArrays

_ZZ, _ZY, _ERROR = range(3)  # The columns of FieldArrays.moments.
_WORTHWHILE = 0.98  # A projection on trial is adopted if it cuts the error to this share.
_TINY = 1e-100  # Added to a length, so that a zero vector can be normalised.


@compiled
def update_ridge(
    inverse: Floats, slope: Floats, x: Floats, y: float, w: float, keep: float, gain: Floats
) -> float:
    """Update a linear model in place with one weighted sample, by recursive least squares.

    Args:
        inverse: The inverse of the inputs' regularised scatter matrix, shape (d, d). It is updated.
        slope: The model's coefficients, shape (d,). They are updated.
        x: The sample's inputs minus their mean, shape (d,).
        y: The sample's output minus its mean.
        w: The sample's weight.
        keep: The forgetting factor, which multiplies the weight of all earlier samples.
        gain: Scratch space, shape (d,).

    Returns:
        The sample's leverage, which is large if `x` is far from the earlier samples.
    """
    gain[:] = 0.0
    for i in range(len(x)):
        for j in range(len(x)):
            gain[j] += inverse[i, j] * x[i]
    leverage = dot(x, gain)
    rate, growth = w / (keep + w * leverage), 1 / keep
    _blend(slope, 1.0, gain, rate * (y - dot(slope, x)))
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
    """Update one local linear model in place with one sample, by partial least squares.

    Args:
        state: The arrays of all the receptive fields.
        line: The indices of the receptive field and the output whose linear model is updated.
        x: The sample's inputs minus their mean, shape (d,). This array is overwritten.
        y: The sample's output minus its mean.
        weights: The sample's weight, the forgetting factor that multiplies the weight of earlier
            samples, and the update rate of the running mean squared errors.
        ridge: Added to each projection's sum of squares, which flattens its slope.
        may_grow: Whether the model has seen enough samples to add another projection.

    Returns:
        The sample's leverage, which is large if `x` is far from the earlier samples.
    """
    direction, loading, moments = state.direction[line], state.loading[line], state.moments[line]
    w, keep, rate = weights
    used, leverage, miss = state.projections[line], 0.0, y
    for r in range(min(used + 1, len(x))):
        u, sums = direction[r], moments[r]
        z = dot(u, x) / (math.sqrt(dot(u, u)) + _TINY)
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
        along = (sums[_ZY] - dot(loading[r], slope)) / (sums[_ZZ] + ridge)
        _blend(slope, 1.0, u, along / (math.sqrt(dot(u, u)) + _TINY))
    return leverage


@compiled_in_place
def dot(a: Floats, b: Floats) -> float:
    """Return the dot product of two short vectors, for which a BLAS call would be slower."""
    total = 0.0
    for j in range(len(b)):
        total += a[j] * b[j]
    return total


@compiled
def _blend(a: Floats, keep: float, b: Floats, gain: float) -> None:
    """Replace the vector `a` with keep * a + gain * b, without allocating memory."""
    for j in range(len(a)):
        a[j] = keep * a[j] + gain * b[j]
