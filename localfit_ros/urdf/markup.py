"""A URDF's XML, read as leniently as urdfdom reads it for ROS and Pinocchio."""

import re
from collections.abc import Mapping
from contextlib import suppress
from xml.etree.ElementTree import Element, TreeBuilder, tostring
from xml.parsers import expat

_QUOTED = r"\"[^\"]*\"|'[^']*'"
_MARKUP = re.compile(
    r"(?P<text><!\[CDATA\[.*?\]\]>)|<!--.*?-->|<\?.*?\?>|<!(?!--)[^>]*>"
    rf"|(?P<tag><[^!?<>\"'](?:[^<>\"']|{_QUOTED})*>)",
    re.DOTALL,
)
_BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def robot_element(content: str | bytes) -> Element:
    """The <robot>, without comments. A prefix stays part of its name. Raises ValueError."""
    root = None
    with suppress(expat.ExpatError, LookupError, ValueError):
        root = _parse(content)
    if root is None:
        text = content if isinstance(content, str) else content.decode("utf-8-sig", "replace")
        try:
            root = _parse(f"<file>{_well_formed(text)}</file>").find("robot")
        except expat.ExpatError as error:
            raise ValueError(f"{expat.ErrorString(error.code)} on line {error.lineno}") from error
    if root is None or root.tag != "robot":
        raise ValueError("it has no <robot> at the top")
    root.tail = None
    return root


def with_joint_names(urdf: str, names: Mapping[str, str]) -> str:
    """The same robot, with these joints renamed."""
    robot = robot_element(urdf)
    for tag, key in (("joint", "name"), ("mimic", "joint")):
        for part in robot.iter(tag):
            if part.get(key) in names:
                part.set(key, names[part.attrib[key]])
    return tostring(robot, "unicode")


def _parse(content: str | bytes) -> Element:
    # ElementTree's own parser would refuse an undeclared prefix, and rename the others.
    parser, tree = expat.ParserCreate(), TreeBuilder()
    parser.StartElementHandler, parser.EndElementHandler = tree.start, tree.end
    parser.CharacterDataHandler = tree.data
    parser.Parse(content, True)
    return tree.close()


def _well_formed(text: str) -> str:
    """Mend what urdfdom lets pass, and keep the lines' numbers."""

    def value(quoted: re.Match[str]) -> str:
        return quoted[0].replace("<", "&lt;") + " "

    def mended(markup: re.Match[str]) -> str:
        if markup["tag"]:
            return re.sub(_QUOTED, value, markup["tag"])
        return markup["text"] or "\n" * markup[0].count("\n")

    return _MARKUP.sub(mended, _BARE_AMPERSAND.sub("&amp;", _CONTROL.sub("", text)))
