"""Makes the newer of two nodes exit if both would correct the same joints on one topic."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState

from localfit_ros.nodes.base.endpoints import InputTopic, OutputTopic
from localfit_ros.nodes.base.node import LocalfitNode
from localfit_ros.nodes.messages import seconds, to_time

# Not reliable, as a reliable reader that joins late can wait seconds for the writer's heartbeat.
_EVERY_NODE = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
_PERIOD = 0.25  # Seconds between claims.
_LISTENING = 1.0  # Seconds that a new node gives discovery before it first publishes torque.


class Claim:
    """Repeatedly announces a node's joints, and for how long it has been correcting them.

    Ages are compared, and not dates, because two hosts need not agree on the time. A claim that
    arrives late only understates its node's age, so the older node never gives way.
    """

    def __init__(self, node: LocalfitNode[Any], output: str, on_lost: Callable[[], None]) -> None:
        self._joints: list[str] = []
        self._since, self._on_lost = time.monotonic(), on_lost
        self._publisher = node.advertise(OutputTopic(f"{output}/_claim", JointState), _EVERY_NODE)
        node.listen(InputTopic(f"{output}/_claim", JointState), self._on_claim, _EVERY_NODE)
        node.every(_PERIOD, self._publish)

    def make(self, joints: Sequence[str]) -> None:
        """Claim these joints, in place of any earlier ones.

        The first call waits until another node's claim has had time to arrive. If discovery is
        slower still, both nodes publish for a moment, and the controllers ignore the second.
        """
        if not self._joints:
            time.sleep(max(_LISTENING - self._age(), 0.0))
            self._since = time.monotonic()
        self._joints = list(joints)
        self._publish()

    def _age(self) -> float:
        return time.monotonic() - self._since

    def _publish(self) -> None:
        claim = JointState(name=self._joints)
        claim.header.stamp = to_time(int(1e9 * self._age()))
        self._publisher.publish(claim)

    def _on_claim(self, theirs: JointState) -> None:
        if seconds(theirs.header.stamp) > self._age() and set(theirs.name) & set(self._joints):
            self._on_lost()
