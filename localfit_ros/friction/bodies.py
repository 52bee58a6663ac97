"""What identification found beyond the URDF, and how far from the training data it applies.

That is the error in each body's inertial parameters, a tilt of the base, and any spring or cable.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled, compiled_in_place
from localfit_ros.robot.regressor import MOMENTS, PARAMETERS
from localfit_ros.urdf import driver_of, moving_joints

# The torque of a spring, a cable or a sensor's bias is a Fourier series in its joint's position.
SPRING_TERMS = ("constant", "sin", "cos", "sin2", "cos2")

# The change fades out as a pose's uncertainty grows from the first to the second of these multiples
# of `supported`, so that masses which the data does not determine give no torque.
_FADE_FROM, _FADE_TO = 1.05, 1.3


class BodyChange(NamedTuple):
    """The difference between the identified arm and its URDF, for B bodies and J joints."""

    parameters: Floats  # (B, PARAMETERS): the change in each body's inertial parameters.
    applied: Floats  # (J,): 1 for a joint whose correction has the change, and otherwise 0.
    tilt: Floats  # (2,): the x and y of the true up direction, in the URDF's root frame.
    springs: Floats  # (J, SPRING_TERMS): the torque that each joint's own position takes.
    covariance: Floats  # Of the B * MOMENTS parameters that gravity depends on, and of `springs`.
    supported: Floats  # (J,): the uncertainty of gravity torque in the fitted poses, in N m.
    speed: Floats  # (J,): inertial torque grows no further beyond this speed, in rad/s,
    acceleration: Floats  # (J,): or beyond this acceleration, in rad/s².

    @classmethod
    def none(cls, urdf: str | None, joints: Sequence[str]) -> "BodyChange":
        """Return a change of zero for these joints. Without a URDF it has no bodies."""
        known = moving_joints(urdf)
        count = sum(driver_of(name, known, joints)[0] in joints for name in known)
        parameters, ones = np.zeros((count, PARAMETERS)), np.ones(len(joints))
        springs = np.zeros((len(joints), len(SPRING_TERMS)))
        covariance = np.zeros((count * MOMENTS + springs.size,) * 2)
        return cls(parameters, 0 * ones, np.zeros(2), springs, covariance, ones, ones, ones)

    def check(self, urdf: str | None, joints: Sequence[str]) -> None:
        """Raise ValueError unless compiled code, which checks no index, can read this safely."""
        for array, empty in zip(self, BodyChange.none(urdf, joints), strict=True):
            if (array.shape, array.dtype) != (empty.shape, empty.dtype):
                raise ValueError("the bodies have the wrong shape or type")
            if not np.isfinite(array).all():
                raise ValueError("the bodies are not finite")

    def changes_gravity(self) -> bool:
        """Return whether the masses, a spring or a tilt give a torque at rest."""
        return bool(self.applied.any() or self.springs.any() or self.tilt.any())

    def with_urdf_masses(self) -> "BodyChange":
        """Return the change with the URDF's own masses, keeping the tilt and the springs."""
        return self._replace(parameters=0 * self.parameters, applied=0 * self.applied)

    def unchanged(self) -> "BodyChange":
        """Return a change of zero that still knows which poses the training data covers."""
        return self.with_urdf_masses()._replace(tilt=0 * self.tilt, springs=0 * self.springs)


@compiled
def spring_terms(position: Any) -> tuple[Any, ...]:
    """Return each of SPRING_TERMS at a position in rad or m, or at an array of them."""
    twice = 2 * position
    return 0 * position + 1, np.sin(position), np.cos(position), np.sin(twice), np.cos(twice)


@compiled_in_place
def holding_uncertainty(covariance: Floats, gravity: Floats, joint: int, position: float) -> float:
    """Return the standard deviation, in N m, of the torque that holds one joint in a pose.

    Args:
        covariance: The `covariance` of a `BodyChange`.
        gravity: The joint's (B, MOMENTS) regressor at rest in that pose.
        joint: The joint's number.
        position: Its position, in rad or m.
    """
    row, spring, variance = gravity.reshape(-1), spring_terms(position), 0.0
    first = len(row) + joint * len(spring)
    for i in range(len(row)):
        if row[i] != 0:
            shared = covariance[i, i] * row[i] / 2
            for k in range(i + 1, len(row)):
                shared += covariance[i, k] * row[k]
            for k, term in enumerate(spring):
                shared += covariance[i, first + k] * term
            variance += 2 * row[i] * shared
    for i, one in enumerate(spring):
        for k, other in enumerate(spring):
            variance += one * covariance[first + i, first + k] * other
    return math.sqrt(max(variance, 0.0))


@compiled_in_place
def support(change: BodyChange, joint: int, uncertainty: float) -> float:
    """Return the weight, from 1 to 0, of the change in a pose with this uncertainty in N m."""
    share = (_FADE_TO - uncertainty / change.supported[joint]) / (_FADE_TO - _FADE_FROM)
    return float(min(max(share, 0.0), 1.0))


@compiled_in_place
def inertial_share(change: BodyChange, velocity: Floats, acceleration: Floats) -> float:
    """Return the factor, at most 1, that limits inertial torque in a motion faster than fitted."""
    excess = 1.0
    for joint in range(len(velocity)):
        excess = max(excess, (velocity[joint] / change.speed[joint]) ** 2)
        excess = max(excess, abs(acceleration[joint]) / change.acceleration[joint])
    return 1 / excess
