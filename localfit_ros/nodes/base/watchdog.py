"""Notices when an input falls silent, on the steady clock."""

import time
from collections.abc import Callable
from typing import Any

from localfit_ros.nodes.base.node import LocalfitNode
from localfit_ros.robot.joints import LatestJoints

_PERIOD = 0.02


class Watchdog:
    """Calls `on_silence` again and again while no new input comes, with the seconds between."""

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
        """Note a message. One whose stamp has not advanced counts as silence."""
        if latest.renewed:
            self._deadline, self.silent = time.monotonic() + latest.valid_for, False

    def timing_fault(self, latest: LatestJoints) -> str:
        """What is wrong with the input's timing, if anything."""
        if period := latest.too_slow():
            return (
                f"The stamps on {self._topic} are at least {period:.1g} s apart, so it goes stale "
                "between them: publish them faster, or raise the parameter timeout. Or do two "
                "nodes publish the same joints, on different clocks?"
            )
        return f"Nothing new for this model arrives on {self._topic}." if self.silent else ""

    def _check(self) -> None:
        if time.monotonic() > self._deadline:
            self.silent = True
            self._on_silence(self._period)
