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

_FREE = 10.0  # A standard deviation that leaves a term to the data, over the torque's size.
_ASYMMETRY = 0.15  # Of friction: how much it may differ by direction, which looks like weight.
_BY_LOAD = 0.15


class Columns(NamedTuple):
    """One joint's terms in n rows."""

    values: Floats  # (n, k)
    prior: Floats  # (k,): the standard deviation of each coefficient.


def joint_columns(rows: Samples, joint: int, couplings: Structs, *, has_bodies: bool) -> Columns:
    """Friction's curve is flexible here, so that none of it is taken for mass."""
    velocity, angle = rows.signals[:, VELOCITY, joint], rows.signals[:, POSITION, joint]
    load, acceleration = np.nan_to_num(rows.signals[:, LOAD, joint]), rows.acceleration[:, joint]
    sign, speed = np.sign(velocity), abs(velocity) / abs(velocity).max()
    size = root_mean_square(rows.residual[:, joint])
    friction = abs(float(np.median(sign * rows.residual[:, joint])))

    def free(values: Floats) -> tuple[Floats, float]:
        return values, _FREE * size / (root_mean_square(values) or 1.0)

    terms = [
        free(acceleration),
        (np.ones(len(sign)), _ASYMMETRY * max(friction, 0.1 * size)),
        free(sign),
        free(velocity),
        (sign * np.sqrt(speed), size),
        (sign * np.exp(-speed / 0.05), size),
        (sign * np.exp(-((speed / 0.2) ** 2)), size),
        (sign * abs(load), _BY_LOAD),
        (speed, _ASYMMETRY * max(friction, 0.1 * size)),
    ]
    if not has_bodies:
        terms += [(np.sin(angle), size), (np.cos(angle), size), (load, _BY_LOAD)]
    for motor in couplings[(couplings["joints"] == joint).any(axis=1)]:
        coulomb, viscous, stribeck, inertia = motor_terms(
            *motor_motion(rows, motor), motor["width"]
        )
        terms += [free(coulomb), free(viscous), (stribeck, size / 2), free(inertia)]
    values, prior = zip(*terms, strict=True)
    return Columns(np.column_stack(values), np.array(prior))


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
