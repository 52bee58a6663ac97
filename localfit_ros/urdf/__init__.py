"""Read a robot's URDF or xacro description, and extract its joints."""

from localfit_ros.urdf.files import parse_urdf as parse_urdf
from localfit_ros.urdf.files import read_urdf as read_urdf
from localfit_ros.urdf.joints import UrdfJoint as UrdfJoint
from localfit_ros.urdf.joints import driver_of as driver_of
from localfit_ros.urdf.joints import moving_joints as moving_joints
from localfit_ros.urdf.markup import dynamics_elements as dynamics_elements
from localfit_ros.urdf.markup import robot_element as robot_element
from localfit_ros.urdf.markup import with_joint_names as with_joint_names
from localfit_ros.urdf.markup import without_limits as without_limits
