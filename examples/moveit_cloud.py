"""Get grasps for MoveIt from a segmented point cloud, and record how the attempt went.

    picker = Picker(node, ["fr3_finger_joint1", "fr3_finger_joint2"])
    grasps = picker.propose(cloud, scene, table_height=0.0)
    ...  # Plan and pick with the first of them that the arm can reach.
    picker.record(grasp, held=True)

The clouds are in a frame with z up, such as the planning frame. MoveIt Task Constructor needs only
each proposal's `pose` and `cost`.
"""

import rclpy
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Vector3, Vector3Stamped
from moveit_msgs.msg import Grasp, GripperTranslation
from std_msgs.msg import Header
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from localfit_ros.msg import Status
from localfit_ros.srv import ProposeGrasps, RecordGrasp


class Picker:
    """A client of grasp_memory, for a gripper with sliding fingers such as the Franka Hand."""

    def __init__(self, node, finger_joints):
        self.node, self.finger_joints = node, finger_joints
        self.proposing = node.create_client(ProposeGrasps, "grasp_memory/propose")
        self.recording = node.create_client(RecordGrasp, "grasp_memory/record")

    def propose(self, cloud, scene, table_height):
        """Return a list of moveit_msgs/Grasp for the object in `cloud`, best first, or none."""
        support = [0.0, 0.0, 1.0, -table_height]
        request = ProposeGrasps.Request(cloud=cloud, obstacles=scene, support=support)
        reply = self.call(self.proposing, request)
        approach = Vector3Stamped(header=Header(frame_id=reply.link), vector=reply.approach_axis)
        up = Vector3Stamped(header=cloud.header, vector=Vector3(z=1.0))
        return [
            Grasp(
                id=proposal.proposal_id,
                grasp_pose=proposal.pose,  # The hand's link must be the end effector's parent.
                grasp_quality=proposal.hold_probability,
                pre_grasp_posture=self.fingers(proposal.pre_opening),
                grasp_posture=self.fingers(0.0),  # So that they squeeze.
                pre_grasp_approach=along(approach),
                post_grasp_retreat=along(up),
            )
            for proposal in reply.grasps
        ]

    def record(self, grasp, held):
        """Record whether an attempted grasp held. Do not record a failure to plan as a slip."""
        self.call(self.recording, RecordGrasp.Request(proposal_id=grasp.id, held=held))

    def fingers(self, opening):
        positions = [opening / len(self.finger_joints)] * len(self.finger_joints)
        point = JointTrajectoryPoint(positions=positions, time_from_start=Duration(sec=1))
        return JointTrajectory(joint_names=self.finger_joints, points=[point])

    def call(self, client, request):
        client.wait_for_service()
        rclpy.spin_until_future_complete(self.node, future := client.call_async(request))
        if (status := future.result().status).code not in (Status.OK, Status.NO_GRASP):
            raise RuntimeError(status.message)
        return future.result()


def along(direction):
    """Return a straight move that is no longer than the approach that was checked for obstacles."""
    return GripperTranslation(direction=direction, desired_distance=0.1, min_distance=0.05)
