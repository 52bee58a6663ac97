"""The settings that the k-nearest-neighbour classifier and regressor share."""

from typing import Literal

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError
from localfit_ros.learn.estimators.base import LocalEstimator
from localfit_ros.learn.estimators.checks import Tunable, is_positive
from localfit_ros.learn.estimators.smoothers import NearestAverage, Smoother

_K_VALUES = (1, 2, 3, 5, 7, 10, 15, 20, 30, 45, 70, 100)


class NeighbourEstimator(LocalEstimator):
    """An average over the k nearest rows. Rows tied for the last place share it."""

    _setting = "k"

    def __init__(
        self,
        k: Tunable = "auto",
        *,
        weights: Literal["distance", "uniform"] = "distance",
        softening: float | Literal["auto"] = "auto",
        standardise: bool = True,
    ) -> None:
        """Choose how many neighbours count, and how much.

        Args:
            k: The number of neighbours, or several numbers to choose from.
            weights: "distance" counts a neighbour by 1 / (distance + softening).
            softening: Keeps an exact match from silencing the other neighbours.
                "auto" is the data's typical spacing.
            standardise: Whether to give every input unit spread before measuring distance.
        """
        self.k = k
        self.weights = weights
        self.softening = softening
        self.standardise = standardise

    @property
    def k_(self) -> int:
        """The number of neighbours in use."""
        return min(int(self._value), len(self._targets))

    def _candidates(self, points: Floats) -> list[float]:
        return [float(k) for k in np.unique(np.minimum(_K_VALUES, max(len(points) - 1, 1)))]

    def _build(self, points: Floats) -> Smoother:
        if self.weights not in ("distance", "uniform"):
            raise InputError(f'weights must be "distance" or "uniform", not {self.weights!r}.')
        softening = self.spacing_ if self.softening == "auto" else self.softening
        if softening != 0 and not is_positive(softening):
            raise InputError(f'softening must be "auto" or at least 0, not {softening!r}.')
        return NearestAverage(points, softening if self.weights == "distance" else None)
