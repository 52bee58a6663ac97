"""Classification by a vote of the nearest neighbours."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from localfit_ros.arrays import Floats
from localfit_ros.learn.estimators.checks import as_input_error, check_examples
from localfit_ros.learn.estimators.evidence import Evidence
from localfit_ros.learn.estimators.knn import NeighbourEstimator

_FEWEST_VOTERS = 3.0  # A lone voter is always certain, so "auto" never leaves it to one.
_VOTE_DECIMALS = 12  # Rounding in the order of summation must not break a tie.


class NeighbourClassifier(ClassifierMixin, NeighbourEstimator):
    """A vote of the k nearest rows, with k tuned on the held-out Brier score.

    A tied vote goes to the first class in sorted order, so to False before True, and `explain`
    marks it unanswered.

    Attributes:
        classes_: The sorted labels, or a list of them for each of several outputs.
    """

    def fit(
        self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None
    ) -> "NeighbourClassifier":
        """Learn labels `y`, (n,) or (n, outputs). Rows of one group are held out together."""
        inputs, labels = check_examples(self, X, y, dtype=None)
        with as_input_error():
            check_classification_targets(labels)
        columns = labels.reshape(len(labels), -1).T
        self._classes = [np.unique(column) for column in columns]
        self.classes_ = self._classes if len(columns) > 1 else self._classes[0]
        ballots = np.hstack([column[:, None] == np.unique(column) for column in columns])
        self._fit(inputs, ballots.astype(float), np.ones(ballots.shape[1]), groups)
        return self

    def predict_proba(self, X: ArrayLike) -> Floats | list[Floats]:
        """Each class's share of the vote, (m, classes), or a list of those for several outputs."""
        votes = self._votes(self._average(X))
        return votes if len(votes) > 1 else votes[0]

    def _candidates(self, points: Floats) -> list[float]:
        return sorted({max(k, _FEWEST_VOTERS) for k in super()._candidates(points)})

    def _votes(self, averages: Floats) -> list[Floats]:
        ends = np.cumsum([len(classes) for classes in self._classes])
        return np.hsplit(averages.round(_VOTE_DECIMALS), ends[:-1])

    def _decode(self, averages: Floats) -> NDArray[Any]:
        outputs = zip(self._classes, self._votes(averages), strict=True)
        winners = np.column_stack([classes[votes.argmax(axis=1)] for classes, votes in outputs])
        return winners if len(self._classes) > 1 else winners[:, 0]

    def _qualify(self, evidence: Evidence, averages: Floats, error_bars: Floats) -> Evidence:
        answered = evidence.answered
        for votes in self._votes(averages):
            answered = answered & (np.sum(votes == votes.max(axis=1, keepdims=True), axis=1) == 1)
        return replace(evidence, answered=answered)
