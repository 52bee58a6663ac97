"""Decides what LWPR may learn from a sample, so that it learns no collision and no push."""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats, Structs
from localfit_ros.compiled import compiled, compiled_in_place
from localfit_ros.friction.control import constants
from localfit_ros.friction.control.records import Inputs


class SampleFilter(NamedTuple):
    """The state of the filter."""

    lasting: Floats  # (J,): the size of error that has lasted, in expected errors.
    large_for: Floats  # (1,): the seconds for which errors have been clearly larger than that.
    means: Floats  # (J, 2): the recent mean residual, backwards and forwards.

    @classmethod
    def start(cls, joints: int) -> "SampleFilter":
        """Return the state before any sample has been seen."""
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
    """Return the (J,) torque to learn, with NaN for joints to skip, or nothing at all to learn.

    Args:
        state: The filter's state, which is updated.
        inputs: One step's inputs.
        facts: The (J,) JOINT_FACTS.
        checks: The (J,) records of the `EffortCheck`.
        compared: The step's (J,) COMPARISON.
        only_friction: Keep only torque that reverses when the joint does.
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
    """Return whether any joint's error is clearly larger than the error that has lasted."""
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
    """Clip `target` to the torque that was mirrored in the other direction, as friction is.

    A push does not reverse with the joint. While no joint shows one, a model's ordinary bias is
    kept as well.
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
