"""Fit a distance gate to joint logs, or to any columns of CSV tables."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

import numpy as np

from localfit_ros.arrays import Flags, Floats
from localfit_ros.errors import InputError
from localfit_ros.gate.model import Gate
from localfit_ros.gate.paths import inlier_rows, resample_paths, rough_spreads, valid_segments
from localfit_ros.gate.space import JOINTS, POSE, SPEED_SUFFIX, VECTOR, GateSpace
from localfit_ros.learn.neighbours.index import NeighbourIndex
from localfit_ros.learn.neighbours.scaling import (
    FAMILIAR_SHARE,
    Scaling,
    familiar_limit,
    held_out_distances,
)
from localfit_ros.learn.rotations import POSE_COLUMNS
from localfit_ros.logs import JointLog, Table
from localfit_ros.named import listed
from localfit_ros.urdf import moving_joints

_SPEED_SCALE = 2.0  # rad/s that count as much as one radian.
_TURN_SCALE = 5.0  # Radians that count as much as one metre: the swing of a 0.2 m tool.
_TIME_COLUMNS = ("time", "__time", "timestamp")
_FEWEST_ROWS = 3  # Each log must have this many usable rows.
_STRAY = 3.0  # A row is an outlier if its distance is this many times the usual limit.
_SENSOR_ROUNDING = 1e-6  # Logged values have often been through float32.


def joint_values(space: GateSpace, log: JointLog) -> Floats:
    """Return a log's joint positions, followed by its velocities if the gate uses them.

    The result has shape (n, inputs), with its columns in the order of `space.names`. Rows that the
    log marks as invalid are NaN.
    """
    log = log.select(space.joints)
    values = np.hstack([log.position, log.velocity])[:, : len(space.names)]
    return np.where(log.valid[:, None], values, np.nan)


def fit_joint_gate(
    logs: Sequence[JointLog],
    *,
    urdf: str | None = None,
    continuous: Sequence[str] = (),
    speeds: bool = False,
) -> Gate:
    """Fit a distance gate to the joint motions recorded in `logs`.

    The gate uses the joints of the first log. Joint positions are not rescaled, so the gate's
    distance limit is in radians.

    Args:
        logs: Recordings of the motions that should count as familiar.
        urdf: The text of the arm's URDF, which says which joints are continuous.
        continuous: Further joints whose angles wrap around.
        speeds: Whether the gate compares joint velocities as well as joint positions.

    Raises:
        InputError: A log has too few usable rows, or appears to be in degrees.
    """
    joints = list(logs[0].joints)
    if unknown := [name for name in continuous if name not in joints]:
        raise InputError(f"The log has no joint {listed(unknown)}; it has {listed(joints)}.")
    described = moving_joints(urdf)
    endless = {*continuous, *(name for name, joint in described.items() if joint.continuous)}
    names = joints + [joint + SPEED_SUFFIX for joint in joints if speeds]
    scales = [1.0 if name in joints else _SPEED_SCALE for name in names]
    space = GateSpace(JOINTS, names, scales, [name for name in joints if name in endless], "rad")
    paths = []
    for log in logs:
        values = joint_values(space, log)
        usable = _usable_rows(space, values, log.source)
        _refuse_degrees(space, values, log.source)
        paths += [values[rows[usable[rows]]] for rows in log.stretches() if usable[rows].any()]
    notes = [note for log in logs for note in log.named_notes()]
    paths = _without_glitches(space, paths, True, notes)
    gate = _calibrate(space, paths, True, [log.source for log in logs], notes)
    return replace(gate, layout=next((log.layout for log in logs if log.layout), {}))


def fit_column_gate(tables: Sequence[Table], patterns: Sequence[str]) -> Gate:
    """Fit a distance gate to the table columns that match the names or wildcards in `patterns`.

    If the matching columns are exactly x, y, z, qx, qy, qz and qw, they are treated as a Cartesian
    pose. Otherwise each column is scaled to unit variance. If every table has a time column, each
    table is treated as one continuous motion. Otherwise the rows are independent samples.
    """
    names = tables[0].match(patterns)
    is_pose = sorted(name.lower() for name in names) == sorted(POSE_COLUMNS)
    names = list(POSE_COLUMNS) if is_pose else names
    if is_pose:
        space = GateSpace(POSE, names, [1.0] * 3 + [_TURN_SCALE] * 4, [], "m")
    else:
        space = GateSpace(VECTOR, names, [1.0] * len(names), [], "standard deviations")
    parts, notes = [], []
    for table in tables:
        values = table.numbers(names)
        parts.append(values[_usable_rows(space, values, table.source)])
        if skipped := len(values) - len(parts[-1]):
            notes.append(f"{table.source}: skipped {skipped} rows with an empty or unusable cell.")
    timed = all(any(map(table.has, _TIME_COLUMNS)) for table in tables)
    rough = space if is_pose else replace(space, scales=rough_spreads(np.vstack(parts)).tolist())
    parts = _without_glitches(rough, parts, timed, notes)
    if not is_pose:
        scaling = Scaling.fit(np.vstack(parts), rounding=_SENSOR_ROUNDING)
        space = replace(space, scales=scaling.scale.tolist())
    return _calibrate(space, parts, timed, [table.source for table in tables], notes)


def _without_glitches(
    space: GateSpace, parts: Sequence[Floats], timed: bool, notes: list[str]
) -> list[Floats]:
    """Remove sensor glitches from a gate's training data, and return the arrays that remain.

    Args:
        space: Converts input values to the points between which distances are measured.
        parts: The input values from each file or gap-free recording, each of shape (n, inputs).
        timed: Whether each array is a motion in time order, which is then split wherever it jumps.
            Otherwise the rows are independent, and only extreme outliers are removed.
        notes: Messages for the user. A count of the removed rows is appended, if there are any.
    """
    if timed:
        segments = valid_segments([space.points(values) for values in parts])
        valid = [parts[number][rows] for number, rows in segments]
    else:
        rows = np.vstack(parts)
        valid = [rows[inlier_rows(space.points(rows))]]
    if glitches := sum(map(len, parts)) - sum(map(len, valid)):
        notes.append(f"Left out {glitches} rows as glitches: they jump away from the rest.")
    return valid


def _usable_rows(space: GateSpace, values: Floats, source: str) -> Flags:
    """Return a mask of the rows in which every gate input is a valid number.

    `values` has shape (n, inputs), and comes from the file named `source`.

    Raises:
        InputError: Too few rows are valid.
    """
    faults = space.unusable(values)
    if (faults < 0).sum() < _FEWEST_ROWS:
        bad = listed(sorted({space.names[fault] for fault in faults if fault >= 0}))
        cause = f" ({bad} is missing or not a number)" if (faults >= 0).any() else ""
        raise InputError(f"{source} has fewer than {_FEWEST_ROWS} usable rows{cause}.")
    return faults < 0


def _refuse_degrees(space: GateSpace, values: Floats, source: str) -> None:
    """Raise InputError if a log's joint angles appear to be in degrees instead of radians.

    The symptom is that most moving joints span more than two full turns. Angles in degrees are 57
    times too large, so one such log would inflate the distance limit that the gate fits to all the
    logs. `source` names the log in the error message.
    """
    angles = values[:, [at for at, name in enumerate(space.joints) if name not in space.continuous]]
    low, high = np.nanquantile(angles, [0.2, 0.8], axis=0).reshape(2, -1)
    turning, moving = (high - low > 2 * math.tau).sum(), (high - low > 0.1).sum()
    if turning >= 2 and 2 * turning > moving:
        raise InputError(
            f"Most joints in {source} travel over two turns. If its angles are in degrees, give "
            "--degrees. If these joints turn without end, name them with --continuous."
        )


def _calibrate(
    space: GateSpace, parts: Sequence[Floats], timed: bool, sources: list[str], notes: list[str]
) -> Gate:
    """Build a gate from cleaned training data, setting its distance limit from held-out points.

    The limit is a high percentile of the distance from a held-out point to the nearest other point.

    Args:
        space: Converts input values to the points between which distances are measured.
        parts: The training data, as arrays of input values that each have shape (n, inputs).
        timed: Whether each array is a motion in time order, instead of independent rows.
        sources: The paths of the training files, whose names the gate records.
        notes: Messages for the user, which the gate stores.
    """
    paths = [space.points(values) for values in parts]
    if timed:
        points, held_out = resample_paths(paths)
        known = NeighbourIndex(points)
    else:
        known = NeighbourIndex(np.unique(np.vstack(paths), axis=0))
        held_out = held_out_distances(known.points)
        # In a small table the top percentile is one row, which could be an outlier.
        usual = np.quantile(held_out, FAMILIAR_SHARE, method="lower")
        held_out = held_out[held_out <= _STRAY * usual]
    limit = max(familiar_limit(held_out), 1e-9)
    return Gate(space, known, limit, held_out, [PurePath(name).name for name in sources], notes)
