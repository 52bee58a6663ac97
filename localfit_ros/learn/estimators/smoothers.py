"""Linear smoothers: each predicts a weighted sum of known targets, and differs in the weights.

Weights do not depend on the targets, so one smoother serves any number of outputs, and leaving
a row out needs no refit.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from localfit_ros.arrays import Floats, Ints
from localfit_ros.learn.neighbours.index import NeighbourIndex
from localfit_ros.learn.neighbours.scaling import variances
from localfit_ros.learn.neighbours.ties import nearest_with_ties, vote_shares

_BLOCK_NUMBERS = 2_000_000
_RIDGE = 1e-10
_FAINTEST = -100.0  # Weights below e to this power are dropped: underflow is slow.


@dataclass(frozen=True)
class Weighting:
    """How m queries draw on the known rows. Each query's weights and coefficients sum to 1."""

    weights: Floats  # (m, w): how much each neighbour counts, never negative.
    # (m, w): what each neighbour's target is multiplied by. Negative ones extrapolate.
    coefficients: Floats
    # (m, w): the neighbours' row numbers, or None if they are all the rows in order.
    rows: Ints | None = None

    def average(self, targets: Floats) -> Floats:
        """The predictions, (m, outputs), from every known row's `targets`, (n, outputs)."""
        if self.rows is None:
            return self.coefficients @ targets
        return (self.coefficients[:, None, :] @ targets[self.rows])[:, 0]

    def noise_gain(self) -> Floats:
        """The spread of a fresh value about the prediction, (m,), in units of the noise."""
        gain: Floats = np.sqrt(1 + np.sum(self.coefficients**2, axis=1))
        return gain


class Smoother(ABC):
    """A rule that weighs `points`, of shape (n, d), and has one setting."""

    def __init__(self, points: Floats) -> None:
        self.points = points
        self.cost = len(points)  # The rough work of weighing one query.

    @abstractmethod
    def weigh(
        self, queries: Floats, values: Sequence[float], own: Ints | None = None
    ) -> Iterator[Weighting]:
        """The weighting of `queries`, (m, d), at each of the setting's `values` in turn.

        `own`, of shape (m,), gives for each query a row to leave out.
        """

    def blocks(self, count: int) -> Iterator[slice]:
        """Cut `count` queries into blocks that fit in memory even if they weigh every point."""
        size = max(1, _BLOCK_NUMBERS // self.points.size)
        return (slice(start, start + size) for start in range(0, count, size))


class NearestAverage(Smoother):
    """The k nearest points, counted equally or by 1 / (distance + `softening`)."""

    def __init__(self, points: Floats, softening: float | None) -> None:
        super().__init__(points)
        self._index = NeighbourIndex(points)
        self._softening = softening

    def weigh(
        self, queries: Floats, values: Sequence[float], own: Ints | None = None
    ) -> Iterator[Weighting]:
        """Search once, for the largest k."""
        most = int(max(values)) + (own is not None)
        distances, rows = nearest_with_ties(self._index, queries, most)
        if own is not None:
            distances[rows == own[:, None]] = np.inf
        closeness: Floats | float = 1.0
        if self._softening is not None:
            softened = distances + max(self._softening, 1e-200)  # An exact match is not 1 / 0.
            closeness = softened.min(axis=1, keepdims=True) / softened
        for k in values:
            weights = normalised(closeness * vote_shares(distances, int(k)))
            yield Weighting(weights, weights, rows)


class KernelAverage(Smoother):
    """Every point, counted by exp(-distance² / 2 bandwidth²)."""

    def weigh(
        self, queries: Floats, values: Sequence[float], own: Ints | None = None
    ) -> Iterator[Weighting]:
        """Measure the distances once, for all bandwidths."""
        squared = cdist(queries, self.points, "sqeuclidean")
        if own is not None:
            squared[np.arange(len(queries)), own] = np.inf
        # The nearest point gets weight 1, so that a far query is not 0 / 0.
        squared -= squared.min(axis=1, keepdims=True)
        for bandwidth in values:
            exponents = squared * (-0.5 / bandwidth**2)
            weights = normalised(np.exp(np.maximum(exponents, _FAINTEST)) * (exponents > _FAINTEST))
            yield Weighting(weights, self._coefficients(queries, weights, bandwidth))

    def _coefficients(self, queries: Floats, weights: Floats, bandwidth: float) -> Floats:
        return weights


class LocalLine(KernelAverage):
    """The value at the query of a line fitted by least squares with the kernel's weights."""

    def __init__(self, points: Floats) -> None:
        super().__init__(points)
        self.cost = points.size
        self._variances = variances(points)

    def _coefficients(self, queries: Floats, weights: Floats, bandwidth: float) -> Floats:
        centres = weights @ self.points
        offsets = np.ascontiguousarray(self.points.T) - centres[:, :, None]  # (m, d, n)
        covariances = (offsets * weights[:, None, :]) @ offsets.transpose(0, 2, 1)
        # Too small to bend a line, but it levels any direction in which the neighbours are flat.
        diagonals = np.einsum("qdd->qd", covariances)
        diagonals += _RIDGE * (diagonals + np.minimum(bandwidth**2, self._variances))
        leverage = np.linalg.solve(covariances, (queries - centres)[:, :, None])
        tilt = (leverage.transpose(0, 2, 1) @ offsets)[:, 0]
        # The mean tilt is zero but for rounding, which a far query would magnify.
        tilt -= np.sum(weights * tilt, axis=1, keepdims=True)
        coefficients: Floats = weights * (1 + tilt)
        return coefficients


def normalised(weights: Floats) -> Floats:
    """`weights`, (m, w), scaled so that each row sums to 1."""
    shares: Floats = weights / weights.sum(axis=1, keepdims=True)
    return shares
