"""Grasps that were tried, as columns."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from time import time as now
from typing import Any

import numpy as np
from numpy.typing import NDArray

from localfit_ros.arrays import Flags, Floats, Ints, sample_rows
from localfit_ros.compiled import compiled
from localfit_ros.errors import InputError
from localfit_ros.grasp.schema import Schema
from localfit_ros.learn.splits import FOLDS, time_blocks

ID = np.dtype("V16")
COLUMNS = ("ids", "time", "labels", "held", "values", "views")
FIRST_DATE, LAST_DATE = 1e9, 1e10  # Seconds since 1970: the years 2001 and 2286.
DAY = 86_400.0  # Seconds.

_CLOCK_ERROR = 1.0  # Seconds.
_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
_DIGIT_PLACES = np.array([0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34])


@dataclass(frozen=True)
class Outcomes:
    """Each array has one entry for each outcome."""

    schema: Schema
    ids: NDArray[np.void]  # UUIDs, 16 bytes each.
    time: Floats  # Seconds since 1970.
    labels: NDArray[np.object_]  # Empty where the object was not named.
    held: Flags
    values: Floats  # (n, len(schema.columns))
    views: NDArray[np.object_]  # Bytes, from `pack_view`. Empty unless the store has a hand.

    @classmethod
    def of(
        cls,
        schema: Schema,
        values: Floats,
        held: Any,
        labels: Any = "",
        time: Any = 0.0,
        ids: Sequence[bytes] | None = None,
        views: Sequence[bytes] = (b"",),
    ) -> "Outcomes":
        """Outcomes from plain sequences. One label or time serves all, and ids default to new."""
        count = len(values)
        ids = [uuid.uuid4().bytes for _ in range(count)] if ids is None else ids
        return cls(
            schema,
            np.frombuffer(b"".join(ids), dtype=ID),
            np.broadcast_to(np.asarray(time, dtype=float), count).copy(),
            np.broadcast_to(np.asarray(labels, dtype=object), count).copy(),
            np.broadcast_to(np.asarray(held, dtype=bool), count).copy(),
            np.asarray(values, dtype=float).reshape(count, len(schema.columns)),
            np.broadcast_to(np.array(views, dtype=object), count).copy(),
        )

    @classmethod
    def joined(cls, parts: Sequence["Outcomes"]) -> "Outcomes":
        """Outcomes with one schema, one part after another."""
        columns = (np.concatenate([getattr(part, name) for part in parts]) for name in COLUMNS)
        return cls(parts[0].schema, *columns)

    def __len__(self) -> int:
        return len(self.held)

    def rows(self, which: Ints | Flags | slice) -> "Outcomes":
        """Some of the outcomes."""
        return replace(self, **{name: getattr(self, name)[which] for name in COLUMNS})

    def sample(self, most: int) -> "Outcomes":
        """At most this many outcomes, picked at random but always the same, in their order."""
        return self if len(self) <= most else self.rows(sample_rows(len(self), most))

    def in_order(self) -> "Outcomes":
        """From oldest to newest. One with no date follows those stored before it.

        One that is dated in the future precedes those stored after it, whose clock was right.
        Neighbours with one time are shuffled, since a table may be sorted by outcome.
        """
        if len(self) < 2:
            return self
        dated = is_date(self.time)
        dates = np.where(dated, self.time, np.maximum.accumulate(self.time * dated))
        runs = np.cumsum(np.diff(self.time, prepend=np.nan) != 0) * ~dated
        future = dates > now() + _CLOCK_ERROR
        following = np.minimum.accumulate(np.where(future, np.inf, dates)[::-1])[::-1]
        shuffled = np.random.default_rng(0).random(len(self))
        order = np.lexsort((shuffled, runs, dates, ~future, np.where(future, following, dates)))
        return self.rows(order)

    def names_objects(self) -> bool:
        """Whether there are enough named objects to hold whole ones out."""
        return len(set(self.labels) - {""}) >= FOLDS

    def groups(self) -> Ints:
        """What to hold out together: objects, or blocks of time for a bin of a few parts."""
        blocks = np.empty(len(self), dtype=int)
        blocks[np.argsort(self.time, kind="stable")] = time_blocks(len(self), 2 * FOLDS)
        if not self.names_objects():
            return blocks
        names, numbers = np.unique(self.labels, return_inverse=True)
        return np.where(self.labels == "", len(names) + blocks, numbers)


def is_date(seconds: Floats | float) -> Flags:
    """False for a simulation's time, or that of a clock that was never set."""
    return np.asarray((seconds >= FIRST_DATE) & (seconds < LAST_DATE))


def id_texts(ids: NDArray[Any], rows: Ints | None = None) -> list[str]:
    """UUIDs, or those in some `rows`, in their usual spelling. `ids` may be plain bytes."""
    rows = np.arange(len(ids)) if rows is None else rows
    ids = np.ascontiguousarray(ids).view(np.uint8) if ids.itemsize > 1 else ids
    return str(_format_uuids(ids, rows), "ascii").split()


@compiled
def _format_uuids(ids: Ints, rows: Ints) -> Any:
    """ASCII, with a space after each id. Python's own formatting would take longer than a vote."""
    text = np.full((len(rows), 37), ord("-"), dtype=np.uint8)
    for line, row in enumerate(rows):
        text[line, -1] = ord(" ")
        for place, at in enumerate(_DIGIT_PLACES):
            byte = ids[16 * row + place]
            text[line, at], text[line, at + 1] = _HEX[byte >> 4], _HEX[byte & 15]
    return text


def id_bytes(text: str) -> bytes:
    """The inverse of `id_texts`, for one id."""
    try:
        return uuid.UUID(text.strip()).bytes
    except ValueError as error:
        raise InputError(f"{text[:40]!r} is not a grasp's id, which is a UUID.") from error
