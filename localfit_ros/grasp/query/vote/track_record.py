"""What a grasp's own tries say of its next one, if the part may have changed at any time.

Each place in the record is a candidate for the last change, and so is "never". The estimate is
the mean of their hold rates, each weighted by how well it explains the tries. So one slip in a
good record counts for little, and a run of them for everything.
"""

from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats, Ints, Structs
from localfit_ros.compiled import compiled
from localfit_ros.grasp.query.records import NONE

MOST_TRIES = 128

_RATE_AFTER_CHANGE, _TRIES_AFTER_CHANGE = 0.4, 1.2
_STALE_TRIES = 3  # Together they count as one.
_FLUKE = 0.02  # Even a perfect record expects a slip this often, and so survives one.
_BORROWED = 2.0  # A grasp of closeness c lends 1 + this * c / (1 - c) of its tries.


class Prior(NamedTuple):
    """What is believed before any try."""

    rate: float
    tries: float  # What that is worth.
    change: float  # The chance that the part changes between two tries.


class Estimate(NamedTuple):
    """A hold rate, and who has what share in it."""

    mean: float
    variance: float
    prior_share: float
    shares: Floats  # One for each try.


@compiled
def newest_tries(
    tries: Structs, grasps: Structs, near: Ints, closeness: Floats, changed: int
) -> tuple[Ints, Floats]:
    """The rows and weights of the `near` grasps' tries, newest first.

    A grasp that is only similar lends a few, since no number of them makes it this grasp. Only a
    few are taken from before the row at which the object `changed`.
    """
    rows, weights = np.empty(MOST_TRIES, dtype=np.int32), np.empty(MOST_TRIES)
    heads = np.array([grasps[number]["newest_try"] for number in near])
    allowed = 1 + _BORROWED * closeness / (1 - closeness)
    count = stale = 0
    while count < MOST_TRIES and stale < _STALE_TRIES and len(heads) and heads.max() != NONE:
        place = heads.argmax()
        rows[count], weights[count] = heads[place], closeness[place] * min(allowed[place], 1.0)
        if rows[count] < changed:
            weights[count], stale = weights[count] / _STALE_TRIES, stale + 1
        allowed[place] -= 1
        heads[place] = tries[heads[place]]["previous"] if allowed[place] > 0 else NONE
        count += 1
    return rows[:count], weights[:count]


@compiled
def estimate(tries: Structs, rows: Ints, weights: Floats, prior: Prior) -> Estimate:
    """The hold rate now, from tries that are given newest first."""
    count = len(rows)
    # odds[i] is for a change just before the newest i tries, and odds[count] for none.
    odds, rates, sizes = np.ones((3, count + 1))
    holds, size, likelihood = prior.tries * prior.rate, prior.tries, 1.0
    for place in range(count - 1, -1, -1):
        held, weight = tries[rows[place]]["held"], weights[place]
        likelihood *= _likelihood(held, holds / size, weight)
        holds, size, odds[place] = holds + weight * held, size + weight, likelihood
    odds[count], rates[count], sizes[count] = likelihood, holds / size, size

    holds, size, likelihood = _TRIES_AFTER_CHANGE * _RATE_AFTER_CHANGE, _TRIES_AFTER_CHANGE, 1.0
    for place in range(count):
        tried, weight = tries[rows[place]], weights[place]
        ordered = place > 0 and tried["moment"] != tries[rows[place - 1]]["moment"]
        odds[place] *= likelihood * prior.change * ordered
        rates[place], sizes[place] = holds / size, size
        likelihood *= _likelihood(tried["held"], holds / size, weight)
        holds, size = holds + weight * tried["held"], size + weight

    mean = square = share = 0.0
    total, shares = odds.sum(), np.empty(count)
    for place in range(count, -1, -1):
        chance, rate = odds[place] / total, rates[place]
        mean += chance * rate
        square += chance * (rate**2 + rate * (1 - rate) / (sizes[place] + 1))
        if place < count:
            shares[place] = share * weights[place]
        share += chance / sizes[place]
    return Estimate(
        mean, square - mean**2, odds[count] / total * prior.tries / sizes[count], shares
    )


@compiled
def _likelihood(held: bool, rate: float, weight: float) -> float:
    """The likelihood of one outcome, which tends to 0.5 as its weight falls."""
    weight *= 1 - 2 * _FLUKE
    return weight * (rate if held else 1 - rate) + (1 - weight) / 2
