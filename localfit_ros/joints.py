"""Joint states as they really arrive: in any order, a few joints at a time, with odd stamps."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from localfit_ros.arrays import Floats, Ints

Values = Sequence[float] | Floats

_DISORDER = 0.1  # Seconds. Two publishers may be this far out of order; more is a restart.


class StampClock:
    """Time that only moves forward, made from stamps that may not."""

    def __init__(self, timeout: float, period: float) -> None:
        """`period` stands in for a step that the stamps cannot give."""
        self.now = 0.0
        self.step = 0.0
        self.jumped = False
        self.gap = 0.0  # The stamps' own step, if it was longer than the timeout.
        self._timeout, self._period = timeout, period
        self._stamp = -np.inf

    def advance(self, stamp: float) -> None:
        """Move on to a message with this stamp."""
        step = stamp - self._stamp
        self.jumped = not -_DISORDER <= step <= self._timeout
        self.gap = step if self._timeout < step < np.inf else 0.0
        if self.jumped or stamp == 0:
            self.step, self._stamp = self._period, stamp
        else:
            self.step, self._stamp = max(step, 0.0), max(stamp, self._stamp)
        self.now += self.step


class LatestJoints:
    """The latest numbers of each named joint, and when they came."""

    def __init__(self, joints: Sequence[str], channels: int) -> None:
        self.joints = tuple(joints)
        self.values = np.full((channels, len(joints)), np.nan)
        self.seen = np.full(len(joints), -np.inf)

    def concerns(self, names: Sequence[str]) -> bool:
        """Whether a message with these names speaks of any of the joints."""
        return len(_places(self.joints, tuple(names))[0]) > 0

    def update(self, now: float, names: Sequence[str], *channels: Values) -> None:
        """Take a message in. A channel of the wrong length, or an empty one, becomes NaN."""
        ours, theirs = _places(self.joints, tuple(names))
        self.seen[ours] = now
        for latest, channel in zip(self.values, channels, strict=True):
            latest[ours] = np.asarray(channel)[theirs] if len(channel) == len(names) else np.nan


@lru_cache(maxsize=64)
def _places(joints: tuple[str, ...], names: tuple[str, ...]) -> tuple[Ints, Ints]:
    """Where the joints that `names` gives exactly once are, in `joints` and in `names`."""
    shared = [joint for joint in joints if names.count(joint) == 1]
    return (
        np.array([joints.index(joint) for joint in shared], dtype=np.intp),
        np.array([names.index(joint) for joint in shared], dtype=np.intp),
    )
