"""One object on its support, among obstacles, as a store's hand meets it."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.grasp.schema import Schema
from localfit_ros.grasp.shapes.cloud import check_count, measured, prepare_cloud
from localfit_ros.grasp.shapes.contact import measure
from localfit_ros.grasp.shapes.features import FEATURES
from localfit_ros.grasp.shapes.obstacles import near_obstacles
from localfit_ros.grasp.shapes.solid import complete
from localfit_ros.grasp.shapes.view import pack_view

_NO_OBSTACLES = np.empty((0, 3))


class Grasps(NamedTuple):
    """Measured grasps, in the frame of the support."""

    frames: Floats  # (n, 4, 3)
    features: Floats
    pre_opening: Floats  # NaN for one that collides.

    @classmethod
    def joined(cls, *parts: "Grasps") -> "Grasps":
        """One after another."""
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    def rows(self, which: Ints | Flags) -> "Grasps":
        """Some of them."""
        return Grasps._make(column[which] for column in self)

    def free(self) -> "Grasps":
        """Those that the hand can reach."""
        return self.rows(np.isfinite(self.pre_opening))


class Scene:
    """What a cloud shows."""

    def __init__(
        self,
        schema: Schema,
        points: Floats,
        support: Sequence[float] | None,
        obstacles: Floats = _NO_OBSTACLES,
    ) -> None:
        check_count(len(obstacles), "cloud of obstacles")
        self.schema, self.jaws = schema, schema.jaws()
        self.cloud = prepare_cloud(points, support)
        self.solid = complete(self.cloud)
        self._obstacles = near_obstacles(measured(obstacles), self.cloud, self.jaws)

    @cached_property
    def view(self) -> bytes:
        """What a store keeps of the cloud."""
        return pack_view(self.cloud)

    def grasps(self, frames: Floats, widths: Floats) -> Grasps:
        """Check and measure these frames."""
        found = measure(self.solid, self._obstacles, self.jaws, frames, widths)
        return Grasps(frames, found.features, found.pre_opening)

    def centred(self, frames: Floats, widths: Floats) -> Floats:
        """Each frame, moved along its closing axis to the middle of what it would close on."""
        shifts, moved = (
            measure(self.solid, _NO_OBSTACLES, self.jaws, frames, widths).centring,
            frames.copy(),
        )
        moved[:, 3] += shifts[:, None] * frames[:, 0]
        return moved

    def link_poses(self, grasps: Grasps) -> Floats:
        """(n, 7), in the cloud's own frame."""
        frames = grasps.frames @ self.cloud.frame.axes
        frames[:, 3] += self.cloud.frame.origin
        return self.schema.link_poses(frames)

    def at_link_poses(self, poses: Floats, widths: Floats) -> Grasps:
        """The inverse of `link_poses`."""
        frames = self.schema.tip_frames(poses)
        frames[:, 3] -= self.cloud.frame.origin
        return self.grasps(frames @ self.cloud.frame.axes.T, widths)

    def values(self, grasps: Grasps) -> Floats:
        """Rows for the store. Their poses are in the frame of `view`."""
        gap = grasps.features[:, FEATURES.index("gap")]
        poses = self.schema.link_poses(grasps.frames)
        described = np.tile(self.solid.descriptor, (len(gap), 1))
        return np.column_stack([described, grasps.features, np.where(gap > 0, gap, np.nan), poses])
