"""Choose the excitation that would tell identification the most."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from localfit_ros.arrays import Floats, stride
from localfit_ros.friction.fitting.identification.prior import prior_root
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.robot.excitation import PLAIN, Style, excitation
from localfit_ros.robot.trajectory import Trajectory
from localfit_ros.urdf import UrdfJoint

_STYLES = (PLAIN, *(Style(0.9, short) for short in (0.0, 0.25, 0.5, 0.5, 0.7, 0.7)))
_MOST_ROWS, _OBSERVATION = 1200, 0.25  # Rows that are judged, and seconds of motion for each error.
_NOISE, _LEAST_TORQUE = 0.03, 0.1  # Shares of a joint's usual torque, and of the arm's largest.


def informative_excitation(
    body: RigidBody,
    joints: Mapping[str, UrdfJoint],
    start: Sequence[float],
    seed: int,
    **bounds: Any,
) -> Trajectory:
    """An `excitation` within the same bounds, in which each joint in turn takes its best moves.

    The best leave the least volume of uncertainty in the parameters: a D-optimal design.
    """
    motions = [
        excitation(joints, start, seed=len(_STYLES) * seed + number, style=style, **bounds)
        for number, style in enumerate(_STYLES)
    ]
    offers = np.array([(one.position, one.velocity, one.acceleration) for one in motions])
    chosen, duration = offers[0].copy(), float(motions[0].time[-1])
    for joint in range(len(joints)):
        trials = np.repeat(chosen[None], len(offers), axis=0)
        trials[..., joint] = offers[..., joint]
        # A joint must not lose its travel for the sake of another's parameters.
        travels = np.ptp(offers[:, 0, :, joint], axis=1)
        trials = trials[travels >= 0.9 * travels[0]]
        chosen = max(trials, key=lambda trial: information(body, trial, duration))
    return Trajectory(motions[0].joints, motions[0].time, *chosen)


def information(body: RigidBody, motion: Floats, duration: float) -> float:
    """The log of the factor by which a (3, n, J) motion would shrink that volume."""
    position, velocity, acceleration = motion[:, stride(motion.shape[1], _MOST_ROWS)]
    root, count = prior_root(body.parameters(), body.tree()), position.shape[1]
    bodies = body.regressors(position, velocity, acceleration).reshape(*position.shape, -1) @ root
    usual = abs(body.gravity(motion[0, 0]))
    usual = np.maximum(usual, _LEAST_TORQUE * (usual.max() or 1.0))
    own = np.ones_like(velocity), np.sign(velocity), velocity, acceleration
    columns = np.dstack([bodies, *(term[:, :, None] * np.diag(usual) for term in own)])
    columns = (columns / (_NOISE * usual[:, None])).reshape(len(position) * count, -1)
    gram = columns.T @ columns * duration / _OBSERVATION / len(position)
    return float(np.linalg.slogdet(np.eye(len(gram)) + gram)[1] / 2)
