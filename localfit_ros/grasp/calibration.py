"""How far to trust the vote, and how far is too far, measured on held-out objects."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from localfit_ros.arrays import Floats, Ints
from localfit_ros.grasp.metric import Metric
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.space import GraspSpace, coordinates
from localfit_ros.grasp.vote import Rules, Tally, base_rate, count_votes, hold_probability
from localfit_ros.learn.index import NeighbourIndex
from localfit_ros.learn.splits import FOLDS, group_folds, standard_error
from localfit_ros.learn.ties import vote_shares

FAMILIAR_SHARE = 0.99
FEWEST_TO_CALIBRATE = 50
LEAST_TRANSFER = 0.001  # Not zero, so that candidates can still be ranked.

_TRANSFERS = (LEAST_TRANSFER, 0.01, 0.03, 0.1, 0.2, 0.5, 1.0, 3.0)
_SURE = 3.0  # Standard errors. Among dozens of settings, one beats the base rate by two by luck.
_WORTHWHILE = 0.02
_FARTHEST_SANE = 20.0  # Standard deviations, or times the median distance if that is more.
_CALIBRATION_ROWS = 2000
_LIMIT_QUERIES, _LIMIT_NEIGHBOURS, _LIMIT_OBJECTS = 400, 256, 1000


class Poll:
    """The neighbours of some outcomes among others, from which any k's vote can be counted."""

    def __init__(self, voters: Outcomes, asked: Outcomes, metric: Metric | None, most: int) -> None:
        space = GraspSpace(voters)
        self.base = base_rate(int(voters.held.sum()), len(voters))
        known, queries = space.points(voters.values), space.points(asked.values)
        self._electorate = voters.held, known, queries, space.noise_weights()
        if metric is not None:
            known = metric.points(coordinates(voters.schema, voters.values))
            queries = metric.points(coordinates(asked.schema, asked.values))
        self._distances, self._rows = NeighbourIndex(known).search(queries, 2 * most)

    def tally(self, k: int, weighted: bool) -> Tally:
        """The vote of the `k` nearest."""
        shares = vote_shares(self._distances, k)
        return Tally(*count_votes(self._distances, self._rows, shares, weighted, *self._electorate))


class Calibrated(NamedTuple):
    """A vote's best transfer, and each outcome's squared error with it while held out."""

    transfer: float
    losses: Floats


class HeldOut:
    """Every outcome put to the vote of the other groups."""

    def __init__(
        self, outcomes: Outcomes, most: int, learn: Callable[[Outcomes], Metric] | None = None
    ) -> None:
        self.held, self.groups = outcomes.held, outcomes.groups()
        self._polls = []
        for fold in group_folds(self.groups):
            voters = outcomes.rows(~fold)
            metric = learn(voters) if learn else None
            self._polls.append((fold, Poll(voters, outcomes.rows(fold), metric, most)))

    def calibrate(self, k: int, weighted: bool) -> Calibrated:
        """The transfer with the least error, unless that is no clear gain on the base rate."""
        votes, base = np.empty((len(self.held), 2, 2)), np.empty(len(self.held))
        for fold, poll in self._polls:
            votes[fold], base[fold] = poll.tally(k, weighted).votes, poll.base
        tried = [
            Calibrated(transfer, (hold_probability(votes, transfer, base) - self.held) ** 2)
            for transfer in _TRANSFERS
        ]
        best = min(tried, key=lambda trial: trial.losses.mean())
        return best if self.clearly_better(best.losses, tried[0].losses, _SURE) else tried[0]

    def clearly_better(self, losses: Floats, rival: Floats, errors: float) -> bool:
        """Whether `losses` beat `rival` by this many standard errors, and by enough to matter."""
        gain = rival - losses
        least = max(errors * standard_error(gain, self.groups), _WORTHWHILE * rival.mean())
        return bool(gain.mean() > least)


def default_rules(outcomes: Outcomes) -> Rules:
    """The rules for a store that has not been tuned: only the trust in the vote is measured."""
    if len(outcomes) < FEWEST_TO_CALIBRATE:
        return Rules()
    held_out = HeldOut(outcomes.sample(_CALIBRATION_ROWS), Rules.k)
    return Rules(transfer=held_out.calibrate(Rules.k, Rules.weighted).transfer)


def grasp_limit(index: NeighbourIndex, labels: Ints | None, space: GraspSpace) -> float:
    """How far a grasp usually is from the nearest one on another object.

    Without `labels`, a number for each row's object, any other grasp will do.
    """
    if len(index) < 2:
        return space.noise_radius()
    asked = np.arange(0, len(index), 1 + len(index) // _LIMIT_QUERIES)
    distances, rows = index.search(index.points[asked], _LIMIT_NEIGHBOURS)
    other = distances > 0
    if labels is not None:
        other &= (labels[rows] != labels[asked, None]) | (labels[rows] < 0)
    nearest = np.where(other, distances, distances[:, -1:]).min(axis=1)
    return max(_usual_most(nearest), space.noise_radius())


def object_limit(outcomes: Outcomes, space: GraspSpace) -> float:
    """How far an object usually is from the nearest other object."""
    sample = outcomes.sample(_LIMIT_OBJECTS)
    objects = space.points(sample.values)[:, : space.object_width]
    unseen, distinct = np.ones(len(sample), dtype=bool), []
    while unseen.any():
        row = int(unseen.argmax())
        distinct.append(row)
        unseen &= ~space.same_object(objects, objects[row])
        if sample.labels[row]:
            unseen &= sample.labels != sample.labels[row]
    if len(distinct) < 2:
        return space.noise_radius()
    nearest = np.sort(cdist(objects[distinct], objects[distinct]), axis=1)[:, 1]
    # A few objects say little about what lies between them, so they claim only half the way.
    limit = _usual_most(nearest) / (2 if len(distinct) < FOLDS else 1)
    return max(limit, space.noise_radius())


def _usual_most(distances: Floats) -> float:
    """A distance that nearly all are within. One record in the wrong unit has no say in it."""
    sane = distances[distances <= _FARTHEST_SANE * max(float(np.median(distances)), 1.0)]
    return float(np.quantile(sane, FAMILIAR_SHARE))
