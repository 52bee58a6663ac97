"""Build FAISS's approximate inverted-file (IVF) index, for sets that are too large to scan."""

import math
from typing import Any

import faiss
import numpy as np

from localfit_ros.arrays import Floats

WANTED_RECALL = 0.99  # The share of queries whose true nearest neighbour must be found.

_TRAINING_POINTS_PER_CELL = 40
_TRIAL_QUERIES, _TRIAL_NEIGHBOURS = 500, 2


def build_ivf(points: Floats) -> tuple[Any, float] | None:
    """Index float32 points of shape (n, d), searching as few cells as give the wanted recall.

    Returns:
        The index and its measured recall, or None if it would have to search most of the cells.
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
