"""A random forest that predicts a grasp's success rate from similar stored grasps.

Each leaf lists the stored grasps that fall in it, and those vote with their recent success rates.
Since a leaf keeps grasps and not a fixed mean, a new attempt counts without growing the trees
again. All the trees share one array of nodes, whose row i is the root of tree i.
"""

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints, Struct, Structs
from localfit_ros.compiled import compiled, compiled_without_gil
from localfit_ros.grasp.query import constants as tuned
from localfit_ros.grasp.query.history import NONE
from localfit_ros.learn.growing import GrowingArray

# A split sends a point to row `link` if its `column` is at most `value`, or else to `link + 1`.
# A leaf has the column NONE, its training hold rate as `value`, and its newest member as `link`.
_NODE = np.dtype([("column", "i4"), ("value", "f4"), ("link", "i4")])


class Forest:
    """Extremely randomised trees that predict grasp success rates.

    Each tree is grown without some of the objects, so that it can be tested on those objects.

    Attributes:
        nodes: The nodes of all trees. Each leaf starts a linked list of the grasps that fall in it.
        links: Those linked lists, as an array with a row for each grasp and a column for each tree.
            An entry is the row number of the next grasp in the same leaf. An extra last column has
            the grasp's index in the `History`.
        held_out_rates: For each training grasp, the success rate that is predicted by the trees
            that were grown without that grasp's object. It is NaN where there are no such trees.
    """

    def __init__(self, grasps: Ints, points: Floats, rates: Floats, groups: Ints) -> None:
        """Grow a random forest that predicts success rates, from n stored grasps.

        Args:
            grasps: Each grasp's index in the `History`, with shape (n,).
            points: Each grasp's standardised object and grasp features, with shape (n, d).
            rates: Each grasp's success rate, from 0 to 1, with shape (n,).
            groups: Each grasp's cross-validation group, usually its physical part, with shape (n,).
                Each tree leaves out some whole groups, so that it can be tested on them.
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
        """Add n grasps to the forest's leaves, without growing the trees again.

        Args:
            grasps: Each grasp's index in the `History`, with shape (n,).
            points: Each grasp's standardised object and grasp features, with shape (n, d).

        Returns:
            The success rate that each tree predicts for each grasp, with shape (n, trees). This is
            the mean rate of the training grasps in the leaf.
        """
        links = self.links.resize(len(self.links.rows) + len(grasps))
        links[len(links) - len(grasps) :, -1] = grasps
        return _add_to_leaves(self.nodes, links, points)


@compiled
def leaf_members(nodes: Structs, links: Ints, point: Floats) -> tuple[Ints, Floats]:
    """Return the stored grasps that share a leaf with a query, and the weight of each one's vote.

    A grasp is listed once for each tree in which it shares the query's leaf. Each tree has an equal
    weight, which is divided among its leaf's newest grasps. The weights sum to 1.

    Args:
        nodes: The trees, as in `Forest.nodes`.
        links: The lists of grasps in each leaf, as in `Forest.links`.
        point: The query's standardised object and grasp features, with shape (d,).
    """
    trees = links.shape[1] - 1
    grasps = np.empty(trees * tuned.MOST_PER_LEAF, np.int32)
    weights = np.empty(trees * tuned.MOST_PER_LEAF)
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


@compiled
def leaves_of(nodes: Structs, point: Floats, trees: int) -> Ints:
    """Return the leaf that a feature vector falls in for each tree, as row numbers of `nodes`.

    Args:
        nodes: The nodes of all trees. Row i is the root of tree i.
        point: The standardised features, with shape (d,).
        trees: The number of trees.
    """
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
            at[tree] += splits * (child - at[tree])  # Avoids a branch that is hard to predict.
            descending[remaining] = tree
            remaining += splits
        trees = remaining
    return at


@compiled_without_gil
def grow_trees(
    columns: Floats, rates: Floats, seen: Flags, varying: Ints, random: np.random.Generator
) -> Structs:
    """Grow regression trees that predict the success rates of n grasps, and return all their nodes.

    Args:
        columns: The grasps' standardised features, one feature in each row, with shape (d, n).
        rates: Each grasp's success rate, from 0 to 1, with shape (n,).
        seen: Whether each tree is trained on each grasp, with shape (trees, n).
        varying: The indices of the features that are not constant.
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
    """Set a tree node to the best of several random splits, or make it a leaf if none is possible.

    The best split is the one that most reduces the squared error of the success rates.

    Args:
        node: The node to fill in.
        columns: The features of all n training grasps, with shape (d, n).
        rates: Each training grasp's success rate, with shape (n,).
        rows: The indices of the training grasps that reach this node.
        varying: The indices of the features that are not constant.
        random: The source of the random splits.
    """
    total, pure = 0.0, True
    for row in rows:
        total, pure = total + rates[row], pure and rates[row] == rates[rows[0]]
    node["column"], node["value"], node["link"] = NONE, total / len(rows), NONE
    # A large node is split even if its outcomes all agree, so that a later slip stays local.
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
