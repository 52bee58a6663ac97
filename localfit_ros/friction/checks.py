"""Reasons not to learn from a log or a joint, found before any fitting."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from localfit_ros.errors import InputError
from localfit_ros.friction.curves import VELOCITY
from localfit_ros.friction.motion import MOVING
from localfit_ros.friction.samples import Samples
from localfit_ros.logs import JointLog
from localfit_ros.urdf import moving_joints

_FEWEST_ROWS = 30  # In each direction.

_SMALLEST_EFFORT = 1e-9
_MOVE = "Record each joint moving both ways."
_LOG_EFFORT = "Log the motors' effort, or record controller_state and give --topic."


class Obstacle(NamedTuple):
    """Why a joint is not fitted, and what would help."""

    reason: str
    cure: str = ""
    one_way: bool = False  # Its effort can still be checked against gravity.


def obstacle(logs: Sequence[JointLog], samples: Samples, joint: int) -> Obstacle | None:
    """Why nothing can be learned about this joint, if that is so."""
    effort = np.concatenate([log.effort[log.valid, joint] for log in logs])
    effort = effort[np.isfinite(effort)]
    if len(effort) == 0:
        return Obstacle("its effort was not logged", _LOG_EFFORT)
    if effort.min() == effort.max():
        return Obstacle(f"its effort is always {effort[0]:g}", _LOG_EFFORT)
    if (largest := abs(effort).max()) < _SMALLEST_EFFORT:
        return Obstacle(f"its effort is at most {largest:.1g}, so it is not measured", _LOG_EFFORT)
    usable = np.isfinite(samples.residual[:, joint])
    velocity = samples.signals[:, VELOCITY, joint]
    fewer, more = sorted((way * velocity[usable] > MOVING).sum() for way in (1, -1))
    if more < _FEWEST_ROWS <= (abs(velocity) > 5 * MOVING).sum():
        return Obstacle("its effort is missing or stuck while it moves", _LOG_EFFORT)
    if more < _FEWEST_ROWS:
        return Obstacle("it hardly moved", _MOVE)
    if fewer < _FEWEST_ROWS:
        reason = "it moved one way only, so friction cannot be told from an offset"
        return Obstacle(reason, _MOVE, one_way=True)
    if np.ptp(samples.residual[usable, joint]) <= 1e-9 * np.ptp(effort):
        reason = "its effort is the model torque itself, with no friction in it"
        return Obstacle(reason, _LOG_EFFORT)
    return None


def nothing_to_fit(obstacles: Mapping[str, Obstacle]) -> InputError:
    """The refusal when every joint has an obstacle."""
    reasons = "; ".join(f"{name}: {one.reason}" for name, one in obstacles.items())
    cures = dict.fromkeys(one.cure for one in obstacles.values() if one.cure)
    return InputError(f"No joint can be fitted ({reasons}). {' '.join(cures)}")


def check_angles(log: JointLog, urdf: str) -> None:
    """Refuse positions that no wrapping could bring within the URDF's limits."""
    described = moving_joints(urdf)
    for name, positions in zip(log.joints, log.position[log.valid].T, strict=True):
        joint, farthest = described[name], float(np.quantile(abs(positions), 0.9))
        if joint.lower < joint.upper and farthest > max(-joint.lower, joint.upper) + math.tau:
            unit = "metres" if joint.sliding else "radians"
            raise InputError(
                f"{name} reaches {farthest:.0f} in {log.source}, and its limits are "
                f"{joint.lower:.3g} to {joint.upper:.3g}: convert degrees or millimetres to {unit}."
            )
