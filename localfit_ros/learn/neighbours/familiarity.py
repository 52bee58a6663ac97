"""How far a query may be from the data and still be familiar, measured on held-out rows."""

import numpy as np

from localfit_ros.arrays import Floats, Ints, sample_rows
from localfit_ros.learn.neighbours.index import NeighbourIndex
from localfit_ros.learn.splits import group_folds

FAMILIAR_SHARE = 0.99
_MOST_QUERIES = 10_000  # Enough for a 99th percentile, and keeps the cost linear in the rows.


def held_out_distances(points: Floats, groups: Ints | None = None, k: int = 1) -> Floats:
    """Distances from `points`, (n, d), to their k-th nearest other point, or other group's point.

    Repeats count once: they would only say that the data is at distance zero from itself.
    """
    labelled = np.column_stack([points, np.zeros(len(points)) if groups is None else groups])
    distinct: Floats = np.unique(labelled.astype(float), axis=0)
    points, labels = distinct[:, :-1], distinct[:, -1]
    asked = np.zeros(len(points), dtype=bool)
    asked[sample_rows(len(points), _MOST_QUERIES)] = True
    if groups is None or len(points) == 1:
        return NeighbourIndex(points).search(points[asked], k + 1)[0][:, -1]
    return np.concatenate(
        [
            NeighbourIndex(points[~fold]).search(points[fold & asked], k)[0][:, -1]
            for fold in group_folds(labels)
        ]
    )


def familiar_limit(distances: Floats, share: float = FAMILIAR_SHARE) -> float:
    """The largest familiar distance. Every gate, estimator and store sets its limit here."""
    return float(np.quantile(distances, share))
