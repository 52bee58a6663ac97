"""From logs to what is learned: signals in, residual torque out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from localfit_ros.arrays import Flags, Floats, Ints, stride
from localfit_ros.errors import InputError
from localfit_ros.friction.control.constants import LONG_STEP, SMOOTHINGS
from localfit_ros.friction.control.step import ControlStep, limited
from localfit_ros.friction.curves import ACCELERATION, LOAD, POSITION, VELOCITY, stack_signals
from localfit_ros.friction.fitting.motion import Motion, differencing_noise, recover_motion
from localfit_ros.friction.model import FrictionModel, TorqueSource
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.logs import JointLog
from localfit_ros.robot.joints import SENSORS
from localfit_ros.urdf import moving_joints

_MOST_ROWS = 120_000  # More than this adds time to a fit, and nothing to its accuracy.
_SLOWEST = 0.005  # rad/s. Below this a joint may be stuck, and its torque says nothing.
_SPIKE = 5.0  # Times the 99th percentile of the residual's size.
_LEAP, _NEIGHBOURS = 8.0, 15  # Times the usual distance from the median of this many rows.
_STUCK = 0.25  # Seconds for which a live effort cannot stay the same while its load changes.


@dataclass(frozen=True)
class Samples:
    """Training rows from several logs."""

    signals: Floats  # (n, 5, J)
    acceleration: Floats  # (n, J): the true one, centred on each row.
    residual: Floats  # (n, J), NaN where the joint is at rest or has no effort.
    explained: Floats  # (n, J): the part of it that a model's bodies and couplings give.
    run: Ints  # (n,): the log that each row came from.
    time: Floats  # (n,): in that log.

    @classmethod
    def scattered(cls, signals: Floats, residual: Floats) -> "Samples":
        """Rows that do not follow on from each other."""
        nothing, runs = np.zeros(residual.shape), np.zeros(len(signals), dtype=int)
        return cls(signals, signals[:, ACCELERATION], residual, nothing, runs, runs * 0.0)

    def rows(self, index: Ints | Flags | slice) -> "Samples":
        """Some of the rows."""
        return Samples(*(array[index] for array in vars(self).values()))

    def explained_by(self, model: FrictionModel) -> "Samples":
        """The same rows, with the load and the torque that this model's dynamics give."""
        signals = self.signals.copy()
        signals[:, LOAD], explained = ControlStep(model).terms(signals, "load", "explained")
        return replace(self, signals=signals, explained=explained)

    def states(self) -> Floats:
        """(n, 2 J): position and speed, scaled so that rows which are near have alike errors."""
        return np.hstack([self.signals[:, POSITION], 0.5 * self.signals[:, VELOCITY]])

    def without_load(self) -> "Samples":
        """The same rows, as a node sees them when nobody tells it the model torque."""
        signals = self.signals.copy()
        signals[:, LOAD] = np.nan
        return replace(self, signals=signals)

    def published(self, model: FrictionModel) -> Floats:
        """The (n, J) torque that a node would publish at rows that are `explained_by` its model."""
        steps = np.diff(self.time, prepend=np.inf)
        return limited(model, np.where(steps > 0, steps, LONG_STEP), self.signals, self.explained)


def signals_of(log: JointLog, motion: Motion, smoothing: Floats, rows: Ints) -> Floats:
    """The model's inputs at these rows, as a node has them before any URDF's load: (n, 5, J)."""
    named = {"acceleration": motion.causal_acceleration(smoothing), "load": log.model_effort}
    named |= {sensor: getattr(log, sensor) for sensor in SENSORS}
    others = {name: values[rows] for name, values in named.items()}
    return stack_signals(log.position[rows], motion.velocity[rows], **others)


def with_motor_effort(log: JointLog, source: TorqueSource, body: RigidBody | None) -> JointLog:
    """Add the URDF's gravity torque to a log of commands, if the arm adds gravity itself."""
    if body is None or not (source.gravity_built_in and log.effort_is_command):
        return log
    gravity = body.gravities(log.position) / source.torque_constants
    return replace(log, effort=log.effort + gravity, effort_is_command=False)


def residual_of(
    log: JointLog, motion: Motion, source: TorqueSource, body: RigidBody | None, rows: Ints
) -> Floats:
    """Effort less the model torque at these rows: (n, J)."""
    effort = log.effort[rows] * source.torque_constants
    if body is not None:
        velocity = np.nan_to_num(motion.velocity[rows])
        acceleration = np.nan_to_num(motion.acceleration[rows])
        return effort - body.torques(log.position[rows], velocity, acceleration)
    if source.effort_is_residual:
        return effort
    if np.isnan(log.model_effort).all():
        raise InputError(
            f"{log.source} has no model torque, so gravity would be learned as friction. Give "
            "--urdf, or add <joint>/model_effort columns, or pass --effort-is-residual if "
            "gravity and inertia are already taken out of effort."
        )
    return effort - log.model_effort[rows]


class TrainingData(NamedTuple):
    """The rows in which something moves, and what else the logs say about the arm."""

    samples: Samples
    effort: Floats  # (n, J), and NaN wherever the residual is.
    top_speed: Floats  # (J,): in any row of the logs.
    speed_noise: Floats  # (J,): as a running node will see it.
    speed_from_position: Flags  # (J,)
    accelerations: Floats  # (n, SMOOTHINGS, J): as a node would have them. Signals have the first.
    notes: list[str]

    def rows(self, kept: Flags | slice) -> "TrainingData":
        """Some of the rows."""
        samples, accelerations = self.samples.rows(kept), self.accelerations[kept]
        return self._replace(samples=samples, effort=self.effort[kept], accelerations=accelerations)

    def smoothed(self, model: FrictionModel, choices: Ints) -> "TrainingData":
        """With each joint's acceleration at the one of SMOOTHINGS that is chosen for it."""
        signals = self.samples.signals.copy()
        signals[:, ACCELERATION] = self.accelerations[:, choices, range(len(choices))]
        return self._replace(samples=replace(self.samples, signals=signals).explained_by(model))

    def load_error(self) -> Floats:
        """Each joint's RMS error in the model torque that a node has, for want of the future."""
        error = np.nan_to_num(self.effort - self.samples.residual - self.samples.signals[:, LOAD])
        return np.asarray(np.sqrt((error**2).sum(axis=0) / max(len(error), 1)))


def collect_training_data(
    logs: Sequence[JointLog], source: TorqueSource, body: RigidBody | None
) -> TrainingData:
    """Prepare every log, and join them."""
    parts, noises, from_position, notes = [], [], [], []
    top_speed = np.zeros(len(logs[0].joints))
    smoothings = np.outer(SMOOTHINGS, np.ones(len(logs[0].joints)))
    for run, log in enumerate(logs):
        motion = recover_motion(log)
        noise = motion.noise()
        slowest = np.maximum(3 * noise, _SLOWEST)
        moving = (abs(motion.smooth_velocity) > slowest) & (abs(motion.velocity) >= slowest)
        moving &= motion.velocity * motion.smooth_velocity > 0
        rows = np.flatnonzero(moving.any(axis=1))
        rows = rows[stride(len(rows) * len(logs), _MOST_ROWS)]
        signals = signals_of(log, motion, smoothings[0], rows)
        causal = np.stack([motion.causal_acceleration(one)[rows] for one in smoothings], axis=1)
        signals[:, VELOCITY] = np.nan_to_num(signals[:, VELOCITY])
        if body is not None:
            state = signals[:, POSITION], signals[:, VELOCITY], signals[:, ACCELERATION]
            signals[:, LOAD] = body.torques(*state)
        residual = residual_of(log, motion, source, body, rows)
        residual[~moving[rows]] = np.nan
        effort, time = log.effort[rows] * source.torque_constants, motion.time[rows]
        notes += log.named_notes(*motion.notes)
        if (dead := _not_measured(time, effort, residual)).any():
            mended = _bridge_lone_rows(residual, dead, motion.velocity[rows])
            effort, residual = effort + (mended - residual), mended
            count = dead.any(axis=1).sum()
            notes.append(f"{log.source}: left out zero, stuck or spiking effort in {count} rows.")
        effort[np.isnan(residual)] = np.nan
        acceleration = np.nan_to_num(motion.acceleration[rows])
        parts.append(
            (signals, causal, acceleration, residual, np.full(len(rows), run), time, effort)
        )
        noises.append(noise)
        top_speed = np.fmax.reduce(np.vstack([top_speed, abs(motion.smooth_velocity)]))
        from_position.append(motion.from_position)

    joined = map(np.concatenate, zip(*parts, strict=True))
    signals, causal, acceleration, residual, runs, time, effort = joined
    _unwrap_angles(signals[:, POSITION], logs[0].joints, source)
    noise, differenced = np.max(noises, axis=0), np.any(from_position, axis=0)
    if differenced.any():
        noise[differenced] = np.max([differencing_noise(log) for log in logs], axis=0)[differenced]
    samples = Samples(signals, acceleration, residual, np.zeros(residual.shape), runs, time)
    return TrainingData(samples, effort, top_speed, noise, differenced, causal, notes)


def _not_measured(time: Floats, effort: Floats, residual: Floats) -> Flags:
    """Where effort is all zeros, spikes, or stays the same as the model torque changes: (n, J)."""
    dead = ~(abs(effort) > 0).any(axis=1, keepdims=True) & (abs(residual) > 0)
    for joint in range(effort.shape[1]):
        rows = np.flatnonzero(np.isfinite(residual[:, joint]))
        if len(rows) == 0 or np.ptp(effort[rows, joint]) == 0:
            continue
        left = residual[rows, joint]
        firsts = np.flatnonzero(np.diff(effort[rows, joint], prepend=np.nan) != 0)
        counts = np.diff(firsts, append=len(rows))
        step = np.median(abs(np.diff(effort[rows[firsts], joint])))  # Effort may be coarse.
        changed = np.maximum.reduceat(left, firsts) - np.minimum.reduceat(left, firsts) > 3 * step
        lasting = counts * np.median(np.diff(time[rows])) > _STUCK
        dead[rows, joint] |= _spikes(left) | np.repeat(changed & lasting, counts)
    return dead


def _bridge_lone_rows(residual: Floats, dead: Flags, velocity: Floats) -> Floats:
    """NaN where `dead`, but a lone row takes its neighbours' mean, and so its motion is kept."""
    known, between = np.where(dead, np.nan, residual), np.full(residual.shape, np.nan)
    one_way = (velocity[:-2] * velocity[1:-1] > 0) & (velocity[2:] * velocity[1:-1] > 0)
    between[1:-1] = np.where(one_way, (known[:-2] + known[2:]) / 2, np.nan)
    return np.where(dead, between, residual)


def _spikes(residual: Floats) -> Flags:
    """A few rows far beyond all others, or any number of brief leaps from their neighbours."""
    size = abs(residual - np.median(residual))
    leap = abs(residual - median_filter(residual, _NEIGHBOURS, mode="mirror"))
    far = max(_LEAP * np.quantile(leap, 0.8), np.quantile(size, 0.8)) or np.inf
    return np.asarray((size > _SPIKE * (np.quantile(size, 0.99) or np.inf)) | (leap > far))


def _unwrap_angles(positions: Floats, joints: Sequence[str], source: TorqueSource) -> None:
    """Write each joint's angles within one turn, cut where it never went, however they wrap."""
    described = moving_joints(source.urdf)
    for name, angles in zip(joints, positions.T, strict=True):
        if len(angles) and not (name in described and described[name].sliding):
            around = np.sort(angles % math.tau)
            gaps = np.diff(around, append=around[0] + math.tau)
            turns = (angles - around[gaps.argmax()] - gaps.max() / 2) // math.tau
            angles[:] -= math.tau * (turns - turns[0])
