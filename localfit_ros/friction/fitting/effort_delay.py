"""Estimates and removes the delay between the logged effort and the motion."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from localfit_ros.arrays import projected_out, stride
from localfit_ros.friction.curves import VELOCITY
from localfit_ros.friction.fitting import constants as tuned
from localfit_ros.friction.fitting.agreement import describe_delay, with_earlier_effort
from localfit_ros.friction.fitting.identification.terms import own_columns
from localfit_ros.friction.fitting.training_data import TrainingData, collect_training_data


def remove_effort_delay(data: TrainingData) -> TrainingData:
    """Return the training data with its effort aligned to the motion, and that delay stored in it.

    One delay is assumed for all joints. It is measured on the two joints whose rigid-body torque
    changes fastest, and it is removed only if those two agree.
    """
    samples = data.samples
    if len(samples.time) < tuned.MIN_ROWS or not (period := np.median(np.diff(samples.time))) > 0:
        return data
    step, model = max(round(tuned.DELAY_PROBE / period), 1), samples.effort - samples.residual
    change = np.nansum((model[step:] - model[:-step]) ** 2, axis=0)
    joints = [joint for joint in np.argsort(-change)[:2].tolist() if change[joint] > 0]
    found = [_best_shift(data, joint, step, float(period)) for joint in joints]
    delays, gains = np.transpose(found or [(0.0, 1.0)])
    delay = float(delays.mean())
    clear = np.ptp(delays) < abs(delay) / 2 and gains.max() > tuned.CLEARLY_BETTER
    if not (clear and tuned.MIN_DELAY <= abs(delay) <= tuned.MAX_EFFORT_DELAY):
        return data
    logs = [with_earlier_effort(log, delay) for log in data.logs]
    data = collect_training_data(logs, data.source, data.body)
    note = f"The logged effort is {describe_delay(delay)} the motion. That delay was removed."
    return data._replace(effort_delay=delay, notes=[note, *data.notes])


def _best_shift(data: TrainingData, joint: int, step: int, period: float) -> tuple[float, float]:
    """Estimate how far one joint's logged effort lags its motion.

    The effort is shifted by `step` rows, of `period` seconds each, in both directions. A model of
    masses and friction is fitted to the shifted and unshifted effort, and a parabola through the
    three squared errors has its minimum at the delay.

    Returns:
        The delay in seconds, and the factor by which removing that delay reduces the squared error.
    """
    samples, effort = data.samples, data.samples.effort[:, joint]
    # Rows near a reversal or a gap are left out, because friction itself reverses late.
    direction = np.sign(samples.signals[:, VELOCITY, joint]) * np.isfinite(effort)
    direction[1:][abs(np.diff(samples.time) - period) > period] = 0
    steady = abs(uniform_filter1d(direction, 8 * step + 1, mode="constant")) > 1 - 1e-6
    rows = np.flatnonzero(steady)[stride(steady.sum(), tuned.MAX_REGRESSION_ROWS)]
    unknowns = data.body.parameters.size if data.body else 0
    if len(rows) < 2 * (unknowns + tuned.MIN_ROWS):  # With fewer, any shift would fit.
        return 0.0, 1.0

    own = samples.rows(rows)
    rigid = own.regressors(data.body) if data.body else own.effort - own.residual
    design = np.column_stack([rigid[:, joint], own_columns(own, joint, has_bodies=True)[0]])
    smooth = uniform_filter1d(np.nan_to_num(effort), 2 * (step // 2) + 1)
    shifts = np.array([-step, 0, step])
    errors = projected_out(design, smooth[rows[:, None] + shifts])
    parabola = np.polyfit(shifts * period, (errors**2).mean(axis=0), 2)
    delay = float(-parabola[1] / (2 * parabola[0])) if parabola[0] > 0 else 0.0
    return delay, float(parabola[2] / max(np.polyval(parabola, delay), 1e-12))
