"""Neighbours that tie for the last place share its vote, so that the order of rows has no say."""

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.compiled import compiled
from localfit_ros.learn.neighbours.index import NeighbourIndex

_TIED = 1e-9  # Relative. A change of units must not break a tie by rounding.
_SMALL_TIE = 32  # Ties up to this size are settled by one more search for the whole batch.


def nearest_with_ties(
    index: NeighbourIndex, queries: Floats, k: int, most_tied: int = 1024
) -> tuple[Floats, Ints, Floats]:
    """Distances, rows and shares of the vote of each query's `k` nearest points, nearest first.

    All have shape (m, w), where w is min(k, n) unless a tie widens it. A share is 1 for a nearer
    point, a fraction for one tied at the k-th distance, and 0 for padding, whose distance is
    finite and whose row is valid. Shares sum to min(k, n). Where more than `most_tied` points
    tie, a fixed random sample of that many stands for them.
    """
    distances, rows = index.search(queries, k + 1)
    if untied := _untied(distances, rows, k):
        return untied

    most_tied = max(most_tied, k)
    distances, rows = index.search(queries, k + _SMALL_TIE)
    crowded = np.flatnonzero(_ties_with_last(distances, k) & (rows.shape[1] < len(index)))
    width = max(rows.shape[1], min(k + most_tied, len(index)) if len(crowded) else 0)
    padding = ((0, 0), (0, width - rows.shape[1]))
    distances, rows = np.pad(distances, padding, constant_values=np.inf), np.pad(rows, padding)
    for query in crowded:
        found, found_rows = _scan(index.points, queries[query], k, most_tied)
        distances[query] = np.inf
        distances[query, : len(found)], rows[query, : len(found)] = found, found_rows

    shares = vote_shares(distances, k)
    used = np.count_nonzero(shares, axis=1).max()
    distances = np.where(np.isfinite(distances), distances, distances[:, k - 1 : k])
    return distances[:, :used], rows[:, :used], shares[:, :used]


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


@compiled
def _untied(distances: Floats, rows: Ints, k: int) -> tuple[Floats, Ints, Floats] | None:
    """The usual case, in one call: the first `k` with a full share each, if no tie goes past."""
    if distances.shape[1] > k and _ties_with_last(distances, k).any():
        return None
    return distances[:, :k].copy(), rows[:, :k].copy(), np.ones_like(distances[:, :k])


@compiled
def _ties_with_last(distances: Floats, k: int) -> Flags:
    """Whether each query's k-th distance equals the farthest found, so the tie may go on."""
    return distances[:, -1] <= distances[:, k - 1] * (1 + _TIED)


def _scan(points: Floats, query: Floats, k: int, most_tied: int) -> tuple[Floats, Ints]:
    """One pass over all points: those nearer than the k-th, then those tied with it."""
    distances = np.linalg.norm(points - query, axis=1)
    last = np.partition(distances, k - 1)[k - 1]
    nearer = np.flatnonzero(distances < last * (1 - _TIED))
    tied = np.flatnonzero((distances >= last * (1 - _TIED)) & (distances <= last * (1 + _TIED)))
    if len(tied) > most_tied:
        # The first rows would not do: a store may hold its successes before its failures.
        tied = np.random.default_rng(0).choice(tied, most_tied, replace=False)
    rows = np.concatenate([nearer[np.argsort(distances[nearer])], tied])
    return distances[rows], rows
