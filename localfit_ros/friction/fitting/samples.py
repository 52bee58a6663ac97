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
    """n training rows of J joints, from one or more logs. Torques are in N m."""

    signals: Floats  # (n, 5, J): the model's inputs, in the order of `curves.SIGNALS`.
    acceleration: Floats  # (n, J) in rad/s², centred on each row. `signals` has a node's estimate.
    effort: Floats  # (n, J): the logged torque, which is NaN wherever the residual is.
    residual: Floats  # (n, J): effort minus model torque. NaN at rest, or with no usable effort.
    explained: Floats  # (n, J): the part of the residual that masses, springs and motors explain.
    run: Ints  # (n,): the number of the log that each row came from.
    time: Floats  # (n,): the row's time in that log, in seconds.

    @classmethod
    def scattered(cls, signals: Floats, residual: Floats) -> "Samples":
        """Make samples from unrelated rows, such as those that a model keeps for plots."""
        zeros, runs = np.zeros(residual.shape), np.zeros(len(signals), dtype=int)
        return cls(signals, signals[:, ACCELERATION], residual, residual, zeros, runs, runs * 0.0)

    def rows(self, index: Ints | Flags | slice) -> "Samples":
        """Return the rows that `index` selects."""
        return Samples(*(array[index] for array in vars(self).values()))

    def thinned(self, most: int) -> "Samples":
        """Return at most `most` evenly spaced rows."""
        return self.rows(stride(len(self.time), most))

    def without(self, hidden: Flags) -> "Samples":
        """Return the same rows with no residual where the (n, J) or (J,) flags are set."""
        return replace(self, residual=np.where(hidden, np.nan, self.residual))

    def moving_rows(self) -> Ints:
        """Count the rows in which each joint moves and has a residual: (2, J), one row each way."""
        velocity = np.where(np.isfinite(self.residual), self.signals[:, VELOCITY], 0.0)
        return np.array([(way * velocity > SLOW_SPEED).sum(axis=0) for way in (-1, 1)])

    def folds(self) -> list[Flags]:
        """Return the (n,) flags of the rows that each fold of a cross-validation holds out.

        Whole runs are held out if there are enough of them, and otherwise blocks of time.
        """
        return group_folds(self.run if self.has_runs() else time_blocks(len(self.run), FOLDS))

    def has_runs(self) -> bool:
        """Return whether the rows come from enough runs for whole runs to be held out."""
        return len(np.unique(self.run)) >= tuned.MIN_RUNS

    def states(self) -> Floats:
        """Return (n, 2 J) positions and speeds, scaled so that nearby rows have similar errors."""
        return np.hstack([self.signals[:, POSITION], self.signals[:, VELOCITY] / 2])

    def regressors(self, body: RigidBody, *, at_rest: bool = False) -> Floats:
        """Return the (n, J, 10 B) torque per unit of each inertial parameter of the B bodies."""
        motion = (one * (not at_rest) for one in (self.signals[:, VELOCITY], self.acceleration))
        return body.regressors(self.signals[:, POSITION], *motion)

    def explained_by(self, model: FrictionModel) -> "Samples":
        """Return the same rows, with the load and `explained` torque of this model's dynamics."""
        signals = self.signals.copy()
        signals[:, LOAD], explained = ControlStep(model).terms(signals, "load", "explained")
        return replace(self, signals=signals, explained=explained)

    def published(self, model: FrictionModel) -> Floats:
        """Return the (n, J) torque that a node would publish. Call `explained_by` first."""
        steps = np.diff(self.time, prepend=np.inf)
        return limited(model, np.where(steps > 0, steps, LONG_STEP), self.signals, self.explained)


def signals_of(log: JointLog, motion: Motion, smoothing: Floats, rows: Ints) -> Floats:
    """Return the model's (n, 5, J) inputs in these rows. The load is the log's model torque.

    `smoothing` has the (J,) time constants, in seconds, of the filter that gives acceleration.
    """
    acceleration = motion.timeline.live_derivative(motion.velocity, smoothing)
    others = {sensor: getattr(log, sensor)[rows] for sensor in SENSORS}
    others |= {"acceleration": acceleration[rows], "load": log.model_effort[rows]}
    return stack_signals(log.position[rows], motion.velocity[rows], **others)


def with_motor_effort(log: JointLog, source: TorqueSource, body: RigidBody | None) -> JointLog:
    """Add the URDF's gravity torque to a log of commands, if the arm adds gravity itself."""
    if body is None or not (source.gravity_built_in and log.effort_is_command):
        return log
    gravity = body.gravity(log.position) / source.torque_constants
    return replace(log, effort=log.effort + gravity, effort_is_command=False)


def residual_of(
    log: JointLog, motion: Motion, source: TorqueSource, body: RigidBody | None, rows: Ints
) -> Floats:
    """Return the (n, J) effort minus the model torque in these rows of a log, in N m.

    Raises:
        InputError: Neither a URDF nor the log gives the model torque.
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
