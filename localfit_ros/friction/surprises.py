"""Tells a knock or a spike from a change in the arm, by how long it lasts."""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled
from localfit_ros.friction.effort_check import CLEAR_ERROR

_LONGEST_KNOCK = 0.5  # Seconds. A surprise that lasts longer is a change in the arm.
_CALM = 0.05  # Seconds without a surprise, after which the next one is a new one.
_FOLLOWING = 0.05  # Seconds in which `level` can move by one clear error.


class Surprises(NamedTuple):
    """Errors are in units of each joint's usual one."""

    level: Floats  # (J,): the error that has lasted, and so is believed.
    lasted: Floats  # (2,): seconds of surprise, and of calm since.

    @classmethod
    def start(cls, joints: int) -> "Surprises":
        """Before any error has been seen."""
        return cls(np.zeros(joints), np.zeros(2))


@compiled
def believable(surprises: Surprises, error: Floats, elapsed: float) -> bool:
    """Whether every joint's error is small, or near one that has lasted. NaN is no error.

    So no single sample can pull the learner by more than a clear error.
    """
    level, lasted = surprises
    surprised = False
    for joint in range(len(error)):
        # A knock on one joint loads the others too, so the whole sample is in doubt.
        surprised |= min(abs(error[joint]), abs(error[joint] - level[joint])) > CLEAR_ERROR
    if surprised:
        lasted[0], lasted[1] = lasted[0] + elapsed, 0.0
    else:
        lasted[1] += elapsed
        lasted[0] *= lasted[1] < _CALM
    if not surprised or lasted[0] > _LONGEST_KNOCK:
        share = -math.expm1(-elapsed / _FOLLOWING)
        for joint, gap in enumerate(error - level):
            if math.isfinite(gap):
                level[joint] += share * min(max(gap, -CLEAR_ERROR), CLEAR_ERROR)
    return not surprised
