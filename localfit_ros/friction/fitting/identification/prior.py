"""Defines the Bayesian prior on errors in a URDF's inertial parameters.

It also projects estimated parameters onto the nearest ones that are physically possible.
"""

from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import least_squares

from localfit_ros.arrays import Floats, Structs
from localfit_ros.friction.fitting import constants as tuned
from localfit_ros.robot.inertia import about_centre, is_possible, parameters_of, pseudo_inertia
from localfit_ros.robot.regressor import PARAMETERS


def prior_root(parameters: Floats, tree: Structs) -> Floats:
    """Return a square root of the prior covariance of the errors in a URDF's inertial parameters.

    The result R has shape (10 B, 10 B) for B bodies, and the covariance is R Rᵀ.

    Args:
        parameters: Each body's ten inertial parameters from the URDF, with shape (B, 10).
        tree: The bodies' geometry, from `RigidBody.tree`.
    """
    arm, half, roots = float(parameters[:, 0].sum()), tuned.MASS_PRIOR / 2, []
    for body, own in enumerate(parameters):
        mass = max(own[0], tuned.MASS_PRIOR * arm / len(parameters))  # A URDF may give a link none.
        centre = about_centre(own)[1]
        gyration = max(np.trace(pseudo_inertia(own)[:3, :3]) - own[0] * centre @ centre, 0.0)
        reaches = np.linalg.norm(tree["origin"][tree["parent"] == body], axis=1)
        size = max(tuned.MIN_LINK_SIZE, *reaches, np.linalg.norm(centre))
        errors = [tuned.MASS_PRIOR * own, *_errors(mass, centre, half, half * size, gyration)]
        if not len(reaches):  # The last link may carry a tool that the URDF lacks.
            errors += _errors(tuned.TOOL_MASS * arm, centre, 1.0, tuned.TOOL_SIZE, 0.0)
        roots.append(np.linalg.qr(np.array(errors))[1].T)
    return np.asarray(block_diag(*roots))


def nearest_possible(bodies: Floats, motors: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """Return the physically possible link and motor inertias that are closest to an estimate.

    Closeness is the Mahalanobis distance. To keep the result possible, each link's pseudo-inertia
    is written as a product L Lᵀ, and each motor's inertia as a square.

    Args:
        bodies: Each link's ten estimated inertial parameters, with shape (B, 10).
        motors: Each joint's estimated motor inertia, in kg m².
        covariance: The covariance of the flattened `bodies`, followed by `motors`.

    Returns:
        The adjusted `bodies` and `motors`.
    """
    if all(map(is_possible, bodies)) and (motors >= 0).all():
        return bodies, motors
    wanted, count, spread = np.append(bodies, motors), bodies.size, np.sqrt(np.diag(covariance))
    correlation = covariance / np.outer(spread, spread) + 1e-10 * np.eye(len(spread))
    whiten = np.linalg.inv(np.linalg.cholesky(correlation)) / spread
    # A body's parameters are a quadratic form in the ten entries of its L, which are `units`.
    lower, margin = np.tril_indices(4), tuned.INERTIA_MARGIN * parameters_of(np.eye(4))
    units = np.eye(16).reshape(4, 4, 4, 4)[lower]
    form = np.array([[parameters_of(a @ b.T + b @ a.T) / 2 for a in units] for b in units]).T

    def half_slopes(roots: Floats) -> Floats:
        blocks = np.einsum("pij,bj->bpi", form, roots[:count].reshape(-1, PARAMETERS))
        return np.asarray(block_diag(*blocks, np.diag(roots[count:])))

    def values(roots: Floats) -> Floats:
        return half_slopes(roots) @ roots + np.append(np.tile(margin, len(bodies)), 0 * motors)

    start = np.append([_rough_root(one)[lower] for one in bodies], np.maximum(motors, 1e-4) ** 0.5)
    best = least_squares(
        lambda roots: whiten @ (values(roots) - wanted),
        start,
        lambda roots: 2 * whiten @ half_slopes(roots),
        max_nfev=300,
    )
    return values(best.x)[:count].reshape(bodies.shape), best.x[count:] ** 2


def _errors(mass: float, centre: Floats, share: float, shift: float, spread: float) -> list[Floats]:
    """Return ten independent perturbations of a body's inertial parameters, which define its prior.

    Each is a change in all ten parameters, and is one standard deviation in size. One scales the
    mass, three move the centre of mass, and six change the second moments about that centre.

    Args:
        mass: The body's mass, in kg.
        centre: The body's centre of mass, as x, y and z in m.
        share: The standard deviation of the mass, as a fraction of the mass.
        shift: The standard deviation of the centre along each axis, in m.
        spread: The sum of the body's second moments about its centre, in kg m².
    """
    point, axes = np.append(centre, 1.0), np.eye(4)[:3]
    size = tuned.MASS_PRIOR * spread / 3 + mass * shift**2
    changes = [share * mass * np.outer(point, point)]
    changes += [2 * mass * shift * np.outer(axis, point) for axis in axes]
    changes += [size * np.outer(*pair) for pair in combinations_with_replacement(axes, 2)]
    return [parameters_of(change + change.T) / 2 for change in changes]


def _rough_root(parameters: Floats) -> Floats:
    """Return the Cholesky factor of a body's pseudo-inertia, after making it positive definite.

    Eigenvalues that are negative or too small are raised first, so the ten inertial `parameters`
    need not be physically possible.
    """
    values, vectors = np.linalg.eigh(pseudo_inertia(parameters))
    values = np.maximum(values, 1e-4 * abs(values).max() + tuned.INERTIA_MARGIN)
    return np.linalg.cholesky(vectors * values @ vectors.T)
