"""A small executor that keeps one wait set and calls a node's callbacks directly.

This is the only module that uses rclpy's handles. It makes the same calls as rclpy's own
executors, neither of which suits a 1 kHz stream:

- SingleThreadedExecutor builds a new wait set and a task for each message, which takes several
  times as long as a control step.
- EventsExecutor queues an event for every message that arrives, even one that the subscription
  then drops. On a computer that cannot keep up, the queue grows without limit, and timers and
  requests such as `~/enable` wait behind it. It also ignores callback groups.
"""

import sys
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from threading import Event, Thread
from typing import Any

from rclpy.executors import await_or_execute
from rclpy.guard_condition import GuardCondition
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.service import Service

from localfit_ros.nodes.base.serving import ServingNode

# The seconds for which one thread may hold Python's GIL while another waits for it. With the
# default of 5 ms, a long request would delay each joint state by that much.
_SWITCH_INTERVAL = 0.0002
_NO_TIMEOUT = -1

_Request = Coroutine[None, None, None]


class Executor:
    """Runs a node's subscriptions, timers and services. It does not serve clients or actions.

    Args:
        node: The node whose callbacks to run.
        wake: A guard condition that another thread can trigger to make `spin_once` return.
        long: If true, run only the slow services in the callback group `node.long_services`. If
            false, run everything except those services.
    """

    def __init__(self, node: ServingNode, wake: GuardCondition, *, long: bool = False) -> None:
        self._node, self._wake, self._long = node, wake, long
        self._suspended: list[_Request] = []  # Requests awaiting another thread, oldest first.
        self._build_wait_set()

    def spin_once(self) -> None:
        """Block until a subscription, timer or service is ready, and then run the ready callbacks.

        Each callback runs only once, so that a busy topic cannot starve the others.
        """
        wait_set = self._wait_set
        wait_set.clear_entities()
        wait_set.add_guard_condition(self._wake.handle)
        for add, handle in self._handles:
            add(handle)
        wait_set.wait(_NO_TIMEOUT)

        for pointer in wait_set.get_ready_entities("subscription"):
            subscription = self._by_pointer[pointer]
            if taken := subscription.handle.take_message(subscription.msg_type, False):
                subscription.callback(taken[0])
        for pointer in wait_set.get_ready_entities("timer"):
            timer = self._by_pointer[pointer]
            timer.handle.call_timer()
            timer.callback()
        if (services := wait_set.get_ready_entities("service")) or self._suspended:
            requests = (_answer(self._by_pointer[pointer]) for pointer in services)
            self._suspended.extend(request for request in requests if not _advance(request))
            while self._suspended and _advance(self._suspended[0]):
                del self._suspended[0]
            if self._entities() != self._waited_for:  # A request may have added a subscription.
                self._build_wait_set()

    def _entities(self) -> tuple[list[Any], ...]:
        """Return the subscriptions, timers and services that this executor should serve."""
        node, long = self._node, self._long
        services = [s for s in node.services if (s.callback_group is node.long_services) == long]
        return ([], [], services) if long else ([*node.subscriptions], [*node.timers], services)

    def _build_wait_set(self) -> None:
        subscriptions, timers, services = self._waited_for = self._entities()
        self._wait_set = wait_set = rclpy_implementation.WaitSet(
            len(subscriptions), 1, len(timers), 0, len(services), 0, self._node.context.handle
        )
        self._handles = [
            *((wait_set.add_subscription, one.handle) for one in subscriptions),
            *((wait_set.add_timer, one.handle) for one in timers),
            *((wait_set.add_service, one.handle) for one in services),
        ]
        self._by_pointer = {one.handle.pointer: one for kind in self._waited_for for one in kind}


async def _answer(service: Service) -> None:
    """Take one request from a service's queue, call its callback and send the response."""
    request, header = service.handle.service_take_request(service.srv_type.Request)
    if header is not None:
        response = await await_or_execute(service.callback, request, service.srv_type.Response())
        service.send_response(response, header)


def _advance(request: _Request) -> bool:
    """Resume the coroutine that handles a service request, and return whether it has finished.

    False means that the coroutine is awaiting another thread, and must be resumed again later.
    """
    try:
        request.send(None)
    except StopIteration:
        return True
    return False


@contextmanager
def serving_long_requests(node: ServingNode) -> Iterator[None]:
    """Run the node's slow services in a second thread until the `with` block ends.

    The slow services are those in the callback group `node.long_services`. Their requests are also
    deserialised in the second thread, because merely unpacking a long trajectory would delay the
    main thread's handling of joint states.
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
