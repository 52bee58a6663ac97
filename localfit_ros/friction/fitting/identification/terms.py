"""The terms of the regression, each with its prior standard deviation.

All joints share the terms that come from the URDF: its bodies, a tilt of its base, and springs.
Each joint also has terms of its own, for its friction and its motor.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from localfit_ros.arrays import Floats, Structs, root_mean_square
from localfit_ros.friction.bodies import SPRING_TERMS, spring_terms
from localfit_ros.friction.couplings import motor_terms
from localfit_ros.friction.curves import LOAD, POSITION, VELOCITY
from localfit_ros.friction.fitting import constants as tuned
from localfit_ros.friction.fitting.identification.prior import prior_root
from localfit_ros.friction.fitting.samples import Samples
from localfit_ros.friction.rigid_body import RigidBody

# The first columns of `own_columns`. The last term of the friction curve is the one by load.
INERTIA, OFFSET, COULOMB, VISCOUS, _, _, _, BY_LOAD = range(8)
FRICTION = slice(COULOMB, BY_LOAD + 1)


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
    roots = [prior_root(body.parameters, body.tree), tuned.TILT_PRIOR * np.eye(2)]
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


def own_columns(rows: Samples, joint: int, *, has_bodies: bool) -> tuple[Floats, Floats]:
    """Return the (n, k) terms of one joint's torque, and the (k,) prior of their coefficients.

    The friction curve is more flexible than the final formula, so that none of it is mistaken for
    mass. Without bodies, that is with no URDF, the last terms stand in for gravity.
    """
    velocity, angle = rows.signals[:, VELOCITY, joint], rows.signals[:, POSITION, joint]
    load, acceleration = np.nan_to_num(rows.signals[:, LOAD, joint]), rows.acceleration[:, joint]
    sign, speed = np.sign(velocity), abs(velocity) / abs(velocity).max()
    size = root_mean_square(rows.residual[:, joint])
    friction = abs(float(np.median(sign * rows.residual[:, joint])))

    def free(values: Floats) -> tuple[Floats, float]:
        return values, tuned.FREE_PRIOR * size / (root_mean_square(values) or 1.0)

    narrow, wide = (speed / width for width in tuned.STRIBECK_WIDTHS)
    terms = [free(acceleration), (abs(sign), tuned.MINOR_FRICTION * friction)]
    terms += [free(sign), free(velocity)]
    terms += [(sign * one, size) for one in (np.sqrt(speed), np.exp(-narrow), np.exp(-(wide**2)))]
    terms += [(sign * abs(load), tuned.MINOR_FRICTION)]
    terms += [(speed, tuned.MINOR_FRICTION * friction)]  # Viscous friction may differ by direction.
    if has_bodies:
        # A cable or a gear's ripple must not be mistaken for a mass, above all over a small range.
        across = (angle - angle.mean()) / (2 * angle.std() or 1.0)
        terms += [(one - one.mean(), tuned.RIPPLE_PRIOR * friction) for one in (across, across**2)]
    else:
        terms += [(np.sin(angle), size), (np.cos(angle), size), (load, tuned.MINOR_FRICTION)]
    values, prior = zip(*terms, strict=True)
    return np.column_stack(values), np.array(prior)


def joint_columns(
    rows: Samples, joint: int, couplings: Structs, *, has_bodies: bool
) -> tuple[Floats, Floats, Floats]:
    """Return `own_columns` followed by the terms of each shared motor, and a torque to subtract.

    That (n,) torque comes from the motors' rough coefficients, so the regression finds only their
    change. The terms of a motor that does not drive this joint have a prior of zero.
    """
    values, prior = own_columns(rows, joint, has_bodies=has_bodies)
    size, known = root_mean_square(rows.residual[:, joint]), np.zeros(len(values))
    shared = couplings["joints"][(couplings["joints"] == joint).any(axis=1)]
    # There are as many motors as joints, and a single shared one is taken to be the outer joint's.
    # A joint with no motor to itself has only the friction of its bearing, which is small.
    if len(shared) == 2 or (len(shared) == 1 and shared.max() == joint):
        prior[COULOMB:BY_LOAD] = tuned.MINOR_FRICTION * size
        prior[VISCOUS] /= abs(values[:, VISCOUS]).max()
    for motor in couplings:
        gears, pair = np.array([1.0, motor["ratio"]]), motor["joints"]
        motion = rows.signals[:, VELOCITY, pair] @ gears, rows.acceleration[:, pair] @ gears
        terms = np.column_stack(motor_terms(*motion, motor["width"]))
        known += terms @ ((pair == joint) @ motor["coefficients"])
        # A friction term that the search for motors found no use for stays out.
        spreads = tuned.MINOR_FRICTION * (motor["coefficients"][0] != 0)
        spreads[-1] = 1 / (root_mean_square(values[:, INERTIA]) or 1.0)
        values = np.hstack([values, terms])
        prior = np.append(prior, size * spreads * (joint in pair))
    return values, prior, known
