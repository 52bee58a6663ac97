"""Convert a CSV table to a joint log, after working out which column holds each joint's signals."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from localfit_ros.arrays import Floats, Ints
from localfit_ros.errors import FileError, InputError
from localfit_ros.logs.garbage import LATEST_TIME, SHORTEST_SEGMENT
from localfit_ros.logs.joint_log import CHANNELS, JointLog
from localfit_ros.logs.selection import Wanted, choose_topic, match_names, select_joints
from localfit_ros.logs.tables import guess
from localfit_ros.logs.tables.layout import PER_SECOND, Columns, Layout, is_numbered, matching
from localfit_ros.logs.tables.table import Table
from localfit_ros.logs.timeline import usual_period
from localfit_ros.named import listed

PLOTJUGGLER_TIME = "__time"

# A standard column is <joint>/<channel>, and PlotJuggler puts the topic in front. A joint's name
# may contain slashes too, so a topic is recognised by its leading slash. It extends to
# "joint_states" if that is present, and otherwise to the last name before the channel.
_STANDARD_COLUMN = re.compile(
    r"(?:(?P<topic>(?:/.*)?/joint_states|/.+)/)?"
    rf"(?P<joint>.+?)\s*/\s*(?P<channel>{'|'.join(CHANNELS)})"
    r"(?P<unit>\s*[(\[].*[)\]])?",
    re.IGNORECASE,
)


_SHORTEST_PERIOD = 6e-5  # Seconds. No arm is logged faster than this.
_ANGULAR = ("position", "velocity", "reference_velocity")


class JointColumns(NamedTuple):
    """The columns of a table that make up a joint log."""

    time: str  # The name of the time column.
    columns: Columns
    layout: Layout  # The complete layout that gave these columns, for a model to remember.
    notes: tuple[str, ...] = ()


def has_standard_columns(table: Table) -> bool:
    """Return whether a table has a time and <joint>/position columns, and so needs no layout."""
    return (table.has("time") or table.has(PLOTJUGGLER_TIME)) and bool(_position_topics(table))


def find_columns(
    table: Table, layout: Layout, topic: str | None, orders: Sequence[Sequence[str]]
) -> JointColumns:
    """Find a table's joint columns from a layout or, if that names no columns, from the header.

    Args:
        table: The CSV log.
        layout: What the user, or a model, says about the columns and their units.
        topic: The topic to use, if PlotJuggler exported several.
        orders: Lists of joint names, the likeliest first. Numbered joints take their names from
            the first list that has the right length.
    """
    notes: tuple[str, ...] = ()
    if not layout.columns:
        if has_standard_columns(table):
            time = PLOTJUGGLER_TIME if table.has(PLOTJUGGLER_TIME) else "time"
            return JointColumns(time, _standard_columns(table, topic), replace(layout, joints=()))
        layout = layout.over(guess.rtde_layout(table))
        if not layout.columns:
            raise guess.not_understood(table, "has no time and <joint>/position columns")
        orders = [_ur_order(layout, orders), *orders, guess.UR_JOINTS]
        if guess.RTDE_CURRENT in layout.columns:
            notes = (f"{table.source} is from UR's RTDE, so its effort is in amperes.",)
    said = guess.units_in_names(layout)
    if (said.time_unit and not layout.time_unit) or (said.degrees and layout.degrees is None):
        raise FileError(f"The columns of {table.source} name other units; add {said.options()}.")
    columns, time = layout.find(table), layout.patterns()["time"]
    if not is_numbered(columns["position"]):
        return JointColumns(time, columns, replace(layout, joints=()), notes)

    numbers = list(columns["position"])
    own_names = _names_in_cells(table, layout.patterns()["position"], numbers)
    names = own_names or _name_numbers(table, numbers, list(layout.numbers), orders)
    note = f"The numbered joints of {table.source} are {listed(names)}."
    if names == numbers:
        note += " Name them with --joints or --urdf, or no node will recognise them."
    named = {
        channel: {names[numbers.index(number)]: column for number, column in found.items()}
        for channel, found in columns.items()
    }
    layout = replace(layout, joints=names, numbers=() if own_names else numbers)
    return JointColumns(time, named, layout, (*notes, note))


def _ur_order(layout: Layout, orders: Sequence[Sequence[str]]) -> list[str]:
    """Return the known joints in RTDE's order if they have UR's names, and otherwise nothing."""
    known = list(dict.fromkeys(name for order in orders for name in order))
    spelled = match_names(guess.UR_JOINTS, known, layout.joints)
    names = [spelled.get(name, name) for name in guess.UR_JOINTS]
    return names if set(names) & set(known) and set(layout.joints) <= set(names) else []


def _names_in_cells(table: Table, positions: str, numbers: list[str]) -> list[str]:
    """Return the joint names that a dump of JointState messages has in its rows, if it is one.

    The names are either in numbered columns like the positions, or in one column as a Python list.
    """
    pattern = re.sub("positions?", "name", positions, flags=re.IGNORECASE)
    if pattern != positions and list(columns := matching(table, pattern)) == numbers:
        rows = set(zip(*map(table.text, columns.values()), strict=True))
    else:
        cells = set(table.text("name")) if table.has("name") else set()
        rows = {tuple(re.findall(r"'([^']+)'", cell)) for cell in cells}
    if len(rows := set(filter(any, rows))) > 1:
        raise FileError(f"The joint names in {table.source} change from row to row; use its bag.")
    return next((list(row) for row in rows if len(set(row)) == len(numbers)), [])


def _name_numbers(
    table: Table, numbers: list[str], earlier: list[str], orders: Sequence[Sequence[str]]
) -> list[str]:
    """Return names for a table's numbered joints. `earlier` are the numbers in other logs."""
    if earlier and earlier != numbers:
        raise InputError(
            f"{table.source} has the numbered joints {listed(numbers)}, and the arm's other logs "
            f"have {listed(earlier)}. If they are the same joints, number the columns alike."
        )
    likeliest = next(filter(None, orders), ())
    if set(likeliest) <= set(numbers):
        return numbers
    if fitting := [list(order) for order in orders if len(order) == len(numbers)]:
        return fitting[0]
    raise InputError(
        f"{table.source} has {len(numbers)} numbered joints, and the names to give them are "
        f"{listed(likeliest)}; list all {len(numbers)} with --joints, in the order of the numbers."
    )


def _position_topics(table: Table) -> set[str]:
    """Return the topics that have <joint>/position columns. Columns with no topic give ""."""
    hits = filter(None, map(_STANDARD_COLUMN.fullmatch, table.columns))
    return {hit["topic"] or "" for hit in hits if hit["channel"].lower() == "position"}


def _standard_columns(table: Table, topic: str | None) -> Columns:
    """Return the <joint>/<channel> columns of one topic, by channel and joint."""
    topics = _position_topics(table)
    chosen = None if "" in topics else choose_topic(table.source, topics, topic)
    columns: Columns = defaultdict(dict)
    spelling: dict[str, str] = {}
    for name in table.columns:
        if (hit := _STANDARD_COLUMN.fullmatch(name)) and hit["topic"] == chosen:
            if hit["unit"]:
                raise guess.not_understood(table, f"has a unit in the column name {name!r}")
            joint = spelling.setdefault(hit["joint"].casefold(), hit["joint"])
            if other := columns[hit["channel"].lower()].get(joint):
                raise FileError(f"{table.source} has both {other!r} and {name!r}; rename one.")
            columns[hit["channel"].lower()][joint] = name
    return columns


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
