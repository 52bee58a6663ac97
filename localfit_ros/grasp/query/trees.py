"""Extremely randomised trees, all in one array of nodes whose row i is the root of tree i."""

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints, Struct, Structs
from localfit_ros.compiled import compiled, compiled_without_gil
from localfit_ros.grasp.query import constants as tuned
from localfit_ros.grasp.query.history import NONE

# A split sends a point to row `link` if its `column` is at most `value`, or else to `link + 1`.
# A leaf has the column NONE, its training hold rate as `value`, and its newest member as `link`.
_NODE = np.dtype([("column", "i4"), ("value", "f4"), ("link", "i4")])


@compiled
def leaves_of(nodes: Structs, point: Floats, trees: int) -> Ints:
    """Return the leaf that a point reaches in each tree."""
    at, descending = np.arange(trees), np.arange(trees)
    rounded = point.astype(np.float32)
    # All trees go down a level together, so that their reads from memory overlap.
    while trees:
        remaining = 0
        for place in range(trees):
            tree = descending[place]
            node = nodes[at[tree]]
            splits = int(node["column"] != NONE)
            child = node["link"] + (rounded[splits * node["column"]] > node["value"])
            at[tree] += splits * (child - at[tree])  # The processor could not predict a branch.
            descending[remaining] = tree
            remaining += splits
        trees = remaining
    return at


@compiled_without_gil
def grow_trees(
    columns: Floats, rates: Floats, seen: Flags, varying: Ints, random: np.random.Generator
) -> Structs:
    """Grow regression trees on n points, and return their nodes.

    Args:
        columns: The points' coordinates, with shape (d, n).
        rates: The hold rate at each point, with shape (n,).
        seen: Which points each tree is grown on, with shape (trees, n).
        varying: The numbers of the columns that are not constant.
        random: The source of the random splits.
    """
    nodes, used = np.empty(len(seen) + 2 * seen.sum() // tuned.LEAF_SIZE, _NODE), len(seen)
    for tree in range(len(seen)):
        pending = [(tree, np.flatnonzero(seen[tree]))]
        while pending:
            number, rows = pending.pop()
            node = nodes[number]
            _choose_split(node, columns, rates, rows, varying, random)
            if node["column"] != NONE:
                left, values = 0, columns[node["column"]]
                for place, row in enumerate(rows):  # Move the left child's rows to the front.
                    rows[place], rows[left] = rows[left], row
                    left += values[row] <= node["value"]
                pending += [(used, rows[:left]), (used + 1, rows[left:])]
                node["link"], used = used, used + 2
    return nodes[:used].copy()


@compiled
def _choose_split(
    node: Struct,
    columns: Floats,
    rates: Floats,
    rows: Ints,
    varying: Ints,
    random: np.random.Generator,
) -> None:
    """Give a node the best of several random splits of its rows, or else make it a leaf."""
    total, pure = 0.0, True
    for row in rows:
        total, pure = total + rates[row], pure and rates[row] == rates[rows[0]]
    node["column"], node["value"], node["link"] = NONE, total / len(rows), NONE
    # A large leaf is split even if it is pure, so that one new slip in it moves the vote.
    if not len(varying) or len(rows) < 2 * tuned.LEAF_SIZE + pure:
        return
    best, wanted = -1.0, 1 if pure else tuned.SPLITS_TRIED
    for _ in range(2 * tuned.SPLITS_TRIED + min(len(rows), 100)):
        column = varying[int(random.random() * len(varying))]
        values = columns[column]
        # Splitting between two of the points keeps an outlier from attracting the splits.
        one = values[rows[int(random.random() * len(rows))]]
        other = values[rows[int(random.random() * len(rows))]]
        if one == other:
            continue
        threshold = np.float32(one + random.random() * (other - one))
        holds, size = 0.0, 0
        for row in rows:
            below = values[row] <= threshold
            holds, size = holds + below * rates[row], size + below
        if tuned.LEAF_SIZE <= size <= len(rows) - tuned.LEAF_SIZE:
            gain = holds**2 / size + (total - holds) ** 2 / (len(rows) - size)
            if gain > best:
                best, node["column"], node["value"] = gain, column, threshold
            wanted -= 1
            if wanted == 0:
                return
