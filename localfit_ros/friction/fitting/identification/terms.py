"""Builds the design matrix and the priors of the regression that identifies an arm's dynamics.

Some terms are fitted for the whole arm: errors in the URDF's link inertias, a tilt of the base, and
springs. Each joint also has terms of its own, for its friction and its motor.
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

# The first columns of `own_columns`. The friction curve's last term is load-dependent friction.
INERTIA, OFFSET, COULOMB, VISCOUS, _, _, _, BY_LOAD = range(8)
FRICTION = slice(COULOMB, BY_LOAD + 1)


class SharedTerms(NamedTuple):
    """The regression terms for link inertias, base tilt and springs, which affect the whole arm.

    They are evaluated on n training samples, and have K unknowns. In order, those are the links'
    inertial parameters, two components of base tilt, and each joint's spring coefficients. Any
    further unknowns only absorb inertial torque during the fit, and are not kept in the model. Each
    unknown is in units of its prior standard deviation. With no URDF, K is 0.
    """

    root: Floats  # (K, K): converts the unknowns to changes in SI units.
    torques: Floats  # (n, J, K): the torque of each unknown, in N m.
    masses: int  # How many of the unknowns are the links' inertial parameters.
    springs: range  # The index of each joint's first spring term, its mean torque.

    def optional(self) -> list[range]:
        """Return the index ranges of the unknowns that are dropped unless the data supports them.

        The first range covers the regression's base tilt terms. Each joint then has two ranges: one
        for all its spring terms, and one for only the nonlinear ones. Most arms need none of these.
        """
        size = len(SPRING_TERMS)
        springs = [range(first + skip, first + size) for first in self.springs for skip in (0, 2)]
        return [range(self.masses, self.springs.start), *springs]


def shared_terms(
    body: RigidBody | None, samples: Samples, *, gravity_built_in: bool = False
) -> SharedTerms:
    """Build the regression terms for link inertia errors, base tilt and springs, on `samples`.

    `body` is the URDF's dynamics, and without it there are no terms. `gravity_built_in` means that
    the arm compensates gravity itself. Its firmware may then know masses that the URDF lacks, so an
    error in inertial torque says nothing about gravity. In that case one set of link parameters is
    fitted to gravity alone, and a second set absorbs the inertial torque.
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
    """Return a matrix square root of the prior covariance of one joint's spring coefficients.

    The matrix maps five independent unknowns (a mean torque, a stiffness and three nonlinear terms)
    to the Fourier coefficients in SPRING_TERMS. It is centred on the joint's mean `position`, and
    scaled by the RMS of its `residual` torque.
    """
    if not (known := np.isfinite(residual)).any():
        return np.zeros((len(SPRING_TERMS),) * 2)
    middle = position[known].mean()
    turns = [[[np.cos(x), np.sin(x)], [-np.sin(x), np.cos(x)]] for x in (middle, 2 * middle)]
    root = block_diag(1.0, *turns)  # The same terms, as functions of the distance from the middle.
    root[:, 1] = (8 * root[:, 1] - root[:, 3]) / 6  # This is that distance, to the fifth order.
    root[0, 1:] = -np.mean(spring_terms(position[known]), axis=1) @ root[:, 1:]
    return np.asarray(tuned.SPRING_PRIOR * root_mean_square(residual[known]) * root)


def own_columns(rows: Samples, joint: int, *, has_bodies: bool) -> tuple[Floats, Floats]:
    """Build the regression terms for one joint's friction, torque offset and motor inertia.

    The friction curve is more flexible than the final friction formula, so that no friction is
    mistaken for mass. `has_bodies` says whether link masses are fitted separately, from a URDF. If
    they are not, the last terms approximate gravity.

    Returns:
        The design matrix, with a row for each sample and a column for each term, and the prior
        standard deviation of each term's coefficient.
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
    """Build one joint's regression terms, including those of motors that two joints share.

    The columns are the joint's own friction and inertia terms from `own_columns`, followed by the
    terms of each motor in `couplings`. A motor that does not drive this joint gets a prior of zero.

    Returns:
        The design matrix, with a row for each sample and a column for each term. Then the prior
        standard deviation of each term's coefficient. Then the torque that the motors' initial
        coefficients give in each sample. Subtracting that torque from the target leaves the
        regression to find only the change in those coefficients.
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
