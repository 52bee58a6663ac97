"""A whole store as a table: its grasps, its forgotten ids and its settings."""

import base64
import json
import textwrap
from collections.abc import Iterable
from itertools import chain, repeat
from typing import Any

import numpy as np

from localfit_ros.errors import FileError
from localfit_ros.grasp.exchange.tables import (
    EDITED_COLUMN,
    FORGOTTEN_COLUMN,
    ROWS_COLUMN,
    SCHEMA_COLUMN,
    SETTINGS_COLUMN,
    TOMBSTONES_COLUMN,
    VIEW_COLUMN,
    VIEW_START,
    exported_names,
)
from localfit_ros.grasp.outcomes import ID, Outcomes, id_bytes, id_texts
from localfit_ros.grasp.store.format import ENTRIES, StoreContents, pack_schema, unpack_tombstone
from localfit_ros.logs import Table
from localfit_ros.named import listed

_IDS_PER_CELL = 800  # A spreadsheet's cell holds at most 32,767 characters. It must be even.


def backup_table(contents: StoreContents) -> dict[str, Iterable[Any]]:
    """Return the columns of an export, from which an import restores the same store.

    There is a row for each grasp. Rows without a grasp follow only if the forgotten ids or the
    settings need more room.

    Args:
        contents: The store to export.
    """
    outcomes, schema = contents.outcomes, contents.outcomes.schema
    tombstones = b" ".join(map(base64.b64encode, contents.tombstones.values())).decode()
    columns: dict[str, Any] = {
        "id": id_texts(outcomes.ids),
        "time": outcomes.time,
        "object": outcomes.labels,
        "held": outcomes.held,
        **dict(zip(exported_names(schema), outcomes.values.T, strict=True)),
        SCHEMA_COLUMN: [pack_schema(schema)],
        SETTINGS_COLUMN: [json.dumps(contents.entries)],
        FORGOTTEN_COLUMN: _cells(sorted(contents.forgotten)),
        EDITED_COLUMN: _cells(chain(*contents.edited.items())),
        TOMBSTONES_COLUMN: textwrap.wrap(tombstones, 32_000, break_long_words=False),
    }
    rows = max(map(len, columns.values()))
    columns[ROWS_COLUMN] = [rows]
    if schema.hand:
        columns[VIEW_COLUMN] = [VIEW_START + base64.b64encode(v).decode() for v in outcomes.views]
    return {name: chain(cells, repeat(None, rows - len(cells))) for name, cells in columns.items()}


def _cells(ids: Iterable[bytes]) -> list[str]:
    texts = id_texts(np.frombuffer(b"".join(ids), ID))
    return [" ".join(texts[at : at + _IDS_PER_CELL]) for at in range(0, len(texts), _IDS_PER_CELL)]


def read_backup(table: Table, outcomes: Outcomes) -> StoreContents:
    """Return the contents of an exported store. A field whose column is absent is empty.

    Args:
        table: An export.
        outcomes: Its grasps.
    """
    names = SETTINGS_COLUMN, FORGOTTEN_COLUMN, EDITED_COLUMN, TOMBSTONES_COLUMN
    settings, *lists, buried = (" ".join(table.text(n)) if table.has(n) else "" for n in names)
    try:
        entries = json.loads(settings.strip() or "{}")
        for key, value in entries.items():
            ENTRIES[key](value)
        forgotten, pairs = (list(map(id_bytes, text.split())) for text in lists)
        edited = dict(zip(pairs[::2], pairs[1::2], strict=True))
        tombstones = {unpack_tombstone(b)[0]: b for b in map(base64.b64decode, buried.split())}
        return StoreContents(outcomes, {*forgotten, *tombstones}, entries, edited, tombstones)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise FileError(
            f"One of the columns {listed(names)} of {table.source} has been changed ({error}): "
            "put it back as it was exported, or remove it."
        ) from error
