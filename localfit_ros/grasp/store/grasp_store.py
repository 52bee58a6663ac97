"""The grasp store: one SQLite file, which is the only truth."""

import fcntl
import math
import os
import sqlite3
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from localfit_ros.errors import FileError, InputError
from localfit_ros.grasp.labels import plain_label
from localfit_ros.grasp.outcomes import FIRST_DATE, ID, Outcomes
from localfit_ros.grasp.schema import Schema
from localfit_ros.grasp.store.database import (
    FIELDS,
    MissingStoreError,
    connect,
    decode,
    encode,
    get_entry,
    is_intact,
    put_entry,
    put_schema,
    transaction,
    translate_errors,
)
from localfit_ros.grasp.store.format import (
    BY_ROW,
    ENTRIES,
    OPTIONAL_TABLES,
    StoreContents,
    pack_tombstones,
    unpack_schema,
    unpack_tombstone,
)
from localfit_ros.grasp.store.views import add_views, drop_unused_views, with_views
from localfit_ros.modelfile import atomic_write
from localfit_ros.named import listed

_CHUNK = 5000  # Rows for each read, so that a long read never keeps a writer waiting.


class GraspStore(AbstractContextManager["GraspStore"]):
    """Every change is on disk before its method returns."""

    def __init__(self, path: str | Path, new: Schema | None = None, *, verify: bool = True) -> None:
        """Open a store, or create it.

        Args:
            path: The store's file.
            new: The schema with which to create a missing store. With None, it must exist.
            verify: Whether to check the file's structure and entries, which takes a while.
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
        """Let go of the file."""
        self._connection.close()
        if self._claim is not None:
            os.close(self._claim)
            self._claim = None

    def claim(self) -> None:
        """Become the one node that serves this store, until `close` or death."""
        self._claim = os.open(self.path, os.O_RDONLY)
        try:
            fcntl.flock(self._claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise FileError(
                f"Another node already serves {self.path}: call that one, or give this one "
                "another store."
            ) from error

    def revision(self) -> int:
        """A number that changes when another connection writes."""
        return int(self._one("PRAGMA data_version"))

    def busy(self) -> bool:
        """Whether another program is writing, so that a read would have to wait."""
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
        """Whether the path no longer leads to the file that was opened."""
        return not self.path.exists() or self.path.stat().st_ino != self._inode

    def get(self, key: str) -> str | None:
        """One entry of the store's description of itself."""
        with translate_errors(self.path):
            return get_entry(self._connection, key)

    def entries(self) -> dict[str, str]:
        """Return the entries that a copy of this store takes along with the schema."""
        return {key: value for key in ENTRIES if (value := self.get(key))}

    def put(self, entries: Mapping[str, str]) -> None:
        """Set entries of the store's description of itself.

        Args:
            entries: The new values, by key.
        """
        with self.transaction():
            for key, value in entries.items():
                put_entry(self._connection, key, value)

    def transaction(self) -> AbstractContextManager[None]:
        """Return a context whose changes reach the disk together when it ends, or not at all."""
        return transaction(self._connection, self.path)

    def now(self) -> float:
        """Return the time, in seconds since 1970, for a grasp that is being recorded.

        This is the host's clock, unless that has been set back since the last grasp was stored.
        The time then follows that grasp's closely, so that grasps keep their order of arrival.
        """
        return max(time.time(), math.nextafter(float(self.get("clock") or 0), math.inf))

    def schema(self) -> Schema:
        """What the store's grasps consist of."""
        return unpack_schema(str(self.get("schema")))

    def set_schema(self, new: Schema) -> None:
        """Change the schema. Once there are grasps, features can only be added at the end."""
        with self.transaction():
            old = self.schema()
            if new == old:
                return
            if len(self) and not new.same_hand(old):
                raise InputError(
                    f"{self.path} holds grasps that were not measured for this hand: give it a "
                    "new store."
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
        """The id that a request with this key gets, each time that it is sent to this store."""
        return uuid.uuid5(uuid.UUID(self.get("uuid")), request_key).bytes

    def add(self, outcomes: Outcomes) -> int:
        """Store the outcomes whose ids are new and not forgotten, and return how many that was."""
        schema = outcomes.schema
        with self.transaction():
            stored = self.schema()
            if (stored.columns, stored.object_features) != (schema.columns, schema.object_features):
                raise InputError(f"{self.path} holds grasps with {listed(stored.columns)}.")
            insert = f"INSERT INTO grasps ({FIELDS}) SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8"
            insert += " WHERE ?1 NOT IN forgotten"
            rows = encode(outcomes)
            added = self._connection.executemany(f"{insert} ON CONFLICT DO NOTHING", rows).rowcount
            if stored.hand:
                add_views(self._connection, outcomes)
            if added:
                self.put({"clock": repr(self.now())})
            return added

    def amend(self, outcomes: Outcomes) -> None:
        """Overwrite stored outcomes. Each keeps its view and its place in the order of arrival.

        Args:
            outcomes: The corrected outcomes, under their stored ids and in the store's schema.
        """
        update = f"UPDATE grasps SET ({FIELDS}) = (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) WHERE id = ?1"
        with self.transaction():
            self._connection.executemany(update, encode(outcomes))

    def forget(
        self, ids: Iterable[bytes] = (), label: str = "", before: float | None = None
    ) -> int:
        """Remove outcomes, keep their ids and any tombstones, and return how many there were.

        Args:
            ids: Outcomes to remove, whatever their label and time.
            label: Also remove the outcomes of this object.
            before: Also remove the outcomes before this time, or with a label only those. If it
                is a date, outcomes with no date stay, because their age is unknown.
        """
        removals: list[tuple[str, Sequence[object]]] = [("id = ?", [one]) for one in ids]
        if label and not plain_label(label):
            raise InputError(f"The label {label!r} is blank; give the name of an object.")
        filters = {
            "plain_label(object) = ?": plain_label(label) or None,
            "time < ?": before,
            "time >= ?": FIRST_DATE if before is not None and before >= FIRST_DATE else None,
        }
        if given := {test: value for test, value in filters.items() if value is not None}:
            removals.append((" AND ".join(given), list(given.values())))
        count, execute = 0, self._connection.execute
        with self.transaction():
            edited, schema = self.edited(), self.schema()
            for test, values in removals:
                chosen = f"FROM grasps WHERE {test}"
                rows = filter(is_intact, execute(f"SELECT number, {FIELDS} {chosen}", values))
                if imported := [r for r in rows if edited.get(r[1], r[1])[6] >> 4 == BY_ROW]:
                    self.mark("tombstones", pack_tombstones(self._decoded(schema, imported)))
                execute(f"INSERT OR IGNORE INTO forgotten SELECT id {chosen}", values)
                count += execute(f"DELETE {chosen}", values).rowcount
            if count and schema.hand:
                drop_unused_views(self._connection)
        return count

    def count_undated(self, label: str = "") -> int:
        """Return how many outcomes have a time that is not a date, such as a simulation's.

        Args:
            label: If it is not empty, count only the outcomes of this object.
        """
        query = "SELECT count(*) FROM grasps WHERE time < ? AND ? IN ('', plain_label(object))"
        return int(self._one(query, FIRST_DATE, plain_label(label)))

    def forgotten(self) -> set[bytes]:
        """The ids that were removed, which nothing may bring back."""
        return {one for (one,) in self._ids_in("forgotten")}

    def edited(self) -> dict[bytes, bytes]:
        """Return the present id of each grasp's row, if that was edited after its first import."""
        return dict(self._ids_in("edited"))

    def tombstones(self) -> dict[bytes, bytes]:
        """Return what is kept of each forgotten grasp that came from a table, by its id."""
        with translate_errors(self.path):
            try:
                return {unpack_tombstone(one)[0]: one for _, one in self._rows("tombstones")}
            except ValueError as error:
                raise sqlite3.DatabaseError(error) from error

    def mark(self, table: str, rows: Mapping[bytes, bytes]) -> None:
        """Add or replace rows in an optional table.

        Args:
            table: "edited" or "tombstones".
            rows: The rows, as the method of that name returns them.
        """
        if rows:
            with self.transaction():
                columns = OPTIONAL_TABLES[table]
                self._connection.execute(f"CREATE TABLE IF NOT EXISTS {table} {columns}")
                self._connection.executemany(f"REPLACE INTO {table} VALUES (?, ?)", rows.items())

    def mark_forgotten(self, ids: Iterable[bytes]) -> None:
        """Count these ids as forgotten, except any that this store holds."""
        insert = "INSERT OR IGNORE INTO forgotten SELECT ?1 WHERE ?1 NOT IN (SELECT id FROM grasps)"
        with self.transaction():
            self._connection.executemany(insert, zip(ids))

    def find(self, one: bytes) -> Outcomes:
        """The outcome with this id, or none."""
        with translate_errors(self.path):
            query = f"SELECT number, {FIELDS} FROM grasps WHERE id = ?"
            return decode(self.schema(), self._connection.execute(query, (one,)).fetchall())

    def read(self, after: int = 0) -> tuple[Outcomes, int]:
        """Return the outcomes, with plain labels, and the number of the last one.

        Args:
            after: Read only the outcomes that were stored after the one with this number.
        """
        outcomes, last = self._read(after)
        outcomes.labels[:] = list(map(plain_label, outcomes.labels))
        return outcomes, last

    def contents(self) -> StoreContents:
        """Return everything that a copy of this store needs."""
        outcomes, tombstones = self._read(0)[0], self.tombstones()
        forgotten = self.forgotten().union(tombstones)
        return StoreContents(outcomes, forgotten, self.entries(), self.edited(), tombstones)

    def _read(self, after: int) -> tuple[Outcomes, int]:
        query = f"SELECT number, {FIELDS} FROM grasps WHERE number > ? ORDER BY number LIMIT ?"
        with translate_errors(self.path):
            schema = self.schema()
            parts = [decode(schema, [])]
            while True:
                with self._connection:  # So that nobody forgets a grasp before its view is read.
                    self._connection.execute("BEGIN")
                    if not (rows := self._connection.execute(query, (after, _CHUNK)).fetchall()):
                        break
                    parts.append(self._decoded(schema, rows))
                    after = rows[-1][0]
        return Outcomes.joined(parts), after

    def _decoded(self, schema: Schema, rows: list[Any]) -> Outcomes:
        outcomes = decode(schema, rows)
        return with_views(self._connection, outcomes) if schema.hand else outcomes

    def _rows(self, table: str) -> list[Any]:
        exists = self._one("SELECT count(*) FROM sqlite_master WHERE name = ?", table)
        unused = table in OPTIONAL_TABLES and not exists
        return [] if unused else self._connection.execute(f"SELECT * FROM {table}").fetchall()

    def _ids_in(self, table: str) -> list[Any]:
        with translate_errors(self.path):
            rows = self._rows(table)
            if not all(isinstance(one, bytes) and len(one) == ID.itemsize for one in chain(*rows)):
                raise sqlite3.DatabaseError(f"an id in the table {table} is malformed")
        return rows

    def _one(self, query: str, *arguments: object) -> Any:
        with translate_errors(self.path):
            return self._connection.execute(query, arguments).fetchone()[0]


def store_exists(path: Path) -> bool:
    """Return whether there is a store at `path`. Any other file that is not empty raises."""
    try:
        connect(path, None).close()
    except MissingStoreError:
        return False
    return True


@contextmanager
def all_or_nothing(path: Path, new: Schema) -> Iterator[GraspStore]:
    """Open a store for changes that take effect together when the block ends, or not at all.

    Args:
        path: The store's file. A new one appears there only once it is complete.
        new: The schema with which to create a missing store.
    """
    if store_exists(path):
        with GraspStore(path, verify=False) as store, store.transaction():
            yield store
        return
    with translate_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as draft:
        try:
            with GraspStore(draft.name, new) as store, store.transaction():
                yield store
        except FileError as error:
            raise FileError(str(error).replace(str(Path(draft.name)), str(path))) from error
        if store_exists(path):
            raise FileError(f"Another program has just created {path}; run the command again.")
        # SQLite would roll the journal of a deleted store back into the new one.
        Path(f"{path}-journal").unlink(missing_ok=True)
