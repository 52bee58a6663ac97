"""A brute-force search for a single query among some thousands of points with few inputs.

With so few inputs, FAISS spends more time on its function call for each point than on the
arithmetic. Here points are stored in blocks, input by input, so that SIMD instructions work across
points. That takes under half the time.
"""

import numpy as np

from localfit_ros.arrays import Floats, Ints
from localfit_ros.compiled import compiled, compiled_in_place
from localfit_ros.learn.growing import GrowingArray

MOST_INPUTS, MOST_CANDIDATES = 32, 128  # Beyond either of these, FAISS is faster.

_BLOCK = 64  # The number of points in a block.


class Scan:
    """A brute-force nearest-neighbour index of float32 points, which answers one query at a time.

    Its `add` and `search` methods work like those of a flat FAISS index.
    """

    def __init__(self, dimensions: int) -> None:
        self._blocks = GrowingArray(np.empty((0, dimensions, _BLOCK), dtype=np.float32))
        self._count = 0

    def add(self, points: Floats) -> None:
        """Append points of shape (m, d)."""
        blocks, lanes = np.divmod(self._count + np.arange(len(points)), _BLOCK)
        self._count += len(points)
        missing = -(-self._count // _BLOCK) - len(self._blocks.rows)
        self._blocks.extend(np.full((missing, points.shape[1], _BLOCK), np.inf, dtype=np.float32))
        self._blocks.rows[blocks, :, lanes] = points

    def search(self, query: Floats, k: int) -> tuple[Floats, Ints]:
        """Find the `k` nearest points to a single query, which has shape (1, d).

        Returns:
            The squared distances and the row numbers, nearest first. Both have shape (1, k).
        """
        return _nearest(self._blocks.rows, query, k)


@compiled
def _nearest(blocks: Floats, query: Floats, k: int) -> tuple[Floats, Ints]:
    best, rows = np.full((1, k), np.inf, dtype=np.float32), np.full((1, k), -1)
    squared = np.empty(_BLOCK, dtype=np.float32)
    for number in range(len(blocks)):
        squared[:] = 0
        for column in range(blocks.shape[1]):
            value = query[0, column]
            for lane in range(_BLOCK):
                offset = blocks[number, column, lane] - value
                squared[lane] += offset * offset
        nearer, worst = 0, best[0, k - 1]
        for lane in range(_BLOCK):  # Counting needs no branch, and most blocks have no near point.
            nearer += squared[lane] < worst
        for lane in range(_BLOCK if nearer else 0):
            if squared[lane] < best[0, k - 1]:
                keep_sorted(best[0], rows[0], squared[lane], number * _BLOCK + lane)
    return best, rows


@compiled_in_place
def keep_sorted(distances: Floats, rows: Ints, distance: float, row: int) -> None:
    """Insert a neighbour into sorted arrays of distances and rows, dropping the farthest one."""
    place = len(distances) - 1
    while place > 0 and distances[place - 1] > distance:
        distances[place], rows[place] = distances[place - 1], rows[place - 1]
        place -= 1
    distances[place], rows[place] = distance, row
