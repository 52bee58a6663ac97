"""A random forest whose leaves hold stored grasps, which vote with their recent hold rates.

Since a leaf holds grasps and not a mean, a new attempt counts without growing the trees again.
"""

import numpy as np

from localfit_ros.arrays import Floats, Ints, Structs
from localfit_ros.compiled import compiled, compiled_without_gil
from localfit_ros.grasp.query import constants as tuned
from localfit_ros.grasp.query.history import NONE
from localfit_ros.grasp.query.trees import grow_trees, leaves_of
from localfit_ros.learn.growing import GrowingArray


class Forest:
    """Extremely randomised trees, each grown without some of the objects.

    Attributes:
        nodes: The nodes of all trees. A leaf links to its newest member.
        links: A row for each member: the next member of its leaf in each tree, then its grasp.
        held_out_rates: For each training grasp, the hold rate that the trees grown without its
            group predict. It is NaN where there are no such trees.
    """

    def __init__(self, grasps: Ints, points: Floats, rates: Floats, groups: Ints) -> None:
        """Grow the trees on n distinct grasps.

        Args:
            grasps: The number of each grasp in the history, with shape (n,).
            points: Their standardised coordinates, with shape (n, d).
            rates: Their hold rates, with shape (n,).
            groups: A number that the grasps to be held out together share, with shape (n,).
        """
        size = max(len(grasps) / tuned.SMALL_STORE, 1)
        trees = max(int(tuned.MOST_TREES / size**1.5), tuned.FEWEST_TREES)
        (names, groups), random = np.unique(groups, return_inverse=True), np.random.default_rng(0)
        order = random.permuted(np.tile(np.arange(len(names)), (trees, 1)), axis=1)
        left_out = np.ascontiguousarray((order < (len(names) + 1) // tuned.LEFT_OUT)[:, groups])
        varying = np.flatnonzero((points != points[:1]).any(axis=0))
        columns = np.ascontiguousarray(points.T, dtype=np.float32)
        self.nodes = grow_trees(columns, rates, ~left_out, varying, random)
        self.links = GrowingArray(np.empty((0, trees + 1), dtype=np.int32))
        held_out = np.ma.array(self.add(grasps, points), mask=~left_out.T)
        self.held_out_rates: Floats = held_out.mean(axis=1).filled(np.nan)

    def add(self, grasps: Ints, points: Floats) -> Floats:
        """Put n grasps into their leaves, and return those leaves' training rates, (n, trees)."""
        links = self.links.resize(len(self.links.rows) + len(grasps))
        links[len(links) - len(grasps) :, -1] = grasps
        return _add_to_leaves(self.nodes, links, points)


@compiled
def leaf_members(nodes: Structs, links: Ints, point: Floats) -> tuple[Ints, Floats]:
    """Return the grasps in a point's leaves, once for each leaf, and weights that sum to 1."""
    trees = links.shape[1] - 1
    grasps, weights = (
        np.empty(trees * tuned.MOST_PER_LEAF, np.int32),
        np.empty(trees * tuned.MOST_PER_LEAF),
    )
    count = 0
    for tree, leaf in enumerate(leaves_of(nodes, point, trees)):
        member, first = nodes[leaf]["link"], count
        while member != NONE and count - first < tuned.MOST_PER_LEAF:
            grasps[count], member, count = links[member, trees], links[member, tree], count + 1
        for place in range(first, count):
            weights[place] = 1 / (trees * (count - first))
    return grasps[:count], weights[:count]


@compiled_without_gil
def _add_to_leaves(nodes: Structs, links: Ints, points: Floats) -> Floats:
    rates = np.empty((len(points), links.shape[1] - 1))
    for new, point in enumerate(points):
        member = len(links) - len(points) + new
        for tree, leaf in enumerate(leaves_of(nodes, point, rates.shape[1])):
            links[member, tree], nodes[leaf]["link"] = nodes[leaf]["link"], member
            rates[new, tree] = nodes[leaf]["value"]
    return rates
