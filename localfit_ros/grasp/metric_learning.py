"""Ways to learn, from outcomes, which differences between grasps matter."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression

from localfit_ros.arrays import Flags, Floats
from localfit_ros.grasp.metric import Metric
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.space import GraspSpace, coordinates, standardise

Learner = Callable[[Outcomes], Metric]

_MANY_FEATURES = 10
_COMPONENTS = 7
_TREES = 48


def learners(outcomes: Outcomes) -> dict[str, Learner]:
    """The metrics worth trying on this much data, from the simplest."""
    rarer = min(outcomes.held.sum(), (~outcomes.held).sum())
    offered: dict[str, Learner] = {}
    if rarer >= 20:
        offered["feature weights"] = feature_weights
        if outcomes.schema.opening_column > _MANY_FEATURES:
            offered["projection"] = projection
    if rarer >= 100:
        offered["tree leaves"] = tree_leaves
    return offered


def feature_weights(outcomes: Outcomes) -> Metric:
    """Stretch each input by how much randomised trees use it to tell holds from slips."""
    space, points = _standardised(outcomes)
    use = _forest(points, outcomes.held, leaf=10, trees=24).feature_importances_
    for block in space.pose_blocks():
        use[block] = use[block].mean()  # One weight keeps a distance the same in every direction.
    weights = use / use.max() if use.any() else np.ones_like(use)
    return Metric(space.centre, space.spread, np.diag(weights))


def projection(outcomes: Outcomes) -> Metric:
    """The direction that best parts holds from slips, and the main axes with as much weight."""
    space, points = _standardised(outcomes)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(points.T)))
    main = axes[:, -_COMPONENTS:] / np.sqrt(variances[-_COMPONENTS:].sum() + 1e-12)
    direction = np.zeros(points.shape[1])
    if outcomes.held.any() and not outcomes.held.all():
        direction = LogisticRegression(C=0.1, max_iter=1000).fit(points, outcomes.held).coef_[0]
    direction = direction / ((points @ direction).std() + 1e-12)
    return Metric(space.centre, space.spread, np.column_stack([direction, main]))


def tree_leaves(outcomes: Outcomes) -> Metric:
    """The projection, plus the hold rate of the leaf reached in each of some randomised trees."""
    metric = projection(outcomes)
    points = standardise(
        coordinates(outcomes.schema, outcomes.values), metric.centre, metric.spread
    )
    grown = [tree.tree_ for tree in _forest(points, outcomes.held, leaf=10, trees=_TREES)]
    trees = np.full((len(grown), max(tree.node_count for tree in grown), 4), -1.0)
    for packed, tree in zip(trees, grown, strict=True):
        leaf = tree.children_left < 0
        rate = tree.value[:, 0, -1] / tree.value[:, 0].sum(axis=1)
        coordinate = rate * 4 / np.sqrt(len(grown))  # Together they outweigh the projection.
        split = np.where(leaf, -1, tree.feature), np.where(leaf, coordinate, tree.threshold)
        packed[: tree.node_count] = np.column_stack(
            [*split, tree.children_left, tree.children_right]
        )
    return replace(metric, trees=trees)


def _standardised(outcomes: Outcomes) -> tuple[GraspSpace, Floats]:
    space = GraspSpace(outcomes)
    return space, space.points(outcomes.values)


def _forest(points: Floats, held: Flags, leaf: int, trees: int) -> Any:
    forest = ExtraTreesClassifier(
        trees, min_samples_leaf=leaf, max_leaf_nodes=256, max_features=0.3, random_state=0
    )
    return forest.fit(points, held)
