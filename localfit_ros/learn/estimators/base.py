"""What the local estimators share: scale, tune, find the edge of the data, predict, explain."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, MultiOutputMixin

from localfit_ros.arrays import Floats
from localfit_ros.learn.curve import TuningCurve
from localfit_ros.learn.estimators.checks import check_inputs, check_values
from localfit_ros.learn.estimators.evidence import Evidence, effective_count, heaviest, one_sided
from localfit_ros.learn.estimators.smoothers import Smoother, Weighting
from localfit_ros.learn.estimators.tuning import try_values
from localfit_ros.learn.neighbours.familiarity import familiar_limit, held_out_distances
from localfit_ros.learn.neighbours.index import NeighbourIndex
from localfit_ros.learn.neighbours.scaling import Scaling
from localfit_ros.learn.splits import number_groups


class LocalEstimator(MultiOutputMixin, BaseEstimator, ABC):
    """An estimator that predicts a weighted sum of its training targets.

    Attributes:
        curve_: The error at every value tried. None if there was only one row.
        limit_: The greatest distance from the data at which a query is answered.
        spacing_: The median distance from a held-out row to the rest.
    """

    _setting: ClassVar[str]  # The name of the parameter that is tuned.
    standardise: bool

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """A prediction for each row of `X`, (m, d), however far it is from the data."""
        return self._decode(self._average(X))

    def explain(self, X: ArrayLike, most_neighbours: int = 100) -> Evidence:
        """The predictions for `X`, (m, d), with their evidence and whether to trust them."""
        queries = self._queries(X)
        parts, listed = [], []
        for block, weighting in self._weigh(queries):
            listed += heaviest(weighting, most_neighbours)
            counts = effective_count(weighting.weights)
            lopsided = one_sided(weighting, self._index.points, queries[block])
            parts.append(
                (weighting.average(self._targets), weighting.noise_gain(), counts, lopsided)
            )
        averages, gains, counts, lopsided = map(np.concatenate, zip(*parts, strict=True))
        distance = self._index.search(queries, 1)[0][:, 0]
        evidence = Evidence(
            prediction=self._decode(averages),
            answered=distance <= self.limit_,
            distance=distance,
            limit=self.limit_,
            neighbours=[rows for rows, _ in listed],
            weights=[weights for _, weights in listed],
            effective_count=counts,
            one_sided=lopsided,
        )
        return self._qualify(evidence, averages, gains[:, None] * self._error_bar)

    @abstractmethod
    def _candidates(self, points: Floats) -> list[float]:
        """The values that "auto" tries, in ascending order."""

    @abstractmethod
    def _build(self, points: Floats) -> Smoother:
        """The smoother over `points`."""

    @abstractmethod
    def _decode(self, averages: Floats) -> NDArray[Any]:
        """Predictions in the form of `y`, from averages of the encoded targets."""

    @abstractmethod
    def _qualify(self, evidence: Evidence, averages: Floats, error_bars: Floats) -> Evidence:
        """`evidence`, with what is particular to regression or classification."""

    def _select(self, inputs: Floats) -> Floats:
        """The columns that the estimator uses."""
        return inputs

    def _reach(self) -> float:
        """The distance beyond which the smoother knows nothing, however sparse the data."""
        return np.inf

    def _fit(
        self, inputs: Floats, targets: Floats, variances: Floats, groups: ArrayLike | None
    ) -> None:
        """Learn encoded `targets`, (n, c), whose squared errors count by 1 / `variances`."""
        numbers = number_groups(groups, len(inputs))
        self._scaling = Scaling.fit(self._select(inputs), self.standardise)
        points = self._scaling(self._select(inputs))
        distances = held_out_distances(points, numbers)
        self.spacing_ = float(np.median(distances))

        values = self._values(points)
        self.curve_: TuningCurve | None = None
        self._value, self._error_bar = values[0], np.full(targets.shape[1], np.inf)
        if len(points) > 1:
            errors = try_values(self._build, values, points, targets, numbers)
            self.curve_ = errors.curve(self._setting, variances)
            self._value = self.curve_.best
            self._error_bar = errors.error_bar(self._value)

        self.limit_ = min(familiar_limit(distances), self._reach())
        self._smoother, self._index = self._build(points), NeighbourIndex(points)
        self._targets = targets

    def _values(self, points: Floats) -> list[float]:
        setting = getattr(self, self._setting)
        if isinstance(setting, str) and setting == "auto":
            return self._candidates(points)
        return check_values(self._setting, setting, whole=self._setting == "k")

    def _queries(self, X: ArrayLike) -> Floats:
        inputs = check_inputs(self, X)
        return self._scaling(self._select(inputs))

    def _weigh(self, queries: Floats) -> Iterator[tuple[slice, Weighting]]:
        for block in self._smoother.blocks(len(queries)):
            yield block, next(self._smoother.weigh(queries[block], [self._value]))

    def _average(self, X: ArrayLike) -> Floats:
        weightings = self._weigh(self._queries(X))
        return np.vstack([weighting.average(self._targets) for _, weighting in weightings])
