"""The maximum torque limit of a correction, which is half of the URDF's effort limit."""

from collections.abc import Sequence

import numpy as np

from localfit_ros.arrays import Flags, Floats
from localfit_ros.urdf import moving_joints

SHARE_OF_MOTOR = 0.5  # The share of the effort limit that a correction may use.
RISE_TIME = 0.02  # Seconds from zero to the torque limit. Friction reverses about this fast.

_OVERLOAD = 1.5  # A motor may exceed its rated limit by this factor.
_OFTEN = 0.05  # The share of rows above that which cannot be put down to spikes.


def highest_limit(
    urdf: str | None, joints: Sequence[str], model_torque: Floats
) -> tuple[Floats, list[float]]:
    """Return the (J,) maximum torque limits in N m, and the effort limits that were ignored.

    An effort limit is ignored as a placeholder, on every joint that has it, if the URDF's own
    (n, J) `model_torque` is often far above it. Logged effort is no such proof, because it may be
    in another unit. Where there is no URDF or the limit is ignored, the result is infinite.
    """
    if urdf is None:
        return np.full(len(joints), np.inf), []
    described = moving_joints(urdf)
    limits = np.array([described[name].effort for name in joints])
    placeholders = np.unique(limits[overloaded(model_torque, limits)])
    highest = np.where(np.isin(limits, placeholders), np.inf, SHARE_OF_MOTOR * limits)
    return highest, placeholders.tolist()


def overloaded(torque: Floats, limits: Floats) -> Flags:
    """Flag the joints whose (n, J) torque is often far above their limit, ignoring NaN."""
    beyond = (abs(torque) > _OVERLOAD * limits).sum(axis=0)
    return np.asarray(beyond > _OFTEN * np.isfinite(torque).sum(axis=0))
