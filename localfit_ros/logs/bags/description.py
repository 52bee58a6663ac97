"""The URDF that was recorded with an arm's joint states."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import tostring

from localfit_ros.errors import InputError
from localfit_ros.logs.bags.bag import Bag, open_bag
from localfit_ros.logs.bags.states import state_topic
from localfit_ros.urdf import parse_urdf, robot_element

_STRING, _NAME = "std_msgs/msg/String", "/robot_description"


def recorded_urdf(paths: Sequence[Path], topic: str | None) -> tuple[str, str] | None:
    """The one robot that these bags describe, and where it was found."""
    found: dict[str, tuple[str, str]] = {}
    for path in paths:
        with open_bag(path) as bag:
            for name in _description_topics(bag, state_topic(bag, topic)):
                source = f"{name} in {path}"
                for text in {message.data for message, _ in bag.messages(name, [_STRING])} - {""}:
                    urdf = parse_urdf(text, source)
                    found.setdefault(_mechanics(urdf), (urdf, source))
    if len(found) > 1:
        sources = " and ".join(dict.fromkeys(source for _, source in found.values()))
        raise InputError(f"There are different robots on {sources}; give the right --urdf.")
    return next(iter(found.values()), None)


def _description_topics(bag: Bag, states: str) -> list[str]:
    """The one in the nearest namespace around the joint states, or else those within theirs."""
    names = sorted(name for name in bag.topics_of(_STRING) if f"/{name}".endswith(_NAME))
    around = [name for name in names if states.startswith(name.removesuffix(_NAME[1:]))]
    within = [name for name in names if name.startswith(states.rpartition("/")[0] + "/")]
    return [max(around, key=len)] if around else within


def _mechanics(urdf: str) -> str:
    """What torque depends on. Addresses and meshes may differ from one recording to the next."""
    robot = robot_element(urdf)
    parts = robot.findall("joint") + robot.findall("link/inertial")
    return "".join(" ".join(tostring(part, "unicode").split()) for part in parts)
