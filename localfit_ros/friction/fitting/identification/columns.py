"""The terms of one joint's torque that are not the bodies', with what is believed of each."""

from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats, Struct, Structs, root_mean_square
from localfit_ros.friction.couplings import MOTOR_TERMS, motor_terms
from localfit_ros.friction.curves import LOAD, POSITION, VELOCITY
from localfit_ros.friction.fitting.samples import Samples

# The order of the columns: these two, the friction curve, any others, and then each shared motor.
INERTIA, OFFSET = range(2)
FRICTION = slice(2, 8)
BY_LOAD = FRICTION.stop - 1

_FREE = 10.0  # A standard deviation that leaves a term to the data, over the torque's size.
_ASYMMETRY = 0.15  # Of friction: how much it may differ by direction, which looks like weight.
_CABLE = 0.02  # Of friction: how much a torque that is no weight may change across the range.
_PER_LOAD = 0.15
_BEARING, _UNUSED = 0.15, 1e-4  # Of the torque's size.


class Columns(NamedTuple):
    """One joint's terms in n rows."""

    values: Floats  # (n, k)
    prior: Floats  # (k,): the standard deviation of each coefficient.
    known: Floats  # (n,): the torque of the rough coefficients of its shared motors.


def joint_columns(rows: Samples, joint: int, couplings: Structs, *, has_bodies: bool) -> Columns:
    """Friction's curve is flexible here, so that none of it is taken for mass."""
    velocity, angle = rows.signals[:, VELOCITY, joint], rows.signals[:, POSITION, joint]
    load, acceleration = np.nan_to_num(rows.signals[:, LOAD, joint]), rows.acceleration[:, joint]
    sign, speed = np.sign(velocity), abs(velocity) / abs(velocity).max()
    size = root_mean_square(rows.residual[:, joint])
    friction = abs(float(np.median(sign * rows.residual[:, joint])))
    asymmetry = _ASYMMETRY * max(friction, 0.1 * size)

    def free(values: Floats) -> tuple[Floats, float]:
        return values, _FREE * size / (root_mean_square(values) or 1.0)

    # What is left at a joint whose motors are all shared is its bearing's friction, which is small.
    own = _BEARING if _has_no_motor(couplings, joint) else 1.0
    terms = [
        free(acceleration),
        (np.ones(len(sign)), asymmetry),
        free(sign) if own == 1 else (sign, own * size),
        free(velocity) if own == 1 else (velocity, own * size / abs(velocity).max()),
        (sign * np.sqrt(speed), own * size),
        (sign * np.exp(-speed / 0.05), own * size),
        (sign * np.exp(-((speed / 0.2) ** 2)), own * size),
        (sign * abs(load), _PER_LOAD),
        (speed, asymmetry),
    ]
    if has_bodies:
        # A cable or a gear's ripple must not pass for a mass, least of all over a small range.
        across = (angle - angle.mean()) / (2 * angle.std() or 1.0)
        terms += [(across**power - np.mean(across**power), _CABLE * friction) for power in (1, 2)]
    else:
        terms += [(np.sin(angle), size), (np.cos(angle), size), (load, _PER_LOAD)]
    known = np.zeros(len(sign))
    for motor in couplings[(couplings["joints"] == joint).any(axis=1)]:
        *friction_terms, inertia = felt = motor_terms(*motor_motion(rows, motor), motor["width"])
        known += motor["coefficients"][list(motor["joints"]).index(joint)] @ felt
        # A term that the search found no use for stays out.
        used = motor["coefficients"][0, :-1] != 0
        spreads = size * np.where(used, _BEARING, _UNUSED)
        terms += zip(friction_terms, spreads.tolist(), strict=True)
        terms.append((inertia, size / (root_mean_square(acceleration) or 1.0)))
    values, prior = zip(*terms, strict=True)
    return Columns(np.column_stack(values), np.array(prior), known)


def _has_no_motor(couplings: Structs, joint: int) -> bool:
    """There are as many motors as joints. A single shared one is taken for the outer joint's."""
    shared = couplings["joints"][(couplings["joints"] == joint).any(axis=1)]
    return bool(len(shared) == 2 or (len(shared) == 1 and shared.max() == joint))


def motor_motion(rows: Samples, motor: Struct) -> tuple[Floats, Floats]:
    """A shared motor's speed and acceleration."""
    gears, joints = np.array([1.0, motor["ratio"]]), motor["joints"]
    return rows.signals[:, VELOCITY, joints] @ gears, rows.acceleration[:, joints] @ gears


def motor_places(couplings: Structs, joint: int, count: int) -> dict[int, slice]:
    """Where, among a joint's `count` columns, each of its motors' terms are."""
    motors, each = np.flatnonzero((couplings["joints"] == joint).any(axis=1)), len(MOTOR_TERMS)
    first = count - each * len(motors)
    return {
        int(motor): slice(first + each * place, first + each * (place + 1))
        for place, motor in enumerate(motors)
    }
