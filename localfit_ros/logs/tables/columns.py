"""Which of a table's columns is which joint's position, velocity or effort."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from localfit_ros.errors import FileError, InputError
from localfit_ros.logs.joint_log import CHANNELS
from localfit_ros.logs.names import match_names
from localfit_ros.logs.publishers import choose_topic
from localfit_ros.logs.tables import guess
from localfit_ros.logs.tables.layout import EXAMPLE, Columns, Layout, is_numbered, matching
from localfit_ros.logs.tables.table import Table
from localfit_ros.named import listed

PLOTJUGGLER_TIME = "__time"

# A joint's name may hold slashes too, so a topic is told by its leading slash. It runs up to
# "joint_states" if that is in it, and otherwise up to the last name before the channel.
_COLUMN = re.compile(
    r"(?:(?P<topic>(?:/.*)?/joint_states|/.+)/)?"
    rf"(?P<joint>.+?)\s*/\s*(?P<channel>{'|'.join(CHANNELS)})"
    r"(?P<unit>\s*[(\[].*[)\]])?",
    re.IGNORECASE,
)


class JointColumns(NamedTuple):
    """Where a table has each thing, and the whole layout that says so."""

    time: str
    columns: Columns
    layout: Layout
    notes: tuple[str, ...] = ()


def is_ours(table: Table) -> bool:
    """Whether it has `<joint>/position` columns and a time, and so needs no --layout."""
    hits = [hit for name in table.columns if (hit := _COLUMN.fullmatch(name))]
    timed = table.has("time") or table.has(PLOTJUGGLER_TIME)
    return timed and any(hit["channel"].lower() == "position" for hit in hits)


def find_columns(
    table: Table, layout: Layout, topic: str | None, orders: Sequence[Sequence[str]]
) -> JointColumns:
    """By the layout, or else by the header. Numbers go to the first of `orders` that is as long."""
    notes = []
    if not layout.columns and is_ours(table):
        time = PLOTJUGGLER_TIME if table.has(PLOTJUGGLER_TIME) else "time"
        return JointColumns(time, _our_columns(table, topic), replace(layout, joints=()))
    if not layout.columns:
        if not (rtde := guess.rtde_layout(table)):
            raise _not_understood(table, "has no time and <joint>/position columns")
        layout = layout.over(rtde)
        orders = [*_as_ur_names(layout, orders), *orders, guess.UR_JOINTS]
        if guess.RTDE_CURRENT in rtde.columns:
            notes.append(f"{table.source} is from UR's RTDE, so its effort is in amperes.")
    _refuse_other_units(table, layout)
    columns, time = layout.find(table), layout.patterns()["time"]
    if not is_numbered(numbers := columns["position"]):
        return JointColumns(time, columns, replace(layout, joints=()), tuple(notes))
    own = _names_in_cells(table, layout, list(numbers))
    if not own and layout.numbers and list(layout.numbers) != list(numbers):
        raise InputError(
            f"{table.source} has the numbered joints {listed(numbers)}, and the arm's other logs "
            f"have {listed(layout.numbers)}. If they are the same joints, number the columns alike."
        )
    names = dict(zip(numbers, own or _names_of(table, list(numbers), orders), strict=True))
    if list(names) == list(names.values()):
        notes.append(
            f"The joints of {table.source} have only numbers. Name them with --joints or --urdf, "
            "or no node will know them."
        )
    else:
        notes.append(f"The numbered joints of {table.source} are {listed(names.values())}.")
    named = {key: {names[n]: one for n, one in found.items()} for key, found in columns.items()}
    layout = replace(layout, joints=list(names.values()), numbers=() if own else list(numbers))
    return JointColumns(time, named, layout, tuple(notes))


def _as_ur_names(layout: Layout, orders: Sequence[Sequence[str]]) -> list[Sequence[str]]:
    """Where the joints have UR's names, those say which is which, in whatever order they came."""
    known = list(dict.fromkeys(name for order in orders for name in order))
    spelled = match_names(guess.UR_JOINTS, known, layout.joints)
    names = [spelled.get(name, name) for name in guess.UR_JOINTS]
    return [names] if set(names) & set(known) and set(layout.joints) <= set(names) else []


def _names_in_cells(table: Table, layout: Layout, numbers: list[str]) -> list[str]:
    """A dump of JointState messages has the names beside the positions, in a column each or one."""
    pattern = re.sub("positions?", "name", layout.patterns()["position"], flags=re.IGNORECASE)
    columns = matching(table, pattern) if pattern != layout.patterns()["position"] else {}
    if list(columns) == numbers:
        rows = set(zip(*map(table.text, columns.values()), strict=True))
    else:
        cells = set(table.text("name")) if table.has("name") else set()
        rows = {tuple(re.findall(r"'([^']+)'", cell)) for cell in cells}
    if len(rows := {row for row in rows if any(row)}) > 1:
        raise FileError(
            f"The joints' names in {table.source} change from row to row; give the bag that it "
            "was made from."
        )
    return next((list(row) for row in rows if len(set(row)) == len(numbers)), [])


def _names_of(table: Table, numbers: list[str], orders: Sequence[Sequence[str]]) -> Sequence[str]:
    orders = [order for order in orders if order]
    if not orders or set(orders[0]) <= set(numbers):
        return numbers
    for order in orders:
        if len(order) == len(numbers):
            return order
    raise InputError(
        f"{table.source} has {len(numbers)} numbered joints, and the names to give them are "
        f"{listed(orders[0])}; list all {len(numbers)} with --joints, in the order of the numbers."
    )


def _refuse_other_units(table: Table, layout: Layout) -> None:
    said = guess.units_in_names(layout)
    if (said.time_unit and not layout.time_unit) or (said.degrees and layout.degrees is None):
        raise FileError(
            f"The column names of {table.source} speak of other units; add {said.options()}."
        )


def _not_understood(table: Table, cause: str) -> FileError:
    if found := guess.guess_layout(table):
        cure = " ".join([*found.doubts, f"Check this, and add it: {found.layout.options()}"])
    else:
        cure = f"If it has joint positions, name its columns as in --layout '{EXAMPLE}'"
    return FileError(f"{table.source} {cause} ({table.describe_columns()}). {cure}")


def _our_columns(table: Table, topic: str | None) -> Columns:
    found = [match for name in table.columns if (match := _COLUMN.fullmatch(name))]
    topics = {match["topic"] or "" for match in found if match["channel"].lower() == "position"}
    chosen = "" if "" in topics else choose_topic(table.source, topics, topic)
    columns: Columns = defaultdict(dict)
    spelling: dict[str, str] = {}
    for match in found:
        if (match["topic"] or "") == chosen:
            if match["unit"]:
                raise _not_understood(table, f"has a unit in the column name {match.string!r}")
            joint = spelling.setdefault(match["joint"].casefold(), match["joint"])
            names = columns[match["channel"].lower()]
            if joint in names:
                raise FileError(
                    f"{table.source} has both {names[joint]!r} and {match.string!r}; rename one."
                )
            names[joint] = match.string
    return columns
