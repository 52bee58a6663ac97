"""A joint log from a table."""

from dataclasses import replace

import numpy as np
import pandas as pd

from localfit_ros.arrays import Flags
from localfit_ros.errors import FileError
from localfit_ros.logs.garbage import LATEST_TIME, without_garbage, without_unmeasured_joints
from localfit_ros.logs.joint_log import JointLog
from localfit_ros.logs.publishers import choose_joints
from localfit_ros.logs.tables.columns import PLOTJUGGLER_TIME, JointColumns
from localfit_ros.logs.tables.layout import PER_SECOND
from localfit_ros.logs.tables.table import Table
from localfit_ros.logs.timeline import usual_period
from localfit_ros.logs.wanted import Wanted

_SHORTEST_PERIOD = 6e-5  # Seconds. No arm is logged faster.
_FEW_ROWS = 10
_ANGULAR = ("position", "velocity", "reference_velocity")


def log_from_table(table: Table, found: JointColumns, wanted: Wanted) -> JointLog:
    """One row for each row of the table."""
    layout = found.layout
    time = table.seconds(found.time, PER_SECOND[layout.time_unit or "s"])
    if 2 * np.count_nonzero(np.abs(time) >= LATEST_TIME) > len(time):
        raise FileError(
            f"{table.source} has times such as {np.nanmedian(time):.0f}, which look like "
            "milliseconds or nanoseconds; give the right --time-unit."
        )
    if len(np.unique(time[np.isfinite(time)])) == 1 and len(time) > _FEW_ROWS:
        raise FileError(
            f"{found.time!r} is the same in every row of {table.source}; it is no time."
        )
    spelling, renamed = wanted.spellings(table.source, list(found.columns["position"]))
    columns = {
        channel: {spelling.get(joint, joint): name for joint, name in names.items()}
        for channel, names in found.columns.items()
    }
    senders = _senders(table, columns["position"])
    counts = {names: int(rows.sum()) for names, rows in senders.items()}
    selection = choose_joints(table.source, counts, wanted.joints, wanted.known)

    channels = {}
    for channel, names in columns.items():
        channels[channel] = values = np.full((len(table), len(selection.joints)), np.nan)
        for column, joint in zip(values.T, selection.joints, strict=True):
            if joint in names:
                column[:] = table.numbers([names[joint]])[:, 0]
            if layout.degrees and channel in _ANGULAR and joint not in layout.sliding:
                column[:] = np.radians(column)
            if joint not in selection.main:
                column[:] = pd.Series(column).ffill()

    own, notes = np.ones(len(table), dtype=bool), (*found.notes, *renamed, *selection.notes)
    if table.has(PLOTJUGGLER_TIME):
        own = np.any([senders[names] for names in senders if selection.makes_a_row(names)], axis=0)
        if others := int((~own).sum()):
            notes += (f"Skipped {others} rows of {table.source} that hold other messages.",)
    if 0 < (period := usual_period(time)) < _SHORTEST_PERIOD and layout.time_unit not in ("", "s"):
        raise FileError(
            f"With its time in {layout.time_unit}, the rows of {table.source} would be "
            f"{period:.1g} s apart; give the right --time-unit."
        )
    if period > 1:
        notes += (f"The rows of {table.source} are {period:g} s apart; does it need --time-unit?",)
    log = JointLog.of(table.source, selection.joints, time, **channels)
    log = replace(log, notes=notes)
    return without_garbage(log if wanted.joints else without_unmeasured_joints(log), own)


def _senders(table: Table, positions: dict[str, str]) -> dict[tuple[str, ...], Flags]:
    """The rows in which each set of joints was logged together."""
    logged = np.column_stack([~np.isnan(table.numbers([name])) for name in positions.values()])
    if not logged.any():
        raise FileError(f"{table.source} has no positions below its header; export it again.")
    joints = np.array(list(positions))
    if not table.has(PLOTJUGGLER_TIME):
        return {tuple(joints[logged.any(axis=0)].tolist()): np.asarray(logged.any(axis=1))}
    # PlotJuggler gives each message a row, and leaves the other publishers' cells empty.
    patterns = pd.DataFrame(logged).drop_duplicates().to_numpy()
    return {tuple(joints[p].tolist()): (logged == p).all(axis=1) for p in patterns if p.any()}
