"""FAISS's inverted-file index, for sets too large to scan, with its recall measured."""

import math
from typing import Any

import faiss
import numpy as np

from localfit_ros.arrays import Floats

WANTED_RECALL = 0.99

_TRAINING_POINTS_PER_CELL = 40
_TRIAL_QUERIES, _TRIAL_NEIGHBOURS = 500, 2


def build_ivf(points: Floats) -> tuple[Any, float] | None:
    """An index of float32 `points` and its recall on them, or None if it would save little."""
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
