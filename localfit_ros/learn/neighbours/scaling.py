"""Standardise inputs, and choose the distance beyond which a query is outside the training data."""

from dataclasses import dataclass

import numpy as np

from localfit_ros.arrays import Floats, Ints, sample_rows
from localfit_ros.learn.neighbours.index import NeighbourIndex
from localfit_ros.learn.splits import group_folds

_CONSTANT_SCALE = 1e-6  # The scale of an input that never varied, as a share of its value.


FAMILIAR_SHARE = 0.99  # The share of held-out rows that should count as familiar.
_MOST_QUERIES = 10_000  # Enough for a 99th percentile, and keeps the cost linear in the rows.


@dataclass(frozen=True)
class Scaling:
    """A transform that standardises d inputs, by subtracting `centre` and dividing by `scale`.

    Both arrays have shape (d,), and are in the inputs' units.
    """

    centre: Floats
    scale: Floats

    @classmethod
    def fit(cls, inputs: Floats, standardise: bool = True, rounding: float = 1e-12) -> "Scaling":
        """Return the scaling that gives each input zero mean and unit variance.

        Args:
            inputs: The training inputs, shape (n, d).
            standardise: If false, the scaling that is returned changes nothing.
            rounding: An input that varies by no more than this share of its size is constant. It
                gets a tiny scale, so that any other value is far away.
        """
        if not standardise:
            return cls(np.zeros(inputs.shape[1]), np.ones(inputs.shape[1]))
        size = np.abs(inputs).max(axis=0)
        constant = np.ptp(inputs, axis=0) <= rounding * size
        floor = _CONSTANT_SCALE * np.where(size > 0, size, 1.0)
        centre = np.where(constant, inputs[0], inputs.mean(axis=0))
        return cls(centre, np.where(constant, floor, inputs.std(axis=0)))

    def __call__(self, inputs: Floats) -> Floats:
        """Return (inputs − centre) / scale, for `inputs` of shape (m, d)."""
        return (inputs - self.centre) / self.scale


def radius(points: Floats) -> float:
    """Return the RMS distance of the rows of `points` from their mean, or 1 if all are equal."""
    return float(np.sqrt(points.var(axis=0).sum())) or 1.0


def variances(targets: Floats) -> Floats:
    """Return the variance of each column of `targets`, for normalising squared errors.

    A constant column gives 1, so that the result is always safe to divide by.
    """
    return np.where(np.ptp(targets, axis=0) > 0, targets.var(axis=0), 1.0)


def held_out_distances(points: Floats, groups: Ints | None = None, k: int = 1) -> Floats:
    """Return the distance from each point to its k-th nearest neighbour among the other points.

    These distances show how far from the training data a normal query can be. Duplicate points
    count once, since they would give distances of 0. A large set is measured at a sample of its
    points.

    Args:
        points: Shape (n, d).
        groups: A group number for each point, such as its recording. If given, the groups are split
            into cross-validation folds, and distances are measured only to points in other folds.
        k: Which neighbour to measure to, where 1 is the nearest.
    """
    labelled = np.column_stack([points, np.zeros(len(points)) if groups is None else groups])
    distinct: Floats = np.unique(labelled.astype(float), axis=0)
    points, labels = distinct[:, :-1], distinct[:, -1]
    asked = np.isin(np.arange(len(points)), sample_rows(len(points), _MOST_QUERIES))
    if groups is None or len(points) == 1:
        return NeighbourIndex(points).search(points[asked], k + 1)[0][:, -1]
    folds = ((NeighbourIndex(points[~fold]), points[fold & asked]) for fold in group_folds(labels))
    return np.concatenate([others.search(queries, k)[0][:, -1] for others, queries in folds])


def familiar_limit(distances: Floats, share: float = FAMILIAR_SHARE) -> float:
    """Return the distance beyond which a query counts as outside the training data.

    The limit is the `share` quantile of `distances`, which are the distances from held-out training
    points to the remaining ones.
    """
    return float(np.quantile(distances, share))
