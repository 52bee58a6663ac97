"""Share the k-th place among tied neighbours, so that the order of the rows does not matter."""

import numpy as np

from localfit_ros.arrays import Floats, Ints
from localfit_ros.learn.neighbours.index import NeighbourIndex

_TIED = 1e-9  # Distances within this share are equal, so that rounding cannot break a tie.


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
    """Return each neighbour's vote: 1 among the k nearest, 0 beyond them, and a share if tied.

    `distances` has shape (m, w), in any order. An infinite one marks a neighbour that is absent.
    """
    k = min(k, distances.shape[1])
    last = np.partition(distances, k - 1, axis=1)[:, k - 1 : k]
    nearer = distances < last * (1 - _TIED)
    tied = ~nearer & (distances <= last * (1 + _TIED)) & np.isfinite(distances)
    places = k - nearer.sum(axis=1, keepdims=True)
    return np.asarray(nearer + tied * places / np.maximum(tied.sum(axis=1, keepdims=True), 1))
