"""Rates of change from the past only, so that fitting and running see the same signals."""

import math

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled, compiled_in_place

# Time constants, in seconds. A short one passes noise on to the motor, and a long one lags.
SMOOTHINGS = (0.04, 0.02, 0.01)  # For acceleration. A fit chooses one for each joint.
SPEED_SMOOTHING = 0.01
_VALUE, _RATE = range(2)  # The state of a filter.


@compiled_in_place
def track_acceleration(state: Floats, velocity: float, step: float, smoothing: float) -> float:
    """One joint's acceleration, `step` seconds on. NaN in `state`, (2,), starts it afresh."""
    return _track(state, velocity, velocity - state[_VALUE], step, smoothing)


@compiled_in_place
def track_speed(state: Floats, position: float, step: float, smoothing: float) -> float:
    """One joint's speed, in the same way. The position may wrap."""
    change = position - state[_VALUE]
    change -= math.tau * np.rint(change / math.tau)
    return _track(state, position, change, step, smoothing)


@compiled
def causal_derivative(
    time: Floats, values: Floats, smoothing: Floats, of_position: bool = False
) -> Floats:
    """`track_acceleration` along (n, J) speeds, or `track_speed` along positions."""
    states, rates = np.full((values.shape[1], 2), np.nan), np.empty(values.shape)
    for row, joint in np.ndindex(values.shape):
        step = time[row] - time[max(row - 1, 0)]
        given = states[joint], float(values[row, joint]), step, float(smoothing[joint])
        rates[row, joint] = track_speed(*given) if of_position else track_acceleration(*given)
    return rates


@compiled_in_place
def _track(state: Floats, value: float, change: float, step: float, time_constant: float) -> float:
    """A critically damped alpha-beta filter."""
    innovation = change - state[_RATE] * step
    if not math.isfinite(innovation):
        state[_VALUE], state[_RATE] = value, 0.0
    elif step > 0:
        decay = math.exp(-step / time_constant)
        state[_VALUE] = value - decay**2 * innovation
        state[_RATE] += (1 - decay) ** 2 / step * innovation
    return float(state[_RATE])
