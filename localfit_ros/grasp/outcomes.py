"""Recorded grasp attempts, kept as one array per field, and helpers for their ids and labels."""

import re
import unicodedata
import uuid
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import cache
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

_CLOCK_ERROR = 1.0  # Seconds by which a stamp may be ahead of this host's clock.
_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
_UUID_TEXT = np.frombuffer(b"xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx ", np.uint8)
_DIGIT_PLACES = np.flatnonzero(np.isin(_UUID_TEXT, list(b"x")))


_HYPHENS = re.compile("[\N{HYPHEN}\N{NON-BREAKING HYPHEN}]")
_INVISIBLE = "Cc", "Cf", "Cs"  # Unicode's control, format and surrogate categories.
# Joiners and variation selectors shape emoji and some scripts, but never show in Latin text.
_JOINERS = "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}"
_IDLE_JOINERS = re.compile(f"(?<![^\x00-\u036f])[{_JOINERS}\ufe00-\ufe0f]+")


@dataclass(frozen=True)
class Outcomes:
    """A table of n grasp attempts and whether each succeeded, with one array per field.

    Attributes:
        schema: The names of the columns of `values`, and the description of the gripper.
        ids: Each attempt's UUID, as 16 bytes, with shape (n,).
        time: Seconds since 1970, or on a simulation's clock, with shape (n,).
        labels: The name of each attempt's object, which may be empty, with shape (n,).
        held: Whether each grasp succeeded, with shape (n,).
        values: Each attempt's object features, grasp features, finger opening and any pose, with
            shape (n, len(schema.columns)).
        views: The point cloud of each attempt's object, packed as bytes, with shape (n,). The bytes
            are empty in a store that does not take point clouds.
    """

    schema: Schema
    ids: NDArray[np.void]
    time: Floats
    labels: NDArray[np.object_]
    held: Flags
    values: Floats
    views: NDArray[np.object_]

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
        """Build a table of grasp attempts from lists or scalars, converting each to an array.

        `values` has one row per attempt. `held`, `labels`, `time` and `views` may each give a
        single value that applies to every attempt. Without `ids`, each attempt gets a new random
        UUID.
        """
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
    def empty(cls, schema: Schema) -> "Outcomes":
        """Return a table of zero grasp attempts, with the columns that `schema` defines."""
        return cls.of(schema, np.empty(0), ())

    @classmethod
    def joined(cls, parts: Sequence["Outcomes"]) -> "Outcomes":
        """Concatenate several tables of grasp attempts, which must have the same schema."""
        columns = (np.concatenate([getattr(part, name) for part in parts]) for name in COLUMNS)
        return cls(parts[0].schema, *columns)

    def __len__(self) -> int:
        return len(self.held)

    def rows(self, which: Ints | Flags | slice) -> "Outcomes":
        """Return the attempts selected by `which`: row indices, a boolean mask or a slice."""
        return replace(self, **{name: getattr(self, name)[which] for name in COLUMNS})

    def has_id(self, ids: Container[bytes]) -> Flags:
        """Return a mask, with shape (n,), that is true for each attempt whose id is in `ids`."""
        return np.array([one in ids for one in self.ids.tolist()], dtype=bool)

    def named_values(self, names: Sequence[str]) -> Floats:
        """Return each attempt's values in the named columns, with shape (n, len(names)).

        A name that is not in the schema gives a column of NaN.
        """
        columns = dict(zip(self.schema.columns[::-1], self.values.T[::-1], strict=True))
        return np.column_stack([columns.get(name, np.full(len(self), np.nan)) for name in names])

    def sample(self, most: int) -> "Outcomes":
        """Return a repeatable random sample of at most `most` outcomes, in their present order."""
        return self if len(self) <= most else self.rows(sample_rows(len(self), most))

    def in_order(self) -> "Outcomes":
        """Return the attempts sorted from oldest to newest, allowing for unreliable timestamps.

        An attempt whose time is not a calendar date, such as simulation time, goes after the
        attempts that were stored before it. An attempt dated in the future had a wrong clock, so it
        goes before the attempts that were stored after it.

        Consecutive attempts with the same time are shuffled. They may come from a table that was
        sorted by outcome, whose order would look like a change in the success rate.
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
        """Return whether enough objects have labels for cross-validation by object."""
        return len(set(self.labels) - {""}) >= FOLDS

    def groups(self) -> Ints:
        """Return a group number for each attempt, for grouped cross-validation, with shape (n,).

        If enough objects have labels, each label is a group and unlabelled attempts are grouped
        into blocks of time. Otherwise all attempts are grouped into blocks of time.
        """
        blocks = np.empty(len(self), dtype=int)
        blocks[np.argsort(self.time, kind="stable")] = time_blocks(len(self), 2 * FOLDS)
        if not self.names_objects():
            return blocks
        names, numbers = np.unique(self.labels, return_inverse=True)
        return np.where(self.labels == "", len(names) + blocks, numbers)


def is_date(seconds: Floats | float) -> Flags:
    """Return which timestamps are plausible calendar dates, read as seconds since 1970.

    A plausible date is in the years 2001 to 2286. Simulation time, and a clock that was never set,
    give earlier dates.
    """
    return np.asarray((seconds >= FIRST_DATE) & (seconds < LAST_DATE))


def has_time_of_day(seconds: Floats | float) -> Flags:
    """Return which timestamps, in seconds since 1970, are calendar dates other than midnight UTC.

    Such a timestamp identifies one moment, whereas a bare date or a simulation time can repeat.
    """
    return np.asarray(is_date(seconds) & (seconds % DAY > 0))


def id_texts(ids: NDArray[Any], rows: Ints | None = None) -> list[str]:
    """Format binary UUIDs as the usual 36-character strings with hyphens.

    Args:
        ids: UUIDs with shape (n,), or their bytes with shape (16 n,).
        rows: The indices of the ids to return. None means all of them.
    """
    rows = np.arange(len(ids)) if rows is None else rows
    ids = np.ascontiguousarray(ids).view(np.uint8) if ids.itemsize > 1 else ids
    return str(_format_uuids(ids, rows), "ascii").split()


@compiled
def _format_uuids(ids: Ints, rows: Ints) -> Any:
    """Format the UUIDs at the indices `rows` as ASCII codes, each UUID followed by a space.

    `ids` is a flat array with 16 bytes per UUID, and the result has shape (len(rows), 37). This is
    compiled because formatting in Python would slow down predictions.
    """
    text = np.empty((len(rows), len(_UUID_TEXT)), dtype=np.uint8)
    for line, row in enumerate(rows):
        for at, character in enumerate(_UUID_TEXT):
            text[line, at] = character
        for place in range(16):
            byte, at = ids[16 * row + place], _DIGIT_PLACES[2 * place]
            text[line, at], text[line, at + 1] = _HEX[byte >> 4], _HEX[byte & 15]
    return text


def id_bytes(text: str) -> bytes:
    """Parse a UUID string, such as a grasp attempt's id, into its 16 bytes.

    Raises:
        InputError: The text is not a UUID.
    """
    try:
        return uuid.UUID(str(text).strip()).bytes
    except ValueError as error:
        raise InputError(f"{text!r:.42} is not a grasp's id, which is a UUID.") from error


@cache
def plain_label(label: str) -> str:
    """Normalise an object's label, so that labels that look the same compare equal.

    White space becomes single spaces between words, zero-width characters are removed, and accents
    are composed (Unicode NFC). Case is kept.

    Args:
        label: The label as it was typed, pasted or stored.
    """
    shown = (
        c
        for c in label
        if c.isspace() or c in _JOINERS or unicodedata.category(c) not in _INVISIBLE
    )
    text = _IDLE_JOINERS.sub("", " ".join(_HYPHENS.sub("-", "".join(shown)).split()))
    return " ".join(unicodedata.normalize("NFC", text).split())
