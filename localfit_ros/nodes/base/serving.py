"""A base node whose services always send a response, even if their handler raises an exception."""

import asyncio
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.executors import await_or_execute
from rclpy.guard_condition import GuardCondition
from rclpy.node import Node
from rclpy.qos import QoSProfile

from localfit_ros.errors import InputError, LocalfitError
from localfit_ros.msg import Status
from localfit_ros.nodes.base.endpoints import Service

Handler = Callable[[Any, Any], Any]
_Result = TypeVar("_Result")
_REQUESTS = QoSProfile(depth=100)


class ServingNode(Node):
    """A node whose services report an exception in their response, instead of crashing the node.

    Attributes:
        fault: Why the node cannot work, or an empty string. While there is a fault, services refuse
            requests with this text.
        long_services: The callback group of the slow services, which run in a second thread.
        wake: A guard condition that makes the main thread's executor resume the service handlers
            that are awaiting a worker thread.
    """

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, **options)
        self.fault = self._bad_parameters = ""
        self.long_services = MutuallyExclusiveCallbackGroup()
        self.wake = GuardCondition(None, None, self.context)
        self._worker = ThreadPoolExecutor(1, "service")

    def serve(
        self, service: Service, handler: Handler, *, clears_fault: bool = False, long: bool = False
    ) -> None:
        """Create a ROS service that reports its handler's exceptions in the response.

        Args:
            service: The service's name and type.
            handler: Takes the request and the response, and fills in the response or raises. The
                handler may be async, in order to await `run_in_thread`.
            clears_fault: Call the handler even while `self.fault` marks the node as unable to work,
                as a reload service needs. An invalid parameter still blocks the handler.
            long: Call the handler in a second thread, so that it does not delay subscriptions.
        """

        async def answer(request: Any, response: Any) -> Any:
            try:
                if fault := self._bad_parameters if clears_fault else self.fault:
                    raise LocalfitError(fault)
                await await_or_execute(handler, request, response)
                if hasattr(response, "success"):
                    response.success = True
            except Exception as error:
                self._refuse(response, service.name, error)
            return response

        options = {"qos_profile": _REQUESTS, "callback_group": self.long_services if long else None}
        self.create_service(service.kind, service.name, answer, **options)

    async def run_in_thread(self, work: Callable[[], _Result]) -> _Result:
        """Call `work` in a worker thread and return its result, while the node keeps spinning."""
        job = self._worker.submit(work)
        job.add_done_callback(lambda _: self.wake.trigger())
        while not job.done():
            await asyncio.sleep(0)  # This only yields to the executor, and needs no event loop.
        return job.result()

    def _refuse(self, response: Any, name: str, error: Exception) -> None:
        """Log an error from the service `name`, and describe it in the response."""
        message = str(error)
        if isinstance(error, LocalfitError):
            self.get_logger().warning(f"Refused {name}: {message}", throttle_duration_sec=1.0)
        else:
            message = f"Internal error: {error!r}"
            self.get_logger().error("".join(traceback.format_exception(error)))
        if hasattr(response, "status"):
            code = Status.BAD_REQUEST if isinstance(error, InputError) else Status.UNAVAILABLE
            response.status = Status(code=code, message=message)
        else:
            response.message = message
