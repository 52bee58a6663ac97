"""Joint states in and out of ROS 1 and ROS 2 bags."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import Reader, StoragePlugin, Writer, WriterError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from localfit_ros.arrays import Floats
from localfit_ros.errors import FileError, LocalfitError
from localfit_ros.logs.joint_log import JointMessage, nanoseconds
from localfit_ros.logs.publishers import USUAL_TOPIC, choose_topic

JOINT_STATE = "sensor_msgs/msg/JointState"
CONTROLLER_STATE = "control_msgs/msg/JointTrajectoryControllerState"
NOTHING: Floats = np.empty(0)


def read_states(path: Path, topic: str | None) -> Iterator[tuple[JointMessage, Floats]]:
    """Each message on the topic, with the reference velocity if it has one."""
    try:
        with _reader(path) as reader:
            chosen = _choose_topic(path, reader, topic)
            connections = [
                connection
                for connection in reader.connections
                if connection.topic == chosen
                and connection.msgtype in (JOINT_STATE, CONTROLLER_STATE)
            ]
            for connection, received_ns, data in reader.messages(connections):
                yield _convert(reader.deserialize(data, connection.msgtype), received_ns)
    except LocalfitError:
        raise
    except Exception as error:  # damage surfaces as the error of whichever decoder meets it
        cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
        raise FileError(
            f"{path} cannot be read as a bag ({cause}); "
            "copy it again, or repair it with `ros2 bag reindex` or `mcap recover`."
        ) from error


def write_states(path: Path, messages: Iterable[JointMessage]) -> None:
    """Write a new ROS 2 bag, as MCAP, with the messages on /joint_states."""
    store = get_typestore(Stores.ROS2_JAZZY)
    time, header = store.types["builtin_interfaces/msg/Time"], store.types["std_msgs/msg/Header"]
    try:
        with Writer(path, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
            connection = writer.add_connection(USUAL_TOPIC, JOINT_STATE, typestore=store)
            for message in messages:
                arrays = (message.position, message.velocity, message.effort)
                state = store.types[JOINT_STATE](
                    header(time(*divmod(message.stamp_ns, 10**9)), ""),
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


def _reader(path: Path) -> AnyReader:
    reader = AnyReader([path], default_typestore=_humble_types())
    if path.is_dir() and not reader.is2:  # a folder named run.bag is still a ROS 2 bag
        reader.is2, reader.readers = True, [Reader(path)]
    return reader


def _choose_topic(path: Path, reader: AnyReader, wanted: str | None) -> str:
    states, controllers = (
        {c.topic for c in reader.connections if c.msgtype == msgtype and c.msgcount}
        for msgtype in (JOINT_STATE, CONTROLLER_STATE)
    )
    if not states | controllers:
        topics = ", ".join(sorted(reader.topics)) or "none"
        raise FileError(f"{path} has no joint states (its topics: {topics}); record {USUAL_TOPIC}.")
    if wanted is None and len(states) == 1:
        return states.pop()
    return choose_topic(str(path), states | controllers, wanted)


def _convert(message: Any, received_ns: int) -> tuple[JointMessage, Floats]:
    if message.__msgtype__ == JOINT_STATE:
        names, reference = message.name, NOTHING
        position, velocity, effort = message.position, message.velocity, message.effort
    else:
        if hasattr(message, "feedback"):
            measured, wanted, effort = message.feedback, message.reference, message.output.effort
        else:  # the names in ROS 1
            measured, wanted, effort = message.actual, message.desired, message.actual.effort
        names, reference = message.joint_names, wanted.velocities
        position, velocity = measured.positions, measured.velocities
    stamp = message.header.stamp
    stamp_ns = stamp.sec * 10**9 + stamp.nanosec
    state = JointMessage(
        stamp_ns / 10**9, tuple(names), position, velocity, effort, received_ns / 10**9, stamp_ns
    )
    return state, reference


def _humble_types() -> Typestore:
    """Definitions for bags that carry none, as those recorded up to Humble do."""
    points = ("reference", "feedback", "error", "output", "desired", "actual")
    fields = [
        "std_msgs/Header header",
        "string[] joint_names",
        *(f"trajectory_msgs/JointTrajectoryPoint {name}" for name in points),
        "string[] multi_dof_joint_names",
        *(f"trajectory_msgs/MultiDOFJointTrajectoryPoint multi_dof_{name}" for name in points),
    ]
    store = get_typestore(Stores.ROS2_HUMBLE)
    store.register(get_types_from_msg("\n".join(fields), CONTROLLER_STATE))
    return store
