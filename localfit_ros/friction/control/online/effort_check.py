"""Checks that measured effort is a real measurement. If it is not, nothing is learned from it."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats, Struct, Structs
from localfit_ros.compiled import compiled, compiled_in_place
from localfit_ros.friction.control.constants import BLOCK, CLEAR_ERROR, LEAST_GRAVITY, RESPONSE_TIME
from localfit_ros.friction.control.online.gain_check import NO, UNKNOWN, YES, check_gain

_JOINT = np.dtype(
    [
        ("confidence", float),  # The share of what was learned that is applied.
        ("last_effort", float),
        ("expected_then", float),  # The expected effort when the measured one last changed.
        ("dead_for", float),  # Seconds of motion for which the effort has been no measurement.
        ("wrong_gain_for", float),
        ("moments", float, 6),  # This and the next three fields belong to `check_gain`.
        ("last_error", float),
        ("agreed_for", float),
        ("proven", bool),
        ("measured", bool),  # Whether the latest effort seems to be a measurement.
        ("usable", bool),  # Whether it may be learned from, too.
        ("fault", np.uint8),  # An EffortFault.
    ],
    align=True,
)
_GRAVITY, _SCALE = range(2)


class EffortFault(IntEnum):
    """What is wrong with a joint's effort."""

    NONE = 0
    ZERO = 1
    STUCK = 2
    TOO_LARGE = 3
    NO_GRAVITY = 4
    WRONG_GAIN = 5


class EffortCheck(NamedTuple):
    """The state of the check."""

    joints: Structs  # (J,)
    arm_bad_for: Floats  # (2,)

    @classmethod
    def start(cls, joints: int) -> "EffortCheck":
        """Return the state before any effort has been seen."""
        states = np.zeros(joints, _JOINT)
        states["confidence"], states["last_effort"] = 1.0, np.nan
        return cls(states, np.zeros(2))


@compiled
def check_effort(
    check: EffortCheck, facts: Structs, compared: Structs, payload: Floats, elapsed: float
) -> Flags:
    """Update the check with one state, and return which joints' effort may show a payload.

    Args:
        check: The state of the check.
        facts: The (J,) JOINT_FACTS.
        compared: The state's (J,) COMPARISON.
        payload: The (J,) torque of the estimated payload.
        elapsed: The seconds since the last state.
    """
    for joint in range(len(facts)):
        state, found = check.joints[joint], compared[joint]
        effort = found["effort"] if found["moving"] else np.nan
        expected = found["load"] + payload[joint] + found["fitted"]
        state["measured"] = _is_measurement(state, facts[joint], effort, expected, elapsed)
        state["usable"] = state["measured"] and _has_right_gain(
            state, effort / facts[joint]["noise"], expected / facts[joint]["noise"], elapsed
        )
    arm_usable = True
    for test, verdict in enumerate(_compare_with_model(check.joints, facts, compared, payload)):
        # Only a passed test clears a fault, because in many poses the test is inconclusive.
        if verdict != UNKNOWN:
            check.arm_bad_for[test] = check.arm_bad_for[test] + elapsed if verdict == NO else 0.0
        arm_usable &= not (verdict == NO or check.arm_bad_for[test] > BLOCK)

    arm_fault = EffortFault.NONE
    if check.arm_bad_for[_SCALE] > BLOCK:
        arm_fault = EffortFault.WRONG_GAIN
    elif check.arm_bad_for[_GRAVITY] > BLOCK:
        arm_fault = EffortFault.NO_GRAVITY
    believed = np.empty(len(facts), np.bool_)
    for joint in range(len(facts)):
        state, effort = check.joints[joint], compared[joint]["effort"]
        state["usable"] &= arm_usable
        if state["dead_for"] <= BLOCK:
            state["fault"] = (
                arm_fault.value if facts[joint]["noise"] > 0 else EffortFault.NONE.value
            )
            if not state["fault"] and state["wrong_gain_for"] > RESPONSE_TIME:
                state["fault"] = EffortFault.WRONG_GAIN.value
        change = (-elapsed if state["fault"] else elapsed) / RESPONSE_TIME
        state["confidence"] = min(max(state["confidence"] + change, 0.0), 1.0)
        dead = compared[joint]["moving"] and not state["measured"] and state["dead_for"] > 0
        plausible = 0 < abs(effort) <= facts[joint]["largest_effort"]
        believed[joint] = plausible and not dead and not check.arm_bad_for.any()
    return believed


@compiled_in_place
def _is_measurement(
    state: Struct, facts: Struct, effort: float, expected: float, elapsed: float
) -> bool:
    """Return whether one joint's effort is live, and record a fault if it clearly is not."""
    if math.isnan(effort) or math.isnan(expected):
        return False
    clear, repeated = CLEAR_ERROR * facts["noise"], effort == state["last_effort"]
    if not repeated:
        state["last_effort"], state["expected_then"] = effort, expected

    if abs(effort) > facts["largest_effort"]:
        fault = EffortFault.TOO_LARGE
    elif effort == 0 and abs(expected) > clear:
        fault = EffortFault.ZERO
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
def _has_right_gain(state: Struct, effort: float, expected: float, elapsed: float) -> bool:
    """A clear error is believed only once the effort has shown the right gain. Units are noise."""
    agrees = abs(effort - expected) < CLEAR_ERROR
    verdict = check_gain(state, expected, effort - expected, agrees, elapsed)
    if verdict != UNKNOWN:
        state["wrong_gain_for"] = state["wrong_gain_for"] + elapsed if verdict == NO else 0.0
    doubted = verdict == NO or state["wrong_gain_for"] > RESPONSE_TIME
    return bool((agrees or state["proven"]) and not doubted)


@compiled_in_place
def _compare_with_model(
    states: Structs, facts: Structs, compared: Structs, payload: Floats
) -> tuple[int, int]:
    noise = friction = load = carried = expected = effort = mirrored = 0.0
    for joint in range(len(states)):
        if not states[joint]["measured"]:
            continue
        own_effort, own_load = compared[joint]["effort"], compared[joint]["load"] + payload[joint]
        own_fitted = compared[joint]["fitted"]
        noise += (CLEAR_ERROR * facts[joint]["noise"]) ** 2
        friction += own_fitted**2
        load += own_load**2
        carried += (own_effort - own_fitted) * own_load
        expected += (own_load + own_fitted) ** 2
        effort += own_effort**2
        mirrored += (own_effort + own_load + own_fitted) ** 2

    has_gravity = right_scale = UNKNOWN
    if load > max(friction, noise):
        has_gravity = YES if carried > LEAST_GRAVITY * load else NO
    if expected > max((1 - LEAST_GRAVITY) * friction, LEAST_GRAVITY * noise):
        right_scale = YES if min(effort, mirrored / 4) > LEAST_GRAVITY**2 * expected else NO
    return has_gravity, right_scale
