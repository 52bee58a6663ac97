"""Models one object, the plane that it rests on and nearby obstacles, for checking grasps."""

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
    """A batch of n grasps that have been checked for collisions and measured on an object.

    Attributes:
        frames: Each grasp's closing, sideways and approach directions and its fingertip midpoint,
            in the support plane's frame, with shape (n, 4, 3).
        features: Each grasp's `Shape` features, with shape (n, len(FEATURES)).
        pre_opening: The gap in metres to which the fingers open for the approach, or NaN for a
            grasp that cannot be used, with shape (n,).
    """

    frames: Floats
    features: Floats
    pre_opening: Floats

    @classmethod
    def joined(cls, *parts: "Grasps") -> "Grasps":
        """Concatenate several batches of grasps into one."""
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    def rows(self, which: Ints | Flags) -> "Grasps":
        """Return the grasps that some indices or a mask select."""
        return Grasps._make(column[which] for column in self)

    def free(self) -> "Grasps":
        """Return only the grasps that are collision-free and have material between the fingers."""
        return self.rows(np.isfinite(self.pre_opening))


class Scene:
    """An object's cleaned point cloud, its estimated whole shape, and the obstacles near it.

    Attributes:
        schema: The schema of a grasp store that takes point clouds.
        jaws: The dimensions of that store's gripper.
        cloud: The object's measured surface.
        solid: The object's whole shape, including an estimate of its hidden side.
    """

    def __init__(
        self,
        schema: Schema,
        points: Floats,
        support: Sequence[float] | None,
        obstacles: Floats | tuple[()] = (),
    ) -> None:
        """Clean an object's point cloud, estimate its hidden side, and select nearby obstacles.

        All points are in metres, and may be in any frame as long as they share it.

        Args:
            schema: The schema of a grasp store that takes point clouds.
            points: One object's points, with shape (n, 3).
            support: The plane that the object rests on, as (a, b, c, d) of a x + b y + c z + d = 0.
                With None, z is up and the plane is at the lowest points.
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
        """The object's point cloud as compact bytes, which a store saves with each attempt."""
        return pack_view(self.cloud)

    def grasps(self, frames: Floats, widths: Floats) -> Grasps:
        """Check n grasps for collisions in this scene, and measure their geometric features.

        Args:
            frames: Each grasp's closing, sideways and approach directions and its fingertip
                midpoint, in the support plane's frame, with shape (n, 4, 3).
            widths: The expected gap between the closed fingers in metres, or NaN, with shape (n,).
        """
        found = measure(self.solid, self._obstacles, self.jaws, frames, widths)
        return Grasps(frames, found.features, found.pre_opening)

    def centred(self, frames: Floats, widths: Floats) -> Floats:
        """Shift n grasps along their closing axes, to centre the object between the fingers.

        Args:
            frames: Each grasp's closing, sideways and approach directions and its fingertip
                midpoint, with shape (n, 4, 3). The result is a shifted copy.
            widths: The expected gap between the closed fingers in metres, or NaN, with shape (n,).
        """
        shifts = measure(self.solid, self._obstacles[:0], self.jaws, frames, widths).centring
        moved = frames.copy()
        moved[:, 3] += shifts[:, None] * frames[:, 0]
        return moved

    def link_poses(self, grasps: Grasps) -> Floats:
        """Return the pose of the gripper's link for each grasp, in the input point cloud's frame.

        Each row is x, y, z in metres and qx, qy, qz, qw, so the shape is (n, 7).
        """
        frames = grasps.frames @ self.cloud.frame.axes
        frames[:, 3] += self.cloud.frame.origin
        return self.schema.link_poses(frames)

    def at_link_poses(self, poses: Floats, widths: Floats) -> Grasps:
        """Check gripper poses for collisions in this scene, and measure their geometric features.

        Args:
            poses: The gripper link's x, y, z in metres and qx, qy, qz, qw, in the input point
                cloud's frame, with shape (n, 7).
            widths: The expected gap between the closed fingers in metres, or NaN, with shape (n,).
        """
        frames = self.schema.tip_frames(poses)
        frames[:, 3] -= self.cloud.frame.origin
        return self.grasps(frames @ self.cloud.frame.axes.T, widths)

    def values(self, grasps: Grasps) -> Floats:
        """Return the row of numbers that a grasp store saves for each of these grasps.

        A row has the object's sizes, the grasp's features, the opening and the gripper's pose. The
        pose is in a frame on the plane that the object rests on, like the point cloud that is
        stored with the attempt.
        """
        gap = grasps.features[:, FEATURES.index("gap")]
        poses = self.schema.link_poses(grasps.frames)
        described = np.tile(self.solid.descriptor, (len(gap), 1))
        return np.column_stack([described, grasps.features, np.where(gap > 0, gap, np.nan), poses])


def near_obstacles(points: Floats, cloud: Cloud, jaws: Jaws) -> Floats:
    """Select and downsample the obstacle points that a gripper could hit while grasping an object.

    The support plane and the object itself are left out, so the points may be a whole scene.
    Vertical walls are added beneath obstacles that seem to stand on the plane.

    Args:
        points: Measured points in the input cloud's frame, in metres, with shape (n, 3).
        cloud: The object.
        jaws: The gripper's dimensions.

    Returns:
        The points in the support plane's frame, in metres, with shape (m, 3).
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
