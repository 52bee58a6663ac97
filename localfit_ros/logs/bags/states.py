"""Joint states in and out of ROS 1 and ROS 2 bags."""

from collections.abc import Iterable, Iterator
from itertools import starmap
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer, WriterError
from rosbags.typesys import Stores, get_typestore

from localfit_ros.arrays import Floats
from localfit_ros.errors import FileError
from localfit_ros.logs.bags.bag import Bag
from localfit_ros.logs.bags.decoding import CONTROLLER_STATE, ROS_ENCODINGS
from localfit_ros.logs.joint_log import JointMessage, nanoseconds
from localfit_ros.logs.publishers import USUAL_TOPIC, choose_topic
from localfit_ros.named import listed

JOINT_STATE = "sensor_msgs/msg/JointState"
NOTHING: Floats = np.empty(0)
_COMMANDED = "commanded_effort"  # The frame_id of a JointState whose effort is a command.


def read_states(bag: Bag, topic: str | None) -> Iterator[tuple[JointMessage, Floats]]:
    """Each message on the topic, with the reference velocity if it has one."""
    found = bag.messages(state_topic(bag, topic), (JOINT_STATE, CONTROLLER_STATE))
    return starmap(_convert, found)


def state_topic(bag: Bag, wanted: str | None) -> str:
    """The topic to read."""
    states, controllers = bag.topics_of(JOINT_STATE), bag.topics_of(CONTROLLER_STATE)
    if not states | controllers:
        raise FileError(_why_no_states(bag))
    if wanted is None and len(states) == 1:
        return states.pop()
    return choose_topic(str(bag.path), states | controllers, wanted)


def write_states(path: Path, messages: Iterable[JointMessage]) -> None:
    """Write a new ROS 2 bag, as MCAP, with the messages on /joint_states."""
    store = get_typestore(Stores.ROS2_JAZZY)
    time, header = store.types["builtin_interfaces/msg/Time"], store.types["std_msgs/msg/Header"]
    try:
        with Writer(path, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
            connection = writer.add_connection(USUAL_TOPIC, JOINT_STATE, typestore=store)
            for message in messages:
                arrays = (message.position, message.velocity, message.effort)
                frame = _COMMANDED if message.effort_is_command else ""
                state = store.types[JOINT_STATE](
                    header(time(*divmod(message.stamp_ns, 10**9)), frame),
                    list(message.names),
                    *map(np.ascontiguousarray, arrays),
                )
                received_ns = max(nanoseconds(message.received), 0)
                writer.write(connection, received_ns, store.serialize_cdr(state, JOINT_STATE))
    except (OSError, WriterError) as error:
        raise FileError(
            f"The bag {path} cannot be written ({str(error).rstrip('.')}); "
            "give a new name in a folder that you can write to."
        ) from error


def _why_no_states(bag: Bag) -> str:
    names, encodings = {one.name for one in bag.topics}, {one.encoding for one in bag.topics}
    if encodings and encodings.isdisjoint(ROS_ENCODINGS):
        return (
            f"{bag.path} holds no ROS messages: its channels, {listed(sorted(names))}, are "
            f"encoded as {listed(sorted(encodings))}. Export the joint states as CSV."
        )
    if bag.unfinished and not names:
        return f"{bag.path} ends before its first message: it is cut short, or its recorder died."
    topics = ", ".join(sorted(names)) or "none"
    return f"{bag.path} has no joint states (its topics: {topics}); record {USUAL_TOPIC}."


def _convert(message: Any, received_ns: int) -> tuple[JointMessage, Floats]:
    if message.__msgtype__ == JOINT_STATE:
        names, reference, is_command = message.name, NOTHING, message.header.frame_id == _COMMANDED
        position, velocity, effort = message.position, message.velocity, message.effort
    else:
        # ROS 1 has only the older names. Humble has both, and its ~/state fills only those.
        older = hasattr(message, "actual") and len(message.actual.positions)
        if older or not hasattr(message, "feedback"):
            measured, wanted = message.actual, message.desired
        else:
            measured, wanted = message.feedback, message.reference
        commanded = message.output.effort if hasattr(message, "output") else NOTHING
        # Our controller's `output` lacks the correction, and its `feedback` has the whole command.
        has_total = len(measured.effort) and np.isfinite(measured.effort).all()
        is_command = len(commanded) > 0
        effort = commanded if is_command and not has_total else measured.effort
        names, reference = message.joint_names, wanted.velocities
        position, velocity = measured.positions, measured.velocities
    stamp = message.header.stamp
    stamp_ns = stamp.sec * 10**9 + stamp.nanosec
    state = JointMessage(
        stamp_ns / 10**9, tuple(names), position, velocity, effort, received_ns / 10**9, stamp_ns
    )
    return state._replace(effort_is_command=is_command), reference
