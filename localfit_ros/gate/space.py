"""Convert a gate's inputs to points in a space where distance is Euclidean."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from localfit_ros.arrays import Floats, Ints
from localfit_ros.learn import rotations
from localfit_ros.learn.rotations import QUATERNION, TRANSLATION
from localfit_ros.named import LARGEST_VALUE, largest_share

JOINTS, POSE, VECTOR = "joints", "pose", "vector"
SPEED_SUFFIX = "/velocity"


@dataclass(frozen=True)
class GateSpace:
    """The names of a gate's inputs, and the scales that convert their values to distances."""

    kind: str  # JOINTS, POSE or VECTOR.
    names: list[str]  # For joints with speeds: the positions, and then `<joint>/velocity`.
    scales: list[float]  # Each input is divided by its scale.
    continuous: list[str]  # The joints whose angles wrap around.
    unit: str  # The unit of distance, for messages.

    @cached_property
    def joints(self) -> list[str]:
        """The names of the gate's joints or columns, without the `<joint>/velocity` inputs."""
        speeds = self.kind == JOINTS and self.names[-1].endswith(SPEED_SUFFIX)
        return self.names[: len(self.names) // 2] if speeds else self.names

    @cached_property
    def _wrapped(self) -> Ints:
        return np.array([self.names.index(name) for name in self.continuous], dtype=np.intp)

    @cached_property
    def _owners(self) -> list[str]:
        """The name of the input behind each coordinate that `points` returns.

        A name can repeat, because a continuous joint or an orientation has several coordinates.
        """
        if self.kind == POSE:
            return [*self.names[TRANSLATION], *["orientation"] * rotations.ROTATION_SIZE]
        return [*self.names, *self.continuous]

    def curved(self) -> list[bool]:
        """Flag the coordinates of a gate's points that encode an orientation or a continuous joint.

        For example, a continuous joint's angle is encoded as a cosine and a sine. Such coordinates
        lie on a circle or another curved surface, and cannot vary independently.
        """
        return [self._owners.count(owner) > 1 for owner in self._owners]

    def unusable(self, values: Floats) -> Ints:
        """Return the column of the first invalid value in each row, or -1 if the row is valid.

        `values` has shape (n, inputs). NaN, infinite and absurdly large values are invalid, and so
        is a pose's quaternion if it does not have unit length.
        """
        bad = ~(abs(values) <= LARGEST_VALUE)
        if self.kind == POSE:
            bad[:, 3] |= ~rotations.unit_length(np.where(bad, 0, values)[:, QUATERNION])
        return np.where(bad.any(axis=1), bad.argmax(axis=1), -1)

    def points(self, values: Floats) -> Floats:
        """Convert input values to the points between which the gate measures Euclidean distance.

        `values` has shape (n, inputs), and must hold only valid numbers. Each input is divided by
        its scale. A continuous joint's angle becomes its cosine and sine, and a quaternion becomes
        coordinates that depend only on the rotation it represents.
        """
        if self.kind == POSE:
            turns = rotations.rotation_points(values[:, QUATERNION]) / self.scales[3]
            return np.hstack([values[:, TRANSLATION] / self.scales[TRANSLATION], turns])
        points = values / self.scales
        if not self.continuous:
            return points
        # An angle that wraps lies on a circle, where the chord is nearly the arc.
        angles = values[:, self._wrapped]
        points[:, self._wrapped] = np.cos(angles)
        return np.hstack([points, np.sin(angles)])

    def blame(self, offset: Floats) -> str:
        """Return the input that contributes most to `offset`, the difference between two points."""
        return largest_share(self._owners, offset)
