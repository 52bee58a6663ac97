"""Causal derivative filters. Fitting uses them too, so it sees the same signals as a live node."""

import math

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled, compiled_in_place

_VALUE, _RATE = range(2)  # The state of a filter.


@compiled_in_place
def track_acceleration(state: Floats, velocity: float, step: float, smoothing: float) -> float:
    """Update one joint's filter with a velocity in rad/s, and return its acceleration in rad/s².

    Args:
        state: The filter's (2,) value and rate, which are updated. NaN restarts the filter.
        velocity: The new velocity.
        step: The seconds since the last call.
        smoothing: The filter's time constant in seconds.
    """
    return _track(state, velocity, velocity - state[_VALUE], step, smoothing)


@compiled_in_place
def track_speed(state: Floats, position: float, step: float, smoothing: float) -> float:
    """Update one joint's filter with a position, which may wrap, and return its velocity."""
    change = position - state[_VALUE]
    change -= math.tau * np.rint(change / math.tau)
    return _track(state, position, change, step, smoothing)


@compiled
def causal_derivative(
    time: Floats, values: Floats, smoothing: Floats, of_position: bool = False
) -> Floats:
    """Return the filtered derivative of (n, J) velocities, or of positions, at (n,) times."""
    states, rates = np.full((values.shape[1], 2), np.nan), np.empty(values.shape)
    for row, joint in np.ndindex(values.shape):
        step = time[row] - time[max(row - 1, 0)]
        given = states[joint], float(values[row, joint]), step, float(smoothing[joint])
        rates[row, joint] = track_speed(*given) if of_position else track_acceleration(*given)
    return rates


@compiled_in_place
def _track(state: Floats, value: float, change: float, step: float, time_constant: float) -> float:
    """Update a critically damped alpha-beta filter, and return its rate."""
    innovation = change - state[_RATE] * step
    if not math.isfinite(innovation):
        state[_VALUE], state[_RATE] = value, 0.0
    elif step > 0:
        decay = math.exp(-step / time_constant)
        state[_VALUE] = value - decay**2 * innovation
        state[_RATE] += (1 - decay) ** 2 / step * innovation
    return float(state[_RATE])
