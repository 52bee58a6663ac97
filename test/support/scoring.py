"""The published ways to score friction, kept apart from the product's own."""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.signal import butter, filtfilt, savgol_filter


class Scored(NamedTuple):
    """A log's motion, and its residual torque where that counts. All are (n, J)."""

    position: np.ndarray
    velocity: np.ndarray
    acceleration: np.ndarray
    target: np.ma.MaskedArray

    def nmse(self, correction, rows=slice(None)):
        """Squared error over the target's variance, averaged over joints."""
        target = self.target[rows]
        return float((((target - correction[rows]) ** 2).mean(axis=0) / target.var(axis=0)).mean())

    def rms(self, correction):
        """In N m, averaged over joints."""
        return float(np.sqrt(((self.target - correction) ** 2).mean(axis=0)).mean())


def from_velocity(body, log):
    """The UR10e's way: logged speed, and its Savitzky-Golay derivative."""
    step = np.median(np.diff(log.time))
    acceleration = savgol_filter(log.velocity, 21, 2, deriv=1, delta=step, axis=0)
    return _scored(body, log, log.velocity, acceleration, 0.0)


def from_position(body, log, cutoff=10):
    """The other arms' way: position filtered at `cutoff` Hz, and 0.1 s cut from each end."""
    even, step = np.linspace(log.time[0], log.time[-1], len(log), retstep=True)
    position = make_interp_spline(log.time, np.unwrap(log.position, axis=0), k=1)(even)
    smooth = filtfilt(*butter(4, cutoff, fs=1 / step), position, axis=0)
    velocity = np.gradient(smooth, step, axis=0)
    motion = velocity, np.gradient(velocity, step, axis=0)
    return _scored(
        body, log, *(make_interp_spline(even, one, k=1)(log.time) for one in motion), 0.1
    )


def nmse(model, log, correction, rows=slice(None)):
    return from_velocity(model.rigid_body(), log.select(model.joints)).nmse(correction, rows)


def _scored(body, log, velocity, acceleration, cut):
    torque = body.torques(log.position, velocity, acceleration) if body else log.model_effort
    ends = np.minimum(log.time - log.time[0], log.time[-1] - log.time) < cut
    ignored = (abs(velocity) <= 0.02) | ends[:, None] | np.isnan(log.effort)
    target = np.ma.array(np.nan_to_num(log.effort - torque), mask=ignored)
    return Scored(log.position, velocity, acceleration, target)
