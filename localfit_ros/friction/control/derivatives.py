"""Rates of change from the past only, so that fitting and running see the same signals."""

import math

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled, compiled_in_place

# Seconds. A shorter memory passes sensor noise on to the motor, and a longer one lags the motion.
_ACCELERATION_MEMORY = 0.04
_SPEED_MEMORY = 0.01


@compiled_in_place
def track_acceleration(state: Floats, velocity: float, step: float) -> float:
    """One joint's acceleration, `step` seconds on. NaN in `state`, (2,), starts it afresh."""
    return _track(state, velocity, velocity - state[0], step, _ACCELERATION_MEMORY)


@compiled_in_place
def track_speed(state: Floats, position: float, step: float) -> float:
    """One joint's speed, in the same way. The position may wrap."""
    change = position - state[0]
    return _track(
        state, position, change - math.tau * np.rint(change / math.tau), step, _SPEED_MEMORY
    )


@compiled
def causal_acceleration(time: Floats, velocity: Floats) -> Floats:
    """What `track_acceleration` gives along (n, joints) velocities."""
    states, acceleration = np.full((velocity.shape[1], 2), np.nan), np.empty(velocity.shape)
    for row in range(len(time)):
        step = time[row] - time[max(row - 1, 0)]
        for joint, state in enumerate(states):
            acceleration[row, joint] = track_acceleration(state, velocity[row, joint], step)
    return acceleration


@compiled
def causal_speed(time: Floats, position: Floats) -> Floats:
    """What `track_speed` gives along (n, joints) positions."""
    states, speed = np.full((position.shape[1], 2), np.nan), np.empty(position.shape)
    for row in range(len(time)):
        step = time[row] - time[max(row - 1, 0)]
        for joint, state in enumerate(states):
            speed[row, joint] = track_speed(state, position[row, joint], step)
    return speed


@compiled_in_place
def _track(state: Floats, value: float, change: float, step: float, memory: float) -> float:
    """A critically damped alpha-beta filter. `state` is the smoothed value and its rate."""
    surprise = change - state[1] * step
    if not math.isfinite(surprise):
        state[0], state[1] = value, 0.0
    elif step > 0:
        decay = math.exp(-step / memory)
        state[0] = value - decay**2 * surprise
        state[1] += (1 - decay) ** 2 / step * surprise
    return float(state[1])
