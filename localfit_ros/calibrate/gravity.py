"""Who holds the arm up: the controller's command, or something beneath it."""

from collections.abc import Sequence
from enum import Enum

import numpy as np

from localfit_ros.arrays import least_squares, root_mean_square, stride
from localfit_ros.errors import InputError
from localfit_ros.friction.fitting.motion import MOVING, recover_motion
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.logs import JointLog

_MOST_ROWS, _FEWEST_ROWS = 2000, 30
_MAJOR = 0.3  # Of the largest weight. On a joint with less, a tool can outweigh the URDF's links.
_NONE, _MOST = 0.35, 0.6  # Shares of the URDF's gravity torque.


class Gravity(Enum):
    """Each value is what the user is told."""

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
    """From the share of the URDF's gravity torque that is in the commands."""
    parts = []
    for log in logs:
        motion, rows = recover_motion(log), stride(len(log), _MOST_ROWS)
        signals = log.position, motion.smooth_velocity, motion.acceleration, log.effort
        parts.append([one[rows] for one in signals])
    position, velocity, acceleration, command = map(np.vstack, zip(*parts, strict=True))
    gravity = body.gravities(position)

    shares, weights, frictions = np.zeros((3, position.shape[1]))
    for joint, (v, a, g) in enumerate(zip(velocity.T, acceleration.T, gravity.T, strict=True)):
        terms = np.column_stack([g, np.sign(v), v, a])
        used = (abs(v) > MOVING) & np.isfinite(terms.sum(axis=1) + command[:, joint])
        if used.sum() >= _FEWEST_ROWS:
            shares[joint], frictions[joint], _, _ = least_squares(terms[used], command[used, joint])
            weights[joint] = root_mean_square(g[used])

    frictions = abs(frictions)
    if not (clear := weights > frictions).any():
        heaviest = body.largest_gravity()
        # As on a SCARA: with no weight in any pose, none can be added twice.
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
