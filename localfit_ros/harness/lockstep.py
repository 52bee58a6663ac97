"""Publishing joint states one at a time, and waiting for the nodes' output after each one."""

from typing import TypeAlias

from rclpy.subscription import Subscription
from sensor_msgs.msg import JointState

from localfit_ros.errors import LocalfitError
from localfit_ros.harness.graph import Graph
from localfit_ros.msg import Familiarity, FrictionCorrection

Answer: TypeAlias = FrictionCorrection | Familiarity
OUTPUTS = {
    "friction_correction": (FrictionCorrection, "friction_correction/correction"),
    "distance_gate": (Familiarity, "distance_gate/familiarity"),
}

_REFERENCE = "friction_correction/reference"
_RESEND_AFTER, _RESENDS = 0.5, 40  # Seconds to wait for an answer, and how many times to try.


class LockStep:
    """Publishes each joint state only after the nodes under test have responded to the last one.

    No state is skipped, so the nodes' output does not depend on the computer's speed. `nodes` can
    name "friction_correction", "distance_gate" or both.
    """

    def __init__(self, graph: Graph, *nodes: str) -> None:
        self._graph, self._nodes = graph, nodes
        self._last: JointState | None = None
        self._answers: dict[str, Answer] = {}
        self.publisher = graph.node.create_publisher(JointState, "joint_states", 10)
        self._references = graph.node.create_publisher(JointState, _REFERENCE, 10)
        inputs = [self._subscribe(name) for name in nodes]
        graph.wait(
            lambda: (
                self.publisher.get_subscription_count() >= len(nodes)
                and self._references.get_subscription_count() >= ("friction_correction" in nodes)
                and all(one.get_publisher_count() for one in inputs)
            ),
            " and ".join(nodes),
        )

    def send(self, state: JointState, reference: JointState | None = None) -> list[Answer]:
        """Publish a joint state, and return the message that each node publishes in response.

        `reference` is the desired joint state, which is published first if it is given. The
        messages are in the order in which the nodes were named.
        """
        if reference is not None:
            self._references.publish(reference)
        self._last, self._answers = state, {}
        # A best-effort message can be lost. A repeat has the same stamp, so it is harmless.
        for _ in range(_RESENDS):
            self.publisher.publish(state)
            if self._graph.spin(lambda: len(self._answers) == len(self._nodes), _RESEND_AFTER):
                return [self._answers[name] for name in self._nodes]
        silent = [name for name in self._nodes if name not in self._answers]
        raise LocalfitError(f"{' and '.join(silent)} did not answer a joint state.")

    def _subscribe(self, name: str) -> Subscription:
        def take(message: Answer) -> None:
            if self._last and message.header.stamp == self._last.header.stamp:
                self._answers.setdefault(name, message)

        return self._graph.node.create_subscription(*OUTPUTS[name], take, 100)
