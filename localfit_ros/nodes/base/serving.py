"""Services whose every request gets an answer."""

import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from inspect import iscoroutinefunction
from typing import Any, TypeVar

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.task import Future

from localfit_ros.errors import InputError, LocalfitError
from localfit_ros.msg import Status

Handler = Callable[[Any, Any], Any]
_Result = TypeVar("_Result")


class ServingNode(Node):
    """While `fault` is set, it is the answer to every request."""

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, **options)
        self.fault = self._bad_parameters = ""
        self.long_services = MutuallyExclusiveCallbackGroup()
        self._waiting_services = MutuallyExclusiveCallbackGroup()
        self._worker = ThreadPoolExecutor(1, "service")

    def serve(
        self,
        kind: Any,
        name: str,
        handler: Handler,
        *,
        mends_fault: bool = False,
        long: bool = False,
    ) -> None:
        """Offer a service. The handler fills the response in, or raises.

        One that waits for `aside` is async. A `long` one runs whole in another thread.
        """

        def answer(request: Any, response: Any) -> Any:
            with self._answering(name, response):
                self._raise_fault(mends_fault)
                handler(request, response)
            return response

        async def answer_in_time(request: Any, response: Any) -> Any:
            with self._answering(name, response):
                self._raise_fault(mends_fault)
                await handler(request, response)
            return response

        options: dict[str, Any] = {"qos_profile": QoSProfile(depth=100)}
        waits = iscoroutinefunction(handler)
        if waits or long:
            options["callback_group"] = self._waiting_services if waits else self.long_services
        self.create_service(kind, name, answer_in_time if waits else answer, **options)

    async def aside(self, work: Callable[[], _Result]) -> _Result:
        """Do long work in another thread, so that the node's stream goes on."""
        done = Future()
        job = self._worker.submit(work)
        job.add_done_callback(done.set_result)
        await done
        return job.result()

    def _raise_fault(self, mends_fault: bool) -> None:
        if fault := self._bad_parameters if mends_fault else self.fault:
            raise LocalfitError(fault)

    @contextmanager
    def _answering(self, name: str, response: Any) -> Iterator[None]:
        """Turn whatever goes wrong in the block into the response's status."""
        try:
            yield
        except Exception as error:
            self._refuse(response, name, error)
        else:
            if hasattr(response, "success"):
                response.success = True

    def _refuse(self, response: Any, name: str, error: Exception) -> None:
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
