"""The simulated arm's tracking controller, and its ROS connection to this package's nodes."""

import math
import signal
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState

from localfit_ros import FrictionModel, Gate
from localfit_ros.arrays import Floats, root_mean_square
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.harness.arm import NAMES, URDF
from localfit_ros.harness.graph import Graph
from localfit_ros.harness.lockstep import LockStep
from localfit_ros.logs import JointLog
from localfit_ros.nodes import messages
from localfit_ros.robot.trajectory import Trajectory
from localfit_ros.sim.friction.plant import CYCLE, Plant
from localfit_ros.srv import AddFeedforward

# The nodes' input timeout, in seconds. It is long because their watchdogs use the steady clock,
# while the simulation slows down on a busy computer.
_TIMEOUT = 10.0
# Control cycles between /clock messages, which cost a node as much to receive as joint states.
_CYCLES_PER_TICK = 5


VELOCITY_NOISE = 0.005  # The standard deviation of the measured velocity, in rad/s.
STIFFNESS = np.array([300.0, 400.0, 200.0, 60.0, 50.0, 40.0])  # N m/rad
DAMPING = np.array([30.0, 40.0, 15.0, 4.0, 3.0, 2.0])  # N m s/rad

# A person's torque on each joint, given the time, the position error and the velocity.
Person = Callable[[float, Floats, Floats], Floats]


class Bridge(Graph):
    """Runs the friction_correction node, and optionally distance_gate, in lockstep with Gazebo.

    Args:
        model: The friction node's model.
        gate: The gate node's model. If None, that node is not started.
        lifetime: Simulated seconds after which the friction node gets SIGKILL.
        **parameters: The friction node's ROS parameters.

    Attributes:
        correction: The friction node's latest message.
        familiar: For each control cycle so far, whether the gate found the pose near its training
            data.
    """

    def __init__(
        self,
        model: FrictionModel,
        gate: Gate | None = None,
        lifetime: float = math.inf,
        **parameters: Any,
    ) -> None:
        super().__init__()
        self.familiar: list[bool] = []
        self._cycles, self._lifetime = 0, lifetime
        common = {"use_sim_time": True, "timeout": _TIMEOUT}
        parameters = common | {"learned_folder": self.folder} | parameters
        self._friction = self.start_with_model("friction_correction", model, **parameters)
        if gate:
            self.start_with_model("distance_gate", gate, **common)
        self._clock = self.node.create_publisher(Clock, "clock", 1)
        self._feed = LockStep(self, "friction_correction", *["distance_gate"] * bool(gate))

    def exchange(self, measured: dict[str, Floats], wanted: dict[str, Floats] | None) -> Floats:
        """Publish one cycle's joint state, wait for the nodes, and return the torque to add.

        Args:
            measured: The arm's "position", "velocity" and "effort", each with shape (joints,).
            wanted: The desired "position" and "velocity", or None to publish no desired motion.

        Returns:
            The friction node's torque for each joint in N m, or zeros if its last message expired.
        """
        self._cycles += 1
        stamp = messages.to_time(self._cycles * round(CYCLE * 1e9))

        def message(fields: dict[str, Floats]) -> JointState:
            state = JointState(name=NAMES, **{key: row.tolist() for key, row in fields.items()})
            state.header.stamp = stamp
            return state

        if messages.seconds(stamp) <= self._lifetime:
            answers = self._feed.send(message(measured), wanted and message(wanted))
            self.correction, *verdicts = answers
            self.familiar += [verdict.familiar for verdict in verdicts]
        elif self._friction.poll() is None:
            self.stop(self._friction, signal.SIGKILL)
        if self._cycles % _CYCLES_PER_TICK == 0:
            self._clock.publish(Clock(clock=stamp))
        latest = self.correction
        age = messages.seconds(stamp) - messages.seconds(latest.header.stamp)
        return np.where(age < messages.seconds(latest.valid_for), latest.effort, 0.0)

    def add_feedforward(self, motion: Trajectory) -> Trajectory:
        """Return `motion` with feedforward effort from the friction node's `~/add_feedforward`."""
        service, planned = "friction_correction/add_feedforward", messages.to_trajectory(motion)
        reply = self.call_or_raise(AddFeedforward, service, trajectory=planned)
        return messages.from_trajectory(reply.trajectory)


@dataclass(frozen=True)
class Run:
    """The recording of one simulated motion: joint states, tracking errors and added torques."""

    log: JointLog  # Its effort is the controller's command.
    error: Floats  # The reference minus the position: (cycles, joints), in rad.
    correction: Floats  # The torque that was added: (cycles, joints), in N m.

    def rms(self, since: float = 0.0) -> float:
        """Return the RMS tracking error of all joints in mrad, from the time `since` on."""
        return 1e3 * root_mean_square(self.error[self.log.time >= since])


@dataclass(frozen=True)
class Controller:
    """A PD controller with inverse-dynamics feedforward, which drives the arm in Gazebo.

    Attributes:
        plant: The simulated arm.
        seed: The random seed for the noise on the measured velocity.
        urdf: The controller's model of the arm, which may deliberately differ from `plant`.
    """

    plant: Plant
    seed: int
    urdf: str = URDF

    def run(
        self,
        motion: Trajectory,
        bridge: Bridge | None = None,
        *,
        person: Person | None = None,
        reference_until: float = math.inf,
        delay: float = CYCLE,
    ) -> Run:
        """Reset the simulated arm to a trajectory's first pose, track it, and return the recording.

        Args:
            motion: The desired trajectory. If it has effort, that is added to the command, as
                joint_trajectory_controller does.
            bridge: The connection to the friction node, whose torque is added to the command.
            person: Returns the torque of a person who moves the arm by hand. If this is given, the
                controller only compensates gravity.
            reference_until: The time in seconds at which the desired motion stops being published.
            delay: Seconds from a joint state to the command that includes its correction.
        """
        time, lag = np.arange(round(motion.time[-1] / CYCLE)) * CYCLE, round(delay / CYCLE)
        goal, speed, acceleration = (motion.sample(time, derivative) for derivative in range(3))
        body = RigidBody(self.urdf, NAMES)
        rigid = body.torques(goal, speed, acceleration)
        noise = np.random.default_rng(self.seed).normal(0, VELOCITY_NOISE, goal.shape)
        positions, velocities, efforts = np.zeros((3, *goal.shape))
        corrections = np.zeros((len(time) + lag, len(NAMES)))
        if motion.effort is not None:
            corrections[:-lag] = Trajectory(NAMES, motion.time, motion.effort).sample(time)

        def control(row: int, position: Floats, true_velocity: Floats) -> Floats:
            error, velocity = goal[row] - position, true_velocity + noise[row]
            tracking = rigid[row] + STIFFNESS * error + DAMPING * (speed[row] - velocity)
            effort: Floats = (body.gravity(position) if person else tracking) + corrections[row]
            positions[row], velocities[row], efforts[row] = position, velocity, effort
            if bridge:
                measured = {"position": position, "velocity": velocity, "effort": effort}
                wanted = {"position": goal[row], "velocity": speed[row]}
                is_sent = time[row] < reference_until
                corrections[row + lag] += bridge.exchange(measured, wanted if is_sent else None)
            return effort + person(time[row], error, true_velocity) if person else effort

        self.plant.run(len(time), control, goal[0])
        log = JointLog.of("Gazebo", NAMES, time, positions, velocity=velocities, effort=efforts)
        return Run(replace(log, effort_is_command=True), goal - positions, corrections[:-lag])
