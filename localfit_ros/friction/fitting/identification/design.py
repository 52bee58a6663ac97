"""Chooses the calibration motion that best identifies an arm's inertial parameters."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from localfit_ros.arrays import Floats, stride
from localfit_ros.friction.control.constants import BLOCK, TORQUE_ACCURACY
from localfit_ros.friction.fitting import constants as tuned
from localfit_ros.friction.fitting.identification.prior import prior_root
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.robot.excitation import PLAIN, Style, excitation
from localfit_ros.robot.trajectory import Trajectory
from localfit_ros.urdf import UrdfJoint


def informative_excitation(
    body: RigidBody,
    joints: Mapping[str, UrdfJoint],
    start: Sequence[float],
    seed: int,
    **bounds: Any,
) -> Trajectory:
    """Return a calibration motion that is chosen to identify the arm's masses well.

    Several random motions are generated. Each joint in turn takes its movement from the candidate
    that leaves the least uncertainty in the parameters, which is a greedy D-optimal design.

    Args:
        body: The URDF's dynamics.
        joints: The J joints to move, with their limits.
        start: Each joint's position at the start of the motion, in rad or m.
        seed: The same seed gives the same motion.
        bounds: The `reach`, `speed` and `duration` that `excitation` takes.
    """
    styles = PLAIN, *(Style(tuned.LONG_STROKE, short) for short in tuned.SHORT_STROKE_SHARES)
    motions = [
        excitation(joints, start, seed=len(styles) * seed + number, style=style, **bounds)
        for number, style in enumerate(styles)
    ]
    offers = np.array([(one.position, one.velocity, one.acceleration) for one in motions])
    chosen, duration = offers[0].copy(), float(motions[0].time[-1])
    for joint in range(len(joints)):
        trials = np.repeat(chosen[None], len(offers), axis=0)
        trials[..., joint] = offers[..., joint]
        # A joint must not lose its travel for the sake of another joint's parameters.
        travels = np.ptp(offers[:, 0, :, joint], axis=1)
        trials = trials[travels >= 0.9 * travels[0]]
        chosen = max(trials, key=lambda trial: information(body, trial, duration))
    return Trajectory(motions[0].joints, motions[0].time, *chosen)


def information(body: RigidBody, motion: Floats, duration: float) -> float:
    """Return how much a motion would reveal about the arm's inertial and friction parameters.

    The result is the expected information gain, which is the log of the factor by which the volume
    of the parameters' uncertainty ellipsoid would shrink.

    Args:
        body: The URDF's dynamics.
        motion: The joints' positions, velocities and accelerations at n times, with shape
            (3, n, J).
        duration: The length of the motion, in seconds.
    """
    position, velocity, acceleration = motion[:, stride(motion.shape[1], tuned.MAX_CHECK_ROWS)]
    root = prior_root(body.parameters, body.tree)
    bodies = body.regressors(position, velocity, acceleration) @ root
    typical = abs(body.gravity(motion[0, 0]))
    typical = np.maximum(typical, tuned.MATERIAL_SHARE * (typical.max() or 1.0))
    own = np.ones_like(velocity), np.sign(velocity), velocity, acceleration
    columns = np.dstack([bodies, *(term[:, :, None] * np.diag(typical) for term in own)])
    columns = (columns / (TORQUE_ACCURACY * typical[:, None])).reshape(position.size, -1)
    gram = columns.T @ columns * duration / BLOCK / len(position)
    return float(np.linalg.slogdet(np.eye(len(gram)) + gram)[1] / 2)
