"""Parse and edit a URDF's XML.

ROS and Pinocchio read URDFs with urdfdom, which accepts XML that is not well formed, such as `--`
in a comment or a bare `&`. Many real URDFs rely on that, so this module accepts the same.
"""

import re
from collections.abc import Mapping
from xml.etree.ElementTree import Element, SubElement, TreeBuilder, tostring
from xml.parsers import expat

LIMIT_TAGS = ("limit", "dynamics", "safety_controller")

_QUOTED = r"\"[^\"]*\"|'[^']*'"
_MARKUP = re.compile(
    r"(?P<text><!\[CDATA\[.*?\]\]>)|<!--.*?-->|<\?.*?\?>|<!(?!--)[^>]*>"
    rf"|(?P<tag><[^!?<>\"'](?:[^<>\"']|{_QUOTED})*>)",
    re.DOTALL,
)
_BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def robot_element(urdf: str) -> Element:
    """Parse a URDF's text, and return its <robot> element without any comments.

    Raises:
        ValueError: The text is not XML, or has no <robot> at the top level.
    """
    text = _MARKUP.sub(_well_formed, _BARE_AMPERSAND.sub("&amp;", _CONTROL.sub("", urdf)))
    # ElementTree's own parser would refuse an undeclared namespace prefix, and rename the others.
    parser, tree = expat.ParserCreate(), TreeBuilder()
    parser.StartElementHandler, parser.EndElementHandler = tree.start, tree.end
    parser.CharacterDataHandler = tree.data
    try:
        parser.Parse(f"<file>{text}</file>", True)
    except expat.ExpatError as error:
        raise ValueError(f"{expat.ErrorString(error.code)} on line {error.lineno}") from error
    if (robot := tree.close().find("robot")) is None:
        raise ValueError("it has no <robot> at the top")
    robot.tail = None
    return robot


def dynamics_elements(robot: Element) -> list[Element]:
    """Return the elements of a <robot> that joint torques depend on: its joints and inertials."""
    return robot.findall("joint") + robot.findall("link/inertial")


def with_joint_names(urdf: str, names: Mapping[str, str]) -> str:
    """Return a URDF's text with joints renamed. `names` maps each old name to its new one."""
    robot = robot_element(urdf)
    for tag, key in (("joint", "name"), ("mimic", "joint")):
        for part in robot.iter(tag):
            if part.get(key) in names:
                part.set(key, names[part.attrib[key]])
    return tostring(robot, "unicode")


def without_limits(urdf: str) -> str:
    """Return a URDF's text with placeholder joint limits and no joint friction.

    Rigid-body dynamics use neither, and Pinocchio rejects values such as `effort="-1"`, which
    exporters write for "no limit".
    """
    robot = robot_element(urdf)
    for joint in robot.findall("joint"):
        joint[:] = [part for part in joint if part.tag not in LIMIT_TAGS]
        SubElement(joint, "limit", effort="1", velocity="1")
    return tostring(robot, "unicode")


def _well_formed(markup: re.Match[str]) -> str:
    """Rewrite one matched piece of XML markup so that a strict parser accepts it.

    In a tag, `<` is escaped inside attribute values, and a space is added after each value. CDATA
    is unchanged. A comment or declaration becomes an empty comment with the same number of lines,
    so that errors report the right line.
    """
    if markup["tag"]:
        return re.sub(_QUOTED, lambda value: value[0].replace("<", "&lt;") + " ", markup["tag"])
    return markup["text"] or "<!--" + "\n" * markup[0].count("\n") + "-->"
