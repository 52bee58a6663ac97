"""A whole store as a table: its grasps, its forgotten ids and its settings."""

import base64
import json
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
    VIEW_COLUMN,
    VIEW_START,
    exported_names,
)
from localfit_ros.grasp.outcomes import ID, id_bytes, id_texts
from localfit_ros.grasp.store.format import ENTRIES, StoreContents, pack_schema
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
    }
    rows = max(map(len, columns.values()))
    columns[ROWS_COLUMN] = [rows]
    if schema.hand:
        columns[VIEW_COLUMN] = [VIEW_START + base64.b64encode(v).decode() for v in outcomes.views]
    return {name: chain(cells, repeat(None, rows - len(cells))) for name, cells in columns.items()}


def _cells(ids: Iterable[bytes]) -> list[str]:
    texts = id_texts(np.frombuffer(b"".join(ids), ID))
    return [" ".join(texts[at : at + _IDS_PER_CELL]) for at in range(0, len(texts), _IDS_PER_CELL)]


def read_backup(table: Table) -> tuple[set[bytes], dict[str, str], dict[bytes, bytes]]:
    """Return the fields of `StoreContents` after its outcomes. One that is absent is empty.

    Args:
        table: An export.
    """
    names = SETTINGS_COLUMN, FORGOTTEN_COLUMN, EDITED_COLUMN
    settings, *lists = (" ".join(table.text(name)) if table.has(name) else "" for name in names)
    try:
        entries = json.loads(settings.strip() or "{}")
        for key, value in entries.items():
            ENTRIES[key](value)
        forgotten, pairs = (list(map(id_bytes, text.split())) for text in lists)
        return set(forgotten), entries, dict(zip(pairs[::2], pairs[1::2], strict=True))
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise FileError(
            f"One of the columns {listed(names)} of {table.source} has been changed ({error}): "
            "put it back as it was exported, or remove it."
        ) from error
