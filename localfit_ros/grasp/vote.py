"""The hold vote: near outcomes, weighted by distance, shrunk towards the base rate."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.compiled import compiled
from localfit_ros.grasp.metric import Metric

_SOFTENING = 0.01  # Times the last voter's distance: an exact match is heavy but not infinite.
_PRIOR_VOTES = 1.0
_LEAST_OWN = 0.3


@dataclass(frozen=True)
class Rules:
    """How the vote is taken."""

    k: int = 15
    weighted: bool = True
    transfer: float = 1.0  # What an outcome on another object is worth, in votes.
    metric: Metric | None = None  # None is distance between standardised features.


class Tally(NamedTuple):
    """Votes on each of m queries. The k voters share k votes by their weights."""

    votes: Floats  # (m, 2, 2): from other objects or from this one; for a slip or for a hold.
    effective: Floats  # (m,): the effective number of voters.


def base_rate(holds: int, count: int) -> float:
    """The share that held, kept away from 0 and 1 while there are few outcomes."""
    return (holds + 1) / (count + 2)


@compiled
def count_votes(
    distances: Floats,
    rows: Ints,
    shares: Floats,
    weighted: bool,
    held: Flags,
    points: Floats,
    queries: Floats,
    noise_weights: Floats,
) -> tuple[Floats, Floats]:
    """The parts of a `Tally`, from (m, w) neighbours among standardised `points`."""
    votes, effective = np.zeros((len(rows), 2, 2)), np.zeros(len(rows))
    for query in range(len(rows)):
        farthest = 0.0
        for voter in range(rows.shape[1]):
            if shares[query, voter] > 0:
                farthest = max(farthest, distances[query, voter])
        total = squares = 0.0
        for voter, row in enumerate(rows[query]):
            weight = shares[query, voter]
            if weighted and farthest > 0 and weight > 0:
                weight /= distances[query, voter] / farthest + _SOFTENING
            unlike = 0.0 if len(noise_weights) else np.inf
            for column, factor in enumerate(noise_weights):
                unlike += ((points[row, column] - queries[query, column]) * factor) ** 2
            votes[query, int(unlike <= 1), int(held[row])] += weight
            total, squares = total + weight, squares + weight * weight
        if total > 0:
            effective[query] = total * total / squares
            for part in np.ndindex(2, 2):
                votes[query][part] *= shares[query].sum() / total
    return votes, effective


@compiled
def hold_probability(votes: Floats, transfer: float, base: float | Floats) -> Floats:
    """Shrink towards `base`. Outcomes on the very object count even if others do not."""
    own = max(transfer, _LEAST_OWN)
    holds = transfer * votes[:, 0, 1] + own * votes[:, 1, 1]
    slips = transfer * votes[:, 0, 0] + own * votes[:, 1, 0]
    probability: Floats = (holds + _PRIOR_VOTES * base) / (holds + slips + _PRIOR_VOTES)
    return probability
