"""Conversions between ROS messages and the Python and NumPy types of the ROS-free code."""

from collections.abc import Mapping, Sequence
from time import monotonic
from typing import Any

import numpy as np
from builtin_interfaces.msg import Duration, Time
from geometry_msgs.msg import Point, Pose, Quaternion
from std_msgs.msg import Header
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from localfit_ros import msg
from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError
from localfit_ros.grasp.schema import Grasp
from localfit_ros.named import by_name
from localfit_ros.robot.trajectory import Trajectory

_POINT_FIELDS = ("positions", "velocities", "accelerations", "effort")


def seconds(stamp: Time | Duration) -> float:
    """Convert a ROS time or duration to seconds."""
    return float(stamp.sec + stamp.nanosec * 1e-9)


def stamp_of(header: Header) -> float:
    """Return a message's stamp in seconds or, if that is zero, the steady clock's present time."""
    return seconds(header.stamp) or monotonic()


def to_time(nanoseconds: int) -> Time:
    """Convert nanoseconds to a ROS time."""
    return Time(sec=nanoseconds // 10**9, nanosec=nanoseconds % 10**9)


def to_duration(time: float) -> Duration:
    """Convert seconds to a ROS duration."""
    sec, nanosec = divmod(round(time * 1e9), 10**9)
    return Duration(sec=sec, nanosec=nanosec)


def from_features(features: msg.Features, what: str) -> dict[str, float]:
    """Convert a Features message, which has parallel lists of names and values, to a dict.

    `what` describes the features in error messages, for example "object feature".
    """
    return by_name(features.names, features.values, what)


def to_features(named: Mapping[str, float]) -> msg.Features:
    """Convert a mapping from feature names to values into a Features message."""
    return msg.Features(names=list(named), values=[float(value) for value in named.values()])


def from_quaternion(turn: Quaternion) -> tuple[float, ...]:
    """Convert a Quaternion message to x, y, z, w."""
    return turn.x, turn.y, turn.z, turn.w


def from_pose(pose: Pose) -> tuple[float, ...]:
    """Convert a Pose message to x, y, z, qx, qy, qz, qw."""
    place = pose.position
    return place.x, place.y, place.z, *from_quaternion(pose.orientation)


def to_pose(pose: Sequence[float]) -> Pose:
    """Convert x, y, z, qx, qy, qz, qw to a Pose message."""
    x, y, z, qx, qy, qz, qw = map(float, pose)
    return Pose(position=Point(x=x, y=y, z=z), orientation=Quaternion(x=qx, y=qy, z=qz, w=qw))


def from_grasp(grasp: msg.Grasp) -> Grasp:
    """Convert a Grasp message to the ROS-free `Grasp`: a pose, an opening and named features."""
    features = from_features(grasp.features, "grasp feature")
    return Grasp(from_pose(grasp.pose), grasp.opening, features)


def to_grasp(grasp: Grasp) -> msg.Grasp:
    """Convert the ROS-free `Grasp` (a pose, an opening and named features) to a Grasp message."""
    features = to_features(grasp.features)
    return msg.Grasp(pose=to_pose(grasp.pose), opening=float(grasp.opening), features=features)


def from_trajectory(message: JointTrajectory) -> Trajectory:
    """Convert a JointTrajectory message to a Trajectory, with arrays of shape (points, joints).

    Velocity, acceleration and effort are each None if no point in the message has that field.
    """
    joints = tuple(message.joint_names)

    def column(field: str) -> Floats | None:
        rows = [getattr(point, field) for point in message.points]
        if field != "positions" and not any(rows):
            return None
        for number, row in enumerate(rows):
            if len(row) != len(joints):
                raise InputError(f"Point {number} has {len(row)} {field} for {len(joints)} joints.")
        return np.array(rows, dtype=float).reshape(len(rows), len(joints))

    time = np.array([seconds(point.time_from_start) for point in message.points])
    columns: list[Any] = [column(field) for field in _POINT_FIELDS]
    return Trajectory(joints, time, *columns)


def to_trajectory(trajectory: Trajectory) -> JointTrajectory:
    """Convert a trajectory's arrays to a JointTrajectory message."""
    arrays = trajectory.position, trajectory.velocity, trajectory.acceleration, trajectory.effort
    points = [
        JointTrajectoryPoint(time_from_start=to_duration(t)) for t in trajectory.time.tolist()
    ]
    for field, array in zip(_POINT_FIELDS, arrays, strict=True):
        for point, row in zip(points, () if array is None else array.tolist(), strict=False):
            getattr(point, field).extend(row)
    return JointTrajectory(joint_names=list(trajectory.joints), points=points)
