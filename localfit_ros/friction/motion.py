"""Clean speeds and accelerations from a raw log."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import correlate, savgol_filter

from localfit_ros.arrays import Flags, Floats
from localfit_ros.friction.acceleration import causal_acceleration
from localfit_ros.logs import JointLog

MOVING = 0.02  # rad/s. Scores count only the rows that are faster than this.

_SMOOTHING = 0.2  # Seconds in the window that smooths speed.
_ACCELERATING = 0.1  # Seconds. Any longer, and the lurch of breaking free passes for friction.
_DIFFERENCING = 0.06  # Seconds in the window that gives speed from position.
_LEAST_LAG, _MOST_LAG = 0.03, 0.5


@dataclass(frozen=True)
class Motion:
    """A log's motion, row for row. Arrays are (n, joints), and NaN in rows that cannot be used."""

    velocity: Floats
    smooth_velocity: Floats
    acceleration: Floats  # Centred on each row, so only for use after the fact.
    causal_acceleration: Floats
    period: float
    notes: tuple[str, ...]

    def noise(self) -> Floats:
        """Each joint's velocity noise: a standard deviation, measured while it moves."""
        noise = np.zeros(self.velocity.shape[1])
        for joint, smooth in enumerate(self.smooth_velocity.T):
            moving = abs(smooth) > MOVING
            if moving.any():
                noise[joint] = 1.4826 * np.median(abs(self.velocity[:, joint] - smooth)[moving])
        return noise


def recover_motion(log: JointLog, *, prefer_reference: bool = False) -> Motion:
    """Use the logged speed, unless it is missing or late: then position's derivative."""
    velocity, smooth, centred, causal = np.full((4, *log.position.shape), np.nan)
    stretches = [rows for rows in log.stretches() if len(rows) > 1]
    for rows in stretches:
        velocity[rows] = _smoothed(log.time[rows], log.position[rows], _DIFFERENCING, 1)

    steps = np.concatenate([np.diff(log.time[rows]) for rows in stretches] or [np.array([0.01])])
    period = float(np.median(steps))
    notes = []
    for joint, name in enumerate(log.joints):
        logged, derived = np.where(log.valid, log.velocity[:, joint], np.nan), velocity[:, joint]
        if fault := _velocity_fault(logged, derived, period):
            notes.append(f"{name}: logged velocity {fault}, so speed is taken from position.")
        else:
            np.copyto(derived, logged, where=np.isfinite(logged))
    if prefer_reference:
        known = log.valid[:, None] & np.isfinite(log.reference_velocity)
        np.copyto(velocity, log.reference_velocity, where=known)

    causal[log.valid] = 0.0
    for rows in stretches:
        time, speeds = log.time[rows], velocity[rows]
        smooth[rows] = _smoothed(time, speeds, _SMOOTHING, 0)
        centred[rows] = _smoothed(time, speeds, _ACCELERATING, 1)
        causal[rows] = causal_acceleration(time, speeds)
    return Motion(velocity, smooth, centred, causal, period, tuple(notes))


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


def _velocity_fault(logged: Floats, derived: Floats, period: float) -> str | None:
    """What is wrong with a joint's logged velocity, judged against its position."""
    moving = abs(derived) > MOVING
    if moving.sum() * period < 1:
        return None
    logged, derived = np.nan_to_num(logged), np.nan_to_num(derived)
    if not logged.any():
        return "is missing"
    # A single spike, such as a wrapped angle, must not outweigh the motion.
    reach = np.quantile(abs(derived[moving]), 0.99)
    overlap = correlate(logged, np.clip(derived, -reach, reach), method="fft")
    lag = int(overlap[len(logged) - 1 :][: round(_MOST_LAG / period) + 1].argmax()) * period
    if lag > max(_LEAST_LAG, 2 * period):
        return f"lags position by {lag:.2f} s"
    ratio = float(np.median(logged[moving] / derived[moving]))
    return None if 0.5 < ratio < 2 else f"is {ratio:.3g} times the rate of change of position"
