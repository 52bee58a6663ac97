"""Finds and removes small delays between a log's position, velocity and effort.

A delay of d changes a signal by -d times its rate of change. In gravity and inertial torque that
change looks like viscous friction of either sign, so delays are removed before anything is fitted.
"""

from dataclasses import replace

import numpy as np

from localfit_ros.arrays import Floats, projected_out
from localfit_ros.friction.fitting import constants as tuned
from localfit_ros.logs import JointLog


def velocity_delay(logged: Floats, derived: Floats, acceleration: Floats) -> float:
    """Estimate how far one joint's logged velocity is behind its position.

    Args:
        logged: (n,) logged velocities in rad/s, smoothed.
        derived: (n,) derivatives of position in rad/s, smoothed alike, and NaN at rest.
        acceleration: (n,) derivatives of `derived`, in rad/s².

    Returns:
        The delay in seconds, or 0 if there is no clear one.
    """
    rows = np.isfinite(logged + derived + acceleration)
    if rows.sum() < tuned.MIN_ROWS:
        return 0.0
    # The largest accelerations are left out, because they may be glitches in position.
    rows &= abs(acceleration) <= np.quantile(abs(acceleration[rows]), 1 - tuned.GLITCH_SHARE)
    # The logged velocity may also be off by a factor, which must not be mistaken for a delay.
    error, slope = (projected_out(derived[rows, None], one[rows]) for one in (logged, acceleration))
    delay = float(-(error @ slope) / (slope @ slope or np.inf))
    clear = np.linalg.norm(error) > tuned.CLEARLY_BETTER * np.linalg.norm(error + delay * slope)
    return delay if clear and abs(delay) >= tuned.MIN_DELAY else 0.0


def with_earlier_effort(log: JointLog, delay: float) -> JointLog:
    """Return the log with its effort moved earlier by `delay` seconds."""
    if not delay:
        return log
    effort = np.array(log.effort)
    for rows in log.stretches():
        time = log.time[rows]
        effort[rows] = np.transpose([np.interp(time + delay, time, one) for one in effort[rows].T])
    return replace(log, effort=effort)


def describe_delay(delay: float) -> str:
    """Put a delay in seconds into words, such as `12 ms behind` or `5 ms ahead of`."""
    return f"{abs(1e3 * delay):.0f} ms {'behind' if delay > 0 else 'ahead of'}"
