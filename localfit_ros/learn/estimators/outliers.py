"""The distance gate as a scikit-learn outlier detector."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OutlierMixin

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.errors import InputError
from localfit_ros.learn.estimators.checks import check_inputs, input_names, is_positive
from localfit_ros.learn.neighbours.familiarity import (
    FAMILIAR_SHARE,
    familiar_limit,
    held_out_distances,
)
from localfit_ros.learn.neighbours.index import NeighbourIndex
from localfit_ros.learn.neighbours.scaling import Scaling
from localfit_ros.learn.splits import number_groups


@dataclass(frozen=True)
class GateEvidence:
    """The gate's verdict on m queries."""

    familiar: Flags  # (m,): whether the distance is within the limit.
    # (m,): to the k-th nearest training row, in standard deviations if standardised.
    distance: Floats
    limit: float
    nearest: Ints  # (m,): the nearest training row.
    blame: list[str]  # For each query, the name of the input that differs most from that row.


class DistanceGate(OutlierMixin, BaseEstimator):
    """Flags a query that is farther from the data than held-out rows of that data are.

    Attributes:
        k_: The neighbour in use, which is nearer than `k` if there are few distinct rows.
        limit_: The greatest familiar distance.
        offset_: Its negative, by scikit-learn's convention.
    """

    def __init__(
        self, k: int = 5, *, quantile: float = FAMILIAR_SHARE, standardise: bool = True
    ) -> None:
        """Measure to the `k`-th nearest row, and pass a share `quantile` of familiar queries."""
        self.k = k
        self.quantile = quantile
        self.standardise = standardise

    def fit(
        self, X: ArrayLike, y: object = None, groups: ArrayLike | None = None
    ) -> "DistanceGate":
        """Learn what is familiar from `X`, (n, d). Rows of one group are held out together."""
        if not is_positive(self.k, whole=True):
            raise InputError(f"k must be a positive whole number, not {self.k!r}.")
        if not is_positive(self.quantile) or self.quantile > 1:
            raise InputError(f"quantile must be above 0 and at most 1, not {self.quantile!r}.")
        inputs = check_inputs(self, X, fitting=True)
        self._scaling = Scaling.fit(inputs, self.standardise)
        points = self._scaling(inputs)
        self._index = NeighbourIndex(points)
        self.k_ = max(1, min(int(self.k), len(np.unique(points, axis=0)) - 1))
        distances = held_out_distances(points, number_groups(groups, len(points)), self.k_)
        self.limit_ = familiar_limit(distances, self.quantile)
        self.offset_ = -self.limit_
        return self

    def explain(self, X: ArrayLike) -> GateEvidence:
        """The verdict on each row of `X`, (m, d), and the reason for it."""
        inputs = check_inputs(self, X)
        queries = self._scaling(inputs)
        distances, rows = self._index.search(queries, self.k_)
        distance, nearest = distances[:, -1], rows[:, 0]
        names = input_names(self)
        columns = np.abs(queries - self._index.points[nearest]).argmax(axis=1)
        blame = [names[column] for column in columns]
        return GateEvidence(distance <= self.limit_, distance, self.limit_, nearest, blame)

    def predict(self, X: ArrayLike) -> Ints:
        """1 for each familiar row of `X`, and -1 for each unfamiliar one."""
        return np.where(self.explain(X).familiar, 1, -1)

    def score_samples(self, X: ArrayLike) -> Floats:
        """Minus each row's distance, so that higher is more familiar."""
        return -self.explain(X).distance

    def decision_function(self, X: ArrayLike) -> Floats:
        """How far each row is inside the limit. Negative is unfamiliar."""
        return self.score_samples(X) - self.offset_
