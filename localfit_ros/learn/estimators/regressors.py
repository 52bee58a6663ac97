"""Kernel regression, local linear regression and smoothing splines, for one output or many."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError
from localfit_ros.learn.estimators.base import Evidence, LocalEstimator
from localfit_ros.learn.estimators.checks import Tunable
from localfit_ros.learn.estimators.smoothers import (
    KernelAverage,
    LocalLine,
    PenalisedSpline,
    Smoother,
)
from localfit_ros.learn.neighbours.scaling import radius, variances


class LocalRegressor(RegressorMixin, LocalEstimator):
    """The base class of regressors that predict a weighted sum of their training targets.

    The hyperparameter is tuned on held-out squared error, divided by each output's variance.
    """

    def _encode(self, y: Floats) -> tuple[Floats, Floats]:
        self._output_shape, columns = y.shape[1:], y.reshape(len(y), -1).copy()
        return columns, variances(columns)

    def _decode(self, averages: Floats) -> Floats:
        return averages.reshape(len(averages), *self._output_shape)

    def _complete(self, evidence: Evidence, averages: Floats, error_bars: Floats) -> None:
        evidence.error_bar = self._decode(error_bars)


@dataclass(eq=False, repr=False)
class KernelRegressor(LocalRegressor):
    """Predicts the mean of all targets, weighted by a Gaussian of distance (Nadaraya-Watson).

    Args:
        bandwidth: The Gaussian's σ, in standard deviations if `standardise` and otherwise in the
            inputs' unit. Give a number, a list to choose from by held-out error, or "auto".
        standardise: Whether to scale every input to unit variance before measuring distance.
    """

    _setting = "bandwidth"

    bandwidth: Tunable = "auto"
    _: KW_ONLY
    standardise: bool = True

    def _candidates(self, points: Floats) -> Floats:
        # These run from a kernel that covers about one neighbour to one that covers everything.
        size = radius(points)
        return np.geomspace(float(np.clip(self.spacing_ / 3, size / 300, size / 20)), 4 * size, 18)

    def _build(self, points: Floats) -> Smoother:
        return KernelAverage(points)


class LocalLinearRegressor(KernelRegressor):
    """Locally weighted regression (LWR), which fits a Gaussian-weighted line around each query.

    Unlike a weighted mean, it has no bias at the edge of the data. The arguments `bandwidth` and
    `standardise` are those of KernelRegressor.
    """

    def _build(self, points: Floats) -> Smoother:
        return LocalLine(points)


@dataclass(eq=False, repr=False)
class SmoothingSpline(LocalRegressor):
    """A cubic smoothing spline in one input, which continues as a straight line beyond the data.

    Args:
        penalty: The weight of the roughness ∫ f''² against the sum of squared errors. Give a
            number, a list to choose from by held-out error, or "auto".
        column: The number of the input to use, if `X` has several.
        standardise: Whether to scale the input to unit variance first.
    """

    _setting = "penalty"

    penalty: Tunable = "auto"
    _: KW_ONLY
    column: int | None = None
    standardise: bool = True

    def _select(self, inputs: Floats) -> Floats:
        count = inputs.shape[1]
        column = 0 if self.column is None and count == 1 else self.column
        if column is None or column not in range(count):
            raise InputError(
                f"A spline follows one input and X has {count}: set column to a number "
                f"from 0 to {count - 1}, not {self.column!r}, or use LocalLinearRegressor."
            )
        return inputs[:, [column]]

    def _candidates(self, points: Floats) -> Floats:
        # A spline acts as a kernel of width (penalty / density)^(1/4). Try widths of 0.01 to 3 σ.
        return len(points) * radius(points) ** 3 * np.logspace(-8.5, 1.5, 21)

    def _build(self, points: Floats) -> Smoother:
        return PenalisedSpline(points)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # scikit-learn's own test data has ten inputs.
        return tags

    def _more_tags(self) -> dict[str, bool]:  # The same, for scikit-learn before 1.6.
        return {"poor_score": True}
