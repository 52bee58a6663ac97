"""Whether a joint's effort rises and falls as the model's does, by a running regression.

A payload adds to effort. A wrong unit or sign multiplies it, and a dead sensor multiplies it by
zero. One state cannot tell these apart, but a change of speed or pose can.
"""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats
from localfit_ros.compiled import compiled_in_place

NO, UNKNOWN, YES = -1, 0, 1

_MEMORY = 2.0  # Seconds of motion.
_LEAST_WEIGHT = 0.1  # Of a full memory.
_LEAST_SWING = 1.5  # The spread of the expected effort, in usual errors, that can show a gain.
_SPIKE = 8.0  # A jump of this many usual errors would outweigh all the other samples.
_LOWEST, _HIGHEST = 0.55, 1.7
_EXPLAINED = 0.85  # The share of the error's variance that a wrong gain must account for.


class GainCheck(NamedTuple):
    """The state of the check, for each joint. Torques are in units of the usual error."""

    sums: Floats  # (J, 6): of 1, expected, error, their squares and their product.
    last_error: Floats
    agreed_for: Floats
    proven: Flags  # Whether effort has shown the right gain since it parted from the model.

    @classmethod
    def start(cls, joints: int) -> "GainCheck":
        """Before any effort has been seen."""
        return cls(
            np.zeros((joints, 6)), np.zeros(joints), np.zeros(joints), np.zeros(joints, dtype=bool)
        )


@compiled_in_place
def check_gain(
    check: GainCheck, joint: int, expected: float, error: float, agrees: bool, elapsed: float
) -> int:
    """Take in one sample, and say whether the gain is right: YES, NO or UNKNOWN."""
    sums = check.sums[joint]
    if not agrees and check.agreed_for[joint] > _MEMORY / 2:
        sums[:], check.proven[joint] = 0.0, False  # The past says nothing of what has changed.
    check.agreed_for[joint] = check.agreed_for[joint] + elapsed if agrees else 0.0
    jump, check.last_error[joint] = abs(error - check.last_error[joint]), error
    if jump > _SPIKE:
        return UNKNOWN
    share = -math.expm1(-elapsed / _MEMORY)
    for place, term in enumerate((1.0, expected, error, expected**2, error**2, expected * error)):
        sums[place] += share * (term - sums[place])
    weight, mean, mean_error, square, square_error, product = sums
    if weight < _LEAST_WEIGHT:
        return UNKNOWN
    swing = (square - mean**2 / weight) / weight
    if swing < _LEAST_SWING**2:
        return UNKNOWN
    slope = (product - mean * mean_error / weight) / weight / swing
    if _LOWEST < 1 + slope < _HIGHEST:
        check.proven[joint] = True
        return YES
    if slope**2 * swing < _EXPLAINED * (square_error - mean_error**2 / weight) / weight:
        return UNKNOWN
    check.proven[joint] = False
    return NO
