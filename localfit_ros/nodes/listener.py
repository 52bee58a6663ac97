"""For a controller that adds the friction correction to its own torque."""

import time
from collections.abc import Sequence

import numpy as np
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from localfit_ros.arrays import Floats
from localfit_ros.msg import FrictionCorrection


class CorrectionListener:
    """The latest correction, in the controller's joint order, or zero once it has expired."""

    def __init__(
        self,
        node: Node,
        joints: Sequence[str],
        topic: str = "friction_correction/correction",
        unit: str = "N m",
    ) -> None:
        self._node, self._joints, self._unit = node, list(joints), unit
        self._effort = np.zeros(len(joints))
        self._expiry = -np.inf
        latest = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        node.create_subscription(FrictionCorrection, topic, self._take, latest)

    def correction(self) -> Floats:
        """The torque to add now. Joints that the model does not know get zero."""
        # The steady clock, because a correction must expire even if /clock stops.
        fresh = time.monotonic() < self._expiry
        return self._effort.copy() if fresh else np.zeros(len(self._joints))

    def _take(self, message: FrictionCorrection) -> None:
        by_name = dict(zip(message.name, message.effort, strict=False))
        effort = np.array([by_name.get(joint, 0.0) for joint in self._joints])
        if message.unit != self._unit or not np.isfinite(effort).all():
            self._expiry = -np.inf
            self._node.get_logger().warning(
                f"Dropped a correction of {effort} {message.unit}: it must be finite and in "
                f"{self._unit}.",
                throttle_duration_sec=5.0,
            )
            return
        self._effort = effort
        self._expiry = time.monotonic() + message.valid_for.sec + message.valid_for.nanosec * 1e-9
