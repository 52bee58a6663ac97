"""The compiled loops of LWPR, which learn one sample or answer one query."""

import math

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled
from localfit_ros.learn.lwpr.slopes import update_pls, update_ridge
from localfit_ros.learn.lwpr.state import FieldArrays, LwprSettings

NO_CHANGE, UNCOVERED = -1, -2
LARGEST = 1e100  # A target beyond this is skipped like NaN, since its square could overflow.

_CUTOFF = 0.001  # The activation below which a field neither learns nor answers.
_COVERED = 0.2  # A sample that activates no field this much gets a field of its own.
_OVERLAP = 0.9  # If one sample activates two fields this much, the narrower one is removed.
_WIDEST = 4.0  # The largest that a field can grow, in initial widths.
_MOST_LEARNERS = 32  # At most this many fields learn a sample, which bounds an update's time.
_RECENCY = 3.0  # Errors are averaged this much faster than samples, as early ones are out of date.
_MOST_SURPRISE = 10.0  # Limits how far one outlier can shrink a field.
_CONVERGED = 10.0  # The total sample weight that a field needs before its size adapts.
_MOST_FADED = 0.1  # The ridge is topped up once forgetting has removed this share of it.


@compiled
def learn(
    state: FieldArrays, settings: LwprSettings, x: Floats, y: Floats, activations: Floats
) -> int:
    """Update an LWPR model with one sample, adapting the slopes and widths of nearby fields.

    Args:
        state: The model's receptive fields (local linear models), which are changed in place.
        settings: The model's hyperparameters.
        x: The sample's inputs, shape (d,).
        y: The sample's outputs, shape (c,).
        activations: Has one element for each field in use, and receives that field's Gaussian
            weight at `x`.

    Returns:
        UNCOVERED if the caller should create a new field at `x`, the index of a field that the
        caller should remove because it overlaps another, or else NO_CHANGE.
    """
    scratch, least = np.empty((2, len(x))), _CUTOFF
    _activate(state.centre, state.precision, x, activations)
    while np.sum(activations >= least) > _MOST_LEARNERS:
        least *= 1.25
    outcome, central, initial = UNCOVERED, -1, settings.width**-2
    for k, w in enumerate(activations):
        surprise = update_field(state, settings, k, x, y, w, scratch) if w >= least else math.nan
        # Take one step of gradient descent on log(precision). The field shrinks along inputs where
        # its error is high, and the penalty on narrow fields widens it everywhere else.
        for j in range(0 if math.isnan(surprise) else len(x)):
            precision = state.precision[k, j]
            sensitivity = 0.5 * w * precision * (x[j] - state.centre[k, j]) ** 2
            penalty = settings.width_penalty * precision / initial
            precision *= math.exp(settings.width_rate * sensitivity * (surprise - penalty))
            state.precision[k, j] = max(precision, initial / _WIDEST**2)
        if w > _COVERED and outcome == UNCOVERED:
            outcome = NO_CHANGE
        if w > _OVERLAP:
            if central >= 0:
                narrower = state.precision[k].sum() > state.precision[central].sum()
                outcome = k if narrower else central
            central = k
    return outcome


@compiled
def update_field(
    state: FieldArrays,
    settings: LwprSettings,
    k: int,
    x: Floats,
    y: Floats,
    w: float,
    scratch: Floats,
) -> float:
    """Update the local linear models of receptive field `k` with the sample (`x`, `y`).

    A receptive field is a Gaussian region of the input space, with one linear model for each
    output. `w` is the field's Gaussian weight at `x`, and `scratch` is work space of shape (2, d).

    Returns:
        The field's "surprise", which is the ratio of its squared error on this sample to its mean
        squared error, minus 1. It is averaged over the outputs, and is NaN while the field has seen
        too few samples to have an error estimate.
    """
    # Forgetting goes by activation, so a field keeps what it knows while samples land elsewhere.
    keep = settings.forgetting**w
    ridge = settings.ridge * settings.width**2
    offset, spare = scratch[0], scratch[1]
    surprise, judged = 0.0, 0
    for o in range(len(y)):
        if not abs(y[o]) < LARGEST:
            continue
        earlier = keep * state.weight[k, o]
        total = state.weight[k, o] = earlier + w
        share, rate = w / total, min(1.0, _RECENCY * w / total)
        slope, converged = state.slope[k, o], total > _CONVERGED
        miss = rise = y[o] - state.output_mean[k, o]
        state.output_mean[k, o] += share * rise
        for j in range(len(x)):
            offset[j] = x[j] - state.input_mean[k, o, j]
            state.input_mean[k, o, j] += share * offset[j]
            miss -= slope[j] * offset[j]

        weight = share * earlier  # Welford's weight, for offsets from the means before they moved.
        if state.faded.size:
            inverse = state.inverse[k, o]
            leverage = update_ridge(inverse, slope, offset, rise, weight, keep, spare)
            faded = state.faded[k, o] = 1 - keep * (1 - state.faded[k, o])
            # Forgetting erodes the ridge too, so the slope would go wild along constant inputs.
            # One artificial zero-slope sample along each input restores the ridge.
            for j in range(len(x) if faded >= _MOST_FADED else 0):
                offset[:] = state.faded[k, o] = 0.0
                offset[j] = 1.0
                update_ridge(inverse, slope, offset, 0.0, faded * ridge, 1.0, spare)
        else:
            weights = weight, keep, rate
            leverage = update_pls(state, (k, o), offset, rise, weights, ridge, converged)

        # Far from the mean even a correct line misses by more, which is no reason to shrink.
        noise = miss**2 / (1 + leverage)
        if converged and state.noise[k, o] > 0:
            surprise += min(noise / state.noise[k, o] - 1, _MOST_SURPRISE)
            judged += 1
        state.error[k, o] += rate * (miss**2 - state.error[k, o])
        state.noise[k, o] += rate * (noise - state.noise[k, o])
    return surprise / judged if judged else math.nan


@compiled
def predict_one(state: FieldArrays, count: int, x: Floats, mean: Floats, sigma: Floats) -> float:
    """Predict an LWPR model's outputs at `x`, as a weighted mean of its local linear models.

    Args:
        state: The model's receptive fields.
        count: The number of fields in use.
        x: The query, shape (d,).
        mean: Receives the prediction, shape (c,). It must start as zeros.
        sigma: Receives the prediction's standard deviation, shape (c,). It must start as zeros.

    Returns:
        The largest Gaussian weight that any field gives `x`, from 0 to 1.
    """
    activations, total, coverage = np.empty(count), np.zeros(len(mean)), 0.0
    _activate(state.centre, state.precision, x, activations)
    for k, activation in enumerate(activations):
        coverage = max(coverage, activation)
        for o in range(len(mean) if activation else 0):
            value = state.output_mean[k, o]
            for j in range(len(x)):
                value += state.slope[k, o, j] * (x[j] - state.input_mean[k, o, j])
            # A field's share grows from zero, both at its edge and when it is new.
            share = (activation - _CUTOFF) * state.weight[k, o] / (state.weight[k, o] + 1)
            total[o] += share
            mean[o] += share * value
            sigma[o] += share * (value**2 + state.error[k, o])
    for o in range(len(mean)):
        average = mean[o] / total[o]
        mean[o] /= total[o] + _CUTOFF  # The mean fades smoothly to 0 at the edge of the last field.
        variance = max(sigma[o] / total[o] - average**2, 0.0) + (average - mean[o]) ** 2
        sigma[o] = math.sqrt(variance) if total[o] else math.inf
    return coverage


@compiled
def _activate(centre: Floats, precision: Floats, x: Floats, activations: Floats) -> None:
    """Write each receptive field's Gaussian weight at the point `x` into `activations`.

    Each row of `centre` and `precision` gives one field's mean and inverse variances. A weight is 1
    at the field's centre, and weights below _CUTOFF are set to 0.
    """
    reach = -2 * math.log(_CUTOFF)
    for k in range(len(activations)):
        squared = 0.0
        for j in range(len(x)):
            squared += precision[k, j] * (x[j] - centre[k, j]) ** 2
        activations[k] = math.exp(-0.5 * squared) if squared < reach else 0.0
