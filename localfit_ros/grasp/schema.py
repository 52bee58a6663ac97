"""What a store's grasps consist of."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError
from localfit_ros.grasp.hand import AXES, Hand, Jaws
from localfit_ros.grasp.shapes.features import DESCRIPTOR, FEATURES
from localfit_ros.learn.rotations import POSE_COLUMNS, POSE_PART, QUATERNION, check_quaternions
from localfit_ros.named import LARGEST_VALUE, in_order, refuse_repeats

NO_POSE = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0)
MAX_FEATURES = 4096
MAX_BATCH = 100_000
NO_HAND = (
    "This store has no hand, so it takes no clouds: make one with `localfit grasps init --hand`, "
    "or with the parameter hand."
)
CLOUDS_ONLY = (
    "This store has a hand, so it takes clouds and no features: propose grasps, and record them by "
    "their proposal_id."
)


class Grasp(NamedTuple):
    """One way to take hold of an object."""

    pose: Sequence[float] = NO_POSE  # x, y, z, qx, qy, qz, qw in the object's frame.
    opening: float = 0.0
    features: Mapping[str, float] = {}


@dataclass(frozen=True)
class Schema:
    """A row of values is: object features, grasp features, opening, and then the pose if any."""

    object_features: list[str] = field(default_factory=list)
    grasp_features: list[str] = field(default_factory=list)
    has_pose: bool = True
    gripper: str = ""
    link: str = ""
    approach_axis: str = "z"  # Of the link.
    half_turn_symmetric: bool = False  # True for a parallel gripper with two like fingers.
    object_tolerance: float = 0.05  # Objects whose features differ by less than this are one.
    hand: Hand | None = None  # With one, the features are measured on clouds.

    def __post_init__(self) -> None:
        features = self.features
        refuse_repeats(features, "feature")
        if not all(name and name == name.strip() for name in features):
            raise InputError("A feature's name may not be empty, or start or end with a space.")
        if len(features) > MAX_FEATURES:
            raise InputError(f"{len(features)} features are too many; the limit is {MAX_FEATURES}.")
        if self.approach_axis not in AXES:
            raise InputError(f"approach_axis is {self.approach_axis!r}; it must be x, y or z.")
        if not 0 < self.object_tolerance < 1:
            raise InputError(f"object_tolerance is {self.object_tolerance}; use 0 < share < 1.")
        if self.hand and self.hand.closing_axis == self.approach_axis:
            raise InputError(f"The hand cannot both close and approach along {self.approach_axis}.")
        if self.hand and (features != [*DESCRIPTOR, *FEATURES] or not self.has_pose):
            raise InputError("A store with a hand measures its own features, and takes no others.")

    def with_hand(self, described: Mapping[str, Any]) -> "Schema":
        """The schema of a store that takes clouds. `described` is from `read_hand`."""
        own: dict[str, Any] = {
            "object_features": list(DESCRIPTOR),
            "grasp_features": list(FEATURES),
        }
        return replace(self, **own, has_pose=True, half_turn_symmetric=True, **described)

    def same_hand(self, other: "Schema") -> bool:
        """Whether clouds are measured alike for both, or neither has a hand."""
        return self.hand == other.hand and (
            self.hand is None or self.approach_axis == other.approach_axis
        )

    def jaws(self) -> Jaws:
        """The hand's sizes."""
        return self._hand().jaws(self.approach_axis)

    def tip_frames(self, rows: Floats) -> Floats:
        """Where the fingertips are, for rows that end with a pose. See `Hand.link_poses`."""
        return self._hand().tip_frames(self.approach_axis, rows[:, POSE_PART])

    def link_poses(self, frames: Floats) -> Floats:
        """The inverse of `tip_frames`."""
        return self._hand().link_poses(self.approach_axis, frames)

    def _hand(self) -> Hand:
        if self.hand is None:
            raise InputError(NO_HAND)
        return self.hand

    @property
    def features(self) -> list[str]:
        """The names of the object features, followed by those of the grasp features."""
        return self.object_features + self.grasp_features

    @property
    def columns(self) -> list[str]:
        """The name of each value in a row."""
        geometry = ["opening", *POSE_COLUMNS] if self.has_pose else ["opening"]
        return self.features + geometry

    @property
    def opening_column(self) -> int:
        """Where the features end and the geometry begins."""
        return len(self.object_features) + len(self.grasp_features)

    def values(self, object_features: Mapping[str, float], grasps: Sequence[Grasp]) -> Floats:
        """A checked row for each grasp of one object."""
        if self.hand:
            raise InputError(CLOUDS_ONLY)
        if len(grasps) > MAX_BATCH:
            raise InputError(f"{len(grasps)} grasps are too many; the limit is {MAX_BATCH}.")
        shared = in_order(self.object_features, object_features, "object feature")
        rows = [shared + self.grasp_values(grasp) for grasp in grasps]
        values = np.array(rows, dtype=float) if rows else np.empty((0, len(self.columns)))
        if self.has_pose:
            check_quaternions(values[:, QUATERNION], "grasp")
        return values

    def grasp_values(self, grasp: Grasp) -> list[float]:
        """The part of a row that describes the grasp."""
        if not 0 <= grasp.opening <= LARGEST_VALUE:
            raise InputError(f"The opening is {grasp.opening}; it must be a width in metres.")
        opening = grasp.opening or math.nan  # Nothing is held at a width of zero: it was not given.
        values = [*in_order(self.grasp_features, grasp.features, "grasp feature"), opening]
        if self.has_pose:
            return values + checked_pose(grasp.pose, "grasp pose")
        if any(grasp.pose[:6]):
            raise InputError("This store holds no poses: leave the grasp's pose at its default.")
        return values

    def grasp(self, row: Floats) -> Grasp:
        """The grasp in one row of values. A feature that was added later is NaN."""
        features = row[len(self.object_features) : self.opening_column].tolist()
        pose = tuple(row[POSE_PART].tolist()) if self.has_pose else NO_POSE
        named = dict(zip(self.grasp_features, features, strict=True))
        return Grasp(pose, float(np.nan_to_num(row[self.opening_column])), named)


def checked_pose(pose: Sequence[float], what: str) -> list[float]:
    """Seven usable numbers."""
    if len(pose) != len(POSE_COLUMNS):
        raise InputError(f"The {what} has {len(pose)} numbers, not x, y, z, qx, qy, qz, qw.")
    if not math.hypot(*pose) <= LARGEST_VALUE:
        in_order(POSE_COLUMNS, dict(zip(POSE_COLUMNS, pose, strict=True)), f"{what}'s")
    return list(pose)
