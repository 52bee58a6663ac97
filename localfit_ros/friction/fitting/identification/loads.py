"""Logs in which the arm picks things up: which rows have the lightest load.

Masses that were fitted to two loads at once are right for neither, nor for their mean.
"""

import numpy as np
from scipy.ndimage import maximum_filter1d

from localfit_ros.arrays import Flags, Floats, Ints, stride
from localfit_ros.errors import InputError
from localfit_ros.friction.couplings import no_couplings
from localfit_ros.friction.curves import POSITION, VELOCITY
from localfit_ros.friction.fitting.identification.regression import Regression
from localfit_ros.friction.fitting.identification.shared_terms import shared_terms
from localfit_ros.friction.fitting.samples import Samples
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.robot.inertia import about_centre, parameters_of

_WINDOW = 1.0  # Seconds in which the load is taken to be one mass.
_MOST_ROWS, _ROWS_PER_WINDOW, _ROUNDS = 12_000, 10, 15
_LEAST_GAIN = 1.6  # A mass for each window must divide the mean error of two joints by this.
_MATERIAL = 0.3  # Of a joint's friction: the least swing in weight that matters.
_FEWEST = 0.15  # The share of the rows that must be left.


def lightest_load(body: RigidBody, samples: Samples) -> tuple[Flags, str]:
    """The rows to fit, and a note if that is not all of them."""
    kept, windows, found = np.ones(len(samples.run), dtype=bool), _windows(samples), ""
    while (masses := _changing_masses(body, samples.rows(kept))) is not None:
        light, heavy = _two_loads(masses)
        found = found or f"The arm's load changes by about {heavy - light:.2g} kg within the logs"
        loaded = np.bincount(windows[kept], masses >= (light + heavy) / 2, windows[-1] + 1) > 0
        kept &= ~maximum_filter1d(loaded, 3)[windows]  # The part may come or go in the next one.
        if kept.mean() < _FEWEST:
            raise InputError(f"{found}: record with one load throughout, and with nothing touched.")
    return (
        kept,
        found and f"{found}. Only the {kept.mean():.0%} of rows with the lightest were fitted.",
    )


def _two_loads(masses: Floats) -> tuple[float, float]:
    """The means of the two groups that these fall into best."""
    ordered, counts = np.sort(masses), np.arange(1, len(masses))
    below = np.cumsum(ordered)[:-1] / counts
    above = (ordered.sum() - below * counts) / counts[::-1]
    split = (counts * counts[::-1] * (above - below) ** 2).argmax()
    return float(below[split]), float(above[split])


def _changing_masses(body: RigidBody, samples: Samples) -> Floats | None:
    """The load at each row, in kg from any zero, if one that changes explains far more."""
    windows = _windows(samples)
    chosen = stride(len(windows), min(_ROWS_PER_WINDOW * (windows[-1] + 1), _MOST_ROWS))
    rows, own, parameters = samples.rows(chosen), windows[chosen], body.parameters()
    whole = body.regressors(rows.signals[:, POSITION], rows.signals[:, VELOCITY], rows.acceleration)
    point = np.append(about_centre(parameters[body.tip])[1], 1.0)
    unit = whole[:, :, body.tip] @ parameters_of(np.outer(point, point))
    regression = Regression(rows, shared_terms(body, rows), no_couplings())
    if not regression.joints:
        return None

    # The masses and the rest are fitted in turn.
    steady = errors = regression.errors(regression.solve().mean)
    known, masses = np.isfinite(steady), np.zeros(windows[-1] + 1)
    usual = np.array([regression.noise.get(joint, np.inf) for joint in range(unit.shape[1])])
    # The wrist counts for less than its noise suggests, as it mostly shows the centre.
    weighted = np.where(known, unit / usual, 0.0)
    sizes = np.bincount(own, (weighted * unit).sum(axis=1), len(masses))
    for _ in range(_ROUNDS):
        pulls = np.bincount(own, (weighted * np.nan_to_num(errors)).sum(axis=1), len(masses))
        masses = pulls / (sizes + 0.01 * sizes.mean() + 1e-12)
        weight = unit * masses[own, None]
        errors = regression.errors(regression.solve(less=weight).mean)

    def mean_size(torque: Floats) -> Floats:
        return np.asarray(np.where(known, abs(torque), 0).sum(axis=0) / (known.sum(axis=0) + 1))

    friction = abs(np.nan_to_num(np.sign(rows.signals[:, VELOCITY]) * rows.residual).sum(axis=0))
    gained = mean_size(steady) > _LEAST_GAIN * mean_size(errors - weight)
    material = 2 * mean_size(weight) > _MATERIAL * friction / (known.sum(axis=0) + 1)
    if gained.sum() < 2 or not (gained & material).any():
        return None
    return np.asarray(np.interp(windows, np.unique(own), masses[np.unique(own)]))


def _windows(samples: Samples) -> Ints:
    """A number for each row, which rises with each WINDOW and with each log."""
    ticks = np.column_stack([samples.run, samples.time // _WINDOW])
    return np.cumsum(np.append(False, np.diff(ticks, axis=0).any(axis=1)), dtype=int)
