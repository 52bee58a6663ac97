"""Detects a payload that changes within the logs, and keeps the rows with the lightest payload.

Link masses that were fitted to two payloads at once are right for neither, nor for their mean.
"""

from collections.abc import Sequence

import numpy as np
from scipy.cluster.vq import kmeans
from scipy.ndimage import maximum_filter1d

from localfit_ros.arrays import Floats, Ints, stride
from localfit_ros.errors import InputError
from localfit_ros.friction.couplings import no_couplings
from localfit_ros.friction.curves import VELOCITY
from localfit_ros.friction.fitting import constants as tuned
from localfit_ros.friction.fitting.checks import check_logs
from localfit_ros.friction.fitting.identification.regression import Regression
from localfit_ros.friction.fitting.identification.terms import shared_terms
from localfit_ros.friction.fitting.samples import Samples
from localfit_ros.friction.fitting.training_data import TrainingData
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.robot.inertia import about_centre, parameters_of


def keep_lightest_load(data: TrainingData, asked: Sequence[str]) -> TrainingData:
    """Keep only the samples that were recorded while the arm carried its lightest payload.

    Link masses cannot be fitted to logs in which the payload changes. The plausibility checks on
    the logs are run again on the samples that remain.

    Args:
        data: The training data, which is returned unchanged if the payload never changes.
        asked: The names of the joints that the user wants corrected.

    Raises:
        InputError: The payload changes so often that too few rows remain.
    """
    samples, found = data.usable(data.excluded), ""
    # The load is taken to be constant within each window, which is one second of one log.
    changes = np.diff([samples.run, np.floor(samples.time)], axis=1).any(axis=0)
    windows, kept = np.cumsum(np.append(0, changes)), np.ones(len(samples.run), dtype=bool)
    while data.body and len(masses := _masses(data.body, samples.rows(kept), windows[kept])):
        light, heavy = sorted(kmeans(masses, np.array([masses.min(), masses.max()]))[0])
        found = found or f"The arm's load changes by about {heavy - light:.2g} kg within the logs"
        loaded = np.bincount(windows[kept], masses >= (light + heavy) / 2, windows[-1] + 1) > 0
        kept &= ~maximum_filter1d(loaded, 3)[windows]  # A load may come or go in the next window.
        if kept.mean() < tuned.MIN_UNLOADED_SHARE:
            raise InputError(f"{found}: record with one load throughout, and with nothing touched.")
    if not found:
        return data
    data = check_logs(data.rows(kept), asked)
    warning = f"{found}. Only the {kept.mean():.0%} of rows with the lightest load were fitted."
    return data._replace(warnings=[warning, *data.warnings])


def _masses(body: RigidBody, samples: Samples, windows: Ints) -> Floats:
    """Estimate the payload's mass in each sample, in kg, up to an unknown constant offset.

    `windows` gives the number of each sample's time window, within which the payload is taken to be
    constant. The result is empty unless a changing payload fits much better than a constant one.
    """
    chosen = stride(len(windows), tuned.ROWS_PER_SECOND * len(np.unique(windows)))
    rows, (numbers, own) = samples.rows(chosen), np.unique(windows[chosen], return_inverse=True)
    payload = np.zeros_like(urdf := body.parameters)  # 1 kg at the last link's centre.
    point = np.append(about_centre(urdf[body.tip])[1], 1.0)
    payload[body.tip] = parameters_of(np.outer(point, point))
    regression = Regression(rows, shared_terms(body, rows), no_couplings())
    per_kg = regression.known * (rows.regressors(body) @ payload.ravel())

    # The windows' masses and the regression's unknowns are fitted in turn. The wrist counts for
    # less than its noise suggests, because it mostly shows where the load's centre is.
    steady = errors = np.nan_to_num(regression.errors(regression.solve().mean))
    sizes = np.bincount(own, (per_kg**2 / regression.noise).sum(axis=1))
    for _ in range(tuned.LOAD_ROUNDS):
        pulls = np.bincount(own, (per_kg * errors / regression.noise).sum(axis=1))
        masses = pulls / (sizes + 0.01 * sizes.mean() + 1e-12)
        weight = per_kg * masses[own, None]
        errors = np.nan_to_num(regression.errors(regression.solve(less=weight).mean))

    friction = abs(np.nansum(np.sign(rows.signals[:, VELOCITY]) * rows.residual, axis=0))
    gained = abs(steady).sum(axis=0) > tuned.MIN_LOAD_GAIN * abs(errors - weight).sum(axis=0)
    material = abs(weight).sum(axis=0) > tuned.MINOR_FRICTION * friction
    changing = gained.sum() > 1 and (gained & material).any()
    return np.interp(windows, numbers, masses) if changing else np.zeros(0)
