"""Extract an arm's joint states and its URDF from a bag, and write joint states to a new bag."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import tostring

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer, WriterError
from rosbags.typesys import Stores, get_typestore

from localfit_ros.arrays import Floats
from localfit_ros.errors import FileError
from localfit_ros.logs.bags.bag import Bag
from localfit_ros.logs.bags.decoding import CONTROLLER_STATE, ROS_ENCODINGS
from localfit_ros.logs.joint_log import NOT_SENT, JointLog, JointMessage, nanoseconds
from localfit_ros.logs.selection import DEFAULT_TOPIC, Wanted, choose_topic, select_joints
from localfit_ros.named import listed
from localfit_ros.urdf import dynamics_elements, parse_urdf, robot_element

_CHANNELS = ("position", "velocity", "effort", "reference_velocity")
_STRING, _DESCRIPTION = "std_msgs/msg/String", "robot_description"

# One channel of a bag. For each list of joint names it holds the numbers of the messages that
# filled the channel, and their values as raw float64, which is far smaller than a list of arrays.
_Packed = dict[tuple[str, ...], tuple[Any, bytearray]]


JOINT_STATE = "sensor_msgs/msg/JointState"
STATE_TYPES = JOINT_STATE, CONTROLLER_STATE
_COMMANDED = "commanded_effort"  # The frame_id of a JointState whose effort is a command.


class Recording:
    """An open bag, together with the topic that has the arm's joint states."""

    def __init__(self, path: Path, topic: str | None) -> None:
        self._bag = Bag(path)
        self._topic = state_topic(self._bag, topic)

    def messages(self) -> Iterator[JointMessage]:
        """Yield every joint state on the topic, from all publishers, in the recorded order."""
        return starmap(to_joint_message, self._bag.messages(self._topic, STATE_TYPES))

    def log(self, wanted: Wanted) -> JointLog:
        """Read the bag's joint states into a JointLog of the joints that `wanted` selects.

        The log has one row for each message from the arm's publisher, and none for other publishers
        on the topic, such as a gripper's. All rows are marked valid, as corrupt rows are found
        later.
        """
        source, stamps, received = str(self._bag.path), array("d"), array("d")
        publishers: dict[tuple[str, ...], Any] = defaultdict(lambda: array("q"))
        packed: dict[str, _Packed] = {channel: defaultdict(_no_values) for channel in _CHANNELS}
        commanded = set()
        for number, message in enumerate(self.messages()):
            stamps.append(message.stamp)
            received.append(message.received)
            publishers[message.names].append(number)
            if len(message.effort):
                commanded.add(message.effort_is_command)
            for channel in _CHANNELS:
                if 0 < len(values := getattr(message, channel)) == len(message.names):
                    numbers, buffer = packed[channel][message.names]
                    numbers.append(number)
                    buffer += values.tobytes()
        if not packed["position"]:
            raise FileError(f"No message in {source} has a position for each of its joint names.")

        selection = select_joints(source, publishers, wanted)
        time, notes = np.asarray(stamps)[selection.rows], (*self._bag.losses(), *selection.notes)
        if not time.any() or (len(time) > 1 and np.ptp(time) == 0):
            time, alike = np.asarray(received)[selection.rows], "the same" if time.any() else "zero"
            notes += (f"The stamps in {source} are all {alike}, so times of recording are used.",)
        # Each channel's buffers are freed once unpacked, so that a log is never in memory twice.
        channels = {
            name: selection.gather(partial(_unpack, packed.pop(name), len(stamps)), selection.rows)
            for name in _CHANNELS
            if packed[name]
        }
        log = JointLog.of(source, list(selection.joints), time, **channels)
        valid = np.ones(len(log), dtype=bool)
        return replace(log, valid=valid, notes=notes, effort_is_command=commanded == {True})

    def robots(self) -> dict[str, tuple[str, str]]:
        """Return the distinct URDFs that the bag recorded on the arm's robot_description topic.

        That topic is looked for in the joint state topic's namespace, then in its parent
        namespaces, and finally in any namespace below it.

        Returns:
            Each URDF's text, with a phrase that says where it was found. The key is the text of the
            URDF's joints and masses alone, since details such as mesh paths and IP addresses may
            differ between recordings of one robot.
        """
        names = [one for one in self._bag.topics_of(_STRING) if one.split("/")[-1] == _DESCRIPTION]
        around = [name for name in names if self._topic.startswith(name.removesuffix(_DESCRIPTION))]
        below = [name for name in names if name.startswith(self._topic.rpartition("/")[0] + "/")]
        found: dict[str, tuple[str, str]] = {}
        for name in [max(around, key=len)] if around else sorted(below):
            source = f"{name} in {self._bag.path}"
            for text in {message.data for message, _ in self._bag.messages(name, [_STRING])} - {""}:
                parts = dynamics_elements(robot_element(urdf := parse_urdf(text, source)))
                key = "".join(" ".join(tostring(part, "unicode").split()) for part in parts)
                found.setdefault(key, (urdf, source))
        return found


def _no_values() -> tuple[Any, bytearray]:
    return array("q"), bytearray()


def _unpack(packed: _Packed, count: int, joint: str) -> Floats:
    """Return one joint's value of a signal, such as position, in each of a bag's `count` messages.

    `packed` maps each list of joint names to the indices of the messages that used that list, and
    to their values as raw float64 bytes. The result is NaN for messages that lack the joint.
    """
    column = np.full(count, np.nan)
    for names, (numbers, buffer) in packed.items():
        if joint in names:
            column[np.asarray(numbers)] = np.frombuffer(buffer)[names.index(joint) :: len(names)]
    return column


def state_topic(bag: Bag, wanted: str | None) -> str:
    """Return the topic of a bag from which to read joint states.

    That is the topic that the user asked for in `wanted`. If that is None, it is the only
    JointState topic, or else /joint_states, or else the only controller state topic.

    Raises:
        FileError: The bag has no joint states. The message gives the likely reason.
        InputError: `wanted` has no joint states, or it is None and the choice is ambiguous.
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
    """Convert a decoded JointState or JointTrajectoryControllerState to a JointMessage.

    The message may be from any ROS release. `received_ns` is the time at which the recorder
    received it, in nanoseconds.
    """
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
