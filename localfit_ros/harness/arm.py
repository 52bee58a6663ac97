"""The six-joint arm that the demo and the simulations use, and its nonlinear joint friction."""

from pathlib import Path

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.urdf import moving_joints, read_urdf

URDF = read_urdf(Path(__file__).with_name("arm.urdf"))
JOINTS = moving_joints(URDF)
NAMES = tuple(JOINTS)
HOME: Floats = np.array([0.0, 0.5, 0.9, 0.4, 0.0, 0.0])  # rad


def extra_friction(velocity: Floats, gravity_torque: Floats, coulomb: Floats) -> Floats:
    """Return a simulated arm's nonlinear friction torque in N m, in the shape of `velocity`.

    The torque is the sum of a Stribeck term, a term proportional to load, and a term in the square
    root of speed. It comes on top of Coulomb and viscous friction.

    Args:
        velocity: The joints' velocities in rad/s, with shape (joints,) or (n, joints).
        gravity_torque: The load on each joint in N m, with the same shape.
        coulomb: Each joint's Coulomb friction in N m, with shape (joints,).
    """
    stribeck = 0.8 * coulomb * np.exp(-((velocity / 0.15) ** 2))
    root = 0.6 * coulomb * np.sqrt(abs(velocity))
    return np.asarray((stribeck + 0.1 * abs(gravity_torque) + root) * np.tanh(velocity / 0.01))
