"""A body's ten inertial parameters, in the order of `regressor`, in their other forms."""

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.robot.regressor import MOMENTS

LOWER = np.tril_indices(3)  # The order of an inertia's six numbers.


def pseudo_inertia(parameters: Floats) -> Floats:
    """The (4, 4) second moments of a body's mass. A real body's are positive definite."""
    inertia = np.zeros((3, 3))
    inertia[LOWER] = inertia.T[LOWER] = parameters[MOMENTS:]
    spread, moment = np.trace(inertia) / 2 * np.eye(3) - inertia, parameters[1:MOMENTS]
    return np.block([[spread, moment[:, None]], [moment, parameters[0]]])


def parameters_of(pseudo: Floats) -> Floats:
    """The inverse of `pseudo_inertia`."""
    inertia = np.trace(pseudo[:3, :3]) * np.eye(3) - pseudo[:3, :3]
    return np.concatenate([pseudo[3, 3:], pseudo[3, :3], inertia[LOWER]])


def is_possible(parameters: Floats) -> bool:
    """Whether some distribution of mass has these parameters."""
    return bool(np.linalg.eigvalsh(pseudo_inertia(parameters))[0] > 0)


def about_centre(parameters: Floats) -> tuple[float, Floats, Floats]:
    """Mass, its centre, and the six numbers of the inertia about that, as a URDF has them."""
    mass, pseudo = float(parameters[0]), pseudo_inertia(parameters)
    centre = parameters[1:MOMENTS] / mass if mass > 0 else np.zeros(3)
    pseudo[:3, :3] -= mass * np.outer(centre, centre)
    return mass, centre, parameters_of(pseudo)[MOMENTS:]
