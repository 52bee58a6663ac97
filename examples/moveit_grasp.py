"""Turn a recalled grasp into a moveit_msgs/Grasp.

MoveIt Task Constructor needs none of this: give it `recalled.pose` and `recalled.cost`.
"""

from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Vector3, Vector3Stamped
from moveit_msgs.msg import Grasp, GripperTranslation
from std_msgs.msg import Header
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

CLEARANCE = 0.02  # How much wider than the grasp the fingers open, in metres.


def to_moveit(recalled, link, finger_joints):
    """Convert one of a RecallGrasp reply's grasps, given that reply's `link`.

    MoveIt's grasp_pose places the end effector's parent link, and not the fingertips, so keep
    that link's poses in the store. This assumes an approach along its z, and z up in the world.
    """
    return Grasp(
        id=recalled.id,
        grasp_pose=recalled.pose,
        grasp_quality=recalled.hold_probability,
        pre_grasp_posture=fingers(finger_joints, recalled.grasp.opening + CLEARANCE),
        grasp_posture=fingers(finger_joints, recalled.grasp.opening),
        pre_grasp_approach=along_z(link),
        post_grasp_retreat=along_z(recalled.pose.header.frame_id),
    )


def fingers(joints, opening):
    """Return the posture of sliding finger joints that share an opening, in metres."""
    point = JointTrajectoryPoint(
        positions=[opening / len(joints)] * len(joints), time_from_start=Duration(sec=1)
    )
    return JointTrajectory(joint_names=joints, points=[point])


def along_z(frame):
    direction = Vector3Stamped(header=Header(frame_id=frame), vector=Vector3(z=1.0))
    return GripperTranslation(direction=direction, desired_distance=0.1, min_distance=0.05)
