"""Starting and stopping rclpy in a program that must clean up before it exits."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

import rclpy
from rclpy.signals import SignalHandlerOptions

_STOPS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def ros_session(arguments: list[str] | None = None) -> Iterator[list[int]]:
    """Initialise rclpy for the `with` block, and record SIGINT and SIGTERM instead of exiting.

    Yields:
        A list to which the number of each received signal is appended. The caller should clean up
        and leave the block once the list is not empty.
    """
    # rclpy's own handlers would shut the context down before a node could publish zero torque.
    signals: list[int] = []
    for number in _STOPS:
        signal.signal(number, lambda number, _: signals.append(number))
    rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    try:
        yield signals
    finally:
        rclpy.shutdown()
        # Launch repeats the terminal's SIGINT, which would now kill an exiting interpreter.
        for number in _STOPS:
            signal.signal(number, signal.SIG_IGN)
