"""Reading a robot's description, and what it says about its joints."""

from localfit_ros.urdf.files import parse_urdf, read_urdf
from localfit_ros.urdf.joints import UrdfJoint, driver_of, moving_joints, without_limits
from localfit_ros.urdf.markup import robot_element, with_joint_names

__all__ = [
    "UrdfJoint",
    "driver_of",
    "moving_joints",
    "parse_urdf",
    "read_urdf",
    "robot_element",
    "with_joint_names",
    "without_limits",
]
