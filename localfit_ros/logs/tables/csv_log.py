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
from localfit_ros.logs.garbage import check_time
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
    """The names of the CSV columns that hold a log's time, and each joint's position and so on."""

    time: str  # The name of the time column.
    columns: Columns
    layout: Layout  # The complete layout that gave these columns, for a model to remember.
    notes: tuple[str, ...] = ()


def has_standard_columns(table: Table) -> bool:
    """Return whether a CSV table uses the default column names, `time` and `<joint>/position`.

    PlotJuggler's `__time` counts as `time`. Such a table can be read without a --layout.
    """
    return (table.has("time") or table.has(PLOTJUGGLER_TIME)) and bool(_position_topics(table))


def find_columns(
    table: Table, layout: Layout, topic: str | None, orders: Sequence[Sequence[str]]
) -> JointColumns:
    """Work out which columns of a CSV log hold the time, and each joint's position and so on.

    The column patterns in `layout` are used if it has any. Otherwise the header must have this
    package's default column names, or those of UR's RTDE recorder.

    Args:
        table: The CSV log.
        layout: The column patterns and units that the user gave, or that a model stored.
        topic: The topic to use, if PlotJuggler exported several.
        orders: Lists of joint names, the likeliest first. If the columns are numbered, as in q1 and
            q2, the joints take their names from the first list that has the right length.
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
    """Return the arm's joint names in the column order of a Universal Robots RTDE log.

    UR's six standard names are spelled as they are in `orders`, the lists of joint names that come
    from the user, the URDF or a model. The result is empty if those lists have no UR name, or if
    `layout.joints` has any other name.
    """
    known = list(dict.fromkeys(name for order in orders for name in order))
    spelled = match_names(guess.UR_JOINTS, known, layout.joints)
    names = [spelled.get(name, name) for name in guess.UR_JOINTS]
    return names if set(names) & set(known) and set(layout.joints) <= set(names) else []


def _names_in_cells(table: Table, positions: str, numbers: list[str]) -> list[str]:
    """Return the joint names from the cells of a CSV dump of JointState messages, or [] if none.

    The names are either in numbered columns like the positions, or in one column as a Python list.

    Args:
        table: The CSV log, such as the output of `rostopic echo -p`.
        positions: The pattern of the position columns' names, such as "field.position{}".
        numbers: The joint numbers that those columns have.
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
    """Return joint names for a CSV log whose columns identify joints only by number, as q1 does.

    Args:
        table: The CSV log.
        numbers: The joint numbers in its columns, in ascending order.
        earlier: The joint numbers in the arm's other logs, if any, which must be the same.
        orders: Lists of joint names, the likeliest first. The first with the right length is used.
            If the likeliest names are just these numbers, or there are none, `numbers` is returned.

    Raises:
        InputError: The numbers differ from `earlier`, or no list has the right length.
    """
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
    """Return the topic names that prefix a table's `<topic>/<joint>/position` columns.

    PlotJuggler names its columns that way. A plain `<joint>/position` column gives the topic "".
    """
    hits = filter(None, map(_STANDARD_COLUMN.fullmatch, table.columns))
    return {hit["topic"] or "" for hit in hits if hit["channel"].lower() == "position"}


def _standard_columns(table: Table, topic: str | None) -> Columns:
    """Find the columns named like `elbow/position`, and return their names by signal and joint.

    For example, `result["position"]["elbow"]` is a column's name. If the names start with a topic,
    as in a PlotJuggler export, only one topic's columns are returned, and `topic` chooses it.
    """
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
    """Convert a CSV table to a JointLog with the same rows, in seconds and radians.

    `found` says which column holds each signal, and `wanted` selects the joints. The only rows
    marked invalid are those of a PlotJuggler export that hold other publishers' messages. Corrupt
    rows are found later.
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
    """Return a table's time column, converted from `unit` ("s", "ms", "us" or "ns") to seconds.

    Raises:
        FileError: The times never change, or they are so large or so close together that `unit`
            must be wrong.
    """
    time = table.seconds(column, PER_SECOND[unit])
    check_time(time, column, table.source, "give the right --time-unit")
    if 0 < (period := usual_period(time)) < _SHORTEST_PERIOD and unit != "s":
        raise FileError(
            f"With its time in {unit}, the rows of {table.source} would be {period:.1g} s apart; "
            "give the right --time-unit."
        )
    return time


def _publishers(table: Table, logged: pd.DataFrame) -> dict[tuple[str, ...], Ints]:
    """Group the rows of a CSV log by publisher, and return the row numbers for each group.

    A publisher is identified by the tuple of joints whose positions it sends. Only a PlotJuggler
    export can have several, so any other table gives a single group.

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
