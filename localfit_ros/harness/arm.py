"""The project's own arm, and friction that a formula does not capture."""

from pathlib import Path

import numpy as np

from localfit_ros.arrays import Floats

URDF = Path(__file__).with_name("arm.urdf")
HOME = (0.0, 0.5, 0.9, 0.4, 0.0, 0.0)


def extra_friction(velocity: Floats, gravity_torque: Floats, coulomb: Floats) -> Floats:
    """Torque against the motion, beyond Coulomb and viscous: Stribeck, load and a square root."""
    stribeck = 0.8 * coulomb * np.exp(-((velocity / 0.15) ** 2))
    root = 0.6 * coulomb * np.sqrt(abs(velocity))
    return np.asarray((stribeck + 0.1 * abs(gravity_torque) + root) * np.tanh(velocity / 0.01))
