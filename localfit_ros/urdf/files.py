"""Load and check a URDF that comes from a file, a xacro file or a topic."""

import re
from contextlib import suppress
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from localfit_ros.errors import FileError
from localfit_ros.urdf.joints import moving_joints
from localfit_ros.urdf.markup import dynamics_elements, robot_element

_SUBSTITUTION = re.compile(r"\$[{(]")


_DIGITS = r"([0-9]+\.?[0-9]*|\.[0-9]+)(e-[0-9]+|e\+?0*[0-9]{1,2})?"  # 1e999 would overflow.
_SIGNED = rf"[+-]?{_DIGITS}"
# Each pair is a regular expression for an attribute's value, and a description for error messages.
_NUMBER = _SIGNED, "one number, such as 1.5"
_MASS = rf"\+?{_DIGITS}|-0\.?0*", "one number that is not negative, such as 1.5"
_LIMIT = rf"{_SIGNED}|[+-]?(inf|nan)", "one number, such as 1.5"
_VECTOR = rf"{_SIGNED} {_SIGNED} {_SIGNED}", "three numbers with spaces between them"
_ORIGIN = {"xyz": _VECTOR, "rpy": _VECTOR}
_ATTRIBUTES = {
    "inertial/origin": _ORIGIN,
    "inertial/mass": {"value": _MASS},
    "inertial/inertia": dict.fromkeys(["ixx", "ixy", "ixz", "iyy", "iyz", "izz"], _NUMBER),
    "origin": _ORIGIN,
    "axis": {"xyz": _VECTOR},
    "limit": dict.fromkeys(["lower", "upper", "effort", "velocity"], _LIMIT),
    "dynamics": dict.fromkeys(["friction", "damping"], _NUMBER),
    "mimic": dict.fromkeys(["multiplier", "offset"], _NUMBER),
}
# Exporters leave junk in the elements that a link or an immovable joint does not use.
_INERTIAL = [path for path in _ATTRIBUTES if path.startswith("inertial/")]
_PATHS_USED = {"link": _INERTIAL, "fixed": ["origin"], "floating": ["origin"]}
_REQUIRED = "mass", "inertia", "axis"  # Elements whose attributes have no defaults.


def read_urdf(path: Path) -> str:
    """Read and check a URDF file, or expand a xacro file, and return the URDF's text.

    Raises:
        FileError: The file cannot be read or expanded, is invalid, or has no moving joint.
    """
    try:
        text = path.read_text("utf-8-sig", "replace")
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from error
    with suppress(ValueError):  # parse_urdf reports broken XML.
        text = _expand_xacro(path, text)
    return parse_urdf(text, str(path))


def parse_urdf(text: str, source: str) -> str:
    """Validate a URDF, and return its text tidied so that Pinocchio reads every value correctly.

    Args:
        text: The URDF's XML. Any xacro must be expanded already.
        source: The name of the file or topic that the text came from, for error messages.

    Raises:
        FileError: The URDF is invalid, or has no moving joint.
    """
    try:
        tidy_numbers(robot := robot_element(text))
        if not moving_joints(tidied := tostring(robot, "unicode")):
            raise FileError(f"{source} describes no robot with a moving joint.")
    except ValueError as error:
        raise FileError(f"{source} is not a valid URDF: {error}.") from error
    return tidied


def _expand_xacro(path: Path, text: str) -> str:
    """Expand the xacro file at `path`, or return its `text` unchanged if it is a plain URDF."""
    robot = robot_element(text)
    # A finished URDF may still have `${...}` or `$(find ...)` in its meshes and plugins.
    parts = (part for element in dynamics_elements(robot) for part in element.iter())
    unfinished = any(_SUBSTITUTION.search(value) for part in parts for _, value in part.items())
    if not (unfinished or any(part.tag.startswith("xacro:") for part in robot.iter())):
        return text
    import xacro

    try:
        return str(xacro.process_file(str(path)).toxml())
    except Exception as error:  # The Python expressions in a xacro file can raise anything.
        if not unfinished and path.suffix.lower() == ".urdf" and robot.findall("joint"):
            return text  # ROS and Pinocchio also ignore a stray xacro element in a finished URDF.
        raise FileError(
            f"xacro cannot expand {path}: {' '.join(str(error).split()).rstrip('.')}. Source the "
            "workspace that has its packages. If it takes arguments, expand it yourself, with "
            f"`xacro {path.name} NAME:=VALUE -o robot.urdf`."
        ) from error


def tidy_numbers(robot: Element) -> None:
    """Remove stray white space from the numbers of every link and joint, and check them.

    Args:
        robot: The <robot> element, which is changed in place.

    Raises:
        ValueError: A number is missing or malformed. The message names its link or joint.
    """
    for owner in robot.findall("link") + robot.findall("joint"):
        name, kind = repr(owner.get("name")), owner.get("type", owner.tag)
        for path in _PATHS_USED.get(kind, _ATTRIBUTES):
            for element in owner.findall(path)[:1]:  # urdfdom reads only the first.
                _tidy(element, path, name)
        if owner.find("inertial/inertia") is not None and owner.find("inertial/mass") is None:
            raise ValueError(f"the link {name} has an <inertia> but no <mass>")


def _tidy(element: Element, path: str, name: str) -> None:
    """Validate one URDF element's numeric attributes, and normalise their white space in place.

    `path` locates the element within its link or joint, as in "inertial/mass". `name` is that
    link's or joint's name, for the ValueError that a missing or malformed number raises.
    """
    for key, (pattern, wanted) in _ATTRIBUTES[path].items():
        if key not in element.attrib and element.tag not in _REQUIRED:
            continue
        value = " ".join(element.get(key, "").split())
        if not re.fullmatch(pattern, value, re.IGNORECASE):
            given = f"is {value!r}" if value else "is missing"
            raise ValueError(f"in the {element.tag} of {name}, {key} {given}; give {wanted}")
        if element.tag == "axis" and not any(map(float, value.split())):
            raise ValueError(f"the axis of {name} is {value!r}, which has no direction")
        element.set(key, value)
