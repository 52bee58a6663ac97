"""A watchdog that detects when messages stop arriving on a topic, using the steady clock."""

import time
from collections.abc import Callable
from typing import Any

from localfit_ros.nodes.base.node import LocalfitNode
from localfit_ros.robot.joints import LatestJoints

_PERIOD = 0.02  # Seconds between checks.


class Watchdog:
    """Calls `on_silence` periodically after an input topic times out, until messages resume.

    Args:
        node: The node that runs the timer.
        topic: The input topic's name, for use in warnings.
        timeout: Seconds to wait for the first message. `feed` sets each later timeout.
        on_silence: The callback. Its argument is the interval between its calls, in seconds.
    """

    def __init__(
        self,
        node: LocalfitNode[Any],
        topic: str,
        timeout: float,
        on_silence: Callable[[float], None],
    ) -> None:
        self.silent = True
        self._topic, self._on_silence = node.resolve_topic_name(topic), on_silence
        self._deadline = time.monotonic() + timeout
        self._period = min(_PERIOD, timeout / 2)
        node.every(self._period, self._check)

    def feed(self, latest: LatestJoints) -> None:
        """Restart the timeout after a message arrives, unless the message repeated an old stamp.

        `latest` describes the message: whether its stamp was new, and how long it stays valid.
        """
        if latest.renewed:
            self._deadline, self.silent = time.monotonic() + latest.valid_for, False

    def timing_fault(self, latest: LatestJoints) -> str:
        """Return a warning if the watched topic is too slow or has stopped, else an empty string.

        `latest` holds the measured interval between the topic's messages.
        """
        if period := latest.too_slow():
            return (
                f"The stamps on {self._topic} are at least {period:.1g} s apart, so the input "
                "times out between messages: publish them faster, or raise the parameter timeout. "
                "This also happens if two nodes publish the same joints with different clocks."
            )
        return f"No new data for this model arrives on {self._topic}." if self.silent else ""

    def _check(self) -> None:
        if time.monotonic() > self._deadline:
            self.silent = True
            self._on_silence(self._period)
