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

# The entries that a copy of a store takes along with the schema, and a function that checks each.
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
    """Everything that a copy of a store needs.

    Attributes:
        outcomes: The grasps in order of arrival, with their labels as they were given.
        forgotten: The ids of the grasps that were forgotten, which nothing may bring back.
        entries: Those of `ENTRIES` that the store has.
        origins: For each imported grasp, by id, 16 bytes that describe the row that it came from.
        tombstones: For each imported grasp that was forgotten, by id, a packed copy of its row.
    """

    outcomes: Outcomes
    forgotten: set[bytes]
    entries: dict[str, str]
    origins: dict[bytes, bytes]
    tombstones: dict[bytes, bytes]

    def with_tombstones(self) -> "StoreContents":
        """Return a copy whose outcomes end with the forgotten grasps that have a tombstone."""
        schema, found = self.outcomes.schema, map(unpack_tombstone, self.tombstones.values())
        ids, time, labels, held, named = list(zip(*found, strict=True)) or [()] * 5
        values = np.array([[one.get(name, np.nan) for name in schema.columns] for one in named])
        every = Outcomes.joined(
            [self.outcomes, Outcomes.of(schema, values, held, labels, time, ids)]
        )
        return StoreContents(every, {*self.forgotten}, {**self.entries}, {**self.origins}, {})


def id_version(one: bytes) -> int:
    """Return the UUID version of a grasp's id, which tells how the id was made."""
    return one[6] >> 4


def pack_schema(schema: Schema) -> str:
    """Return a schema as the JSON text that a store and an export keep."""
    hand = {"hand": fields_of(schema.hand, _HAND)} if schema.hand else {}
    return json.dumps(fields_of(schema, _SCHEMA) | hand)


def unpack_schema(text: str) -> Schema:
    """Return the schema in the JSON text that `pack_schema` wrote."""
    stored = json.loads(text)
    hand = Hand.of(stored["hand"]) if "hand" in stored else None
    return Schema(**entries_of(stored, _SCHEMA), hand=hand)


def pack_tombstones(outcomes: Outcomes, origins: Container[bytes]) -> dict[bytes, bytes]:
    """Return, by id, what is needed to recognise the rows of grasps once they are forgotten.

    Args:
        outcomes: The grasps. Those that were recorded live have no row, and get no tombstone.
        origins: The ids of the grasps whose origin the store has kept.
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
    """Return a forgotten grasp's id, time, label, outcome and values by name.

    Raises:
        ValueError: The tombstone is damaged.
    """
    try:
        one, time, label, held, named = json.loads(zlib.decompress(packed))
    except (zlib.error, TypeError) as error:
        raise ValueError("a tombstone does not match its checksum") from error
    return bytes.fromhex(one), time, label, held, named
