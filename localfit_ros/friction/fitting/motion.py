"""Clean speeds and accelerations from a raw log."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from scipy.signal import savgol_filter

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.friction.control.constants import SPEED_SMOOTHING
from localfit_ros.friction.control.derivatives import causal_derivative
from localfit_ros.friction.fitting.agreement import velocity_faults
from localfit_ros.friction.fitting.delays import describe_delay, velocity_delays
from localfit_ros.logs import JointLog
from localfit_ros.logs.timeline import without_bursts
from localfit_ros.named import listed

MOVING = 0.02  # rad/s. Scores count only the rows that are faster than this.

_SMOOTHING = 0.2  # Seconds in the window that smooths speed.
_ACCELERATING = 0.1  # Seconds. Any longer, and the lurch of breaking free passes for friction.
_LONG_DELAY = 0.01  # Seconds.
_DIFFERENCING = 0.06  # Seconds in the window that gives speed from position.


@dataclass(frozen=True)
class Motion:
    """A log's motion, row for row. Arrays are (n, joints), and NaN in rows that cannot be used."""

    velocity: Floats
    smooth_velocity: Floats
    acceleration: Floats  # Centred on each row, so only for use after the fact.
    time: Floats  # (n,): with bursts of stamps spread out.
    stretches: list[Ints]
    from_position: Flags  # (joints,): whose logged velocity could not be used.
    notes: tuple[str, ...]

    def noise(self) -> Floats:
        """Each joint's velocity noise: a standard deviation, measured while it moves."""
        return _noise(self.velocity, self.smooth_velocity)

    def causal_acceleration(self, smoothing: Floats) -> Floats:
        """Acceleration as a node has it, from the past, with these (J,) time constants."""
        causal = np.zeros(self.velocity.shape)
        for rows in self.stretches:
            causal[rows] = causal_derivative(self.time[rows], self.velocity[rows], smoothing)
        return causal


def recover_motion(log: JointLog, *, prefer_reference: bool = False, align: bool = True) -> Motion:
    """Recover a log's velocity and acceleration, in rad/s and rad/s².

    The logged velocity is used unless it disagrees with position, in which case the derivative
    of position replaces it.

    Args:
        log: The log, with n rows and J joints.
        prefer_reference: Use the logged reference velocity, in the rows that have one.
        align: Remove any small delay between the logged velocity and position.
    """
    log = _evenly_stamped(log)
    stretches, position = _stretches(log), np.array(log.position)
    for rows in stretches:
        position[rows] = np.unwrap(position[rows], axis=0)
    velocity = _smoothed(log, stretches, position, _DIFFERENCING, derivative=1)

    faults = velocity_faults(log, stretches, velocity)
    from_position = np.array([name in faults for name in log.joints])
    logged = np.where(log.valid[:, None] & ~from_position, log.velocity, np.nan)
    smooth_logged, smooth_derived = (
        _smoothed(log, stretches, speeds, _SMOOTHING) for speeds in (logged, velocity)
    )
    moving = np.where(abs(smooth_derived) > MOVING, smooth_derived, np.nan)
    delays = align * velocity_delays(log.time, stretches, smooth_logged, moving)
    if delays.any():  # To the first order, which leaves the velocity's noise as it was.
        slope = _smoothed(log, stretches, logged, _ACCELERATING, derivative=1)
        # A velocity that is this late has been filtered, so a fine encoder does better.
        replaced = (abs(delays) > _LONG_DELAY) & (
            _noise(velocity, moving) < _noise(logged, smooth_logged)
        )
        logged = np.where(replaced, np.nan, logged + delays * np.nan_to_num(slope))
    np.copyto(velocity, logged, where=np.isfinite(logged))
    if prefer_reference:
        known = log.valid[:, None] & np.isfinite(log.reference_velocity)
        np.copyto(velocity, log.reference_velocity, where=known)

    smooth = _smoothed(log, stretches, velocity, _SMOOTHING)
    centred = _smoothed(log, stretches, velocity, _ACCELERATING, derivative=1)
    notes = [
        f"{name}: logged velocity {fault}, so speed is taken from position."
        for name, fault in faults.items()
    ]
    if delays.any():
        notes.append(
            f"The logged velocity of {listed(compress(log.joints, delays))} is "
            f"{describe_delay(np.median(delays[delays != 0]))} position. That delay was removed."
        )
    return Motion(velocity, smooth, centred, log.time, stretches, from_position, tuple(notes))


def differencing_noise(log: JointLog) -> Floats:
    """Each joint's speed noise in a node that takes speed from position, and so from the past."""
    log = _evenly_stamped(log)
    stretches, speed = _stretches(log), np.full(log.position.shape, np.nan)
    smoothing = np.full(len(log.joints), SPEED_SMOOTHING)
    for rows in stretches:
        speed[rows] = causal_derivative(log.time[rows], log.position[rows], smoothing, True)
    return _noise(speed, _smoothed(log, stretches, speed, _SMOOTHING))


def _evenly_stamped(log: JointLog) -> JointLog:
    time = log.time.copy()
    time[log.valid] = without_bursts(time[log.valid])
    return replace(log, time=time)


def _stretches(log: JointLog) -> list[Ints]:
    return [rows for rows in log.stretches() if len(rows) > 1]


def _noise(velocity: Floats, smooth_velocity: Floats) -> Floats:
    noise = np.zeros(velocity.shape[1])
    for joint, smooth in enumerate(smooth_velocity.T):
        moving = abs(smooth) > MOVING
        if moving.any():
            noise[joint] = 1.4826 * np.median(abs(velocity[:, joint] - smooth)[moving])
    return noise


def _smoothed(
    log: JointLog, stretches: list[Ints], values: Floats, window: float, derivative: int = 0
) -> Floats:
    """(n, J) `values` or their derivative, smoothed over `window` seconds within each stretch."""
    result = np.full(values.shape, np.nan)
    for rows in stretches:
        result[rows] = _savitzky_golay(log.time[rows], values[rows], window, derivative)
    return result


def _savitzky_golay(time: Floats, values: Floats, window: float, derivative: int) -> Floats:
    """A Savitzky-Golay filter for uneven stamps: to an even grid, and back."""
    even, step = np.linspace(time[0], time[-1], len(time), retstep=True)
    length = max(5, 2 * round(window / step / 2) + 1)
    result = np.full(values.shape, np.nan)
    for joint, column in enumerate(values.T):
        known: Flags = np.isfinite(column)
        if known.sum() >= length:
            resampled = np.interp(even, time[known], column[known])
            filtered = savgol_filter(resampled, length, 2, deriv=derivative, delta=step)
            result[known, joint] = np.interp(time[known], even, filtered)
    return result
