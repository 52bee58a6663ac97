"""What a URDF says about its joints."""

import math
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from localfit_ros.errors import FileError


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

    @property
    def middle(self) -> float:
        """The position farthest from both limits."""
        return 0.0 if self.continuous else (self.lower + self.upper) / 2


def read_urdf(path: Path) -> str:
    """The text of a URDF that has at least one moving joint."""
    try:
        robot = ElementTree.parse(path).getroot()
        text = ElementTree.tostring(robot, encoding="unicode")
        if any("xacro" in element.tag for element in robot.iter()) or "${" in text:
            raise FileError(f"{path} is a xacro file: expand it first, with `xacro {path}`.")
        if robot.tag != "robot" or not moving_joints(text):
            raise FileError(f"{path} describes no robot with a moving joint.")
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from error
    except (ElementTree.ParseError, ValueError) as error:
        raise FileError(f"{path} is not a valid URDF: {error}.") from error
    return text


def moving_joints(urdf: str) -> dict[str, UrdfJoint]:
    """The joints with one degree of freedom, by name, in the file's order."""
    return {
        joint.get("name", ""): _described(joint)
        for joint in ElementTree.fromstring(urdf).findall("joint")
        if joint.get("type") in ("revolute", "continuous", "prismatic")
    }


def _described(joint: ElementTree.Element) -> UrdfJoint:
    parts = joint.findall("limit") + joint.findall("dynamics")
    given = {key: value for part in parts for key, value in part.items()}
    continuous = joint.get("type") == "continuous"
    return UrdfJoint(
        continuous=continuous,
        sliding=joint.get("type") == "prismatic",
        mimics=joint.find("mimic") is not None,
        lower=-math.inf if continuous else float(given.get("lower", 0)),
        upper=math.inf if continuous else float(given.get("upper", 0)),
        # Exporters write zero where they do not know.
        speed=float(given.get("velocity", 0)) or math.inf,
        effort=float(given.get("effort", 0)) or math.inf,
        friction=float(given.get("friction", 0)),
        damping=float(given.get("damping", 0)),
    )


def mimic_joints(urdf: str) -> dict[str, tuple[str, float, float]]:
    """For each mimic joint: the independent joint that it follows, its multiplier and offset."""
    tags = {
        joint.get("name", ""): tag
        for joint in ElementTree.fromstring(urdf).findall("joint")
        if (tag := joint.find("mimic")) is not None
    }
    followed = {}
    for name in tags:
        leader, multiplier, offset = name, 1.0, 0.0
        for _ in tags:  # A mimic may follow another. The count ends a loop of them.
            if (tag := tags.get(leader)) is not None:
                leader = tag.get("joint", "")
                offset += multiplier * float(tag.get("offset", 0))
                multiplier *= float(tag.get("multiplier", 1))
        followed[name] = leader, multiplier, offset
    return followed
