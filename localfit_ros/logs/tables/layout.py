"""A CSV log's own names for its columns, and its units."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from localfit_ros.errors import FileError, InputError
from localfit_ros.logs.joint_log import CHANNELS
from localfit_ros.logs.tables.table import Table, fold
from localfit_ros.named import listed, refuse_repeats

PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
EXAMPLE = "time=t,position=q[{}],velocity=dq[{}],effort=tau[{}]"

Columns = dict[str, dict[str, str]]  # The column's name, for each channel and joint.


@dataclass(frozen=True)
class Layout:
    """How to read a CSV log. What is left empty is as in our own format."""

    columns: str = ""  # Such as EXAMPLE, where {} is a joint's name or number.
    time_unit: str = ""
    degrees: bool | None = None
    joints: Sequence[str] = ()  # What the numbers stand for, in rising order.
    sliding: Sequence[str] = ()  # Joints that are in metres, whatever `degrees` says.
    numbers: Sequence[str] = ()  # The numbers that an earlier log gave to `joints`.

    def __post_init__(self) -> None:
        if self.time_unit and self.time_unit not in PER_SECOND:
            raise InputError(f"--time-unit is {self.time_unit!r}; give s, ms, us or ns.")
        refuse_repeats(self.joints, "joint")
        self.patterns()

    def over(self, other: "Layout") -> "Layout":
        """This one, with what it leaves empty taken from another."""
        return Layout(
            self.columns or other.columns,
            self.time_unit or other.time_unit,
            other.degrees if self.degrees is None else self.degrees,
            self.joints or other.joints,
            self.sliding or other.sliding,
            self.numbers if self.numbers or self.joints else other.numbers,
        )

    def options(self) -> str:
        """As typed on the command line."""
        quoted = self.columns.replace("'", "'\\''")
        words = [f"--layout '{quoted}'"] if self.columns else []
        words += [f"--time-unit {self.time_unit}"] if self.time_unit else []
        return " ".join(words + ["--degrees"] * bool(self.degrees))

    def patterns(self) -> dict[str, str]:
        """For time and each channel that `columns` names."""
        if not self.columns:
            return {}
        # A comma may be part of a column's name, unless a key follows it.
        parts = [part.partition("=") for part in re.split(r",(?=\s*\w+\s*=)", self.columns)]
        found = {key.strip().lower(): pattern.strip() for key, _, pattern in parts}
        keys = "time", *CHANNELS
        if len(found) < len(parts) or not ("position" in found and found.keys() <= set(keys)):
            raise InputError(
                f"--layout is {self.columns!r}; write it as {EXAMPLE}, with position and any "
                f"others of {', '.join(keys)}, each once."
            )
        channels = [pattern for key, pattern in found.items() if key != "time"]
        refuse_repeats(map(fold, channels), "--layout pattern")
        if {pattern.count("{}") for pattern in channels} not in ({0}, {1}):
            raise InputError(
                f"--layout is {self.columns!r}; put one {{}} in each channel's pattern, where the "
                "joint's name or number is."
            )
        return {"time": "time"} | found

    def fits(self, table: Table) -> bool:
        """Whether the table has this layout's time and positions."""
        patterns = self.patterns()
        return table.has(patterns["time"]) and bool(matching(table, patterns["position"]))

    def narrowed_to(self, table: Table) -> "Layout":
        """Without the channels that the table lacks."""
        found = self.patterns().items()
        kept = [f"{key}={pattern}" for key, pattern in found if matching(table, pattern)]
        return replace(self, columns=",".join(kept))

    def find(self, table: Table) -> Columns:
        """The table's columns, by the name or the number that stands in place of {}."""
        patterns = self.patterns()
        time = fold(patterns.pop("time"))
        found = {channel: matching(table, pattern) for channel, pattern in patterns.items()}
        for channel, columns in found.items():
            if not columns:
                raise FileError(
                    f"{table.source} has no column like {patterns[channel]!r}, which --layout "
                    f"gives for {channel}; {table.describe_columns()}."
                )
        if is_numbered(found["position"]):
            return _same_numbers(table, found)
        # With position={} and velocity={}_speed, "elbow_speed" is no joint. Nor is "voltage".
        others = [columns for channel, columns in found.items() if channel != "position"]
        taken = {time, *(fold(name) for columns in others for name in columns.values())}
        paired = {fold(joint) for columns in others for joint in columns}
        spelling = {
            fold(joint): joint
            for joint, name in found["position"].items()
            if (fold(joint) in paired if others else fold(name) not in taken)
        }
        if not spelling:
            raise FileError(
                f"In {table.source}, --layout finds positions for {listed(found['position'])}, "
                "and its other channels for none of them; check the patterns."
            )
        return {
            channel: {spelling[fold(j)]: name for j, name in named.items() if fold(j) in spelling}
            for channel, named in found.items()
        }


def matching(table: Table, pattern: str) -> dict[str, str]:
    """The columns that a pattern picks, by joint. If it finds numbers, it takes only those."""
    if "{}" not in pattern:  # A log of one joint.
        return {"1": pattern} if table.has(pattern) else {}
    before, after = (r"\s*".join(map(re.escape, part.split())) for part in pattern.split("{}"))
    expression = re.compile(rf"(?:# )?{before}\s*(.+?)\s*{after}", re.IGNORECASE)
    found = [(hit[1], name) for name in table.columns if (hit := expression.fullmatch(name))]
    numbered = sorted((int(joint), name) for joint, name in found if joint.isdecimal())
    found = [(str(number), name) for number, name in numbered] or found
    refuse_repeats((fold(joint) for joint, _ in found), f"{pattern} of {table.source} for")
    return dict(found)


def is_numbered(joints: Mapping[str, str]) -> bool:
    return all(map(str.isdecimal, joints))


def _same_numbers(table: Table, found: Columns) -> Columns:
    for channel, columns in found.items():
        if not columns.keys() <= found["position"].keys():
            raise FileError(
                f"{table.source} has positions for {listed(found['position'])}, and {channel} for "
                f"{listed(columns)}; check --layout."
            )
    return found
