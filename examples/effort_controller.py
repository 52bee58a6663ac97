"""PD plus rigid-body torque plus the friction correction, for a ForwardCommandController.

    python effort_controller.py --ros-args -p urdf:=arm.urdf -p joints:=[a,b] \
        -p stiffness:=[200.0,100.0] -p damping:=[20.0,10.0]

It holds the pose that it starts in, and follows a JointTrajectory sent to ~/trajectory. It shows
the wiring, and is for simulation: ForwardCommandController has no timeout, so if this process
dies, the last torque stays on. On hardware, do the same inside a ros2_control controller.
"""

from pathlib import Path

import numpy as np
import rclpy
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

from localfit_ros.errors import InputError
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.nodes.listener import CorrectionListener
from localfit_ros.nodes.messages import from_trajectory, seconds
from localfit_ros.urdf import read_urdf


class EffortController(Node):
    def __init__(self):
        super().__init__("effort_controller")
        self.joints = self.declare_parameter("joints", Parameter.Type.STRING_ARRAY).value
        self.stiffness = self.declare_parameter("stiffness", Parameter.Type.DOUBLE_ARRAY).value
        self.damping = self.declare_parameter("damping", Parameter.Type.DOUBLE_ARRAY).value
        urdf = self.declare_parameter("urdf", Parameter.Type.STRING).value
        self.body = RigidBody(read_urdf(Path(urdf)), self.joints)
        self.held = self.trajectory = self.began = None

        self.friction = CorrectionListener(self, self.joints)
        self.reference = self.create_publisher(JointState, "friction_correction/reference", 1)
        self.commands = self.create_publisher(
            Float64MultiArray, "forward_effort_controller/commands", 1
        )
        self.create_subscription(JointTrajectory, "~/trajectory", self.follow, 1)
        self.create_subscription(JointState, "joint_states", self.control, qos_profile_sensor_data)

    def follow(self, message):
        try:
            trajectory = from_trajectory(message)
            if (
                list(trajectory.joints) != self.joints
                or len(trajectory.time) < 2
                or not trajectory.timed()
            ):
                raise InputError(f"Give two or more timed points for {self.joints}, in that order.")
        except InputError as error:
            self.get_logger().error(str(error))
        else:
            self.trajectory, self.began = trajectory, None

    def wanted(self, now):
        """Position, velocity and acceleration."""
        if self.trajectory is not None:
            self.began = now if self.began is None else self.began
            time = np.array([self.trajectory.time[0] + now - self.began])
            if time[0] <= self.trajectory.time[-1]:
                return [self.trajectory.sample(time, order)[0] for order in range(3)]
            self.held, self.trajectory = self.trajectory.position[-1], None
        return self.held, 0 * self.held, 0 * self.held

    def control(self, state):
        if not set(self.joints) <= set(state.name) or len(state.velocity) != len(state.name):
            return
        order = [state.name.index(joint) for joint in self.joints]
        position, velocity = np.take(state.position, order), np.take(state.velocity, order)
        if self.held is None:
            self.held = position
        goal, speed, acceleration = self.wanted(seconds(state.header.stamp))
        torque = self.body.torque(goal, speed, acceleration)
        torque += self.stiffness * (goal - position) + self.damping * (speed - velocity)
        # The command is the whole torque. The correction is only ever added to it.
        self.commands.publish(Float64MultiArray(data=torque + self.friction.correction()))
        self.reference.publish(
            JointState(header=state.header, name=self.joints, position=goal, velocity=speed)
        )


if __name__ == "__main__":
    rclpy.init()
    rclpy.spin(EffortController())
