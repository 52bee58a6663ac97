"""Opening a grasp store's SQLite file, encoding its rows, and explaining its failures to the user.

Each attempt and each metadata value has a checksum, because SQLite checks only its own structure. A
view (a packed point cloud) is stored once under a hash of its bytes, which serves as its checksum.
"""

import hashlib
import shlex
import sqlite3
import struct
import sys
import uuid
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.errors import FileError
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
}
_MISUSE = sqlite3.ProgrammingError, sqlite3.IntegrityError  # These are bugs, and not damage.
_REQUIRED = "schema", "uuid"  # Metadata keys that every store has.


class MissingStoreError(FileError):
    """There is no file at the path, or only an empty one."""


class DamagedStoreError(FileError):
    """The file is damaged, or was never a store."""


@contextmanager
def translate_errors(path: Path) -> Iterator[None]:
    """Re-raise disk and SQLite errors in a `with` block as a `FileError` that says what to do.

    A corrupt file gives the subclass `DamagedStoreError`. Other exceptions pass through unchanged.

    Args:
        path: The grasp store to name in the message.
    """
    try:
        yield
    except _MISUSE:
        raise
    except OSError as error:
        raise FileError(f"Cannot use the grasp store {path}: {error.strerror}.") from error
    # SQLite's messages quote damaged text, which Python then fails to decode.
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        if advice := next((text for clue, text in _ADVICE.items() if clue in str(error)), None):
            raise FileError(f"Cannot use the grasp store {path}: {advice} ({error}).") from error
        rescued = path.with_name(f"{path.stem}-rescued.db")
        command = shlex.join(["localfit", "grasps", "merge", str(path), "--store", str(rescued)])
        cause = " ".join(str(error).split())[:120]
        raise DamagedStoreError(
            f"{path} is damaged, or is not a grasp store ({cause}). To rescue its intact grasps, "
            f"run `{command}`."
        ) from error


@contextmanager
def transaction(connection: sqlite3.Connection, path: Path) -> Iterator[None]:
    """Run a `with` block as one SQLite write transaction, which is rolled back if the block raises.

    Args:
        connection: The open store. If it is in a transaction already, the block joins that one.
        path: The store's path, for error messages.
    """
    with translate_errors(path):
        if connection.in_transaction:
            yield
            return
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            yield


def connect(path: Path, new: Schema | None) -> sqlite3.Connection:
    """Open a store, or create it.

    Args:
        path: The store's file. An empty file, as a killed program leaves, counts as none.
        new: The schema with which to create a missing store. With None, it must exist.
    """
    missing = MissingStoreError(
        f"There is no grasp store at {path}; `localfit grasps init` makes one. In Python, pass "
        "hand or object_features to GraspMemory."
    )
    with translate_errors(path):
        if new is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
        elif not path.exists():
            raise missing
        connection = sqlite3.connect(path, timeout=_BUSY_TIMEOUT, isolation_level=None)
        try:
            # A rollback journal keeps the store one file, which a plain copy backs up.
            connection.execute("PRAGMA synchronous = EXTRA")
            connection.execute("PRAGMA secure_delete = ON")  # So a rescue finds no stale rows.
            if _pragma(connection, "page_count") == 0:
                if new is None:
                    raise missing
                _create(connection, path, new)
            _check_format(connection, path)
        except BaseException:
            connection.close()
            raise
    return connection


def get_entry(connection: sqlite3.Connection, key: str) -> str | None:
    """Read the value of `key` from a store's key-value metadata table, and verify its checksum.

    An optional key that is not set gives None.

    Raises:
        sqlite3.DatabaseError: The value is damaged, or is required and missing.
    """
    query = "SELECT value, checksum FROM meta WHERE key = ?"
    if (found := connection.execute(query, (key,)).fetchone()) is None and key not in _REQUIRED:
        return None
    if not (found and isinstance(found[0], str) and zlib.crc32(found[0].encode()) == found[1]):
        raise sqlite3.DatabaseError(f"its {key} is missing, or does not match its checksum")
    return found[0]


def put_entry(connection: sqlite3.Connection, key: str, value: str) -> None:
    """Write a key, its value and the value's checksum to a store's metadata table."""
    connection.execute(
        "REPLACE INTO meta VALUES (?, ?, ?)", (key, value, zlib.crc32(value.encode()))
    )


def put_schema(connection: sqlite3.Connection, schema: Schema) -> None:
    """Write a store's feature names and gripper description to its metadata table.

    If the schema has gripper dimensions, also create the tables that hold point clouds.
    """
    put_entry(connection, "schema", pack_schema(schema))
    if schema.hand:
        for statement in (*VIEW_TABLES, f"PRAGMA user_version = {VERSION}"):
            connection.execute(statement)


def _create(connection: sqlite3.Connection, path: Path, schema: Schema) -> None:
    with transaction(connection, path):
        if _pragma(connection, "application_id"):
            return  # Another process has just created the store.
        connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {WITHOUT_HAND}")
        for statement in TABLES:
            connection.execute(statement)
        put_schema(connection, schema)
        put_entry(connection, "uuid", str(uuid.uuid4()))


def _check_format(connection: sqlite3.Connection, path: Path) -> None:
    version = _pragma(connection, "user_version")
    if _pragma(connection, "application_id") != APPLICATION_ID or version < 1:
        raise sqlite3.DatabaseError("its header is not that of a grasp store")
    if version > VERSION:
        cause = f"has format {version}, and this localfit_ros reads up to {VERSION}"
        # The header has no checksum, so a later format must repeat its number in this entry.
        if get_entry(connection, "format") is None:
            raise sqlite3.DatabaseError(f"it {cause}: upgrade, if a newer one wrote it")
        raise FileError(f"{path} {cause}: upgrade to open it.")


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    return int(connection.execute(f"PRAGMA {name}").fetchone()[0])


def encode(outcomes: Outcomes) -> Iterator[tuple[Any, ...]]:
    """Yield each grasp attempt as a tuple to insert into the SQLite table `grasps`.

    The tuple is in the order of `FIELDS`. Features and geometry are packed as blobs of 64-bit
    floats, and a checksum comes last.
    """
    edges = [len(outcomes.schema.object_features), outcomes.schema.opening_column]
    blocks = np.hsplit(outcomes.values.astype(_NUMBER, copy=False), edges)
    time = outcomes.time + 0.0  # SQLite would drop the sign of a zero.
    plain = outcomes.ids.tolist(), time.tolist(), outcomes.labels, outcomes.held.tolist()
    for row in zip(*plain, *((part.tobytes() for part in block) for block in blocks), strict=True):
        yield *row, _checksum(*row)


def decode(schema: Schema, rows: Sequence[Sequence[Any]]) -> Outcomes:
    """Convert rows of the SQLite table `grasps` to grasp attempts, without their point clouds.

    Args:
        schema: The store's schema.
        rows: The rows as SQLite returned them: a row number, and then the columns in `FIELDS`.

    Raises:
        sqlite3.DatabaseError: A row does not match its checksum.
    """
    if not all(map(is_intact, rows)):
        raise sqlite3.DatabaseError("a grasp does not match its checksum")
    _, ids, time, labels, held, *blobs, _ = zip(*rows, strict=True) if rows else [()] * 9
    geometry = len(schema.columns) - schema.opening_column
    widths = len(schema.object_features), len(schema.grasp_features), geometry
    values = np.hstack([_numbers(*pair) for pair in zip(blobs, widths, strict=True)])
    return Outcomes.of(schema, values, held, list(map(sys.intern, labels)), time, ids)


def is_intact(row: Sequence[Any]) -> bool:
    """Return whether a row of the SQLite table `grasps` matches the checksum in its last column.

    Args:
        row: The row as SQLite returned it: a row number, and then the columns in `FIELDS`.
    """
    try:
        return bool(_checksum(*row[1:-1]) == row[-1])
    except (TypeError, AttributeError, struct.error):  # Damage can change a value's type.
        return False


def _checksum(one: bytes, time: float, label: str, held: bool, *blobs: bytes) -> int:
    return zlib.crc32(b"".join((one, _TIME_AND_OUTCOME.pack(time, held), label.encode(), *blobs)))


def _numbers(blobs: Sequence[bytes], width: int) -> Floats:
    """Unpack blobs of 64-bit floats into a matrix with one row per blob and `width` columns.

    A short blob was written before a feature was added to the store, and is padded with NaN.
    """
    data = b"".join(blobs)
    if len(data) != len(blobs) * width * _NUMBER.itemsize:
        data = b"".join(blob + _UNKNOWN * (width - len(blob) // _NUMBER.itemsize) for blob in blobs)
    return np.frombuffer(data, _NUMBER).reshape(len(blobs), width)


def add_views(connection: sqlite3.Connection, outcomes: Outcomes) -> None:
    """Store the point cloud of each newly inserted attempt, and link the attempt to it.

    Identical clouds are stored once. An attempt that is not in the store, or that already has a
    cloud, is skipped.
    """
    link = "INSERT OR IGNORE INTO tried_on SELECT id, ? FROM grasps WHERE id = ?"
    for one, view in zip(outcomes.ids.tolist(), outcomes.views, strict=True):
        if connection.execute(link, (key := hash_of(view), one)).rowcount:
            connection.execute("INSERT OR IGNORE INTO views VALUES (?, ?)", (key, view))


def with_views(connection: sqlite3.Connection, outcomes: Outcomes) -> Outcomes:
    """Load each attempt's packed point cloud from the store, and return a copy with `views` set.

    Attempts on the same cloud share one bytes object, which saves memory.
    """
    query = "SELECT hash, points FROM tried_on JOIN views USING (hash) WHERE id = ?"
    shared: dict[bytes, bytes] = {}
    views = np.empty(len(outcomes), dtype=object)
    for row, one in enumerate(outcomes.ids.tolist()):
        key, view = connection.execute(query, (one,)).fetchone() or (None, b"")
        if key not in shared and not (isinstance(view, bytes) and key == hash_of(view)):
            raise sqlite3.DatabaseError("a view is missing, or does not match its hash")
        views[row] = shared.setdefault(key, view)
    return replace(outcomes, views=views)


def drop_unused_views(connection: sqlite3.Connection) -> None:
    """Delete the stored point clouds that no remaining grasp attempt refers to."""
    connection.execute("DELETE FROM tried_on WHERE id NOT IN (SELECT id FROM grasps)")
    connection.execute("DELETE FROM views WHERE hash NOT IN (SELECT hash FROM tried_on)")


def hash_of(view: bytes) -> bytes:
    """Return a 16-byte hash of a packed point cloud, which is its database key and its checksum."""
    return hashlib.sha256(view).digest()[:16]
