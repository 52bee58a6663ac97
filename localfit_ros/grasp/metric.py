"""A learned way to measure how alike two grasps are. `metric_learning` makes these."""

from dataclasses import dataclass, field

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled
from localfit_ros.grasp.space import standardise


@dataclass(frozen=True)
class Metric:
    """Coordinates become a linear map of themselves, and then one more for each tree."""

    centre: Floats
    spread: Floats
    matrix: Floats
    # (trees, nodes, 4): the input, threshold, left child and right child of a split, or -1 and
    # the coordinate of a leaf.
    trees: Floats = field(default_factory=lambda: np.empty((0, 0, 4)))

    def points(self, coordinates: Floats) -> Floats:
        """Points between which Euclidean distance is this metric."""
        standard = standardise(coordinates, self.centre, self.spread)
        linear = standard @ self.matrix
        return np.hstack([linear, _leaves(self.trees, standard)]) if len(self.trees) else linear

    def check(self, width: int) -> None:
        """Raise ValueError unless compiled code, which checks no index, can read this safely."""
        inputs, _, *children = np.moveaxis(self.trees, 2, 0)
        nodes = np.arange(inputs.shape[1])
        descends = [(inputs < 0) | ((child > nodes) & (child < len(nodes))) for child in children]
        sizes = {len(self.centre), len(self.spread), len(self.matrix)}
        if sizes != {width} or len(children) != 2 or not np.all([*descends, inputs < width]):
            raise ValueError("the metric does not match the features")


@compiled
def _leaves(trees: Floats, points: Floats) -> Floats:
    reached = np.empty((len(points), len(trees)))
    for place, tree in enumerate(trees):
        for row, point in enumerate(points):
            node = 0
            while tree[node, 0] >= 0:
                goes_right = point[int(tree[node, 0])] > tree[node, 1]
                node = int(tree[node, 2 + goes_right])
            reached[row, place] = tree[node, 1]
    return reached
