"""Decides which joints a model has, in which order, and with which torque constants."""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle

from localfit_ros.errors import InputError
from localfit_ros.friction.model import TorqueSource
from localfit_ros.named import listed
from localfit_ros.urdf import driver_of, moving_joints

Constants = Mapping[str, float] | Sequence[float]


def joints_to_fit(
    logged: Sequence[str], source: TorqueSource, only: Sequence[str]
) -> tuple[tuple[str, ...], list[str]]:
    """Return the names of the model's joints, and notes on the joints that are left out.

    With a URDF the model has every logged joint that the URDF knows, even those that are not in
    `only`, because each joint loads the others. They are in the URDF's order, so that a list of
    limits means the same whichever log the model came from.
    """
    if source.urdf is None:
        return tuple(only or logged), []
    if source.effort_is_residual:
        raise InputError("Give --urdf or --effort-is-residual, not both.")
    known, notes = moving_joints(source.urdf), []
    # A mimic joint has no motor of its own: the joint that it follows drives it.
    motors = [name for name in logged if name in known and not known[name].mimics]
    followers = {name for name in known if driver_of(name, known, motors)[0] in motors} - {*motors}
    joints = tuple(joint for joint in known if joint in logged and joint not in followers)
    if asked := [joint for joint in only if joint in followers]:
        raise InputError(f"{listed(asked)} only mimics another joint: fit that one.")
    if not joints or not set(only) <= set(joints):
        raise InputError(f"The URDF has {listed(known)}, and not {listed(only or logged)}.")
    if unknown := [joint for joint in logged if joint not in known]:
        notes.append(f"Not in the URDF, so left out: {listed(unknown)}.")
    if still := [joint for joint in known if joint not in (*logged, *followers)]:
        notes.append(f"Not read from the log, so taken to be at zero: {listed(still, most=4)}.")
    return joints, notes


def pair_constants(given: Constants, joints: Sequence[str]) -> tuple[dict[str, float], list[str]]:
    """Return the torque constants by joint name, and notes on any that are not 1.

    Args:
        given: N m per unit of logged effort: one number for all joints, one for each joint in
            order, or numbers for some joints by name.
        joints: The names of the joints to correct.
    """
    paired = dict(given if isinstance(given, Mapping) else zip(joints, cycle(given), strict=False))
    whole = isinstance(given, Mapping) or len(given) in (1, len(joints))
    usable = all(name in joints and 0 < abs(value) < math.inf for name, value in paired.items())
    if not (whole and usable):
        raise InputError(
            f"--torque-constants needs one number, not zero, for each of {listed(joints)}, in that "
            f"order or as joint=number, but it is {given}."
        )
    pairs = ", ".join(f"{joint} {constant:g}" for joint, constant in paired.items())
    notes = [f"Logged effort is multiplied by: {pairs}."]
    if lacking := [joint for joint in joints if joint not in paired]:
        notes.append(f"No torque constant was given for {listed(lacking)}, so it is 1 there.")
    return paired, notes if set(paired.values()) - {1.0} else []
