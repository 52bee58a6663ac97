"""Notices when an input falls silent. This is the only part of a node that reads a clock."""

import time
from collections.abc import Callable

from localfit_ros.nodes.base import LocalfitNode

_PERIOD = 0.02


class Watchdog:
    """Calls `on_silence`, with the seconds since its last call, while no input is fed."""

    def __init__(
        self, node: LocalfitNode, topic: str, timeout: float, on_silence: Callable[[float], None]
    ) -> None:
        self.silent = True
        self._topic = node.resolve_topic_name(topic)
        self._timeout, self._on_silence = timeout, on_silence
        self._period = min(_PERIOD, timeout / 2)
        self._fed = time.monotonic()
        node.every(self._period, self._check)

    def feed(self) -> None:
        """Note that input has come."""
        self._fed, self.silent = time.monotonic(), False

    def complaint(self) -> str:
        """Which topic is silent."""
        return f"Nothing new for this model arrives on {self._topic}."

    def _check(self) -> None:
        if time.monotonic() - self._fed > self._timeout:
            self.silent = True
            self._on_silence(self._period)
