"""Outcomes to and from tables."""

import hashlib
import json
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from localfit_ros.arrays import Flags, Floats
from localfit_ros.errors import FileError, InputError, LocalfitError
from localfit_ros.grasp.outcomes import Outcomes, id_bytes, id_texts
from localfit_ros.grasp.schema import Schema
from localfit_ros.learn.rotations import POSE_COLUMNS
from localfit_ros.logs import Table
from localfit_ros.named import LARGEST_VALUE, listed

_SCHEMA_COLUMN = "store"  # An export keeps its schema in the first cell of this column.


@dataclass(frozen=True)
class Columns:
    """Which columns mean what. Features may be patterns."""

    outcome: str | None = None
    failure: bool = False  # The outcome column marks slips.
    object_features: Sequence[str] = ()
    grasp_features: Sequence[str] = ()
    group: str | None = None


def to_table(outcomes: Outcomes) -> dict[str, Any]:
    """Columns from which `from_table` gives the same outcomes and schema back."""
    schema = outcomes.schema
    return {
        "id": id_texts(outcomes.ids),
        "time": outcomes.time,
        "object": list(outcomes.labels),
        "held": outcomes.held,
        **dict(zip(_exported_names(schema), outcomes.values.T, strict=True)),
        _SCHEMA_COLUMN: [schema.to_json() if row == 0 else "" for row in range(len(outcomes))],
    }


def schema_of(table: Table, columns: Columns, stored: Schema | None) -> Schema:
    """The schema that a table implies. Features that are not named are the store's, if any."""
    if exported := _exported_schema(table):
        return exported
    present = [name for name in POSE_COLUMNS if table.has(name)]
    has_pose = len(present) == len(POSE_COLUMNS)
    if not has_pose and any(name.startswith("q") for name in present):
        missing = [name for name in POSE_COLUMNS if name not in present]
        raise InputError(f"{table.source} has part of a pose, but no {listed(missing)}.")
    reserved = [columns.outcome or "held", columns.group or "object", "opening", "time", "id"]
    taken = table.match([name for name in reserved + present * has_pose if table.has(name)])

    def named(patterns: Sequence[str]) -> list[str]:
        return [name for name in (table.match(patterns) if patterns else []) if name not in taken]

    objects, grasps = named(columns.object_features), named(columns.grasp_features)
    if not columns.object_features and not columns.grasp_features:
        if stored is not None:
            return stored
        objects = [name for name in table.columns if name not in taken and _is_numeric(table, name)]
    if not (objects or grasps or has_pose):
        raise InputError(f"{table.source} has no column to use as a feature, and no pose.")
    return replace(
        stored or Schema(), object_features=objects, grasp_features=grasps, has_pose=has_pose
    )


def values_of(table: Table, schema: Schema) -> tuple[Floats, Flags]:
    """A row of values for each row of the table, and which of them can be used."""
    exported = table.has(_SCHEMA_COLUMN) and table.has("id")
    names = _exported_names(schema) if exported else schema.columns
    opening = schema.opening_column
    if "opening" in names[:opening] or not table.has("opening"):
        values = np.insert(
            table.numbers(names[:opening] + names[opening + 1 :]), opening, 0, axis=1
        )
    else:
        values = table.numbers(names)
    usable = abs(values) <= LARGEST_VALUE
    if exported:
        usable[:, :opening] |= np.isnan(values[:, :opening])  # Features that were added later.
    usable[:, opening] &= values[:, opening] >= 0
    if schema.has_pose:
        usable[:, -1] &= abs(np.linalg.norm(np.where(usable, values, 0)[:, -4:], axis=1) - 1) <= 0.1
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

    if _exported_schema(table):
        ids = [id_bytes(text) if text else uuid.uuid4().bytes for text in table.text("id")]
    else:
        # Ids that follow from the contents make a second import of one file add nothing.
        contents = (
            values.tobytes() + held.tobytes() + stamps.tobytes() + json.dumps(labels).encode()
        )
        namespace = uuid.UUID(bytes=hashlib.sha256(contents).digest()[:16])
        ids = [uuid.uuid5(namespace, str(row)).bytes for row in range(len(table))]
    when = np.where(np.isfinite(stamps), stamps, time.time())
    notes = []
    if not usable.all():
        notes.append(
            f"{table.source}: skipped {(~usable).sum()} rows with an empty or unusable cell, "
            f"the first on line {table.line(int(usable.argmin()))}."
        )
    return Outcomes.of(schema, values, held == 1, labels, when, ids).rows(usable), notes


def _exported_names(schema: Schema) -> list[str]:
    """Prefixes keep a feature called `time` or `x` apart from the fixed columns."""
    objects = [f"object/{name}" for name in schema.object_features]
    grasps = [f"grasp/{name}" for name in schema.grasp_features]
    return objects + grasps + schema.columns[schema.opening_column :]


def _exported_schema(table: Table) -> Schema | None:
    if not (table.has(_SCHEMA_COLUMN) and table.has("id")):
        return None
    try:
        return Schema(**json.loads(next(filter(None, table.text(_SCHEMA_COLUMN)))))
    except (StopIteration, ValueError, TypeError) as error:
        raise FileError(
            f"{table.source} looks like an export, but its {_SCHEMA_COLUMN!r} column no longer "
            "describes the store: put that cell back."
        ) from error


def _is_numeric(table: Table, name: str) -> bool:
    try:
        return bool(np.isfinite(table.numbers([name])).any())
    except LocalfitError:
        return False
