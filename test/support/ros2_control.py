"""The real controller manager and trajectory controller, on the test arm's hardware plugin."""

import subprocess
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import yaml
from ament_index_python.packages import get_package_prefix, get_packages_with_prefixes

# Only its absence is a reason to skip. An installation that cannot be imported is a failure.
if "controller_manager" not in get_packages_with_prefixes():
    pytest.skip("ros2_control is not installed", allow_module_level=True)

import controller_manager  # noqa: F401
from control_msgs.action import FollowJointTrajectory
from control_msgs.msg import JointTrajectoryControllerState
from rclpy.action import ActionClient
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from localfit_ros.friction.chain import STOCK_TYPE
from localfit_ros.nodes.base.node import LATCHED, LATEST
from localfit_ros.nodes.controller_manager import ControllerManager
from localfit_ros.nodes.messages import stamp_of, to_trajectory
from localfit_ros.robot.trajectory import Trajectory
from localfit_ros.urdf import moving_joints
from support import arms, six_joints

CONTROLLER, OTHER, FORWARD = "joint_trajectory_controller", "other_controller", "forward"
BROADCASTER = "joint_state_broadcaster"
RATE = 500  # Hz
LAUNCH_FILE = Path(__file__).parents[2] / "launch" / "localfit.launch.py"

_INTERFACES = '<command_interface name="effort"/>' + "".join(
    f'<state_interface name="{kind}"/>' for kind in ("position", "velocity", "effort")
)


@dataclass(frozen=True)
class Arm:
    """An arm whose true masses are not its URDF's, with gains for a stock controller."""

    joints: tuple
    urdf: str
    true_urdf: str
    home: tuple
    near: tuple
    far: tuple  # Outside the range of a calibration.
    stiffness: tuple
    damping: tuple

    def stiction(self):
        """The error, in rad, that static friction and a little model error leave at rest."""
        friction = [joint.friction for joint in moving_joints(self.true_urdf).values()]
        return 1.25 * 1.75 * np.array(friction) / self.stiffness

    def description(self, **hardware):
        joints = "".join(
            f'<joint name="{name}"><param name="start">{start}</param>{_INTERFACES}</joint>'
            for name, start in zip(self.joints, self.home, strict=True)
        )
        values = "".join(f'<param name="{key}">{value}</param>' for key, value in hardware.items())
        return self.urdf.replace(
            "</robot>",
            '<ros2_control name="arm" type="system"><hardware>'
            f"<plugin>localfit_test_arm/StickyArm</plugin>{values}</hardware>{joints}"
            "</ros2_control></robot>",
        )

    def controllers(self, kind, integral_time, gains):
        """The user's file: two trajectory controllers and a forward one, for the same joints."""
        terms = zip(self.joints, self.stiffness, self.damping, strict=True)
        trajectory = {
            "joints": list(self.joints),
            "command_interfaces": ["effort"],
            "state_interfaces": ["position", "velocity"],
            "gains": {
                name: {"p": p, "d": d, "i": p / integral_time, **gains} for name, p, d in terms
            },
        }
        kinds = {
            BROADCASTER: "joint_state_broadcaster/JointStateBroadcaster",
            CONTROLLER: kind,
            OTHER: STOCK_TYPE,
            FORWARD: "forward_command_controller/ForwardCommandController",
        }
        sections = {
            "controller_manager": {"update_rate": RATE}
            | {k: {"type": v} for k, v in kinds.items()},
            CONTROLLER: trajectory,
            OTHER: deepcopy(trajectory),  # ROS does not read YAML's aliases.
            FORWARD: {"joints": list(self.joints), "interface_name": "effort"},
        }
        return yaml.safe_dump({f"/**/{k}": {"ros__parameters": v} for k, v in sections.items()})


ARMS = {
    "two joints": Arm(
        arms.JOINTS,
        arms.URDF,
        arms.URDF.replace('"3"/>\n', '"3.2"/>\n').replace(
            "<limit", '<dynamics friction="2" damping="1"/><limit'
        ),
        home=arms.HOME,
        near=(0.5, 0.4),
        far=(1.0, 0.9),
        stiffness=(200.0, 100.0),
        damping=(20.0, 10.0),
    ),
    "six joints": Arm(
        six_joints.NAMES,
        six_joints.URDF,
        six_joints.with_wrong_masses(1, error=0.1),
        home=tuple(six_joints.HOME.tolist()),
        near=(-0.1, 0.4, 0.8, 0.3, -0.1, -0.1),
        far=(0.4, 0.9, 1.3, 0.8, 0.4, 0.4),
        stiffness=(600.0, 800.0, 400.0, 120.0, 100.0, 80.0),
        damping=(45.0, 60.0, 22.0, 6.0, 5.0, 4.0),
    ),
}


def executable(package, name):
    return f"{get_package_prefix(package)}/lib/{package}/{name}"


class Cell:
    """An arm as a user has it before this package."""

    def __init__(
        self,
        graph,
        arm,
        *,
        broadcaster=True,
        spawn=(CONTROLLER,),
        kind=STOCK_TYPE,
        integral_time=np.inf,
        gains=None,
        adds_gravity=False,
        effort_state="command",
        rules=(),
    ):
        self.graph, self.arm, self.manager = graph, arm, ControllerManager(graph)
        (true_urdf := graph.folder / "true.urdf").write_text(arm.true_urdf)
        hardware = {"adds_gravity": str(adds_gravity).lower(), "effort_state": effort_state}
        publisher = graph.node.create_publisher(String, "robot_description", LATCHED)
        publisher.publish(String(data=arm.description(true_urdf=true_urdf, **hardware)))
        file = graph.folder / "controllers.yaml"
        file.write_text(arm.controllers(kind, integral_time, gains or {}))
        self.process = self.ros("controller_manager", "ros2_control_node", *rules, parameters=file)
        if broadcaster:
            self.spawn(BROADCASTER, *spawn)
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
        """A list that fills with the position, the effort and the stamp of every cycle."""
        seen = []
        self.graph.node.create_subscription(
            JointState, "joint_states", lambda state: seen.append(self._in_order(state)), 1000
        )
        self.graph.wait(lambda: seen, "joint states")
        return seen

    def _in_order(self, state):
        order = [state.name.index(joint) for joint in self.arm.joints]
        return np.array([state.position, state.effort, [stamp_of(state.header)] * len(order)])[
            :, order
        ]

    def load_chain(self, chain):
        return self.localfit("chain", chain, "--namespace", self.graph.namespace)

    def connect(self, chain, *rules):
        """Start the node and connect the controller to it, as the launch does."""
        node = self.start_node(chain, *rules)
        self.finish(self.load_chain(chain))
        self.pause(2)
        return node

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
        return self._in_order(state)[:2]

    def added(self):
        """At rest: what reaches the hardware beyond the controller's command."""
        return self.hardware()[1] - self.state().output.effort

    def send(self, target, seconds, last_speed=0.0, last_acceleration=0.0, planned=False):
        """Send a goal of one point, and return its handle.

        A `planned` goal also has a point at time zero, at the measured pose, as MoveIt's do.
        """
        joints = self.arm.joints
        times, positions = [float(seconds)], [target]
        if planned:
            times, positions = [0.0, *times], [self.hardware()[0], target]
        speeds, accelerations = np.zeros((2, len(times), len(joints)))
        speeds[-1], accelerations[-1] = last_speed, last_acceleration
        goal = Trajectory(joints, np.array(times), np.array(positions), speeds, accelerations)
        self.graph.wait(self._action.server_is_ready, "the action")
        sent = self._action.send_goal_async(
            FollowJointTrajectory.Goal(trajectory=to_trajectory(goal))
        )
        self.graph.wait(sent.done, "the goal's handle")
        return sent.result()

    def move(self, target, seconds=2.5, meanwhile=None, **ending):
        """The RMS tracking error of a plain goal, which must succeed."""
        states, topic = [], f"{CONTROLLER}/controller_state"
        result = self.send(target, seconds, **ending).get_result_async()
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

    def there_and_back(self):
        """The RMS tracking error of two goals, one of which leaves the calibrated range."""
        self.move(self.arm.near)
        self.pause(0.5)
        return np.hypot(self.move(self.arm.far), self.move(self.arm.near)) / np.sqrt(2)

    def error_at_rest(self):
        self.pause(2.5)
        state = self.state()
        assert abs(np.array(state.feedback.velocities)).max() < 1e-2
        return abs(np.array(state.error.positions))


def largest_step(seen):
    """The most that any joint's effort changed in one cycle, in N m.

    A busy computer makes cycles late, and a late one counts as several.
    """
    _, steps, seconds = np.diff(np.array(seen), axis=0).swapaxes(0, 1)
    return (abs(steps) / np.maximum(seconds * RATE, 1)).max()


def travel(seen):
    """The most that any joint left its first position, in rad."""
    return abs(np.array(seen)[:, 0] - seen[0][0]).max()
