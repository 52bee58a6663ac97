"""Updates a grasp's prior success probability with its past attempts, and corrects it for drift.

A grasp's success rate may have changed between any two of its attempts, or never. The estimate is
the mean over all those possibilities, each weighted by how well it explains the attempts. So one
slip in a good history counts for little, and a run of slips outweighs any history.
"""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats, Ints, Structs
from localfit_ros.compiled import compiled
from localfit_ros.grasp.query import constants as tuned


class Score(NamedTuple):
    """A grasp's success probability, its uncertainty, and the weights of its prior and attempts."""

    probability: float
    rate: float  # The probability before calibration.
    uncertainty: float  # The standard deviation of the grasp's hold rate.
    attempted: bool  # Whether this grasp, or ones much like it, have been attempted.
    prior_share: float  # The prior's weight in the probability, from 0 to 1.
    shares: Floats  # Each attempt's weight in it.


@compiled
def score_grasp(
    prior: float, attempts: Structs, rows: Ints, weights: Floats, changed: int, factor: float
) -> Score:
    """Update a grasp's prior success probability with its past attempts, and lower it for drift.

    Drift means that grasps on this object, or in the whole workcell, have lately failed more often
    than expected.

    Args:
        prior: The success probability that other grasps and objects predict.
        attempts: All the `Attempt` records of a `History`.
        rows: The indices of the attempts of this grasp and of similar grasps, newest first, with
            shape (n,).
        weights: How much each of those counts, from 0 to 1, with shape (n,). It is overwritten.
        changed: The index of the attempt at which the object's success rate last dropped suddenly,
            or 0 if it never has. All older attempts together count as one.
        factor: The ratio of actual to expected successes during the drift, or 1 if there is none.
    """
    prior = tuned.LEAST_PROBABILITY + (1 - 2 * tuned.LEAST_PROBABILITY) * prior
    if not len(rows):
        deviation = math.sqrt(prior * (1 - prior) / (tuned.PRIOR_ATTEMPTS + 1))
        return Score(factor * prior, prior, deviation, False, 1.0, weights)
    expected, outdated = prior, np.sum(rows < changed)
    for place in range(len(rows) - 1, -1, -1):
        weights[place] /= outdated if rows[place] < changed else 1.0
        expected += weights[place] * (attempts[rows[place]]["expected"] - expected)
    rate, variance, prior_share, shares = hold_rate(prior, attempts, rows, weights)
    # The factor is relative to what the drift tests expected of this grasp. If its own attempts
    # have already brought it below that, it is not lowered a second time.
    probability = min(rate, factor * max(rate, expected))
    attempted = bool(weights.sum() >= tuned.MOSTLY)
    return Score(probability, rate, math.sqrt(variance), attempted, prior_share, shares)


@compiled
def hold_rate(
    prior: float, attempts: Structs, rows: Ints, weights: Floats
) -> tuple[float, float, float, Floats]:
    """Estimate a grasp's current success rate from its attempts, allowing for one change of rate.

    The estimate averages over every possible change point, and over there being no change.

    Args:
        prior: The success probability before any attempt.
        attempts: All the `Attempt` records of a `History`.
        rows: The indices of the attempts to use, newest first, with shape (n,).
        weights: How much each of those counts, from 0 to 1, with shape (n,).

    Returns:
        The rate's posterior mean, its variance, the prior's weight in the mean, and each attempt's
        weight in the mean, with shape (n,).
    """
    count = len(rows)
    # Entry i is for a change just before the newest i attempts, and entry `count` for no change.
    odds, rates, sizes = np.ones((3, count + 1))
    holds, size, likelihood = tuned.PRIOR_ATTEMPTS * prior, tuned.PRIOR_ATTEMPTS, 1.0
    for place in range(count - 1, -1, -1):
        held, weight = attempts[rows[place]]["held"], weights[place]
        likelihood *= _likelihood(held, holds / size, weight)
        holds, size, odds[place] = holds + weight * held, size + weight, likelihood
    odds[count], rates[count], sizes[count] = likelihood, holds / size, size

    size, likelihood = tuned.PRIOR_ATTEMPTS, 1.0
    holds = size * tuned.RATE_AFTER_CHANGE
    for place in range(count):
        attempt, weight = attempts[rows[place]], weights[place]
        ordered = place > 0 and attempt["moment"] != attempts[rows[place - 1]]["moment"]
        odds[place] *= likelihood * tuned.CHANGE_PROBABILITY * ordered
        rates[place], sizes[place] = holds / size, size
        likelihood *= _likelihood(attempt["held"], holds / size, weight)
        holds, size = holds + weight * attempt["held"], size + weight

    mean = square = share = 0.0
    total, shares = odds.sum(), np.empty(count)
    for place in range(count, -1, -1):
        probability, rate = odds[place] / total, rates[place]
        mean += probability * rate
        square += probability * (rate**2 + rate * (1 - rate) / (sizes[place] + 1))
        if place < count:
            shares[place] = share * weights[place]
        share += probability / sizes[place]
    return mean, square - mean**2, odds[count] / total * tuned.PRIOR_ATTEMPTS / sizes[count], shares


@compiled
def _likelihood(held: bool, rate: float, weight: float) -> float:
    """Return the likelihood of one attempt's outcome, `held`, given the success rate `rate`.

    The result tends to 0.5 as the attempt's `weight` falls from 1 to 0. The weight is also reduced
    slightly, which keeps the likelihood above zero. One failure then cannot rule out a success rate
    near 1.
    """
    weight *= 1 - 2 * tuned.LEAST_PROBABILITY
    return weight * (rate if held else 1 - rate) + (1 - weight) / 2
