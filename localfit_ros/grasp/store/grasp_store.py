"""Reading and changing a grasp store, which is one SQLite file."""

import fcntl
import math
import os
import sqlite3
import time
import uuid
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

from localfit_ros.errors import FileError, InputError
from localfit_ros.grasp.outcomes import FIRST_DATE, ID, Outcomes, plain_label
from localfit_ros.grasp.schema import Schema
from localfit_ros.grasp.store.database import (
    FIELDS,
    MissingStoreError,
    add_views,
    connect,
    decode,
    drop_unused_views,
    encode,
    get_entry,
    is_intact,
    put_entry,
    put_schema,
    transaction,
    translate_errors,
    with_views,
)
from localfit_ros.grasp.store.format import (
    ENTRIES,
    OPTIONAL_TABLES,
    StoreContents,
    pack_tombstones,
    unpack_schema,
    unpack_tombstone,
)
from localfit_ros.modelfile import atomic_write
from localfit_ros.named import listed

_CHUNK = 5000  # Rows in each read, so that reading a large store never keeps a writer waiting.
_SELECT = f"SELECT number, {FIELDS} FROM grasps"


class GraspStore(AbstractContextManager["GraspStore"]):
    """An open SQLite file of grasp attempts. Every change is on disk before its method returns."""

    def __init__(self, path: str | Path, new: Schema | None = None, *, verify: bool = True) -> None:
        """Open a grasp store's SQLite file, or create it.

        Args:
            path: The store's file.
            new: The schema with which to create a missing store. With None, the store must exist.
            verify: Whether to run SQLite's slow integrity check, and verify the metadata checksums.
        """
        self.path = Path(path)
        self._connection = connect(self.path, new)
        self._connection.create_function("plain_label", 1, lambda text: plain_label(str(text)))
        self._claim: int | None = None
        self._inode = self.path.stat().st_ino
        with ExitStack() as on_failure, translate_errors(self.path):
            on_failure.callback(self.close)
            if verify and (verdict := self._one("PRAGMA integrity_check(1)")) != "ok":
                raise sqlite3.DatabaseError(verdict.splitlines()[-1])
            for key in (*ENTRIES, "clock") if verify else ():
                self.get(key)
            on_failure.pop_all()

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return int(self._one("SELECT count(*) FROM grasps"))

    def close(self) -> None:
        """Close the database, and release the file lock if `claim` took one."""
        self._connection.close()
        if self._claim is not None:
            os.close(self._claim)
            self._claim = None

    def claim(self) -> None:
        """Take an exclusive file lock, so that no other node can serve this store.

        The lock lasts until the store is closed or the process ends.

        Raises:
            FileError: Another node has claimed the store.
        """
        self._claim = os.open(self.path, os.O_RDONLY)
        try:
            fcntl.flock(self._claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise FileError(
                f"Another node already serves {self.path}: call that one, or give this one "
                "another store."
            ) from error

    def revision(self) -> int:
        """Return a number that changes whenever another connection writes to the store."""
        return int(self._one("PRAGMA data_version"))

    def busy(self) -> bool:
        """Return whether another program is writing, so that a read would have to wait."""
        timeout = self._one("PRAGMA busy_timeout")
        self._one("PRAGMA busy_timeout = 0")
        try:
            self.revision()
        except FileError as error:
            return "locked" in str(error.__cause__)
        finally:
            self._one(f"PRAGMA busy_timeout = {timeout}")
        return False

    def moved(self) -> bool:
        """Return whether the file has been deleted, renamed or replaced since it was opened."""
        return not self.path.exists() or self.path.stat().st_ino != self._inode

    def get(self, key: str) -> str | None:
        """Return a value from the store's key-value metadata table, or None if `key` is not set."""
        with translate_errors(self.path):
            return get_entry(self._connection, key)

    def entries(self) -> dict[str, str]:
        """Return the key-value metadata that is copied when this store is exported or pruned.

        It includes the store's UUID and the options of its last import, but not the schema.
        """
        return {key: value for key in ENTRIES if (value := self.get(key))}

    def put(self, entries: Mapping[str, str]) -> None:
        """Write key-value pairs to the store's metadata table, in one transaction."""
        with self._transaction():
            for key, value in entries.items():
                put_entry(self._connection, key, value)

    def now(self) -> float:
        """Return the timestamp for a new grasp attempt, in seconds since 1970.

        This is the later of the host's clock and the instant just after the last attempt was
        stored. So attempts stay in order even if the clock is set back.
        """
        return max(time.time(), math.nextafter(float(self.get("clock") or 0), math.inf))

    def schema(self) -> Schema:
        """Return the schema, which names the store's features and describes its gripper."""
        return unpack_schema(str(self.get("schema")))

    def set_schema(self, new: Schema) -> None:
        """Replace the store's schema, which names its features and describes its gripper.

        Raises:
            InputError: The store has attempts, and `new` has other gripper dimensions, or changes
                the features in any other way than by adding some at the end.
        """
        with self._transaction():
            old = self.schema()
            if new == old:
                return
            if len(self) and not new.same_hand(old):
                raise InputError(
                    f"{self.path} holds grasps that were not measured for this hand: give the "
                    "hand a new store."
                )
            kept = (
                new.object_features[: len(old.object_features)] == old.object_features
                and new.grasp_features[: len(old.grasp_features)] == old.grasp_features
                and new.has_pose == old.has_pose
            )
            if len(self) and not kept:
                raise InputError(
                    f"{self.path} holds grasps with {listed(old.columns)}: keep those."
                )
            put_schema(self._connection, new)

    def id_for(self, request_key: str) -> bytes:
        """Derive an attempt's 16-byte UUID from the client's idempotency key, `request_key`.

        The same key always gives the same id in this store, so a retried request is stored once.
        """
        return uuid.uuid5(uuid.UUID(self.get("uuid")), request_key).bytes

    def add(self, outcomes: Outcomes, *, overwrite: bool = False) -> int:
        """Insert grasp attempts, and return how many were written.

        An attempt is skipped if its id is stored already, or was deleted with `forget`.

        Args:
            outcomes: The attempts, in the store's schema.
            overwrite: Whether to update a stored attempt with the same id instead of skipping it.
                The updated attempt keeps its point cloud and its place in the storage order.
        """
        schema, cells = outcomes.schema, "?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8"
        action = f"UPDATE SET ({FIELDS}) = ({cells})" if overwrite else "NOTHING"
        insert = f"INSERT INTO grasps ({FIELDS}) SELECT {cells} WHERE ?1 NOT IN forgotten"
        with self._transaction():
            stored = self.schema()
            if (stored.columns, stored.object_features) != (schema.columns, schema.object_features):
                raise InputError(f"{self.path} holds grasps with {listed(stored.columns)}.")
            statement = f"{insert} ON CONFLICT (id) DO {action}"
            added = self._connection.executemany(statement, encode(outcomes)).rowcount
            if stored.hand:
                add_views(self._connection, outcomes)
            if added:
                self.put({"clock": repr(self.now())})
            return added

    def apply(self, changes: StoreContents) -> None:
        """Write a set of changes to the store in one transaction.

        The schema, metadata, attempts and import records in `changes` are added, or replace the
        stored ones. The attempts whose ids are in `changes.forgotten` are deleted.
        """
        with self._transaction():
            self.set_schema(changes.outcomes.schema)
            self.put(changes.entries)
            self._put_rows("origins", changes.origins)
            self.add(changes.outcomes, overwrite=True)
            self._remove(changes.forgotten)
            self._put_rows("tombstones", changes.tombstones)

    def forget(
        self, ids: Iterable[bytes] = (), label: str = "", before: float | None = None
    ) -> int:
        """Permanently delete grasp attempts, and return how many were deleted.

        The store keeps their ids, and a copy of the row (a tombstone) for each attempt that came
        from a table, so that no retry, import or merge adds them again.

        Args:
            ids: The ids of attempts to delete, whatever their label and time.
            label: Also delete the attempts on the object with this label.
            before: Also delete the attempts before this time, in seconds. With a `label`, this
                applies only to that object's attempts. If the time is a calendar date, attempts
                with simulation time or no date are kept, because their age is unknown.
        """
        if label and not plain_label(label):
            raise InputError(f"The label {label!r} is blank; give the name of an object.")
        filters = {
            "plain_label(object) = ?": plain_label(label) or None,
            "time < ?": before,
            "time >= ?": FIRST_DATE if before is not None and before >= FIRST_DATE else None,
        }
        given = {test: value for test, value in filters.items() if value is not None}
        execute = self._connection.execute
        with self._transaction():
            rows = [row for one in ids for row in execute(f"{_SELECT} WHERE id = ?", [one])]
            rows += execute(f"{_SELECT} WHERE {' AND '.join(given) or 0}", list(given.values()))
            intact = decode(self.schema(), list(filter(is_intact, rows)))
            self._put_rows("tombstones", pack_tombstones(intact, dict(self._id_rows("origins"))))
            return self._remove({row[1] for row in rows})

    def count_undated(self, label: str = "") -> int:
        """Count the attempts whose timestamp is not a calendar date, such as simulation time.

        Args:
            label: If it is not empty, count only the attempts on the object with this label.
        """
        query = "SELECT count(*) FROM grasps WHERE time < ? AND ? IN ('', plain_label(object))"
        return int(self._one(query, FIRST_DATE, plain_label(label)))

    def forgotten(self) -> set[bytes]:
        """Return the ids of all deleted attempts, which are kept so that none is added again."""
        return {one for (one,) in self._id_rows("forgotten")}

    def find(self, one: bytes) -> Outcomes:
        """Look up the attempt whose id is `one`, and return it as a table of one row, or of none.

        The attempt's point cloud is not loaded.
        """
        with translate_errors(self.path):
            rows = self._connection.execute(f"{_SELECT} WHERE id = ?", [one]).fetchall()
            return decode(self.schema(), rows)

    def read(self, after: int = 0) -> tuple[Outcomes, int]:
        """Return the stored attempts, and the database row number of the last one.

        Object labels are normalised, so that labels that look the same are equal.

        Args:
            after: Read only the attempts after this row number. To get only new attempts, pass the
                number that the previous call returned.
        """
        outcomes, last = self._read(after)
        outcomes.labels[:] = list(map(plain_label, outcomes.labels))
        return outcomes, last

    def contents(self) -> StoreContents:
        """Load the whole store into memory, verifying every checksum.

        The result has the attempts, the metadata, and the records of imported and deleted attempts.
        """
        with translate_errors(self.path):
            try:
                tombstones = {unpack_tombstone(one)[0]: one for _, one in self._rows("tombstones")}
            except ValueError as error:
                raise sqlite3.DatabaseError(error) from error
        forgotten, origins = self.forgotten().union(tombstones), dict(self._id_rows("origins"))
        return StoreContents(self._read(0)[0], forgotten, self.entries(), origins, tombstones)

    def _read(self, after: int) -> tuple[Outcomes, int]:
        query = f"{_SELECT} WHERE number > ? ORDER BY number LIMIT {_CHUNK}"
        with translate_errors(self.path):
            schema = self.schema()
            parts = [Outcomes.empty(schema)]
            while True:
                with self._connection:  # So that nobody forgets a grasp before its view is read.
                    self._connection.execute("BEGIN")
                    if not (rows := self._connection.execute(query, [after]).fetchall()):
                        return Outcomes.joined(parts), after
                    part, after = decode(schema, rows), rows[-1][0]
                    parts.append(with_views(self._connection, part) if schema.hand else part)

    def _remove(self, ids: set[bytes]) -> int:
        """Delete the attempts with these ids, and return how many were deleted.

        Every id is also added to the table `forgotten`, so that it cannot be stored again.
        """
        rows = [(one,) for one in sorted(ids)]
        self._connection.executemany("INSERT OR IGNORE INTO forgotten VALUES (?)", rows)
        count = self._connection.executemany("DELETE FROM grasps WHERE id = ?", rows).rowcount
        if count and self.schema().hand:
            drop_unused_views(self._connection)
        return count

    def _put_rows(self, table: str, rows: Mapping[bytes, bytes]) -> None:
        """Insert or replace rows, by id, in the SQLite table `table`, creating it if needed."""
        if rows:
            self._connection.execute(f"CREATE TABLE IF NOT EXISTS {table} {OPTIONAL_TABLES[table]}")
            self._connection.executemany(f"REPLACE INTO {table} VALUES (?, ?)", rows.items())

    def _rows(self, table: str) -> list[Any]:
        exists = self._one("SELECT count(*) FROM sqlite_master WHERE name = ?", table)
        unused = table in OPTIONAL_TABLES and not exists
        return [] if unused else self._connection.execute(f"SELECT * FROM {table}").fetchall()

    def _id_rows(self, table: str) -> list[Any]:
        """Return all rows of an SQLite table whose cells are 16-byte values, such as attempt ids.

        Raises:
            DamagedStoreError: A cell has another type or length.
        """
        with translate_errors(self.path):
            rows = self._rows(table)
            if not all(isinstance(one, bytes) and len(one) == ID.itemsize for one in chain(*rows)):
                raise sqlite3.DatabaseError(f"an id in the table {table} is malformed")
        return rows

    def _transaction(self) -> AbstractContextManager[None]:
        return transaction(self._connection, self.path)

    def _one(self, query: str, *arguments: object) -> Any:
        """Run a query, and return the first cell of its first row."""
        with translate_errors(self.path):
            return self._connection.execute(query, arguments).fetchone()[0]


def store_exists(path: Path) -> bool:
    """Return whether there is a store at `path`. An empty file counts as no store.

    Raises:
        FileError: The file is damaged, or is something other than a store.
    """
    try:
        connect(path, None).close()
    except MissingStoreError:
        return False
    return True


def write_changes(path: Path, changes: StoreContents) -> None:
    """Write attempts, metadata and deletions to a grasp store atomically, creating it if needed.

    Args:
        path: The store's file. A new store appears there only once it is complete.
        changes: What to add, replace and forget, as for `GraspStore.apply`.
    """
    if store_exists(path):
        with GraspStore(path, verify=False) as store:
            store.apply(changes)
        return
    with translate_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as draft:
        try:
            with GraspStore(draft.name, changes.outcomes.schema) as store:
                store.apply(changes)
        except FileError as error:
            raise FileError(str(error).replace(str(Path(draft.name)), str(path))) from error
        if store_exists(path):
            raise FileError(f"Another program has just created {path}; run the command again.")
        # SQLite would roll the journal of a deleted store back into the new one.
        Path(f"{path}-journal").unlink(missing_ok=True)
