"""Outcomes to and from tables."""

import math
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from localfit_ros.arrays import Flags, Floats
from localfit_ros.errors import FileError, InputError
from localfit_ros.grasp.columns import (
    EULER_COLUMNS,
    SCHEMA_COLUMN,
    Columns,
    exported_names,
    is_export,
    numeric_columns,
)
from localfit_ros.grasp.format import pack_schema
from localfit_ros.grasp.outcomes import Outcomes, id_texts
from localfit_ros.grasp.schema import Schema
from localfit_ros.learn.rotations import POSE_COLUMNS, unit_length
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
    features = table.numbers(names[:opening])
    width = named_values(table, ["opening"])
    if "opening" in names[:opening]:
        width[:] = np.nan
    values = np.hstack([features, width, *([_poses(table)] if schema.has_pose else [])])
    usable = abs(values) <= LARGEST_VALUE
    if exported:
        usable[:, :opening] |= np.isnan(values[:, :opening])  # Features that were added later.
    usable[:, opening] = np.isnan(values[:, opening]) | (
        usable[:, opening] & (values[:, opening] > 0)
    )
    if schema.has_pose:
        usable[:, -1] &= unit_length(np.where(usable, values, 0)[:, -4:])
    return values, np.asarray(usable.all(axis=1))


def named_values(table: Table, names: Sequence[str]) -> Floats:
    """These of a store's columns as the table gives them, and NaN for those that it lacks."""
    values = np.full((len(table), len(names)), np.nan)
    poses = _poses(table) if "qw" in names else None
    for column, name in zip(values.T, names, strict=True):
        if poses is not None and name in POSE_COLUMNS:
            column[:] = poses[:, POSE_COLUMNS.index(name)]
        elif table.has(name):
            column[:] = table.numbers([name])[:, 0]
        if name == "opening":
            column[column == 0] = np.nan  # Nothing is held at a width of zero: it was not given.
    return values


def _poses(table: Table) -> Floats:
    """From a quaternion, or else from turns about the fixed x, y and z axes, as in a URDF."""
    if table.has("qw") or not table.has("yaw"):
        return table.numbers(POSE_COLUMNS)
    place, angles = np.hsplit(table.numbers(EULER_COLUMNS), 2)
    if (large := (abs(angles) > 2 * np.pi + 0.01).any(axis=1)).any():
        raise FileError(
            f"{table.source} line {table.line(int(large.argmax()))} has an angle of over a whole "
            "turn: give roll, pitch and yaw in radians, not degrees."
        )
    turns = Rotation.from_euler("xyz", np.nan_to_num(angles)).as_quat()
    turns[np.isnan(angles).any(axis=1)] = np.nan
    return np.hstack([place, turns])


class TableRows(NamedTuple):
    """Every row of a table, usable or not."""

    outcome: Floats  # 1 for held, 0 for slipped, or NaN.
    time: Floats  # NaN where the table gives none.
    labels: list[str]
    values: Floats
    usable: Flags
    notes: list[str]

    def outcomes(self, schema: Schema, ids: Sequence[bytes] | None = None) -> Outcomes:
        """The usable rows. One with no time is of now."""
        when = np.where(np.isfinite(self.time), self.time, time.time())
        every = Outcomes.of(schema, self.values, self.outcome == 1, self.labels, when, ids)
        return every.rows(self.usable)


def from_table(table: Table, columns: Columns, schema: Schema) -> tuple[Outcomes, list[str]]:
    """The table's usable rows as outcomes with new ids, and a note on any others."""
    rows = read_rows(table, columns, schema)
    return rows.outcomes(schema), rows.notes


def read_rows(table: Table, columns: Columns, schema: Schema) -> TableRows:
    """All that an import needs from a table."""
    held = _outcome(table, columns)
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
    notes = []
    if not usable.all():
        notes.append(
            f"{table.source}: skipped {(~usable).sum()} rows with an empty or unusable cell, "
            f"the first on line {table.line(int(usable.argmin()))}."
        )
    return TableRows(held, stamps, labels, values, usable, notes)


def _outcome(table: Table, columns: Columns) -> Floats:
    if columns.outcome is None and not table.has("held"):
        raise InputError(f"Say with --outcome which column of {table.source} is the outcome.")
    name = columns.outcome or "held"
    if columns.threshold is not None:
        if not math.isfinite(columns.threshold):
            raise InputError(f"--threshold is {columns.threshold}; it must be a number.")
        score = table.numbers([name])[:, 0]
        return np.where(np.isnan(score), np.nan, (score >= columns.threshold) != columns.failure)
    try:
        return table.flags(name, columns.failure)
    except FileError as error:
        if table.match([name])[0] not in numeric_columns(table):
            raise
        way = "slipped" if columns.failure else "held"
        raise FileError(
            f"{error} Or give --threshold, from which a number counts as {way}."
        ) from error
