"""Outcomes as a store's rows. Each has a checksum, as SQLite checks only its own structure."""

import struct
import sys
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.schema import Schema

FIELDS = "id, time, object, held, object_features, grasp_features, geometry, checksum"

_NUMBER = np.dtype("<f8")
_UNKNOWN = np.array(np.nan, _NUMBER).tobytes()
_TIME_AND_OUTCOME = struct.Struct("<d?")


def encode(outcomes: Outcomes) -> Iterator[tuple[Any, ...]]:
    """A row of FIELDS for each outcome."""
    edges = [len(outcomes.schema.object_features), outcomes.schema.opening_column]
    blocks = np.hsplit(outcomes.values.astype(_NUMBER, copy=False), edges)
    time = outcomes.time + 0.0  # SQLite would drop the sign of a zero.
    plain = outcomes.ids.tolist(), time.tolist(), outcomes.labels, outcomes.held.tolist()
    for row in zip(*plain, *((part.tobytes() for part in block) for block in blocks), strict=True):
        yield *row, _checksum(*row)


def decode(schema: Schema, rows: Sequence[Sequence[Any]]) -> Outcomes:
    """The outcomes in rows that have a number before their FIELDS."""
    _, *columns, checksums = zip(*rows, strict=True) if rows else [()] * 9
    if tuple(map(_checksum, *columns)) != checksums:
        raise ValueError("a grasp does not match its checksum")
    ids, time, labels, held, *blobs = columns
    geometry = len(schema.columns) - schema.opening_column
    widths = len(schema.object_features), len(schema.grasp_features), geometry
    values = np.hstack([_numbers(*pair) for pair in zip(blobs, widths, strict=True)])
    return Outcomes.of(schema, values, held, list(map(sys.intern, labels)), time, ids)


def _checksum(one: bytes, time: float, label: str, held: bool, *blobs: bytes) -> int:
    return zlib.crc32(b"".join((one, _TIME_AND_OUTCOME.pack(time, held), label.encode(), *blobs)))


def _numbers(blobs: Sequence[bytes], width: int) -> Floats:
    """Blobs as rows. One that was stored before a feature was added is short, and gets NaN."""
    data = b"".join(blobs)
    if len(data) != len(blobs) * width * _NUMBER.itemsize:
        data = b"".join(blob + _UNKNOWN * (width - len(blob) // _NUMBER.itemsize) for blob in blobs)
    return np.frombuffer(data, _NUMBER).reshape(len(blobs), width)
