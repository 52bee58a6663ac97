"""The most torque that a correction may ever have, from the URDF's effort limits."""

from collections.abc import Sequence

import numpy as np

from localfit_ros.arrays import Flags, Floats
from localfit_ros.urdf import moving_joints

SHARE_OF_MOTOR = 0.5
RISE_TIME = 0.02  # Seconds from zero to the clamp. Friction reverses about this fast.

_OVERLOAD = 1.5  # A motor may pass its rated limit by this much.
_OFTEN = 0.05


def torque_ceiling(
    urdf: str | None, joints: Sequence[str], model_torque: Floats
) -> tuple[Floats, list[float]]:
    """Half of each joint's effort limit, and the limits that were ignored as placeholders.

    A limit that the URDF's own (n, J) `model_torque` is often far above cannot be meant, on any
    joint that has it. Logged effort is no such proof, as it may be in another unit.
    """
    if urdf is None:
        return np.full(len(joints), np.inf), []
    described = moving_joints(urdf)
    limits = np.array([described[name].effort for name in joints])
    placeholders = np.unique(limits[overloaded(model_torque, limits)])
    ceiling = np.where(np.isin(limits, placeholders), np.inf, SHARE_OF_MOTOR * limits)
    return ceiling, placeholders.tolist()


def overloaded(torque: Floats, limits: Floats) -> Flags:
    """The joints whose (n, J) torque is often far above their limit. NaN does not count."""
    beyond = (abs(torque) > _OVERLOAD * limits).sum(axis=0)
    return np.asarray(beyond > _OFTEN * np.isfinite(torque).sum(axis=0))
