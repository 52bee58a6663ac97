"""One query for the nearest point, beside the floors: bare FAISS and SciPy's k-d tree."""

import faiss
import numpy as np
from scipy.spatial import KDTree

from bench.measure import race, show
from localfit_ros.learn.neighbours.index import NeighbourIndex


def compare(count, inputs):
    random = np.random.default_rng(0)
    # Embeddings lie near a surface of far fewer dimensions.
    mixing = np.eye(inputs) if inputs < 20 else random.normal(size=(16, inputs))
    points, queries = (random.normal(size=(rows, len(mixing))) @ mixing for rows in (count, 400))
    ours, tree, bare = NeighbourIndex(points, True), KDTree(points), faiss.IndexFlatL2(inputs)
    bare.add(points.astype(np.float32))
    single = queries.astype(np.float32)
    rivals = {
        "ours": lambda i: ours.search(queries[i : i + 1], 1),
        "FAISS flat": lambda i: bare.search(single[i : i + 1], 1),
        "k-d tree": lambda i: tree.query(queries[i], 1),
    }
    show(f"{count} x {inputs}, recall {ours.recall:.3f}", race(rivals, calls=20, rounds=5))


for size in ((10_000, 8), (100_000, 8), (1_000_000, 8), (10_000, 384), (100_000, 384)):
    compare(*size)
