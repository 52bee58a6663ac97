"""Joint trajectories, interpolated as joint_trajectory_controller does it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError
from localfit_ros.named import LARGEST_VALUE, refuse_repeats

MAX_POINTS = 200_000

# Row i gives the coefficient of s**i, for s from 0 to 1, from a segment's end values in the
# order: position at both ends, then velocity, then acceleration.
_HERMITE = {
    1: np.array([[1, 0], [-1, 1]]),
    2: np.array([[1, 0, 0, 0], [0, 0, 1, 0], [-3, 3, -2, -1], [2, -2, 1, 1]]),
    3: np.array(
        [
            [1, 0, 0, 0, 0, 0],
            [0, 0, 1, 0, 0, 0],
            [0, 0, 0, 0, 0.5, 0],
            [-10, 10, -6, -4, -1.5, 0.5],
            [15, -15, 8, 7, 1.5, -1],
            [-6, 6, -3, -3, -0.5, 0.5],
        ]
    ),
}


@dataclass(frozen=True)
class Trajectory:
    """Waypoints: `time` is (n,) in seconds, and the rest are (n, joints) or absent."""

    joints: tuple[str, ...]
    time: Floats
    position: Floats
    velocity: Floats | None = None
    acceleration: Floats | None = None
    effort: Floats | None = None

    def __post_init__(self) -> None:
        refuse_repeats(self.joints, "joint")
        if not 0 < len(self.time) <= MAX_POINTS:
            raise InputError(f"A trajectory needs 1 to {MAX_POINTS} points, not {len(self.time)}.")
        for name in ("position", "velocity", "acceleration", "effort"):
            values = getattr(self, name)
            if values is not None and len(bad := np.argwhere(~(abs(values) <= LARGEST_VALUE))):
                point, joint = bad[0]
                raise InputError(
                    f"The {name} of {self.joints[joint]!r} at point {point} is "
                    f"{values[point, joint]}, which is not a usable number."
                )

    def select(self, joints: Sequence[str]) -> "Trajectory":
        """The same motion of these joints alone."""
        columns = [self.joints.index(joint) for joint in joints]
        rest = self.velocity, self.acceleration, self.effort
        chosen = (None if values is None else values[:, columns] for values in rest)
        return Trajectory(tuple(joints), self.time, self.position[:, columns], *chosen)

    def timed(self) -> bool:
        """Whether every point comes later than the one before it."""
        return bool((np.diff(self.time) > 0).all())

    def sample(self, time: Floats, derivative: int = 0) -> Floats:
        """Position, or a derivative of it, at times within the trajectory: (len(time), joints).

        Segments are lines, cubics or quintics, according to what the waypoints give.
        """
        given = [self.position]
        if self.velocity is not None:
            given.append(self.velocity)
            if self.acceleration is not None:
                given.append(self.acceleration)
        start = np.clip(np.searchsorted(self.time, time, "right") - 1, 0, len(self.time) - 2)
        span = (self.time[start + 1] - self.time[start])[:, None]
        ends = [row[start + end] * span**order for order, row in enumerate(given) for end in (0, 1)]
        polynomial = np.polynomial.polynomial
        terms = polynomial.polyder(np.tensordot(_HERMITE[len(given)], ends, 1), derivative)
        progress = (time - self.time[start])[:, None] / span
        return np.asarray(polynomial.polyval(progress, terms, tensor=False) / span**derivative)
