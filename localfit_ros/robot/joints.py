"""Joint states as they really arrive: in any order, a few joints at a time, with odd stamps."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.compiled import compiled_in_place
from localfit_ros.declared import parameter

Values = Sequence[float] | Floats

DEFAULT_TIMEOUT = 0.1
LONGEST_WAIT = 0.25  # Seconds. A slow input may stretch its timeout this far, and no further.

_DISORDER = 0.1  # Seconds. A stamp may be this far out of order; more is a restart.
_SMOOTHING = 0.25  # The weight of the latest step in a joint's period.


def timeout_parameter() -> float:
    """The `timeout` of a node that listens to a stream."""
    meaning = "Seconds of silence that make an input stale. A slow input gets up to 0.25 s."
    return parameter(DEFAULT_TIMEOUT, meaning, 0.005, 60)


class _Timing(NamedTuple):
    """Seconds, for each joint."""

    stamp: Floats
    step: Floats  # From its last stamp to this message's: 0 if it repeats, and NaN for a restart.
    period: Floats
    age: Floats


class LatestJoints:
    """The latest numbers of each named joint, and whether they are fresh.

    A stamp is compared only with the same joint's last one, so publishers need not share a clock.
    A joint stays fresh for `timeout`, or for two of its own periods if that is longer.
    """

    def __init__(self, joints: Sequence[str], channels: int, timeout: float) -> None:
        self.joints, self.timeout = tuple(joints), float(timeout)
        count = len(joints)
        self.values = np.full((channels, count), np.nan)
        self._channels = list(self.values)
        self.fresh = np.zeros(count, dtype=bool)
        self.renewed = False  # Whether the last message had a new stamp.
        self.valid_for = self.timeout  # How long the last message stays fresh.
        self.steps, self.periods = np.zeros((2, count))
        self._timing = _Timing(
            np.full(count, np.nan), self.steps, self.periods, np.full(count, np.inf)
        )
        self.update(math.nan, ())  # Compiles now, not at the first message.
        self.expire()

    def concerns(self, names: Sequence[str]) -> bool:
        """Whether a message with these names speaks of any of the joints."""
        return len(_places(self.joints, tuple(names))[0]) > 0

    def advance(self, stamp: float, names: Sequence[str], *channels: Values) -> float:
        """Take in a message that keeps the time, and return the seconds that have passed."""
        return self._take(stamp, names, channels, keeps_time=True)

    def update(self, stamp: float, names: Sequence[str], *channels: Values) -> None:
        """Take in a message whose age is kept by `grow_older`. A NaN stamp is always new."""
        self._take(stamp, names, channels, keeps_time=False)

    def take_stamps(self, other: "LatestJoints", ours: list[int], theirs: list[int]) -> None:
        """Give the joints at `ours` the last stamps of `other`'s joints at `theirs`."""
        self._timing.stamp[ours] = other._timing.stamp[theirs]

    def grow_older(self, elapsed: float) -> None:
        """Let this many seconds pass."""
        _grow_older(self._timing.age, self._timing.period, self.timeout, elapsed, self.fresh)

    def expire(self) -> None:
        """Make every joint stale until it has a new stamp."""
        self.grow_older(math.inf)

    def too_slow(self) -> float:
        """The longest period, if a joint goes stale between its messages. Otherwise 0."""
        period = float(self._timing.period.max())
        return period if period > 0.9 * max(self.timeout, LONGEST_WAIT) else 0.0

    def _take(
        self, stamp: float, names: Sequence[str], channels: Sequence[Values], *, keeps_time: bool
    ) -> float:
        ours, theirs, same_order = _places(self.joints, tuple(names))
        for values, channel in zip(self._channels, channels, strict=False):
            if len(channel) != len(names):
                values[ours] = np.nan
            elif same_order:
                values[:] = channel
            else:
                values[ours] = np.asarray(channel)[theirs]
        elapsed, self.renewed, self.valid_for = _renew(
            self._timing, ours, float(stamp), self.timeout, keeps_time, self.fresh
        )
        return elapsed


@compiled_in_place
def _renew(
    timing: _Timing, joints: Ints, stamp: float, timeout: float, keeps_time: bool, fresh: Flags
) -> tuple[float, bool, float]:
    """Restamp `joints`. Returns the time passed, whether any was new, and their longest wait."""
    timing.step[:] = 0.0
    elapsed, renewed, valid_for = 0.0, False, timeout
    for joint in joints:
        step = stamp - timing.stamp[joint]
        if -_DISORDER <= step <= 0:
            continue  # A hung driver repeats its stamp.
        timing.stamp[joint], timing.step[joint], renewed = stamp, np.nan, True
        if 0 < step < np.inf:
            timing.step[joint] = step
            # Other publishers have already counted the part of this step that is in `age`.
            elapsed = max(elapsed, step - timing.age[joint])
            usual = min(step, 2 * max(timeout, LONGEST_WAIT))  # One gap is not a slow input.
            timing.period[joint] += _SMOOTHING * (usual - timing.period[joint])
    if not keeps_time:
        elapsed = 0.0
    _grow_older(timing.age, timing.period, timeout, elapsed, fresh)
    for joint in joints:
        valid_for = max(valid_for, _longest_wait(timing.period[joint], timeout))
        if timing.step[joint] != 0:
            timing.age[joint], fresh[joint] = 0.0, True
    return elapsed, renewed, valid_for


@compiled_in_place
def _grow_older(age: Floats, period: Floats, timeout: float, elapsed: float, fresh: Flags) -> None:
    for joint in range(len(age)):
        age[joint] += elapsed
        fresh[joint] = age[joint] < _longest_wait(period[joint], timeout)


@compiled_in_place
def _longest_wait(period: float, timeout: float) -> float:
    return max(timeout, min(2 * period, LONGEST_WAIT))


@lru_cache(maxsize=64)
def _places(joints: tuple[str, ...], names: tuple[str, ...]) -> tuple[Ints, Ints, bool]:
    """Where the joints that `names` gives exactly once are, in `joints` and in `names`.

    Also whether the two are the same, as they usually are.
    """
    shared = [joint for joint in joints if names.count(joint) == 1]
    return (
        np.array([joints.index(joint) for joint in shared], dtype=np.intp),
        np.array([names.index(joint) for joint in shared], dtype=np.intp),
        names == joints,
    )
