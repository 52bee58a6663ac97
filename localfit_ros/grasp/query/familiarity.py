"""Sets how far a queried grasp may be from the training data and still count as familiar."""

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints, stride
from localfit_ros.compiled import compiled, compiled_in_place
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.query import constants as tuned
from localfit_ros.grasp.query.space import GraspSpace, distance_beyond_noise
from localfit_ros.learn.neighbours.index import NeighbourIndex
from localfit_ros.learn.neighbours.scaling import FAMILIAR_SHARE, familiar_limit


def familiar_limits(
    index: NeighbourIndex, coordinates: Floats, objects: Ints, groups: Ints, space: GraspSpace
) -> Floats:
    """Return how far an object, and a grasp, may be from the training data and still be familiar.

    A training point is one stored grasp. The object limit is a distance in object features, and the
    grasp limit is a distance in grasp features. Each is the larger of two high percentiles: of the
    distance to the nearest point in another cross-validation group, and of the distance to the
    nearest other grasp of the same object. A percentile that rests on few examples is reduced.

    Args:
        index: A nearest-neighbour index of the n training points' standardised features.
        coordinates: The same features, scaled so that two grasps within a distance of 1 count as
            the same. The shape is (n, d).
        objects: The number of the object that each point belongs to, with shape (n,).
        groups: Each point's cross-validation group, with shape (n,). A group is usually one
            physical part in all of its resting poses.
        space: The features' scales.

    Returns:
        The object limit and the grasp limit, in standard deviations, with shape (2,).
    """
    if len(index) < 2:
        return np.array(tuned.LEAST_LIMITS)
    asked = np.arange(len(index))[stride(len(index), tuned.MOST_SEARCHED)]
    rows = index.candidates(index.points[asked], tuned.MOST_SEARCHED)
    other = groups[rows] != groups[asked, None]
    own = (objects[rows] == objects[asked, None]) & (rows != asked[:, None]) & ~other
    other[:, -1] = True

    def limits(among: Flags, examples: int) -> Floats:
        if examples < 2:
            return np.zeros(2)
        found = among.any(axis=1)
        pairs = coordinates[asked[found]], coordinates[rows[found, among[found].argmax(axis=1)]]
        gaps = pair_distances(*pairs, space.object_width, space.spread)
        whole = np.hypot(*gaps.T)  # One attempt in the wrong unit must not widen the limits.
        gaps = gaps[whole <= tuned.ABSURD_GAP * max(float(np.median(whole)), 1.0)]
        shrinkage = 1 + (tuned.FEW_EXAMPLES / examples) ** 4
        return np.array([familiar_limit(column) / shrinkage for column in gaps.T])

    between, within = limits(other, len(np.unique(groups))), limits(own, own.any(axis=1).sum())
    return np.maximum(between, within).clip(tuned.LEAST_LIMITS)


@compiled
def pair_distances(ones: Floats, others: Floats, width: int, spread: Floats) -> Floats:
    """Return the distance between the objects, and between the grasps, in n pairs of grasps.

    Args:
        ones: The object and grasp features of the first of each pair, scaled so that a distance of
            1 is the matching tolerance. The shape is (n, d).
        others: The second of each pair, in the same form.
        width: The number of object features, which come first in a row.
        spread: Each feature's standard deviation on that scale, with shape (d,).

    Returns:
        Each pair's object distance and grasp distance, in standard deviations and after an
        allowance for camera noise, with shape (n, 2).
    """
    distances = np.empty((len(ones), 2))
    for row, one in enumerate(ones):
        distances[row, 0] = distance_beyond_noise(one[:width], others[row, :width], spread[:width])
        distances[row, 1] = distance_beyond_noise(one[width:], others[row, width:], spread[width:])
    return distances


def held_range(holds: Outcomes, space: GraspSpace, positions: bool) -> Floats:
    """Fit the range of gripper openings and positions at which grasps have succeeded.

    The bounds are linear functions of the object's features, because an opening may be common among
    all attempts and still be too narrow for a given object. A nearest-neighbour distance would not
    notice that, and nor would a random forest that has seen few failures.

    Args:
        holds: Successful attempts.
        space: The features' averages, which replace missing values, and the matching tolerances, by
            which the range is widened.
        positions: Whether to bound the grasp's x, y and z as well as its opening.

    Returns:
        The coefficients of the lower and upper bounds, with shape (2, columns, features + 1). The
        columns are the opening and, with `positions`, x, y and z. The last term is a constant.
    """
    start, width = holds.schema.opening_column, space.object_width
    terms = np.column_stack([holds.values[:, :width], np.ones(len(holds))])
    terms[:, :width] = np.where(
        np.isnan(terms[:, :width]), space.averages[:width], terms[:, :width]
    )
    geometry = holds.values[:, start : start + (4 if positions else 1)].T
    bounds = np.full((2, len(geometry), width + 1), np.nan)
    for column, values in enumerate(geometry):
        if (known := np.isfinite(values)).any():
            centre = np.linalg.lstsq(terms[known], values[known], rcond=None)[0]
            errors = values[known] - terms[known] @ centre
            scale = np.linalg.lstsq(terms[known], abs(errors), rcond=None)[0]
            relative = errors / np.maximum(terms[known] @ scale, abs(errors).mean() / 2 + 1e-9)
            extremes = np.quantile(relative, (1 - FAMILIAR_SHARE, FAMILIAR_SHARE))
            bounds[:, column] = centre + np.outer(extremes, scale)
    bounds[:, :, -1] += np.outer((-1, 1), space.tolerance[start : start + len(geometry)])
    return bounds


@compiled_in_place
def outside_range(bounds: Floats, values: Floats, opening_column: int) -> bool:
    """Return whether a grasp's opening or position is outside the range that has succeeded before.

    Args:
        bounds: That range as a function of the object's features, from `held_range`.
        values: The object features and the grasp, in the store's column order.
        opening_column: The index of the opening in `values`. The position follows it.
    """
    for column in range(bounds.shape[1]):
        low, high = bounds[0, column, -1], bounds[1, column, -1]
        for feature in range(bounds.shape[2] - 1):
            low += bounds[0, column, feature] * values[feature]
            high += bounds[1, column, feature] * values[feature]
        if values[opening_column + column] < low or values[opening_column + column] > high:
            return True
    return False
