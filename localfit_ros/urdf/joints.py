"""What a URDF says about its joints."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from xml.etree import ElementTree

from localfit_ros.urdf.markup import robot_element

_MOVING = ("revolute", "continuous", "prismatic")
_LIMITS = ("limit", "dynamics", "safety_controller")
_UNLIMITED = (-math.inf, math.inf)


@dataclass(frozen=True)
class UrdfJoint:
    """One moving joint. A limit that is not given is infinite."""

    continuous: bool
    sliding: bool
    mimics: bool
    lower: float
    upper: float
    speed: float
    effort: float
    friction: float
    damping: float
    soft_lower: float = -math.inf  # From <safety_controller>.
    soft_upper: float = math.inf
    leader: str = ""  # A mimic joint is at `multiplier` times its leader's position, plus `offset`.
    multiplier: float = 1.0
    offset: float = 0.0
    link: str = ""  # The one that it moves.
    ancestors: tuple[str, ...] = ()  # The moving joints that carry this one, from the base out.

    @property
    def bounded(self) -> bool:
        """Whether it has both position limits."""
        return math.isfinite(self.upper - self.lower)

    @property
    def middle(self) -> float:
        """The position farthest from both limits, or nearest to zero if one is missing."""
        if self.bounded:
            return (self.lower + self.upper) / 2
        return min(max(0.0, self.lower), self.upper)


def moving_joints(urdf: str | None) -> dict[str, UrdfJoint]:
    """The joints with one degree of freedom, by name, in the file's order. No URDF has none."""
    joints = robot_element(urdf).findall("joint") if urdf else []
    by_child = {link: joint for joint in joints if (link := _attribute(joint, "child", "link"))}
    return {
        joint.get("name", ""): _described(joint, _ancestors(joint, by_child))
        for joint in joints
        if joint.get("type") in _MOVING
    }


def driver_of(
    name: str, known: Mapping[str, UrdfJoint], driven: Collection[str]
) -> tuple[str, float, float]:
    """The joint that sets this one's position, with the multiplier and offset on the way.

    That is the first `driven` joint along its chain of mimics, or else the chain's end.
    """
    multiplier, offset = 1.0, 0.0
    for _ in known:  # The count ends a loop of mimics.
        joint = known[name]
        if name in driven or joint.leader not in known:
            break
        name, offset = joint.leader, offset + multiplier * joint.offset
        multiplier *= joint.multiplier
    return name, multiplier, offset


def without_limits(urdf: str) -> str:
    """Return the same robot with placeholder limits and no joint friction.

    Rigid-body dynamics use neither, and Pinocchio rejects values such as `effort="-1"`, which
    exporters write for "no limit".

    Args:
        urdf: The text of a URDF.
    """
    robot = robot_element(urdf)
    for joint in robot.findall("joint"):
        joint[:] = [part for part in joint if part.tag not in _LIMITS]
        ElementTree.SubElement(joint, "limit", effort="1", velocity="1")
    return ElementTree.tostring(robot, "unicode")


def _ancestors(
    joint: ElementTree.Element, by_child: dict[str, ElementTree.Element]
) -> tuple[str, ...]:
    path = [joint]
    while (above := by_child.get(_attribute(path[-1], "parent", "link"))) is not None:
        if above in path:
            raise ValueError(f"the joint {above.get('name')!r} is part of a loop")
        path.append(above)
    return tuple(one.get("name", "") for one in reversed(path[1:]) if one.get("type") in _MOVING)


def _described(joint: ElementTree.Element, ancestors: tuple[str, ...]) -> UrdfJoint:
    parts = [one for tag in _LIMITS for one in joint.findall(tag)[:1]]  # urdfdom takes the first.
    given = {key: value for part in parts for key, value in part.items()}
    continuous = joint.get("type") == "continuous"
    lower, upper = _UNLIMITED if continuous else _range(given, "lower", "upper")
    soft = _range(given, "soft_lower_limit", "soft_upper_limit")
    soft_lower, soft_upper = soft if soft[0] < soft[1] and not continuous else _UNLIMITED
    return UrdfJoint(
        continuous=continuous,
        sliding=joint.get("type") == "prismatic",
        mimics=joint.find("mimic") is not None,
        lower=lower,
        upper=upper,
        speed=_positive_limit(given, "velocity"),
        effort=_positive_limit(given, "effort"),
        friction=float(given.get("friction", 0)),
        damping=float(given.get("damping", 0)),
        soft_lower=soft_lower,
        soft_upper=soft_upper,
        leader=_attribute(joint, "mimic", "joint"),
        multiplier=float(_attribute(joint, "mimic", "multiplier") or 1),
        offset=float(_attribute(joint, "mimic", "offset") or 0),
        link=_attribute(joint, "child", "link"),
        ancestors=ancestors,
    )


def _range(given: dict[str, str], lower: str, upper: str) -> tuple[float, float]:
    if lower not in given and upper not in given:
        return _UNLIMITED
    # Beside a limit that is given, URDF takes a missing one as zero.
    return float(given.get(lower, 0)), float(given.get(upper, 0))


def _positive_limit(given: dict[str, str], key: str) -> float:
    # Exporters write 0 where they do not know, and SDF writes -1 for no limit.
    limit = float(given.get(key, 0))
    return limit if limit > 0 else math.inf


def _attribute(joint: ElementTree.Element, tag: str, key: str) -> str:
    element = joint.find(tag)
    return "" if element is None else element.get(key, "")
