"""Recovers clean velocities and accelerations from a raw log."""

from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.signal import savgol_filter

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.friction.control.constants import SLOW_SPEED, SPEED_SMOOTHING
from localfit_ros.friction.control.derivatives import causal_derivative
from localfit_ros.friction.fitting import constants as tuned
from localfit_ros.friction.fitting.agreement import describe_delay, velocity_delay, velocity_faults
from localfit_ros.logs import JointLog
from localfit_ros.logs.timeline import without_bursts
from localfit_ros.named import listed


class Timeline(NamedTuple):
    """A log's n time stamps, with methods that smooth and differentiate signals sampled at them."""

    time: Floats  # (n,) in seconds, with bursts of stamps spread out.
    segments: list[Ints]  # The row numbers of each unbroken part of the log.

    def smooth(self, values: Floats, window: float, derivative: int = 0) -> Floats:
        """Smooth or differentiate signals with a Savitzky-Golay filter of `window` seconds.

        `values` has a row for each time stamp and a column for each joint. The stamps may be
        uneven. Each gap-free segment of the log is filtered separately. The result is NaN where the
        input is NaN, and in segments that are too short for the filter.
        """
        result = np.full(values.shape, np.nan)
        for rows in self.segments:
            first, last = self.time[rows[[0, -1]]]
            even, step = np.linspace(first, last, len(rows), retstep=True)
            length = max(5, 2 * round(window / step / 2) + 1)
            for joint, column in enumerate(values.T):
                if len(known := rows[np.isfinite(column[rows])]) >= length:
                    resampled = np.interp(even, self.time[known], column[known])
                    filtered = savgol_filter(resampled, length, 2, deriv=derivative, delta=step)
                    result[known, joint] = np.interp(self.time[known], even, filtered)
        return result

    def live_derivative(self, values: Floats, smoothing: Floats, *, angles: bool = False) -> Floats:
        """Differentiate logged signals as a running node does, using only past samples.

        Args:
            values: The signal of each of J joints at each of the log's n times, with shape (n, J).
            smoothing: Each joint's filter time constant, in seconds.
            angles: Whether the values may wrap around by a whole turn.
        """
        result = np.zeros(values.shape)
        for rows in self.segments:
            result[rows] = causal_derivative(self.time[rows], values[rows], smoothing, angles)
        return result

    def speed_noise(self, velocity: Floats) -> Floats:
        """Return the standard deviation of each joint's velocity noise while that joint moves.

        The noise is the difference between `velocity`, which has shape (n, J), and a smoothed copy.
        """
        smooth = self.smooth(velocity, tuned.SPEED_WINDOW)
        return robust_deviation(np.where(abs(smooth) > SLOW_SPEED, velocity - smooth, np.nan))


class Motion(NamedTuple):
    """The velocities and accelerations estimated from a log.

    Each array of motion has shape (n, J), with one row per log row, and is NaN in unusable rows.
    """

    timeline: Timeline
    velocity: Floats  # rad/s
    smooth_velocity: Floats  # rad/s
    acceleration: Floats  # rad/s². It is centred on each row, so a running node cannot know it.
    from_position: Flags  # (J,): the joints whose logged velocity could not be used.
    notes: tuple[str, ...]  # What the user should know about the logged velocity.

    def live_speed_noise(self, position: Floats) -> Floats:
        """Return the standard deviation of each joint's speed noise in a running node, in rad/s.

        For a joint whose logged velocity is unusable, the node differentiates position instead, so
        the noise is computed from the logged `position`, which has shape (n, J).
        """
        smoothing = np.full(position.shape[1], SPEED_SMOOTHING)
        derived = self.timeline.live_derivative(position, smoothing, angles=True)
        return self.timeline.speed_noise(np.where(self.from_position, derived, self.velocity))


def recover_motion(log: JointLog, *, prefer_reference: bool = False, align: bool = True) -> Motion:
    """Recover a log's velocity and acceleration.

    The logged velocity is used unless it disagrees with position, in which case the derivative
    of position replaces it.

    Args:
        log: The log, with n rows and J joints.
        prefer_reference: Use the logged reference velocity, in the rows that have one.
        align: Remove any small delay between the logged velocity and position.

    Raises:
        InputError: The log's time or position is in the wrong unit, or its rows are too far apart.
    """
    log = replace(log, time=log.time.copy())
    log.time[log.valid] = without_bursts(log.time[log.valid])
    timeline = Timeline(log.time, [rows for rows in log.stretches() if len(rows) > 1])
    position = np.array(log.position)
    for rows in timeline.segments:
        position[rows] = np.unwrap(position[rows], axis=0)
    velocity = timeline.smooth(position, tuned.DIFFERENCING_WINDOW, derivative=1)

    faults = velocity_faults(log, timeline.segments, velocity)
    notes = [
        f"{name}: logged velocity {fault}, so speed is taken from position."
        for name, fault in faults.items()
    ]
    from_position = np.isin(log.joints, list(faults))
    logged = np.where(log.valid[:, None] & ~from_position, log.velocity, np.nan)
    if align and (delays := _velocity_delays(timeline, logged, velocity)).any():
        # A velocity that is very late has been filtered, so a fine encoder gives a better one.
        finer = timeline.speed_noise(velocity) < timeline.speed_noise(logged)
        slope = timeline.smooth(logged, tuned.ACCELERATION_WINDOW, derivative=1)
        logged += delays * np.nan_to_num(slope)  # Unlike interpolation, this keeps the noise.
        logged[:, finer & (abs(delays) > tuned.LONG_VELOCITY_DELAY)] = np.nan
        notes.append(
            f"The logged velocity of {listed(compress(log.joints, delays))} is "
            f"{describe_delay(np.median(delays[delays != 0]))} position. That delay was removed."
        )
    np.copyto(velocity, logged, where=np.isfinite(logged))
    if prefer_reference:
        known = log.valid[:, None] & np.isfinite(log.reference_velocity)
        np.copyto(velocity, log.reference_velocity, where=known)
    smooth = timeline.smooth(velocity, tuned.SPEED_WINDOW)
    acceleration = timeline.smooth(velocity, tuned.ACCELERATION_WINDOW, derivative=1)
    return Motion(timeline, velocity, smooth, acceleration, from_position, tuple(notes))


def robust_deviation(errors: Floats) -> Floats:
    """Return each column's standard deviation about zero, ignoring outliers and NaN.

    A column of the (n, J) `errors` that is all NaN gives 0.
    """
    known = (abs(column[np.isfinite(column)]) for column in errors.T)
    return np.array([1.4826 * np.median(one) if len(one) else 0.0 for one in known])


def _velocity_delays(timeline: Timeline, logged: Floats, derived: Floats) -> Floats:
    """Return how many seconds each joint's logged velocity lags the derivative of its position.

    `logged` and `derived` are those two signals, each of shape (n, J). No clear delay gives 0.
    """
    logged, derived = (timeline.smooth(one, tuned.SPEED_WINDOW) for one in (logged, derived))
    derived[abs(derived) <= SLOW_SPEED] = np.nan
    acceleration = np.full(derived.shape, np.nan)
    for rows in timeline.segments:
        acceleration[rows] = np.gradient(derived[rows], timeline.time[rows], axis=0)
    return np.array(list(map(velocity_delay, logged.T, derived.T, acceleration.T)))
