"""Grasps as standardised points, and which of them are of one object."""

import math
import warnings

import numpy as np

from localfit_ros.arrays import Flags, Floats
from localfit_ros.compiled import compiled
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.schema import AXES, Schema
from localfit_ros.learn.rotations import ROTATION_SIZE, rotation_points
from localfit_ros.named import largest_share

# Differences that a gripper hardly notices. No spread counts as smaller than these.
_LEAST_OPENING, _LEAST_SHIFT, _LEAST_TURN = 0.002, 0.005, 0.1
_BLUNDER = 100.0  # Times a column's usual size: millimetres for metres, but not a heavy object.
_UNMEASURED = 1e15  # The spread of a column with no known value, which then has no say.


def coordinates(schema: Schema, values: Floats) -> Floats:
    """Rows of values, with each quaternion replaced by coordinates that distance works on."""
    if not schema.has_pose:
        return values
    axis = AXES.index(schema.approach_axis) if schema.half_turn_symmetric else None
    return np.concatenate([values[:, :-4], rotation_points(values[:, -4:], axis)], axis=1)


@compiled
def standardise(values: Floats, centre: Floats, spread: Floats) -> Floats:
    """Centre and scale each column. A value that is not known counts as average."""
    points = np.empty(values.shape)
    for row in range(len(values)):
        for column in range(values.shape[1]):
            scaled = (values[row, column] - centre[column]) / spread[column]
            points[row, column] = 0.0 if np.isnan(scaled) else scaled
    return points


def _blunders(rows: Floats) -> Flags:
    """Values so far out that one of them would swamp its column's spread."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About a column in which nothing is known.
        low, middle, high = np.nanquantile(rows, (0.25, 0.5, 0.75), axis=0, method="lower")
    reach = _BLUNDER * np.maximum(high - low, abs(middle))
    return np.asarray((abs(rows - middle) > reach) & (reach > 0))


class GraspSpace:
    """The centre and spread of some outcomes. Inputs with one unit share one spread."""

    def __init__(self, outcomes: Outcomes) -> None:
        schema = self.schema = outcomes.schema
        self.object_width = objects = len(schema.object_features)
        self.owners = schema.columns
        if schema.has_pose:
            self.owners = [*self.owners[:-4], *["orientation"] * ROTATION_SIZE]

        rows = coordinates(schema, outcomes.values)
        rows = rows if len(rows) else np.full((1, len(self.owners)), np.nan)
        left_out = np.isnan(rows) | (_blunders(rows) & (np.array(self.owners) != "orientation"))
        known = np.ma.array(np.nan_to_num(rows), mask=left_out)
        self.centre: Floats = known.mean(axis=0).filled(0.0)
        variance = known.var(axis=0).filled(_UNMEASURED**2)
        size = abs(known).mean(axis=0).filled(_UNMEASURED)
        self.tolerance: Floats = schema.object_tolerance * size[:objects] + 1e-9

        least = 1e-6 * size + 1e-9
        least[:objects] = self.tolerance / 2
        least[schema.opening_column] = _LEAST_OPENING
        if schema.has_pose:
            shift, turn = self.pose_blocks()
            variance[shift], least[shift] = variance[shift].mean(), _LEAST_SHIFT
            variance[turn], least[turn] = variance[turn].sum() / 3, _LEAST_TURN
        self.spread: Floats = np.maximum(np.sqrt(variance), least)

    def pose_blocks(self) -> tuple[slice, ...]:
        """The coordinates of position and those of orientation, if there are poses."""
        start = self.schema.opening_column + 1
        return (slice(start, start + 3), slice(start + 3, None)) if self.schema.has_pose else ()

    def points(self, values: Floats) -> Floats:
        """Standardised points for rows of values. The object's coordinates come first."""
        return standardise(coordinates(self.schema, values), self.centre, self.spread)

    def same_object(self, objects: Floats, one: Floats) -> Flags:
        """Which rows of standardised object features are `one`, give or take camera noise."""
        offsets = (objects - one) * self.noise_weights()
        return np.asarray(np.einsum("nd,nd->n", offsets, offsets) <= 1)

    def noise_weights(self) -> Floats:
        """Factors on standardised object features that put the edge of camera noise at 1."""
        return self.spread[: self.object_width] / self.tolerance / math.sqrt(self.object_width or 1)

    def noise_radius(self) -> float:
        """How far camera noise moves a standardised point."""
        return float(np.linalg.norm(self.tolerance / self.spread[: self.object_width])) + 1e-9

    def blame(self, offset: Floats) -> str:
        """The feature that adds most to the length of a difference between two points."""
        return largest_share(self.owners[: len(offset)], offset)
