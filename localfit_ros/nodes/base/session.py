"""Starting and stopping rclpy in a program that must clean up before it exits."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

import rclpy
from rclpy.signals import SignalHandlerOptions

_STOPS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def ros_session(arguments: list[str] | None = None) -> Iterator[list[int]]:
    """Initialise rclpy for the `with` block, and turn SIGINT and SIGTERM into a request to stop.

    Yields:
        A list to which each of those signals is appended. The program should end once it has one.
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
