"""A subscriber for Python controllers that add the friction correction to their own torque."""

import time
from collections.abc import Sequence

import numpy as np
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from localfit_ros.arrays import Floats
from localfit_ros.friction.control.crossfade import crossfade_all, new_crossfades
from localfit_ros.msg import FrictionCorrection
from localfit_ros.nodes.messages import seconds

_LONGEST_CYCLE = 0.05  # Seconds. A longer gap between calls counts as a pause of the control loop.


class CorrectionListener:
    """Subscribes to the friction node's torque, and returns it in the controller's joint order.

    When the latest message expires, the friction torque drops to zero at once. The holding torque,
    which is the part that carries the arm's weight, fades out over `fade_time` seconds, and fades
    in again when messages resume. If several nodes publish, only one is used at a time.

    Args:
        node: The controller's node, which must be spinning.
        joints: The controller's joints, in its order.
        topic: The topic of the FrictionCorrection messages.
        unit: The unit of the controller's torque. A message in another unit is dropped.
        fade_time: The seconds in which holding torque fades out or in.
    """

    def __init__(
        self,
        node: Node,
        joints: Sequence[str],
        topic: str = "friction_correction/correction",
        unit: str = "N m",
        fade_time: float = 1.0,
    ) -> None:
        self._node, self._joints, self._unit = node, list(joints), unit
        self._effort: Floats = np.zeros(len(joints))
        self._holding: Floats = np.zeros(len(joints))
        self._fades, self._fade_time = new_crossfades(len(joints)), float(fade_time)
        self._expiry, self._last_call = -np.inf, time.monotonic()
        self._sender, self._has_heard = 0, False
        self.correction()  # Compiles now, and not in the control loop.
        latest = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        node.create_subscription(FrictionCorrection, topic, self._take, latest)

    def correction(self) -> Floats:
        """Return the torque that the controller should add to each joint in this control cycle.

        The shape is (joints,), in the controller's joint order and torque unit. A joint that the
        friction model does not include gets zero.
        """
        # The steady clock, because a correction must expire even if /clock stops.
        now = time.monotonic()
        # Limit the time step, so that a paused control loop resumes from its previous torque.
        elapsed, self._last_call = min(now - self._last_call, _LONGEST_CYCLE), now
        share = float(now < self._expiry)
        holding = crossfade_all(self._fades, share * self._holding, share, elapsed, self._fade_time)
        return holding + share * (self._effort - self._holding)

    def _take(self, message: FrictionCorrection) -> None:
        if message.sender != self._sender and time.monotonic() < self._expiry:
            return  # This is a duplicate friction node, which exits once it detects the first.
        self._sender = message.sender
        effort = self._in_order(message, message.effort)
        holding = self._in_order(message, message.holding or [0.0] * len(message.name))
        if message.unit != self._unit or not np.isfinite(effort + holding).all():
            self._expiry = -np.inf
            self._node.get_logger().warning(
                f"Dropped a correction of {list(message.effort)} {message.unit}: it must have one "
                f"finite number for each name, in {self._unit}.",
                throttle_duration_sec=5.0,
            )
            return
        # A node that has stopped, or has lost its input, makes the correction expire at once.
        states = set(message.state)
        ended = states == {message.STALE} or (states == {message.DISABLED} and not effort.any())
        if not self._has_heard:  # Skip the first fade-in: nothing else may be holding the arm up.
            self._fades["torque"], self._has_heard = holding, True
        self._effort, self._holding = effort, holding
        self._expiry = -np.inf if ended else time.monotonic() + seconds(message.valid_for)

    def _in_order(self, message: FrictionCorrection, values: Sequence[float]) -> Floats:
        if len(values) != len(message.name):
            return np.full(len(self._joints), np.nan)
        by_name = dict(zip(message.name, values, strict=True))
        return np.array([by_name.get(joint, 0.0) for joint in self._joints])
