"""Check the numbers in a URDF.

urdfdom, which reads URDFs for ROS and Pinocchio, gives a link no mass or no inertia if it cannot
parse one of the link's numbers. It rejects a joint's bad number without naming the joint.
"""

import re
from xml.etree.ElementTree import Element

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
    """Check and tidy the numeric attributes of one element of the link or joint `name`."""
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
