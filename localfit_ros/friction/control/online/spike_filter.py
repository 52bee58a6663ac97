"""Tells a knock or a spike from a change in the arm, by how long it lasts."""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled
from localfit_ros.friction.control.online.effort_check import CLEAR_ERROR

_LONGEST_KNOCK = 0.5  # Seconds. A large error that lasts longer is a change in the arm.
_CALM = 0.05  # Seconds without a large error, after which the next one is a new one.
_RISE = 0.05  # Seconds in which the expected error can grow by CLEAR_ERROR.
_MEMORY = 5.0  # Seconds of motion in which it is forgotten.
_OUTLYING, _CALM_SINCE = range(2)


class SpikeFilter(NamedTuple):
    """Errors are in units of each joint's usual one."""

    expected: Floats  # (J,): the size of error that has lasted, and so is no spike.
    lasted: Floats  # (2,): seconds of large errors, and seconds since the last.

    @classmethod
    def start(cls, joints: int) -> "SpikeFilter":
        """Before any error has been seen."""
        return cls(np.zeros(joints), np.zeros(2))


@compiled
def is_not_spike(spikes: SpikeFilter, error: Floats, elapsed: float) -> bool:
    """Whether no joint's error is clearly larger than what has lasted. NaN is no error.

    That bounds the pull of any one sample on the learner.
    """
    expected, lasted = spikes
    # A knock on one joint loads the others too, so the whole sample is in doubt.
    outlying = bool((np.abs(error) > expected + CLEAR_ERROR).any())
    if outlying:
        lasted[_OUTLYING], lasted[_CALM_SINCE] = lasted[_OUTLYING] + elapsed, 0.0
    else:
        lasted[_CALM_SINCE] += elapsed
        lasted[_OUTLYING] *= lasted[_CALM_SINCE] < _CALM
    for joint, gap in enumerate(np.abs(error) - expected):
        if gap < 0:
            expected[joint] -= gap * math.expm1(-elapsed / _MEMORY)
        elif gap > 0 and lasted[_OUTLYING] > _LONGEST_KNOCK:
            expected[joint] -= min(gap, CLEAR_ERROR) * math.expm1(-elapsed / _RISE)
    return not outlying
