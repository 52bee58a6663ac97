"""The friction of a motor that is shared by two joints, as in a coupled or differential wrist."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from localfit_ros.arrays import Floats, Struct, Structs
from localfit_ros.compiled import compiled, compiled_in_place
from localfit_ros.friction.curves import (
    ACCELERATION,
    REFERENCE_DEAD_BAND,
    VELOCITY,
    motion_share,
)

MOTOR_TERMS = ("Coulomb", "viscous", "Stribeck", "inertia")
COUPLING = np.dtype(
    [
        ("joints", np.int64, (2,)),  # The motor's speed is the first joint's,
        ("ratio", np.float64),  # plus this times the second joint's.
        ("width", np.float64),  # The motor speed over which friction reverses.
        ("fastest", np.float64),  # The terms grow no further beyond this speed,
        ("steepest", np.float64),  # or this acceleration.
        ("coefficients", np.float64, (2, len(MOTOR_TERMS))),  # One row for each of the joints.
    ]
)

_STRIBECK_SPEED = 0.15  # rad/s over which a motor's extra friction near rest dies away.


def no_couplings() -> Structs:
    """Return an empty array of shared-motor records, for an arm with one motor per joint."""
    return np.zeros(0, COUPLING)


def check_couplings(couplings: Structs, joints: int) -> None:
    """Raise ValueError if the shared-motor records are malformed or refer to a missing joint.

    `joints` is the number of joints. The check is needed because compiled code checks no indices.
    """
    if couplings.dtype != COUPLING or couplings.ndim != 1:
        raise ValueError("the couplings have the wrong shape or type")
    if not np.isin(couplings["joints"], range(joints)).all():
        raise ValueError("a coupled joint does not exist")


def describe_motor(coupling: Struct, joints: Sequence[str]) -> str:
    """Describe a shared motor's speed in terms of its joints, such as `roll + 0.4 pitch`."""
    first, second = (joints[joint] for joint in coupling["joints"])
    return f"{first} {'+' if coupling['ratio'] > 0 else '-'} {abs(coupling['ratio']):.2f} {second}"


@compiled
def motor_terms(speed: Any, acceleration: Any, width: float) -> tuple[Any, ...]:
    """Return the Coulomb, viscous, Stribeck and inertia basis functions of a motor's torque.

    `speed` and `acceleration` are the motor's, as numbers or arrays. `width` is the range of speed
    around zero over which friction changes sign.
    """
    sign = np.tanh(speed / width)
    return sign, speed, sign * np.exp(-np.abs(speed) / _STRIBECK_SPEED), acceleration


@compiled_in_place
def add_motor_friction(couplings: Structs, signals: Floats, torque: Floats) -> None:
    """Add the friction and inertia torque of motors shared by two joints to `torque`, in place.

    A joint at rest gets this torque too, if the other joint turns the motor.

    Args:
        couplings: One COUPLING record for each shared motor.
        signals: The arm's state, with shape (SIGNALS, J). Velocity and acceleration are used.
        torque: The torque of each of the J joints, in N m.
    """
    for number in range(len(couplings)):
        motor = couplings[number]
        first, second = motor["joints"]
        speed = signals[VELOCITY, first] + motor["ratio"] * signals[VELOCITY, second]
        rate = signals[ACCELERATION, first] + motor["ratio"] * signals[ACCELERATION, second]
        moving = motion_share(speed, REFERENCE_DEAD_BAND)
        speed = min(max(speed, -motor["fastest"]), motor["fastest"])
        rate = min(max(rate, -motor["steepest"]), motor["steepest"])
        for place, term in enumerate(motor_terms(speed, rate, motor["width"])):
            torque[first] += moving * motor["coefficients"][0, place] * term
            torque[second] += moving * motor["coefficients"][1, place] * term
