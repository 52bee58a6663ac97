"""Nearest-neighbour search: FAISS proposes candidates, and float64 arithmetic ranks them."""

import math

import faiss
import numpy as np

from localfit_ros.arrays import Floats, Ints

_SPARE_CANDIDATES = 4
_BLOCK_NUMBERS = 4_000_000  # Bounds the scratch memory of a large batch.
_FLOAT32_EPSILON = float(np.finfo(np.float32).eps)
_FLOAT32_REACH = 1e15  # Squares of anything larger could overflow in FAISS.


class NeighbourIndex:
    """A growing set of points, searched by Euclidean distance."""

    def __init__(self, points: Floats) -> None:
        """Index `points`, of shape (n, d). There may be none yet."""
        count, self.dimensions = points.shape
        self._buffer = np.empty((count + count // 4 + 16, self.dimensions))
        self._count = 0
        # Centred points keep more of their digits in float32.
        self._centre = points.mean(axis=0) if count else np.zeros(self.dimensions)
        self._faiss = faiss.IndexFlatL2(self.dimensions)
        self.add(points)

    def __len__(self) -> int:
        return self._count

    def __reduce__(self) -> tuple[type["NeighbourIndex"], tuple[Floats]]:
        return NeighbourIndex, (self.points,)

    @property
    def points(self) -> Floats:
        """The indexed points, in the order in which they were added."""
        return self._buffer[: self._count]

    def add(self, points: Floats) -> None:
        """Append `points`, of shape (m, d). The next search sees them."""
        total = self._count + len(points)
        if total > len(self._buffer):
            self._buffer = np.resize(self._buffer, (2 * total, self.dimensions))
        self._buffer[self._count : total] = points
        self._count = total
        self._faiss.add(self._to_float32(points))

    def search(self, queries: Floats, k: int) -> tuple[Floats, Ints]:
        """Distances and row numbers of the `k` nearest points to each query, nearest first.

        Both have shape (m, min(k, n)). Distances are exact and not squared.
        """
        k = min(k, self._count)
        if k == 0 or len(queries) == 0:
            return np.empty((len(queries), k)), np.empty((len(queries), k), dtype=np.int64)
        return self._search(queries, k, k + _SPARE_CANDIDATES)

    def _search(self, queries: Floats, k: int, candidates: int) -> tuple[Floats, Ints]:
        candidates = min(candidates, self._count)
        block = max(1, _BLOCK_NUMBERS // (candidates * self.dimensions))
        if len(queries) > block:
            starts = range(0, len(queries), block)
            parts = [self._search(queries[at : at + block], k, candidates) for at in starts]
            return np.vstack([part[0] for part in parts]), np.vstack([part[1] for part in parts])

        centred = self._to_float32(queries)
        rough, rows = self._faiss.search(centred, candidates)
        offsets = self._buffer[rows] - queries[:, None, :]
        squared = np.einsum("qcd,qcd->qc", offsets, offsets)
        order = np.argsort(squared, axis=1, kind="stable")[:, :k]
        squared, rows = np.take_along_axis(squared, order, 1), np.take_along_axis(rows, order, 1)
        distances = np.sqrt(squared)

        if candidates < self._count:
            # Where float32 rounding could have hidden a nearer point, look again with more.
            size = np.einsum("qd,qd->q", centred, centred) + squared[:, -1]
            rounding = 8 * math.sqrt(self.dimensions) * _FLOAT32_EPSILON * size
            unsure = np.maximum(rough[:, -1] - rounding, 0) < squared[:, -1]
            if unsure.any():
                distances[unsure], rows[unsure] = self._search(queries[unsure], k, 8 * candidates)
        return distances, rows

    def _to_float32(self, points: Floats) -> Floats:
        return np.clip(points - self._centre, -_FLOAT32_REACH, _FLOAT32_REACH).astype(np.float32)
