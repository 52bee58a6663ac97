"""Blocking calls to other nodes, for programs such as `localfit calibrate` and the demo."""

import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import rclpy
from rcl_interfaces.srv import GetParameters, ListParameters, SetParameters
from rclpy.client import Client
from rclpy.exceptions import NameValidationException
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter, parameter_value_to_python
from rclpy.qos import QoSProfile
from rclpy.signals import SignalHandlerOptions
from rclpy.validate_namespace import validate_namespace

from localfit_ros.errors import InputError, LocalfitError

_DISCOVERY = 0.2  # Seconds for a server to discover a new client.
_Caller = TypeVar("_Caller", bound="Caller")


class Caller(AbstractContextManager[Any]):
    """A ROS client for scripts, whose methods block until a message or service reply arrives.

    The client owns a node in a separate rclpy context, and spins the node only while a method
    waits.

    Args:
        name: The node's name.
        namespace: The namespace in which topics and services are looked up.
        patience: Seconds to wait for a message, a service or a reply before raising an error.
    """

    def __init__(self, name: str, namespace: str, patience: float) -> None:
        self.namespace, self.patience = "/" + namespace.strip("/"), patience
        try:
            validate_namespace(self.namespace)
        except NameValidationException as error:
            raise InputError(f"{namespace!r} is not a valid namespace.") from error
        self._clients: dict[str, Client] = {}
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self.node = rclpy.create_node(
            name,
            namespace=self.namespace,
            context=self._context,
            enable_rosout=False,
            start_parameter_services=False,
        )
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)

    def __enter__(self: _Caller) -> _Caller:
        return self

    def __exit__(self, *_: object) -> None:
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.shutdown()

    def spin(self, done: Callable[[], object], timeout: float) -> bool:
        """Spin until `done()` is true, and return False if `timeout` seconds pass first."""
        deadline = time.monotonic() + timeout
        while not done():
            if (left := deadline - time.monotonic()) < 0:
                return False
            self._executor.spin_once(min(left, 0.05))
        return True

    def wait(self, done: Callable[[], object], what: str, timeout: float = 0.0) -> None:
        """Spin until `done()` is true, and raise LocalfitError after `timeout` seconds.

        `what` names the awaited event in the error message. A `timeout` of 0 means the default,
        `self.patience`.
        """
        if not self.spin(done, timeout := timeout or self.patience):
            raise LocalfitError(f"Timed out after {timeout:.0f} s of waiting for {what}.")

    def receive(
        self,
        kind: type,
        topic: str,
        qos: QoSProfile,
        what: str,
        wanted: Callable[[Any], Any] = bool,
    ) -> Any:
        """Subscribe to a topic, wait for one acceptable message, and return that message.

        Args:
            kind: The message class.
            topic: The topic's name.
            qos: The subscription's QoS profile.
            what: The words that follow the topic's name in the timeout error, such as "to arrive".
            wanted: Returns whether a message is acceptable. By default, every message is.
        """
        found: list[Any] = []
        subscription = self.node.create_subscription(kind, topic, found.append, qos)
        try:
            self.wait(lambda: found and wanted(found[-1]), f"{subscription.topic_name} {what}")
        finally:
            self.node.destroy_subscription(subscription)
        return found[-1]

    def client(self, kind: type, name: str) -> Client:
        """Return a client for a service, once the service is ready."""
        if name not in self._clients:
            self._clients[name] = client = self.node.create_client(kind, name)
            self.wait(client.service_is_ready, f"the service {self.node.resolve_topic_name(name)}")
            # Fast DDS drops a reply if the server has not yet found the client in turn.
            self.spin(lambda: False, _DISCOVERY)
        return self._clients[name]

    def forget_clients(self, prefix: str = "") -> None:
        """Destroy the cached service clients whose service names start with `prefix`.

        Call this after a server has exited, because a client that was connected to the old server
        would lose its next request.
        """
        for name in [name for name in self._clients if name.startswith(prefix)]:
            self.node.destroy_client(self._clients.pop(name))

    def call(self, kind: Any, service: str, /, **fields: Any) -> Any:
        """Call a service of type `kind` with a request made of `fields`, and wait for the reply.

        The first request to a service can be lost during discovery, so that request is sent a
        second time if no reply comes. If the server was only slow, its first reply counts.
        """
        is_new = service not in self._clients
        client, request = self.client(kind, service), kind.Request(**fields)
        sent = [client.call_async(request)]
        if is_new and not self.spin(sent[0].done, self.patience / 4):
            sent.append(client.call_async(request))
        self.wait(lambda: any(one.done() for one in sent), f"a reply from {service}")
        return next(one.result() for one in sent if one.done())

    def parameters(self, node: str) -> dict[str, Any]:
        """Return all of another node's parameters that have a value, by name."""
        names = self.call(ListParameters, f"{node}/list_parameters").result.names

        def get(asked: list[str]) -> dict[str, Any]:
            values = self.call(GetParameters, f"{node}/get_parameters", names=asked).values
            return {name: _plain(one) for name, one in zip(asked, values, strict=False) if one.type}

        # rclcpp answers nothing if any one of them has no value.
        return get(names) or {name: value for one in names for name, value in get([one]).items()}

    def set_parameters(self, node: str, values: Mapping[str, Any]) -> None:
        """Set another node's parameters, and raise LocalfitError if that node rejects any of them.

        An empty list has no ROS type of its own, so it is sent as an empty array of strings.
        """
        parameters = [
            Parameter(name, Parameter.Type.STRING_ARRAY if value == [] else None, value)
            for name, value in values.items()
        ]
        messages = [parameter.to_parameter_msg() for parameter in parameters]
        reply = self.call(SetParameters, f"{node}/set_parameters", parameters=messages)
        for name, result in zip(values, reply.results, strict=True):
            if not result.successful:
                raise LocalfitError(f"{node} refused the parameter {name}: {result.reason}.")


def _plain(message: Any) -> Any:
    """Return a ParameterValue message as a Python scalar or list."""
    value = parameter_value_to_python(message)
    return value if isinstance(value, bool | int | float | str | None) else list(value)
