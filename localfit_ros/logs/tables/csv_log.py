"""A joint log from a table with `time` and `<joint>/<channel>` columns."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from localfit_ros.arrays import Flags
from localfit_ros.errors import FileError
from localfit_ros.logs.garbage import LATEST_TIME, without_garbage, without_unmeasured_joints
from localfit_ros.logs.joint_log import CHANNELS, JointLog
from localfit_ros.logs.publishers import choose_joints, choose_topic
from localfit_ros.logs.tables.table import Table
from localfit_ros.logs.timeline import usual_period

PLOTJUGGLER_TIME = "__time"

# A joint's name may hold slashes too, so a topic is told by its leading slash. It runs up to
# "joint_states" if that is in it, and otherwise up to the last name before the channel.
COLUMN = re.compile(
    r"(?:(?P<topic>(?:/.*)?/joint_states|/.+)/)?"
    rf"(?P<joint>.+?)\s*/\s*(?P<channel>{'|'.join(CHANNELS)})"
    r"(?P<unit>\s*[(\[].*[)\]])?",
    re.IGNORECASE,
)


def log_from_table(table: Table, joints: Sequence[str] | None, topic: str | None) -> JointLog:
    """One row for each row of the table."""
    columns = _joint_columns(table, topic)
    time = table.seconds(PLOTJUGGLER_TIME if table.has(PLOTJUGGLER_TIME) else "time")
    if 2 * np.count_nonzero(np.abs(time) >= LATEST_TIME) > len(time):
        raise FileError(
            f"{table.source} has times such as {np.nanmedian(time):.0f}, which look like "
            "milliseconds or nanoseconds; convert them to seconds."
        )
    senders = _senders(table, columns["position"])
    counts = {names: int(rows.sum()) for names, rows in senders.items()}
    selection = choose_joints(table.source, counts, joints)

    channels = {}
    for channel, names in columns.items():
        channels[channel] = values = np.full((len(table), len(selection.joints)), np.nan)
        for column, joint in zip(values.T, selection.joints, strict=True):
            if joint in names:
                column[:] = table.numbers([names[joint]])[:, 0]
            if joint not in selection.main:
                column[:] = pd.Series(column).ffill()

    own, notes = np.ones(len(table), dtype=bool), selection.notes
    if table.has(PLOTJUGGLER_TIME):
        own = np.any([senders[names] for names in senders if selection.makes_a_row(names)], axis=0)
        if others := int((~own).sum()):
            notes += (f"Skipped {others} rows of {table.source} that hold other messages.",)
    if (period := usual_period(time)) > 1:
        notes += (f"The rows of {table.source} are {period:g} s apart; is its time in seconds?",)
    log = JointLog.of(table.source, selection.joints, time, **channels)
    log = replace(log, notes=notes)
    return without_garbage(log if joints else without_unmeasured_joints(log), own)


def _joint_columns(table: Table, topic: str | None) -> dict[str, dict[str, str]]:
    """The column's name for each channel and joint."""
    found = [match for name in table.columns if (match := COLUMN.fullmatch(name))]
    topics = {match["topic"] or "" for match in found if match["channel"].lower() == "position"}
    if not topics:
        raise FileError(
            f"{table.source} has no column named <joint>/position ({table.describe_columns()}); "
            "name its columns time, <joint>/position, <joint>/velocity and <joint>/effort."
        )
    chosen = "" if "" in topics else choose_topic(table.source, topics, topic)
    columns: dict[str, dict[str, str]] = defaultdict(dict)
    spelling: dict[str, str] = {}
    for match in found:
        if (match["topic"] or "") == chosen:
            if match["unit"]:
                raise FileError(
                    f"{table.source} has a unit in the column name {match.string!r}; "
                    "give the values in SI units, and take the unit out of the name."
                )
            joint = spelling.setdefault(match["joint"].casefold(), match["joint"])
            names = columns[match["channel"].lower()]
            if joint in names:
                raise FileError(
                    f"{table.source} has both {names[joint]!r} and {match.string!r}; rename one."
                )
            names[joint] = match.string
    return columns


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
