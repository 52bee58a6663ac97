"""Convert between the joint state messages in a bag and JointMessage."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer, WriterError
from rosbags.typesys import Stores, get_typestore

from localfit_ros.errors import FileError
from localfit_ros.logs.bags.bag import Bag
from localfit_ros.logs.bags.decoding import CONTROLLER_STATE, ROS_ENCODINGS
from localfit_ros.logs.joint_log import NOT_SENT, JointMessage, nanoseconds
from localfit_ros.logs.selection import DEFAULT_TOPIC, choose_topic
from localfit_ros.named import listed

JOINT_STATE = "sensor_msgs/msg/JointState"
STATE_TYPES = JOINT_STATE, CONTROLLER_STATE
_COMMANDED = "commanded_effort"  # The frame_id of a JointState whose effort is a command.


def state_topic(bag: Bag, wanted: str | None) -> str:
    """Return the topic to read joint states from, preferring JointState to a controller's state.

    Raises:
        FileError: The bag has no joint states. The message gives the likely reason.
        InputError: The `wanted` topic has none, or there are several topics and none is wanted.
    """
    states, controllers = map(bag.topics_of, STATE_TYPES)
    if wanted is None and len(states) == 1:
        return states.pop()
    if states | controllers:
        return choose_topic(str(bag.path), states | controllers, wanted)
    names, encodings = sorted({t.name for t in bag.topics}), {t.encoding for t in bag.topics}
    if encodings and encodings.isdisjoint(ROS_ENCODINGS):
        raise FileError(
            f"{bag.path} holds no ROS messages: its channels, {listed(names)}, are "
            f"encoded as {listed(sorted(encodings))}. Export the joint states as CSV."
        )
    if bag.unfinished and not names:
        raise FileError(f"{bag.path} ends before its first message; it is cut short or damaged.")
    topics = f"its topics: {', '.join(names) or 'none'}"
    raise FileError(f"{bag.path} has no joint states ({topics}); record {DEFAULT_TOPIC}.")


def to_joint_message(message: Any, received_ns: int) -> JointMessage:
    """Convert a JointState or a JointTrajectoryControllerState from any ROS release."""
    if message.__msgtype__ == JOINT_STATE:
        motion = tuple(message.name), message.position, message.velocity, message.effort
        reference, is_command = NOT_SENT, message.header.frame_id == _COMMANDED
    else:
        # ROS 1 has only `actual` and `desired`. Humble has the new names too, but not on ~/state.
        has_old_names = hasattr(message, "actual") and len(message.actual.positions)
        if has_old_names or not hasattr(message, "feedback"):
            measured, reference = message.actual, message.desired.velocities
        else:
            measured, reference = message.feedback, message.reference.velocities
        is_command = hasattr(message, "output") and len(message.output.effort) > 0
        # Our corrected controller puts its whole command in `feedback`, and only part in `output`.
        has_total = len(measured.effort) and np.isfinite(measured.effort).all()
        effort = message.output.effort if is_command and not has_total else measured.effort
        motion = tuple(message.joint_names), measured.positions, measured.velocities, effort
    stamp = message.header.stamp.sec * 10**9 + message.header.stamp.nanosec
    return JointMessage(stamp / 10**9, *motion, received_ns / 10**9, stamp, is_command, reference)


def write_states(path: Path, messages: Iterable[JointMessage]) -> None:
    """Write the messages to a new ROS 2 bag in MCAP format, on the topic /joint_states."""
    store = get_typestore(Stores.ROS2_JAZZY)
    time, header = store.types["builtin_interfaces/msg/Time"], store.types["std_msgs/msg/Header"]
    try:
        with Writer(path, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
            connection = writer.add_connection(DEFAULT_TOPIC, JOINT_STATE, typestore=store)
            for message in messages:
                stamp = time(*divmod(message.stamp_ns, 10**9))
                head = header(stamp, _COMMANDED if message.effort_is_command else "")
                arrays = map(np.array, (message.position, message.velocity, message.effort))
                state = store.types[JOINT_STATE](head, list(message.names), *arrays)
                received_ns = max(nanoseconds(message.received), 0)
                writer.write(connection, received_ns, store.serialize_cdr(state, JOINT_STATE))
    except (OSError, WriterError) as error:
        raise FileError(
            f"The bag {path} cannot be written ({str(error).rstrip('.')}); "
            "give a new name in a folder that you can write to."
        ) from error
