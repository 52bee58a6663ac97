"""Small bags, written message by message."""

from pathlib import Path

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

CONTROLLER_STATE = "control_msgs/msg/JointTrajectoryControllerState"
TRAJECTORY_POINTS = ("reference", "feedback", "error", "output")
OLD_TRAJECTORY_POINTS = ("desired", "actual")


class BagBuilder:
    """Collects messages, which are received 10 ms apart from 100 s on, and saves them."""

    def __init__(self, distribution: Stores = Stores.ROS2_JAZZY):
        self.store = get_typestore(distribution)
        self.ros1 = distribution is Stores.ROS1_NOETIC
        self.messages = []

    def joint_state(self, stamp, positions, velocity=(), effort=(), topic="/joint_states"):
        """`positions` maps each joint's name to its position."""
        arrays = (np.array(v, float) for v in (list(positions.values()), velocity, effort))
        message_type = self.store.types["sensor_msgs/msg/JointState"]
        self.messages.append((topic, message_type(self._header(stamp), list(positions), *arrays)))

    def description(self, urdf, topic="/robot_description"):
        self.messages.append((topic, self.store.types["std_msgs/msg/String"](urdf)))

    def log(self, log, prefix="", topic="/joint_states"):
        for one in log.messages():
            positions = dict(zip((prefix + name for name in one.names), one.position, strict=True))
            self.joint_state(one.stamp, positions, one.velocity, one.effort, topic)
        return self

    def controller_state(self, stamp, names, points, *, humble=False):
        """`points` maps a field's name to its positions, velocities and effort."""
        fields = TRAJECTORY_POINTS + (OLD_TRAJECTORY_POINTS if humble else ())
        definition = [
            "std_msgs/Header header",
            "string[] joint_names",
            *(f"trajectory_msgs/JointTrajectoryPoint {field}" for field in fields),
            "string[] multi_dof_joint_names",
            *(f"trajectory_msgs/MultiDOFJointTrajectoryPoint multi_dof_{f}" for f in fields),
            *([] if humble else ["float64 speed_scaling_factor"]),
        ]
        self.store.register(get_types_from_msg("\n".join(definition), CONTROLLER_STATE))
        types = self.store.types
        zero = types["builtin_interfaces/msg/Duration"](0, 0)

        def point(positions=(), velocities=(), effort=()):
            arrays = (np.array(v, float) for v in (positions, velocities, (), effort))
            return types["trajectory_msgs/msg/JointTrajectoryPoint"](*arrays, zero)

        unused = types["trajectory_msgs/msg/MultiDOFJointTrajectoryPoint"]([], [], [], zero)
        message = types[CONTROLLER_STATE](
            self._header(stamp),
            names,
            *(point(*points.get(field, ())) for field in fields),
            [],
            *[unused] * len(fields),
            *([] if humble else [1.0]),
        )
        self.messages.append(("/arm/controller_state", message))

    def save(self, path: Path, storage="MCAP", compression=None) -> Path:
        if self.ros1:
            writer, serialize = rosbag1.Writer(path), self.store.serialize_ros1
        else:
            writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
            serialize = self.store.serialize_cdr
        if compression:
            mode = rosbag2.CompressionMode[compression]
            writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
        with writer:
            types = {topic: message.__msgtype__ for topic, message in self.messages}
            connections = {
                topic: writer.add_connection(topic, msgtype, typestore=self.store)
                for topic, msgtype in types.items()
            }
            for number, (topic, message) in enumerate(self.messages):
                received_ns = (10_000 + number) * 10**7
                writer.write(connections[topic], received_ns, serialize(message, types[topic]))
        return path

    def _header(self, stamp):
        time = self.store.types["builtin_interfaces/msg/Time"](*divmod(round(stamp * 1e9), 10**9))
        sequence = [0] if self.ros1 else []
        return self.store.types["std_msgs/msg/Header"](*sequence, time, "")
