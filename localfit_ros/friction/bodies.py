"""What identification changed in the URDF's bodies, and how far from the data that holds."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled_in_place
from localfit_ros.robot.regressor import MOMENTS, PARAMETERS
from localfit_ros.urdf import driver_of, moving_joints

# The uncertainty of gravity torque, over `supported`, at which the change starts and ends fading.
_FADE_FROM, _FADE_TO = 1.05, 1.3


class BodyChange(NamedTuple):
    """Identified less URDF parameters, for B bodies and J joints."""

    parameters: Floats  # (B, PARAMETERS)
    applied: Floats  # (J,): 1 for a joint whose correction has the change, and otherwise 0.
    covariance: Floats  # (B MOMENTS, B MOMENTS): of the parameters that gravity depends on.
    supported: Floats  # (J,): the uncertainty of gravity torque that goes with the fitted poses.
    speed: Floats  # (J,): inertial torque grows no further beyond this,
    acceleration: Floats  # or this.

    @classmethod
    def none(cls, urdf: str | None, joints: Sequence[str]) -> "BodyChange":
        """The URDF as it is. Without one there are no bodies."""
        known = moving_joints(urdf)
        count = sum(driver_of(name, known, joints)[0] in joints for name in known)
        covariance, ones = np.zeros((count * MOMENTS, count * MOMENTS)), np.ones(len(joints))
        return cls(np.zeros((count, PARAMETERS)), 0 * ones, covariance, ones, ones, ones)

    def check(self, urdf: str | None, joints: Sequence[str]) -> None:
        """Raise ValueError unless compiled code, which checks no index, can read this safely."""
        for array, empty in zip(self, BodyChange.none(urdf, joints), strict=True):
            if (array.shape, array.dtype) != (empty.shape, empty.dtype):
                raise ValueError("the bodies have the wrong shape or type")
            if not np.isfinite(array).all():
                raise ValueError("the bodies are not finite")

    def unchanged(self) -> "BodyChange":
        """No change, with the same knowledge of where the data is."""
        return self._replace(parameters=0 * self.parameters, applied=0 * self.applied)


@compiled_in_place
def gravity_uncertainty(covariance: Floats, gravity: Floats) -> float:
    """The standard deviation of one joint's gravity torque, from its (B, MOMENTS) regressor."""
    row, variance = gravity.reshape(-1), 0.0
    for i in range(len(row)):
        if row[i] != 0:
            shared = covariance[i, i] * row[i] / 2
            for k in range(i + 1, len(row)):
                shared += covariance[i, k] * row[k]
            variance += 2 * row[i] * shared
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
