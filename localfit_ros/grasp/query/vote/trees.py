"""Extremely randomised trees, all in one array of nodes whose row i is the root of tree i."""

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints, Struct, Structs
from localfit_ros.compiled import compiled, compiled_without_gil
from localfit_ros.grasp.query.records import NONE

# A split's children are rows `link` and `link + 1`. A leaf's `link` is its newest member.
_NODE = np.dtype([("column", "i4"), ("threshold", "f4"), ("link", "i4")])
_LEAF = -1
_DRAWS = 40  # Random cuts that are tried at each split.
_LARGEST_PURE_LEAF = 4  # Larger pure leaves are split, so that one new slip moves the vote.


@compiled
def leaves_of(nodes: Structs, point: Floats, trees: int) -> Ints:
    """The leaf that a point reaches in each tree."""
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


@compiled_without_gil
def grow_trees(
    columns: Floats,
    rates: Floats,
    seen: Flags,
    varying: Ints,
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
                _choose_split(node, columns, rates, rows, varying, leaf_size, random)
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
    leaf_size: int,
    random: np.random.Generator,
) -> None:
    """Give the node the random cut, of several, that best separates holds from slips."""
    total, pure = 0.0, True
    for row in rows:
        total, pure = total + rates[row], pure and rates[row] == rates[rows[0]]
    if not len(varying) or (pure and len(rows) <= _LARGEST_PURE_LEAF):
        return
    best, wanted = -1.0, 1 if pure else _DRAWS
    for _ in range(2 * _DRAWS + min(len(rows), 100)):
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
