"""Converts a whole grasp store to and from a table, for CSV backup and restore."""

import base64
import json
import uuid
from collections.abc import Iterable, Mapping
from itertools import chain, repeat
from typing import Any

from localfit_ros.errors import FileError
from localfit_ros.grasp.exchange.tables import VIEW_PREFIX, exported_names
from localfit_ros.grasp.outcomes import ID, Outcomes, id_bytes, id_texts
from localfit_ros.grasp.store.format import ENTRIES, StoreContents, pack_schema, unpack_tombstone
from localfit_ros.logs import Table
from localfit_ros.named import listed

_CELL_LENGTH = 32_767  # The most characters that a spreadsheet's cell holds.


def backup_table(contents: StoreContents) -> dict[str, Iterable[Any]]:
    """Lay out a whole grasp store as CSV columns, by name, from which an import can restore it.

    There is a row for each attempt. Store-wide data, such as the schema and the ids of deleted
    attempts, has columns of its own that start in the first row. Rows without an attempt are added
    at the end only if that data needs more cells.
    """
    outcomes, schema = contents.outcomes, contents.outcomes.schema
    columns: dict[str, Any] = {
        "id": id_texts(outcomes.ids),
        "time": outcomes.time,
        "object": outcomes.labels,
        "held": outcomes.held,
        **dict(zip(exported_names(schema), outcomes.values.T, strict=True)),
        "origin": [_text(contents.origins.get(one, b"")) for one in outcomes.ids.tolist()],
        "store": [pack_schema(schema)],
        "settings": [json.dumps(contents.entries)],
        "forgotten": _cells({one: contents.origins.get(one, b"") for one in contents.forgotten}),
        "tombstones": _cells(contents.tombstones),
    }
    rows = max(map(len, columns.values()))
    columns["rows"] = [rows]
    if schema.hand:
        columns["view"] = [VIEW_PREFIX + _text(one) for one in outcomes.views]
    return {name: chain(cells, repeat(None, rows - len(cells))) for name, cells in columns.items()}


def read_backup(table: Table, outcomes: Outcomes) -> StoreContents:
    """Rebuild a grasp store's contents from a table that `localfit grasps export` wrote.

    This parses the store's metadata and its records of imported and deleted attempts. Any of those
    whose column has been removed is left empty.

    Args:
        table: The exported table.
        outcomes: The attempts that have already been read from the table.

    Raises:
        FileError: One of those columns has been edited, and cannot be parsed.
    """
    names = "settings", "forgotten", "tombstones", "origin"
    settings, *lists, origin_cells = (table.text(name) if table.has(name) else [] for name in names)
    try:
        entries = json.loads("".join(settings) or "{}")
        for key, value in entries.items():
            ENTRIES[key](value)
        forgotten, buried = map(_parse_cells, lists)
        given = zip(table.text("id"), map(base64.b64decode, origin_cells), strict=False)
        origins = forgotten | {id_bytes(one): origin for one, origin in given if one}
        origins = {one: origin for one, origin in origins.items() if len(origin) == ID.itemsize}
        tombstones = {unpack_tombstone(packed)[0]: packed for packed in buried.values()}
        return StoreContents(outcomes, {*forgotten, *tombstones}, entries, origins, tombstones)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise FileError(
            f"One of the columns {listed(names)} of {table.source} has been changed ({error}): "
            "put it back as it was exported, or remove it."
        ) from error


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _cells(values: Mapping[bytes, bytes]) -> list[str]:
    """Encode a mapping from UUID to bytes as text for CSV cells.

    Each item becomes `uuid:base64`. Items are joined by spaces, and are split over several cells so
    that no cell exceeds a spreadsheet's length limit.
    """
    words = [f"{uuid.UUID(bytes=one)}:{_text(values[one])}" for one in sorted(values)]
    count = max(1, _CELL_LENGTH // (1 + max(map(len, words), default=0)))
    return [" ".join(words[start : start + count]) for start in range(0, len(words), count)]


def _parse_cells(cells: list[str]) -> dict[bytes, bytes]:
    """Parse CSV cells of space-separated `uuid:base64` items into a mapping from UUID to bytes."""
    words = (word.split(":") for word in " ".join(cells).split())
    return {uuid.UUID(key).bytes: base64.b64decode(value) for key, value in words}
