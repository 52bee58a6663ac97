"""The simulated arm's controller: rigid-body torque, PD feedback and the node's correction."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from localfit_ros.arrays import Floats, root_mean_square
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.harness.arm import NAMES, URDF
from localfit_ros.logs import JointLog
from localfit_ros.robot.trajectory import Trajectory
from localfit_ros.sim.friction.bridge import Bridge
from localfit_ros.sim.friction.plant import CYCLE, Plant

VELOCITY_NOISE = 0.005  # The standard deviation of the measured velocity, in rad/s.
STIFFNESS = np.array([300.0, 400.0, 200.0, 60.0, 50.0, 40.0])  # N m/rad
DAMPING = np.array([30.0, 40.0, 15.0, 4.0, 3.0, 2.0])  # N m s/rad

# A person's torque on each joint, given the time, the reference less the position, and velocity.
Person = Callable[[float, Floats, Floats], Floats]


@dataclass(frozen=True)
class Run:
    """The recording of one motion, with a row for each control cycle."""

    log: JointLog  # Its effort is the controller's command.
    error: Floats  # The reference less the position: (cycles, joints), in rad.
    correction: Floats  # The torque that was added: (cycles, joints), in N m.

    def rms(self, since: float = 0.0) -> float:
        """Return the RMS tracking error of all joints in mrad, from the time `since` on."""
        return 1e3 * root_mean_square(self.error[self.log.time >= since])


@dataclass(frozen=True)
class Controller:
    """Drives a plant, with noise from `seed`. `urdf` is its model of the arm, right or wrong."""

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
        """Track a motion from its first pose, and record what happens.

        Args:
            motion: The reference. If it has effort, that is added to the command, as
                joint_trajectory_controller does.
            bridge: The nodes whose correction to add.
            person: Moves the arm by hand. The controller then only compensates gravity.
            reference_until: The time in seconds at which the nodes stop getting the reference.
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
