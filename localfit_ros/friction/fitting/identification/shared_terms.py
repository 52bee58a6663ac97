"""The regression's terms that come from the URDF: its bodies, a tilt of its base, and springs."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from localfit_ros.arrays import Floats, root_mean_square
from localfit_ros.friction.bodies import SPRING_TERMS, spring_terms
from localfit_ros.friction.curves import POSITION
from localfit_ros.friction.fitting import constants as tuned
from localfit_ros.friction.fitting.identification.prior import prior_root
from localfit_ros.friction.fitting.samples import Samples
from localfit_ros.friction.rigid_body import RigidBody


class SharedTerms(NamedTuple):
    """K unknowns along n rows, each in standard deviations of its prior. With no URDF, K is 0.

    They are the bodies' parameters, then the tilt's two components, and then each joint's spring.
    Any unknowns after those are not kept in the model.
    """

    root: Floats  # (K, K): converts the unknowns to changes in SI units.
    torques: Floats  # (n, J, K): the torque of each unknown, in N m.
    masses: int  # The number of the bodies' parameters.
    springs: range  # The index of each joint's first spring term, its mean torque.

    def optional(self) -> list[range]:
        """Return the groups of unknowns that most arms lack, and that the data must call for.

        A spring is absent, or has a mean torque and a stiffness, or is curved as well.
        """
        size = len(SPRING_TERMS)
        springs = [range(first + skip, first + size) for first in self.springs for skip in (0, 2)]
        return [range(self.masses, self.springs.start), *springs]


def shared_terms(
    body: RigidBody | None, samples: Samples, *, gravity_built_in: bool = False
) -> SharedTerms:
    """Return the terms of the URDF in `body`, along these rows.

    If the arm adds gravity itself, its firmware may know masses that the URDF does not, so an error
    in inertia says nothing about gravity. The bodies then explain gravity alone, and a second set
    of them takes up the inertia.
    """
    if body is None:
        return SharedTerms(np.zeros((0, 0)), np.zeros((*samples.residual.shape, 0)), 0, range(0))
    position, bodies = samples.signals[:, POSITION], samples.regressors(body)
    _, count, masses = bodies.shape
    springs = np.stack(spring_terms(np.ascontiguousarray(position)), axis=-1)
    springs = (np.eye(count)[:, :, None] * springs[:, None]).reshape(*position.shape, -1)
    columns = [bodies, body.gravity_basis(position)[..., :2], springs]
    roots = [prior_root(body.parameters(), body.tree()), tuned.TILT_PRIOR * np.eye(2)]
    roots += map(_spring_root, position.T, samples.residual.T)
    firsts = range(masses + 2, sum(map(len, roots)), len(SPRING_TERMS))
    if gravity_built_in:
        columns[0] = samples.regressors(body, at_rest=True)
        columns.append(bodies - columns[0])
        roots.append(roots[0])
    root = block_diag(*roots)
    return SharedTerms(root, np.dstack(columns) @ root, masses, firsts)


def _spring_root(position: Floats, residual: Floats) -> Floats:
    """Return the SPRING_TERMS of a joint's five unknowns: a mean, a stiffness and three curves."""
    if not (known := np.isfinite(residual)).any():
        return np.zeros((len(SPRING_TERMS),) * 2)
    middle = position[known].mean()
    turns = [[[np.cos(x), np.sin(x)], [-np.sin(x), np.cos(x)]] for x in (middle, 2 * middle)]
    root = block_diag(1.0, *turns)  # The same terms, as functions of the distance from the middle.
    root[:, 1] = (8 * root[:, 1] - root[:, 3]) / 6  # This is that distance, to the fifth order.
    root[0, 1:] = -np.mean(spring_terms(position[known]), axis=1) @ root[:, 1:]
    return np.asarray(tuned.SPRING_PRIOR * root_mean_square(residual[known]) * root)
