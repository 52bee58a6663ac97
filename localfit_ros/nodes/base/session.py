"""ROS, for as long as a program runs."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

import rclpy
from rclpy.signals import SignalHandlerOptions

_STOPS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def ros_session(arguments: list[str] | None = None) -> Iterator[list[int]]:
    """Gives a list that fills when the program is asked to stop, which is no failure."""
    # rclpy's own handlers would shut the context down before a node could publish its zero.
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
