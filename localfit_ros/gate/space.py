"""The gate's inputs, as points in a space where distance is Euclidean."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from localfit_ros.arrays import Floats, Ints
from localfit_ros.learn.rotations import (
    QUATERNION,
    ROTATION_SIZE,
    TRANSLATION,
    rotation_points,
    unit_length,
)
from localfit_ros.named import LARGEST_VALUE, largest_share

JOINTS, POSE, VECTOR = "joints", "pose", "vector"
SPEED_SUFFIX = "/velocity"


@dataclass(frozen=True)
class GateSpace:
    """Named inputs, and what one unit of distance is in each of them."""

    kind: str  # JOINTS, POSE or VECTOR.
    names: list[str]  # For joints with speeds: the positions, and then `<joint>/velocity`.
    scales: list[float]
    continuous: list[str]  # Angles that wrap.
    unit: str

    @cached_property
    def joints(self) -> list[str]:
        """The names that a message gives: all inputs but the speeds of joints."""
        speeds = self.kind == JOINTS and self.names[-1].endswith(SPEED_SUFFIX)
        return self.names[: len(self.names) // 2] if speeds else self.names

    @cached_property
    def _wrapped(self) -> Ints:
        return np.array([self.names.index(name) for name in self.continuous], dtype=np.intp)

    @cached_property
    def _owners(self) -> list[str]:
        """The input that each coordinate of a point comes from."""
        if self.kind == POSE:
            return [*self.names[TRANSLATION], *["orientation"] * ROTATION_SIZE]
        return [*self.names, *self.continuous]

    def curved(self) -> list[bool]:
        """Which coordinates of a point stand for a rotation."""
        return [self._owners.count(owner) > 1 for owner in self._owners]

    def unusable(self, values: Floats) -> Ints:
        """For each row of (n, inputs) values, the first input that is unusable, or -1."""
        bad = ~(abs(values) <= LARGEST_VALUE)
        if self.kind == POSE:
            bad[:, 3] |= ~unit_length(np.where(bad, 0, values)[:, QUATERNION])
        return np.where(bad.any(axis=1), bad.argmax(axis=1), -1)

    def points(self, values: Floats) -> Floats:
        """Points for rows of usable values."""
        if self.kind == POSE:
            turns = rotation_points(values[:, QUATERNION])
            return np.hstack(
                [values[:, TRANSLATION] / self.scales[TRANSLATION], turns / self.scales[3]]
            )
        points = values / self.scales
        if not self.continuous:
            return points
        # An angle that wraps lies on a circle, where the chord is nearly the arc.
        angles = values[:, self._wrapped]
        points[:, self._wrapped] = np.cos(angles)
        return np.hstack([points, np.sin(angles)])

    def blame(self, offset: Floats) -> str:
        """The input that adds most to the length of `offset`, a difference between points."""
        return largest_share(self._owners, offset)
