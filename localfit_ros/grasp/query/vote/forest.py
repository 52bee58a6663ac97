"""A forest as a weighted vote: stored grasps vote in the leaves that they share.

A leaf holds grasps and not a mean, so a new grasp or a new outcome counts without growing again.
"""

from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints, Structs
from localfit_ros.compiled import compiled, compiled_without_gil
from localfit_ros.grasp.query.records import NONE
from localfit_ros.grasp.query.vote.trees import grow_trees, leaves_of
from localfit_ros.learn.growing import GrowingArray

_MOST_MEMBERS = 20_000  # A larger store's forest has a sample of its grasps, and all later ones.
MOST_PER_LEAF = 64  # Only a leaf's newest members vote.

# A larger store has fewer trees, which cost more each and differ less.
_FEWEST_TREES, _MOST_TREES, _SMALL_STORE = 24, 128, 3000
_LEAF_SIZE = 2
_LEFT_OUT = 3  # Each tree is grown without one group in so many.


class TrainingGrasps(NamedTuple):
    """The distinct grasps that a forest is grown on, in random order."""

    grasps: Ints
    points: Floats
    rates: Floats
    groups: Ints  # What is held out together, numbered from 0.

    @classmethod
    def sample(cls, points: Floats, rates: Floats, groups: Ints) -> "TrainingGrasps":
        """A random sample, from arrays with a row for each grasp."""
        grasps = np.random.default_rng(0).permutation(len(points))[:_MOST_MEMBERS]
        numbers = np.unique(groups[grasps], return_inverse=True)[1]
        return cls(grasps, points[grasps], rates[grasps].astype(float), numbers)


class Forest:
    """A member's row of `links` has the next member of its leaf in each tree, then its grasp."""

    def __init__(self, members: TrainingGrasps) -> None:
        self._members = members
        grasps, points, rates, groups = members
        trees = max(int(_MOST_TREES / max(len(grasps) / _SMALL_STORE, 1) ** 1.5), _FEWEST_TREES)
        count, random = groups.max(initial=0) + 1, np.random.default_rng(0)
        order = random.permuted(np.tile(np.arange(count), (trees, 1)), axis=1)
        self._left_out = order < (count + 1) // _LEFT_OUT
        varying = np.flatnonzero((points != points[:1]).any(axis=0))
        columns = np.ascontiguousarray(points.T, dtype=np.float32)
        seen = np.ascontiguousarray(~self._left_out[:, groups])
        self.nodes = grow_trees(columns, rates, seen, varying, _LEAF_SIZE, random)
        self._links = GrowingArray(np.empty((0, trees + 1), dtype=np.int32))
        self.add(grasps, points)

    @property
    def links(self) -> Ints:
        return self._links.rows

    def add(self, grasps: Ints, points: Floats) -> None:
        """Put grasps into their leaves."""
        links = self._links.resize(len(self.links) + len(grasps))
        links[len(links) - len(grasps) :, -1] = grasps
        _add_to_leaves(self.nodes, links, points)

    def held_out_votes(self) -> Floats:
        """For each training grasp, the other groups' vote in the trees grown without its group.

        It is NaN where there is no other group.
        """
        return _held_out_votes(self.nodes, self.links, self._members, self._left_out)


@compiled
def leaf_members(nodes: Structs, links: Ints, point: Floats) -> tuple[Ints, Floats]:
    """The grasps in a point's leaves, once for each leaf, and weights that sum to 1."""
    trees = links.shape[1] - 1
    members, walking = leaves_of(nodes, point, trees), np.arange(trees)
    grasps, voted_in = np.empty((2, trees * MOST_PER_LEAF), np.int32)
    sizes, count, filled = np.zeros(trees), 0, 0
    for tree in range(trees):
        members[tree], walking[filled] = nodes[members[tree]]["link"], tree
        filled += members[tree] != NONE
    left = filled
    for _ in range(MOST_PER_LEAF):  # All leaves together, so that their reads from memory overlap.
        remaining = 0
        for place in range(left):
            tree = walking[place]
            grasps[count], voted_in[count] = links[members[tree], trees], tree
            members[tree], walking[remaining] = links[members[tree], tree], tree
            sizes[tree] += 1
            count, remaining = count + 1, remaining + (members[tree] != NONE)
        left = remaining
    weights = np.empty(count)
    for place in range(count):
        weights[place] = 1 / (filled * sizes[voted_in[place]])
    return grasps[:count], weights


@compiled_without_gil
def _add_to_leaves(nodes: Structs, links: Ints, points: Floats) -> None:
    for new, point in enumerate(points):
        member = len(links) - len(points) + new
        for tree, leaf in enumerate(leaves_of(nodes, point, links.shape[1] - 1)):
            links[member, tree], nodes[leaf]["link"] = nodes[leaf]["link"], member


@compiled_without_gil
def _held_out_votes(
    nodes: Structs, links: Ints, members: TrainingGrasps, left_out: Flags
) -> Floats:
    _, points, rates, groups = members
    votes = np.empty(len(points))
    for asked in range(len(points)):
        total = trees = 0.0
        for tree, leaf in enumerate(leaves_of(nodes, points[asked], len(left_out))):
            holds = size = 0.0
            member = nodes[leaf]["link"] if left_out[tree, groups[asked]] else NONE
            while member != NONE and size < MOST_PER_LEAF:
                if groups[member] != groups[asked]:
                    holds, size = holds + rates[member], size + 1
                member = links[member, tree]
            if size:
                total, trees = total + holds / size, trees + 1
        votes[asked] = total / trees
    return votes
