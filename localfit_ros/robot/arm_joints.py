"""Which of a URDF's joints are the arm: those that `excite` moves, and the last of them."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from localfit_ros.errors import InputError
from localfit_ros.named import listed, refuse_repeats
from localfit_ros.urdf import UrdfJoint, moving_joints

UrdfJoints = Mapping[str, UrdfJoint]

_FINGER = re.compile("finger|gripper|jaw|claw|knuckle|thumb", re.IGNORECASE)


def joints_to_excite(known: UrdfJoints, names: Sequence[str]) -> dict[str, UrdfJoint]:
    """The joints that are named, in that order, or else the arm's, in the URDF's order."""
    refuse_repeats(names, "joint")
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"The URDF has no joint {listed(unknown)}; it has {listed(known)}.")
    for name in names:
        if known[name].mimics:
            raise InputError(
                f"The joint {name!r} mimics {known[name].leader!r}, and cannot move by itself: "
                "leave it out of --joints."
            )
    return {name: known[name] for name in names or _arm(known)}


def joint_orders(known: UrdfJoints) -> list[list[str]]:
    """What a maker's numbers may stand for: the arm, the joints with motors, or all of them.

    They run from base to tip, whatever the order in the file.
    """
    orders = [_driven(known), list(known)]
    with suppress(InputError):
        orders.insert(0, _arm(known))
    places = {name: place for place, name in enumerate(known)}
    paths = {name: [places[one] for one in (*known[name].ancestors, name)] for name in known}
    return [sorted(order, key=paths.__getitem__) for order in orders]


def start_pose(known: UrdfJoints, chosen: Sequence[str], numbers: Sequence[float]) -> list[float]:
    """Where the chosen joints start, from a number for each of them or for each of the URDF's."""
    orders = [chosen]
    # With --joints in an order of its own, a longer list could be meant in either order.
    if list(chosen) == [name for name in known if name in chosen]:
        orders += [_driven(known), list(known)]
    for order in orders:
        if len(order) == len(numbers):
            return [numbers[order.index(name)] for name in chosen]
    raise InputError(
        f"--start has {len(numbers)} numbers: give {len(chosen)}, for {', '.join(chosen)}."
    )


def tip_joint(known: UrdfJoints, joints: Sequence[str]) -> str:
    """The outermost of `joints` that is no finger. Its link carries the tool and any payload."""
    return max(joints, key=lambda name: (not is_finger(known, name), len(known[name].ancestors)))


def is_finger(known: UrdfJoints, name: str) -> bool:
    """Whether a joint is named as a finger, or is one of several at the end of a chain."""
    carriers = {one for joint in known.values() for one in joint.ancestors}
    ends = [one for one in known if one not in carriers]
    twins = sum(known[one].ancestors == known[name].ancestors for one in ends)
    return bool(_FINGER.search(name)) or (name in ends and twins > 1)


def tip_link(urdf: str | None, joints: Sequence[str]) -> str:
    """That link's name. Empty without a URDF."""
    known = moving_joints(urdf)
    return known[tip_joint(known, joints)].link if known else ""


def _arm(known: UrdfJoints) -> list[str]:
    """The chain from the base to the gripper, if the robot is no more than that."""
    children = _tree(known)
    if not children[None]:
        raise InputError("Every moving joint of the URDF mimics another, so none can be moved.")
    arm = _chain(children[None][0], children)
    branches = children[arm[-1]]
    if len(children[None]) > 1 or (branches and not _is_hand(branches, len(arm), children)):
        firsts = [
            name
            for parent, names in children.items()
            for name in names
            if parent is None or len(names) > 1
        ]
        chains = sorted((_chain(name, children) for name in firsts), key=len, reverse=True)
        choices = "; ".join(",".join(_without_finger(chain, known)) for chain in chains)
        raise InputError(
            "The URDF has several chains of joints, and does not say which is the arm: give your "
            f"controller's joints with --joints. The chains are {choices}."
        )
    arm = arm if branches else _without_finger(arm, known)
    return [name for name in known if name in arm]


def _driven(known: UrdfJoints) -> list[str]:
    return [name for name, joint in known.items() if not joint.mimics]


def _parent(name: str, known: UrdfJoints) -> str | None:
    """The nearest driven joint that carries this one."""
    return next((one for one in reversed(known[name].ancestors) if not known[one].mimics), None)


def _tree(known: UrdfJoints) -> dict[str | None, list[str]]:
    """The driven joints that each one carries directly. None is the base."""
    children: dict[str | None, list[str]] = {name: [] for name in (None, *_driven(known))}
    for name in _driven(known):
        children[_parent(name, known)].append(name)
    return children


def _chain(first: str, children: Mapping[str | None, list[str]]) -> list[str]:
    """From this joint to the next fork, or to the tip."""
    chain = [first]
    while len(children[chain[-1]]) == 1:
        chain += children[chain[-1]]
    return chain


def _is_hand(branches: list[str], arm: int, children: Mapping[str | None, list[str]]) -> bool:
    """Fingers are named as such, or else they are alike, and shorter than the arm."""

    def depth(name: str) -> int:
        return 1 + max(map(depth, children[name]), default=0)

    depths = set(map(depth, branches))
    return all(map(_FINGER.search, branches)) or (len(depths) == 1 and max(depths) < arm)


def _without_finger(chain: list[str], known: UrdfJoints) -> list[str]:
    """A gripper with one motor makes no fork: tell it by its name, or by the finger opposite."""
    *arm, last = chain
    named = _FINGER.search(last) and not all(map(_FINGER.search, arm))
    opposed = any(
        joint.leader == last and _parent(name, known) == _parent(last, known)
        for name, joint in known.items()
    )
    return arm if arm and (named or opposed) else chain
