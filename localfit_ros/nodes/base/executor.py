"""Waits for a node's messages, timers and requests, and calls back.

For every message, rclpy's executors build two wait sets and a task, which takes longer than a
control step does. This one keeps its wait set, and calls back directly.
"""

import sys
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from inspect import iscoroutine
from threading import Event, Thread
from typing import Any

from rclpy.guard_condition import GuardCondition
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.service import Service

from localfit_ros.nodes.base.serving import ServingNode

_SWITCH_INTERVAL = 0.0002  # Seconds. With Python's 5 ms, each call into ROS would wait that long.
_FOREVER = -1


class Executor:
    """Runs either a node's long services, or all its other callbacks."""

    def __init__(self, node: ServingNode, wake: GuardCondition, *, long: bool = False) -> None:
        self._node, self._wake, self._long = node, wake, long
        # The one request that awaits another thread. Others of its kind stay in their queues.
        self._awaiting: tuple[Service, Any, Coroutine[None, None, Any]] | None = None
        self._gather()

    def spin_once(self) -> None:
        """Wait, and then serve each ready entity once, in the order in which they were made."""
        waits = self._wait_set
        waits.clear_entities()
        waits.add_guard_condition(self._wake.handle)
        for add, handle in self._handles:
            add(handle)
        waits.wait(_FOREVER)

        for pointer in waits.get_ready_entities("subscription"):
            subscription = self._by_pointer[pointer]
            if taken := subscription.handle.take_message(subscription.msg_type, False):
                subscription.callback(taken[0])
        for pointer in waits.get_ready_entities("timer"):
            timer = self._by_pointer[pointer]
            timer.handle.call_timer()
            timer.callback()
        if self._awaiting:
            self._resume(*self._awaiting)
        if requests := waits.get_ready_entities("service"):
            for service in [self._by_pointer[pointer] for pointer in requests]:
                self._serve(service)
            if self._entities() != self._gathered:  # A parameter or a reload may subscribe.
                self._gather()

    def _serve(self, service: Service) -> None:
        if self._is_held_back(service):
            return
        request, header = service.handle.service_take_request(service.srv_type.Request)
        if header is None:
            return
        response = service.callback(request, service.srv_type.Response())
        if iscoroutine(response):
            self._resume(service, header, response)
        else:
            service.send_response(response, header)

    def _resume(self, service: Service, header: Any, handler: Coroutine[None, None, Any]) -> None:
        was_awaiting = self._awaiting is not None
        try:
            handler.send(None)
            self._awaiting = service, header, handler
        except StopIteration as finished:
            self._awaiting = None
            service.send_response(finished.value, header)
        if was_awaiting != (self._awaiting is not None):
            self._gather()

    def _is_held_back(self, service: Service) -> bool:
        return bool(self._awaiting) and service.callback_group is self._node.waiting_services

    def _entities(self) -> tuple[list[Any], ...]:
        return list(self._node.subscriptions), list(self._node.timers), list(self._node.services)

    def _gather(self) -> None:
        subscriptions, timers, services = self._gathered = self._entities()
        if self._long:
            subscriptions, timers = [], []
        services = [
            service
            for service in services
            if (service.callback_group is self._node.long_services) == self._long
            and not self._is_held_back(service)
        ]
        self._wait_set = waits = rclpy_implementation.WaitSet(
            len(subscriptions), 1, len(timers), 0, len(services), 0, self._node.context.handle
        )
        self._handles = [
            *((waits.add_subscription, one.handle) for one in subscriptions),
            *((waits.add_timer, one.handle) for one in timers),
            *((waits.add_service, one.handle) for one in services),
        ]
        self._by_pointer = {one.handle.pointer: one for kind in self._gathered for one in kind}


@contextmanager
def serving_long_requests(node: ServingNode) -> Iterator[None]:
    """Answer the node's long services in a thread, until the block ends.

    Merely unpacking a large request takes longer than the stream may wait.
    """
    wake, stopping = GuardCondition(None, None, node.context), Event()

    def spin() -> None:
        executor = Executor(node, wake, long=True)
        while not stopping.is_set():
            executor.spin_once()

    sys.setswitchinterval(_SWITCH_INTERVAL)
    thread = Thread(target=spin, name="long services")
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        wake.trigger()
        thread.join()
