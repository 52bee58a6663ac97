"""Small delays between a log's position, velocity and effort.

A delay of d changes a signal by -d times its rate of change. In gravity and inertial torque that
change looks like viscous friction of either sign, so delays are removed before anything is fitted.
"""

from collections.abc import Sequence

import numpy as np

from localfit_ros.arrays import Floats, Ints, projected_out, root_mean_square

LEAST_DELAY = 0.002  # Seconds. A shorter delay is left as it is.
_CLEAR = 0.5  # The RMS error that a delay must explain, over the error that it leaves.

_FEWEST_ROWS = 50
_ACCELERATION_QUANTILE = 0.95  # Rows beyond it are left out, as they may be glitches in position.


def velocity_delays(
    time: Floats, stretches: Sequence[Ints], logged: Floats, derived: Floats
) -> Floats:
    """Estimate how far each joint's logged velocity is behind its position.

    Args:
        time: (n,) times of a log's rows, in seconds.
        stretches: The row numbers of each unbroken part of the log.
        logged: (n, J) logged velocities in rad/s, smoothed.
        derived: (n, J) derivatives of position in rad/s, smoothed in the same way. They are NaN
            where a joint is at rest.

    Returns:
        (J,) delays in seconds, which are 0 where there is no clear one.
    """
    acceleration, delays = np.full(logged.shape, np.nan), np.zeros(logged.shape[1])
    for rows in stretches:
        acceleration[rows] = np.gradient(derived[rows], time[rows], axis=0)
    for joint, columns in enumerate(np.stack([derived, logged, acceleration]).T):
        known = columns[np.isfinite(columns).all(axis=1)]
        if len(known) >= _FEWEST_ROWS:
            known = known[abs(known[:, 2]) <= np.quantile(abs(known[:, 2]), _ACCELERATION_QUANTILE)]
            # The logged velocity may also be off by a factor, which must not pass for a delay.
            error, slope = projected_out(known[:, :1], known[:, 1:]).T
            delay = -(error @ slope) / (slope @ slope or np.inf)
            explained, left = map(root_mean_square, (delay * slope, error + delay * slope))
            delays[joint] = delay * (abs(delay) >= LEAST_DELAY and explained > _CLEAR * left)
    return delays


def describe_delay(delay: float) -> str:
    """A delay in seconds as words, such as `12 ms behind`."""
    return f"{abs(1e3 * delay):.0f} ms {'behind' if delay > 0 else 'ahead of'}"
