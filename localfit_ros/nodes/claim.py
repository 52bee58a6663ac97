"""Detecting two friction nodes that publish torque for the same joints on the same topic.

The node that started later is told to exit.
"""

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
    """Detects an older friction node that publishes torque for any of this node's joints.

    Each node periodically announces its joints and its age, which is how long it has been
    correcting. Ages are compared instead of start times, because two hosts' clocks may disagree. A
    delayed announcement only understates its sender's age, so the older node never exits.

    Args:
        node: The friction node that makes the announcements.
        output: The node's torque topic. The announcements use the topic `<output>/_claim`.
        on_lost: Called when an older node announces any of the same joints.
    """

    def __init__(self, node: LocalfitNode[Any], output: str, on_lost: Callable[[], None]) -> None:
        self._joints: list[str] = []
        self._since, self._on_lost = time.monotonic(), on_lost
        self._publisher = node.advertise(OutputTopic(f"{output}/_claim", JointState), _EVERY_NODE)
        node.listen(InputTopic(f"{output}/_claim", JointState), self._on_claim, _EVERY_NODE)
        node.every(_PERIOD, self._publish)

    def make(self, joints: Sequence[str]) -> None:
        """Start announcing that this node corrects `joints`, in place of any earlier joints.

        The first call blocks until another node's announcement has had time to arrive. If discovery
        takes longer than that, both nodes publish torque for a moment, and the controllers ignore
        the newer node.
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
