"""Which of a table's columns mean what."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.errors import FileError, InputError, LocalfitError
from localfit_ros.grasp.format import unpack_schema
from localfit_ros.grasp.schema import Schema
from localfit_ros.learn.rotations import POSE_COLUMNS
from localfit_ros.logs import Table
from localfit_ros.named import listed

SCHEMA_COLUMN = "store"  # An export keeps its schema in the first cell of this column.
EULER_COLUMNS = ("x", "y", "z", "roll", "pitch", "yaw")


@dataclass(frozen=True)
class Columns:
    """Which columns mean what. Features may be patterns."""

    outcome: str | None = None
    failure: bool = False  # The outcome column marks slips.
    object_features: Sequence[str] = ()
    grasp_features: Sequence[str] = ()
    group: str | None = None
    threshold: float | None = None  # An outcome that is a number is 1 from here up.


def schema_of(table: Table, columns: Columns, stored: Schema | None) -> Schema:
    """The schema that a table implies. Features that are not named are the store's, if any."""
    if exported := _exported_schema(table):
        return exported
    present = [name for name in POSE_COLUMNS if table.has(name)]
    has_pose = len(present) == len(POSE_COLUMNS)
    if not has_pose and any(name.startswith("q") for name in present):
        missing = [name for name in POSE_COLUMNS if name not in present]
        raise InputError(f"{table.source} has part of a pose, but no {listed(missing)}.")
    if not has_pose and _has_euler_pose(table, columns, stored):
        present, has_pose = list(EULER_COLUMNS), True
    reserved = [
        columns.outcome or "held",
        "held",
        columns.group or "object",
        "opening",
        "time",
        "id",
    ]
    taken = table.match([name for name in reserved + present * has_pose if table.has(name)])

    def named(patterns: Sequence[str]) -> list[str]:
        return [name for name in (table.match(patterns) if patterns else []) if name not in taken]

    objects, grasps = named(columns.object_features), named(columns.grasp_features)
    if not columns.object_features and not columns.grasp_features:
        if stored is not None and stored.opening_column:
            return replace(stored, has_pose=has_pose)
        numeric = numeric_columns(table)
        objects = [name for name in numeric if name not in taken and _is_measurement(numeric[name])]
    if not (objects or grasps or has_pose):
        raise InputError(f"{table.source} has no column to use as a feature, and no pose.")
    return replace(
        stored or Schema(), object_features=objects, grasp_features=grasps, has_pose=has_pose
    )


def _has_euler_pose(table: Table, columns: Columns, stored: Schema | None) -> bool:
    """Whether it has all six columns, and none of them is a feature by its own name."""
    features = [*columns.object_features, *columns.grasp_features]
    features += stored.columns[: stored.opening_column] if stored else []
    taken = {name.casefold() for name in features}
    return all(table.has(name) and name not in taken for name in EULER_COLUMNS)


def exported_names(schema: Schema) -> list[str]:
    """Prefixes keep a feature called `time` or `x` apart from the fixed columns."""
    objects = [f"object/{name}" for name in schema.object_features]
    grasps = [f"grasp/{name}" for name in schema.grasp_features]
    return objects + grasps + schema.columns[schema.opening_column :]


def is_export(table: Table) -> bool:
    own = [name for name in table.columns if name.startswith(("object/", "grasp/"))]
    return table.has("id") and table.has("opening") and bool(own or table.has(SCHEMA_COLUMN))


def _exported_schema(table: Table) -> Schema | None:
    """The headers give the features, so that an export can be filtered, and its cell the rest."""
    if not is_export(table):
        return None
    cells = table.text(SCHEMA_COLUMN) if table.has(SCHEMA_COLUMN) else []
    try:
        described = next(map(unpack_schema, filter(None, cells)), Schema())
    except (ValueError, TypeError, KeyError) as error:
        raise FileError(
            f"The {SCHEMA_COLUMN!r} column of {table.source} no longer describes a store: put it "
            "back as it was exported, or remove it."
        ) from error
    objects, grasps = (
        [name.removeprefix(prefix) for name in table.columns if name.startswith(prefix)]
        for prefix in ("object/", "grasp/")
    )
    has_pose = table.has("qw")
    return replace(described, object_features=objects, grasp_features=grasps, has_pose=has_pose)


def numeric_columns(table: Table) -> dict[str, Floats]:
    """Every column that holds numbers."""
    found = {}
    for name in table.columns:
        with suppress(LocalfitError):
            found[name] = table.numbers([name])[:, 0]
    return found


def _is_measurement(column: Floats) -> bool:
    """Not a row counter, nor a flag, which may well be the outcome again."""
    known = column[np.isfinite(column)]
    counts = len(known) > 10 and (np.diff(known) == 1).all()
    return not (counts or np.isin(known, (0, 1)).all())
