"""Detection of an input topic that has stopped, by the steady clock."""

import time
from collections.abc import Callable
from typing import Any

from localfit_ros.nodes.base.node import LocalfitNode
from localfit_ros.robot.joints import LatestJoints

_PERIOD = 0.02  # Seconds between checks.


class Watchdog:
    """Calls back repeatedly for as long as no new message arrives on a topic.

    Args:
        node: The node that runs the timer.
        topic: The input's name, for use in messages.
        timeout: Seconds to wait for the first message.
        on_silence: Takes the seconds between its calls.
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
        """Restart the timeout after a message, unless that message only repeated an old stamp."""
        if latest.renewed:
            self._deadline, self.silent = time.monotonic() + latest.valid_for, False

    def timing_fault(self, latest: LatestJoints) -> str:
        """Return a warning if the input is too slow or has stopped, and otherwise an empty text."""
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
