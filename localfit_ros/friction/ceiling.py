"""The most torque that a correction may ever have, from the URDF's effort limits."""

from collections.abc import Sequence

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.urdf import moving_joints

_SHARE_OF_MOTOR = 0.5
_OVERLOAD = 1.5  # A motor may pass its rated limit by this much.


def torque_ceiling(
    urdf: str | None, joints: Sequence[str], effort: Floats
) -> tuple[Floats, list[float]]:
    """Half of each joint's effort limit, and the limits that were ignored as placeholders.

    A limit that the (n, J) logged `effort` is often far above is a placeholder, on every joint
    that has it.
    """
    if urdf is None:
        return np.full(len(joints), np.inf), []
    described = moving_joints(urdf)
    limits = np.array([described[name].effort for name in joints])
    exceeded = (abs(effort) > _OVERLOAD * limits).sum(axis=0) > 0.05 * np.isfinite(effort).sum(
        axis=0
    )
    placeholders = np.unique(limits[exceeded])
    ceiling = np.where(np.isin(limits, placeholders), np.inf, _SHARE_OF_MOTOR * limits)
    return ceiling, placeholders.tolist()
