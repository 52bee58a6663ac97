"""Plan a motion, add feedforward torque to it, and send it to joint_trajectory_controller.

    python feedforward.py JOINT RADIANS

It moves one joint by that much, slowly, with no check for collisions. Replace `plan` with
your own planner. Pass --ros-args -p add_rigid_body:=true unless the arm adds gravity itself.
"""

import sys

import rclpy
from control_msgs.action import FollowJointTrajectory
from control_msgs.msg import JointTrajectoryControllerState
from rclpy.action import ActionClient
from rclpy.qos import qos_profile_sensor_data
from rclpy.utilities import remove_ros_args
from rclpy.wait_for_message import wait_for_message
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from localfit_ros.msg import Status
from localfit_ros.nodes.messages import to_duration
from localfit_ros.srv import AddFeedforward

CONTROLLER = "joint_trajectory_controller"
SPEED = 0.2  # rad/s, on average.


def plan(state, joint, radians):
    """Return a trajectory that moves one joint by `radians`, from rest to rest.

    It starts at the controller's reference. The arm sags below that, so every move that started
    at the measured pose would let it sink further.
    """
    names, held = state.joint_names, state.reference.positions
    goal = [angle + radians * (name == joint) for name, angle in zip(names, held, strict=True)]
    rest = {"velocities": [0.0] * len(goal), "accelerations": [0.0] * len(goal)}
    arrival = to_duration(max(abs(radians) / SPEED, 1.0))
    start = JointTrajectoryPoint(positions=held, **rest)
    end = JointTrajectoryPoint(positions=goal, time_from_start=arrival, **rest)
    return JointTrajectory(joint_names=names, points=[start, end])


def add(node, trajectory):
    """Return the same motion with effort in it, from the friction_correction node."""
    client = node.create_client(AddFeedforward, "friction_correction/add_feedforward")
    if not client.wait_for_service(30):
        raise SystemExit("friction_correction is not running.")
    rigid_body = node.declare_parameter("add_rigid_body", False).value
    future = client.call_async(
        AddFeedforward.Request(trajectory=trajectory, add_rigid_body=rigid_body)
    )
    rclpy.spin_until_future_complete(node, future)
    if future.result().status.code != Status.OK:
        raise SystemExit(future.result().status.message)
    return future.result().trajectory


def execute(node, trajectory):
    """Run a trajectory through the controller's action. Its topic could lose the message."""
    client = ActionClient(node, FollowJointTrajectory, f"{CONTROLLER}/follow_joint_trajectory")
    if not client.wait_for_server(30):
        raise SystemExit(f"{CONTROLLER} is not running.")
    sent = client.send_goal_async(FollowJointTrajectory.Goal(trajectory=trajectory))
    rclpy.spin_until_future_complete(node, sent)
    if not sent.result().accepted:
        raise SystemExit(f"{CONTROLLER} rejected the goal, and its log says why.")
    done = sent.result().get_result_async()
    rclpy.spin_until_future_complete(node, done)
    if (result := done.result().result).error_code != result.SUCCESSFUL:
        raise SystemExit(result.error_string)


def main():
    _, joint, radians = remove_ros_args(sys.argv)
    rclpy.init()
    node = rclpy.create_node("example_feedforward")
    _, state = wait_for_message(
        JointTrajectoryControllerState,
        node,
        f"{CONTROLLER}/controller_state",
        qos_profile=qos_profile_sensor_data,
    )
    if joint not in state.joint_names:
        raise SystemExit(f"There is no joint {joint}; there are {', '.join(state.joint_names)}.")
    execute(node, add(node, plan(state, joint, float(radians))))


if __name__ == "__main__":
    main()
