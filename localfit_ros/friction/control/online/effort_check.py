"""Whether measured effort is a measurement at all. If it is not, nothing may be learned from it."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.compiled import compiled_in_place
from localfit_ros.friction.control.online.gain_check import NO, UNKNOWN, YES, GainCheck, check_gain

CLEAR_ERROR = 4.0  # Times a joint's usual error. Anything smaller could be noise.

_FAULT_DELAY = 0.25  # Seconds of motion for which effort must be bad to be called faulty.
_GAIN_FAULT_DELAY = 1.0  # The same for a wrong gain, which a payload can mimic for a moment.
_FADE_TIME = 1.0  # Seconds in which what was learned fades out, or back in.
_GRAVITY, _SCALE = range(2)  # The two tests of the whole arm.
_NEAR = 0.25  # Of the size of the expected effort.


class EffortFault(IntEnum):
    """What is wrong with a joint's effort."""

    NONE = 0
    ZERO = 1
    STUCK = 2
    TOO_LARGE = 3
    NO_GRAVITY = 4
    WRONG_GAIN = 5


class Torques(NamedTuple):
    """One state's torques, each (J,)."""

    effort: Floats  # NaN for a joint that is at rest, whose effort says nothing.
    load: Floats
    fitted: Floats


class EffortCheck(NamedTuple):
    """The state of the check. Arrays are (J,), unless noted."""

    usual_error: Floats
    largest: Floats  # The most that a joint's motor could give.
    faults: Ints
    measured: Flags  # Whether the latest effort seems to be a measurement.
    usable: Flags  # Whether it may be learned from, too.
    confidence: Floats  # The share of what was learned that is applied.
    last: Floats
    expected_then: Floats  # What was expected when the effort last changed.
    bad_for: Floats
    arm_bad_for: Floats  # (2,): for each test of the whole arm.
    gain_bad_for: Floats
    gain: GainCheck

    @classmethod
    def start(cls, usual_error: Floats, largest: Floats) -> "EffortCheck":
        """Before any effort has been seen."""
        count = len(usual_error)
        return cls(
            usual_error=usual_error,
            largest=largest,
            faults=np.zeros(count, dtype=np.uint8),
            measured=np.zeros(count, dtype=bool),
            usable=np.zeros(count, dtype=bool),
            confidence=np.ones(count),
            last=np.full(count, np.nan),
            expected_then=np.zeros(count),
            bad_for=np.zeros(count),
            arm_bad_for=np.zeros(2),
            gain_bad_for=np.zeros(count),
            gain=GainCheck.start(count),
        )


@compiled_in_place
def check_effort(check: EffortCheck, torques: Torques, elapsed: float) -> None:
    """Take in one state, and update `measured`, `usable`, `faults` and `confidence`."""
    for joint in range(len(check.faults)):
        _check_joint(check, torques, joint, elapsed)
        check.usable[joint] = check.measured[joint] and _check_gain(check, torques, joint, elapsed)
    has_gravity, right_scale = _compare_with_model(check, torques)
    for test, verdict in enumerate((has_gravity, right_scale)):
        # Only a passed test clears a fault, since in many poses the test is inconclusive.
        if verdict != UNKNOWN:
            check.arm_bad_for[test] = check.arm_bad_for[test] + elapsed if verdict == NO else 0.0
        if verdict == NO or check.arm_bad_for[test] > _FAULT_DELAY:
            check.usable[:] = False

    arm_fault = EffortFault.NONE
    if check.arm_bad_for[_SCALE] > _FAULT_DELAY:
        arm_fault = EffortFault.WRONG_GAIN
    elif check.arm_bad_for[_GRAVITY] > _FAULT_DELAY:
        arm_fault = EffortFault.NO_GRAVITY
    for joint in range(len(check.faults)):
        if check.bad_for[joint] <= _FAULT_DELAY:
            check.faults[joint] = arm_fault if check.usual_error[joint] > 0 else EffortFault.NONE
            if not check.faults[joint] and check.gain_bad_for[joint] > _GAIN_FAULT_DELAY:
                check.faults[joint] = EffortFault.WRONG_GAIN
        change = -elapsed if check.faults[joint] else elapsed
        check.confidence[joint] = min(max(check.confidence[joint] + change / _FADE_TIME, 0.0), 1.0)


@compiled_in_place
def _check_joint(check: EffortCheck, torques: Torques, joint: int, elapsed: float) -> None:
    effort, expected = torques.effort[joint], torques.load[joint] + torques.fitted[joint]
    check.measured[joint] = False
    if math.isnan(effort) or math.isnan(expected):
        return
    clear, repeated = CLEAR_ERROR * check.usual_error[joint], effort == check.last[joint]
    if not repeated:
        check.last[joint], check.expected_then[joint] = effort, expected

    if abs(effort) > check.largest[joint]:
        fault = EffortFault.TOO_LARGE
    elif effort == 0 and abs(expected) > clear:
        fault = EffortFault.ZERO
    elif repeated and abs(expected - check.expected_then[joint]) > clear:
        fault = EffortFault.STUCK
    else:
        if effort != 0 and not repeated:
            check.measured[joint], check.bad_for[joint] = True, 0.0
        return
    check.bad_for[joint] += elapsed
    check.faults[joint] = EffortFault.ZERO if effort == 0 else fault


@compiled_in_place
def _check_gain(check: EffortCheck, torques: Torques, joint: int, elapsed: float) -> bool:
    """A clear error is believed only once the joint's effort has shown the right gain."""
    expected = (torques.load[joint] + torques.fitted[joint]) / check.usual_error[joint]
    error = torques.effort[joint] / check.usual_error[joint] - expected
    agrees = abs(error) < CLEAR_ERROR
    verdict = check_gain(check.gain, joint, expected, error, agrees, elapsed)
    if verdict != UNKNOWN:
        check.gain_bad_for[joint] = check.gain_bad_for[joint] + elapsed if verdict == NO else 0.0
    doubted = verdict == NO or check.gain_bad_for[joint] > _GAIN_FAULT_DELAY
    return bool((agrees or check.gain.proven[joint]) and not doubted)


@compiled_in_place
def _compare_with_model(check: EffortCheck, torques: Torques) -> tuple[int, int]:
    """Whether the arm's effort carries its weight, and whether it is near zero or mirrored.

    A payload only adds weight. Either answer is unknown in a state that could not show it.
    """
    noise = friction = load = carried = expected = effort = mirrored = 0.0
    for joint in range(len(check.measured)):
        if not check.measured[joint]:
            continue
        own_effort, own_load = torques.effort[joint], torques.load[joint]
        own_fitted = torques.fitted[joint]
        noise += (CLEAR_ERROR * check.usual_error[joint]) ** 2
        friction += own_fitted**2
        load += own_load**2
        carried += (own_effort - own_fitted) * own_load
        expected += (own_load + own_fitted) ** 2
        effort += own_effort**2
        mirrored += (own_effort + own_load + own_fitted) ** 2

    has_gravity = right_scale = UNKNOWN
    if load > max(friction, noise):
        has_gravity = YES if carried > _NEAR * load else NO
    if expected > max((1 - _NEAR) * friction, _NEAR * noise):
        right_scale = YES if min(effort, mirrored / 4) > _NEAR**2 * expected else NO
    return has_gravity, right_scale
