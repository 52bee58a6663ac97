"""From a record's bytes to a message."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any

import zstandard
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore

from localfit_ros.logs.bags.storage import Record, Topic

CONTROLLER_STATE = "control_msgs/msg/JointTrajectoryControllerState"
ROS_ENCODINGS = ("cdr", "ros1")
DAMAGE = SerdeError, zstandard.ZstdError

_IDL_DIVIDER = "=" * 80 + "\nIDL: "


def _state(*points: str, multi_dof: bool) -> str:
    fields = ["std_msgs/Header header", "string[] joint_names"]
    fields += [f"trajectory_msgs/JointTrajectoryPoint {name}" for name in points]
    if multi_dof:
        fields += ["string[] multi_dof_joint_names"]
        fields += [
            f"trajectory_msgs/MultiDOFJointTrajectoryPoint multi_dof_{one}" for one in points
        ]
    return "\n".join(fields)


_HUMBLE_STATE = _state(
    "reference", "feedback", "error", "output", "desired", "actual", multi_dof=True
)
_FOXY_STATE = _state("desired", "actual", "error", multi_dof=False)


def decode(record: Record) -> Any:
    """The message, or else one of the errors in DAMAGE."""
    topic, _, data = record
    if topic.encoding == "cdr" and data.startswith(zstandard.FRAME_HEADER):
        data = zstandard.ZstdDecompressor().decompressobj().decompress(data)
    if topic.kind == CONTROLLER_STATE and not topic.definition:
        # Bags had no definitions up to Humble, during which this type gained fields.
        with suppress(SerdeError):
            return _decoder(topic._replace(definition=_HUMBLE_STATE))(data)
        topic = topic._replace(definition=_FOXY_STATE)
    return _decoder(topic)(data)


@cache
def _decoder(topic: Topic) -> Callable[[bytes], Any]:
    """Of the types that we read, only the controller's state differs between releases."""
    ros1 = topic.encoding == "ros1"
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    if topic.kind == CONTROLLER_STATE:
        types: dict[str, Any] = {}
        for idl in topic.definition.split(_IDL_DIVIDER)[1:]:
            types |= get_types_from_idl(idl.partition("\n")[2])
        types = types or get_types_from_msg(topic.definition, topic.kind)
        store.register({name: one for name, one in types.items() if name not in store.types})
    return partial(store.deserialize_ros1 if ros1 else store.deserialize_cdr, typename=topic.kind)
