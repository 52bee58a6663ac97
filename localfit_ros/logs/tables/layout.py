"""Describe the column names and units of a CSV log that does not use the standard ones."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from localfit_ros.errors import FileError, InputError
from localfit_ros.logs.joint_log import CHANNELS
from localfit_ros.logs.tables.table import Table, fold
from localfit_ros.named import listed, refuse_repeats

PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
EXAMPLE = "time=t,position=q[{}],velocity=dq[{}],effort=tau[{}]"

Columns = dict[str, dict[str, str]]  # Maps a channel, and then a joint, to the column's name.


@dataclass(frozen=True)
class Layout:
    """How to read a CSV log that has its own column names or units.

    Any field that is left empty takes the standard: `time` and `<joint>/position`, in SI units.

    Attributes:
        columns: The time column and a pattern for each channel, in which {} stands for a joint's
            name or number. An example is "time=t,position=q[{}],effort=tau[{}]".
        time_unit: The unit of the time column: "s", "ms", "us" or "ns".
        degrees: Whether positions and velocities are in degrees. None means that nobody has said.
        joints: The names of numbered joints, from the lowest number to the highest.
        sliding: The prismatic joints, which are in metres whatever `degrees` says.
        numbers: The numbers that an earlier log used for `joints`. Later logs must use the same.

    Raises:
        InputError: `columns` or `time_unit` is malformed, or a joint is named twice.
    """

    columns: str = ""
    time_unit: str = ""
    degrees: bool | None = None
    joints: Sequence[str] = ()
    sliding: Sequence[str] = ()
    numbers: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.time_unit and self.time_unit not in PER_SECOND:
            raise InputError(f"--time-unit is {self.time_unit!r}; give s, ms, us or ns.")
        refuse_repeats(self.joints, "joint")
        if self.columns:
            self.patterns()

    @classmethod
    def of(cls, given: "Layout | str | None") -> "Layout":
        """Return `given` as a Layout. A string sets `columns`, and None gives an empty layout."""
        return given if isinstance(given, Layout) else cls(given or "")

    def over(self, other: "Layout") -> "Layout":
        """Return this layout with each of its empty fields filled in from `other`."""
        given: dict[str, Any] = {k: v for k, v in vars(self).items() if v or v is False}
        # Naming the joints overrides the numbers that another log gave them.
        return replace(replace(other, numbers=()) if self.joints else other, **given)

    def options(self) -> str:
        """Return the command-line options that select this layout, or "" for the standard one."""
        quoted = self.columns.replace("'", "'\\''")
        words = [f"--layout '{quoted}'"] if self.columns else []
        words += [f"--time-unit {self.time_unit}"] if self.time_unit else []
        return " ".join(words + ["--degrees"] * bool(self.degrees))

    def patterns(self) -> dict[str, str]:
        """Parse `columns` into a mapping from "time" and each channel to its column pattern."""
        # A comma may be part of a column's name, unless a key follows it.
        parts = [part.partition("=") for part in re.split(r",(?=\s*\w+\s*=)", self.columns)]
        found = {key.strip().lower(): pattern.strip() for key, _, pattern in parts}
        if len(found) < len(parts) or not {"position"} <= found.keys() <= {"time", *CHANNELS}:
            raise InputError(
                f"--layout is {self.columns!r}; write it as {EXAMPLE}, with position and any "
                f"others of time, {', '.join(CHANNELS)}, each once."
            )
        channels = [pattern for key, pattern in found.items() if key != "time"]
        refuse_repeats(map(fold, channels), "--layout pattern")
        if {pattern.count("{}") for pattern in channels} not in ({0}, {1}):
            raise InputError(
                f"--layout is {self.columns!r}; put one {{}} in each channel's pattern, where the "
                "joint's name or number is."
            )
        return {"time": "time"} | found

    def narrowed_to(self, table: Table) -> "Layout":
        """Return a copy of this layout without the column patterns that match nothing in `table`.

        If the time or the position pattern matches nothing, the default layout is returned instead.
        """
        kept = {key: one for key, one in self.patterns().items() if matching(table, one)}
        if not kept.keys() >= {"time", "position"}:
            return Layout()
        return replace(self, columns=",".join(map("=".join, kept.items())))

    def find(self, table: Table) -> Columns:
        """Match this layout's column patterns against a table, and return the columns' names.

        The result is keyed by signal and then by joint, where a joint is the text that {} matched.
        For example, `position=q{}` gives `{"position": {"1": "q1", "2": "q2"}}`.

        Raises:
            FileError: A pattern matches no column, or matches other joints than the position does.
        """
        patterns = self.patterns()
        time = fold(patterns.pop("time"))
        found = {channel: matching(table, pattern) for channel, pattern in patterns.items()}
        positions = found["position"]
        # A pattern that matches nothing is the likeliest mistake, so those are reported first.
        for channel, columns in sorted(found.items(), key=lambda item: bool(item[1])):
            if not columns:
                raise FileError(
                    f"{table.source} has no column like {patterns[channel]!r}, which --layout "
                    f"gives for {channel}; {table.describe_columns()}."
                )
            if is_numbered(positions):
                unpaired = not columns.keys() <= positions.keys()
            else:
                unpaired = set(map(fold, columns)).isdisjoint(map(fold, positions))
            if unpaired:
                raise FileError(
                    f"{table.source} has positions for {listed(positions)}, and {channel} for "
                    f"{listed(columns)}; check --layout."
                )
        if is_numbered(positions):
            return found
        # position={} matches every column, so only names that another channel has too are joints.
        paired = {fold(joint) for key in found.keys() - {"position"} for joint in found[key]}
        spelling = {
            fold(joint): joint
            for joint, name in positions.items()
            if (fold(joint) in paired if paired else fold(name) != time)
        }
        return {
            channel: {spelling[fold(j)]: name for j, name in named.items() if fold(j) in spelling}
            for channel, named in found.items()
        }


def matching(table: Table, pattern: str) -> dict[str, str]:
    """Return the columns that match a pattern such as q[{}], keyed by the text that {} matched.

    If {} matches a number in any column, only the numbered columns are returned, in rising order.
    """
    if "{}" not in pattern:  # This is the time column, or the log has only one joint.
        return {"1": pattern} if table.has(pattern) else {}
    before, after = (r"\s*".join(map(re.escape, part.split())) for part in pattern.split("{}", 1))
    expression = re.compile(rf"(?:# )?{before}\s*(.+?)\s*{after}", re.IGNORECASE)
    found = [(hit[1], name) for name in table.columns if (hit := expression.fullmatch(name))]
    numbered = sorted((int(joint), name) for joint, name in found if joint.isdecimal())
    found = [(str(number), name) for number, name in numbered] or found
    refuse_repeats((fold(joint) for joint, _ in found), f"{pattern} of {table.source} for")
    return dict(found)


def is_numbered(joints: Mapping[str, str]) -> bool:
    """Return whether every key of `joints` is a number, such as "1", rather than a joint's name."""
    return all(map(str.isdecimal, joints))
