"""A checked URDF, from a file, a xacro file or a topic."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from localfit_ros.errors import FileError
from localfit_ros.urdf.joints import moving_joints
from localfit_ros.urdf.markup import robot_element
from localfit_ros.urdf.numbers import tidy_numbers

_SUBSTITUTION = re.compile(r"\$[{(]")


def read_urdf(path: Path) -> str:
    """The text of a URDF that has at least one moving joint. A xacro file is expanded."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from error
    robot = _robot(content, str(path))
    if _has_substitutions(robot) or any(part.tag.startswith("xacro:") for part in robot.iter()):
        try:
            content = _expanded(path).encode()
        except FileError:
            # ROS and Pinocchio pass over a stray xacro element in a finished URDF.
            if (
                _has_substitutions(robot)
                or path.suffix.lower() != ".urdf"
                or not robot.findall("joint")
            ):
                raise
    return parse_urdf(content, str(path))


def parse_urdf(content: str | bytes, source: str) -> str:
    """Check a URDF, and return its text in a form that Pinocchio reads without loss.

    Args:
        content: What a file or a topic holds. Any xacro must be expanded already.
        source: The name of that file or topic, for error messages.
    """
    robot = _robot(content, source)
    try:
        tidy_numbers(robot)
        if not moving_joints(text := tostring(robot, encoding="unicode")):
            raise FileError(f"{source} describes no robot with a moving joint.")
    except ValueError as error:
        raise FileError(f"{source} is not a valid URDF: {error}.") from error
    return text


def _robot(content: str | bytes, source: str) -> Element:
    try:
        return robot_element(content)
    except ValueError as error:
        raise FileError(f"{source} is not a valid URDF: {error}.") from error


def _has_substitutions(robot: Element) -> bool:
    """Finished URDFs keep `${...}` and `$(find ...)` in meshes and plugins, where we never look."""
    used = robot.findall("joint") + robot.findall("link/inertial")
    values = (value for top in used for part in top.iter() for value in part.attrib.values())
    return any(map(_SUBSTITUTION.search, values))


def _expanded(path: Path) -> str:
    import xacro

    try:
        return str(xacro.process_file(str(path)).toxml())
    except Exception as error:  # A file's expressions can raise anything.
        raise FileError(
            f"xacro cannot expand {path}: {' '.join(str(error).split()).rstrip('.')}. Source the "
            "workspace that has its packages. If it takes arguments, expand it yourself, with "
            f"`xacro {path.name} NAME:=VALUE -o robot.urdf`."
        ) from error
