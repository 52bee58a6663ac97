"""Which joints a model has, in which order, and with which torque constants."""

import math
from collections.abc import Mapping, Sequence

from localfit_ros.errors import InputError
from localfit_ros.friction.model import TorqueSource
from localfit_ros.named import listed
from localfit_ros.urdf import driver_of, moving_joints

Constants = Mapping[str, float] | Sequence[float]


def joints_to_fit(
    logged: Sequence[str], source: TorqueSource, only: Sequence[str]
) -> tuple[tuple[str, ...], list[str]]:
    """The model's joints, and notes on the rest.

    With a URDF they are all that it knows, as each loads the others. They are in its order, so
    that a list of limits means the same whichever log the model came from.
    """
    if source.urdf is None:
        return tuple(only or logged), []
    if source.effort_is_residual:
        raise InputError("Give --urdf or --effort-is-residual, not both.")
    known, notes = moving_joints(source.urdf), []
    # A mimic joint has no motor, and its leader carries it.
    motors = [name for name in logged if name in known and not known[name].mimics]
    followers = [
        name for name in known if name not in motors and driver_of(name, known, motors)[0] in motors
    ]
    joints = tuple(joint for joint in known if joint in logged and joint not in followers)
    if asked := [joint for joint in only if joint in followers]:
        raise InputError(f"{listed(asked)} only mimics another joint: fit that one.")
    if not joints or not set(only) <= set(joints):
        raise InputError(f"The URDF has {listed(known)}, and not {listed(only or logged)}.")
    if strangers := [joint for joint in logged if joint not in known]:
        notes.append(f"Not in the URDF, so left out: {listed(strangers)}.")
    if still := [joint for joint in known if joint not in (*logged, *followers)]:
        notes.append(f"Not read from the log, so taken to be at zero: {listed(still, most=4)}.")
    return joints, notes


def pair_constants(given: Constants, joints: Sequence[str]) -> dict[str, float]:
    """A constant for each joint: by name, one for all, or one for each in order."""
    if isinstance(given, Mapping):
        paired = dict(given)
    else:
        paired = dict(
            zip(joints, given if len(given) > 1 else [*given] * len(joints), strict=False)
        )
    whole = isinstance(given, Mapping) or len(given) in (1, len(joints))
    usable = all(name in joints and 0 < abs(value) < math.inf for name, value in paired.items())
    if not (whole and usable):
        raise InputError(
            f"--torque-constants needs one number, not zero, for each of {listed(joints)}, in that "
            f"order or as joint=number, but it is {given}."
        )
    return paired
