"""Detects joint effort readings that are zero, stuck, too large or wrongly scaled.

Online learning does not use such readings.
"""

import math
from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats, Struct, Structs
from localfit_ros.compiled import compiled, compiled_in_place
from localfit_ros.friction.control import constants
from localfit_ros.friction.control.constants import BLOCK, CLEAR_ERROR, MEMORY, RESPONSE_TIME

_JOINT = np.dtype(
    [
        ("confidence", float),  # The share of what was learned that is applied.
        ("last_effort", float),
        ("expected_then", float),  # The expected effort when the measured one last changed.
        ("dead_for", float),  # Seconds of motion for which the effort has been stuck or too large.
        ("agreed_for", float),  # Seconds of motion for which it has been near the expected effort.
        ("wrong_gain_for", float),
        ("moments", float, 6),  # Running means of 1, expected, error, their squares and product.
        ("measured", bool),  # Whether the latest effort seems to be a measurement.
        ("usable", bool),  # Whether it may be learned from, too.
        ("fault", np.uint8),  # An EffortFault.
    ],
    align=True,
)


class EffortFault(IntEnum):
    """The ways in which a joint's effort reading can be faulty."""

    NONE = 0
    ZERO = auto()
    STUCK = auto()
    TOO_LARGE = auto()
    WRONG_GAIN = auto()


class EffortCheck(NamedTuple):
    """What `check_effort` remembers between control steps to detect faulty effort readings."""

    joints: Structs  # (J,)
    no_weight_for: Floats  # (1,): seconds for which the arm's effort has not carried its weight.

    @classmethod
    def start(cls, joints: int) -> "EffortCheck":
        """Return the initial state, with no faults, for an arm with this number of joints."""
        states = np.zeros(joints, _JOINT)
        states["confidence"], states["last_effort"] = 1.0, np.nan
        return cls(states, np.zeros(1))


@compiled
def check_effort(
    check: EffortCheck, facts: Structs, compared: Structs, payload: Floats, elapsed: float
) -> Flags:
    """Check one control step's effort readings for faults, and record the faults in `check`.

    Args:
        check: What is remembered between steps, which is updated.
        facts: Each joint's constants from the fit, such as its expected error (JOINT_FACTS).
        compared: Each joint's measured effort and predicted torque (COMPARISON).
        payload: The torque that the estimated payload causes at each joint, in N m.
        elapsed: The seconds since the previous step.

    Returns:
        A flag for each joint, which is true if its effort can be used to estimate a payload.
    """
    load = carried = friction = noise = 0.0
    for joint in range(len(facts)):
        state, found, unit = check.joints[joint], compared[joint], facts[joint]["expected_error"]
        effort = found["effort"] if found["moving"] else np.nan
        own_load = found["load"] + payload[joint]
        expected = own_load + found["fitted"]
        state["measured"] = _is_measurement(state, facts[joint], effort, expected, elapsed)
        if state["measured"]:
            _check_gain(state, expected / unit, (effort - expected) / unit, elapsed)
            load, carried = load + own_load**2, carried + (effort - found["fitted"]) * own_load
            friction, noise = friction + found["fitted"] ** 2, noise + (CLEAR_ERROR * unit) ** 2
    # Check that the effort includes gravity, which a payload can only increase. Poses with too
    # little gravity torque to tell leave the result unchanged.
    if load > max(friction, noise):
        has_weight = carried > constants.LEAST_GRAVITY * load
        check.no_weight_for[0] = 0.0 if has_weight else check.no_weight_for[0] + elapsed

    believed, no_weight_for = np.empty(len(facts), np.bool_), check.no_weight_for[0]
    for joint in range(len(facts)):
        state, effort = check.joints[joint], compared[joint]["effort"]
        state["usable"] = state["measured"] and no_weight_for == state["wrong_gain_for"] == 0
        if state["dead_for"] <= BLOCK:
            is_wrong = state["wrong_gain_for"] > RESPONSE_TIME
            is_wrong |= no_weight_for > BLOCK and facts[joint]["expected_error"] > 0
            state["fault"] = EffortFault.WRONG_GAIN.value if is_wrong else EffortFault.NONE.value
        change = (-elapsed if state["fault"] else elapsed) / RESPONSE_TIME
        state["confidence"] = min(max(state["confidence"] + change, 0.0), 1.0)
        is_dead = compared[joint]["moving"] and state["dead_for"] > 0
        is_plausible = 0 < abs(effort) <= facts[joint]["largest_effort"]
        believed[joint] = is_plausible and not is_dead and no_weight_for == 0
    return believed


@compiled_in_place
def _is_measurement(
    state: Struct, facts: Struct, effort: float, expected: float, elapsed: float
) -> bool:
    """Return whether one joint's effort is a new, plausible sensor reading.

    A fault is recorded in `state` if the effort is impossibly large, or if it stays constant while
    `expected`, the torque that the model predicts, clearly changes. `facts` holds the joint's
    constants from the fit.
    """
    if math.isnan(effort) or math.isnan(expected):
        return False
    clear, repeated = CLEAR_ERROR * facts["expected_error"], effort == state["last_effort"]
    if not repeated:
        state["last_effort"], state["expected_then"] = effort, expected

    if abs(effort) > facts["largest_effort"]:
        fault = EffortFault.TOO_LARGE
    elif repeated and abs(expected - state["expected_then"]) > clear:
        fault = EffortFault.ZERO if effort == 0 else EffortFault.STUCK
    elif effort == 0 or repeated:
        return False
    else:
        state["dead_for"] = 0.0
        return True
    state["dead_for"] += elapsed
    state["fault"] = fault.value
    return False


@compiled_in_place
def _check_gain(state: Struct, expected: float, error: float, elapsed: float) -> None:
    """Track whether a joint's measured effort is the predicted effort times a wrong factor.

    A payload adds to the effort, whereas a wrong unit or sign multiplies it, and a dead sensor
    multiplies it by zero. One sample cannot tell an added torque from a factor, so the factor is
    estimated by a running regression of measured on predicted effort.

    Args:
        state: The joint's regression sums, and the time for which its factor has been wrong.
        expected: The predicted effort, divided by the joint's RMS error from the fit.
        error: The measured minus the predicted effort, in the same unit.
        elapsed: The seconds since the previous sample.
    """
    moments, agrees = state["moments"], abs(error) < CLEAR_ERROR
    if not agrees and state["agreed_for"] > RESPONSE_TIME:
        moments[:] = 0.0  # The past says nothing about what has just changed.
    state["agreed_for"] = state["agreed_for"] + elapsed if agrees else 0.0
    share = -math.expm1(-elapsed / MEMORY)
    for place, term in enumerate((1.0, expected, error, expected**2, error**2, expected * error)):
        moments[place] += share * (term - moments[place])
    weight, mean, mean_error, square, square_error, product = moments
    variance = square - mean**2 / weight
    if variance > constants.LEAST_SWING**2 * weight:
        slope = (product - mean * mean_error / weight) / variance
        explained = slope**2 * variance / (square_error - mean_error**2 / weight)
        if constants.LOWEST_GAIN < 1 + slope < constants.HIGHEST_GAIN:
            state["wrong_gain_for"] = 0.0
        elif explained > constants.EXPLAINED_BY_GAIN:
            state["wrong_gain_for"] += elapsed
