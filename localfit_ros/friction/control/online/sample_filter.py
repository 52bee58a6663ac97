"""Filters the samples for online friction learning, to leave out collisions and pushes."""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats, Structs
from localfit_ros.compiled import compiled, compiled_in_place
from localfit_ros.friction.control import constants
from localfit_ros.friction.control.records import Inputs


class SampleFilter(NamedTuple):
    """Recent torque errors, kept so that online learning can reject collisions and pushes."""

    lasting: Floats  # (J,): each joint's persistent error level, in expected errors.
    large_for: Floats  # (1,): the seconds for which errors have been clearly larger than that.
    means: Floats  # (J, 2): the recent mean residual, backwards and forwards.

    @classmethod
    def start(cls, joints: int) -> "SampleFilter":
        """Return the initial state, with no past errors, for an arm with this number of joints."""
        return cls(np.zeros(joints), np.zeros(1), np.zeros((joints, 2)))


@compiled
def learning_target(
    state: SampleFilter,
    inputs: Inputs,
    facts: Structs,
    checks: Structs,
    compared: Structs,
    only_friction: bool,
) -> Floats:
    """Return the torque error that the online learner should train on in this control step.

    Args:
        state: The recent torque errors, which are updated.
        inputs: The step's inputs.
        facts: Each joint's constants from the fit, such as its expected error (JOINT_FACTS).
        checks: Whether each joint's effort reading is sound, from `EffortCheck.joints`.
        compared: Each joint's measured effort and predicted torque (COMPARISON).
        only_friction: Keep only torque that changes sign when the joint reverses.

    Returns:
        A torque in N m for each joint, with NaN for a joint to skip. The array is empty if the
        whole step must be skipped, as in a collision.
    """
    target, error = np.full(len(facts), np.nan), np.full(len(facts), np.nan)
    if not inputs.measured:
        return target[:0]
    for joint in range(len(facts)):
        # Without a reference a hand may be guiding the arm, and its push must not be learned.
        if inputs.joints[0, joint]["referenced"] and checks[joint]["measured"]:
            error[joint] = abs(compared[joint]["error"])
            target[joint] = compared[joint]["residual"] if checks[joint]["usable"] else np.nan
    if _is_collision(state, error, inputs.elapsed[0]) or np.isnan(target).all():
        return target[:0]
    if only_friction:
        _keep_what_reverses(state.means, target, facts, compared, inputs.elapsed[0])
    return target


@compiled_in_place
def _is_collision(state: SampleFilter, errors: Floats, elapsed: float) -> bool:
    """Return whether any joint's torque error has jumped well above its recent, persistent level.

    `errors` holds each joint's absolute error, divided by its RMS error from the fit. An error that
    stays high for longer than a collision could last is taken to be a change in the arm, and
    becomes the new persistent level in `state`.
    """
    lasting, large_for, _ = state
    is_large = False  # A collision at one joint loads the others too, so the whole sample goes.
    for joint, error in enumerate(errors):
        is_large |= error > lasting[joint] + constants.CLEAR_ERROR
    large_for[0] = large_for[0] + elapsed if is_large else 0.0
    for joint, error in enumerate(errors):
        if error < lasting[joint]:
            lasting[joint] += (lasting[joint] - error) * math.expm1(-elapsed / constants.MEMORY)
        elif error > lasting[joint] and large_for[0] > constants.LONGEST_COLLISION:
            lasting[joint] = error
    return is_large


@compiled_in_place
def _keep_what_reverses(
    means: Floats, target: Floats, facts: Structs, compared: Structs, elapsed: float
) -> None:
    """Clip the torque errors in `target`, in place, so that only friction is learned online.

    Friction changes sign when a joint reverses, and an external push does not. A torque is
    therefore kept only if an opposite torque was seen in the other direction of motion. While no
    joint appears to be pushed, a small error is kept even if it does not change sign.

    `means` holds each joint's recent mean torque error in backward and forward motion, and is
    updated. `facts` describes each joint's model, `compared` is this step's comparison of effort
    with that model, and `elapsed` is the time since the last step, in seconds.
    """
    is_pushed = False
    for joint, torque in enumerate(target):
        if not math.isnan(torque):
            way = int(compared[joint]["velocity"] > 0)
            means[joint, way] += (means[joint, way] - torque) * math.expm1(
                -elapsed / constants.RESPONSE_TIME
            )
            is_pushed |= (
                abs(means[joint].mean()) > constants.ORDINARY_BIAS * facts[joint]["expected_error"]
            )
    for joint, torque in enumerate(target):
        if not math.isnan(torque):
            # A range that is centred on the mirrored mean leaves true friction unbiased.
            reach = -2 * means[joint, int(compared[joint]["velocity"] <= 0)]
            slack = 0.0 if is_pushed else constants.ORDINARY_BIAS * facts[joint]["expected_error"]
            target[joint] = min(max(torque, min(reach, 0.0) - slack), max(reach, 0.0) + slack)
