"""The views of a store with a hand. Each is kept once, under its hash, which checks it too."""

import hashlib
import sqlite3
from dataclasses import replace

import numpy as np

from localfit_ros.grasp.outcomes import Outcomes


def add_views(connection: sqlite3.Connection, outcomes: Outcomes) -> None:
    """Give each of these outcomes its view, if it has just been stored."""
    link = "INSERT OR IGNORE INTO tried_on SELECT id, ? FROM grasps WHERE id = ?"
    for one, view in zip(outcomes.ids.tolist(), outcomes.views, strict=True):
        if connection.execute(link, (key := hash_of(view), one)).rowcount:
            connection.execute("INSERT OR IGNORE INTO views VALUES (?, ?)", (key, view))


def with_views(connection: sqlite3.Connection, outcomes: Outcomes) -> Outcomes:
    """The outcomes that were just read, with their views. Those on one view share its bytes."""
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
    """After outcomes have been removed."""
    connection.execute("DELETE FROM tried_on WHERE id NOT IN (SELECT id FROM grasps)")
    connection.execute("DELETE FROM views WHERE hash NOT IN (SELECT hash FROM tried_on)")


def hash_of(view: bytes) -> bytes:
    """Return the key under which the packed cloud `view` is stored."""
    return hashlib.sha256(view).digest()[:16]
