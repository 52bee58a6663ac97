"""Scales object and grasp features, so that distances between them can be measured.

There are two scales. *Coordinates* are features divided by their tolerance, which is the largest
difference at which two objects, or two grasps, still count as the same. An object's tolerance is a
share of its own size, so its features are on a logarithmic scale. *Points* are standardised
coordinates, and are used to find nearest neighbours.
"""

import math
import warnings
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist
from scipy.special import erfinv

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.compiled import compiled, compiled_in_place
from localfit_ros.grasp.hand import AXES
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.query import constants as tuned
from localfit_ros.learn.rotations import QUATERNION, ROTATION_SIZE, rotation_points
from localfit_ros.named import largest_share

_SIZE_WORDS = ("length", "width", "height", "depth", "diameter", "thickness", "size")
_UNMEASURED = 1e15  # The scale of a column with no known value, which then adds no distance.


class GraspSpace:
    """Converts a grasp store's values to scaled features, with scales fitted to its attempts.

    *Coordinates* are features divided by their matching tolerance, so two objects or grasps count
    as the same if they are at most 1 apart. *Points* are standardised coordinates. In both, the
    object's features come first.

    Attributes:
        names: The name of each coordinate.
        object_width: The number of object features.
        averages: The mean of each object and grasp feature.
        unmeasured: The indices of the feature and opening columns that have no known value.
        tolerance: The size of one tolerance for each coordinate, in that coordinate's own unit.
        centre: The mean of each coordinate, in tolerances.
        spread: The standard deviation of each coordinate, in tolerances.
    """

    def __init__(self, outcomes: Outcomes) -> None:
        schema = self._schema = outcomes.schema
        self.object_width = width = len(schema.object_features)
        self.names, opening = schema.columns, schema.opening_column
        if schema.has_pose:
            self.names = self.names[: QUATERNION.start] + ["orientation"] * ROTATION_SIZE
        rows = (
            self._unscaled(outcomes.values)
            if len(outcomes)
            else np.full((1, len(self.names)), np.nan)
        )
        rotation = np.array(self.names) == "orientation"
        left_out = np.isnan(rows) | (_gross_errors(rows) & ~rotation)
        known = np.ma.array(np.nan_to_num(rows), mask=left_out)
        self.averages: Floats = known.mean(axis=0).filled(0.0)[:opening]
        self.unmeasured = np.flatnonzero(left_out.all(axis=0)[: opening + 1])

        self.tolerance = np.where(rotation, tuned.ROTATION_TOLERANCE, tuned.POSITION_TOLERANCE)
        spread, size = tuned.TOLERANCE_SHARE * known.std(axis=0), abs(known).mean(axis=0)
        own = np.maximum(spread, tuned.LEAST_TOLERANCE_SHARE * size).filled(_UNMEASURED) + 1e-9
        self.tolerance[width:opening] = own[width:opening]
        self._scale_objects(outcomes, known[:, :width])
        if opening in self.unmeasured:
            self.tolerance[opening] = _UNMEASURED

        scaled = np.ma.array(_scale(known.filled(0), self._log_from, self.tolerance), mask=left_out)
        variance = scaled.var(axis=0).filled(_UNMEASURED**2)
        if schema.has_pose:  # One spread keeps a distance the same in every direction.
            shift, turn = np.split(variance[opening + 1 :], [3])
            shift[:], turn[:] = shift.mean(), turn.sum() / 3
        variance[:width] /= tuned.OBJECT_WEIGHT**2
        least = np.ones(len(variance))  # A floor, so that noise is not magnified.
        least[:width] = (schema.object_tolerance / self.tolerance[:width]) ** 2
        self.centre: Floats = scaled.mean(axis=0).filled(0.0)
        self.spread: Floats = np.sqrt(np.maximum(variance, least))

    def coordinates(self, values: Floats) -> Floats:
        """Scale attempts' values so that a distance of up to 1 means the same object or grasp.

        `values` has a row for each attempt, in the store's column order. Each feature is divided by
        its matching tolerance, and the result has shape (n, len(names)). Unknown values stay NaN.
        """
        return _scale(self._unscaled(values), self._log_from, self.tolerance)

    def points(self, coordinates: Floats) -> Floats:
        """Standardise feature vectors: subtract each feature's mean, and divide by its spread.

        `coordinates` has one vector in each row, as the method `coordinates` returns them. A vector
        may have both object and grasp features, or only the object's. Unknown values (NaN) become
        0.
        """
        return _standardise(coordinates, self.centre, self.spread)

    def with_averages(self, coordinates: Floats) -> Floats:
        """Return scaled feature vectors with each unknown (NaN) grasp feature set to its mean.

        Each row of `coordinates` has an object's features and then a grasp's. Unknown object
        features stay NaN.
        """
        unknown = np.isnan(coordinates) & (np.arange(len(self.names)) >= self.object_width)
        return np.where(unknown, self.centre.astype(np.float32), coordinates)

    def blame(self, offset: Floats) -> str:
        """Return the name of the feature that contributes most to a distance.

        `offset` is the difference between the two standardised feature vectors.
        """
        return largest_share(self.names[: len(offset)], offset)

    def _unscaled(self, values: Floats) -> Floats:
        """Return attempts' values with each quaternion replaced by nine rotation coordinates.

        The Euclidean distance between those coordinates is about the angle between two rotations,
        in radians. If the store has no poses, the values are returned unchanged.
        """
        if not (schema := self._schema).has_pose:
            return values
        axis = AXES.index(schema.approach_axis) if schema.half_turn_symmetric else None
        rotations = rotation_points(values[:, QUATERNION], axis)
        return np.concatenate([values[:, : QUATERNION.start], rotations], axis=1)

    def _scale_objects(self, outcomes: Outcomes, known: np.ma.MaskedArray[Any, Any]) -> None:
        """Fit the scale on which each object feature, such as a size, is compared between objects.

        This sets each feature's matching tolerance, within which two objects count as the same. It
        also sets the value above which the feature is compared by ratio instead of by difference.
        If the objects are small, the tolerance of the grasp's opening and position is tightened
        too.

        `known` has the object features of `outcomes`, with missing values and extreme outliers
        masked.
        """
        schema, width = self._schema, self.object_width
        names = [name.lower() for name in schema.object_features]
        is_size = np.array([any(word in name for word in _SIZE_WORDS) for name in names], bool)
        columns = [column.compressed() if column.count() else [0.0] for column in known.T]
        lowest = np.array([np.quantile(column, 0.05) for column in columns])
        size = abs(known).mean(axis=0).filled(_UNMEASURED)
        least = np.where(
            is_size, np.minimum(tuned.SMALLEST_SIZE, size), tuned.LEAST_TOLERANCE_SHARE * lowest
        )
        # A feature's scale is linear below this value, and logarithmic above. A share of a value
        # means nothing where the value can pass through zero, so such a feature is mostly linear.
        self._log_from: Floats = np.where(lowest > 0, least, size) + 1e-9

        # The sizes share one tolerance, and so do the other features. A flag has no noise to share.
        noisy = np.array([len(np.unique(column)) > 2 for column in columns], dtype=bool)
        sharing = np.where(is_size, is_size.sum(), (noisy & ~is_size).sum()).clip(min(width, 3))
        self.tolerance[:width] = schema.object_tolerance * np.sqrt(sharing)

        views = outcomes.sample(tuned.MOST_SEARCHED)
        features = np.ascontiguousarray(views.values[:, :width])
        labels = np.unique(np.append(views.labels, ""), return_inverse=True)[1][:-1]
        scaled = _scale(features, self._log_from, self.tolerance[:width])
        noise = view_noise(features, scaled, labels, is_size) if width else 0.0
        self._log_from = np.maximum(self._log_from, 2 * noise / schema.object_tolerance)

        if is_size.any() and (usual := np.median(known[:, is_size].filled(0.0).max(axis=1))) > 0:
            finer = np.clip(tuned.TOLERANCE_SHARE * usual, 0.001, tuned.POSITION_TOLERANCE)
            self.tolerance[schema.opening_column : schema.opening_column + 4] = finer


@compiled_in_place
def tolerances_apart(one: Floats, other: Floats, most: float = math.inf) -> float:
    """Return the Euclidean distance between two feature vectors of objects or grasps.

    The vectors must be scaled so that a distance of 1 is the matching tolerance. Features that are
    NaN in either vector are skipped. A distance above `most` is returned as infinity, which lets
    the sum stop early.
    """
    squared = 0.0
    for column in range(len(one)):
        offset = one[column] - other[column]
        if not math.isnan(offset):
            squared += offset * offset
            if squared > most * most:
                return math.inf
    return math.sqrt(squared)


@compiled_in_place
def distance_beyond_noise(one: Floats, other: Floats, spread: Floats) -> float:
    """Return the standardised distance between two feature vectors, discounting camera noise.

    Camera noise can separate two measurements of one object by up to VIEW_NOISE. So the difference
    between the vectors is first shortened by that length, to no less than 0, and is then divided by
    `spread`. Features that are NaN in either vector are skipped.

    Args:
        one: The first vector, scaled so that a distance of 1 is the matching tolerance.
        other: The second vector, on the same scale.
        spread: For each feature, the difference on that scale that gives a result of 1.
    """
    squared = standardised = 0.0
    for column in range(len(one)):
        offset = one[column] - other[column]
        if not math.isnan(offset):
            squared = squared + offset**2
            standardised = standardised + (offset / spread[column]) ** 2
    return math.sqrt(standardised) * max(1 - tuned.VIEW_NOISE / math.sqrt(squared), 0.0)


def _gross_errors(rows: Floats) -> Flags:
    """Return a mask of the extreme outliers in each column, such as millimetres in place of metres.

    A single such value would dominate its column's standard deviation.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # NumPy warns about a column in which nothing is known.
        low, middle, high = np.nanquantile(rows, (0.25, 0.5, 0.75), axis=0, method="lower")
    reach = tuned.GROSS_ERROR * np.maximum(high - low, abs(middle))
    return np.asarray((abs(rows - middle) > reach) & (reach > 0))


@compiled
def _scale(rows: Floats, log_from: Floats, tolerance: Floats) -> Floats:
    scaled = np.empty(rows.shape, dtype=np.float32)
    for row, column in np.ndindex(*rows.shape):
        value = rows[row, column]
        value = np.arcsinh(value / log_from[column]) if column < len(log_from) else value
        scaled[row, column] = value / tolerance[column]
    return scaled


@compiled
def _standardise(coordinates: Floats, centre: Floats, spread: Floats) -> Floats:
    points = np.empty(coordinates.shape)
    for row, column in np.ndindex(*coordinates.shape):
        scaled = (coordinates[row, column] - centre[column]) / spread[column]
        points[row, column] = 0.0 if math.isnan(scaled) else scaled
    return points


def view_noise(features: Floats, coordinates: Floats, labels: Ints, is_size: Flags) -> Floats:
    """Estimate the measurement noise of each object feature, from repeated measurements.

    Each attempt measures its object again. Noise can be told from real differences between objects
    only if those measurements form distinct clusters.

    Args:
        features: The object features of n attempts, with shape (n, d).
        coordinates: The same features, scaled so that a distance of 1 is the matching tolerance.
        labels: A number for each attempt's label, or 0 for none, with shape (n,).
        is_size: Which features are sizes in metres, with shape (d,).

    Returns:
        Each feature's standard deviation in its own unit, or 0 if unknown, with shape (d,).
    """
    first, second = np.triu_indices(len(features), 1)
    apart = np.where(labels[first] == labels[second], pdist(np.nan_to_num(coordinates)), np.inf)
    for radius in tuned.CLUSTER_RADII:
        pairs = np.flatnonzero(apart < radius)
        if len(pairs) >= max(tuned.FEWEST_PAIRS, np.sum(apart < 2 * radius) / tuned.CLUSTER_GROWTH):
            differences = np.nan_to_num(abs(features[first[pairs]] - features[second[pairs]]))
            # The lower quartile, as some pairs may be of two similar objects. The divisor is that
            # quartile for the difference of two standard normal samples.
            spread = np.quantile(differences, 0.25, axis=0) / (2 * erfinv(0.25))
            # Without labels, only the least spread among the sizes is taken for camera noise.
            camera = spread[is_size].min(initial=np.inf)
            camera = is_size * (camera if camera <= tuned.WORST_CAMERA else 0)
            return np.asarray(np.maximum(spread * labels[first[pairs]].all(), camera))
    return np.zeros(features.shape[1])
