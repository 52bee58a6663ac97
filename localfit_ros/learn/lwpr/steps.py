"""The two things that the fields do together: learn a sample, and answer a query."""

import math

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled
from localfit_ros.learn.lwpr.lines import update_field
from localfit_ros.learn.lwpr.settings import LwprSettings
from localfit_ros.learn.lwpr.state import FieldArrays

NO_CHANGE, UNCOVERED = -1, -2

_CUTOFF = 0.001  # The activation below which a field neither learns nor answers.
_COVERED = 0.2  # A sample that activates no field this much gets a field of its own.
_WIDEST = 4.0  # In initial widths.
_MOST_LEARNERS = 32  # Bounds the time of an update where many fields overlap.
_OVERLAP = 0.9  # Of two fields that one sample activates this much, one is enough.


@compiled
def learn(
    state: FieldArrays, settings: LwprSettings, x: Floats, y: Floats, activations: Floats
) -> int:
    """Teach one sample to as many fields as there are `activations`, and fill those in.

    Returns UNCOVERED if the sample needs a new field, a field to prune, or else NO_CHANGE.
    """
    scratch = np.empty((2, len(x)))
    _activate(state.centre, state.precision, x, activations)
    least = _least_to_learn(activations)
    outcome, central = UNCOVERED, -1
    for k, w in enumerate(activations):
        if w >= least:
            surprise = update_field(state, settings, k, x, y, w, scratch)
            if not math.isnan(surprise):
                _adapt_width(state.centre[k], state.precision[k], x, w, surprise, settings)
        if w > _COVERED and outcome == UNCOVERED:
            outcome = NO_CHANGE
        if w > _OVERLAP:
            if central >= 0:
                narrower = state.precision[k].sum() > state.precision[central].sum()
                outcome = k if narrower else central
            central = k
    return outcome


@compiled
def predict_one(state: FieldArrays, count: int, x: Floats, mean: Floats, sigma: Floats) -> float:
    """Fill `mean` and `sigma`, (c,), from the first `count` fields. Returns the coverage."""
    activations, total = np.empty(count), np.zeros(len(mean))
    _activate(state.centre, state.precision, x, activations)
    mean[:] = 0.0
    sigma[:] = 0.0
    coverage = 0.0
    for k in range(count):
        if activations[k] == 0:
            continue
        coverage = max(coverage, activations[k])
        for o in range(len(mean)):
            value = state.output_mean[k, o]
            for j in range(len(x)):
                value += state.slope[k, o, j] * (x[j] - state.input_mean[k, o, j])
            # A field's share grows from nothing, both at its edge and at its birth.
            share = (activations[k] - _CUTOFF) * state.weight[k, o] / (state.weight[k, o] + 1)
            total[o] += share
            mean[o] += share * value
            sigma[o] += share * (value**2 + state.error[k, o])
    for o in range(len(mean)):
        if total[o] == 0:
            sigma[o] = math.inf
            continue
        average = mean[o] / total[o]
        mean[o] /= total[o] + _CUTOFF  # It fades to 0 at the edge of the last field, with no step.
        variance = max(sigma[o] / total[o] - average**2, 0.0)
        sigma[o] = math.sqrt(variance + (average - mean[o]) ** 2)
    return coverage


@compiled
def _least_to_learn(activations: Floats) -> float:
    least = _CUTOFF
    while True:
        learners = 0
        for w in activations:
            learners += w >= least
        if learners <= _MOST_LEARNERS:
            return least
        least *= 1.25


@compiled
def _activate(centre: Floats, precision: Floats, x: Floats, activations: Floats) -> None:
    """Fill `activations` for the first so many fields: 1 at a centre, and 0 beyond the cutoff."""
    reach = -2 * math.log(_CUTOFF)
    for k in range(len(activations)):
        squared = 0.0
        for j in range(len(x)):
            squared += precision[k, j] * (x[j] - centre[k, j]) ** 2
        activations[k] = math.exp(-0.5 * squared) if squared < reach else 0.0


@compiled
def _adapt_width(
    centre: Floats, precision: Floats, x: Floats, w: float, surprise: float, settings: LwprSettings
) -> None:
    """One step down the gradient of a field's penalised error, in the log of its precision.

    `surprise` is the squared error at `x` over the field's usual one, less 1. The field draws
    back from where it does badly, and the penalty spreads it where it does no harm.
    """
    initial = settings.width**-2
    for j in range(len(x)):
        sensitivity = 0.5 * w * precision[j] * (x[j] - centre[j]) ** 2
        penalty = settings.width_penalty * precision[j] / initial
        precision[j] *= math.exp(settings.width_rate * sensitivity * (surprise - penalty))
        precision[j] = max(precision[j], initial / _WIDEST**2)
