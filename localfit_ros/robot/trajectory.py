"""Joint trajectories, interpolated in the same way as joint_trajectory_controller does."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial.polynomial import polyder, polyval

from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError
from localfit_ros.named import LARGEST_VALUE, refuse_repeats

MAX_POINTS = 200_000


@dataclass(frozen=True)
class Trajectory:
    """The n waypoints of J joints, as in a JointTrajectory message.

    Attributes:
        joints: The joints' names.
        time: Shape (n,), in seconds from the start.
        position: Shape (n, J), in rad or m.
        velocity: Shape (n, J), in rad/s or m/s, or None if the waypoints do not give it.
        acceleration: Shape (n, J), in rad/s² or m/s², or None.
        effort: Shape (n, J), in N m or N, or None.

    Raises:
        InputError: A joint is named twice, a value is not finite, or n is 0 or above MAX_POINTS.
    """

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
        """Return the same motion for only the named joints, in the order given."""
        columns = [self.joints.index(joint) for joint in joints]
        rest = self.velocity, self.acceleration, self.effort
        chosen = (None if values is None else values[:, columns] for values in rest)
        return Trajectory(tuple(joints), self.time, self.position[:, columns], *chosen)

    def timed(self) -> bool:
        """Return whether every waypoint has a later time than the one before it."""
        return bool((np.diff(self.time) > 0).all())

    def sample(self, time: Floats, derivative: int = 0) -> Floats:
        """Interpolate the trajectory at m times, and return an array of shape (m, J).

        Segments are straight lines if the waypoints have only positions, cubics if they also have
        velocities, and quintics if they have accelerations too.

        Args:
            time: Shape (m,), in seconds, between the first waypoint and the last.
            derivative: 0 for position, 1 for velocity or 2 for acceleration.
        """
        given = [self.position]
        if self.velocity is not None:
            given += [one for one in (self.velocity, self.acceleration) if one is not None]
        start = np.clip(np.searchsorted(self.time, time, "right") - 1, 0, len(self.time) - 2)
        span = (self.time[start + 1] - self.time[start])[:, None]
        ends = [row[start + end] * span**order for order, row in enumerate(given) for end in (0, 1)]
        terms = polyder(np.tensordot(_hermite_basis(len(given)), ends, 1), derivative)
        progress = (time - self.time[start])[:, None] / span
        return np.asarray(polyval(progress, terms, tensor=False) / span**derivative)


@cache
def _hermite_basis(orders: int) -> Floats:
    """Return the matrix that converts a spline segment's end conditions to polynomial coefficients.

    The polynomial's variable runs from 0 to 1. The end conditions are the position at both ends,
    then the velocity at both ends, and so on. `orders` is 1 for a line, 2 for a cubic and 3 for a
    quintic. SciPy's BPoly does the same, but in a Python loop.
    """
    powers = np.eye(2 * orders)
    ends = [polyval(end, polyder(powers, order)) for order in range(orders) for end in (0, 1)]
    return np.asarray(np.linalg.inv(ends).round(1))  # Every entry is a multiple of a half.
