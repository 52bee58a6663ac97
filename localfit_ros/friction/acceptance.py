"""Pass or fail for each joint of a model, on logs that it was not fitted on."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from localfit_ros.friction.control.constants import ALARM
from localfit_ros.friction.model import WORTHWHILE, FrictionModel
from localfit_ros.friction.offline import Score


class JointCheck(NamedTuple):
    """Whether a joint's correction is fit to use."""

    passed: bool
    reason: str = ""

    def describe(self) -> str:
        """In words."""
        return ": ".join(filter(None, ["pass" if self.passed else "fail", self.reason]))


def check_joints(
    model: FrictionModel, compared: Sequence[Mapping[str, Score]]
) -> list[dict[str, JointCheck]]:
    """The checks on each log, from `OfflineRun.compare`. A joint that no log tests fails on all."""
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
    usual = model.usual_error[model.joints.index(joint)]
    if not model.usual_error.any():
        return JointCheck(False, "the model corrects no joint")
    if usual == 0:
        return JointCheck(True, "not corrected")
    if joint not in scores["model"].rms:
        return JointCheck(False, "not tested, as it did not move or logged no effort")
    left = scores["model"].rms[joint]
    if not left <= WORTHWHILE * scores["no correction"].rms[joint]:
        return JointCheck(False, "no better than no correction")
    if left > ALARM * usual:
        reason = f"{left / usual:.1f} times its usual error of {usual:.3g} {model.source.unit}"
        return JointCheck(False, reason)
    if (excess := scores["model"].slow_excess.get(joint, 0.0)) > ALARM * usual:
        reason = (
            f"at rest it is {excess:.3g} {model.source.unit} further off than friction can hold"
        )
        return JointCheck(False, reason)
    return JointCheck(True)
