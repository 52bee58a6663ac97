"""PD plus rigid-body torque, from noisy speed, plus whatever correction is offered."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats, root_mean_square
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.logs import JointLog
from localfit_ros.robot.trajectory import Trajectory
from localfit_ros.sim.friction.plant import CYCLE, NAMES, URDF, Plant

VELOCITY_NOISE = 0.005  # rad/s, as a standard deviation.

STIFFNESS = np.array([300.0, 400.0, 200.0, 60.0, 50.0, 40.0])
DAMPING = np.array([30.0, 40.0, 15.0, 4.0, 3.0, 2.0])


class Cycle(NamedTuple):
    """What a controller has to publish after one cycle."""

    time: float
    position: Floats
    velocity: Floats
    effort: Floats
    wanted_position: Floats
    wanted_velocity: Floats


Exchange = Callable[[Cycle], Floats]  # Returns the correction for the next cycle.


@dataclass(frozen=True)
class Run:
    """One motion as it went. Arrays are (cycles, joints)."""

    log: JointLog  # Its effort is the command.
    error: Floats
    correction: Floats

    def rms(self, since: float = 0.0) -> float:
        """Tracking error over all joints, in mrad."""
        return 1e3 * root_mean_square(self.error[self.log.time >= since])


def track(
    plant: Plant, motion: Trajectory, seed: int, exchange: Exchange | None = None, urdf: str = URDF
) -> Run:
    """Follow `motion`, and add its effort, if it has any, as joint_trajectory_controller does.

    `urdf` is the controller's model of the arm.
    """
    time = np.arange(round(motion.time[-1] / CYCLE)) * CYCLE
    goal, speed, acceleration = (motion.sample(time, derivative) for derivative in range(3))
    rigid = RigidBody(urdf, NAMES).torques(goal, speed, acceleration)
    noise = np.random.default_rng(seed).normal(0, VELOCITY_NOISE, goal.shape)
    positions, velocities, efforts = np.zeros((3, *goal.shape))
    corrections = np.zeros((len(time) + 1, len(NAMES)))
    if motion.effort is not None:
        corrections[:-1] = Trajectory(NAMES, motion.time, motion.effort).sample(time)

    def control(row: int, position: Floats, true_velocity: Floats) -> Floats:
        velocity = true_velocity + noise[row]
        feedback = STIFFNESS * (goal[row] - position) + DAMPING * (speed[row] - velocity)
        effort: Floats = rigid[row] + feedback + corrections[row]
        positions[row], velocities[row], efforts[row] = position, velocity, effort
        if exchange:
            # As on a robot, the answer to this state comes too late for this command.
            cycle = Cycle(time[row], position, velocity, effort, goal[row], speed[row])
            corrections[row + 1] += exchange(cycle)
        return effort

    plant.run(len(time), control, goal[0])
    log = JointLog.of("Gazebo", NAMES, time, positions, velocity=velocities, effort=efforts)
    return Run(log, goal - positions, corrections[:-1])
