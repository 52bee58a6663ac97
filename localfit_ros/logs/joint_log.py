"""What an arm did, as arrays."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.errors import InputError
from localfit_ros.logs.timeline import unbroken_runs

CHANNELS = ("position", "velocity", "effort", "model_effort", "reference_velocity", "temperature")


class JointMessage(NamedTuple):
    """One joint state. Times are in seconds, and an array is empty if nothing was sent in it."""

    stamp: float
    names: tuple[str, ...]
    position: Floats
    velocity: Floats
    effort: Floats
    received: float
    stamp_ns: int
    effort_is_command: bool = False  # The effort is a controller's output, and not a measurement.


@dataclass(frozen=True, eq=False)
class JointLog:
    """One row for each row or message of the source, in its order.

    `time` (seconds) and `valid` have shape (rows,). The channels have shape (rows, joints) and
    are NaN where nothing was logged. `notes` are sentences for the user about what was left out.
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
    effort_is_command: bool = False  # Every effort is a controller's output.
    layout: Mapping[str, Any] = field(default_factory=dict)  # The fields of any `Layout`.

    @classmethod
    def of(
        cls,
        source: str,
        joints: Sequence[str],
        time: ArrayLike,
        position: ArrayLike,
        **channels: ArrayLike | None,
    ) -> "JointLog":
        """A log of the given channels. A row is valid if its time and positions are finite."""
        seconds = np.asarray(time, dtype=float)
        shape = (len(seconds), len(joints))
        arrays: dict[str, Any] = dict.fromkeys(CHANNELS, _absent(shape))
        for name, values in {"position": position, **channels}.items():
            if name not in CHANNELS:
                raise InputError(f"A log has no channel {name!r}; use {', '.join(CHANNELS)}.")
            if values is not None:
                arrays[name] = np.asarray(values, dtype=float)
            if arrays[name].shape != shape:
                raise InputError(
                    f"The {name} of {source} has shape {arrays[name].shape}; give it {shape}, "
                    "a row for each time and a column for each joint."
                )
        valid = np.isfinite(seconds) & np.isfinite(arrays["position"]).all(axis=1)
        return cls(source, tuple(joints), seconds, valid=valid, **arrays)

    def __len__(self) -> int:
        return len(self.time)

    def named_notes(self, *more: str) -> list[str]:
        """Its notes and any others on it, for a list that is about several logs."""
        notes = *self.notes, *more
        return [note if self.source in note else f"{self.source}: {note}" for note in notes]

    def select(self, joints: Sequence[str]) -> "JointLog":
        """The same rows for these joints, in this order."""
        if tuple(joints) == self.joints:
            return self
        require_joints(self.source, joints, self.joints)
        columns = [self.joints.index(joint) for joint in joints]
        channels = self._channels(np.s_[:, columns], (len(self), len(columns)))
        return replace(self, joints=tuple(joints), **channels)

    def rows(self, index: Ints | Flags | Sequence[int] | slice) -> "JointLog":
        """The rows picked by numbers, a mask or a slice."""
        picked = index if isinstance(index, slice | np.ndarray) else list(index)
        time = self.time[picked]
        channels = self._channels(picked, (len(time), len(self.joints)))
        return replace(self, time=time, valid=self.valid[picked], **channels)

    def stretches(self) -> list[Ints]:
        """Row numbers of each unbroken run of valid rows, in which time strictly increases."""
        rows = np.flatnonzero(self.valid)
        return [rows[run] for run in unbroken_runs(self.time[rows])]

    def messages(self) -> Iterator[JointMessage]:
        """The valid rows as joint states, received at the log's pace even if its time restarts."""
        rows = np.flatnonzero(self.valid)
        time = self.time[rows]
        restarts = np.minimum(np.diff(time, prepend=time[:1]), 0)
        received = time - np.cumsum(restarts)
        state = (self.position, self.velocity, self.effort)
        sent = [None if np.isnan(values).all() else values for values in state]
        for row, stamp, arrival in zip(rows, time.tolist(), received.tolist(), strict=True):
            position, velocity, effort = (np.empty(0) if v is None else v[row] for v in sent)
            motion = self.joints, position, velocity, effort
            yield JointMessage(stamp, *motion, arrival, nanoseconds(stamp), self.effort_is_command)

    def _channels(self, index: Any, shape: tuple[int, int]) -> dict[str, Any]:
        channels = {name: getattr(self, name) for name in CHANNELS}
        return {
            name: _absent(shape) if is_absent(values) else values[index]
            for name, values in channels.items()
        }


def is_absent(values: Floats) -> bool:
    """Whether this stands in for a channel that was not logged."""
    return not any(values.strides) and bool(np.isnan(values[:1]).all())


def _absent(shape: tuple[int, int]) -> Floats:
    return np.broadcast_to(np.nan, shape)


def nanoseconds(seconds: float) -> int:
    # Scaling the fraction apart keeps the digits that a float of 1e18 would lose.
    whole, fraction = divmod(seconds, 1)
    return int(whole) * 10**9 + round(fraction * 1e9)


def require_joints(source: str, wanted: Sequence[str], present: Sequence[str]) -> None:
    if missing := [joint for joint in wanted if joint not in present]:
        raise InputError(
            f"{source} has no joint {', '.join(missing)}; its joints are {', '.join(present)}."
        )
    if not wanted or len(set(wanted)) < len(wanted):
        raise InputError(f"The joints asked for are {list(wanted)}; name one or more, each once.")
