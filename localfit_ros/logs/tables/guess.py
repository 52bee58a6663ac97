"""The layouts that makers use, and a guess at any other, for the user to check."""

import math
import re
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import numpy as np

from localfit_ros.errors import LocalfitError
from localfit_ros.logs.tables.layout import PER_SECOND, Layout, is_numbered, matching
from localfit_ros.logs.tables.table import Table
from localfit_ros.logs.timeline import usual_period
from localfit_ros.named import listed

UR_JOINTS = tuple(
    f"{name}_joint"
    for name in ("shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3")
)
RTDE = Layout("time=timestamp,position=actual_q_{}")
RTDE_CURRENT = "actual_current_{}"

# An RTDE recipe may leave any of these out. The first of each that is there counts.
_RTDE_CHANNELS = {
    "velocity": ["actual_qd_{}"],
    "effort": ["actual_current_as_torque_{}", RTDE_CURRENT],
    "model_effort": ["target_moment_{}"],
    "reference_velocity": ["target_qd_{}"],
}
_WORDS = {  # The likeliest first.
    "position": ["position", "positions", "pos", "q", "angle", "theta"],
    "velocity": ["velocity", "velocities", "vel", "speed", "dq", "qd", "qdot", "omega", "v"],
    "effort": ["effort", "efforts", "torque", "torques", "tau", "eff", "trq", "current", "cur"],
}
_TIME_WORDS = {"time", "timestamp", "stamp", "t", "sec", "seconds", "ms", "millis", "us", "ns"}
_NOT_MEASURED = {"target", "cmd", "command", "commanded", "des", "desired", "ref", "reference"}
_NOT_MEASURED |= {"d", "set", "setpoint", "ff", "ipo", "error", "ext", "external", "ee", "tcp"}
_MEASURED = {"actual", "act", "measured", "meas", "feedback", "motor"}
_NO_TIME = "COLUMN"
_LONGEST = 0.25  # Seconds between rows.
_RESTARTS = 2  # With more, it is the fraction of a time whose seconds are elsewhere.
_MOST_COLUMNS = 1000


def rtde_layout(table: Table) -> Layout | None:
    """If the table is from Universal Robots' RTDE recorder."""
    if not RTDE.fits(table):
        return None
    parts = [RTDE.columns]
    for channel, patterns in _RTDE_CHANNELS.items():
        parts += [f"{channel}={one}" for one in patterns if table.has(one.format(0))][:1]
    return Layout(",".join(parts))


class Guess(NamedTuple):
    """A layout, and sentences on what may be wrong with it."""

    layout: Layout
    doubts: list[str]


def guess_layout(table: Table) -> Guess | None:
    """From the words in the header and the size of the numbers."""
    patterns = _patterns(table)
    if not (positions := _ranked(patterns, _WORDS["position"])):
        return None
    columns = matching(table, positions[0])
    alike = {pattern for pattern, found in patterns.items() if found.keys() == columns.keys()}
    speeds, efforts = (
        _ranked({one: patterns[one] for one in alike - {positions[0]}}, _WORDS[channel])
        for channel in ("velocity", "effort")
    )
    time, unit = _time_column(table)
    found = {"time": [time], "position": positions, "velocity": speeds, "effort": efforts}
    try:
        layout = Layout(",".join(f"{key}={ranked[0]}" for key, ranked in found.items() if ranked))
        wide = float(np.mean(abs(table.numbers(list(columns.values()))) > 2 * math.tau)) > 0.1
    except LocalfitError:
        return None
    layout = layout.over(units_in_names(layout)).over(Layout("", unit, wide or None))
    doubts = ["No column rises from row to row, as time must."] * (time == _NO_TIME)
    if len(efforts) > 1:
        doubts.append(f"Effort, which must be the motor's, could also be {listed(efforts[1:])}.")
    return Guess(layout, doubts)


def units_in_names(layout: Layout) -> Layout:
    """The units other than ours that a layout's column names speak of."""
    patterns = layout.patterns()
    time = _words(patterns["time"].replace("\N{MICRO SIGN}", "u"))
    units = [unit for unit in ("ms", "us", "ns") if unit in time]
    words = _words(patterns["position"])
    degrees = "°" in patterns["position"] or {"deg", "degree", "degrees"}.intersection(words)
    return Layout(time_unit="".join(units[:1]), degrees=bool(degrees) or None)


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def _patterns(table: Table) -> dict[str, dict[str, str]]:
    """Each name with {} for a number, or for one side of a break, and the columns that it picks."""
    patterns = set()
    for name in table.columns[:_MOST_COLUMNS]:
        patterns |= {f"{name[: n.start()]}{{}}{name[n.end() :]}" for n in re.finditer(r"\d+", name)}
        for gap in re.finditer(r"[\W_]+", name):
            patterns |= {f"{{}}{name[gap.start() :]}", f"{name[: gap.end()]}{{}}"}
    found, keys = {}, set(chain(*_WORDS.values()))
    for pattern in patterns:
        with suppress(LocalfitError):  # It picks one joint twice.
            if pattern.count("{}") == 1 and keys.intersection(_words(pattern)):
                found[pattern] = matching(table, pattern)
    return found


def _ranked(patterns: dict[str, dict[str, str]], keys: list[str]) -> list[str]:
    """Those with one of these words, the likeliest first."""
    ranked = []
    for pattern, columns in patterns.items():
        words = set(_words(pattern))
        if ranks := [keys.index(word) for word in words if word in keys]:
            # A pattern such as tau_{} also picks tau_J_d_1, so the words of its columns count.
            spelled = set(_words(" ".join(columns.values())))
            doubt = bool(spelled & _NOT_MEASURED), -len(columns), not words & _MEASURED, min(ranks)
            ranked.append((*doubt, not is_numbered(columns), len(pattern), pattern))
    return [one[-1] for one in sorted(ranked)]


def _time_column(table: Table) -> tuple[str, str]:
    """The first that is named like a time and keeps rising, and its unit if that is not seconds."""
    for name in table.columns:
        with suppress(LocalfitError):
            if _TIME_WORDS.intersection(_words(name)):
                time = table.seconds(name)
                steps = np.diff(time)
                if 2 * np.sum(steps > 0) >= len(steps) and np.sum(steps < 0) <= _RESTARTS:
                    period = usual_period(time)
                    units = (u for u, count in PER_SECOND.items() if period <= _LONGEST * count)
                    return name, "" if period <= _LONGEST else next(units, "")
    return _NO_TIME, ""
