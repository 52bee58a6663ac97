"""The file format of a grasp store. Every table, column and JSON key is spelled here."""

import json
import math
import uuid
import zlib
from collections.abc import Callable, Container
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from localfit_ros.grasp.hand import Hand
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.schema import Schema
from localfit_ros.named import entries_of, fields_of

VERSION, WITHOUT_HAND = 2, 1  # Only a store with a hand needs the newer format.
APPLICATION_ID = int.from_bytes(b"LFGS", "big")
TABLES = (
    "CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL, checksum INTEGER NOT NULL)",
    "CREATE TABLE forgotten (id BLOB PRIMARY KEY) WITHOUT ROWID",
    """CREATE TABLE grasps (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        id BLOB NOT NULL UNIQUE,
        time REAL NOT NULL,
        object TEXT NOT NULL,
        held INTEGER NOT NULL,
        object_features BLOB NOT NULL,
        grasp_features BLOB NOT NULL,
        geometry BLOB NOT NULL,
        checksum INTEGER NOT NULL
    )""",
)
VIEW_TABLES = (
    "CREATE TABLE IF NOT EXISTS views (hash BLOB NOT NULL UNIQUE, points BLOB NOT NULL)",
    "CREATE TABLE IF NOT EXISTS tried_on (id BLOB PRIMARY KEY, hash BLOB NOT NULL) WITHOUT ROWID",
)
# These are created on first use. Older releases ignore them, so they need no new format number.
OPTIONAL_TABLES = {
    "origins": "(id BLOB PRIMARY KEY, origin BLOB NOT NULL) WITHOUT ROWID",
    "tombstones": "(id BLOB NOT NULL UNIQUE, grasp BLOB NOT NULL)",
}
# In the file of proposals. `total` counts the proposals up to and including those of this reply.
PROPOSAL_TABLE = """CREATE TABLE IF NOT EXISTS replies (
    total INTEGER PRIMARY KEY, ids BLOB, grasps BLOB, view BLOB, checksum INTEGER
)"""
BY_ROW, BY_CHAIN = 8, 5  # The UUID versions of an imported row's id, now and in format 1.

# The metadata keys that are copied with a store's schema, and a function that validates each value.
ENTRIES: dict[str, Callable[[str], object]] = {
    "uuid": uuid.UUID,  # The namespace of request keys.
    "forest": json.loads,  # Older releases tuned a leaf size. It is kept, but no longer read.
    "import": lambda text: itemgetter("outcome", "failure")(json.loads(text)),
    "identity": json.loads,  # The columns that are hashed into the id of an imported row.
}
OUTCOME_OPTIONS = "outcome", "failure", "threshold"  # The keys of the entry `import`.

_FEATURES = "object_features", "grasp_features", "has_pose"
_SCHEMA = *_FEATURES, "gripper", "link", "approach_axis", "half_turn_symmetric", "object_tolerance"
_FINGERS = "finger_length", "finger_width", "finger_thickness", "fingertip"
_HAND = "max_opening", *_FINGERS, "palm", "closing_axis"


class StoreContents(NamedTuple):
    """All the data of a grasp store, loaded into memory for copying, exporting or merging.

    Attributes:
        outcomes: The attempts in the order in which they were stored, with labels as given.
        forgotten: The ids of deleted attempts, which no import or merge may add again.
        entries: The store's key-value metadata, such as its UUID, under the keys of `ENTRIES`.
        origins: For each imported attempt, by id, 16 bytes that identify the table row that it came
            from.
        tombstones: For each imported attempt that was deleted, by id, a compressed copy of its row,
            by which a later import recognises that row.
    """

    outcomes: Outcomes
    forgotten: set[bytes]
    entries: dict[str, str]
    origins: dict[bytes, bytes]
    tombstones: dict[bytes, bytes]

    def with_tombstones(self) -> "StoreContents":
        """Return a copy of the store's contents whose `outcomes` also include deleted attempts.

        A deleted attempt can be included only if it has a tombstone, which is a compressed copy of
        its data that the store kept. The ids of those attempts stay in `forgotten`, and the copy's
        `tombstones` is empty.
        """
        schema, found = self.outcomes.schema, map(unpack_tombstone, self.tombstones.values())
        ids, time, labels, held, named = list(zip(*found, strict=True)) or [()] * 5
        values = np.array([[one.get(name, np.nan) for name in schema.columns] for one in named])
        every = Outcomes.joined(
            [self.outcomes, Outcomes.of(schema, values, held, labels, time, ids)]
        )
        return StoreContents(every, {*self.forgotten}, {**self.entries}, {**self.origins}, {})


def id_version(one: bytes) -> int:
    """Return the version field of the 16-byte UUID `one`.

    The version tells how an attempt's id was made: 4 is random, 8 is the hash of an imported row,
    and 5 is derived from a client's `request_key`, or from a row that was imported in version 1 of
    the store's file format.
    """
    return one[6] >> 4


def pack_schema(schema: Schema) -> str:
    """Serialise a store's feature names and gripper description as JSON, for a store or export."""
    hand = {"hand": fields_of(schema.hand, _HAND)} if schema.hand else {}
    return json.dumps(fields_of(schema, _SCHEMA) | hand)


def unpack_schema(text: str) -> Schema:
    """Parse a store's feature names and gripper description from the JSON of `pack_schema`."""
    stored = json.loads(text)
    hand = Hand.of(stored["hand"]) if "hand" in stored else None
    return Schema(**entries_of(stored, _SCHEMA), hand=hand)


def pack_tombstones(outcomes: Outcomes, origins: Container[bytes]) -> dict[bytes, bytes]:
    """Return a tombstone, by id, for each imported attempt that is about to be deleted.

    A tombstone is compressed JSON of the attempt's id, time, label, outcome and values. It lets a
    later import recognise the attempt's table row, and skip it.

    Args:
        outcomes: The attempts to be deleted. Those that were recorded live get no tombstone.
        origins: The ids of the attempts that the store has marked as imported from a table.
    """
    packed, names = {}, outcomes.schema.columns
    for row, one in enumerate(outcomes.ids.tolist()):
        if one in origins or (id_version(one) == BY_ROW and not outcomes.schema.hand):
            cells = zip(names, outcomes.values[row].tolist(), strict=True)
            named = {name: value for name, value in cells if not math.isnan(value)}
            grasp = one.hex(), outcomes.time[row], outcomes.labels[row], bool(outcomes.held[row])
            packed[one] = zlib.compress(json.dumps([*grasp, named]).encode())
    return packed


def unpack_tombstone(packed: bytes) -> tuple[bytes, float, str, bool, dict[str, Any]]:
    """Decode a tombstone, which is the compressed copy that a store keeps of a deleted attempt.

    Returns:
        The attempt's id, time and label, whether it succeeded, and its values by column name.

    Raises:
        ValueError: The tombstone is damaged.
    """
    try:
        one, time, label, held, named = json.loads(zlib.decompress(packed))
    except (zlib.error, TypeError) as error:
        raise ValueError("a tombstone does not match its checksum") from error
    return bytes.fromhex(one), time, label, held, named
