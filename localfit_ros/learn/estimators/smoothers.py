"""Linear smoothers, which predict a weighted sum of the training targets.

The weights do not depend on the targets. So one smoother serves any number of outputs, and leaving
a row out needs no refit.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline
from scipy.spatial.distance import cdist

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.learn.neighbours.index import NeighbourIndex
from localfit_ros.learn.neighbours.scaling import variances

_BLOCK_NUMBERS = 2_000_000  # The size of the largest scratch array.
_RIDGE = 1e-10  # Too small to bias a fit, but gives zero slope along inputs that do not vary.
_TIED = 1e-9  # Distances within this share are equal, so that rounding cannot break a tie.
_FAINTEST = -100.0  # Weights below e to this power are dropped, because underflow is slow.
_NEGLIGIBLE = 0.005  # A Gaussian gives every row some weight, so "all" means all but this share.


_MOST_KNOTS = 100  # With more distinct inputs than this, the knots are evenly spaced quantiles.
_CLOSEST_KNOTS = 1e-6  # The smallest gap between knots, as a share of the inputs' range.


class Weighting(NamedTuple):
    """The weights that each of m queries gives to w training rows, from which it is predicted.

    In both `weights` and `coefficients`, the values for one query sum to 1.
    """

    weights: Floats  # (m, w): how much each neighbour counts, which is never negative.
    coefficients: Floats  # (m, w): what each one's target is multiplied by, which may be negative.
    rows: Ints | None = None  # (m, w): the neighbours' row numbers, or None for all rows in order.

    def average(self, targets: Floats) -> Floats:
        """Return each query's prediction, which is a weighted sum of the training `targets`.

        `targets` has shape (n, outputs), and the result has shape (queries, outputs).
        """
        if self.rows is None:
            return self.coefficients @ targets
        return (self.coefficients[:, None, :] @ targets[self.rows])[:, 0]

    def noise_gain(self) -> Floats:
        """Return each query's expected prediction error, as a multiple of the targets' noise σ.

        The factor is √(1 + Σ coefficient²). It counts the noise in a new measurement, and the noise
        that the prediction inherits from the training targets.
        """
        return np.asarray(np.sqrt(1 + np.sum(self.coefficients**2, axis=1)))

    def effective_count(self) -> Floats:
        """Return each query's effective number of neighbours, 1 / Σ weight².

        A query that gives equal weights to k training rows has the value k.
        """
        return np.asarray(1 / np.sum(self.weights**2, axis=1))

    def heaviest(self, most: int) -> Iterator[tuple[Ints, Floats]]:
        """Yield, for each query, the row numbers and weights of its highest-weighted training rows.

        At most `most` rows are listed, in order of falling weight. Rows with no weight are left
        out.
        """
        for query, weights in enumerate(self.weights):
            order = np.argsort(-weights, kind="stable")[: min(most, np.count_nonzero(weights))]
            yield order if self.rows is None else self.rows[query, order], weights[order]

    def one_sided(self, points: Floats, queries: Floats) -> Flags:
        """Return whether each query's neighbours all lie to one side, so it is an extrapolation.

        The test takes the direction from the query to the weighted mean of its neighbours among the
        training `points`. The query is one-sided if the neighbours that lie behind it, along that
        direction, have almost no weight.
        """
        offsets = (points if self.rows is None else points[self.rows]) - queries[:, None, :]
        facing = np.einsum("qw,qwd->qd", self.weights, offsets)
        behind = np.sum(self.weights * (np.einsum("qwd,qd->qw", offsets, facing) < 0), axis=1)
        return np.asarray((behind < _NEGLIGIBLE) & np.any(facing != 0, axis=1))


class Smoother(ABC):
    """The base class of methods that compute how much each training point counts towards a query.

    `points` are the training inputs, shape (n, d). Each method has one hyperparameter, such as the
    number of neighbours or a kernel's bandwidth.
    """

    reach = np.inf  # The farthest reliable query distance, as a multiple of the hyperparameter.

    def __init__(self, points: Floats) -> None:
        self.points = points
        self.cost = len(points)  # A rough count of the operations for one query.

    @abstractmethod
    def weigh(self, queries: Floats, values: list[float], own: Ints | None) -> Iterator[Weighting]:
        """Yield the weights that the queries give to the training rows, once for each of `values`.

        Args:
            queries: The query points, shape (m, d).
            values: The values of the hyperparameter, such as k or the bandwidth.
            own: For leave-one-out validation, the training row that each query must ignore, shape
                (m,). None uses all rows.
        """

    def blocks(self, count: int) -> Iterator[slice]:
        """Yield slices that split `count` queries into batches small enough to process in memory.

        The batch size allows for every query giving weight to every training point.
        """
        size = max(1, _BLOCK_NUMBERS // self.points.size)
        return (slice(start, start + size) for start in range(0, count, size))


class NearestAverage(Smoother):
    """Weights the k nearest points by 1 / (distance + `softening`), or equally if that is None."""

    def __init__(self, points: Floats, softening: float | None) -> None:
        super().__init__(points)
        self._index, self._softening = NeighbourIndex(points), softening

    def weigh(self, queries: Floats, values: list[float], own: Ints | None) -> Iterator[Weighting]:
        most = int(max(values)) + (own is not None)  # One search serves every k.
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
    """A Gaussian kernel smoother, which weights each point by exp(−distance² / (2 bandwidth²))."""

    reach = 10

    def weigh(self, queries: Floats, values: list[float], own: Ints | None) -> Iterator[Weighting]:
        squared = cdist(queries, self.points, "sqeuclidean")
        if own is not None:
            squared[np.arange(len(queries)), own] = np.inf
        # The nearest point gets weight 1, so that a far query does not give 0 / 0.
        squared -= squared.min(axis=1, keepdims=True)
        for bandwidth in values:
            exponents = squared * (-0.5 / bandwidth**2)
            weights = normalised(np.exp(np.maximum(exponents, _FAINTEST)) * (exponents > _FAINTEST))
            yield Weighting(weights, self._coefficients(queries, weights, bandwidth))

    def _coefficients(self, queries: Floats, weights: Floats, bandwidth: float) -> Floats:
        return weights


class LocalLine(KernelAverage):
    """A smoother for local linear regression.

    A prediction is the value at the query of a least-squares linear fit, in which each training
    point is weighted by a Gaussian of its distance from the query.
    """

    def __init__(self, points: Floats) -> None:
        super().__init__(points)
        self.cost, self._variances = points.size, variances(points)

    def _coefficients(self, queries: Floats, weights: Floats, bandwidth: float) -> Floats:
        centres = weights @ self.points
        offsets = np.ascontiguousarray(self.points.T) - centres[:, :, None]  # (m, d, n)
        covariances = (offsets * weights[:, None, :]) @ offsets.transpose(0, 2, 1)
        diagonals = np.einsum("qdd->qd", covariances)
        diagonals += _RIDGE * (diagonals + np.minimum(bandwidth**2, self._variances))
        leverage = np.linalg.solve(covariances, (queries - centres)[:, :, None])
        tilt = (leverage.transpose(0, 2, 1) @ offsets)[:, 0]
        # The mean tilt is zero except for rounding error, which a far query would magnify.
        return np.asarray(weights * (1 + (tilt - np.sum(weights * tilt, axis=1, keepdims=True))))


def nearest_with_ties(index: NeighbourIndex, queries: Floats, k: int) -> tuple[Floats, Ints]:
    """Search for each query's k nearest points, and for all that are tied with the k-th.

    Returns:
        Distances and row numbers, both of shape (m, w) with w large enough to hold every tie.
    """
    width = k + 1
    while True:
        distances, rows = index.search(queries, width)
        if width >= len(index) or (distances[:, -1] > distances[:, k - 1] * (1 + _TIED)).all():
            return distances, rows
        width *= 8


def vote_shares(distances: Floats, k: int) -> Floats:
    """Return each neighbour's share in a k-nearest-neighbour vote, given its distance.

    The k nearest get 1 and the rest get 0. Neighbours that tie for the k-th place divide the
    remaining votes equally, so the order of the training rows does not matter.

    `distances` has one row for each query, in any order within a row. An infinite distance marks a
    neighbour that must be ignored.
    """
    k = min(k, distances.shape[1])
    last = np.partition(distances, k - 1, axis=1)[:, k - 1 : k]
    nearer = distances < last * (1 - _TIED)
    tied = ~nearer & (distances <= last * (1 + _TIED)) & np.isfinite(distances)
    places = k - nearer.sum(axis=1, keepdims=True)
    return np.asarray(nearer + tied * places / np.maximum(tied.sum(axis=1, keepdims=True), 1))


def normalised(weights: Floats) -> Floats:
    """Return `weights`, of shape (m, w), scaled so that each row sums to 1."""
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


class PenalisedSpline(Smoother):
    """Finds the f that minimises Σ (y − f(x))² + penalty ∫ f''(x)² dx, for points of shape (n, 1).

    f is written as a straight line plus curved terms, whose roughness is the sum of their squared
    coefficients. That makes the fit a ridge regression, so one decomposition serves every penalty,
    and a huge penalty leaves exactly the least-squares line.
    """

    def __init__(self, points: Floats) -> None:
        super().__init__(points)
        knots = np.unique(points)
        if len(knots) > _MOST_KNOTS:
            knots = np.quantile(knots, np.linspace(0, 1, _MOST_KNOTS))
        self._knots = knots[np.diff(knots, prepend=-np.inf) > _CLOSEST_KNOTS * np.ptp(knots)]
        self._curve = _curved_terms(self._knots) if len(self._knots) > 2 else None
        line, bends = self._basis(points[:, 0])
        self._line_fit = np.linalg.pinv(line)
        self._line_in_bends = self._line_fit @ bends
        self._svd = np.linalg.svd(bends - line @ self._line_in_bends, full_matrices=False)

    def weigh(self, queries: Floats, values: list[float], own: Ints | None) -> Iterator[Weighting]:
        (line, bends), (modes, strengths, directions) = self._basis(queries[:, 0]), self._svd
        straight = line @ self._line_fit
        bending = (bends - line @ self._line_in_bends) @ directions.T
        for penalty in values:
            coefficients = straight + (bending * (strengths / (strengths**2 + penalty))) @ modes.T
            if own is not None:
                # In a least-squares fit, the other rows take up a left-out row's share in
                # proportion. If that row alone set the slope, it gets the others' mean instead.
                others = np.arange(len(self.points)) != own[:, None]
                alone = (coefficients * others).sum(axis=1, keepdims=True) < 1e-12
                coefficients = normalised(np.where(alone, 1, coefficients) * others)
            yield Weighting(normalised(np.maximum(coefficients, 0)), coefficients)

    def _basis(self, x: Floats) -> tuple[Floats, Floats]:
        """Evaluate the spline's basis functions at the inputs `x`, shape (m,).

        Returns:
            The constant and linear terms, shape (m, 2), and the curved terms, with one column each.
            The curved terms are extrapolated linearly beyond the first and last knots.
        """
        low, high = self._knots[0], self._knots[-1]
        along = (x - low) / (high - low) if high > low else np.zeros_like(x)
        line = np.column_stack([np.ones_like(x), along])
        if self._curve is None:
            return line, np.zeros((len(x), 1))
        inside = np.clip(x, low, high)
        return line, self._curve(inside) + (x - inside)[:, None] * self._curve(inside, nu=1)


def _curved_terms(knots: Floats) -> BSpline:
    """Return the non-linear basis functions of a natural cubic spline on three or more `knots`.

    Their second derivatives are orthonormal, so the roughness ∫ f''² of a weighted sum of them is
    the sum of the squared weights.
    """
    gaps = np.diff(knots)
    # These are the integrals of the products of the hat functions on the inner knots.
    overlaps = np.diag(gaps[:-1] + gaps[1:]) / 3
    overlaps += (np.diag(gaps[1:-1], 1) + np.diag(gaps[1:-1], -1)) / 6
    heights = np.pad(np.linalg.inv(np.linalg.cholesky(overlaps)).T, ((1, 1), (0, 0)))
    return BSpline(np.pad(knots, 1, mode="edge"), heights, k=1).antiderivative(2)
