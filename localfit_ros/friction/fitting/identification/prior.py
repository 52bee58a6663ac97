"""What is believed of a URDF's bodies before any data, and the nearest ones that could exist."""

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import least_squares

from localfit_ros.arrays import Floats, Structs
from localfit_ros.robot.inertia import (
    LOWER,
    about_centre,
    is_possible,
    parameters_of,
    pseudo_inertia,
)
from localfit_ros.robot.regressor import PARAMETERS

# One standard deviation of the URDF's errors.
_MASS = 0.25  # Of a body's mass.
_CENTRE = 0.15  # Of its size.
_INERTIA = 0.4  # Of its inertia.
_LIGHTEST = 0.2  # Of the mean body's mass. A URDF may give a link none.
_TOOL, _TOOL_SIZE = 0.06, 0.12  # Of the arm's mass, and in m: what a URDF may leave out at its tip.
_SMALLEST = 0.05  # m

_ROOT = np.tril_indices(4)
_MARGIN = 1e-7  # Of the pseudo-inertia, so that a body is still possible once it is rounded.


def prior_root(parameters: Floats, tree: Structs) -> Floats:
    """A square root of the covariance of the URDF's errors: (10 B, 10 B)."""
    arm, roots = float(parameters[:, 0].sum()), []
    for body, own in enumerate(parameters):
        mass = max(own[0], _LIGHTEST * arm / len(parameters))
        _, centre, _ = about_centre(own)
        gyration = np.trace(pseudo_inertia(own)[:3, :3]) - own[0] * centre @ centre
        reaches = np.linalg.norm(tree["origin"][tree["parent"] == body], axis=1)
        size = max(_SMALLEST, *reaches, np.linalg.norm(centre))
        errors = [_MASS * own, *_errors(mass, centre, _MASS / 2, _CENTRE * size, gyration)]
        if not len(reaches):
            errors += _errors(_TOOL * arm, centre, 1.0, _TOOL_SIZE, 0.0)
        roots.append(np.linalg.qr(np.array(errors))[1].T)
    return np.asarray(block_diag(*roots))


def nearest_possible(bodies: Floats, motors: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """The likeliest real (B, 10) bodies and (J,) motor inertias, given a Gaussian around these.

    Each pseudo-inertia is written as a product L Lᵀ, and each motor's inertia as a square.
    """
    if all(map(is_possible, bodies)) and (motors >= 0).all():
        return bodies, motors
    wanted, count = np.concatenate([bodies.ravel(), motors]), bodies.size
    spread = np.sqrt(np.diag(covariance))
    correlation = covariance / np.outer(spread, spread) + 1e-10 * np.eye(len(spread))
    whiten = np.linalg.inv(np.linalg.cholesky(correlation)) / spread
    to_parameters = np.array([parameters_of((one + one.T) / 2) for one in _units()]).T

    def unpack(roots: Floats) -> Floats:
        lower = np.zeros((len(bodies), 4, 4))
        lower[:, _ROOT[0], _ROOT[1]] = roots[:count].reshape(-1, PARAMETERS)
        return lower

    def values(roots: Floats) -> Floats:
        pseudo = unpack(roots) @ unpack(roots).transpose(0, 2, 1) + _MARGIN * np.eye(4)
        return np.concatenate(
            [(pseudo.reshape(-1, 16) @ to_parameters.T).ravel(), roots[count:] ** 2]
        )

    def slopes(roots: Floats) -> Floats:
        steps = _units().reshape(4, 4, 4, 4)[_ROOT]
        blocks = [2 * to_parameters @ (steps @ one.T).reshape(-1, 16).T for one in unpack(roots)]
        return np.asarray(whiten @ block_diag(*blocks, np.diag(2 * roots[count:])))

    start = [_rough_root(one)[_ROOT] for one in bodies] + [np.sqrt(np.maximum(motors, 1e-4))]
    best = least_squares(
        lambda roots: whiten @ (values(roots) - wanted),
        np.concatenate(start),
        slopes,
        max_nfev=300,
    )
    found = values(best.x)
    return found[:count].reshape(bodies.shape), found[count:]


def _errors(mass: float, centre: Floats, share: float, shift: float, spread: float) -> list[Floats]:
    """Independent changes of a body: in its mass, in its centre, and in its spread about that."""
    point, sideways = np.append(centre, 1.0), np.eye(4)[:3]
    changes = [share * mass * np.outer(point, point)]
    changes += [mass * shift * (np.outer(way, point) + np.outer(point, way)) for way in sideways]
    size = _INERTIA * max(spread, 0.0) / 3 + mass * shift**2
    for row, column in zip(*LOWER, strict=True):
        across = np.outer(sideways[row], sideways[column])
        changes.append(size * (across + across.T) / 2)
    return [parameters_of(change) for change in changes]


def _units() -> Floats:
    return np.eye(16).reshape(16, 4, 4)


def _rough_root(parameters: Floats) -> Floats:
    """The Cholesky factor of a possible body that is near this one."""
    values, vectors = np.linalg.eigh(pseudo_inertia(parameters))
    values = np.maximum(values, 1e-4 * abs(values).max() + _MARGIN)
    return np.linalg.cholesky(vectors * values @ vectors.T)
