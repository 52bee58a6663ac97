"""The layouts that makers use, and a guess at any other, for the user to check."""

import math
import re
from contextlib import suppress
from dataclasses import replace

import numpy as np

from localfit_ros.errors import LocalfitError
from localfit_ros.logs.tables.layout import PER_SECOND, Layout, is_numbered, matching
from localfit_ros.logs.tables.table import Table
from localfit_ros.logs.timeline import usual_period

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
    "effort": ["effort", "efforts", "torque", "torques", "tau", "trq", "current", "cur"],
}
_TIME_WORDS = {"time", "timestamp", "stamp", "t", "sec", "seconds", "ms", "millis", "us", "ns"}
_NOT_MEASURED = {"target", "cmd", "command", "commanded", "des", "desired", "ref", "reference"}
_NOT_MEASURED |= {"d", "error", "ext", "tcp", "tool"}
_LONGEST_PERIOD = 0.25  # Seconds.
_MOST_COLUMNS = 1000


def rtde_layout(table: Table) -> Layout | None:
    """If the table is from Universal Robots' RTDE recorder."""
    if not RTDE.fits(table):
        return None
    parts = [RTDE.columns]
    for channel, patterns in _RTDE_CHANNELS.items():
        parts += [f"{channel}={one}" for one in patterns if table.has(one.format(0))][:1]
    return Layout(",".join(parts))


def guess_layout(table: Table) -> Layout | None:
    """From the words in the header and the size of the numbers."""
    patterns = _patterns(table)
    found = {channel: _likeliest(table, patterns, words) for channel, words in _WORDS.items()}
    if not found["position"]:
        return None
    times = [name for name in table.columns if _TIME_WORDS.intersection(_words(name))]
    found = {"time": min(times, key=lambda name: len(_words(name)), default="?"), **found}
    layout = None
    with suppress(LocalfitError):
        layout = Layout(",".join(f"{key}={one}" for key, one in found.items() if one))
        layout = layout.over(units_in_names(layout))
        positions = table.numbers(list(matching(table, found["position"]).values()))
        wide = float(np.mean(abs(positions) > 2 * math.tau)) > 0.1
        layout = replace(layout, degrees=layout.degrees or wide or None)
        period = usual_period(table.seconds(found["time"]))
        units = [unit for unit, count in PER_SECOND.items() if period / count <= _LONGEST_PERIOD]
        layout = layout.over(Layout(time_unit="" if "s" in units else "".join(units[:1])))
    return layout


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


def _patterns(table: Table) -> set[str]:
    """Each column's name, with {} in place of a number, or of what is to one side of a break."""
    found = set()
    for name in table.columns[:_MOST_COLUMNS]:
        found |= {f"{name[: n.start()]}{{}}{name[n.end() :]}" for n in re.finditer(r"\d+", name)}
        for gap in re.finditer(r"[\W_]+", name):
            found |= {f"{{}}{name[gap.start() :]}", f"{name[: gap.end()]}{{}}"}
    return {pattern for pattern in found if pattern.count("{}") == 1}


def _likeliest(table: Table, patterns: set[str], keys: list[str]) -> str:
    ranked = []
    for pattern in patterns:
        words = _words(pattern)
        if ranks := [keys.index(word) for word in words if word in keys]:
            with suppress(LocalfitError):
                columns = matching(table, pattern)
                doubt = bool(_NOT_MEASURED.intersection(words)), -len(columns), min(ranks)
                ranked.append((*doubt, not is_numbered(columns), len(pattern), pattern))
    return min(ranked)[-1] if ranked else ""
