"""The unknowns of the URDF: errors in its bodies, a tilt of its base, and springs or cables."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from localfit_ros.arrays import Floats, root_mean_square
from localfit_ros.friction.bodies import SPRING_TERMS, spring_terms
from localfit_ros.friction.curves import POSITION, VELOCITY
from localfit_ros.friction.fitting.identification.prior import prior_root
from localfit_ros.friction.fitting.samples import Samples
from localfit_ros.friction.rigid_body import RigidBody

# Standard deviations of the prior, for an arm that has these terms at all.
_TILT = 0.05  # rad
_SPRING = 3.0  # Times the joint's RMS residual torque.


class SharedTerms(NamedTuple):
    """K unknowns along n rows, each in standard deviations of its prior. With no URDF, K is 0.

    They are the bodies' parameters, then the tilt's two components, and then each joint's spring.
    Any unknowns after those are not kept in the model.
    """

    root: Floats  # (K, K): from the unknowns to a change in SI units.
    torques: Floats  # (n, J, K): the torque of each unknown, in N m.
    masses: slice  # The bodies' parameters.
    gravity: slice  # Those and the tilt. Each can stand in for the other, so they go together.
    optional: list[slice]  # Groups that most arms lack, and that the data must call for.
    constants: list[int]  # The place of each joint's mean spring torque.


def shared_terms(
    body: RigidBody | None, samples: Samples, *, gravity_built_in: bool = False
) -> SharedTerms:
    """The terms of the URDF in `body`, along these rows.

    If the arm adds gravity itself, its firmware may know masses that the URDF does not, so an error
    in inertia says nothing about gravity. The bodies then explain gravity alone, and a second set
    of them takes up the inertia.
    """
    if body is None:
        nothing = np.zeros((*samples.residual.shape, 0))
        return SharedTerms(np.zeros((0, 0)), nothing, slice(0, 0), slice(0, 0), [], [])
    position, velocity = samples.signals[:, POSITION], samples.signals[:, VELOCITY]
    count, size = position.shape[1], len(SPRING_TERMS)
    bodies = body.regressors(position, velocity, samples.acceleration).reshape(*position.shape, -1)
    springs = np.stack(spring_terms(np.ascontiguousarray(position)), axis=-1)
    each_own = (np.eye(count)[:, :, None] * springs[:, None]).reshape(*position.shape, -1)
    columns = [bodies, body.gravity_basis(position)[..., :2], each_own]
    roots = [prior_root(body.parameters(), body.tree()), _TILT * np.eye(2)]
    roots += map(_spring_root, position.T, samples.residual.T)
    if gravity_built_in:
        columns[0] = body.regressors(position, 0 * position, 0 * position).reshape(bodies.shape)
        columns.append(bodies - columns[0])
        roots.append(roots[0])

    torques, root, masses = np.dstack(columns), block_diag(*roots), bodies.shape[2]
    starts = range(masses + 2, masses + 2 + count * size, size)
    # A spring is absent, or has a mean torque and a stiffness, or is curved as well.
    nested = [slice(start + skipped, start + size) for start in starts for skipped in (0, 2)]
    optional = [slice(masses, masses + 2), *nested]
    return SharedTerms(
        root, torques @ root, slice(0, masses), slice(0, masses + 2), optional, list(starts)
    )


def _spring_root(position: Floats, residual: Floats) -> Floats:
    """SPRING_TERMS for each unknown: the mean over the rows, a straight line, and three curves."""
    known = np.isfinite(residual)
    if not known.any():
        return np.zeros((len(SPRING_TERMS),) * 2)
    middle = position[known].mean()
    turns = [[[np.cos(x), np.sin(x)], [-np.sin(x), np.cos(x)]] for x in (middle, 2 * middle)]
    root = block_diag(1.0, *turns)  # The same terms, of the distance d from the middle.
    root[:, 1] = (8 * root[:, 1] - root[:, 3]) / 6  # This is d, up to the fifth order.
    root[0, 1:] = -np.mean(spring_terms(position[known]), axis=1) @ root[:, 1:]
    return np.asarray(_SPRING * root_mean_square(residual[known]) * root)
