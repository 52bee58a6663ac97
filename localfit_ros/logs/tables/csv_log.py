"""Convert a CSV table to a joint log."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd

from localfit_ros.arrays import Floats, Ints
from localfit_ros.errors import FileError
from localfit_ros.logs.garbage import LATEST_TIME, SHORTEST_SEGMENT
from localfit_ros.logs.joint_log import JointLog
from localfit_ros.logs.selection import Wanted, select_joints
from localfit_ros.logs.tables.columns import PLOTJUGGLER_TIME, JointColumns
from localfit_ros.logs.tables.layout import PER_SECOND
from localfit_ros.logs.tables.table import Table
from localfit_ros.logs.timeline import usual_period

_SHORTEST_PERIOD = 6e-5  # Seconds. No arm is logged faster than this.
_ANGULAR = ("position", "velocity", "reference_velocity")


def log_from_table(table: Table, found: JointColumns, wanted: Wanted) -> JointLog:
    """Return a log with a row for each row of the table, in seconds and radians.

    Only PlotJuggler's rows from other publishers are marked invalid. Corrupt rows are found later.
    """

    @cache
    def read(channel: str, joint: str) -> Floats:
        name = found.columns[channel].get(joint)
        return table.numbers([name])[:, 0] if name else np.full(len(table), np.nan)

    time = _read_time(table, found.time, found.layout.time_unit or "s")
    positions = pd.DataFrame({one: read("position", one) for one in found.columns["position"]})
    selection = select_joints(table.source, _publishers(table, positions.notna()), wanted)
    channels = {one: selection.gather(partial(read, one), slice(None)) for one in found.columns}
    for channel in channels.keys() & _ANGULAR if found.layout.degrees else ():
        turning = [joint not in found.layout.sliding for joint in selection.joints]
        channels[channel][:, turning] = np.radians(channels[channel][:, turning])
    valid, notes = np.isin(np.arange(len(table)), selection.rows), (*found.notes, *selection.notes)
    if not valid.all():
        notes += (f"Skipped {np.sum(~valid)} rows of {table.source} that hold other messages.",)
    if (period := usual_period(time)) > 1:
        notes += (f"The rows of {table.source} are {period:g} s apart; does it need --time-unit?",)
    log = JointLog.of(table.source, list(selection.joints), time, **channels)
    return replace(log, valid=valid, notes=notes)


def _read_time(table: Table, column: str, unit: str) -> Floats:
    """Return the time column in seconds, and refuse one that cannot be a time in this unit."""
    time = table.seconds(column, PER_SECOND[unit])
    if 2 * np.count_nonzero(np.abs(time) >= LATEST_TIME) > len(time):
        raise FileError(
            f"{table.source} has times such as {np.nanmedian(time):.0f}, which look like "
            "milliseconds or nanoseconds; give the right --time-unit."
        )
    if len(np.unique(time[np.isfinite(time)])) == 1 and len(time) > SHORTEST_SEGMENT:
        raise FileError(f"{column!r} is the same in every row of {table.source}, so is not a time.")
    if 0 < (period := usual_period(time)) < _SHORTEST_PERIOD and unit != "s":
        raise FileError(
            f"With its time in {unit}, the rows of {table.source} would be {period:.1g} s apart; "
            "give the right --time-unit."
        )
    return time


def _publishers(table: Table, logged: pd.DataFrame) -> dict[tuple[str, ...], Ints]:
    """Return the row numbers for each set of joints that was logged together.

    Args:
        table: The whole table.
        logged: Has a column for each joint, which is True in the rows that have its position.
    """
    if not logged.any(axis=None):
        raise FileError(f"{table.source} has no positions below its header; export it again.")
    if not table.has(PLOTJUGGLER_TIME):
        return {tuple(logged.columns[logged.any()]): np.arange(len(table))}
    # PlotJuggler writes a row for each message, and leaves the other publishers' cells empty.
    patterns = logged.drop_duplicates().to_numpy()
    return {tuple(logged.columns[p]): np.flatnonzero((logged == p).all(axis=1)) for p in patterns}
