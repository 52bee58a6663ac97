"""Two executors on one node, so that a long request never holds up the stream.

Merely unpacking a large request takes longer than the stream may wait, so all of it is done in
the second thread. rclpy's multi-threaded executor would slow every message down.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread
from typing import Any

from rclpy.executors import SingleThreadedExecutor

from localfit_ros.nodes.base.serving import ServingNode

_SWITCH_INTERVAL = 0.0002  # Seconds. With Python's 5 ms, each call into ROS would wait that long.


class _Executor(SingleThreadedExecutor):
    """Runs either a node's long services, or all its other callbacks."""

    def __init__(self, node: ServingNode, *, long_services: bool) -> None:
        super().__init__()
        self._node, self._long_services = node, long_services

    def get_nodes(self) -> list[ServingNode]:
        return [self._node]

    def can_execute(self, entity: Any) -> bool:
        is_long = entity.callback_group is self._node.long_services
        return is_long == self._long_services and bool(super().can_execute(entity))


def main_executor(node: ServingNode) -> SingleThreadedExecutor:
    """The executor of everything but the node's long services."""
    executor = _Executor(node, long_services=False)
    executor.add_node(node)
    return executor


@contextmanager
def serving_long_requests(node: ServingNode) -> Iterator[None]:
    """Answer the node's long services in a thread, until the block ends."""
    executor, stopping = _Executor(node, long_services=True), Event()

    def spin() -> None:
        while not stopping.is_set():
            executor.spin_once()

    sys.setswitchinterval(_SWITCH_INTERVAL)
    thread = Thread(target=spin, name="long services")
    thread.start()
    try:
        yield
    finally:
        executor.create_task(stopping.set)  # A task wakes the executor.
        thread.join()
