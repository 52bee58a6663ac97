"""The real controller manager and trajectory controller, on the test arm's hardware plugin."""

import subprocess
from pathlib import Path

import numpy as np
import yaml
from ament_index_python.packages import get_package_prefix
from control_msgs.action import FollowJointTrajectory
from control_msgs.msg import JointTrajectoryControllerState
from rclpy.action import ActionClient
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from localfit_ros.nodes.base.node import LATCHED, LATEST
from localfit_ros.nodes.controller_manager import ControllerManager
from localfit_ros.nodes.messages import to_trajectory
from localfit_ros.robot.trajectory import Trajectory
from support.arms import JOINTS, URDF

CONTROLLER = "joint_trajectory_controller"
LAUNCH_FILE = Path(__file__).parents[2] / "launch" / "localfit.launch.py"

_INTERFACES = '<command_interface name="effort"/>' + "".join(
    f'<state_interface name="{kind}"/>' for kind in ("position", "velocity", "effort")
)


def description(adds_gravity):
    joints = "".join(f'<joint name="{name}">{_INTERFACES}</joint>' for name in JOINTS)
    return URDF.replace(
        "</robot>",
        f"""<ros2_control name="arm" type="system"><hardware>
        <plugin>localfit_test_arm/StickyArm</plugin>
        <param name="adds_gravity">{str(adds_gravity).lower()}</param>
        </hardware>{joints}</ros2_control></robot>""",
    )


def executable(package, name):
    return f"{get_package_prefix(package)}/lib/{package}/{name}"


class Cell:
    """An arm as a user has it before this package: the shipped example of a stock controller."""

    def __init__(self, graph, *, adds_gravity=False, spawn=(CONTROLLER,), gains=None):
        self.graph, self.manager = graph, ControllerManager(graph)
        publisher = graph.node.create_publisher(String, "robot_description", LATCHED)
        publisher.publish(String(data=description(adds_gravity)))
        stock = yaml.safe_load(
            (LAUNCH_FILE.parents[1] / "config/controllers_feedforward.yaml").read_text()
        )
        for own in stock[CONTROLLER]["ros__parameters"]["gains"].values():
            own.update(gains or {})
        file = graph.folder / "controllers.yaml"
        file.write_text(yaml.safe_dump({f"/**/{name}": one for name, one in stock.items()}))
        self.process = self.ros("controller_manager", "ros2_control_node", parameters=file)
        self.spawn("joint_state_broadcaster", *spawn)
        action = f"{CONTROLLER}/follow_joint_trajectory"
        self._action = ActionClient(graph.node, FollowJointTrajectory, action)
        self.pause(1)

    def ros(self, package, name, *words, parameters=None):
        rules = ["--ros-args", "-r", f"__ns:={self.graph.namespace}"]
        files = ["--params-file", str(parameters)] if parameters else []
        return self.graph.start_command([executable(package, name), *words, *rules, *files])

    def spawn(self, *words):
        self.finish(self.ros("controller_manager", "spawner", *map(str, words)))

    def localfit(self, *words, answer=b""):
        program = f"{get_package_prefix('localfit_ros')}/bin/localfit"
        process = self.graph.start_command([program, *map(str, words)], subprocess.PIPE)
        with process.stdin:
            process.stdin.write(answer)
        return process

    def calibrate(self, folder, *words, answer=b"yes\n"):
        controller = f"{self.graph.namespace}/{CONTROLLER}"
        words = "--controller", controller, "-o", folder, "--duration", 60, *words
        return self.localfit("calibrate", *words, answer=answer)

    def start_node(self, chain, *rules):
        words = ["--ros-args", *(word for rule in rules for word in ("-p", rule))]
        return self.ros("localfit_ros", "friction_correction", *words, parameters=chain)

    def watch(self):
        """A list that fills with the arm's positions."""
        seen = []
        self.graph.node.create_subscription(
            JointState,
            "joint_states",
            lambda state: seen.append(
                [state.position[state.name.index(joint)] for joint in JOINTS]
            ),
            LATEST,
        )
        return seen

    def load_chain(self, chain):
        return self.localfit("chain", chain, "--namespace", self.graph.namespace)

    def finish(self, process, status=0):
        """Wait for a command to end with this status, and return what it printed."""
        self.graph.wait(lambda: process.poll() is not None, "a command to end", 300)
        assert process.returncode == status, self.graph.output(process) + self.log()
        return self.graph.output(process)

    def log(self):
        return self.graph.output(self.process)[-3000:]

    def active(self):
        return {name for name, one in self.manager.controllers().items() if one.state == "active"}

    def pause(self, seconds):
        self.graph.spin(lambda: False, seconds)

    def state(self):
        topic = f"{CONTROLLER}/controller_state"
        return self.graph.receive(JointTrajectoryControllerState, topic, LATEST, "to arrive")

    def hardware(self):
        """The positions, and the effort that reaches the hardware."""
        state = self.graph.receive(JointState, "joint_states", LATEST, "to arrive")
        order = [state.name.index(joint) for joint in JOINTS]
        return np.array(state.position)[order], np.array(state.effort)[order]

    def added(self):
        """At rest: what reaches the hardware beyond the controller's command."""
        return self.hardware()[1] - self.state().output.effort

    def send(self, target, seconds):
        """A plain goal of one point. Returns its handle."""
        rest = np.zeros((1, len(JOINTS)))
        goal = Trajectory(JOINTS, np.array([float(seconds)]), np.array([target]), rest, rest)
        self.graph.wait(self._action.server_is_ready, "the action")
        sent = self._action.send_goal_async(
            FollowJointTrajectory.Goal(trajectory=to_trajectory(goal))
        )
        self.graph.wait(sent.done, "the goal's handle")
        return sent.result()

    def move(self, target, seconds=2.5, meanwhile=None):
        """The RMS tracking error of a plain goal, which must succeed."""
        states, topic = [], f"{CONTROLLER}/controller_state"
        result = self.send(target, seconds).get_result_async()
        node = self.graph.node
        listener = node.create_subscription(
            JointTrajectoryControllerState, topic, states.append, LATEST
        )
        if meanwhile:
            self.pause(seconds / 2)
            meanwhile()
        self.graph.wait(result.done, "the goal's result")
        node.destroy_subscription(listener)
        assert result.result().result.error_code == 0
        return np.sqrt(np.mean(np.square([one.error.positions for one in states])))
