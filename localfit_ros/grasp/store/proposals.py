"""Keeps recently proposed grasps, so that an attempt of one can be recorded after a restart.

The proposals have an SQLite file of their own beside the store. Proposing then never waits for
another writer of the store or for the disk, and a read-only store can still propose.
"""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.errors import FileError
from localfit_ros.grasp.outcomes import ID
from localfit_ros.grasp.schema import Schema
from localfit_ros.grasp.store.database import DamagedStoreError, translate_errors
from localfit_ros.grasp.store.format import PROPOSAL_TABLE, pack_schema

PROPOSALS_KEPT = 10_000


class RecentProposals:
    """A cache of the latest proposed grasps, so that an outcome can be recorded by proposal id.

    The cache is kept in memory, and also in a file beside the grasp store if that can be written.
    """

    def __init__(self, store: Path) -> None:
        """Set up a cache of proposed grasps in the file `<store>-proposals`.

        The file is not created until the first proposal is added.

        Args:
            store: The path of the grasp store.
        """
        self._path = store.with_name(f"{store.name}-proposals")
        self._recent: dict[tuple[str, bytes], tuple[Floats, bytes]] = {}  # Oldest first.

    def add(self, schema: Schema, proposals: dict[bytes, Floats], view: bytes) -> None:
        """Cache the grasps proposed for one point cloud, and drop the oldest if the cache is full.

        Args:
            schema: The store's schema.
            proposals: Each proposed grasp's features, opening and pose as one row, by its id.
            view: The point cloud on which the grasps were proposed, packed as bytes.
        """
        packed = pack_schema(schema)
        self._recent |= {(packed, one): (values, view) for one, values in proposals.items()}
        while len(self._recent) > PROPOSALS_KEPT:
            del self._recent[next(iter(self._recent))]
        if not proposals:
            return
        reply = b"".join(proposals), np.array(list(proposals.values()), "<f8").tobytes(), view
        with suppress(FileError, OSError):  # A bad disk is reported when recording.
            try:
                self._write(len(proposals), reply, _checksum(schema, *reply))
            except DamagedStoreError:
                self._path.unlink()
                self._write(len(proposals), reply, _checksum(schema, *reply))

    def find(self, schema: Schema, one: bytes) -> tuple[Floats, bytes] | None:
        """Look up a proposed grasp by its id, in memory and then in the cache file.

        Args:
            schema: The store's schema. A proposal that was made for another gripper is ignored.
            one: The proposal's id.

        Returns:
            The grasp's features, opening and pose as one row, and the packed point cloud that it
            was proposed on. None if the id is unknown.
        """
        if (key := (pack_schema(schema), one)) in self._recent or not self._path.exists():
            return self._recent.get(key)
        query = "SELECT ids, grasps, view, checksum FROM replies WHERE instr(ids, ?)"
        with suppress(FileError, TypeError), self._connected() as connection:
            for ids, grasps, view, checksum in connection.execute(query, (one,)):
                if _checksum(schema, ids, grasps, view) == checksum:
                    values = np.frombuffer(grasps, "<f8").reshape(-1, len(schema.columns))
                    return values[np.frombuffer(ids, ID).tolist().index(one)], view
        return None

    def copy_from(self, other: "RecentProposals") -> None:
        """Copy the proposed grasps in another store's cache file into this store's cache file.

        This is for a store that replaces a damaged one, so read errors are ignored.
        """
        if other._path.exists():
            with suppress(FileError, TypeError), other._connected() as connection:
                for _, *reply, checksum in connection.execute("SELECT * FROM replies").fetchall():
                    self._write(len(reply[0]) // ID.itemsize, tuple(reply), checksum)

    def _write(self, count: int, reply: tuple[bytes, ...], checksum: int) -> None:
        total = "(SELECT ifnull(max(total), 0) FROM replies)"
        with self._connected() as connection, connection:
            connection.execute(PROPOSAL_TABLE)
            insert = f"INSERT INTO replies VALUES ({total} + ?, ?, ?, ?, ?)"
            connection.execute(insert, (count, *reply, checksum))
            connection.execute(f"DELETE FROM replies WHERE total <= {total} - {PROPOSALS_KEPT}")

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        with translate_errors(self._path), closing(sqlite3.connect(self._path)) as connection:
            connection.execute("PRAGMA synchronous = OFF")  # A killed process still loses nothing.
            yield connection


def _checksum(schema: Schema, *reply: bytes) -> int:
    return zlib.crc32(b"".join((pack_schema(schema).encode(), *reply)))
