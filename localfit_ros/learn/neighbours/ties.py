"""Neighbours that tie for the last place share its vote, so that the order of rows has no say."""

import numpy as np

from localfit_ros.arrays import Floats, Ints
from localfit_ros.learn.neighbours.index import NeighbourIndex

_TIED = 1e-9  # Relative. A change of units must not break a tie by rounding.


def nearest_with_ties(index: NeighbourIndex, queries: Floats, k: int) -> tuple[Floats, Ints]:
    """Distances and rows, (m, w), that take in every point tied with a query's k-th nearest."""
    width = k + 1
    while True:
        distances, rows = index.search(queries, width)
        if width >= len(index) or (distances[:, -1] > distances[:, k - 1] * (1 + _TIED)).all():
            return distances, rows
        width *= 8


def vote_shares(distances: Floats, k: int) -> Floats:
    """Each neighbour's share of a vote among the `k` nearest, from `distances` of shape (m, w).

    Distances may be in any order. An infinite one marks a neighbour that is absent.
    """
    k = min(k, distances.shape[1])
    last = np.partition(distances, k - 1, axis=1)[:, k - 1 : k]
    nearer = distances < last * (1 - _TIED)
    tied = ~nearer & (distances <= last * (1 + _TIED)) & np.isfinite(distances)
    places = k - nearer.sum(axis=1, keepdims=True)
    shares: Floats = nearer + tied * places / np.maximum(tied.sum(axis=1, keepdims=True), 1)
    return shares
