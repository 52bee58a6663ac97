"""Load and check a URDF that comes from a file, a xacro file or a topic."""

import re
from contextlib import suppress
from pathlib import Path
from xml.etree.ElementTree import tostring

from localfit_ros.errors import FileError
from localfit_ros.urdf.joints import moving_joints
from localfit_ros.urdf.markup import dynamics_elements, robot_element
from localfit_ros.urdf.numbers import tidy_numbers

_SUBSTITUTION = re.compile(r"\$[{(]")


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
    """Check a URDF, and return its text in a form that Pinocchio reads without loss.

    Args:
        text: What a file or a topic holds. Any xacro must be expanded already.
        source: The name of that file or topic, for error messages.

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
    """Return a file's text with any xacro expanded, or unchanged if it is a finished URDF."""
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
