"""The delay between a log's effort and its motion."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from localfit_ros.arrays import Floats, projected_out, stride
from localfit_ros.friction.couplings import no_couplings
from localfit_ros.friction.curves import POSITION, VELOCITY
from localfit_ros.friction.fitting.delays import LEAST_DELAY
from localfit_ros.friction.fitting.identification.columns import joint_columns
from localfit_ros.friction.fitting.samples import TrainingData
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.logs import JointLog

_PROBE = 0.025  # Seconds by which effort is moved each way, to see which way fits better.
_LONGEST = 0.06  # Seconds. A parabola is no guide to a longer delay.
_LEAST_GAIN = 1.1  # The squared error with the delay, over that without it.
_MOST_ROWS, _FEWEST_ROWS = 2000, 200


def effort_delay(training_data: TrainingData, body: RigidBody | None) -> float:
    """Estimate how far the logged effort is behind the motion, as one delay for all joints.

    It is measured on the two joints whose rigid-body torque changes fastest, and they must agree.

    Args:
        training_data: The rows in which the arm moves.
        body: The URDF's dynamics, or None if the logs have the model torque.

    Returns:
        The delay in seconds, which is negative if effort is early, and 0 if there is no clear one.
    """
    samples, effort = training_data.samples, training_data.effort
    if len(effort) < _FEWEST_ROWS or not (period := np.median(np.diff(samples.time))) > 0:
        return 0.0
    step, model = max(round(_PROBE / period), 1), effort - samples.residual
    change = np.nansum((model[step:] - model[:-step]) ** 2, axis=0)
    joints = [joint for joint in np.argsort(-change)[:2].tolist() if change[joint] > 0]
    found = [_best_shift(training_data, body, joint, step, float(period)) for joint in joints]
    delays, gains = np.transpose(found or [(0.0, 1.0)])
    delay = float(delays.mean())
    clear = np.ptp(delays) < abs(delay) / 2 and gains.max() > _LEAST_GAIN
    return delay if clear and LEAST_DELAY <= abs(delay) <= _LONGEST else 0.0


def _best_shift(
    training_data: TrainingData, body: RigidBody | None, joint: int, step: int, period: float
) -> tuple[float, float]:
    """One joint's delay in seconds, and how many times smaller its squared error is without it.

    Effort is moved by `step` rows each way, and explained by any masses and friction. The squared
    error is a parabola in the shift. Reversals are left out, because friction itself reverses late.
    """
    samples, effort = training_data.samples, training_data.effort[:, joint]
    direction = np.sign(samples.signals[:, VELOCITY, joint]) * np.isfinite(effort)
    direction[1:][abs(np.diff(samples.time) - period) > period] = 0  # A gap ends a stroke too.
    steady = abs(uniform_filter1d(direction, 8 * step + 1, mode="constant")) > 1 - 1e-6
    rows = np.flatnonzero(steady)[stride(steady.sum(), _MOST_ROWS)]
    if len(rows) < _FEWEST_ROWS:
        return 0.0, 1.0

    own = samples.rows(rows)
    rigid: Floats = effort[rows] - own.residual[:, joint]
    if body is not None:
        motion = own.signals[:, POSITION], own.signals[:, VELOCITY], own.acceleration
        rigid = body.regressors(*motion)[:, joint].reshape(len(rows), -1)
    friction = joint_columns(own, joint, no_couplings(), has_bodies=True).values
    smooth = uniform_filter1d(np.nan_to_num(effort), 2 * (step // 2) + 1)
    shifts = np.array([-step, 0, step])
    left = projected_out(np.column_stack([rigid, friction]), smooth[rows[:, None] + shifts])
    parabola = np.polyfit(shifts * period, (left**2).mean(axis=0), 2)
    if parabola[0] <= 0:
        return 0.0, 1.0
    delay = float(-parabola[1] / (2 * parabola[0]))
    return delay, float(parabola[2] / max(np.polyval(parabola, delay), 1e-12))


def with_earlier_effort(log: JointLog, delay: float) -> JointLog:
    """The log with its effort moved earlier by `delay` seconds."""
    if not delay:
        return log
    effort = np.array(log.effort)
    for rows in log.stretches():
        time = log.time[rows]
        effort[rows] = np.transpose([np.interp(time + delay, time, one) for one in effort[rows].T])
    return replace(log, effort=effort)
