"""Everything that stands between a prediction and the motor."""

import math
from enum import IntEnum

import numpy as np

from localfit_ros.arrays import Floats, Ints
from localfit_ros.compiled import compiled

STOP_TIME = 0.1  # Seconds from the clamp to zero once the input has failed.
REFERENCE_DEAD_BAND = 0.002  # rad/s. A reference has no noise, but it does have rounding.

# The rows of a `bounds` array.
GAIN, MAX_TORQUE, MAX_RATE, DEAD_BAND = range(4)


class State(IntEnum):
    """Why a joint's correction is what it is. The values are those of the message."""

    ACTIVE = 0
    AT_REST = 1
    UNCORRECTED = 2
    DISABLED = 3
    STALE = 4
    INVALID = 5
    GATED = 6
    LIMITED = 7


@compiled
def motion_share(speed: float, dead_band: float) -> float:
    """0 up to the dead band, rising to 1 at twice that, so that noise at rest moves nothing."""
    if abs(speed) <= dead_band:
        return 0.0
    return min(abs(speed) / dead_band - 1, 1.0)


@compiled
def limit(
    torque: Floats,
    share: Floats,
    bounds: Floats,
    gate: float,
    enabled: bool,
    step: float,
    ramp_time: float,
    level: Floats,
    output: Floats,
    states: Ints,
) -> None:
    """Move `output` towards `torque`, as far as the limits let it in `step` seconds.

    `level` is each joint's gain as it ramps. `states` comes in with any fault of the input.
    """
    for joint in range(len(output)):
        gain, most, rate = bounds[GAIN, joint], bounds[MAX_TORQUE, joint], bounds[MAX_RATE, joint]
        if states[joint] == State.ACTIVE and not math.isfinite(torque[joint] * share[joint]):
            states[joint] = State.INVALID
        failed = states[joint] != State.ACTIVE
        wanted_level = gain * gate if enabled and not failed else 0.0
        level[joint] = _towards(level[joint], wanted_level, step / ramp_time)

        wanted = 0.0 if failed else torque[joint] * share[joint] * level[joint]
        if failed:
            rate = min(rate, most / STOP_TIME)
        output[joint] = min(max(_towards(output[joint], wanted, rate * step), -most), most)

        if not enabled:
            states[joint] = State.DISABLED
        elif failed:
            continue
        elif gate < 1:
            states[joint] = State.GATED
        elif output[joint] != wanted:
            states[joint] = State.LIMITED
        elif share[joint] == 0:
            states[joint] = State.AT_REST


@compiled
def _towards(value: float, goal: float, most: float) -> float:
    return goal if abs(goal - value) <= most else value + float(np.sign(goal - value)) * most
