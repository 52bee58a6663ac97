"""Tells a knock or a spike from a change in the arm, by how long it lasts."""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled
from localfit_ros.friction.control.online.effort_check import CLEAR_ERROR

_LONGEST_KNOCK = 0.5  # Seconds. A surprise that lasts longer is a change in the arm.
_CALM = 0.05  # Seconds without a surprise, after which the next one is a new one.
_RISE = 0.05  # Seconds in which the expected error can grow by a clear error.
_MEMORY = 5.0  # Seconds of motion in which it is forgotten.


class Surprises(NamedTuple):
    """Errors are in units of each joint's usual one."""

    expected: Floats  # (J,): the size of error that has lasted of late, and so is believed.
    lasted: Floats  # (2,): seconds of surprise, and of calm since.

    @classmethod
    def start(cls, joints: int) -> "Surprises":
        """Before any error has been seen."""
        return cls(np.zeros(joints), np.zeros(2))


@compiled
def believable(surprises: Surprises, error: Floats, elapsed: float) -> bool:
    """Whether no joint's error is clearly larger than what has lasted. NaN is no error.

    That bounds the pull of any one sample on the learner.
    """
    expected, lasted = surprises
    # A knock on one joint loads the others too, so the whole sample is in doubt.
    surprised = bool((np.abs(error) > expected + CLEAR_ERROR).any())
    if surprised:
        lasted[0], lasted[1] = lasted[0] + elapsed, 0.0
    else:
        lasted[1] += elapsed
        lasted[0] *= lasted[1] < _CALM
    for joint, gap in enumerate(np.abs(error) - expected):
        if gap < 0:
            expected[joint] -= gap * math.expm1(-elapsed / _MEMORY)
        elif gap > 0 and lasted[0] > _LONGEST_KNOCK:
            expected[joint] -= min(gap, CLEAR_ERROR) * math.expm1(-elapsed / _RISE)
    return not surprised
