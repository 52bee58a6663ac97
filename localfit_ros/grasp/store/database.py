"""The SQLite file behind a store: opening it safely, its rows, and explaining its failures.

Each row and entry has a checksum, as SQLite checks only its own structure.
"""

import sqlite3
import struct
import sys
import uuid
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.errors import FileError, LocalfitError
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.schema import Schema
from localfit_ros.grasp.store.format import (
    APPLICATION_ID,
    TABLES,
    VERSION,
    VIEW_TABLES,
    WITHOUT_HAND,
    pack_schema,
)

FIELDS = "id, time, object, held, object_features, grasp_features, geometry, checksum"

_NUMBER = np.dtype("<f8")
_UNKNOWN = np.array(np.nan, _NUMBER).tobytes()
_TIME_AND_OUTCOME = struct.Struct("<d?")
_BUSY_TIMEOUT = 10.0  # Seconds to wait for another writer.
_ADVICE = {
    "full": "the disk is full; free some space and try again",
    "readonly": "it is read-only, or was moved; check its permissions and its folder's",
    "locked": "another program is holding it; try again",
    "unable to open": "it cannot be opened; check its permissions and its folder's",
    "I/O": "the disk failed or is full",
    "": "it is damaged, or is not a grasp store; restore it from a copy",
}


@contextmanager
def translate_errors(path: Path) -> Iterator[None]:
    """Turn SQLite's errors, and those of decoding damaged rows, into advice."""
    try:
        yield
    except LocalfitError:
        raise
    except OSError as error:
        raise FileError(f"Cannot use the grasp store {path}: {error.strerror}.") from error
    except (sqlite3.Error, struct.error, ValueError, TypeError, KeyError, AttributeError) as error:
        advice = next(text for clue, text in _ADVICE.items() if clue in str(error))
        raise FileError(f"Cannot use the grasp store {path}: {advice} ({error}).") from error


@contextmanager
def transaction(connection: sqlite3.Connection, path: Path) -> Iterator[None]:
    """All of the block's changes are on disk when it ends, or none of them."""
    with translate_errors(path), connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


def connect(path: Path, new: Schema | None) -> sqlite3.Connection:
    """Open a store. If there is none, create one with the schema `new`, or refuse."""
    with translate_errors(path):
        if new is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
        elif not path.exists():
            raise FileError(f"There is no grasp store at {path}; `localfit grasps init` makes one.")
        connection = sqlite3.connect(path, timeout=_BUSY_TIMEOUT, isolation_level=None)
        try:
            # A rollback journal keeps the store one file, which a plain copy backs up.
            connection.execute("PRAGMA synchronous = EXTRA")
            if new is not None and _pragma(connection, "page_count") == 0:
                _create(connection, path, new)
            _check_format(connection, path)
        except BaseException:
            connection.close()
            raise
    return connection


def get_entry(connection: sqlite3.Connection, key: str) -> str | None:
    """One entry of a store's description of itself."""
    query = "SELECT value, checksum FROM meta WHERE key = ?"
    if (found := connection.execute(query, (key,)).fetchone()) is None:
        return None
    if zlib.crc32(found[0].encode()) != found[1]:
        raise ValueError(f"its {key} does not match its checksum")
    return str(found[0])


def put_entry(connection: sqlite3.Connection, key: str, value: str) -> None:
    """Set such an entry."""
    connection.execute(
        "REPLACE INTO meta VALUES (?, ?, ?)", (key, value, zlib.crc32(value.encode()))
    )


def put_schema(connection: sqlite3.Connection, schema: Schema) -> None:
    """Set the entry `schema`, and make room for views if it has a hand."""
    put_entry(connection, "schema", pack_schema(schema))
    if schema.hand:
        for statement in (*VIEW_TABLES, f"PRAGMA user_version = {VERSION}"):
            connection.execute(statement)


def _create(connection: sqlite3.Connection, path: Path, schema: Schema) -> None:
    with transaction(connection, path):
        if _pragma(connection, "application_id"):
            return  # Another process got here first.
        connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {WITHOUT_HAND}")
        for statement in TABLES:
            connection.execute(statement)
        put_schema(connection, schema)
        put_entry(connection, "uuid", str(uuid.uuid4()))


def _check_format(connection: sqlite3.Connection, path: Path) -> None:
    if _pragma(connection, "application_id") != APPLICATION_ID:
        raise FileError(f"{path} is not a grasp store.")
    if (version := _pragma(connection, "user_version")) > VERSION:
        raise FileError(
            f"{path} has format {version}, and this localfit_ros reads up to {VERSION}: "
            "upgrade to open it."
        )


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    return int(connection.execute(f"PRAGMA {name}").fetchone()[0])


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
