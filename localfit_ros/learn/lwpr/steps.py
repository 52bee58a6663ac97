"""The two things that the fields do together: learn a sample, and answer a query."""

import math

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled
from localfit_ros.learn.lwpr.kernels import COVERED, CUTOFF, activate, reshape
from localfit_ros.learn.lwpr.lines import teach
from localfit_ros.learn.lwpr.memory import Memory
from localfit_ros.learn.lwpr.settings import Settings

NO_CHANGE, UNCOVERED = -1, -2

_MOST_LEARNERS = 32  # Bounds the time of an update where many fields overlap.
_OVERLAP = 0.9  # Of two fields that one sample activates this much, one is enough.


@compiled
def learn(memory: Memory, settings: Settings, x: Floats, y: Floats, activations: Floats) -> int:
    """Teach one sample to as many fields as there are `activations`, and fill those in.

    Returns UNCOVERED if the sample needs a new field, a field to prune, or else NO_CHANGE.
    """
    room = np.empty((2, len(x)))
    activate(memory.centre, memory.precision, x, activations)
    least = _least_to_learn(activations)
    verdict, central = UNCOVERED, -1
    for k, w in enumerate(activations):
        if w >= least:
            surprise = teach(memory, settings, k, x, y, w, room)
            if not math.isnan(surprise):
                reshape(memory.centre[k], memory.precision[k], x, w, surprise, settings)
        if w > COVERED and verdict == UNCOVERED:
            verdict = NO_CHANGE
        if w > _OVERLAP:
            if central >= 0:
                narrower = memory.precision[k].sum() > memory.precision[central].sum()
                verdict = k if narrower else central
            central = k
    return verdict


@compiled
def answer(memory: Memory, count: int, x: Floats, mean: Floats, sigma: Floats) -> float:
    """Fill `mean` and `sigma`, (c,), from the first `count` fields. Returns the coverage."""
    activations, total = np.empty(count), np.zeros(len(mean))
    activate(memory.centre, memory.precision, x, activations)
    mean[:] = 0.0
    sigma[:] = 0.0
    coverage = 0.0
    for k in range(count):
        if activations[k] == 0:
            continue
        coverage = max(coverage, activations[k])
        for o in range(len(mean)):
            value = memory.output_mean[k, o]
            for j in range(len(x)):
                value += memory.slope[k, o, j] * (x[j] - memory.input_mean[k, o, j])
            # A field's say grows from nothing, both at its edge and at its birth.
            say = (activations[k] - CUTOFF) * memory.weight[k, o] / (memory.weight[k, o] + 1)
            total[o] += say
            mean[o] += say * value
            sigma[o] += say * (value**2 + memory.error[k, o])
    for o in range(len(mean)):
        if total[o] == 0:
            sigma[o] = math.inf
            continue
        average = mean[o] / total[o]
        mean[o] /= total[o] + CUTOFF  # It fades to 0 at the edge of the last field, with no step.
        variance = max(sigma[o] / total[o] - average**2, 0.0)
        sigma[o] = math.sqrt(variance + (average - mean[o]) ** 2)
    return coverage


@compiled
def _least_to_learn(activations: Floats) -> float:
    least = CUTOFF
    while True:
        learners = 0
        for w in activations:
            learners += w >= least
        if learners <= _MOST_LEARNERS:
            return least
        least *= 1.25
