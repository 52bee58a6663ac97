"""Acceleration from past speeds only, so that fitting and running see the same signal."""

import math

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled

MEMORY = 0.04  # Seconds. Shorter passes sensor noise on to the motor; longer lags the motion.


@compiled
def track(state: Floats, velocity: Floats, step: float) -> None:
    """Advance a critically damped alpha-beta filter by `step` seconds.

    `state` is (2, joints): smoothed velocity and acceleration. NaN in its first row, or in
    `velocity`, starts that joint afresh.
    """
    decay = math.exp(-step / MEMORY)
    for joint in range(len(velocity)):
        expected = state[0, joint] + state[1, joint] * step
        surprise = velocity[joint] - expected
        if not math.isfinite(surprise):
            state[0, joint], state[1, joint] = velocity[joint], 0.0
        elif step > 0:
            state[0, joint] = expected + (1 - decay**2) * surprise
            state[1, joint] += (1 - decay) ** 2 / step * surprise


@compiled
def causal_acceleration(time: Floats, velocity: Floats) -> Floats:
    """What `track` gives along (n, joints) velocities."""
    state = np.full((2, velocity.shape[1]), np.nan)
    acceleration = np.empty(velocity.shape)
    for row in range(len(time)):
        track(state, velocity[row], time[row] - time[max(row - 1, 0)])
        acceleration[row] = state[1]
    return acceleration
