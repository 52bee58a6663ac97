"""A line's slope by recursive ridge regression on all inputs."""

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled
from localfit_ros.learn.lwpr.vectors import blend, dot

_MOST_FADED = 0.1


@compiled
def observe(
    inverse: Floats, slope: Floats, x: Floats, y: float, w: float, keep: float, gain: Floats
) -> float:
    """Learn centred `x` and `y` with weight `w`, and return the leverage that `x` had.

    Earlier samples count by `keep`. `gain`, (d,), is room to work in.
    """
    gain[:] = 0.0
    for i in range(len(x)):
        for j in range(len(x)):
            gain[j] += inverse[i, j] * x[i]
    leverage = dot(x, gain)
    step, growth = w / (keep + w * leverage), 1 / keep
    blend(slope, 1.0, gain, step * (y - dot(slope, x)))
    for i in range(len(x)):
        for j in range(len(x)):
            # The brackets keep the matrix exactly symmetric, without which it drifts apart.
            inverse[i, j] = growth * (inverse[i, j] - step * (gain[i] * gain[j]))
    return leverage


@compiled
def restore(
    inverse: Floats, slope: Floats, faded: float, ridge: float, x: Floats, gain: Floats
) -> float:
    """Put back the `faded` share of the ridge once it matters, and return the share still owed.

    Forgetting erodes the ridge too, so the slope would go wild along inputs that stand still.
    `x` and `gain`, (d,), are room to work in.
    """
    if faded < _MOST_FADED:
        return faded
    for j in range(len(x)):
        x[:] = 0.0
        x[j] = 1.0
        observe(inverse, slope, x, 0.0, faded * ridge, 1.0, gain)
    return 0.0
