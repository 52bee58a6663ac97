"""Turns raw logs into training data: the rows in which a joint moves and its effort is valid."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from localfit_ros.arrays import Flags, Floats, Ints, stride
from localfit_ros.friction.control.constants import BLOCK, SMOOTHINGS
from localfit_ros.friction.curves import ACCELERATION, LOAD, POSITION, VELOCITY
from localfit_ros.friction.fitting import constants as tuned
from localfit_ros.friction.fitting.motion import Motion, recover_motion
from localfit_ros.friction.fitting.samples import Samples, residual_of, signals_of
from localfit_ros.friction.model import FrictionModel, TorqueSource
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.logs import JointLog
from localfit_ros.urdf import moving_joints


class TrainingData(NamedTuple):
    """The input to a friction fit: the logs, their n usable rows, and any faults found."""

    joints: tuple[str, ...]
    logs: Sequence[JointLog]
    source: TorqueSource
    body: RigidBody | None  # The URDF's dynamics, if there is a URDF.
    samples: Samples
    accelerations: Floats  # (n, len(SMOOTHINGS), J): a node's estimate with each filter.
    top_speed: Floats  # (J,) in rad/s, over all rows of the logs.
    speed_noise: Floats  # (J,) in rad/s, as a running node will see it.
    speed_from_position: Flags  # (J,): the joints whose logged velocity could not be used.
    notes: Sequence[str]  # What was repaired or left out, for the user.
    effort_delay: float = 0.0  # The seconds by which the logged effort was late.
    excluded: Mapping[str, str] = {}  # The reason for each joint that cannot be fitted.
    warnings: Sequence[str] = ()  # What the user should check.

    def rows(self, kept: Flags | slice) -> "TrainingData":
        """Return the same data with only the rows that are `kept`."""
        samples, accelerations = self.samples.rows(kept), self.accelerations[kept]
        return self._replace(samples=samples, accelerations=accelerations)

    def usable(self, excluded: Collection[str]) -> Samples:
        """Return the samples, with the residual torque set to NaN wherever it should not be fitted.

        That covers the joints named in `excluded`, and each direction of motion in which a joint
        has too few rows.
        """
        velocity = self.samples.signals[:, VELOCITY]
        backwards, forwards = self.samples.moving_rows() >= tuned.MIN_ROWS
        known = (backwards & (velocity < 0)) | (forwards & (velocity > 0))
        return self.samples.without(~known | np.isin(self.joints, list(excluded)))

    def smoothed(self, model: FrictionModel, choices: Ints) -> "TrainingData":
        """Return a copy of the training data that uses a chosen acceleration filter for each joint.

        `choices` has each joint's index into SMOOTHINGS, the list of filter time constants. `model`
        is used to recompute the torques that depend on acceleration: the rigid-body torque, and the
        torque of mass errors, springs and shared motors.
        """
        signals = self.samples.signals.copy()
        signals[:, ACCELERATION] = self.accelerations[:, choices, range(len(choices))]
        return self._replace(samples=replace(self.samples, signals=signals).explained_by(model))


def collect_training_data(
    logs: Sequence[JointLog], source: TorqueSource, body: RigidBody | None
) -> TrainingData:
    """Build a friction fit's training data from the log rows in which any joint moves.

    Velocity, acceleration and residual torque are computed for each log, and faulty efforts are
    left out.

    Args:
        logs: Recordings that have the same joints in the same order.
        source: What the logged effort measures.
        body: The URDF's dynamics, or None if the logs have the model torque.
    """
    joints, parts, by_joint, notes = logs[0].joints, [], [], []
    smoothings = np.outer(SMOOTHINGS, np.ones(len(joints)))
    for run, log in enumerate(logs):
        motion = recover_motion(log)
        notes += log.named_notes(*motion.notes)
        moving = _clearly_moving(motion)
        rows = np.flatnonzero(moving.any(axis=1))
        rows = rows[stride(len(rows) * len(logs), tuned.MAX_TRAINING_ROWS)]
        time, effort = motion.timeline.time[rows], log.effort[rows] * source.torque_constants
        residual = np.where(moving[rows], residual_of(log, motion, source, body, rows), np.nan)
        if (faulty := _faulty_effort(time, effort, residual)).any():
            count = faulty.any(axis=1).sum()
            notes.append(f"{log.source}: rows left out for zero, stuck or spiking effort: {count}.")
        residual[faulty] = np.nan
        effort[np.isnan(residual)] = np.nan
        signals = signals_of(log, motion, smoothings[0], rows)
        signals[:, VELOCITY] = np.nan_to_num(signals[:, VELOCITY])
        if body is not None:
            state = signals[:, POSITION], signals[:, VELOCITY], signals[:, ACCELERATION]
            signals[:, LOAD] = body.torques(*state)
        live = [motion.timeline.live_derivative(motion.velocity, one)[rows] for one in smoothings]
        torques = np.nan_to_num(motion.acceleration[rows]), effort, residual, np.zeros(effort.shape)
        parts.append((np.stack(live, axis=1), signals, *torques, np.full(len(rows), run), time))
        top_speed = np.nan_to_num(abs(motion.smooth_velocity)).max(axis=0, initial=0)
        by_joint.append((top_speed, motion.live_speed_noise(log.position), motion.from_position))

    accelerations, *columns = map(np.concatenate, zip(*parts, strict=True))
    samples, (top_speed, noise, derived) = Samples(*columns), np.max(by_joint, axis=0)
    _unwrap_angles(samples.signals[:, POSITION], joints, source)
    return TrainingData(
        joints, logs, source, body, samples, accelerations, top_speed, noise, derived > 0, notes
    )


def _clearly_moving(motion: Motion) -> Flags:
    """Return an (n, J) mask of the rows in which each joint's speed is clearly above its noise.

    A slower joint may be held by static friction, so its torque cannot be fitted.
    """
    slowest = np.maximum(3 * motion.timeline.speed_noise(motion.velocity), tuned.MIN_SPEED)
    fast = (abs(motion.smooth_velocity) > slowest) & (abs(motion.velocity) >= slowest)
    return np.asarray(fast & (motion.velocity * motion.smooth_velocity > 0))


def _faulty_effort(time: Floats, effort: Floats, residual: Floats) -> Flags:
    """Return an (n, J) mask of the logged efforts that look like sensor or driver faults.

    An effort is faulty if it is zero on all joints at once, if it spikes, or if it stays frozen
    while the rigid-body torque changes. `residual` is effort minus rigid-body torque, and `time` is
    in seconds.
    """
    faulty = ~(abs(effort) > 0).any(axis=1, keepdims=True) & (abs(residual) > 0)
    for joint in range(effort.shape[1]):
        rows = np.flatnonzero(np.isfinite(residual[:, joint]))
        if len(rows) == 0 or np.ptp(effort[rows, joint]) == 0:
            continue
        own = residual[rows, joint]
        starts = np.flatnonzero(np.diff(effort[rows, joint], prepend=np.nan) != 0)
        lengths = np.diff(starts, append=len(rows))  # Of each series of equal efforts.
        resolution = np.median(abs(np.diff(effort[rows[starts], joint])))
        change = np.maximum.reduceat(own, starts) - np.minimum.reduceat(own, starts)
        lasting = lengths * np.median(np.diff(time[rows])) > BLOCK
        faulty[rows, joint] |= np.repeat(lasting & (change > 3 * resolution), lengths)
        faulty[rows, joint] |= _spikes(own)
    return faulty


def _spikes(residual: Floats) -> Flags:
    """Return a mask of the spikes in one joint's residual torque, which is in time order.

    A spike is one of a few values that are far larger than all the others, or a brief jump away
    from the running median. There may be any number of such jumps.
    """
    size = abs(residual - np.median(residual))
    jump = abs(residual - median_filter(residual, tuned.MIN_ROWS // 2, mode="mirror"))
    far = max(tuned.SPIKE_JUMP * np.quantile(jump, 0.8), np.quantile(size, 0.8)) or np.inf
    huge = tuned.SPIKE_SIZE * np.quantile(size, 1 - tuned.RARE) or np.inf
    return np.asarray((size > huge) | (jump > far))


def _unwrap_angles(positions: Floats, joints: Sequence[str], source: TorqueSource) -> None:
    """Shift revolute joints' angles by whole turns, in place, so that each joint spans at most 2π.

    `positions` has shape (n, J). Each joint's wrap-around point is put in the middle of the widest
    range of angles that the joint never visited, so that its motion is not split in two.
    """
    described = moving_joints(source.urdf)
    for name, angles in zip(joints, positions.T, strict=True):
        if len(angles) and not (name in described and described[name].sliding):
            around = np.sort(angles % math.tau)
            gaps = np.diff(around, append=around[0] + math.tau)
            turns = (angles - around[gaps.argmax()] - gaps.max() / 2) // math.tau
            angles[:] -= math.tau * (turns - turns[0])
