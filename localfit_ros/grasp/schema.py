"""The schema of a grasp store: which numbers describe each attempt, and for which gripper."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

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
    """One grasp of an object: the gripper's pose, its finger opening and any extra features.

    Attributes:
        pose: The pose of the gripper's link in the object's frame: x, y, z in metres, and the
            quaternion qx, qy, qz, qw.
        opening: The gap between the fingers in metres, or zero if it is not known.
        features: The values of the store's grasp features, by name.
    """

    pose: Sequence[float] = NO_POSE
    opening: float = 0.0
    features: Mapping[str, float] = {}


@dataclass(frozen=True)
class Schema:
    """The names of a grasp store's features, and a description of its gripper.

    Each attempt is a row of values: the object features, the grasp features, the finger opening,
    and then the pose if the store has poses.

    Attributes:
        object_features: The names of the numbers that describe an object.
        grasp_features: The names of the numbers that describe a grasp, besides opening and pose.
        has_pose: Whether each grasp has a pose.
        gripper: The gripper's name. Stores for different grippers are not merged.
        link: The name of the robot link whose pose a grasp specifies.
        approach_axis: The axis of that link that points at the object: "x", "y" or "z".
        half_turn_symmetric: Half a turn about the approach axis gives the same grasp.
        object_tolerance: Two objects count as the same if their features differ by less than this
            fraction.
        hand: The gripper's dimensions. A store that has them takes point clouds, and computes its
            own features from the clouds.
    """

    object_features: list[str] = field(default_factory=list)
    grasp_features: list[str] = field(default_factory=list)
    has_pose: bool = True
    gripper: str = ""
    link: str = ""
    approach_axis: str = "z"
    half_turn_symmetric: bool = False
    object_tolerance: float = 0.05
    hand: Hand | None = None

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
            raise InputError(f"object_tolerance is {self.object_tolerance}; it must be in (0, 1).")
        if self.hand and self.hand.closing_axis == self.approach_axis:
            raise InputError(f"The hand cannot both close and approach along {self.approach_axis}.")
        if self.hand and (features != [*DESCRIPTOR, *FEATURES] or not self.has_pose):
            raise InputError("A store with a hand measures its own features, and takes no others.")

    def with_hand(self, described: Mapping[str, Any]) -> "Schema":
        """Return a copy of this schema for a store that takes point clouds.

        The feature names are replaced by the built-in ones that are computed from a point cloud.

        Args:
            described: The gripper's dimensions and names, as `read_hand` reads them from YAML.
        """
        measured = replace(self, object_features=[*DESCRIPTOR], grasp_features=[*FEATURES])
        return replace(measured, has_pose=True, half_turn_symmetric=True, **described)

    def same_hand(self, other: "Schema") -> bool:
        """Return whether two schemas have the same gripper dimensions and approach axis.

        Two schemas that both lack gripper dimensions also count as the same.
        """
        same_approach = self.hand is None or self.approach_axis == other.approach_axis
        return self.hand == other.hand and same_approach

    def jaws(self) -> Jaws:
        """Return the gripper's finger and palm dimensions in metres, along the axes of a grasp.

        Those axes are the closing direction, the approach direction and the one across both.
        """
        hand, axes = self._hand_and_axes()
        finger = hand.finger_length, hand.finger_width, hand.finger_thickness
        return Jaws(hand.max_opening, *finger, *(abs(axes) @ hand.palm).tolist())

    def tip_frames(self, rows: Floats) -> Floats:
        """Convert poses of the gripper's link to coordinate frames at the fingertips.

        Args:
            rows: One row for each of n grasps, ending with the link's x, y, z, qx, qy, qz, qw.

        Returns:
            Shape (n, 4, 3). The rows of a frame are the closing, sideways and approach directions,
            and the point midway between the fingertips, in metres.
        """
        (hand, axes), poses = self._hand_and_axes(), rows[:, POSE_PART]
        if not len(poses):
            return np.empty((0, 4, 3))
        axes = axes @ Rotation.from_quat(poses[:, QUATERNION]).as_matrix().transpose(0, 2, 1)
        return np.hstack([axes, poses[:, None, :3] + hand.fingertip * axes[:, 2:]])

    def link_poses(self, frames: Floats) -> Floats:
        """Convert fingertip frames to poses of the gripper's link. This inverts `tip_frames`.

        Args:
            frames: Each grasp's closing, sideways and approach directions, and the point midway
                between its fingertips in metres, with shape (n, 4, 3).

        Returns:
            The link's x, y, z in metres and qx, qy, qz, qw, with shape (n, 7).
        """
        hand, axes = self._hand_and_axes()
        if not len(frames):
            return np.empty((0, len(POSE_COLUMNS)))
        turns = Rotation.from_matrix(frames[:, :3].transpose(0, 2, 1) @ axes)
        return np.hstack([frames[:, 3] - hand.fingertip * frames[:, 2], turns.as_quat()])

    def _hand_and_axes(self) -> tuple[Hand, Floats]:
        """Return the gripper's dimensions, and a 3 × 3 matrix of its axes in its link's frame.

        The matrix's rows are unit vectors along the closing, sideways and approach directions.

        Raises:
            InputError: The schema has no gripper dimensions.
        """
        if self.hand is None:
            raise InputError(NO_HAND)
        names = self.hand.closing_axis, self.approach_axis
        closing, approach = np.eye(3)[list(map(AXES.index, names))]
        return self.hand, np.array([closing, np.cross(approach, closing), approach])

    @property
    def features(self) -> list[str]:
        """The names of the object features, followed by those of the grasp features."""
        return self.object_features + self.grasp_features

    @property
    def columns(self) -> list[str]:
        """The column names of an attempt's values: features, finger opening, then any pose."""
        geometry = ["opening", *POSE_COLUMNS] if self.has_pose else ["opening"]
        return self.features + geometry

    @property
    def opening_column(self) -> int:
        """The column index of the finger opening, which comes right after all the features."""
        return len(self.object_features) + len(self.grasp_features)

    def values(self, object_features: Mapping[str, float], grasps: Sequence[Grasp]) -> Floats:
        """Validate some grasps of one object, and convert them to a matrix with a row per grasp.

        Args:
            object_features: The object's features, by name.
            grasps: The grasps to convert.

        Returns:
            Each grasp's object features, grasp features, finger opening and any pose, with shape
            (len(grasps), len(columns)).

        Raises:
            InputError: A feature is missing, unknown or not finite, or the store takes clouds.
        """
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
        """Validate one grasp, and flatten it to a list of its features, opening and any pose.

        An opening of zero means that the opening is unknown, and becomes NaN.
        """
        if not 0 <= grasp.opening <= LARGEST_VALUE:
            raise InputError(f"The opening is {grasp.opening}; it must be a width in metres.")
        opening = grasp.opening or math.nan  # Zero means that the opening is not known.
        values = [*in_order(self.grasp_features, grasp.features, "grasp feature"), opening]
        if self.has_pose:
            return values + checked_pose(grasp.pose, "grasp pose")
        if any(grasp.pose[:6]):
            raise InputError("This store holds no poses: leave the grasp's pose at its default.")
        return values

    def grasp(self, row: Floats) -> Grasp:
        """Convert one attempt's row of numbers to a `Grasp` with a pose, opening and features.

        A feature that was added to the store after the attempt was recorded is NaN.
        """
        features = row[len(self.object_features) : self.opening_column].tolist()
        pose = tuple(row[POSE_PART].tolist()) if self.has_pose else NO_POSE
        named = dict(zip(self.grasp_features, features, strict=True))
        return Grasp(pose, float(np.nan_to_num(row[self.opening_column])), named)


def checked_pose(pose: Sequence[float], what: str) -> list[float]:
    """Return a pose as x, y, z, qx, qy, qz, qw, after checking that it has seven usable numbers.

    Args:
        pose: The pose.
        what: The pose's name in an error message.
    """
    if len(pose) != len(POSE_COLUMNS):
        raise InputError(f"The {what} has {len(pose)} numbers, not x, y, z, qx, qy, qz, qw.")
    if not math.hypot(*pose) <= LARGEST_VALUE:
        in_order(POSE_COLUMNS, dict(zip(POSE_COLUMNS, pose, strict=True)), f"{what}'s")
    return list(pose)
