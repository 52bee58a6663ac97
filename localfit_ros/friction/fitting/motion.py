"""Clean speeds and accelerations from a raw log."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.signal import savgol_filter

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.friction.control.derivatives import SPEED_SMOOTHING, causal_derivative
from localfit_ros.friction.fitting.agreement import velocity_faults
from localfit_ros.logs import JointLog
from localfit_ros.logs.timeline import without_bursts

MOVING = 0.02  # rad/s. Scores count only the rows that are faster than this.

_SMOOTHING = 0.2  # Seconds in the window that smooths speed.
_ACCELERATING = 0.1  # Seconds. Any longer, and the lurch of breaking free passes for friction.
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


def recover_motion(log: JointLog, *, prefer_reference: bool = False) -> Motion:
    """Use the logged speed, unless it disagrees with position: then position's derivative."""
    log = _evenly_stamped(log)
    velocity, smooth, centred = np.full((3, *log.position.shape), np.nan)
    stretches = _stretches(log)
    for rows in stretches:
        position = np.unwrap(log.position[rows], axis=0)
        velocity[rows] = _smoothed(log.time[rows], position, _DIFFERENCING, 1)

    faults = velocity_faults(log, stretches, velocity)
    from_position = np.array([name in faults for name in log.joints])
    usable = log.valid[:, None] & ~from_position
    np.copyto(velocity, log.velocity, where=usable & np.isfinite(log.velocity))
    if prefer_reference:
        known = log.valid[:, None] & np.isfinite(log.reference_velocity)
        np.copyto(velocity, log.reference_velocity, where=known)

    for rows in stretches:
        time, speeds = log.time[rows], velocity[rows]
        smooth[rows] = _smoothed(time, speeds, _SMOOTHING, 0)
        centred[rows] = _smoothed(time, speeds, _ACCELERATING, 1)
    notes = tuple(
        f"{name}: logged velocity {fault}, so speed is taken from position."
        for name, fault in faults.items()
    )
    return Motion(velocity, smooth, centred, log.time, stretches, from_position, notes)


def differencing_noise(log: JointLog) -> Floats:
    """Each joint's speed noise in a node that takes speed from position, and so from the past."""
    log = _evenly_stamped(log)
    speed, smooth = np.full((2, *log.position.shape), np.nan)
    smoothing = np.full(len(log.joints), SPEED_SMOOTHING)
    for rows in _stretches(log):
        speed[rows] = causal_derivative(log.time[rows], log.position[rows], smoothing, True)
        smooth[rows] = _smoothed(log.time[rows], speed[rows], _SMOOTHING, 0)
    return _noise(speed, smooth)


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


def _smoothed(time: Floats, values: Floats, window: float, derivative: int) -> Floats:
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
