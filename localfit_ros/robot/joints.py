"""Keep each joint's latest values from a stream of messages, and detect when they go stale.

A message may list only some joints, in any order. Its stamp may be repeated or out of order.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.compiled import compiled_in_place
from localfit_ros.declared import parameter

Values = Sequence[float] | Floats

# Slow readings for each joint that friction may depend on. Each name is a channel of a JointLog,
# a topic of the friction node, and a possible input of the local fits. Add new ones at the end.
SENSORS = ("temperature",)

DEFAULT_TIMEOUT = 0.1  # Seconds.
LONGEST_WAIT = 0.25  # Seconds. A slow input's timeout is extended this far, and no further.

_DISORDER = 0.1  # Seconds. A stamp may be this far out of order. More means a clock restart.
_SMOOTHING = 0.25  # The weight of the latest interval in the running estimate of a joint's period.


def timeout_parameter() -> float:
    """Declare the `timeout` parameter of a node that listens to a stream of messages."""
    meaning = (
        "Seconds with no message after which an input is stale. A slow input gets up to 0.25 s."
    )
    return parameter(DEFAULT_TIMEOUT, meaning, 0.005, 60)


class _Timing(NamedTuple):
    """The timing of each joint's messages. Every array has shape (J,), and is in seconds."""

    stamp: Floats  # Its latest time stamp.
    step: Floats  # From its previous stamp to that: 0 if it has no new one, NaN after a restart.
    period: Floats  # Its usual interval between stamps.
    age: Floats  # The time since its last new stamp.


class LatestJoints:
    """Holds the latest values of J named joints, and tracks whether each is still fresh.

    After a message with a new time stamp, a joint stays fresh for the larger of `timeout` and twice
    its publishing period. The second of those is capped at LONGEST_WAIT. A stamp is compared only
    with the same joint's previous stamp, so publishers need not share a clock.

    Args:
        joints: The names of the joints to track. Any others in a message are ignored.
        channels: The number of arrays to keep from each message, such as position and velocity.
        timeout: In seconds.

    Attributes:
        values: Shape (channels, J). A value is NaN if the joint's last message did not have it.
        fresh: Shape (J,). Whether each joint has had a new stamp recently enough.
        renewed: Whether the last message had a new stamp for any joint.
        valid_for: How long the last message stays fresh, in seconds.
        steps: Shape (J,). The seconds by which the last message advanced each joint's stamp.
        periods: Shape (J,). Each joint's usual interval between messages, in seconds.
    """

    def __init__(self, joints: Sequence[str], channels: int, timeout: float) -> None:
        self.joints, self.timeout, count = tuple(joints), float(timeout), len(joints)
        self.values = np.full((channels, count), np.nan)
        self._channels = list(self.values)
        self.fresh = np.zeros(count, dtype=bool)
        self.steps, self.periods = np.zeros((2, count))
        stamps, ages = np.full(count, np.nan), np.full(count, np.inf)
        self._timing = _Timing(stamps, self.steps, self.periods, ages)
        self.update(math.nan, ())  # Compile now, rather than at the first message.
        self.expire()

    def concerns(self, names: Sequence[str]) -> bool:
        """Return whether a message with these joint names has any of the tracked joints."""
        return len(_places(self.joints, tuple(names))[0]) > 0

    def advance(self, stamp: float, names: Sequence[str], *channels: Values) -> float:
        """Store a message's joint values, and use its stamp to advance the time for all joints.

        Joints that are missing from the message grow older, and may go stale. The arguments are
        those of `update`, and the result is the elapsed time in seconds.
        """
        return self.update(stamp, names, *channels, keeps_time=True)

    def update(
        self, stamp: float, names: Sequence[str], *channels: Values, keeps_time: bool = False
    ) -> float:
        """Store a message's joint values, and mark the joints that have a new stamp as fresh.

        Args:
            stamp: The message's time in seconds. NaN always counts as a new stamp.
            names: The message's joint names.
            *channels: The message's arrays, such as position and velocity, in the order of `names`.
            keeps_time: Whether the stamp also ages the joints that are not in the message. If not,
                joints age only when `grow_older` is called.

        Returns:
            The seconds that have passed, which is 0 unless `keeps_time` is set.
        """
        ours, theirs, same_order = _places(self.joints, tuple(names))
        for values, channel in zip(self._channels, channels, strict=False):
            if len(channel) != len(names):
                values[ours] = np.nan
            elif same_order:
                values[:] = channel
            else:
                values[ours] = np.asarray(channel)[theirs]
        result = _renew(self._timing, ours, float(stamp), self.timeout, keeps_time, self.fresh)
        elapsed, self.renewed, self.valid_for = result
        return elapsed

    def take_stamps(self, other: "LatestJoints", ours: list[int], theirs: list[int]) -> None:
        """Copy some joints' latest time stamps from another tracker.

        `theirs` gives the joints' indices in `other`, and `ours` gives their indices in this
        tracker.
        """
        self._timing.stamp[ours] = other._timing.stamp[theirs]

    def grow_older(self, elapsed: float) -> None:
        """Add `elapsed` seconds to every joint's age, and mark those that time out as stale."""
        _grow_older(self._timing.age, self._timing.period, self.timeout, elapsed, self.fresh)

    def expire(self) -> None:
        """Make every joint stale until it gets a new stamp."""
        self.grow_older(math.inf)

    def too_slow(self) -> float:
        """Detect joints that are published so slowly that they time out between messages.

        Returns:
            The slowest joint's publishing period in seconds if it is too long, and otherwise 0.
        """
        period = float(self._timing.period.max())
        return period if period > 0.9 * max(self.timeout, LONGEST_WAIT) else 0.0


@compiled_in_place
def _renew(
    timing: _Timing, joints: Ints, stamp: float, timeout: float, keeps_time: bool, fresh: Flags
) -> tuple[float, bool, float]:
    """Record a message's time stamp, and update every joint's age and freshness in place.

    Args:
        timing: Each tracked joint's last stamp, publishing period and age.
        joints: The indices of the joints that the message contains.
        stamp: The message's time in seconds. A repeated or slightly older stamp is ignored.
        timeout: The age in seconds at which a joint goes stale, unless it is published slowly.
        keeps_time: Whether the stamp also ages the joints that are not in the message.
        fresh: Receives whether each tracked joint is still fresh.

    Returns:
        The seconds that have passed, whether the stamp was new for any joint, and the seconds for
        which the message's most slowly published joint stays fresh.
    """
    timing.step[:] = 0.0
    elapsed, renewed, valid_for = 0.0, False, timeout
    for joint in joints:
        step = stamp - timing.stamp[joint]
        if -_DISORDER <= step <= 0:
            continue  # A driver that has hung repeats its stamp.
        timing.stamp[joint], timing.step[joint], renewed = stamp, np.nan, True
        if 0 < step < np.inf:
            timing.step[joint] = step
            # Other publishers have already counted the part of this time that is in `age`.
            elapsed = max(elapsed, step - timing.age[joint]) if keeps_time else 0.0
            usual = min(step, 2 * max(timeout, LONGEST_WAIT))  # One gap is not a slow input.
            timing.period[joint] += _SMOOTHING * (usual - timing.period[joint])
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
    """Return the seconds for which a joint that is published with this period stays fresh.

    The result is the larger of `timeout` and twice the period, with the latter capped at
    LONGEST_WAIT.
    """
    return max(timeout, min(2 * period, LONGEST_WAIT))


@lru_cache(maxsize=64)
def _places(joints: tuple[str, ...], names: tuple[str, ...]) -> tuple[Ints, Ints, bool]:
    """Find the tracked `joints` that a message's `names` contain exactly once.

    Returns:
        Their indices in `joints`, their indices in `names`, and whether the two lists are equal.
    """
    shared = [joint for joint in joints if names.count(joint) == 1]
    ours, theirs = (np.array([*map(one.index, shared)], dtype=np.intp) for one in (joints, names))
    return ours, theirs, names == joints
