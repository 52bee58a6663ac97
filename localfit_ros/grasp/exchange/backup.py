"""A whole store as a table: its grasps, what it has forgotten, and its settings."""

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
    """Return the columns of an export, from which an import restores the same store.

    There is a row for each grasp. The cells that describe the whole store start in the first row,
    and rows without a grasp follow only if those cells need more room.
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
    """Return the contents of an exported store. A field whose column is absent is empty.

    Args:
        table: An export.
        outcomes: Its grasps.

    Raises:
        FileError: A cell that describes the whole store has been changed.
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
    """Write bytes by id as words of the form `id:base64`, in as few cells as will hold them."""
    words = [f"{uuid.UUID(bytes=one)}:{_text(values[one])}" for one in sorted(values)]
    count = max(1, _CELL_LENGTH // (1 + max(map(len, words), default=0)))
    return [" ".join(words[start : start + count]) for start in range(0, len(words), count)]


def _parse_cells(cells: list[str]) -> dict[bytes, bytes]:
    """Return the bytes by id that `_cells` wrote."""
    words = (word.split(":") for word in " ".join(cells).split())
    return {uuid.UUID(key).bytes: base64.b64decode(value) for key, value in words}
