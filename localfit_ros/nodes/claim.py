"""Of two nodes that would correct the same joints on one topic, only the earlier may stay."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import JointState

from localfit_ros.nodes.base.endpoints import InputTopic, OutputTopic
from localfit_ros.nodes.base.node import LATCHED, LocalfitNode
from localfit_ros.nodes.messages import to_time

_EVERY_NODE = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Claim:
    """A latched message with the node's joints, and the time at which it first had a model.

    It arrives however slow discovery is, and dies with its node. The graph does neither.
    """

    def __init__(self, node: LocalfitNode[Any], output: str, on_lost: Callable[[], None]) -> None:
        self._ours, self._on_lost = JointState(), on_lost
        self._ours.header.stamp = to_time(time.time_ns())
        self._publisher = node.advertise(OutputTopic(f"{output}/_claim", JointState), LATCHED)
        node.listen(InputTopic(f"{output}/_claim", JointState), self._on_claim, _EVERY_NODE)

    def make(self, joints: Sequence[str]) -> None:
        """Claim these joints, in place of any earlier ones."""
        self._ours.name = list(joints)
        self._publisher.publish(self._ours)

    def _on_claim(self, theirs: JointState) -> None:
        if _since(theirs) < _since(self._ours) and set(theirs.name) & set(self._ours.name):
            self._on_lost()


def _since(claim: JointState) -> tuple[int, int]:
    return claim.header.stamp.sec, claim.header.stamp.nanosec
