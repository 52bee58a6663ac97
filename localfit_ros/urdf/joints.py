"""Extract a URDF's moving joints, with their limits and their positions in the kinematic tree."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from xml.etree.ElementTree import Element

from localfit_ros.urdf.markup import LIMIT_TAGS, robot_element

_MOVING = ("revolute", "continuous", "prismatic")
_UNLIMITED = (-math.inf, math.inf)


@dataclass(frozen=True)
class UrdfJoint:
    """One moving joint of a URDF, in SI units. A limit that the URDF does not give is infinite."""

    continuous: bool  # Whether it is a revolute joint that turns without end.
    sliding: bool  # Whether it is prismatic.
    mimics: bool  # Whether it follows another joint, through <mimic>.
    lower: float  # The position limits.
    upper: float
    speed: float  # The velocity limit.
    effort: float  # The effort limit.
    friction: float  # Coulomb and viscous friction, from <dynamics>.
    damping: float
    soft_lower: float  # The position limits in <safety_controller>.
    soft_upper: float
    leader: str  # A mimic joint is at `multiplier` times its leader's position, plus `offset`.
    multiplier: float
    offset: float
    link: str  # The child link, which this joint moves.
    ancestors: tuple[str, ...]  # The moving joints that carry this one, from the base outwards.

    @property
    def bounded(self) -> bool:
        """Whether the joint has both a lower and an upper position limit."""
        return math.isfinite(self.upper - self.lower)

    @property
    def middle(self) -> float:
        """The middle of the joint's range or, if a limit is missing, the position nearest zero."""
        if self.bounded:
            return (self.lower + self.upper) / 2
        return min(max(0.0, self.lower), self.upper)


def moving_joints(urdf: str | None) -> dict[str, UrdfJoint]:
    """Return a URDF's revolute, continuous and prismatic joints by name, in the file's order.

    The result is empty if `urdf` is None.
    """
    return dict(_parse_joints(urdf)) if urdf else {}


def driver_of(
    name: str, known: Mapping[str, UrdfJoint], driven: Collection[str]
) -> tuple[str, float, float]:
    """Follow a joint's <mimic> elements to the joint that sets its position.

    Args:
        name: The joint to start from.
        known: All the URDF's moving joints.
        driven: Joints that have their own motors. The search stops at the first of these.

    Returns:
        The driving joint's name, a multiplier and an offset. The position of the joint `name` is
        the multiplier times the driver's position, plus the offset.
    """
    multiplier, offset = 1.0, 0.0
    for _ in known:  # Bounding the count ends the search if mimic joints form a loop.
        joint = known[name]
        if name in driven or joint.leader not in known:
            break
        name, offset = joint.leader, offset + multiplier * joint.offset
        multiplier *= joint.multiplier
    return name, multiplier, offset


@lru_cache(maxsize=8)
def _parse_joints(urdf: str) -> dict[str, UrdfJoint]:
    joints = robot_element(urdf).findall("joint")
    by_child = {link: joint for joint in joints if (link := _attribute(joint, "child", "link"))}
    moving = [joint for joint in joints if joint.get("type") in _MOVING]
    return {one.get("name", ""): _describe(one, _ancestors(one, by_child)) for one in moving}


def _ancestors(joint: Element, by_child: dict[str, Element]) -> tuple[str, ...]:
    """Return the moving joints between the base and this joint, from the base outwards."""
    path = [joint]
    while (above := by_child.get(_attribute(path[-1], "parent", "link"))) is not None:
        if above in path:
            raise ValueError(f"the joint {above.get('name')!r} is part of a loop")
        path.append(above)
    return tuple(one.get("name", "") for one in reversed(path[1:]) if one.get("type") in _MOVING)


def _describe(joint: Element, ancestors: tuple[str, ...]) -> UrdfJoint:
    """Build a UrdfJoint from a <joint> element and the names of the moving joints above it.

    If a child element such as <limit> is repeated, only the first is read, as in ROS.
    """
    parts = [one for tag in (*LIMIT_TAGS, "mimic") for one in joint.findall(tag)[:1]]
    given = {key: value for part in parts for key, value in part.items()}
    continuous = joint.get("type") == "continuous"
    lower, upper = _UNLIMITED if continuous else _range(given, "lower", "upper")
    soft = _range(given, "soft_lower_limit", "soft_upper_limit")
    soft_lower, soft_upper = soft if soft[0] < soft[1] and not continuous else _UNLIMITED
    # Exporters write 0 for a limit that they do not know, and SDF writes -1 for no limit.
    speed, effort = (float(given.get(key, 0)) for key in ("velocity", "effort"))
    return UrdfJoint(
        continuous=continuous,
        sliding=joint.get("type") == "prismatic",
        mimics=joint.find("mimic") is not None,
        lower=lower,
        upper=upper,
        speed=speed if speed > 0 else math.inf,
        effort=effort if effort > 0 else math.inf,
        friction=float(given.get("friction", 0)),
        damping=float(given.get("damping", 0)),
        soft_lower=soft_lower,
        soft_upper=soft_upper,
        leader=given.get("joint", ""),
        multiplier=float(given.get("multiplier") or 1),
        offset=float(given.get("offset") or 0),
        link=_attribute(joint, "child", "link"),
        ancestors=ancestors,
    )


def _range(given: dict[str, str], lower: str, upper: str) -> tuple[float, float]:
    """Return the position limits that the XML attributes named `lower` and `upper` hold in `given`.

    If both are missing, the range is infinite. If one is missing, the URDF standard makes it zero.
    """
    if lower not in given and upper not in given:
        return _UNLIMITED
    return float(given.get(lower, 0)), float(given.get(upper, 0))


def _attribute(joint: Element, tag: str, key: str) -> str:
    element = joint.find(tag)
    return "" if element is None else element.get(key, "")
