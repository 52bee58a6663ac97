"""Work out which of a URDF's joints make up the arm, and which belong to a gripper."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from localfit_ros.errors import InputError
from localfit_ros.named import listed, refuse_repeats
from localfit_ros.urdf import UrdfJoint, moving_joints

UrdfJoints = Mapping[str, UrdfJoint]

_FINGER = re.compile("finger|gripper|jaw|claw|knuckle|thumb", re.IGNORECASE)


def joints_to_excite(known: UrdfJoints, names: Sequence[str]) -> dict[str, UrdfJoint]:
    """Return the joints that a calibration motion should move, out of the URDF's `known` joints.

    These are the joints in `names`. If `names` is empty, they are the arm's joints without the
    gripper's.

    Raises:
        InputError: A named joint is unknown or is a mimic joint, or the URDF has several arms.
    """
    refuse_repeats(names, "joint")
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"The URDF has no joint {listed(unknown)}; it has {listed(known)}.")
    if mimic := next((name for name in names if known[name].mimics), None):
        cause = f"The joint {mimic!r} mimics {known[mimic].leader!r}, and cannot move by itself"
        raise InputError(f"{cause}: leave it out of --joints.")
    return {name: known[name] for name in names or _arm(known)}


def joint_orders(known: UrdfJoints) -> list[list[str]]:
    """Return candidate lists of joint names, for a log whose columns are numbered instead of named.

    The lists come from the URDF's `known` joints, with the likeliest first: the arm without its
    gripper, all joints that are not mimic joints, and all joints. Each list runs from base to tip.
    """
    orders = [_driven(known), list(known)]
    with suppress(InputError):
        orders.insert(0, _arm(known))
    paths = {name: [*map(list(known).index, (*known[name].ancestors, name))] for name in known}
    return [sorted(order, key=paths.__getitem__) for order in orders]


def start_pose(known: UrdfJoints, chosen: Sequence[str], numbers: Sequence[float]) -> list[float]:
    """Return the start position of each `chosen` joint, from the `numbers` given with --start.

    The user may give one number per chosen joint. If `chosen` is in the URDF's order, they may
    instead give one for each of the URDF's `known` joints, with or without its mimic joints.
    """
    # If --joints has an order of its own, a longer list could be meant in either order.
    in_urdf_order = list(chosen) == [name for name in known if name in chosen]
    for order in [chosen, _driven(known), list(known)] if in_urdf_order else [chosen]:
        if len(order) == len(numbers):
            return [numbers[order.index(name)] for name in chosen]
    wanted = f"{len(chosen)}, for {', '.join(chosen)}"
    raise InputError(f"--start has {len(numbers)} numbers: give {wanted}.")


def tip_joint(known: UrdfJoints, joints: Sequence[str]) -> str:
    """Return the joint in `joints` that is farthest from the base and is not a gripper finger.

    A payload is assumed to be attached to this joint's child link.
    """
    return max(joints, key=lambda name: (not is_finger(known, name), len(known[name].ancestors)))


def is_finger(known: UrdfJoints, name: str) -> bool:
    """Return whether the joint `name` appears to be a gripper finger.

    A finger either has a name such as "finger" or "jaw", or is one of several sibling joints at the
    tip of the kinematic tree.
    """
    carriers = {one for joint in known.values() for one in joint.ancestors}
    ends = [one for one in known if one not in carriers]
    twins = sum(known[one].ancestors == known[name].ancestors for one in ends)
    return bool(_FINGER.search(name)) or (name in ends and twins > 1)


def tip_link(urdf: str | None, joints: Sequence[str]) -> str:
    """Return the name of the link that carries the payload, or "" if there is no URDF."""
    known = moving_joints(urdf)
    return known[tip_joint(known, joints)].link if known else ""


def _arm(known: UrdfJoints) -> list[str]:
    """Return the names of the arm's joints, from the base up to but not including the gripper.

    Raises:
        InputError: The URDF has several limbs, so the arm is ambiguous, or has only mimic joints.
    """
    if not (roots := _children(known, None)):
        raise InputError("Every moving joint of the URDF mimics another, so none can be moved.")
    arm = _chain(known, roots[0])
    branches = _children(known, arm[-1])
    # The branches are a hand if they are named like fingers, or are alike and shorter than the arm.
    depths = {_depth(known, name) for name in branches}
    is_hand = all(map(_FINGER.search, branches)) or (len(depths) == 1 and max(depths) < len(arm))
    if len(roots) > 1 or not is_hand:
        forks = [names for one in _driven(known) if len(names := _children(known, one)) > 1]
        chains = [_chain(known, first) for names in (roots, *forks) for first in names]
        chains.sort(key=len, reverse=True)
        choices = "; ".join(",".join(_without_finger(known, chain)) for chain in chains)
        raise InputError(
            "The URDF has several chains of joints, and does not say which is the arm: give your "
            f"controller's joints with --joints. The chains are {choices}."
        )
    return sorted(arm if branches else _without_finger(known, arm), key=list(known).index)


def _driven(known: UrdfJoints) -> list[str]:
    """Return the joints that have their own motors, which are those that mimic no other."""
    return [name for name, joint in known.items() if not joint.mimics]


def _parent(known: UrdfJoints, name: str) -> str | None:
    """Return the nearest non-mimic joint between joint `name` and the base, or None if none is."""
    return next((one for one in reversed(known[name].ancestors) if not known[one].mimics), None)


def _children(known: UrdfJoints, parent: str | None) -> list[str]:
    """Return the non-mimic joints that come directly after `parent` in the kinematic tree.

    A `parent` of None stands for the robot's base.
    """
    return [name for name in _driven(known) if _parent(known, name) == parent]


def _chain(known: UrdfJoints, first: str) -> list[str]:
    """Return the non-mimic joints from `first` outwards, until the kinematic tree forks or ends."""
    children = _children(known, first)
    return [first, *(_chain(known, children[0]) if len(children) == 1 else ())]


def _depth(known: UrdfJoints, name: str) -> int:
    """Return the number of non-mimic joints on the longest path from joint `name` to a tip."""
    return 1 + max((_depth(known, child) for child in _children(known, name)), default=0)


def _without_finger(known: UrdfJoints, chain: list[str]) -> list[str]:
    """Return a chain of joint names without its last joint, if that drives a one-motor gripper.

    Such a gripper looks like one more arm joint, because its other finger is only a mimic joint.
    The gripper's joint is recognised by its name, or by a sibling joint that mimics it.
    """
    *arm, last = chain
    named = _FINGER.search(last) and not all(map(_FINGER.search, arm))
    mimic_parents = [_parent(known, name) for name, joint in known.items() if joint.leader == last]
    return arm if arm and (named or _parent(known, last) in mimic_parents) else chain
