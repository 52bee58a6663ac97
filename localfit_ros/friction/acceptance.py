"""Passes or fails each joint of a model, on logs that the model was not fitted on."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from localfit_ros.friction.control.constants import ALARM
from localfit_ros.friction.model import WORTHWHILE, FrictionModel
from localfit_ros.friction.offline import Score


class JointCheck(NamedTuple):
    """Whether a joint's correction is good enough to use, and the reason if there is one."""

    passed: bool
    reason: str = ""

    def describe(self) -> str:
        """Return `pass` or `fail`, followed by any reason."""
        return ": ".join(filter(None, ["pass" if self.passed else "fail", self.reason]))


def check_joints(
    model: FrictionModel, compared: Sequence[Mapping[str, Score]]
) -> list[dict[str, JointCheck]]:
    """Return the check of each joint on each log. A joint that no log tests fails on all of them.

    Args:
        model: The model to check.
        compared: The result of `OfflineRun.compare` for each log.
    """
    tested = {joint for scores in compared for joint in scores["model"].rms}
    return [
        {
            joint: _check(model, scores, joint)
            for joint in model.joints
            if joint in scores["model"].rms or joint not in tested
        }
        for scores in compared
    ]


def _check(model: FrictionModel, scores: Mapping[str, Score], joint: str) -> JointCheck:
    """Check that a joint's correction helps on one log, and leaves about the expected error."""
    expected, unit = model.expected_error[model.joints.index(joint)], model.source.unit
    if not model.expected_error.any():
        return JointCheck(False, "the model corrects no joint")
    if expected == 0:
        return JointCheck(True, "not corrected")
    if joint not in scores["model"].rms:
        return JointCheck(False, "not tested, as it did not move or logged no effort")
    left = scores["model"].rms[joint]
    if not left <= WORTHWHILE * scores["no correction"].rms[joint]:
        return JointCheck(False, "no better than no correction")
    if left > ALARM * expected:
        reason = f"{left / expected:.1f} times its expected error of {expected:.3g} {unit}"
        return JointCheck(False, reason)
    if (excess := scores["model"].slow_excess.get(joint, 0.0)) > ALARM * expected:
        reason = f"at rest its error is {excess:.3g} {unit} more than static friction can explain"
        return JointCheck(False, reason)
    return JointCheck(True)
