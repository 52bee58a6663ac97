"""The identified differences between a real arm and its URDF, and where they can be trusted.

The differences are errors in each body's inertial parameters, a tilt of the base, and the torque of
any spring or cable. Their torque is reduced in poses and motions far from the training data.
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

# The identified torque fades out as its uncertainty in a pose grows between these two multiples of
# `BodyChange.supported`, so that masses which the data does not determine give no torque.
_FADE_FROM, _FADE_TO = 1.05, 1.3


class BodyChange(NamedTuple):
    """The difference between the identified arm and its URDF, for B bodies and J joints.

    Identification fits link masses and inertias, a tilt of the base, and spring torques to recorded
    logs. A body is a moving link with everything that is rigidly attached to it.
    """

    parameters: Floats  # (B, PARAMETERS): the change in each body's inertial parameters.
    applied: Floats  # (J,): 1 for a joint that uses the identified masses, and otherwise 0.
    tilt: Floats  # (2,): the x and y of the true up direction, in the URDF's root frame.
    springs: Floats  # (J, SPRING_TERMS): the coefficients of each joint's spring torque.
    covariance: Floats  # Of the B * MOMENTS parameters that gravity depends on, and of `springs`.
    supported: Floats  # (J,): the largest gravity torque uncertainty in a training pose, in N m.
    speed: Floats  # (J,): inertial torque grows no further beyond this speed, in rad/s,
    acceleration: Floats  # (J,): or beyond this acceleration, in rad/s².

    @classmethod
    def none(cls, urdf: str | None, joints: Sequence[str]) -> "BodyChange":
        """Return a `BodyChange` in which the arm with these joints does not differ from its URDF.

        If `urdf` is None, the arrays that have a row for each body are empty.
        """
        known = moving_joints(urdf)
        count = sum(driver_of(name, known, joints)[0] in joints for name in known)
        parameters, ones = np.zeros((count, PARAMETERS)), np.ones(len(joints))
        springs = np.zeros((len(joints), len(SPRING_TERMS)))
        covariance = np.zeros((count * MOMENTS + springs.size,) * 2)
        return cls(parameters, 0 * ones, np.zeros(2), springs, covariance, ones, ones, ones)

    def check(self, urdf: str | None, joints: Sequence[str]) -> None:
        """Raise ValueError unless the arrays are finite, and their shapes and types suit this arm.

        `urdf` and `joints` determine the numbers of bodies and joints. The arrays are passed to
        compiled code, which does not check indices, so a wrong shape would make it read out of
        bounds.
        """
        for array, empty in zip(self, BodyChange.none(urdf, joints), strict=True):
            if (array.shape, array.dtype) != (empty.shape, empty.dtype):
                raise ValueError("the bodies have the wrong shape or type")
            if not np.isfinite(array).all():
                raise ValueError("the bodies are not finite")

    def changes_gravity(self) -> bool:
        """Return whether an identified mass error, spring or base tilt adds torque at rest."""
        return bool(self.applied.any() or self.springs.any() or self.tilt.any())

    def with_urdf_masses(self) -> "BodyChange":
        """Return a copy that drops the identified mass errors, and keeps base tilt and springs."""
        return self._replace(parameters=0 * self.parameters, applied=0 * self.applied)

    def unchanged(self) -> "BodyChange":
        """Return a copy with no mass errors, base tilt or springs, so that it adds no torque.

        The copy keeps the uncertainty data, which tells how far a pose is from the training data.
        """
        return self.with_urdf_masses()._replace(tilt=0 * self.tilt, springs=0 * self.springs)


@compiled
def spring_terms(position: Any) -> tuple[Any, ...]:
    """Return the Fourier basis that models the torque of a spring or cable on a joint.

    The terms are 1, sin q, cos q, sin 2q and cos 2q, where q is `position` in rad or m. `position`
    may be a number or an array.
    """
    twice = 2 * position
    return 0 * position + 1, np.sin(position), np.cos(position), np.sin(twice), np.cos(twice)


@compiled_in_place
def holding_uncertainty(covariance: Floats, gravity: Floats, joint: int, position: float) -> float:
    """Return the standard deviation, in N m, of one joint's identified gravity and spring torque.

    Args:
        covariance: The covariance of the identified masses, first moments and spring coefficients,
            from `BodyChange.covariance`.
        gravity: The joint's gravity torque in the current pose, per unit of each body's mass and
            first moments. Its shape is (bodies, MOMENTS).
        joint: The joint's index.
        position: The joint's position, in rad or m.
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
    """Return the share, from 0 to 1, of a joint's identified mass and spring torque to apply.

    `uncertainty` is the standard deviation of that torque in the current pose, in N m. The share is
    1 while the uncertainty is no larger than it was in the training poses, which `change` records.
    As the uncertainty grows beyond that, the share falls to 0.
    """
    share = (_FADE_TO - uncertainty / change.supported[joint]) / (_FADE_TO - _FADE_FROM)
    return float(min(max(share, 0.0), 1.0))


@compiled_in_place
def inertial_share(change: BodyChange, velocity: Floats, acceleration: Floats) -> float:
    """Return a factor, at most 1, that scales down the identified correction to inertial torque.

    The factor is below 1 if any joint exceeds the speed or acceleration limit in `change`, so that
    the torque stops growing far beyond the training data. `velocity` and `acceleration` have a
    value for each joint, in rad/s and rad/s².
    """
    excess = 1.0
    for joint in range(len(velocity)):
        excess = max(excess, (velocity[joint] / change.speed[joint]) ** 2)
        excess = max(excess, abs(acceleration[joint]) / change.acceleration[joint])
    return 1 / excess
