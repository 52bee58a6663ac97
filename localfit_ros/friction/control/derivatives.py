"""Filters that estimate velocity and acceleration from past samples only.

Fitting uses the same filters, so that a model is trained on the signals that a live node sees.
"""

import math

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled, compiled_in_place

_VALUE, _RATE = range(2)  # The state of a filter.


@compiled_in_place
def track_acceleration(state: Floats, velocity: float, step: float, smoothing: float) -> float:
    """Update one joint's filter with a velocity in rad/s, and return its acceleration in rad/s².

    Args:
        state: The filtered signal and its rate of change, which are updated in place. NaN restarts
            the filter.
        velocity: The new velocity.
        step: The seconds since the last call.
        smoothing: The filter's time constant in seconds.
    """
    return _track(state, velocity, velocity - state[_VALUE], step, smoothing)


@compiled_in_place
def track_speed(state: Floats, position: float, step: float, smoothing: float) -> float:
    """Update one joint's filter with a position in rad, and return its velocity in rad/s.

    A jump of 2π in the position is treated as wrap-around, and not as motion.

    Args:
        state: The filtered signal and its rate of change, which are updated in place. NaN restarts
            the filter.
        position: The new position.
        step: The seconds since the last call.
        smoothing: The filter's time constant in seconds.
    """
    change = position - state[_VALUE]
    change -= math.tau * np.rint(change / math.tau)
    return _track(state, position, change, step, smoothing)


@compiled
def causal_derivative(
    time: Floats, values: Floats, smoothing: Floats, of_position: bool = False
) -> Floats:
    """Return the filtered time derivative of each joint's samples, using no future samples.

    Args:
        time: The n sample times, in seconds.
        values: The velocities of J joints, with shape (n, J). The result has the same shape.
        smoothing: Each joint's filter time constant, in seconds.
        of_position: If true, `values` are positions, which may wrap around by 2π.
    """
    states, rates = np.full((values.shape[1], 2), np.nan), np.empty(values.shape)
    for row, joint in np.ndindex(values.shape):
        step = time[row] - time[max(row - 1, 0)]
        given = states[joint], float(values[row, joint]), step, float(smoothing[joint])
        rates[row, joint] = track_speed(*given) if of_position else track_acceleration(*given)
    return rates


@compiled_in_place
def _track(state: Floats, value: float, change: float, step: float, time_constant: float) -> float:
    """Update a critically damped alpha-beta filter with a sample, and return the signal's slope.

    `state` holds the filtered value and slope. `change` is the new `value` minus the filtered one,
    and `step` is the seconds since the last sample. The filter restarts if anything is not finite.
    """
    innovation = change - state[_RATE] * step
    if not math.isfinite(innovation):
        state[_VALUE], state[_RATE] = value, 0.0
    elif step > 0:
        decay = math.exp(-step / time_constant)
        state[_VALUE] = value - decay**2 * innovation
        state[_RATE] += (1 - decay) ** 2 / step * innovation
    return float(state[_RATE])
