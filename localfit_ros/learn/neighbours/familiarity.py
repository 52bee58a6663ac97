"""Measure how far a query may be from the training data and still count as familiar."""

import numpy as np

from localfit_ros.arrays import Floats, Ints, sample_rows
from localfit_ros.learn.neighbours.index import NeighbourIndex
from localfit_ros.learn.splits import group_folds

FAMILIAR_SHARE = 0.99  # The share of held-out rows that should count as familiar.
_MOST_QUERIES = 10_000  # Enough for a 99th percentile, and keeps the cost linear in the rows.


def held_out_distances(points: Floats, groups: Ints | None = None, k: int = 1) -> Floats:
    """Return the distance from each of a sample of points to its k-th nearest other point.

    Repeated points count once, since they would only show that the data is close to itself.

    Args:
        points: Shape (n, d).
        groups: Shape (n,). If given, distances are measured to the points of other groups only.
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
    """Return the largest distance that counts as familiar: a quantile of held-out distances."""
    return float(np.quantile(distances, share))
