"""The distance gate as a scikit-learn outlier detector."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OutlierMixin

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.errors import InputError
from localfit_ros.learn.estimators.checks import check_inputs, check_positive, input_names
from localfit_ros.learn.neighbours import familiarity
from localfit_ros.learn.neighbours.index import NeighbourIndex
from localfit_ros.learn.neighbours.scaling import Scaling
from localfit_ros.learn.splits import number_groups


@dataclass(frozen=True)
class GateEvidence:
    """How far each of m queries is from a DistanceGate's training data.

    Attributes:
        familiar: Shape (m,). Whether the distance is within the limit.
        distance: Shape (m,), to the k-th nearest training row. It is in standard deviations if the
            gate standardises, and otherwise in the inputs' unit.
        limit: The greatest familiar distance.
        nearest: Shape (m,), the number of the nearest training row.
        blame: For each query, the name of the input that differs most from that row.
    """

    familiar: Flags
    distance: Floats
    limit: float
    nearest: Ints
    blame: list[str]


@dataclass(eq=False, repr=False)
class DistanceGate(OutlierMixin, BaseEstimator):
    """Flags a query that is farther from the training data than held-out training rows are.

    Args:
        k: Distance is measured to the k-th nearest training row.
        quantile: The share of held-out rows that should count as familiar, above 0 and up to 1.
        standardise: Whether to scale every input to unit variance before measuring distance.

    Attributes:
        k_: The k in use, which is smaller than `k` if there are too few distinct rows.
        limit_: The greatest familiar distance.
        offset_: The negative of the limit, by scikit-learn's convention.
    """

    k: int = 5
    _: KW_ONLY
    quantile: float = familiarity.FAMILIAR_SHARE
    standardise: bool = True

    def fit(
        self, X: ArrayLike, y: object = None, groups: ArrayLike | None = None
    ) -> "DistanceGate":
        """Store the training rows, and set the limit from their held-out distances.

        Args:
            X: The familiar inputs, shape (n, d).
            y: Ignored. scikit-learn's pipelines pass it.
            groups: Shape (n,). Names each row's object or run, so that related rows are held out
                together. By default rows are taken to be independent.

        Raises:
            InputError: An input is not finite, or a setting is out of range.
        """
        check_positive("k", self.k, whole=True)
        if check_positive("quantile", self.quantile) > 1:
            raise InputError(f"quantile must be above 0 and at most 1, not {self.quantile!r}.")
        inputs = check_inputs(self, X, fitting=True)
        self._scaling = Scaling.fit(inputs, self.standardise)
        points, numbers = self._scaling(inputs), number_groups(groups, len(inputs))
        self._index = NeighbourIndex(points)
        self.k_ = max(1, min(int(self.k), len(np.unique(points, axis=0)) - 1))
        distances = familiarity.held_out_distances(points, numbers, self.k_)
        self.limit_ = familiarity.familiar_limit(distances, self.quantile)
        self.offset_ = -self.limit_
        return self

    def explain(self, X: ArrayLike) -> GateEvidence:
        """Measure how far each row of `X`, shape (m, d), is from the training data, and why."""
        inputs, names = check_inputs(self, X), input_names(self)
        distances, rows = self._index.search(queries := self._scaling(inputs), self.k_)
        distance, nearest = distances[:, -1], rows[:, 0]
        blame = [names[one] for one in np.abs(queries - self._index.points[nearest]).argmax(axis=1)]
        return GateEvidence(distance <= self.limit_, distance, self.limit_, nearest, blame)

    def predict(self, X: ArrayLike) -> Ints:
        """Return 1 for each familiar row of `X`, shape (m, d), and -1 for each unfamiliar one."""
        return np.where(self.explain(X).familiar, 1, -1)

    def score_samples(self, X: ArrayLike) -> Floats:
        """Return minus the distance of each row of `X`, so that a higher score is more familiar."""
        return -self.explain(X).distance

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return how far each row of `X` is inside the limit. It is negative if unfamiliar."""
        return self.score_samples(X) - self.offset_
