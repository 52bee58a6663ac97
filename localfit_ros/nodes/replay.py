"""Publishing a log's joint states on a ROS topic, with their recorded timing.

The logged motion is also published as the reference, or desired motion, that the friction node
needs.
"""

import time
from array import array
from collections.abc import Iterable

import rclpy
from rclpy.exceptions import InvalidTopicNameException
from rclpy.publisher import Publisher
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState

from localfit_ros.errors import InputError, LocalfitError
from localfit_ros.logs import JointMessage
from localfit_ros.nodes.base.endpoints import reference_beside
from localfit_ros.nodes.base.session import ros_session
from localfit_ros.nodes.messages import to_time

_WAIT_TIMEOUT = 60.0  # Seconds to wait for listeners.
_DISCOVERY = 0.5  # Seconds for subscribers to connect, and at the end to get the last messages.


def to_joint_state(message: JointMessage) -> JointState:
    """Return a logged joint state as the ROS message that was recorded."""
    state = JointState(name=list(message.names))
    state.header.stamp = to_time(message.stamp_ns)
    for field in ("position", "velocity", "effort"):
        setattr(state, field, array("d", getattr(message, field)))
    return state


def replay(
    messages: Iterable[tuple[JointMessage, JointMessage | None]],
    topic: str,
    *,
    rate: float,
    listeners: int,
    clock: bool,
) -> int:
    """Publish logged joint states with their recorded timing, and return how many were sent.

    SIGINT or SIGTERM ends the replay early.

    Args:
        messages: Pairs of a measured joint state and the desired state at that time, or None.
        topic: The topic for the joint states. The desired states go to
            `friction_correction/reference` in the same namespace.
        rate: The playback speed, where 1 is real time.
        listeners: How many subscribers to wait for before starting.
        clock: Also publish each stamp on /clock.
    """
    with ros_session([]) as signals:
        node = rclpy.create_node("localfit_replay")
        try:
            publisher = node.create_publisher(JointState, topic, 10)
        except InvalidTopicNameException as error:
            raise InputError(f"{topic!r} is not a valid topic name.") from error
        references = node.create_publisher(JointState, reference_beside(topic), 10)
        ticks = node.create_publisher(Clock, "/clock", 10) if clock else None
        _await_listeners(publisher, listeners, signals)
        count, due, last = 0, time.monotonic(), None
        for message, reference in messages:
            due += max(message.received - last, 0) / rate if last is not None else 0
            last = message.received
            state = to_joint_state(message)
            while not signals and (left := due - time.monotonic()) > 0:
                time.sleep(min(left, 0.1))
            if signals:
                break
            if ticks:
                ticks.publish(Clock(clock=state.header.stamp))
            if reference:
                references.publish(to_joint_state(reference))
            publisher.publish(state)
            count += 1
        time.sleep(_DISCOVERY)
        node.destroy_node()
    return count


def _await_listeners(publisher: Publisher, listeners: int, signals: list[int]) -> None:
    """Wait until `publisher` has at least `listeners` subscribers, and raise on a timeout.

    The wait ends early if a signal handler adds SIGINT or SIGTERM to the list `signals`.
    """
    deadline = time.monotonic() + _WAIT_TIMEOUT
    while (found := publisher.get_subscription_count()) < listeners and not signals:
        if time.monotonic() > deadline:
            raise LocalfitError(
                f"Only {found} of {listeners} listeners subscribed to {publisher.topic_name} in "
                f"{_WAIT_TIMEOUT:.0f} s: see the nodes' logs for the cause."
            )
        time.sleep(0.05)
    time.sleep(_DISCOVERY)
