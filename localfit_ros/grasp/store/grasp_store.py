"""The grasp store: one SQLite file, which is the only truth."""

import fcntl
import os
import sqlite3
import uuid
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from localfit_ros.errors import FileError, InputError
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.schema import Schema
from localfit_ros.grasp.store.database import (
    FIELDS,
    connect,
    decode,
    encode,
    get_entry,
    put_entry,
    put_schema,
    transaction,
    translate_errors,
)
from localfit_ros.grasp.store.format import pack_tuning, unpack_schema, unpack_tuning
from localfit_ros.grasp.store.views import add_views, drop_unused_views, with_views
from localfit_ros.grasp.tuning import Tuning
from localfit_ros.named import listed

_CHUNK = 5000  # Rows for each read, so that a long read never keeps a writer waiting.


class GraspStore(AbstractContextManager["GraspStore"]):
    """Every change is on disk before its method returns."""

    def __init__(self, path: Path, new: Schema | None = None, *, verify: bool = True) -> None:
        """Open the store at `path`. If there is none and `new` is given, create it."""
        self.path = path
        self._connection = connect(path, new)
        self._claim: int | None = None
        self._inode = path.stat().st_ino
        with translate_errors(path):
            if verify and (verdict := self._one("PRAGMA quick_check(1)")) != "ok":
                self.close()
                raise sqlite3.DatabaseError(verdict.splitlines()[-1])
            self._namespace = uuid.UUID(self.get("uuid"))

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

    def put(self, key: str, value: str) -> None:
        """Set one entry of the store's description of itself."""
        with transaction(self._connection, self.path):
            put_entry(self._connection, key, value)

    def schema(self) -> Schema:
        """What the store's grasps consist of."""
        with translate_errors(self.path):
            return unpack_schema(self.get("schema") or "")

    def set_schema(self, new: Schema) -> None:
        """Change the schema. Once there are grasps, features can only be added at the end."""
        with transaction(self._connection, self.path):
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
            self._connection.execute("DELETE FROM meta WHERE key = 'forest'")

    def tuning(self) -> Tuning | None:
        """What `fit grasps` chose, if it has been run."""
        text = self.get("forest")
        with translate_errors(self.path):
            return None if text is None else unpack_tuning(text)

    def set_tuning(self, tuning: Tuning) -> None:
        """Keep a tuning, where a running node finds it."""
        self.put("forest", pack_tuning(tuning))

    def id_for(self, request_key: str) -> bytes:
        """The id that a request with this key gets, each time that it is sent to this store."""
        return uuid.uuid5(self._namespace, request_key).bytes

    def add(self, outcomes: Outcomes) -> int:
        """Store the outcomes whose ids are new and not forgotten, and return how many that was."""
        schema = outcomes.schema
        with transaction(self._connection, self.path):
            stored = self.schema()
            if (stored.columns, stored.object_features) != (schema.columns, schema.object_features):
                raise InputError(f"{self.path} holds grasps with {listed(stored.columns)}.")
            insert = f"INSERT INTO grasps ({FIELDS}) SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8"
            insert += " WHERE ?1 NOT IN forgotten"
            rows = encode(outcomes)
            added = self._connection.executemany(f"{insert} ON CONFLICT DO NOTHING", rows).rowcount
            if stored.hand:
                add_views(self._connection, outcomes)
            return added

    def forget(
        self, ids: Iterable[bytes] = (), label: str = "", before: float | None = None
    ) -> int:
        """Remove outcomes by id, and all that match `label` and `before`. Returns how many."""
        removals: list[tuple[str, Sequence[object]]] = [("id = ?", [one]) for one in ids]
        filters = {"object = ?": label or None, "time < ?": before}
        if given := {test: value for test, value in filters.items() if value is not None}:
            removals.append((" AND ".join(given), list(given.values())))
        count, execute = 0, self._connection.execute
        with transaction(self._connection, self.path):
            for test, values in removals:
                chosen = f"FROM grasps WHERE {test}"
                execute(f"INSERT OR IGNORE INTO forgotten SELECT id {chosen}", values)
                count += execute(f"DELETE {chosen}", values).rowcount
            if count and self.schema().hand:
                drop_unused_views(self._connection)
        return count

    def forgotten(self) -> set[bytes]:
        """The ids that were removed, which nothing may bring back."""
        with translate_errors(self.path):
            return {one for (one,) in self._connection.execute("SELECT id FROM forgotten")}

    def mark_forgotten(self, ids: Iterable[bytes]) -> None:
        """Count these ids as forgotten, except any that this store holds."""
        insert = "INSERT OR IGNORE INTO forgotten SELECT ?1 WHERE ?1 NOT IN (SELECT id FROM grasps)"
        with transaction(self._connection, self.path):
            self._connection.executemany(insert, zip(ids))

    def find(self, one: bytes) -> Outcomes:
        """The outcome with this id, or none."""
        with translate_errors(self.path):
            query = f"SELECT number, {FIELDS} FROM grasps WHERE id = ?"
            return decode(self.schema(), self._connection.execute(query, (one,)).fetchall())

    def read(self, after: int = 0) -> tuple[Outcomes, int]:
        """The outcomes stored after the one numbered `after`, and the last one's number."""
        query = f"SELECT number, {FIELDS} FROM grasps WHERE number > ? ORDER BY number LIMIT ?"
        with translate_errors(self.path):
            schema = self.schema()
            parts = [decode(schema, [])]
            while True:
                with self._connection:  # So that nobody forgets a grasp before its view is read.
                    self._connection.execute("BEGIN")
                    if not (rows := self._connection.execute(query, (after, _CHUNK)).fetchall()):
                        break
                    part, after = decode(schema, rows), rows[-1][0]
                    parts.append(with_views(self._connection, part) if schema.hand else part)
        return Outcomes.joined(parts), after

    def _one(self, query: str, *arguments: object) -> Any:
        with translate_errors(self.path):
            return self._connection.execute(query, arguments).fetchone()[0]
