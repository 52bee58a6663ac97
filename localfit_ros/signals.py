"""Defer stop signals during work that must not be interrupted halfway."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

# These are sent by Ctrl-C, kill, a closed terminal, Ctrl-Z and Ctrl-\.
_STOPS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGTSTP, signal.SIGQUIT


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Stop Ctrl-C, SIGTERM and similar signals from interrupting the `with` block.

    The number of each signal that arrives is appended to the yielded list, for the caller to act
    on. The previous signal handlers are restored when the block ends.
    """
    received: list[int] = []
    before = [signal.signal(one, lambda number, _: received.append(number)) for one in _STOPS]
    try:
        yield received
    finally:
        for number, handler in zip(_STOPS, before, strict=True):
            signal.signal(number, handler)
