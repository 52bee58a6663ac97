"""A log's own motion, as the reference that a controller would have published."""

from collections.abc import Iterable, Iterator

import numpy as np

from localfit_ros.friction.fitting.motion import recover_motion
from localfit_ros.logs import JointLog, JointMessage


def with_references(
    messages: Iterable[JointMessage], log: JointLog
) -> Iterator[tuple[JointMessage, JointMessage | None]]:
    """Each of the messages that `log` was made of, with its reference if it has one.

    The reference has the speed that `predict` takes, and any model torque as its effort.
    """
    velocity = recover_motion(log, prefer_reference=True).velocity
    rows, nothing = np.flatnonzero(log.valid).tolist()[::-1], np.empty(0)

    def reference(message: JointMessage) -> JointMessage | None:
        if set(log.joints).isdisjoint(message.names):
            return message._replace(effort=nothing)  # Another publisher's joints.
        if not rows or log.time[rows[-1]] not in (message.stamp, message.received):
            return None
        row = rows.pop()
        return message._replace(
            names=log.joints,
            position=log.position[row],
            velocity=velocity[row],
            effort=log.model_effort[row],
        )

    return ((message, reference(message)) for message in messages)
