"""Services whose every request gets an answer."""

import asyncio
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from inspect import iscoroutinefunction
from typing import Any, TypeVar

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.guard_condition import GuardCondition
from rclpy.node import Node
from rclpy.qos import QoSProfile

from localfit_ros.errors import InputError, LocalfitError
from localfit_ros.msg import Status
from localfit_ros.nodes.base.endpoints import Service

Handler = Callable[[Any, Any], Any]
_Result = TypeVar("_Result")


class ServingNode(Node):
    """While `fault` is set, it is the answer to every request."""

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, **options)
        self.fault = self._bad_parameters = ""
        self.long_services = MutuallyExclusiveCallbackGroup()
        self.waiting_services = MutuallyExclusiveCallbackGroup()
        self.wake = GuardCondition(None, None, self.context)  # Of the main executor.
        self._worker = ThreadPoolExecutor(1, "service")

    def serve(
        self, service: Service, handler: Handler, *, clears_fault: bool = False, long: bool = False
    ) -> None:
        """Offer a service. The handler fills the response in, or raises.

        A handler that awaits `run_in_thread` is async. A `long` one runs in another thread.
        """

        def answer(request: Any, response: Any) -> Any:
            try:
                self._raise_fault(clears_fault)
                handler(request, response)
            except Exception as error:
                return self._refused(response, service.name, error)
            return _succeeded(response)

        async def answer_async(request: Any, response: Any) -> Any:
            try:
                self._raise_fault(clears_fault)
                await handler(request, response)
            except Exception as error:
                return self._refused(response, service.name, error)
            return _succeeded(response)

        options: dict[str, Any] = {"qos_profile": QoSProfile(depth=100)}
        waits = iscoroutinefunction(handler)
        if waits or long:
            options["callback_group"] = self.waiting_services if waits else self.long_services
        callback = answer_async if waits else answer
        self.create_service(service.kind, service.name, callback, **options)

    async def run_in_thread(self, work: Callable[[], _Result]) -> _Result:
        """Do long work in another thread, so that the node's stream goes on."""
        job = self._worker.submit(work)
        job.add_done_callback(lambda _: self.wake.trigger())
        while not job.done():
            await asyncio.sleep(0)  # Only yields, to whoever runs this coroutine.
        return job.result()

    def _raise_fault(self, clears_fault: bool) -> None:
        if fault := self._bad_parameters if clears_fault else self.fault:
            raise LocalfitError(fault)

    def _refused(self, response: Any, name: str, error: Exception) -> Any:
        """Turn whatever went wrong into the response's status."""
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
        return response


def _succeeded(response: Any) -> Any:
    if hasattr(response, "success"):
        response.success = True
    return response
