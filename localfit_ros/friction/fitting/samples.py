"""The rows that a model learns from: input signals, and the residual torque to predict."""

from dataclasses import dataclass, replace

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints, stride
from localfit_ros.errors import InputError
from localfit_ros.friction.control.constants import LONG_STEP, SLOW_SPEED
from localfit_ros.friction.control.step import ControlStep, limited
from localfit_ros.friction.curves import ACCELERATION, LOAD, POSITION, VELOCITY, stack_signals
from localfit_ros.friction.fitting import constants as tuned
from localfit_ros.friction.fitting.motion import Motion
from localfit_ros.friction.model import FrictionModel, TorqueSource
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.learn.splits import FOLDS, group_folds, time_blocks
from localfit_ros.logs import JointLog
from localfit_ros.robot.joints import SENSORS


@dataclass(frozen=True)
class Samples:
    """The training samples for a friction fit, which are n rows from one or more logs.

    Each sample has the motion and the torque of J joints at one instant. Torques are in N m.
    """

    signals: Floats  # (n, 5, J): the model's inputs, in the order of `curves.SIGNALS`.
    acceleration: Floats  # (n, J) in rad/s², centred on each row. `signals` has a node's estimate.
    effort: Floats  # (n, J): the logged torque, which is NaN wherever the residual is.
    residual: Floats  # (n, J): effort minus model torque. NaN at rest, or with no usable effort.
    explained: Floats  # (n, J): the part of the residual that masses, springs and motors explain.
    run: Ints  # (n,): the number of the log that each row came from.
    time: Floats  # (n,): the row's time in that log, in seconds.

    @classmethod
    def scattered(cls, signals: Floats, residual: Floats) -> "Samples":
        """Build samples from rows that have no time order, such as those a model keeps for plots.

        `signals` holds the model's inputs, such as speed and position, with shape (n, 5, J).
        `residual` holds the torque to predict, which is effort minus rigid-body torque, with shape
        (n, J).
        """
        zeros, runs = np.zeros(residual.shape), np.zeros(len(signals), dtype=int)
        return cls(signals, signals[:, ACCELERATION], residual, residual, zeros, runs, runs * 0.0)

    def rows(self, index: Ints | Flags | slice) -> "Samples":
        """Return the rows that `index` selects."""
        return Samples(*(array[index] for array in vars(self).values()))

    def thinned(self, most: int) -> "Samples":
        """Return at most `most` evenly spaced rows."""
        return self.rows(stride(len(self.time), most))

    def without(self, hidden: Flags) -> "Samples":
        """Return a copy whose residual torque is NaN where `hidden` is set, so fits ignore it.

        `hidden` has shape (n, J) to hide single values, or (J,) to hide whole joints.
        """
        return replace(self, residual=np.where(hidden, np.nan, self.residual))

    def moving_rows(self) -> Ints:
        """Count the rows in which each joint moves and has a valid residual torque.

        The result has shape (2, J), with the counts for backward motion and then forward motion.
        """
        velocity = np.where(np.isfinite(self.residual), self.signals[:, VELOCITY], 0.0)
        return np.array([(way * velocity > SLOW_SPEED).sum(axis=0) for way in (-1, 1)])

    def folds(self) -> list[Flags]:
        """Return a mask for each cross-validation fold, marking the samples that it holds out.

        Whole logs are held out if there are enough of them, and otherwise blocks of time.
        """
        return group_folds(self.run if self.has_runs() else time_blocks(len(self.run), FOLDS))

    def has_runs(self) -> bool:
        """Return whether there are enough logs for cross-validation to hold out whole logs."""
        return len(np.unique(self.run)) >= tuned.MIN_RUNS

    def states(self) -> Floats:
        """Return each sample's joint positions and scaled velocities, for finding similar samples.

        The result has shape (n, 2 J). Velocity is scaled so that samples which are close in
        Euclidean distance have similar torque errors.
        """
        return np.hstack([self.signals[:, POSITION], self.signals[:, VELOCITY] / 2])

    def regressors(self, body: RigidBody, *, at_rest: bool = False) -> Floats:
        """Return each joint's torque per unit of each link's inertial parameters, in every row.

        The result has shape (n, J, 10 B), for the B links of `body`. With `at_rest`, velocity and
        acceleration are taken as zero, which leaves only gravity.
        """
        motion = (one * (not at_rest) for one in (self.signals[:, VELOCITY], self.acceleration))
        return body.regressors(self.signals[:, POSITION], *motion)

    def explained_by(self, model: FrictionModel) -> "Samples":
        """Return a copy, with two of each sample's torques computed from `model`'s dynamics.

        The load signal becomes the rigid-body torque. The `explained` field becomes the torque of
        the identified mass errors, springs and shared motors, which friction then need not account
        for.
        """
        signals = self.signals.copy()
        signals[:, LOAD], explained = ControlStep(model).terms(signals, "load", "explained")
        return replace(self, signals=signals, explained=explained)

    def published(self, model: FrictionModel) -> Floats:
        """Return the correction torque that the friction node would publish for these rows.

        The result has shape (n, J), is in N m, and includes `model`'s torque and rate limits. The
        samples must come from `explained_by`, which computes the torque of mass errors, springs and
        shared motors.
        """
        steps = np.diff(self.time, prepend=np.inf)
        return limited(model, np.where(steps > 0, steps, LONG_STEP), self.signals, self.explained)


def signals_of(log: JointLog, motion: Motion, smoothing: Floats, rows: Ints) -> Floats:
    """Return the friction model's inputs for the selected `rows` of a log, with shape (n, 5, J).

    The five inputs are velocity, acceleration, load (the log's model torque), position and
    temperature. Acceleration is filtered from past velocities only, as in the running node, and
    `smoothing` has that filter's (J,) time constants in seconds.
    """
    acceleration = motion.timeline.live_derivative(motion.velocity, smoothing)
    others = {sensor: getattr(log, sensor)[rows] for sensor in SENSORS}
    others |= {"acceleration": acceleration[rows], "load": log.model_effort[rows]}
    return stack_signals(log.position[rows], motion.velocity[rows], **others)


def with_motor_effort(log: JointLog, source: TorqueSource, body: RigidBody | None) -> JointLog:
    """Return a log whose effort is the motors' whole torque, including gravity compensation.

    If the logged effort is a command to an arm that adds gravity compensation itself, the gravity
    torque from the URDF in `body` is added to it. Any other log is returned unchanged.
    """
    if body is None or not (source.gravity_built_in and log.effort_is_command):
        return log
    gravity = body.gravity(log.position) / source.torque_constants
    return replace(log, effort=log.effort + gravity, effort_is_command=False)


def residual_of(
    log: JointLog, motion: Motion, source: TorqueSource, body: RigidBody | None, rows: Ints
) -> Floats:
    """Return the logged effort minus the rigid-body torque, for the selected `rows` of a log.

    The result has shape (n, J), and is in N m. The rigid-body torque comes from the URDF in `body`,
    or else from the log's model_effort. Nothing is subtracted if `source` says that the effort is
    already a residual.

    Raises:
        InputError: Neither a URDF nor the log gives the rigid-body torque.
    """
    effort = log.effort[rows] * source.torque_constants
    if body is not None:
        rates = (np.nan_to_num(one[rows]) for one in (motion.velocity, motion.acceleration))
        return effort - body.torques(log.position[rows], *rates)
    if source.effort_is_residual:
        return effort
    if np.isnan(log.model_effort).all():
        raise InputError(
            f"{log.source} has no model torque, so gravity would be learned as friction. Give "
            "--urdf, or add <joint>/model_effort columns, or pass --effort-is-residual if "
            "gravity and inertia are already taken out of effort."
        )
    return effort - log.model_effort[rows]
