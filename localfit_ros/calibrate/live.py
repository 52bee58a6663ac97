"""The calibration's link to a real arm under ros2_control's joint_trajectory_controller."""

import time
from typing import Any

import numpy as np
from action_msgs.msg import GoalStatus
from control_msgs.action import FollowJointTrajectory
from control_msgs.msg import JointTolerance, JointTrajectoryControllerState
from rclpy.action import ActionClient
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from localfit_ros.arrays import Floats
from localfit_ros.calibrate.arm import Sample
from localfit_ros.errors import InputError
from localfit_ros.msg import FrictionCorrection
from localfit_ros.nodes import messages
from localfit_ros.nodes.base.node import LATCHED, LATEST
from localfit_ros.nodes.caller import Caller
from localfit_ros.nodes.chaining import check_effort_controller
from localfit_ros.robot.trajectory import Trajectory
from localfit_ros.urdf import parse_urdf

# Deep enough to lose nothing in a brief stall, and shallow enough that the checks on the tracking
# error are never far behind the arm.
_RECENT = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
_POLL, _HOLD, _LISTEN, _CANCEL = 0.02, 0.2, 1.0, 3.0  # Seconds.
_UNLIMITED = -1.0  # In a JointTolerance, this removes the limit.


class LiveArm:
    """An arm that calibration drives through a joint_trajectory_controller's topics and action.

    The protocol `calibrate.arm.Arm` documents the methods.

    Args:
        caller: A blocking ROS client in the controller's namespace.
        controller: The controller's name.
        joint_states: The topic of the robot's joint states.
    """

    def __init__(self, caller: Caller, controller: str, joint_states: str) -> None:
        self._caller, self.controller, self._joint_states = caller, controller, joint_states
        self.parameters = caller.parameters(controller)
        check_effort_controller(controller, self.parameters)
        self.joints = tuple(self.parameters["joints"])
        description = caller.receive(String, "robot_description", LATCHED, "to give the URDF")
        self.urdf = parse_urdf(description.data, "robot_description")
        self._samples: list[Sample] = []
        self._corrected = False
        self._sent: Any = None  # The futures of the goal's handle and of its result.
        self._result: Any = None
        self._state_topic = f"{controller}/controller_state"
        self._action = ActionClient(
            caller.node, FollowJointTrajectory, f"{controller}/follow_joint_trajectory"
        )
        caller.wait(self._action.server_is_ready, f"the action of {controller}")
        self._listen_for_corrections()
        caller.node.create_subscription(
            JointTrajectoryControllerState, self._state_topic, self._on_state, _RECENT
        )
        if missing := [joint for joint in self.joints if joint not in self.positions()]:
            raise InputError(
                f"{joint_states} lacks {missing[0]!r}, and the correction will need it: activate "
                "joint_state_broadcaster, or give --joint-states-topic."
            )

    def clock(self) -> float:
        return time.monotonic()

    def latest(self) -> Sample:
        self._caller.spin(lambda: False, 10 * _POLL)  # Skip the samples that have queued up.
        self._samples.clear()
        self._caller.wait(lambda: self._samples, f"{self._state_topic}: is the controller active?")
        return self.poll()[-1]

    def positions(self) -> dict[str, float]:
        states: list[JointState] = []
        node, topic = self._caller.node, self._joint_states
        subscription = node.create_subscription(JointState, topic, states.append, LATEST)
        self._caller.spin(lambda: states, self._caller.patience)
        self._caller.spin(lambda: False, _LISTEN / 4)  # There may be several publishers.
        node.destroy_subscription(subscription)
        pairs = (pair for one in states for pair in zip(one.name, one.position, strict=False))
        return {name: position for name, position in pairs if np.isfinite(position)}

    def is_corrected(self) -> bool:
        return self._corrected

    def start(self, goal: Trajectory, tolerance: Floats) -> None:
        request = FollowJointTrajectory.Goal(trajectory=messages.to_trajectory(goal))
        for name, most in zip(self.joints, tolerance.tolist(), strict=True):
            own = self.parameters.get(f"constraints.{name}.trajectory") or most  # Never loosened.
            request.path_tolerance.append(JointTolerance(name=name, position=min(own, most)))
            # A sagging arm may never meet the controller's own tolerance at the goal.
            request.goal_tolerance.append(
                JointTolerance(name=name, position=most, velocity=_UNLIMITED)
            )
        self._samples.clear()
        self._sent, self._result = self._action.send_goal_async(request), None

    def poll(self) -> list[Sample]:
        self._caller.spin(lambda: self._samples, _POLL)
        samples, self._samples = self._samples, []
        return samples

    def outcome(self) -> str | None:
        if not (self._sent and self._sent.done()):
            return None
        if not (handle := self._sent.result()).accepted:
            return "it rejected the goal, and its log says why"
        self._result = self._result or handle.get_result_async()
        if not self._result.done():
            return None
        reply = self._result.result()
        if reply.status == GoalStatus.STATUS_SUCCEEDED:
            return ""
        return str(reply.result.error_string).rstrip(".") or "the goal was cancelled"

    def cancel(self, hold: Floats | None) -> bool:
        if not self._sent:
            return True
        if not self._caller.spin(self._sent.done, _CANCEL):
            return False
        if self.outcome() is None and not (hold is not None and self._hold(hold)):
            self._sent.result().cancel_goal_async()
        return self._caller.spin(lambda: self.outcome() is not None, _CANCEL)

    def _hold(self, reference: Floats) -> bool:
        """Pre-empt the running trajectory with a goal that holds the joint positions `reference`.

        Returns:
            Whether the controller accepted the new goal promptly.
        """
        at_once = messages.to_trajectory(Trajectory(self.joints, np.zeros(1), reference[None]))
        none = [
            JointTolerance(name=n, position=_UNLIMITED, velocity=_UNLIMITED) for n in self.joints
        ]
        sent = self._action.send_goal_async(
            FollowJointTrajectory.Goal(trajectory=at_once, path_tolerance=none, goal_tolerance=none)
        )
        return self._caller.spin(sent.done, _HOLD) and bool(sent.result().accepted)

    def _listen_for_corrections(self) -> None:
        """Subscribe to any friction correction that is added to the controller's command.

        Calibration uses the subscription to detect torque that the recorded command would leave
        out.

        Raises:
            InputError: The controller commands neither its own joints nor this package's
                FrictionAdder, so the torque that reaches the joints is unknown.
        """
        topic = self.parameters.get("correction.topic")
        commanded = self.parameters.get("command_joints") or list(self.joints)
        if commanded != list(self.joints):
            beneath = commanded[0].partition("/")[0]
            chained = commanded == [f"{beneath}/{joint}" for joint in self.joints]
            found = self._caller.parameters(beneath) if chained else {}
            if "fade_time" not in found:
                raise InputError(
                    f"{self.controller} commands {commanded}, and not its own joints, so the "
                    "torque that reaches them is not known. Calibrate with an unchained controller."
                )
            topic = found["topic"]
        if topic:
            node = self._caller.node
            node.create_subscription(FrictionCorrection, topic, self._on_correction, LATEST)
            self._caller.spin(lambda: self._corrected, _LISTEN)

    def _on_correction(self, message: FrictionCorrection) -> None:
        idle = FrictionCorrection.DISABLED, FrictionCorrection.STALE
        self._corrected |= any(message.effort) or any(one not in idle for one in message.state)

    def _on_state(self, state: JointTrajectoryControllerState) -> None:
        measured = state.feedback.positions, state.feedback.velocities, state.output.effort
        arrays = (
            np.array(one) if len(one) == len(self.joints) else np.full(len(self.joints), np.nan)
            for one in (*measured, state.reference.positions, state.error.positions)
        )
        self._samples.append(Sample(messages.stamp_of(state.header), *arrays))
