"""The upper bound on a friction correction's torque: half of each joint's URDF effort limit."""

from collections.abc import Sequence

import numpy as np

from localfit_ros.arrays import Flags, Floats
from localfit_ros.urdf import moving_joints

SHARE_OF_MOTOR = 0.5  # The share of the effort limit that a correction may use.
RISE_TIME = 0.02  # Seconds from zero to the torque limit. Friction reverses about this fast.
GLITCH_SHARE = 0.05  # The largest share of a log's rows that sensor glitches can explain.

_OVERLOAD = 1.5  # A motor may exceed its rated limit by this factor.


def highest_limit(
    urdf: str | None, joints: Sequence[str], model_torque: Floats
) -> tuple[Floats, list[float]]:
    """Return the most torque that a correction may ever use: half of each URDF effort limit.

    If the URDF's own rigid-body torque is often far above a joint's effort limit, that limit is
    taken to be a placeholder. It is then ignored on every joint that has the same limit. Logged
    effort is not used for this test, because it may be in another unit.

    Args:
        urdf: The URDF's text, or None.
        joints: The names of the J joints.
        model_torque: The URDF's rigid-body torque over the logged motion, in N m, shape (n, J).

    Returns:
        The bound for each joint in N m, and a list of the effort limits that were ignored. A bound
        is infinite if there is no URDF or the joint's effort limit was ignored.
    """
    if urdf is None:
        return np.full(len(joints), np.inf), []
    described = moving_joints(urdf)
    limits = np.array([described[name].effort for name in joints])
    placeholders = np.unique(limits[overloaded(model_torque, limits)])
    highest = np.where(np.isin(limits, placeholders), np.inf, SHARE_OF_MOTOR * limits)
    return highest, placeholders.tolist()


def overloaded(torque: Floats, limits: Floats) -> Flags:
    """Return, for each joint, whether its torque is often far above its effort limit.

    `torque` has shape (samples, J) and `limits` has shape (J,), both in N m. NaN is ignored.
    """
    beyond = (abs(torque) > _OVERLOAD * limits).sum(axis=0)
    return np.asarray(beyond > GLITCH_SHARE * np.isfinite(torque).sum(axis=0))
