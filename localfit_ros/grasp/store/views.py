"""The tables that hold views, which are the packed point clouds of a store with a hand.

Each view is stored once, under a hash of its bytes, which also serves as its checksum.
"""

import hashlib
import sqlite3
from dataclasses import replace

import numpy as np

from localfit_ros.grasp.outcomes import Outcomes


def add_views(connection: sqlite3.Connection, outcomes: Outcomes) -> None:
    """Link each of these outcomes to its view, if it has just been added to the store."""
    link = "INSERT OR IGNORE INTO tried_on SELECT id, ? FROM grasps WHERE id = ?"
    for one, view in zip(outcomes.ids.tolist(), outcomes.views, strict=True):
        if connection.execute(link, (key := hash_of(view), one)).rowcount:
            connection.execute("INSERT OR IGNORE INTO views VALUES (?, ?)", (key, view))


def with_views(connection: sqlite3.Connection, outcomes: Outcomes) -> Outcomes:
    """Return outcomes that were just read, with their views. Equal views share their bytes."""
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
    """Delete the views that no stored outcome refers to any more."""
    connection.execute("DELETE FROM tried_on WHERE id NOT IN (SELECT id FROM grasps)")
    connection.execute("DELETE FROM views WHERE hash NOT IN (SELECT hash FROM tried_on)")


def hash_of(view: bytes) -> bytes:
    """Return the key under which the packed cloud `view` is stored."""
    return hashlib.sha256(view).digest()[:16]
