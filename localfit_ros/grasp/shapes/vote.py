"""The vote on the shape between the fingers. What it learns on one object serves the next."""

import numpy as np
from scipy.special import expit, logit

from localfit_ros.arrays import Flags, Floats, Ints, Structs
from localfit_ros.compiled import compiled
from localfit_ros.grasp.query.vote.forest import Forest, TrainingGrasps, leaf_members
from localfit_ros.grasp.shapes import prior
from localfit_ros.learn.growing import GrowingArray

_PRIOR_SPREAD = 0.4  # One standard deviation of each weight. The constant has `_CONSTANT_SPREAD`.
_CONSTANT_SPREAD = 1.0
_TRIES_PER_OBJECT = 20  # More tries of one object say no more of the next.
_NEWTON_STEPS = 12
_SHARES = np.linspace(0, 1, 21)  # Of the forest, in the log odds.
_USUAL_SHARE, _SHARE_SPREAD, _FEW = 0.4, 0.25, 150
_SMOOTHING = 0.02  # A unanimous vote is not certain.


class ShapeVote:
    """The prior's weights are fitted again to the store, and a forest votes beside them."""

    def __init__(self, features: Floats, held: Flags, objects: Ints) -> None:
        _, objects, counts = np.unique(objects, return_inverse=True, return_counts=True)
        # With few objects, one that hides something must not be taken for a poor hand.
        worth = np.minimum(min(_TRIES_PER_OBJECT, 2 * len(counts)) / counts, 1.0)[objects]
        self.weights = _fit_weights(prior.terms(features), held, worth)
        self._held = GrowingArray(held.astype(float))
        self.members = members = TrainingGrasps.sample(
            self._points(features), self._held.rows, objects
        )
        self._forest = Forest(members)
        self._share = _forest_share(self._forest.held_out_votes(), members, worth[members.grasps])

    def add(self, features: Floats, held: Flags) -> None:
        """Let more outcomes vote."""
        rows = len(self._held.rows) + np.arange(len(held))
        self._held.extend(held.astype(float))
        self._forest.add(rows, self._points(features))

    def by_weights(self, features: Floats) -> Floats:
        """The log odds of a hold, without the forest."""
        return np.asarray(prior.terms(features) @ self.weights)

    def log_odds(self, features: Floats) -> tuple[Floats, Floats]:
        """The log odds of a hold, and the share of the voters that held: NaN if there are none."""
        points, forest = self._points(features), self._forest
        votes = _votes(forest.nodes, forest.links, self._held.rows, points)
        return _blend(points[:, -1], votes, self._share), votes

    def _points(self, features: Floats) -> Floats:
        return np.column_stack([features, self.by_weights(features)])


def _fit_weights(terms: Floats, held: Flags, worth: Floats) -> Floats:
    """Logistic regression, held to the prior's weights."""
    precision = np.full(len(prior.WEIGHTS), _PRIOR_SPREAD**-2)
    precision[0], weights = _CONSTANT_SPREAD**-2, prior.WEIGHTS.copy()
    for _ in range(_NEWTON_STEPS):
        chances = expit(terms @ weights)
        gradient = terms.T @ (worth * (held - chances)) - precision * (weights - prior.WEIGHTS)
        # The floor keeps a step short where the prior is sure and wrong.
        curvature = terms.T * (worth * np.maximum(chances * (1 - chances), 0.05)) @ terms
        weights += np.linalg.solve(curvature + np.diag(precision), gradient)
    return weights


def _forest_share(votes: Floats, members: TrainingGrasps, worth: Floats) -> float:
    """How much the forest adds, on objects that its trees never saw."""
    losses = (
        (_SHARES - _USUAL_SHARE * worth.sum() / (worth.sum() + _FEW)) / _SHARE_SPREAD
    ) ** 2 / 2
    for place, share in enumerate(_SHARES):
        odds = _blend(members.points[:, -1], votes, share)
        losses[place] += worth @ (np.logaddexp(0, odds) - members.rates * odds)
    return float(_SHARES[losses.argmin()])


def _blend(odds: Floats, votes: Floats, share: float) -> Floats:
    voted = logit(_SMOOTHING + (1 - 2 * _SMOOTHING) * votes)
    return np.where(np.isnan(votes), odds, odds + share * (voted - odds))


@compiled
def _votes(nodes: Structs, links: Ints, held: Floats, points: Floats) -> Floats:
    votes = np.empty(len(points))
    for row, point in enumerate(points):
        members, weights = leaf_members(nodes, links, point)
        votes[row] = (held[members] * weights).sum() if len(members) else np.nan
    return votes
