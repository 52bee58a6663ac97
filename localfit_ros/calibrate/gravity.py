"""Detecting whether gravity is compensated by the controller's command or by the arm's firmware."""

from collections.abc import Sequence
from enum import Enum

import numpy as np

from localfit_ros.errors import InputError
from localfit_ros.friction.fitting.physics import split_efforts
from localfit_ros.friction.fitting.training_data import collect_training_data
from localfit_ros.friction.model import TorqueSource
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.logs import JointLog

# A joint is judged only if its gravity torque is at least this share of the largest. On a joint
# with less, a tool that the URDF lacks can outweigh the links.
_MAJOR = 0.3
# Fractions of the URDF's gravity torque. Commands that contain less than the first count as
# containing no gravity torque, and those with more than the second as containing all of it.
_NONE, _MOST = 0.35, 0.6


class Gravity(Enum):
    """Whether the controller's command or the arm's firmware supplies the gravity torque.

    Each member's value is the explanation that is shown to the user.
    """

    COMMANDED = "The controller carries the arm's weight, so add_rigid_body is on."
    BUILT_IN = (
        "The arm adds gravity itself, so add_rigid_body is off. To fit these bags yourself, give "
        "--arm-adds-gravity."
    )
    UNKNOWN = (
        "The arm bore too little weight to show whether it adds gravity itself, so add_rigid_body "
        "is off. If it does not, calibrate again with the arm stretched out."
    )


def find_gravity(body: RigidBody, logs: Sequence[JointLog]) -> Gravity:
    """Determine whether the controller's commands or the arm's firmware compensate gravity.

    The test estimates what fraction of the URDF's gravity torque, computed by `body`, appears in
    the commanded effort in `logs`. Nearly all gives COMMANDED, and nearly none gives BUILT_IN. The
    result is UNKNOWN if the logged poses had too little gravity torque to tell.

    Raises:
        InputError: The fraction is in between, or the joints disagree.
    """
    data = collect_training_data(logs, TorqueSource(), body)
    shares, weights, frictions = np.zeros((3, len(data.joints)))
    for name, one in split_efforts(data.samples, body, data.joints).items():
        joint = data.joints.index(name)
        shares[joint], weights[joint] = one.gravity.value, one.weight
        frictions[joint] = abs(one.friction)
    if not (clear := weights > frictions).any():
        heaviest = body.largest_gravity()
        # An arm such as a SCARA has no gravity torque in any pose, so none can be added twice.
        return Gravity.COMMANDED if (heaviest <= frictions + 1e-9).all() else Gravity.UNKNOWN
    judged = np.flatnonzero(clear & (weights > _MAJOR * weights[clear].max()))
    if (shares[judged] > _MOST).all():
        return Gravity.COMMANDED
    if (abs(shares[judged]) < _NONE).all():
        return Gravity.BUILT_IN
    found = ", ".join(f"{shares[joint]:.0%} on {logs[0].joints[joint]}" for joint in judged)
    raise InputError(
        f"The commands hold neither all nor none of the URDF's gravity torque: {found}. Check the "
        "URDF's masses and mounting, and that the effort interface is in N m."
    )
