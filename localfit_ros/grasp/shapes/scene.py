"""One object on its support and among obstacles, on which grasps can be measured."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.errors import InputError
from localfit_ros.grasp.hand import Jaws
from localfit_ros.grasp.query.constants import POSITION_TOLERANCE
from localfit_ros.grasp.schema import Schema
from localfit_ros.grasp.shapes import constants as tuned
from localfit_ros.grasp.shapes.cloud import Cloud, check_count, measured, prepare_cloud, voxel_means
from localfit_ros.grasp.shapes.contact import measure
from localfit_ros.grasp.shapes.features import FEATURES
from localfit_ros.grasp.shapes.solid import complete, walls_beneath
from localfit_ros.grasp.shapes.view import pack_view

_MAX_DISTANCE = 50.0  # Metres. Obstacles that are farther away must be in another unit.


class Grasps(NamedTuple):
    """n measured grasps, in the frame of the support.

    Attributes:
        frames: Their `Schema.tip_frames`, with shape (n, 4, 3).
        features: The shape between the fingers, with shape (n, len(FEATURES)).
        pre_opening: The gap for the approach in metres, or NaN for a grasp that cannot be used.
    """

    frames: Floats
    features: Floats
    pre_opening: Floats

    @classmethod
    def joined(cls, *parts: "Grasps") -> "Grasps":
        """Return several sets of grasps, one after another."""
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    def rows(self, which: Ints | Flags) -> "Grasps":
        """Return the grasps that some indices or a mask select."""
        return Grasps._make(column[which] for column in self)

    def free(self) -> "Grasps":
        """Return the grasps that the hand can reach, and that have something to hold."""
        return self.rows(np.isfinite(self.pre_opening))


class Scene:
    """An object's cleaned cloud, its guessed whole shape, and the obstacles near it.

    Attributes:
        schema: The schema of a store with a hand.
        jaws: That hand's sizes.
        cloud: The object's measured surface.
        solid: Its whole shape.
    """

    def __init__(
        self,
        schema: Schema,
        points: Floats,
        support: Sequence[float] | None,
        obstacles: Floats | tuple[()] = (),
    ) -> None:
        """Check and prepare a camera's points, which are in metres and in any one frame.

        Args:
            schema: The schema of a store with a hand.
            points: One object's points, with shape (n, 3).
            support: The plane that the object rests on, as for `prepare_cloud`.
            obstacles: Other points to keep clear of, with shape (m, 3). A whole scene will do.

        Raises:
            InputError: The points cannot be those of one object on that support.
        """
        check_count(len(obstacles), "cloud of obstacles")
        self.schema, self.jaws = schema, schema.jaws()
        self.cloud = prepare_cloud(points, support)
        self.solid = complete(self.cloud)
        self._obstacles = near_obstacles(
            measured(np.reshape(obstacles, (-1, 3))), self.cloud, self.jaws
        )

    @cached_property
    def view(self) -> bytes:
        """The packed copy of the cloud that a store keeps with each attempt."""
        return pack_view(self.cloud)

    def grasps(self, frames: Floats, widths: Floats) -> Grasps:
        """Check and measure grasps, given their frames and widths as for `contact.measure`."""
        found = measure(self.solid, self._obstacles, self.jaws, frames, widths)
        return Grasps(frames, found.features, found.pre_opening)

    def centred(self, frames: Floats, widths: Floats) -> Floats:
        """Return each frame, moved along its closing axis to the middle of what it closes on."""
        shifts = measure(self.solid, self._obstacles[:0], self.jaws, frames, widths).centring
        moved = frames.copy()
        moved[:, 3] += shifts[:, None] * frames[:, 0]
        return moved

    def link_poses(self, grasps: Grasps) -> Floats:
        """Return the poses of the hand's link in the cloud's own frame, with shape (n, 7)."""
        frames = grasps.frames @ self.cloud.frame.axes
        frames[:, 3] += self.cloud.frame.origin
        return self.schema.link_poses(frames)

    def at_link_poses(self, poses: Floats, widths: Floats) -> Grasps:
        """Check and measure grasps that are given as poses of the hand's link.

        Args:
            poses: Poses in the cloud's own frame, with shape (n, 7).
            widths: The expected gap between the closed fingers in metres, or NaN, with shape (n,).
        """
        frames = self.schema.tip_frames(poses)
        frames[:, 3] -= self.cloud.frame.origin
        return self.grasps(frames @ self.cloud.frame.axes.T, widths)

    def values(self, grasps: Grasps) -> Floats:
        """Return the grasps as rows of the store's values, with poses in the frame of `view`."""
        gap = grasps.features[:, FEATURES.index("gap")]
        poses = self.schema.link_poses(grasps.frames)
        described = np.tile(self.solid.descriptor, (len(gap), 1))
        return np.column_stack([described, grasps.features, np.where(gap > 0, gap, np.nan), poses])


def near_obstacles(points: Floats, cloud: Cloud, jaws: Jaws) -> Floats:
    """Return the obstacle points that a hand could meet, in the support's frame, as (m, 3).

    The support and the object itself are left out, so the points may be a whole scene.

    Args:
        points: Measured points in the cloud's own frame, in metres, with shape (n, 3).
        cloud: The object.
        jaws: The hand's sizes.
    """
    if not len(points):
        return points
    points = cloud.frame.inward(points)
    if np.median(np.linalg.norm(points[:: len(points) // 1000 + 1], axis=1)) > _MAX_DISTANCE:
        raise InputError(f"The obstacles are over {_MAX_DISTANCE:.0f} m away: give them in metres.")
    low, high = cloud.points.min(axis=0), cloud.points.max(axis=0)
    reach = np.hypot(jaws.length + jaws.palm_depth + tuned.APPROACH_LENGTH, jaws.palm_span / 2)
    near = np.linalg.norm(points - points.clip(low, high), axis=1) < reach
    if not (near := near & (points[:, 2] > tuned.GUESSED_SURFACE_ERROR)).any():
        return points[:0]
    points, _ = voxel_means(points[near], POSITION_TOLERANCE)
    own = max(tuned.COARSE_STEP, 1.2 * cloud.spacing)
    points = points[KDTree(cloud.points).query(points, distance_upper_bound=own)[0] > own]
    # A neighbour that was seen only from above has sides too.
    standing = points[points[:, 2] < high[2] + tuned.STANDING_HEIGHT]
    return np.vstack([points, walls_beneath(standing, 2 * tuned.COARSE_STEP)])
