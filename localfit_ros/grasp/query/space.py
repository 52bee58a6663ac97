"""How grasps are compared: in steps, for what is the same, and standardised, for what is near.

Two objects, or two grasps, are the same if they are at most one step apart. An object's step is a
share of its own size, so its features are on a logarithmic scale.
"""

import math
import warnings
from typing import Any

import numpy as np

from localfit_ros.arrays import Flags, Floats
from localfit_ros.compiled import compiled, compiled_in_place
from localfit_ros.grasp.hand import AXES
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.query.noise import MOST_VIEWS, view_noise
from localfit_ros.grasp.schema import Schema
from localfit_ros.learn.rotations import QUATERNION, ROTATION_SIZE, rotation_points
from localfit_ros.named import largest_share

_SHIFT_STEP, _TURN_STEP = 0.005, 0.1  # Metres and radians that a gripper hardly notices.
_SHIFT_SHARE = 0.1  # Of the usual object's largest size, if that is less.
_FEATURE_STEP, _LEAST_FEATURE_STEP = 0.1, 0.01  # Shares of a grasp feature's spread and size.
_NOISE = 1.5  # Steps. Two views of one object are seldom farther apart.
# A camera measures a thin part no better than one of this size, in metres.
_LEAST_SIZE = 0.02
_SIZE_WORDS = ("length", "width", "height", "depth", "diameter", "thickness", "size")
_OBJECT_WEIGHT = 3.0  # So that a search finds this object's other grasps before other objects'.
_GROSS_ERROR = 100.0  # Times a column's usual size: millimetres for metres, but not a heavy object.
_UNMEASURED = 1e15  # The size of a column with no known value, which then adds no distance.


class GraspSpace:
    """The scales of some outcomes. In a row of coordinates, the object's come first."""

    def __init__(self, outcomes: Outcomes) -> None:
        schema = self.schema = outcomes.schema
        self.object_width = width = len(schema.object_features)
        self.coordinate_names = schema.columns
        if schema.has_pose:
            self.coordinate_names = [
                *self.coordinate_names[: QUATERNION.start],
                *["orientation"] * ROTATION_SIZE,
            ]

        rows = _coordinates(schema, outcomes.values)
        rows = rows if len(rows) else np.full((1, len(self.coordinate_names)), np.nan)
        left_out = np.isnan(rows) | (
            _gross_outliers(rows) & (np.array(self.coordinate_names) != "orientation")
        )
        known = np.ma.array(np.nan_to_num(rows), mask=left_out)
        size = abs(known).mean(axis=0).filled(_UNMEASURED)
        self.averages: Floats = known.mean(axis=0).filled(0.0)[: schema.opening_column]
        self.unmeasured: Flags = left_out.all(axis=0)[: schema.opening_column + 1]

        self._step = np.full(len(self.coordinate_names), _SHIFT_STEP)
        self._scale_objects(outcomes, known[:, :width])
        spread = known.std(axis=0).filled(_UNMEASURED)
        own = slice(width, schema.opening_column)
        self._step[own] = np.maximum(_FEATURE_STEP * spread, _LEAST_FEATURE_STEP * size)[own] + 1e-9
        self._step[schema.opening_column + 4 :] = _TURN_STEP
        if self.unmeasured[-1]:
            self._step[schema.opening_column] = _UNMEASURED

        steps = np.ma.array(_in_steps(known.filled(0.0), self._log_from, self._step), mask=left_out)
        variance = steps.var(axis=0).filled(_UNMEASURED**2)
        if schema.has_pose:  # One spread keeps a distance the same in every direction.
            shift, turn = np.split(variance[schema.opening_column + 1 :], [3])
            shift[:], turn[:] = shift.mean(), turn.sum() / 3
        variance[:width] /= _OBJECT_WEIGHT**2
        least = np.ones(len(variance))  # So that noise is not magnified.
        least[:width] = (schema.object_tolerance / self._step[:width]) ** 2
        self.centre: Floats = steps.mean(axis=0).filled(0.0)
        self.spread: Floats = np.sqrt(np.maximum(variance, least))

    def steps(self, values: Floats) -> Floats:
        """Rows of values as coordinates in steps. What is not known stays NaN."""
        return _in_steps(_coordinates(self.schema, values), self._log_from, self._step)

    def points(self, steps: Floats) -> Floats:
        """Standardised points, of whole rows or of objects. What is not known is average."""
        return _standardise(steps, self.centre, self.spread)

    def averaged(self, steps: Floats) -> Floats:
        """Rows in steps, with the average for each unknown coordinate of the grasp."""
        unknown = np.isnan(steps)
        unknown[:, : self.object_width] = False
        return np.where(unknown, self.centre.astype(np.float32), steps)

    def blame(self, offset: Floats) -> str:
        """The feature that adds most to the length of a difference between two points."""
        return largest_share(self.coordinate_names[: len(offset)], offset)

    def _scale_objects(self, outcomes: Outcomes, known: np.ma.MaskedArray[Any, Any]) -> None:
        """Set the objects' steps and scales, and a finer step of position for small parts."""
        schema, width = self.schema, self.object_width
        names = [name.lower() for name in schema.object_features]
        is_size = np.array([any(word in name for word in _SIZE_WORDS) for name in names], bool)
        columns = [
            np.append(column.compressed(), [] if column.count() else [0.0]) for column in known.T
        ]
        lowest = np.array([np.quantile(column, 0.05) for column in columns])
        size = abs(known).mean(axis=0).filled(_UNMEASURED)
        # A share of a value means nothing where the value can pass through zero.
        least = np.where(is_size, np.minimum(_LEAST_SIZE, size), 0.01 * lowest)
        # A feature's scale is linear below this value, and logarithmic above.
        self._log_from: Floats = np.where(lowest > 0, least, size) + 1e-9

        # Sizes share their tolerance, and so do the others. A flag has no noise, so gets no share.
        noisy = np.array([len(np.unique(column)) > 2 for column in columns], dtype=bool)
        sharing = np.where(is_size, is_size.sum(), (noisy & ~is_size).sum())
        self._step[:width] = schema.object_tolerance * np.sqrt(np.maximum(sharing, min(width, 3)))

        views = outcomes.sample(MOST_VIEWS)
        features = np.ascontiguousarray(views.values[:, :width])
        labels = np.unique(np.append(views.labels, ""), return_inverse=True)[1][:-1]
        steps = _in_steps(features, self._log_from, self._step[:width])
        noise = view_noise(features, steps, labels, is_size) if width else 0.0
        self._log_from = np.maximum(self._log_from, 2 * noise / schema.object_tolerance)

        if is_size.any() and (usual := np.median(known[:, is_size].filled(0.0).max(axis=1))) > 0:
            self._step[schema.opening_column :] = np.clip(_SHIFT_SHARE * usual, 0.001, _SHIFT_STEP)


@compiled_in_place
def steps_apart(one: Floats, other: Floats, most: float) -> float:
    """The distance over the coordinates that both know, or infinity if it is beyond `most`."""
    squared = 0.0
    for column in range(len(one)):
        offset = one[column] - other[column]
        if not math.isnan(offset):
            squared += offset * offset
            if squared > most * most:
                return np.inf
    return math.sqrt(squared)


@compiled_in_place
def distance_beyond_noise(one: Floats, other: Floats, spread: Floats) -> float:
    """The standardised distance between coordinates in steps, less what noise would explain."""
    steps = standard = 0.0
    for column in range(len(one)):
        offset = one[column] - other[column]
        if not math.isnan(offset):
            steps, standard = steps + offset**2, standard + (offset / spread[column]) ** 2
    return math.sqrt(standard) * (1 - _NOISE / math.sqrt(steps)) if steps > _NOISE**2 else 0.0


def _coordinates(schema: Schema, values: Floats) -> Floats:
    """Rows of values, with each quaternion replaced by coordinates that distance works on."""
    if not schema.has_pose:
        return values
    axis = AXES.index(schema.approach_axis) if schema.half_turn_symmetric else None
    return np.concatenate(
        [values[:, : QUATERNION.start], rotation_points(values[:, QUATERNION], axis)], axis=1
    )


def _gross_outliers(rows: Floats) -> Flags:
    """Values so far out that one of them would swamp its column's spread."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About a column in which nothing is known.
        low, middle, high = np.nanquantile(rows, (0.25, 0.5, 0.75), axis=0, method="lower")
    reach = _GROSS_ERROR * np.maximum(high - low, abs(middle))
    return np.asarray((abs(rows - middle) > reach) & (reach > 0))


@compiled
def _in_steps(coordinates: Floats, log_from: Floats, step: Floats) -> Floats:
    steps = np.empty(coordinates.shape, dtype=np.float32)
    for row in range(len(steps)):
        for column in range(len(step)):
            value = coordinates[row, column]
            value = math.asinh(value / log_from[column]) if column < len(log_from) else value
            steps[row, column] = value / step[column]
    return steps


@compiled
def _standardise(steps: Floats, centre: Floats, spread: Floats) -> Floats:
    points = np.empty(steps.shape)
    for row in range(len(steps)):
        for column in range(steps.shape[1]):
            scaled = (steps[row, column] - centre[column]) / spread[column]
            points[row, column] = 0.0 if math.isnan(scaled) else scaled
    return points
