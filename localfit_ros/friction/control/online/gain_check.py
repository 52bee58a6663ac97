"""Checks by a running regression that a joint's effort rises and falls as the model's does.

A payload adds to effort. A wrong unit or sign multiplies it, and a dead sensor multiplies it by
zero. One state cannot tell these apart, but a change of speed or pose can.
"""

import math

from localfit_ros.arrays import Struct
from localfit_ros.compiled import compiled_in_place
from localfit_ros.friction.control.constants import (
    BLOCK,
    CLEAR_ERROR,
    EXPLAINED_BY_GAIN,
    HIGHEST_GAIN,
    LEAST_SWING,
    LOWEST_GAIN,
    MEMORY,
    RESPONSE_TIME,
)

NO, UNKNOWN, YES = range(3)


@compiled_in_place
def check_gain(state: Struct, expected: float, error: float, agrees: bool, elapsed: float) -> int:
    """Add one sample, and return whether the gain is right: YES, NO or UNKNOWN.

    Args:
        state: The joint's record in an `EffortCheck`. Its `proven` becomes true once the effort
            has shown the right gain since it last departed from the model.
        expected: The model's effort, in units of the noise.
        error: The measured effort minus that.
        agrees: Whether that error could be noise.
        elapsed: The seconds since the last sample.
    """
    moments = state["moments"]
    if not agrees and state["agreed_for"] > RESPONSE_TIME:
        moments[:], state["proven"] = 0.0, False  # The past says nothing about what has changed.
    state["agreed_for"] = state["agreed_for"] + elapsed if agrees else 0.0
    jump, state["last_error"] = abs(error - state["last_error"]), error
    if jump > 2 * CLEAR_ERROR:  # One spike would outweigh all the other samples.
        return UNKNOWN
    share = -math.expm1(-elapsed / MEMORY)
    for place, term in enumerate((1.0, expected, error, expected**2, error**2, expected * error)):
        moments[place] += share * (term - moments[place])
    weight, mean, mean_error, square, square_error, product = moments
    if weight < BLOCK / MEMORY:
        return UNKNOWN
    variance = (square - mean**2 / weight) / weight
    if variance < LEAST_SWING**2:
        return UNKNOWN
    slope = (product - mean * mean_error / weight) / weight / variance
    if LOWEST_GAIN < 1 + slope < HIGHEST_GAIN:
        state["proven"] = True
        return YES
    if slope**2 * variance < EXPLAINED_BY_GAIN * (square_error - mean_error**2 / weight) / weight:
        return UNKNOWN
    state["proven"] = False
    return NO
