"""Work that must not be cut off half way."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

# Ctrl-C, a kill, a dropped terminal, Ctrl-Z and Ctrl-\.
_STOPS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGTSTP, signal.SIGQUIT


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Gives a list that fills when the program is asked to stop. Nothing else happens then."""
    received: list[int] = []
    before = [signal.signal(one, lambda number, _: received.append(number)) for one in _STOPS]
    try:
        yield received
    finally:
        for number, handler in zip(_STOPS, before, strict=True):
            signal.signal(number, handler)
