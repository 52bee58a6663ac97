"""Outcomes to and from tables."""

import hashlib
import json
import time
import uuid
from collections.abc import Iterator
from typing import Any

import numpy as np

from localfit_ros.arrays import Flags, Floats
from localfit_ros.errors import FileError, InputError
from localfit_ros.grasp.columns import (
    SCHEMA_COLUMN,
    Columns,
    exported_names,
    is_export,
    numeric_columns,
)
from localfit_ros.grasp.format import pack_schema
from localfit_ros.grasp.outcomes import Outcomes, id_bytes, id_texts
from localfit_ros.grasp.schema import Schema
from localfit_ros.learn.rotations import unit_length
from localfit_ros.logs import Table
from localfit_ros.named import LARGEST_VALUE

_LATEST = 1e10  # Seconds since 1970. A later time is in smaller units.


def to_table(outcomes: Outcomes) -> dict[str, Any]:
    """Columns from which `from_table` gives the same outcomes and schema back."""
    schema = outcomes.schema
    return {
        "id": id_texts(outcomes.ids),
        "time": outcomes.time,
        "object": list(outcomes.labels),
        "held": outcomes.held,
        **dict(zip(exported_names(schema), outcomes.values.T, strict=True)),
        SCHEMA_COLUMN: [pack_schema(schema) if row == 0 else "" for row in range(len(outcomes))],
    }


def values_of(table: Table, schema: Schema) -> tuple[Floats, Flags]:
    """A row of values for each row of the table, and which of them can be used."""
    exported = is_export(table)
    names = exported_names(schema) if exported else schema.columns
    opening = schema.opening_column
    if "opening" in names[:opening] or not table.has("opening"):
        values = np.insert(
            table.numbers(names[:opening] + names[opening + 1 :]), opening, np.nan, axis=1
        )
    else:
        values = table.numbers(names)
    usable = abs(values) <= LARGEST_VALUE
    if exported:
        usable[:, :opening] |= np.isnan(values[:, :opening])  # Features that were added later.
    values[values[:, opening] == 0, opening] = np.nan
    usable[:, opening] = np.isnan(values[:, opening]) | (
        usable[:, opening] & (values[:, opening] > 0)
    )
    if schema.has_pose:
        usable[:, -1] &= unit_length(np.where(usable, values, 0)[:, -4:])
    return values, np.asarray(usable.all(axis=1))


def from_table(table: Table, columns: Columns, schema: Schema) -> tuple[Outcomes, list[str]]:
    """The table's usable rows as outcomes, and a note on any others."""
    if columns.outcome is None and not table.has("held"):
        raise InputError(f"Say with --outcome which column of {table.source} is the outcome.")
    held = table.flags(columns.outcome or "held", columns.failure)
    values, usable = values_of(table, schema)
    usable &= np.isfinite(held)
    if not usable.any():
        raise FileError(f"{table.source} has no row with an outcome and every feature.")
    group = columns.group or "object"
    labels = table.text(group) if columns.group or table.has(group) else [""] * len(table)
    stamps = table.seconds("time") if table.has("time") else np.full(len(table), np.nan)

    if (stamps > _LATEST).any():
        row = int((stamps > _LATEST).argmax())
        raise FileError(
            f"{table.source} line {table.line(row)} has the time {stamps[row]:.0f}: give seconds "
            "since 1970, not milliseconds or nanoseconds."
        )

    if is_export(table):
        ids = [id_bytes(text) if text else uuid.uuid4().bytes for text in table.text("id")]
    else:
        # All the file's numbers, so that choosing other features does not make other grasps.
        cells = np.column_stack([held, stamps, *numeric_columns(table).values()])
        ids = list(_ids_from_contents(cells, labels))
    when = np.where(np.isfinite(stamps), stamps, time.time())
    notes = []
    if not usable.all():
        notes.append(
            f"{table.source}: skipped {(~usable).sum()} rows with an empty or unusable cell, "
            f"the first on line {table.line(int(usable.argmin()))}."
        )
    return Outcomes.of(schema, values, held == 1, labels, when, ids).rows(usable), notes


def _ids_from_contents(numbers: Floats, labels: list[str]) -> Iterator[bytes]:
    """Each id follows from the rows up to its own, so a file that has grown adds only its news."""
    digest = hashlib.sha256()
    for row, label in zip(np.nan_to_num(numbers, nan=np.inf), labels, strict=True):
        digest.update(row.tobytes() + json.dumps(label).encode())
        yield uuid.UUID(bytes=digest.digest()[:16], version=5).bytes
