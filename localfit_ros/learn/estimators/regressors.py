"""Local regression with one output or many: neighbours, kernels, local lines and splines."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError
from localfit_ros.learn.estimators.base import LocalEstimator
from localfit_ros.learn.estimators.checks import Tunable, check_examples
from localfit_ros.learn.estimators.evidence import Evidence
from localfit_ros.learn.estimators.knn import NeighbourEstimator
from localfit_ros.learn.estimators.smoothers import KernelAverage, LocalLine, Smoother
from localfit_ros.learn.estimators.spline import PenalisedSpline
from localfit_ros.learn.neighbours.scaling import variances

_Self = TypeVar("_Self", bound="LocalRegressor")
_REACH_IN_BANDWIDTHS = 10


class LocalRegressor(RegressorMixin, LocalEstimator):
    """A local estimator tuned on squared error as a share of each output's variance."""

    def fit(self: _Self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> _Self:
        """Learn `y`, (n,) or (n, outputs). Rows of one group are held out together."""
        inputs, targets = check_examples(self, X, y, dtype=float)
        self._output_shape = targets.shape[1:]
        columns = targets.reshape(len(targets), -1).copy()
        self._fit(inputs, columns, variances(columns), groups)
        return self

    def _decode(self, averages: Floats) -> Floats:
        return averages.reshape(len(averages), *self._output_shape)

    def _qualify(self, evidence: Evidence, averages: Floats, error_bars: Floats) -> Evidence:
        return replace(evidence, error_bar=self._decode(error_bars))


class NeighbourRegressor(LocalRegressor, NeighbourEstimator):
    """The plain or distance-weighted mean of the k nearest rows' targets."""


class KernelRegressor(LocalRegressor):
    """The mean of all targets, weighted by a Gaussian of the distance (Nadaraya-Watson)."""

    _setting = "bandwidth"

    def __init__(self, bandwidth: Tunable = "auto", *, standardise: bool = True) -> None:
        """`bandwidth` is the Gaussian's σ: in standard deviations, or raw if not `standardise`."""
        self.bandwidth = bandwidth
        self.standardise = standardise

    @property
    def bandwidth_(self) -> float:
        """The bandwidth in use."""
        return self._value

    def _candidates(self, points: Floats) -> list[float]:
        radius = float(np.sqrt(points.var(axis=0).sum())) or 1.0
        # From about one neighbour to a fit that is as good as global.
        narrowest = np.clip(self.spacing_ / 3, radius / 300, radius / 20)
        return [float(width) for width in np.geomspace(narrowest, 4 * radius, 18)]

    def _build(self, points: Floats) -> Smoother:
        return KernelAverage(points)

    def _reach(self) -> float:
        return _REACH_IN_BANDWIDTHS * self._value


class LocalLinearRegressor(KernelRegressor):
    """Locally weighted regression: a line fitted around each query, which keeps edges unbiased."""

    def _build(self, points: Floats) -> Smoother:
        return LocalLine(points)


class SmoothingSpline(LocalRegressor):
    """A cubic smoothing spline in one input, continued straight beyond the data."""

    _setting = "penalty"

    def __init__(
        self, penalty: Tunable = "auto", *, column: int | None = None, standardise: bool = True
    ) -> None:
        """`penalty` multiplies ∫ f''². `column` picks the input where there are several."""
        self.penalty = penalty
        self.column = column
        self.standardise = standardise

    @property
    def penalty_(self) -> float:
        """The penalty in use."""
        return self._value

    def _select(self, inputs: Floats) -> Floats:
        count = inputs.shape[1]
        column = 0 if self.column is None and count == 1 else self.column
        if column is None or column not in range(count):
            raise InputError(
                f"A spline follows one input and X has {count}: set column to a number "
                f"from 0 to {count - 1}, not {self.column!r}, or use LocalLinearRegressor."
            )
        return inputs[:, [column]]

    def _candidates(self, points: Floats) -> list[float]:
        # A spline acts as a kernel of width (penalty / density)^(1/4): try 0.01 to 3 spreads.
        unit = len(points) * (float(points.std()) or 1.0) ** 3
        return [unit * float(step) for step in np.logspace(-8.5, 1.5, 21)]

    def _build(self, points: Floats) -> Smoother:
        return PenalisedSpline(points)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # On scikit-learn's test data, which has ten inputs.
        return tags

    def _more_tags(self) -> dict[str, bool]:  # The same, for scikit-learn before 1.6.
        return {"poor_score": True}
