"""From logs to what is learned: signals in, residual torque out."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats, Ints
from localfit_ros.errors import InputError
from localfit_ros.friction.curves import LOAD, VELOCITY
from localfit_ros.friction.model import TorqueSource
from localfit_ros.friction.motion import Motion, recover_motion
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.logs import JointLog, read_log

_MOST_ROWS = 120_000  # More than this adds time to a fit, and nothing to its accuracy.
_SLOWEST = 0.005  # rad/s. Below this a joint may be stuck, and its torque says nothing.


@dataclass(frozen=True)
class Samples:
    """Training rows from several logs."""

    signals: Floats  # (n, 5, J)
    residual: Floats  # (n, J), NaN where the joint is at rest or has no effort.
    run: Ints  # (n,): the log that each row came from.

    def rows(self, index: Ints | slice) -> "Samples":
        """Some of the rows."""
        return Samples(self.signals[index], self.residual[index], self.run[index])

    def without_load(self) -> "Samples":
        """The same rows, as a node sees them when nobody tells it the model torque."""
        signals = self.signals.copy()
        signals[:, LOAD] = np.nan
        return Samples(signals, self.residual, self.run)


def read_for_fitting(
    path: Path, source: TorqueSource, only: Sequence[str], topic: str | None
) -> JointLog:
    """A log of the joints asked for and, with a URDF, of the others that load them."""
    if source.urdf is None:
        return read_log(path, joints=only or None, topic=topic)
    log = read_log(path, topic=topic)
    others = [joint for joint in only if joint not in log.joints]
    return read_log(path, joints=[*log.joints, *others], topic=topic) if others else log


def signals_of(log: JointLog, motion: Motion, body: RigidBody | None, rows: Ints) -> Floats:
    """The model's inputs at these rows, as a running node would have them: (n, 5, J)."""
    position, velocity = log.position[rows], motion.velocity[rows]
    acceleration = motion.causal_acceleration[rows]
    if body is None:
        load = log.model_effort[rows]
    else:
        load = body.torques(position, np.nan_to_num(velocity), acceleration)
    return np.stack([velocity, acceleration, load, position, log.temperature[rows]], axis=1)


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


class Collected(NamedTuple):
    """The rows in which something moves, and what else the logs say about the arm."""

    samples: Samples
    noise: Floats  # (J,): of velocity.
    load_error: Floats  # (J,): RMS error of the model torque for want of the future.
    period: float
    notes: list[str]


def collect(logs: Sequence[JointLog], source: TorqueSource, body: RigidBody | None) -> Collected:
    """Prepare every log, and join them."""
    parts, noises, load_errors, periods, notes = [], [], [], [], []
    for run, log in enumerate(logs):
        motion = recover_motion(log)
        noise = motion.noise()
        slowest = np.maximum(3 * noise, _SLOWEST)
        moving = abs(motion.smooth_velocity) > slowest
        moving &= motion.velocity * motion.smooth_velocity > 0
        rows = np.flatnonzero(moving.any(axis=1))
        rows = rows[:: 1 + len(rows) * len(logs) // _MOST_ROWS]
        signals = signals_of(log, motion, body, rows)
        residual = residual_of(log, motion, source, body, rows)
        residual[~moving[rows] | (abs(signals[:, VELOCITY]) < slowest)] = np.nan
        parts.append((signals, residual, np.full(len(rows), run)))
        noises.append(noise)
        effort = log.effort[rows] * source.torque_constants
        load_errors.append(np.nan_to_num(effort - residual - signals[:, LOAD]) * (body is not None))
        periods.append(motion.period)
        notes += [f"{log.source}: {note}" for note in (*log.notes, *motion.notes)]
    samples = Samples(*(np.concatenate(column) for column in zip(*parts, strict=True)))
    load_error = np.sqrt((np.vstack(load_errors) ** 2).sum(axis=0) / max(len(samples.run), 1))
    return Collected(samples, np.max(noises, axis=0), load_error, min(periods), notes)
