"""What a grasp store keeps. Every table, column and JSON key is spelled here."""

import json
import math
import uuid
import zlib
from collections.abc import Callable, Iterable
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
# Created on first use. They are optional, so a store that has them keeps its format.
OPTIONAL_TABLES = {
    "edited": "(id BLOB PRIMARY KEY, row_id BLOB NOT NULL) WITHOUT ROWID",
    "tombstones": "(id BLOB NOT NULL UNIQUE, grasp BLOB NOT NULL)",
}
BY_ROW, BY_CHAIN = 8, 5  # The UUID versions of an imported row's id, now and in format 1.
# In the file of proposals. `total` counts the proposals up to and including those of this reply.
PROPOSAL_TABLE = """CREATE TABLE IF NOT EXISTS replies (
    total INTEGER PRIMARY KEY, ids BLOB, grasps BLOB, view BLOB, checksum INTEGER
)"""
_FEATURES = "object_features", "grasp_features", "has_pose"
_SCHEMA = *_FEATURES, "gripper", "link", "approach_axis", "half_turn_symmetric", "object_tolerance"
_FINGERS = "finger_length", "finger_width", "finger_thickness", "fingertip"
_HAND = "max_opening", *_FINGERS, "palm", "closing_axis"


class StoreContents(NamedTuple):
    """Everything that a copy of a store needs."""

    outcomes: Outcomes  # In order of arrival, with their labels as they were given.
    forgotten: set[bytes]  # Ids.
    entries: dict[str, str]  # Those of ENTRIES that the store has.
    edited: dict[bytes, bytes]  # For a grasp whose row has been edited, the row's present id.
    tombstones: dict[bytes, bytes]  # By id, for the forgotten grasps that came from a table.

    def with_tombstones(self) -> "StoreContents":
        """Return a copy whose outcomes end with the forgotten grasps that have a tombstone."""
        schema, (_, gone, entries, edited, tombstones) = self.outcomes.schema, self
        found, columns = map(unpack_tombstone, tombstones.values()), schema.columns
        ids, time, labels, held, named, views = list(zip(*found, strict=True)) or [()] * 6
        values = np.array([[one.get(name, np.nan) for name in columns] for one in named])
        buried = Outcomes.of(schema, values, held, labels, time, ids, views)
        outcomes = Outcomes.joined([self.outcomes, buried])
        return StoreContents(outcomes, {*gone}, {**entries}, {**edited}, tombstones)

    def identities(self) -> set[tuple[str, ...]]:
        """Return each list of columns that ids were made from, here or in a merged store."""
        own, merged = (json.loads(self.entries.get(k, "[]")) for k in ("identity", "identities"))
        return {tuple(names) for names in (own, *merged) if names}

    def bare_ids(self) -> set[bytes]:
        """Return the forgotten ids that have no grasp among the outcomes."""
        return self.forgotten.difference(self.outcomes.ids.tolist())

    def row_ids(self, ids: Iterable[bytes]) -> list[bytes]:
        """Return the id that each of these grasps' rows had at its last import.

        Args:
            ids: The ids of stored or forgotten grasps.
        """
        return [self.edited.get(one, one) for one in ids]

    def with_row_ids(self, ids: set[bytes]) -> set[bytes]:
        """Return these grasps' ids, together with their `row_ids`."""
        return ids.union(self.row_ids(ids))


class OutcomeColumn(NamedTuple):
    """The column that the last import read its outcomes from, and how."""

    outcome: str
    failure: bool
    threshold: float | None


def pack_schema(schema: Schema) -> str:
    """The entry `schema`, which an export carries too."""
    hand = {"hand": fields_of(schema.hand, _HAND)} if schema.hand else {}
    return json.dumps(fields_of(schema, _SCHEMA) | hand)


def unpack_schema(text: str) -> Schema:
    """The inverse of `pack_schema`."""
    stored = json.loads(text)
    hand = Hand.of(stored["hand"]) if "hand" in stored else None
    return Schema(**entries_of(stored, _SCHEMA), hand=hand)


def pack_tombstones(outcomes: Outcomes) -> dict[bytes, bytes]:
    """Return, by id, what is needed to recognise the rows of these `outcomes` once forgotten."""
    first = outcomes.schema.opening_column if outcomes.schema.hand else 0
    names, packed = outcomes.schema.columns[first:], {}
    for row, one in enumerate(outcomes.ids.tolist()):
        cells = zip(names, outcomes.values[row, first:].tolist(), strict=True)
        named = {name: value for name, value in reversed([*cells]) if not math.isnan(value)}
        grasp = one.hex(), outcomes.time[row], outcomes.labels[row], bool(outcomes.held[row]), named
        packed[one] = zlib.compress(json.dumps([*grasp, view_key(outcomes.views[row])]).encode())
    return packed


def unpack_tombstone(packed: bytes) -> tuple[Any, ...]:
    """Return the id, time, label, outcome, values and view key in `packed`, or raise ValueError."""
    try:
        one, *grasp, view = json.loads(zlib.decompress(packed))
    except (zlib.error, TypeError) as error:
        raise ValueError("a tombstone does not match its checksum") from error
    return bytes.fromhex(one), *grasp, view


def view_key(view: bytes | int) -> int:
    """Return the CRC-32 of a `view`. A tombstone has only this number in place of its view."""
    return view if isinstance(view, int) else zlib.crc32(view)


def pack_outcome_column(column: OutcomeColumn) -> str:
    """The entry `import`."""
    stored = {"outcome": column.outcome, "failure": column.failure, "threshold": column.threshold}
    return json.dumps({key: value for key, value in stored.items() if value is not None})


def unpack_outcome_column(text: str) -> OutcomeColumn:
    """The inverse of `pack_outcome_column`."""
    stored = json.loads(text)
    return OutcomeColumn(stored["outcome"], stored["failure"], stored.get("threshold"))


# The entries that a copy of a store takes along with the schema, and a function that parses each.
ENTRIES: dict[str, Callable[[str], object]] = {
    "uuid": uuid.UUID,
    "forest": json.loads,  # Older releases tuned a leaf size. It is kept, but no longer read.
    "import": unpack_outcome_column,
    "identity": json.loads,
    "identities": json.loads,
}
