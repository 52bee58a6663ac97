"""Extremely randomised trees as a weighted vote: stored grasps vote in the leaves that they share.

A leaf holds grasps and not a mean, so a new grasp or a new outcome counts without growing again.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints, Struct, Structs
from localfit_ros.compiled import compiled, compiled_without_gil
from localfit_ros.grasp.history import NONE
from localfit_ros.learn.growing import GrowingArray

_MOST_MEMBERS = 20_000  # A larger store's forest has a sample of its grasps, and all later ones.
MOST_PER_LEAF = 64  # Only a leaf's newest members vote.

# A split's children are rows `link` and `link + 1`. A leaf's `link` is its newest member.
_NODE = np.dtype([("column", "i4"), ("threshold", "f4"), ("link", "i4")])
_LEAF = -1
_PLACES, _FEWEST_TREES, _MOST_TREES = 320_000, 32, 128  # Trees times members, to bound the cost.
_DRAWS = 40  # Random cuts that are tried at each split.
_LARGEST_PURE_LEAF = 8  # Small enough that a first slip is heard.
_LEFT_OUT = 3  # Each tree is grown without one group in so many.


@dataclass(frozen=True)
class Rules:
    """What `fit grasps` can choose."""

    leaf_size: int = 2  # The fewest grasps that a split may leave on one side.


class Members(NamedTuple):
    """The distinct grasps that a forest is grown on, in random order."""

    grasps: Ints
    points: Floats
    rates: Floats
    groups: Ints  # What is held out together, numbered from 0.

    @classmethod
    def sample(cls, points: Floats, rates: Floats, groups: Ints) -> "Members":
        """Members from arrays with a row for each grasp."""
        grasps = np.random.default_rng(0).permutation(len(points))[:_MOST_MEMBERS]
        numbers = np.unique(groups[grasps], return_inverse=True)[1]
        return cls(grasps, points[grasps], rates[grasps].astype(float), numbers)


class Forest:
    """A member's row of `links` has the next member of its leaf in each tree, then its grasp."""

    def __init__(self, members: Members, rules: Rules) -> None:
        self._members = members
        grasps, points, rates, groups = members
        trees = np.clip(_PLACES // (len(grasps) + 1), _FEWEST_TREES, _MOST_TREES)
        count, random = groups.max(initial=0) + 1, np.random.default_rng(0)
        order = random.permuted(np.tile(np.arange(count), (trees, 1)), axis=1)
        self._left_out = order < (count + 1) // _LEFT_OUT
        varying = np.flatnonzero((points != points[:1]).any(axis=0))
        draws = _DRAWS
        columns = np.ascontiguousarray(points.T, dtype=np.float32)
        seen = np.ascontiguousarray(~self._left_out[:, groups])
        self.nodes = _grow(columns, rates, seen, varying, draws, rules.leaf_size, random)
        self._links = GrowingArray(np.empty((0, trees + 1), dtype=np.int32))
        self.add(grasps, points)

    @property
    def links(self) -> Ints:
        return self._links.rows

    def add(self, grasps: Ints, points: Floats) -> None:
        """Put grasps into their leaves."""
        links = self._links.resize(len(self.links) + len(grasps))
        links[len(links) - len(grasps) :, -1] = grasps
        _enrol(self.nodes, links, points)

    def held_out_votes(self) -> Floats:
        """The other groups' vote on each first member, in trees that were grown without its own.

        It is NaN where there is no other group.
        """
        return _held_out_votes(self.nodes, self.links, self._members, self._left_out)


@compiled
def leaves_of(nodes: Structs, point: Floats, trees: int) -> Ints:
    """The leaf that a point reaches in each tree. Row i of `nodes` is the root of tree i."""
    at, descending = np.arange(trees), np.arange(trees)
    rounded = point.astype(np.float32)
    # All trees go down a level together, so that their reads from memory overlap.
    while trees:
        remaining = 0
        for place in range(trees):
            tree = descending[place]
            node = nodes[at[tree]]
            splits = int(node["column"] != _LEAF)
            child = node["link"] + (rounded[splits * node["column"]] > node["threshold"])
            at[tree] += splits * (child - at[tree])  # A branch here could not be predicted.
            descending[remaining] = tree
            remaining += splits
        trees = remaining
    return at


@compiled
def leaf_mates(nodes: Structs, links: Ints, point: Floats) -> tuple[Ints, Floats]:
    """The grasps in a point's leaves, once for each leaf, and weights that sum to 1."""
    trees = links.shape[1] - 1
    grasps, weights = np.empty(trees * MOST_PER_LEAF, np.int32), np.empty(trees * MOST_PER_LEAF)
    count = filled = 0
    for tree, leaf in enumerate(leaves_of(nodes, point, trees)):
        member, first = nodes[leaf]["link"], count
        while member != NONE and count < first + MOST_PER_LEAF:
            grasps[count], member, count = links[member, trees], links[member, tree], count + 1
        for place in range(first, count):
            weights[place] = 1 / (count - first)
        filled += count > first
    return grasps[:count], weights[:count] / filled


@compiled_without_gil
def _enrol(nodes: Structs, links: Ints, points: Floats) -> None:
    for new, point in enumerate(points):
        member = len(links) - len(points) + new
        for tree, leaf in enumerate(leaves_of(nodes, point, links.shape[1] - 1)):
            links[member, tree], nodes[leaf]["link"] = nodes[leaf]["link"], member


@compiled_without_gil
def _held_out_votes(nodes: Structs, links: Ints, members: Members, left_out: Flags) -> Floats:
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


@compiled_without_gil
def _grow(
    columns: Floats,
    rates: Floats,
    seen: Flags,
    varying: Ints,
    draws: int,
    leaf_size: int,
    random: np.random.Generator,
) -> Structs:
    """A tree for each row of `seen`, which says which of the points it is grown on."""
    nodes, used = np.empty(len(seen) + 2 * seen.sum() // leaf_size, dtype=_NODE), len(seen)
    for tree in range(len(seen)):
        pending = [(tree, np.flatnonzero(seen[tree]))]
        while pending:
            number, rows = pending.pop()
            node = nodes[number]
            node["column"], node["link"] = _LEAF, NONE
            if len(rows) >= 2 * leaf_size:
                _choose_split(node, columns, rates, rows, varying, draws, leaf_size, random)
            if node["column"] != _LEAF:
                left = _partition(rows, columns[node["column"]], node["threshold"])
                pending.append((used, rows[:left]))
                pending.append((used + 1, rows[left:]))
                node["link"], used = used, used + 2
    return nodes[:used].copy()


@compiled
def _choose_split(
    node: Struct,
    columns: Floats,
    rates: Floats,
    rows: Ints,
    varying: Ints,
    draws: int,
    leaf_size: int,
    random: np.random.Generator,
) -> None:
    """Give the node the random cut, of `draws`, that best parts holds from slips."""
    total, pure = 0.0, True
    for row in rows:
        total, pure = total + rates[row], pure and rates[row] == rates[rows[0]]
    if not len(varying) or (pure and len(rows) <= _LARGEST_PURE_LEAF):
        return
    best, wanted = -1.0, 1 if pure else draws
    for _ in range(2 * draws + min(len(rows), 100)):
        column = varying[int(random.random() * len(varying))]
        values = columns[column]
        # A cut between two of the points, so that an outlier does not draw cuts to itself.
        one = values[rows[int(random.random() * len(rows))]]
        other = values[rows[int(random.random() * len(rows))]]
        if one == other:
            continue
        threshold = np.float32(one + random.random() * (other - one))
        holds, size = 0.0, 0
        for row in rows:
            below = values[row] <= threshold
            holds, size = holds + below * rates[row], size + below
        if leaf_size <= size <= len(rows) - leaf_size:
            gain = holds**2 / size + (total - holds) ** 2 / (len(rows) - size)
            if gain > best:
                best, node["column"], node["threshold"] = gain, column, threshold
            wanted -= 1
            if wanted == 0:
                return


@compiled
def _partition(rows: Ints, values: Floats, threshold: float) -> int:
    """Move the rows at or below a threshold to the front, and count them."""
    left = 0
    for place, row in enumerate(rows):
        rows[place], rows[left] = rows[left], row
        left += values[row] <= threshold
    return left
