"""Convert a rigid body's ten inertial parameters to and from pseudo-inertia and URDF form.

The parameters are mass, three first moments and six inertias about the origin, as in `regressor`.
"""

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.robot.regressor import MOMENTS

LOWER = np.tril_indices(3)  # The order of an inertia's six numbers.


def pseudo_inertia(parameters: Floats) -> Floats:
    """Convert a body's ten inertial parameters to its 4 × 4 pseudo-inertia matrix.

    The matrix holds the body's second moments, first moments and mass. It is positive definite if
    the body is physically possible.
    """
    inertia = np.zeros((3, 3))
    inertia[LOWER] = inertia.T[LOWER] = parameters[MOMENTS:]
    spread, moment = np.trace(inertia) / 2 * np.eye(3) - inertia, parameters[1:MOMENTS]
    return np.block([[spread, moment[:, None]], [moment, parameters[0]]])


def parameters_of(pseudo: Floats) -> Floats:
    """Return the ten inertial parameters that a (4, 4) pseudo-inertia matrix stands for."""
    inertia = np.trace(pseudo[:3, :3]) * np.eye(3) - pseudo[:3, :3]
    return np.concatenate([pseudo[3, 3:], pseudo[3, :3], inertia[LOWER]])


def is_possible(parameters: Floats) -> bool:
    """Return whether a real body could have these ten inertial parameters."""
    return bool(np.linalg.eigvalsh(pseudo_inertia(parameters))[0] > 0)


def about_centre(parameters: Floats) -> tuple[float, Floats, Floats]:
    """Convert a body's ten inertial parameters to the form that a URDF uses.

    Returns:
        The mass in kg, the centre of mass as x, y and z in m, and the six inertias about that
        centre. The inertias are in kg m², in the order xx, xy, yy, xz, yz, zz.
    """
    mass, pseudo = float(parameters[0]), pseudo_inertia(parameters)
    centre = parameters[1:MOMENTS] / mass if mass > 0 else np.zeros(3)
    pseudo[:3, :3] -= mass * np.outer(centre, centre)
    return mass, centre, parameters_of(pseudo)[MOMENTS:]
