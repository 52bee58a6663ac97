"""Publish a log's joint states at their recorded pace."""

import time
from array import array
from collections.abc import Iterable
from typing import Any

import rclpy
from rclpy.exceptions import InvalidTopicNameException
from rclpy.signals import SignalHandlerOptions
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState

from localfit_ros.errors import InputError, LocalfitError
from localfit_ros.logs import JointMessage
from localfit_ros.nodes.messages import to_time

_PATIENCE = 60.0  # Seconds to wait for listeners.
_DISCOVERY = 0.5  # Seconds for listeners to find the publisher, and later to drain it.


def to_joint_state(message: JointMessage) -> Any:
    """The message as it was recorded."""
    state = JointState(name=list(message.names))
    state.header.stamp = to_time(message.stamp_ns)
    for field in ("position", "velocity", "effort"):
        setattr(state, field, array("d", getattr(message, field)))
    return state


def replay(
    messages: Iterable[JointMessage], topic: str, *, rate: float, listeners: int, clock: bool
) -> int:
    """Publish `messages` once `listeners` have subscribed, and return how many there were."""
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node("localfit_replay")
    try:
        publisher = node.create_publisher(JointState, topic, 10)
        ticks = node.create_publisher(Clock, "/clock", 10) if clock else None
        _await_listeners(publisher, listeners)
        count, due, last = 0, time.monotonic(), None
        for count, message in enumerate(messages, 1):  # noqa: B007
            due += max(message.received - last, 0) / rate if last is not None else 0
            last = message.received
            state = to_joint_state(message)
            time.sleep(max(due - time.monotonic(), 0))
            if ticks:
                ticks.publish(Clock(clock=state.header.stamp))
            publisher.publish(state)
        time.sleep(_DISCOVERY)
    except InvalidTopicNameException as error:
        raise InputError(f"{topic!r} is not a valid topic name.") from error
    finally:
        node.destroy_node()
        rclpy.shutdown()
    return count


def _await_listeners(publisher: Any, listeners: int) -> None:
    deadline = time.monotonic() + _PATIENCE
    while (found := publisher.get_subscription_count()) < listeners:
        if time.monotonic() > deadline:
            raise LocalfitError(
                f"Only {found} of {listeners} listeners subscribed to {publisher.topic_name} in "
                f"{_PATIENCE:.0f} s: see what the nodes say."
            )
        time.sleep(0.05)
    time.sleep(_DISCOVERY)
