"""The recorded motion of an arm, as NumPy arrays."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.errors import InputError
from localfit_ros.logs.timeline import continuous_segments
from localfit_ros.named import name_list, numbers, refuse_repeats

CHANNELS = ("position", "velocity", "effort", "model_effort", "reference_velocity", "temperature")
NOT_SENT: Floats = np.empty(0)


class JointMessage(NamedTuple):
    """One recorded joint state. An array is empty if the publisher did not fill it.

    Attributes:
        stamp: The time in the message's header, in seconds.
        names: The names of the J joints.
        position: Shape (J,), in rad or m.
        velocity: Shape (J,), in rad/s or m/s.
        effort: Shape (J,), in the unit that was logged, usually N m or N.
        received: The time at which the recorder received the message, in seconds.
        stamp_ns: The header's time in whole nanoseconds, without rounding.
        effort_is_command: Whether the effort is a controller's output rather than a measurement.
        reference_velocity: Shape (J,), the velocity that the controller asked for, in rad/s or m/s.
    """

    stamp: float
    names: tuple[str, ...]
    position: Floats
    velocity: Floats
    effort: Floats
    received: float
    stamp_ns: int
    effort_is_command: bool = False
    reference_velocity: Floats = NOT_SENT


@dataclass(frozen=True, eq=False)
class JointLog:
    """A recording of J joints, with one row for each of the n rows or messages in the file.

    The six arrays of shape (n, J) are called channels. They are NaN where nothing was logged.

    Attributes:
        source: The path of the file, or another name to use in messages.
        joints: The joints' names, in the order of the channels' columns.
        time: Shape (n,), in seconds.
        position: Shape (n, J), in rad or m.
        velocity: Shape (n, J), in rad/s or m/s.
        effort: Shape (n, J), in the unit that was logged, usually N m or N.
        model_effort: Shape (n, J), the rigid-body torque that the arm's own model predicted.
        reference_velocity: Shape (n, J), the velocity that the controller asked for.
        temperature: Shape (n, J), in the unit that was logged, usually °C.
        valid: Shape (n,). False for a row that is incomplete or corrupt, and should be skipped.
        notes: Sentences that tell the user what was skipped, renamed or assumed in reading.
        effort_is_command: Whether every effort is a controller's output rather than a measurement.
        layout: The fields of the `Layout` that a CSV file was read with, if it needed one.
    """

    source: str
    joints: tuple[str, ...]
    time: Floats
    position: Floats
    velocity: Floats
    effort: Floats
    model_effort: Floats
    reference_velocity: Floats
    temperature: Floats
    valid: Flags
    notes: tuple[str, ...] = ()
    effort_is_command: bool = False
    layout: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        source: str,
        joints: Sequence[str],
        time: ArrayLike,
        position: ArrayLike,
        **channels: ArrayLike | None,
    ) -> "JointLog":
        """Build a log from copies of arrays. A row is valid if its time and positions are finite.

        Args:
            source: A name for the log, to use in messages.
            joints: The names of the J joints.
            time: Shape (n,), in seconds.
            position: Shape (n, J), in rad or m.
            **channels: Any other channels, such as `velocity` and `effort`, each of shape (n, J).

        Raises:
            InputError: A channel is unknown, an array has the wrong shape, or a joint repeats.
        """
        seconds, joints = numbers("time", time), name_list(joints)
        refuse_repeats(joints, "joint")
        if seconds.ndim != 1:
            raise InputError(f"The time of {source} has shape {seconds.shape}, and must be (n,).")
        shape = (len(seconds), len(joints))
        arrays: dict[str, Any] = dict.fromkeys(CHANNELS, np.broadcast_to(np.nan, shape))
        for name, values in {"position": position, **channels}.items():
            if name not in CHANNELS:
                raise InputError(f"A log has no channel {name!r}; use {', '.join(CHANNELS)}.")
            if values is not None:
                arrays[name] = numbers(name, values, joints)
            if arrays[name].shape != shape:
                raise InputError(
                    f"The {name} of {source} has shape {arrays[name].shape}. It must have shape "
                    f"{shape}, with a row for each time and a column for each joint."
                )
        valid = np.isfinite(seconds) & np.isfinite(arrays["position"]).all(axis=1)
        return cls(source, tuple(joints), seconds, valid=valid, **arrays)

    def __len__(self) -> int:
        return len(self.time)

    def named_notes(self, *more: str) -> list[str]:
        """Return the log's notes for the user, followed by the extra notes in `more`.

        A note that does not already mention the log's file name (`source`) gets it as a prefix.
        """
        notes = *self.notes, *more
        return [note if self.source in note else f"{self.source}: {note}" for note in notes]

    def select(self, joints: Sequence[str]) -> "JointLog":
        """Return a log with the same rows and only the named joints, in the order given.

        Raises:
            InputError: A joint is not in this log, or is named twice.
        """
        if tuple(joints := name_list(joints)) == self.joints:
            return self
        require_joints(self.source, joints, self.joints)
        columns = [self.joints.index(joint) for joint in joints]
        return self._subset(np.s_[:, columns], joints, self.time, self.valid)

    def rows(self, index: Ints | Flags | Sequence[int] | slice) -> "JointLog":
        """Return a log with only the rows that `index` picks: row numbers, a mask or a slice."""
        picked = index if isinstance(index, slice | np.ndarray) else list(index)
        return self._subset(picked, self.joints, self.time[picked], self.valid[picked])

    def stretches(self) -> list[Ints]:
        """Split the valid rows into continuous segments, wherever the clock has a gap or restarts.

        Returns:
            The row numbers of each segment. Time strictly increases within a segment.
        """
        rows = np.flatnonzero(self.valid)
        return [rows[segment] for segment in continuous_segments(self.time[rows])]

    def messages(self) -> Iterator[JointMessage]:
        """Yield each valid row as a joint state, as if the log were being replayed.

        The `received` time never goes backwards, even where the log's clock restarts.
        """
        rows = np.flatnonzero(self.valid)
        time = self.time[rows]
        received = time - np.cumsum(np.minimum(np.diff(time, prepend=time[:1]), 0))
        state = (self.position, self.velocity, self.effort)
        sent = [None if np.isnan(values).all() else values for values in state]
        for row, stamp, arrival in zip(rows, time.tolist(), received.tolist(), strict=True):
            position, velocity, effort = (NOT_SENT if v is None else v[row] for v in sent)
            motion = self.joints, position, velocity, effort
            yield JointMessage(stamp, *motion, arrival, nanoseconds(stamp), self.effort_is_command)

    def _subset(self, index: Any, joints: Sequence[str], time: Floats, valid: Flags) -> "JointLog":
        """Return a copy of the log with the NumPy `index` applied to position, effort and so on.

        `joints`, `time` and `valid` are the copy's values for those fields. No memory is allocated
        for a signal that was never logged.
        """
        shape = len(time), len(joints)
        logged = [name for name in CHANNELS if not is_absent(getattr(self, name))]
        picked: dict[str, Any] = dict.fromkeys(CHANNELS, np.broadcast_to(np.nan, shape))
        picked |= {name: getattr(self, name)[index] for name in logged}
        return replace(self, joints=tuple(joints), time=time, valid=valid, **picked)


def is_absent(values: Floats) -> bool:
    """Return whether `values` is the placeholder for a signal, such as effort, that was not logged.

    The placeholder is a single NaN that is broadcast to the full shape, so it takes no memory.
    """
    return not any(values.strides) and bool(np.isnan(values[:1]).all())


def nanoseconds(seconds: float) -> int:
    """Convert seconds to whole nanoseconds, keeping the digits that `seconds * 1e9` would lose."""
    whole, fraction = divmod(seconds, 1)
    return int(whole) * 10**9 + round(fraction * 1e9)


def require_joints(source: str, wanted: Sequence[str], present: Sequence[str]) -> None:
    """Check that the joint names in `wanted` can be read from a log that has the joints `present`.

    Raises:
        InputError: `wanted` is empty, repeats a name, or names a joint that the log lacks. `source`
            identifies the log in the message.
    """
    if missing := [joint for joint in wanted if joint not in present]:
        raise InputError(
            f"{source} has no joint {', '.join(missing)}; its joints are {', '.join(present)}."
        )
    if not wanted or len(set(wanted)) < len(wanted):
        raise InputError(f"The joints asked for are {list(wanted)}; name one or more, each once.")
