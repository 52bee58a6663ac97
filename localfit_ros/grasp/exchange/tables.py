"""Reading grasp attempts from a table: choosing its columns, and checking its cells."""

import base64
import math
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from localfit_ros.arrays import Flags, Floats
from localfit_ros.errors import FileError, InputError, LocalfitError
from localfit_ros.grasp.exchange.clouds import CLOUD_COLUMN, measure_rows
from localfit_ros.grasp.outcomes import FIRST_DATE, LAST_DATE, Outcomes
from localfit_ros.grasp.schema import Schema
from localfit_ros.grasp.shapes.view import is_view
from localfit_ros.grasp.store.format import unpack_schema
from localfit_ros.learn.rotations import POSE_COLUMNS, QUATERNION, unit_length
from localfit_ros.logs import Table
from localfit_ros.logs.tables.cells import MISSING_WORDS, is_formatted, is_number
from localfit_ros.named import LARGEST_VALUE, listed

# The columns of an export that describe the whole store, and not the grasp in their row.
_STORE_COLUMNS = "store", "settings", "forgotten", "tombstones", "rows"
VIEW_PREFIX = "base64:"  # It stops a spreadsheet from reading a view's cell as a formula.
_EULER_COLUMNS = ("x", "y", "z", "roll", "pitch", "yaw")
_FIXED_COLUMNS = "held", "opening", "time", "id"
_DATE_COLUMN = re.compile(r"date([ _]?time)?|(time[ _]?)?stamp", re.IGNORECASE)
_NO_SECONDS = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d?:\d\d([Z+-].*)?)?|.*\d[eE]\+?\d+")
# Ways to write a date as a number, and what each gives for about the years 2000 to 2050.
_DATE_NUMBERS = {
    "a spreadsheet's day numbers": (35_000, 55_000),
    "MATLAB's day numbers": (730_000, 750_000),
    "Julian dates": (2_450_000, 2_470_000),
    "dates without hyphens": (20_000_000, 20_510_000),
}


@dataclass(frozen=True)
class ColumnRoles:
    """The user's options for reading a table of grasp attempts: which column means what.

    Attributes:
        outcome: The column that says whether each grasp succeeded. None means `held`.
        failure: Whether a true value in that column means failure instead of success.
        object_features: Names or shell-style patterns of the columns that describe the object.
        grasp_features: The same for the columns that describe the grasp.
        group: The column that names the object. None means `object`, if there is one.
        threshold: If the outcome is a number, the smallest value that counts as true.
        support_height: The z of the surface under each point cloud, in metres. None means the
            cloud's lowest points.
    """

    outcome: str | None = None
    failure: bool = False
    object_features: Sequence[str] = ()
    grasp_features: Sequence[str] = ()
    group: str | None = None
    threshold: float | None = None
    support_height: float | None = None


def schema_of(table: Table, columns: ColumnRoles, stored: Schema | None = None) -> Schema:
    """Decide which columns of a table of grasp attempts are features, and whether it has poses.

    Args:
        table: A table of attempts, or one that `localfit grasps export` wrote.
        columns: The user's choice of columns. If it names no feature, the features are the store's,
            or for a new store every column that looks like a measurement.
        stored: The schema of the store that the rows will be imported into, if there is one.

    Raises:
        LocalfitError: The table is empty, has only part of a pose, or has no usable feature.
    """
    if exported := _exported_schema(table):
        return exported
    if not len(table):
        raise FileError(f"{table.source} has no rows below its header.")
    stored = stored or Schema()
    if stored.hand:
        if columns.object_features or columns.grasp_features or not table.has(CLOUD_COLUMN):
            raise InputError(
                f"The store has a hand, so {table.source} needs a column {CLOUD_COLUMN!r} that "
                "names each row's point cloud, and no features."
            )
        return stored
    present = [name for name in POSE_COLUMNS if table.has(name)]
    has_pose = len(present) == len(POSE_COLUMNS)
    if not has_pose and any(name.startswith("q") for name in present):
        missing = [name for name in POSE_COLUMNS if name not in present]
        raise InputError(f"{table.source} has part of a pose, but no {listed(missing)}.")
    if not has_pose and _has_euler_pose(table, columns, stored):
        present, has_pose = list(_EULER_COLUMNS), True
    reserved = [columns.outcome or "held", columns.group or "object", *_FIXED_COLUMNS]
    taken = table.match([name for name in reserved + present * has_pose if table.has(name)])

    def named(patterns: Sequence[str]) -> list[str]:
        return [name for name in (table.match(patterns) if patterns else []) if name not in taken]

    objects, grasps = named(columns.object_features), named(columns.grasp_features)
    if not columns.object_features and not columns.grasp_features:
        if stored.opening_column:
            return replace(stored, has_pose=has_pose)
        objects = _measurements(table, taken)
    if not (objects or grasps or has_pose):
        raise InputError(f"{table.source} has no column to use as a feature, and no pose.")
    return replace(stored, object_features=objects, grasp_features=grasps, has_pose=has_pose)


def _has_euler_pose(table: Table, columns: ColumnRoles, stored: Schema) -> bool:
    """Return whether a table gives poses in the columns x, y, z, roll, pitch and yaw.

    The answer is false if the user's options or the store's schema use one of those as a feature.
    """
    features = [*columns.object_features, *columns.grasp_features, *stored.features]
    taken = {name.casefold() for name in features}
    return all(table.has(name) and name not in taken for name in _EULER_COLUMNS)


def exported_names(schema: Schema) -> list[str]:
    """Return the CSV headers under which a store's features, opening and pose are exported.

    Features get the prefix `object/` or `grasp/`, so that a feature called `time` or `x` does not
    clash with a built-in column.
    """
    objects = [f"object/{name}" for name in schema.object_features]
    grasps = [f"grasp/{name}" for name in schema.grasp_features]
    return objects + grasps + schema.columns[schema.opening_column :]


def is_export(table: Table) -> bool:
    """Return whether a table was written by `localfit grasps export`."""
    own = [name for name in table.columns if name.startswith(("object/", "grasp/"))]
    return table.has("id") and table.has("opening") and bool(own or table.has("store"))


def _exported_schema(table: Table) -> Schema | None:
    """Recover the schema from a table that `localfit grasps export` wrote, or else return None.

    The feature names come from the header, so that a user can delete columns. The gripper's
    description comes from the JSON in the column `store`.
    """
    if not is_export(table):
        return None
    cells = table.text("store") if table.has("store") else []
    try:
        described = next(map(unpack_schema, filter(None, cells)), Schema())
    except (ValueError, TypeError, KeyError) as error:
        raise FileError(
            f"The 'store' column of {table.source} no longer describes a store: put it "
            "back as it was exported, or remove it."
        ) from error
    exported = exported_names(described)
    spelled = {name.lower(): name for name in exported}  # The header's case may have changed.
    names = [one if one in exported else spelled.get(one.lower(), one) for one in table.columns]
    objects, grasps = (
        [name.removeprefix(prefix) for name in names if name.startswith(prefix)]
        for prefix in ("object/", "grasp/")
    )
    has_pose = table.has("qw")
    return replace(described, object_features=objects, grasp_features=grasps, has_pose=has_pose)


def numeric_columns(table: Table) -> dict[str, Floats]:
    """Return every column of a table that holds numbers, by name."""
    found = {}
    for name in table.columns:
        with suppress(LocalfitError):
            found[name] = table.numbers([name])[:, 0]
    return found


def _measurements(table: Table, taken: Sequence[str]) -> list[str]:
    """Choose the feature columns of a table automatically, for a user who named none.

    Every numeric column is chosen, except dates, row counters, 0/1 flags and the columns in
    `taken`, which already have another role.

    Raises:
        FileError: A column has a name such as `date` or `timestamp`, but there is no column `time`,
            which is the only one that times are read from. Or a column's numbers have units or
            thousands separators, and so cannot be parsed. Either column would otherwise be left out
            without the user noticing.
    """
    others = [name for name in table.columns if name not in taken]
    dates = [name for name in others if _DATE_COLUMN.fullmatch(name)]
    cure = "To leave it out, name the features with --object-features."
    if dates and not table.has("time"):
        raise FileError(f"If {dates[0]!r} in {table.source} is the time, name it 'time'. {cure}")
    numeric = numeric_columns(table)
    for name in (name for name in others if name not in (*numeric, *dates)):
        cells = table.text(name)
        formatted = list(filter(is_formatted, cells))
        if formatted and 2 * (len(formatted) + sum(map(is_number, cells))) > len(cells):
            raise FileError(
                f"{table.source} has {formatted[0]!r} under {name!r}; write plain numbers, with no "
                f"unit or thousands separator. {cure}"
            )
    return [n for n in others if n in numeric and n not in dates and _is_measurement(numeric[n])]


def _is_measurement(column: Floats) -> bool:
    """Return whether a numeric column looks like a measurement that can serve as a feature.

    The answer is false for a column that counts up by one, such as a row number. It is also false
    for a column of only zeros and ones, which may well be a copy of the grasp's outcome.
    """
    known = column[np.isfinite(column)]
    counts = len(known) > 10 and (np.diff(known) == 1).all()
    return not (counts or np.isin(known, (0, 1)).all())


def values_of(table: Table, schema: Schema) -> tuple[Floats, Flags]:
    """Read each table row's object features, grasp features, finger opening and any pose.

    Returns:
        The values, with shape (rows, len(schema.columns)), and a mask of the usable rows, in which
        no required number is missing or out of range.
    """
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
        usable[:, :opening] |= np.isnan(values[:, :opening])  # A row may predate a feature.
    usable[:, opening] = ~((width < 0) | (width > LARGEST_VALUE))[:, 0]  # It may be unknown.
    if schema.has_pose:
        usable[:, -1] &= unit_length(np.where(usable, values, 0)[:, QUATERNION])
    return values, np.asarray(usable.all(axis=1))


def named_values(table: Table, names: Sequence[str]) -> Floats:
    """Read the named columns of a table as numbers, with shape (rows, len(names)).

    A missing column gives NaN, and so does a finger opening of zero, which means unknown.
    Quaternion columns are computed from roll, pitch and yaw if the table has those instead.
    """
    values = np.full((len(table), len(names)), np.nan)
    poses = _poses(table) if "qw" in names else None
    for column, name in zip(values.T, names, strict=True):
        if poses is not None and name in POSE_COLUMNS:
            column[:] = poses[:, POSE_COLUMNS.index(name)]
        elif table.has(name):
            column[:] = table.numbers([name])[:, 0]
        if name == "opening":
            column[column == 0] = np.nan  # Zero means that the opening is not known.
    return values


def _poses(table: Table) -> Floats:
    """Read each table row's pose as x, y, z, qx, qy, qz, qw, with shape (rows, 7).

    A table with no quaternion may give roll, pitch and yaw, in radians about fixed axes as in URDF.
    """
    if table.has("qw") or not table.has("yaw"):
        return table.numbers(POSE_COLUMNS)
    place, angles = np.hsplit(table.numbers(_EULER_COLUMNS), 2)
    if (large := (abs(angles) > 2 * np.pi + 0.01).any(axis=1)).any():
        raise FileError(
            f"{table.source} line {table.line(int(large.argmax()))} has an angle of over a whole "
            "turn: give roll, pitch and yaw in radians, not degrees."
        )
    turns = Rotation.from_euler("xyz", np.nan_to_num(angles)).as_quat()
    turns[np.isnan(angles).any(axis=1)] = np.nan
    return np.hstack([place, turns])


class TableRows(NamedTuple):
    """The n parsed rows of a table of grasp attempts, including those that cannot be imported.

    Attributes:
        schema: The names of the columns of `values`, and the description of the gripper.
        held: 1 for a success, 0 for a failure and NaN for an empty cell, with shape (n,).
        time: Seconds, or NaN where the table gives no time, with shape (n,).
        labels: The name of each row's object.
        values: Each row's features, opening and any pose, with shape (n, len(schema.columns)).
        usable: Which rows have an outcome and every feature, with shape (n,).
        notes: Warnings for the user.
        views: Each row's packed point cloud, if the store takes point clouds.
        clouds: A hash of each row's point cloud, if the table names cloud files.
    """

    schema: Schema
    held: Floats
    time: Floats
    labels: list[str]
    values: Floats
    usable: Flags
    notes: list[str]
    views: Sequence[bytes] = (b"",)
    clouds: Sequence[str] = ()

    def outcomes(self, ids: Sequence[bytes] | None = None, earliest: float = 0.0) -> Outcomes:
        """Convert every parsed row to a grasp attempt, including rows with missing or bad cells.

        Args:
            ids: A 16-byte id for each row. With None, each row gets a random UUID.
            earliest: A time in seconds. A row with no time gets the later of this and the present
                time.
        """
        when = np.where(np.isfinite(self.time), self.time, max(time.time(), earliest))
        return Outcomes.of(
            self.schema, self.values, self.held == 1, self.labels, when, ids, self.views
        )


def from_table(table: Table, columns: ColumnRoles, schema: Schema) -> tuple[Outcomes, list[str]]:
    """Read a table's valid rows as grasp attempts with random ids.

    Returns:
        The attempts, and warnings for the user, such as how many rows were skipped.
    """
    rows = read_rows(table, columns, schema)
    return rows.outcomes().rows(rows.usable), rows.notes


def read_rows(table: Table, columns: ColumnRoles, schema: Schema) -> TableRows:
    """Parse and validate every row of a table of grasp attempts.

    Args:
        table: A user's table, or one that `localfit grasps export` wrote.
        columns: The user's choice of which column means what.
        schema: The features to read, as `schema_of` chose them.

    Raises:
        LocalfitError: A cell is ambiguous, no row is usable, or an export is incomplete.
    """
    held = _outcome(table, columns)
    names_clouds = schema.hand is not None and not is_export(table)
    values, usable = values_of(table, Schema() if names_clouds else schema)
    usable &= np.isfinite(held)
    if names_clouds:
        usable &= np.array(table.text(CLOUD_COLUMN)) != ""
    padding = _describe_store(table) & np.isnan(held) & np.isnan(values).all(axis=1)
    skipped = ~usable & ~padding
    if is_export(table) and table.has("rows"):
        _check_complete(table, int((np.isfinite(held) | padding).sum()))
    if not usable.any() and (skipped.any() or not padding.any()):
        raise FileError(f"{table.source} has no row with an outcome and every feature.")
    group = columns.group or "object"
    labels = table.text(group) if columns.group or table.has(group) else [""] * len(table)
    stamps, notes = _times(table) if table.has("time") else np.full(len(table), np.nan), []
    if 0 < (undated := (usable & np.isnan(stamps)).sum()) < usable.sum():
        notes.append(
            f"{table.source}: {undated} rows have no time, and count as attempted just now."
        )
    if skipped.any():
        notes.append(
            f"{table.source}: skipped {skipped.sum()} rows with an empty or unusable cell, "
            f"the first on line {table.line(int(skipped.argmax()))}."
        )
    rows = TableRows(schema, held, stamps, labels, values, usable, notes)
    if names_clouds:
        height = columns.support_height
        values, views, clouds = measure_rows(table, values, held == 1, usable, schema, height)
        return rows._replace(values=values, views=views, clouds=clouds)
    if schema.hand:
        features = values[:, : schema.opening_column]
        return rows._replace(views=_exported_views(table, features, usable))
    if table.has(CLOUD_COLUMN) and not is_export(table):
        notes.append(f"{table.source}: no cloud was read, as the store has no hand.")
    return rows


def _check_complete(table: Table, found: int) -> None:
    """Raise FileError if a store's exported table has lost its first row, or has been truncated.

    `found` is the number of rows that were read. It is compared with the count that the export
    wrote in the column `rows`.
    """
    if table.has("store") and not any(table.text("store")):
        raise FileError(
            f"{table.source} has lost the first row that was exported, which holds the store's "
            "settings and forgotten ids. Put that row back. To import the rest without them, "
            f"which lets forgotten grasps return, remove the column 'rows'."
        )
    if (written := np.nansum(table.numbers(["rows"]))) > found:
        raise FileError(
            f"{table.source} has {found} of the {written:.0f} rows that were exported, so it may "
            f"have been cut short. To import what is left, remove its column 'rows'."
        )


def _describe_store(table: Table) -> Flags:
    """Return a mask of the rows that carry store-wide data, such as the schema or deleted ids.

    Only a table that `localfit grasps export` wrote has such rows. Any other gives a single False.
    """
    cells = [table.text(name) for name in _STORE_COLUMNS if is_export(table) and table.has(name)]
    return np.array([any(row) for row in zip(*cells, strict=True)] or False)


def _exported_views(table: Table, features: Floats, usable: Flags) -> list[bytes]:
    """Decode the base64 point cloud in each row of a store's exported table.

    Raises:
        FileError: A row that the mask `usable` selects has a damaged cloud, or has a missing value
            in `features`.
    """
    views = []
    for row, cell in enumerate(table.text("view")):
        view = b""
        with suppress(ValueError):
            view = base64.b64decode(cell.removeprefix(VIEW_PREFIX), validate=True)
        if usable[row] and not (is_view(view) and np.isfinite(features[row]).all()):
            raise FileError(
                f"{table.source} line {table.line(row)} no longer has its view and its features: "
                "put them back as they were exported, or remove that row."
            )
        views.append(view)
    return views


def _times(table: Table) -> Floats:
    """Read a table's `time` column as seconds, with NaN for an empty cell.

    Raises:
        FileError: A time is unreadable or seems to be in another unit, such as milliseconds or a
            spreadsheet's day numbers. A misread time would put the attempts out of order.
    """
    stamps = table.seconds("time")
    unreadable = np.flatnonzero(~(abs(stamps) <= LAST_DATE)).tolist()
    cells = table.text("time") if unreadable else []
    for row in unreadable:
        if cells[row].lower() not in MISSING_WORDS:
            raise FileError(
                f"{table.source} line {table.line(row)} has the time {cells[row][:40]!r}: give "
                "2024-01-31T12:00:00, or seconds since 1970, not milliseconds or nanoseconds."
            )
    # Small times are simulation time, unless they all look like dates in another unit. An export's
    # times are not checked, because a store has accepted them already.
    small = np.flatnonzero((stamps > 0) & (stamps < FIRST_DATE) & (not is_export(table)))
    for kind, (least, most) in _DATE_NUMBERS.items():
        if len(small) and least <= stamps[small].min() and stamps[small].max() <= most:
            raise FileError(
                f"{table.source} line {table.line(small[0])} has the time {stamps[small[0]]:.10g}, "
                f"and such times look like {kind}: save them as 2024-01-31 12:00:00. If they are "
                "seconds on a clock with no date, subtract the first from each."
            )
    return stamps


def times_without_seconds(table: Table) -> Flags:
    """Return a mask of the table rows whose time is written too coarsely to show seconds.

    Examples are `2025-03-08`, `2025-03-08 09:07` and `1.70E+09`.
    """
    cells = table.text("time") if table.has("time") else [""] * len(table)
    return np.array([bool(_NO_SECONDS.fullmatch(cell)) for cell in cells])


def _outcome(table: Table, columns: ColumnRoles) -> Floats:
    """Read a table's outcome column as 1 for a successful grasp, 0 for a failure and NaN if empty.

    `columns` names the column, and says whether to invert it or to compare it with a threshold.
    """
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
