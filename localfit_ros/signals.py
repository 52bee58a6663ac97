"""Defer stop signals during work that must not be interrupted halfway."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

# These are sent by Ctrl-C, kill, a closed terminal, Ctrl-Z and Ctrl-\.
_STOPS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGTSTP, signal.SIGQUIT


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Within this block, append each stop signal to the yielded list in place of stopping."""
    received: list[int] = []
    before = [signal.signal(one, lambda number, _: received.append(number)) for one in _STOPS]
    try:
        yield received
    finally:
        for number, handler in zip(_STOPS, before, strict=True):
            signal.signal(number, handler)
