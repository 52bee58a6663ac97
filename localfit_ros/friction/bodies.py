"""What identification found beyond the URDF, and how far from the data that holds.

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

# The uncertainty of gravity torque, over `supported`, at which the change starts and ends fading.
_FADE_FROM, _FADE_TO = 1.05, 1.3


class BodyChange(NamedTuple):
    """Identified less URDF parameters, for B bodies and J joints."""

    parameters: Floats  # (B, PARAMETERS)
    applied: Floats  # (J,): 1 for a joint whose correction has the change, and otherwise 0.
    tilt: Floats  # (2,): the x and y of the true up direction, in the URDF's root frame.
    springs: Floats  # (J, SPRING_TERMS): the torque that each joint's own position takes.
    covariance: Floats  # Of the B * MOMENTS parameters that gravity depends on, and of `springs`.
    supported: Floats  # (J,): the uncertainty of gravity torque that goes with the fitted poses.
    speed: Floats  # (J,): inertial torque grows no further beyond this,
    acceleration: Floats  # or this.

    @classmethod
    def none(cls, urdf: str | None, joints: Sequence[str]) -> "BodyChange":
        """The URDF as it is. Without one there are no bodies."""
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
        """Whether the masses, a spring or a tilt give any torque at rest beyond the URDF's."""
        return bool(self.applied.any() or self.springs.any() or self.tilt.any())

    def with_urdf_masses(self) -> "BodyChange":
        """No change in the bodies. The tilt and the springs stay."""
        return self._replace(parameters=0 * self.parameters, applied=0 * self.applied)

    def unchanged(self) -> "BodyChange":
        """No change at all, with the same knowledge of where the data is."""
        return self.with_urdf_masses()._replace(tilt=0 * self.tilt, springs=0 * self.springs)


@compiled
def spring_terms(position: Any) -> tuple[Any, ...]:
    """The value of each of SPRING_TERMS at a position in rad or m, or at an array of them."""
    twice = 2 * position
    return 0 * position + 1, np.sin(position), np.cos(position), np.sin(twice), np.cos(twice)


@compiled_in_place
def holding_uncertainty(covariance: Floats, gravity: Floats, joint: int, position: float) -> float:
    """The standard deviation, in N m, of the torque that holds one joint in a pose.

    Args:
        covariance: That of a `BodyChange`.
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
    """1 in a pose whose gravity torque the data settles, falling to 0 beyond."""
    share = (_FADE_TO - uncertainty / change.supported[joint]) / (_FADE_TO - _FADE_FROM)
    return float(min(max(share, 0.0), 1.0))


@compiled_in_place
def inertial_share(change: BodyChange, velocity: Floats, acceleration: Floats) -> float:
    """What slows a motion's inertial torque to that of one within reach of the data."""
    excess = 1.0
    for joint in range(len(velocity)):
        excess = max(excess, (velocity[joint] / change.speed[joint]) ** 2)
        excess = max(excess, abs(acceleration[joint]) / change.acceleration[joint])
    return 1 / excess
