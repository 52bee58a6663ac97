"""The regression's terms for one joint's own torque, each with its prior standard deviation."""

import numpy as np

from localfit_ros.arrays import Floats, Structs, root_mean_square
from localfit_ros.friction.couplings import motor_terms
from localfit_ros.friction.curves import LOAD, POSITION, VELOCITY
from localfit_ros.friction.fitting import constants as tuned
from localfit_ros.friction.fitting.samples import Samples

# The first columns of `own_columns`. The last term of the friction curve is the one by load.
INERTIA, OFFSET, COULOMB, VISCOUS, _, _, _, BY_LOAD = range(8)
FRICTION = slice(COULOMB, BY_LOAD + 1)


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
