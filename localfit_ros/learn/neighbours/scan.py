"""One query against a few thousand points with few inputs.

FAISS spends more on its call for each point than on such short sums. With points stored in
blocks, input by input, the same scan runs across points in SIMD and takes under half the time.
"""

import numpy as np

from localfit_ros.arrays import Floats, Ints
from localfit_ros.compiled import compiled, compiled_in_place
from localfit_ros.learn.growing import GrowingArray

MOST_INPUTS, MOST_CANDIDATES = 32, 128

_BLOCK = 64


class Scan:
    """The same `add` and `search` as a flat FAISS index, for float32 points and a single query."""

    def __init__(self, dimensions: int) -> None:
        self._blocks = GrowingArray(np.empty((0, dimensions, _BLOCK), dtype=np.float32))
        self._count = 0

    def add(self, points: Floats) -> None:
        """Append (m, d) points."""
        blocks, lanes = np.divmod(self._count + np.arange(len(points)), _BLOCK)
        self._count += len(points)
        missing = -(-self._count // _BLOCK) - len(self._blocks.rows)
        self._blocks.extend(np.full((missing, points.shape[1], _BLOCK), np.inf, dtype=np.float32))
        self._blocks.rows[blocks, :, lanes] = points

    def search(self, query: Floats, k: int) -> tuple[Floats, Ints]:
        """Squared distances and rows, each (1, k), of the points nearest a (1, d) query."""
        return _nearest(self._blocks.rows, query, k)


@compiled
def _nearest(blocks: Floats, query: Floats, k: int) -> tuple[Floats, Ints]:
    best, rows = np.full((1, k), np.inf, dtype=np.float32), np.full((1, k), -1)
    _scan(blocks, query, np.empty(_BLOCK, dtype=np.float32), best, rows)
    return best, rows


@compiled_in_place
def _scan(blocks: Floats, query: Floats, squared: Floats, best: Floats, rows: Ints) -> None:
    k = best.shape[1]
    for number in range(len(blocks)):
        squared[:] = 0
        for column in range(blocks.shape[1]):
            value = query[0, column]
            for lane in range(_BLOCK):
                offset = blocks[number, column, lane] - value
                squared[lane] += offset * offset
        nearer, worst = 0, best[0, k - 1]
        for lane in range(_BLOCK):  # Counting has no branch, and most blocks have none.
            nearer += squared[lane] < worst
        for lane in range(_BLOCK if nearer else 0):
            if squared[lane] < best[0, k - 1]:
                keep_sorted(best[0], rows[0], squared[lane], number * _BLOCK + lane)


@compiled_in_place
def keep_sorted(distances: Floats, rows: Ints, distance: float, row: int) -> None:
    """Insert a neighbour that is nearer than the last, which drops out."""
    place = len(distances) - 1
    while place > 0 and distances[place - 1] > distance:
        distances[place], rows[place] = distances[place - 1], rows[place - 1]
        place -= 1
    distances[place], rows[place] = distance, row
