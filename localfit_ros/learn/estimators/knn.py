"""Classification and regression by the k nearest neighbours."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin

from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError
from localfit_ros.learn.estimators.base import Evidence, LocalEstimator
from localfit_ros.learn.estimators.checks import Tunable, check_positive
from localfit_ros.learn.estimators.regressors import LocalRegressor
from localfit_ros.learn.estimators.smoothers import NearestAverage, Smoother

_K_VALUES = (1, 2, 3, 5, 7, 10, 15, 20, 30, 45, 70, 100)
_FEWEST_IN_VOTE = 3  # A single neighbour is always certain, so "auto" starts a vote from three.
_VOTE_DECIMALS = 12  # Votes are rounded, so that the order of summation cannot break a tie.


@dataclass(eq=False, repr=False)
class NeighbourEstimator(LocalEstimator):
    """The base class of the k-nearest-neighbour estimators, which average over the k nearest rows.

    Training rows that tie for the k-th place share that place's weight.

    Args:
        k: The number of neighbours, a list to choose from by held-out error, or "auto".
        weights: "distance" to weight neighbours by 1 / (distance + softening), or "uniform".
        softening: A distance that keeps an exact match from taking all the weight. "auto" is the
            typical spacing of the training rows, and 0 gives scikit-learn's weights.
        standardise: Whether to scale every input to unit variance before measuring distance.
    """

    _setting = "k"

    k: Tunable = "auto"
    _: KW_ONLY
    weights: Literal["distance", "uniform"] = "distance"
    softening: float | Literal["auto"] = "auto"
    standardise: bool = True

    def _candidates(self, points: Floats) -> Floats:
        return np.minimum(_K_VALUES, max(len(points) - 1.0, 1))

    def _build(self, points: Floats) -> Smoother:
        if self.weights not in ("distance", "uniform"):
            raise InputError(f'weights must be "distance" or "uniform", not {self.weights!r}.')
        softening = self.spacing_ if self.softening == "auto" else self.softening
        if softening != 0:
            check_positive("softening", softening)
        return NearestAverage(points, softening if self.weights == "distance" else None)


class NeighbourRegressor(LocalRegressor, NeighbourEstimator):
    """Predicts the plain or distance-weighted mean of the targets of the k nearest training rows.

    The arguments `k`, `weights`, `softening` and `standardise` are those of NeighbourEstimator.
    """


class NeighbourClassifier(ClassifierMixin, NeighbourEstimator):
    """Predicts a class by a vote of the k nearest training rows, with k tuned on the Brier score.

    A tied vote goes to the first class in sorted order, so to False before True, and `explain`
    marks it unanswered. The arguments are those of NeighbourEstimator.

    Attributes:
        classes_: The sorted labels or, with several outputs, a list of the labels of each.
    """

    def predict_proba(self, X: ArrayLike) -> Floats | list[Floats]:
        """Return each class's share of the vote for each row of `X`, shape (m, d).

        The result has shape (m, classes). With several outputs, it is a list of such arrays.
        """
        votes = self._votes(self._average(X))
        return votes if len(votes) > 1 else votes[0]

    def _candidates(self, points: Floats) -> Floats:
        return np.maximum(super()._candidates(points), _FEWEST_IN_VOTE)

    def _encode(self, y: NDArray[Any]) -> tuple[Floats, Floats]:
        columns = y.reshape(len(y), -1).T
        self._classes = [np.unique(column) for column in columns]
        self.classes_ = self._classes if len(columns) > 1 else self._classes[0]
        one_hot = np.hstack([column[:, None] == np.unique(column) for column in columns])
        return one_hot.astype(float), np.ones(one_hot.shape[1])

    def _votes(self, averages: Floats) -> list[Floats]:
        """Split the vote shares of all classes into one (queries, classes) array for each output.

        `averages` holds weighted means of the one-hot labels, with all outputs side by side.
        """
        ends = np.cumsum([len(classes) for classes in self._classes])
        return np.hsplit(averages.round(_VOTE_DECIMALS), ends[:-1])

    def _decode(self, averages: Floats) -> NDArray[Any]:
        outputs = zip(self._classes, self._votes(averages), strict=True)
        winners = np.column_stack([classes[votes.argmax(axis=1)] for classes, votes in outputs])
        return winners if len(self._classes) > 1 else winners[:, 0]

    def _complete(self, evidence: Evidence, averages: Floats, error_bars: Floats) -> None:
        for votes in self._votes(averages):
            evidence.answered &= np.sum(votes == votes.max(axis=1, keepdims=True), axis=1) == 1
