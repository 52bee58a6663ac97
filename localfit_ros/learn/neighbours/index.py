"""Nearest-neighbour search: FAISS proposes candidates, and float64 arithmetic ranks them."""

import math
from typing import Any

import faiss
import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints, stride
from localfit_ros.compiled import compiled
from localfit_ros.learn.growing import GrowingArray
from localfit_ros.learn.neighbours import scan

MOST_SCANNED = 50_000  # Points. An approximate index takes over beyond this, if it is allowed.

_CENTRE_ROWS = 1000  # The centre is the median of a sample of this many points.
_SPARE_CANDIDATES = 4  # Extra points to rank, in case float32 rounding changed their order.
_BLOCK_CANDIDATES = 2_000_000  # Bounds the scratch memory of a large batch.
_FLOAT32_EPSILON = float(np.finfo(np.float32).eps)
_FLOAT32_REACH = 1e15  # Squares of anything larger could overflow in FAISS.


WANTED_RECALL = 0.99  # The share of queries whose true nearest neighbour must be found.

_TRAINING_POINTS_PER_CELL = 40
_TRIAL_QUERIES, _TRIAL_NEIGHBOURS = 500, 2


class NeighbourIndex:
    """An index for nearest-neighbour search by Euclidean distance, to which points can be added.

    Args:
        points: The initial points, shape (n, d). There may be none.
        approximate: Whether a set of over 50,000 points may use a faster, approximate search.

    Attributes:
        exact: Whether searches always find the true nearest points.
        recall: The measured share of queries whose nearest point is found, which is 1 if exact.
    """

    def __init__(self, points: Floats, approximate: bool = False) -> None:
        self.dimensions = points.shape[1]
        self._points = GrowingArray(np.asarray(points, dtype=float))
        sample = self.points[stride(len(points), _CENTRE_ROWS)]
        # Centred points keep more of their digits in float32.
        self._centre = np.median(sample, axis=0) if len(points) else np.zeros(self.dimensions)
        centred = _centred(self.points, self._centre)
        ivf = build_ivf(centred) if approximate and len(points) > MOST_SCANNED else None
        self.exact = ivf is None
        self._faiss, self.recall = ivf or (faiss.IndexFlatL2(self.dimensions), 1.0)
        small = len(points) <= MOST_SCANNED and self.dimensions <= scan.MOST_INPUTS
        self._scan = scan.Scan(self.dimensions) if small else None
        if self.exact:
            self._index(centred)

    def __len__(self) -> int:
        return len(self._points.rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return NeighbourIndex, (self.points, not self.exact)

    @property
    def points(self) -> Floats:
        """The indexed points, in the order in which they were added."""
        return self._points.rows

    def add(self, points: Floats) -> None:
        """Append `points`, of shape (m, d). The next search sees them."""
        self._points.extend(points)
        self._index(_centred(self.points[len(self) - len(points) :], self._centre))

    def search(self, queries: Floats, k: int) -> tuple[Floats, Ints]:
        """Find the `k` nearest points to each of the queries, which have shape (m, d).

        Returns:
            The distances and the row numbers, nearest first. Both have shape (m, min(k, n)). The
            distances are computed in float64, and are not squared.
        """
        k = min(k, len(self))
        if k == 0 or len(queries) == 0:
            return np.empty((len(queries), k)), np.empty((len(queries), k), dtype=np.int64)
        if queries.shape[1] != self.dimensions:
            raise ValueError(f"Queries have {queries.shape[1]} inputs, not {self.dimensions}.")
        return self._search(np.ascontiguousarray(queries, dtype=float), k, k + _SPARE_CANDIDATES)

    def candidates(self, queries: Floats, k: int) -> Ints:
        """Return the row numbers of roughly the k nearest points to each query, shape (m, k).

        Unlike `search`, this skips the exact float64 ranking, and returns no distances.
        """
        return self._propose(_centred(queries, self._centre), min(k, len(self)), k)[1]

    def _propose(self, centred: Floats, count: int, needed: int) -> tuple[Floats, Ints]:
        """Find `count` candidate neighbours for each query, with a fast search in float32.

        `centred` holds the queries with the index's centre subtracted. An approximate index may
        find fewer than `count` points, but the search is widened to find at least `needed`.

        Returns:
            The squared distances and the row numbers. A row number is -1 where no point was found.
        """
        if len(centred) == 1 and self._scan and count <= scan.MOST_CANDIDATES:
            return self._scan.search(centred, count)
        rough, rows = self._faiss.search(centred, count)
        if not self.exact and rows[:, needed - 1].min() < 0:  # The cells held too few points.
            everywhere = faiss.SearchParametersIVF(nprobe=self._faiss.nlist)
            rough, rows = self._faiss.search(centred, count, params=everywhere)
        return rough, rows

    def _index(self, centred: Floats) -> None:
        self._faiss.add(centred)
        if self._scan:
            self._scan.add(centred)

    def _search(self, queries: Floats, k: int, candidates: int) -> tuple[Floats, Ints]:
        """Return the distances and row numbers of the `k` nearest points to each query.

        A float32 search finds `candidates` points for each query, which are then ranked in float64.
        If rounding could have hidden a nearer point, the query is repeated with more candidates.
        """
        candidates = min(candidates, len(self))
        block = max(1, _BLOCK_CANDIDATES // candidates)
        if len(queries) > block:
            starts = range(0, len(queries), block)
            parts = [self._search(queries[at : at + block], k, candidates) for at in starts]
            return np.vstack([part[0] for part in parts]), np.vstack([part[1] for part in parts])

        centred = _centred(queries, self._centre)
        rough, rows = self._propose(centred, candidates, k)
        distances, rows, unsure, any_unsure = _rank(self.points, queries, centred, rough, rows, k)
        if any_unsure and candidates < len(self):
            distances[unsure], rows[unsure] = self._search(queries[unsure], k, 8 * candidates)
        return distances, rows


@compiled
def _centred(points: Floats, centre: Floats) -> Floats:
    """Subtract `centre` from the points, and return float32, clipped so FAISS cannot overflow."""
    centred = np.empty(points.shape, dtype=np.float32)
    for row in range(len(points)):
        for column in range(len(centre)):
            offset = points[row, column] - centre[column]
            centred[row, column] = min(max(offset, -_FLOAT32_REACH), _FLOAT32_REACH)
    return centred


@compiled
def _rank(
    points: Floats, queries: Floats, centred: Floats, rough: Floats, candidates: Ints, k: int
) -> tuple[Floats, Ints, Flags, bool]:
    """Pick each query's `k` nearest neighbours from its candidates, by exact float64 distance.

    Args:
        points: All the indexed points, shape (n, d).
        queries: The query points, shape (m, d).
        centred: The queries as the float32 search saw them, which bounds its rounding error.
        rough: The squared distances that the float32 search found, shape (m, candidates).
        candidates: The row numbers that the float32 search found, or -1, in the same shape.
        k: The number of neighbours to keep.

    Returns:
        The distances and row numbers of the `k` nearest, a mask of the queries for which float32
        rounding could have hidden a nearer point, and whether there are any such queries.
    """
    count, dimensions = queries.shape
    distances, rows = np.full((count, k), np.inf), np.zeros((count, k), dtype=np.int64)
    unsure = np.zeros(count, dtype=np.bool_)
    for query in range(count):
        for found, row in enumerate(candidates[query]):
            if row < 0:
                break
            squared = 0.0
            for column in range(dimensions):
                squared += (points[row, column] - queries[query, column]) ** 2
            distance = math.sqrt(squared)
            if distance < distances[query, -1]:
                filled = slice(found + 1)  # FAISS's order is nearly right, so few places move.
                scan.keep_sorted(distances[query, filled], rows[query, filled], distance, row)
        size = farthest = distances[query, k - 1] ** 2
        for value in centred[query]:
            size += value * value
        rounding = 8 * math.sqrt(dimensions) * _FLOAT32_EPSILON * size
        unsure[query] = max(rough[query, -1] - rounding, 0.0) < farthest
    return distances, rows, unsure, bool(unsure.any())


def build_ivf(points: Floats) -> tuple[Any, float] | None:
    """Build an approximate FAISS inverted-file (IVF) index of float32 points, shape (n, d).

    The index groups the points into cells. It is tuned to search as few cells as possible while
    still finding the true nearest neighbour for 99% of test queries.

    Returns:
        The index and the share of test queries that it got right (its recall), or None if it would
        have to search most of the cells.
    """
    cells = round(2 * math.sqrt(len(points)))
    random = np.random.default_rng(0)
    index = faiss.index_factory(points.shape[1], f"IVF{cells},Flat")
    index.cp.min_points_per_centroid = 1
    index.train(points[random.choice(len(points), cells * _TRAINING_POINTS_PER_CELL)])
    index.add(points)

    queries = points[random.choice(len(points), _TRIAL_QUERIES)]
    index.nprobe = cells
    exact, _ = index.search(queries, _TRIAL_NEIGHBOURS)
    index.nprobe = 2
    while index.nprobe <= cells // 2:
        found, _ = index.search(queries, _TRIAL_NEIGHBOURS)
        # Each query finds itself first, which proves nothing.
        recall = float((found[:, 1:] <= exact[:, -1:]).mean())
        if recall >= WANTED_RECALL:
            return index, recall
        index.nprobe = math.ceil(index.nprobe * 1.25)
    return None
