"""Deserialise the messages in a bag."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple

import zstandard
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore

CONTROLLER_STATE = "control_msgs/msg/JointTrajectoryControllerState"
ROS_ENCODINGS = ("cdr", "ros1")
DECODING_ERRORS = SerdeError, zstandard.ZstdError

_IDL_DIVIDER = "=" * 80 + "\nIDL: "


class Topic(NamedTuple):
    """A topic in a bag, with the information that is needed to deserialise its messages."""

    name: str
    kind: str  # The message type as ROS 2 spells it, such as sensor_msgs/msg/JointState.
    encoding: str  # "cdr" for ROS 2, "ros1" for ROS 1, or another program's name for its own.
    definition: str = ""  # The text that defines the message type, if the bag has it.


Record = tuple[Topic, int, bytes]  # A serialised message, with its receive time in nanoseconds.


def _state_definition(*points: str, multi_dof: bool) -> str:
    """Return the .msg definition of one ROS release's JointTrajectoryControllerState.

    `points` names the message's JointTrajectoryPoint fields, such as "desired" and "actual". With
    `multi_dof`, the matching `multi_dof_` fields are added too.
    """
    fields = ["std_msgs/Header header", "string[] joint_names"]
    fields += [f"trajectory_msgs/JointTrajectoryPoint {name}" for name in points]
    if multi_dof:
        fields += ["string[] multi_dof_joint_names"]
        fields += [f"trajectory_msgs/MultiDOFJointTrajectoryPoint multi_dof_{p}" for p in points]
    return "\n".join(fields)


_HUMBLE_POINTS = "reference", "feedback", "error", "output", "desired", "actual"
_HUMBLE_STATE = _state_definition(*_HUMBLE_POINTS, multi_dof=True)
_FOXY_STATE = _state_definition("desired", "actual", "error", multi_dof=False)


def decode(topic: Topic, data: bytes) -> Any:
    """Deserialise one message of a topic. A damaged one raises one of DECODING_ERRORS."""
    if topic.encoding == "cdr" and data.startswith(zstandard.FRAME_HEADER):
        data = zstandard.ZstdDecompressor().decompressobj().decompress(data)
    if topic.kind == CONTROLLER_STATE and not topic.definition:
        # Bags had no message definitions up to Humble, and this type gained fields during Humble.
        with suppress(SerdeError):
            return _decoder(topic._replace(definition=_HUMBLE_STATE))(data)
        topic = topic._replace(definition=_FOXY_STATE)
    return _decoder(topic)(data)


@cache
def _decoder(topic: Topic) -> Callable[[bytes], Any]:
    """Return the function that deserialises a topic's messages.

    Of the types that are read here, only the controller state differs between ROS releases. So only
    its definition is taken from the bag.
    """
    ros1 = topic.encoding == "ros1"
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    if topic.kind == CONTROLLER_STATE:
        types: dict[str, Any] = {}
        for idl in topic.definition.split(_IDL_DIVIDER)[1:]:
            types |= get_types_from_idl(idl.partition("\n")[2])
        types = types or get_types_from_msg(topic.definition, topic.kind)
        store.register({name: one for name, one in types.items() if name not in store.types})
    return partial(store.deserialize_ros1 if ros1 else store.deserialize_cdr, typename=topic.kind)
