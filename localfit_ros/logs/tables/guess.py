"""Recognise a CSV log from UR's RTDE recorder, and suggest a --layout option for any other.

A suggestion is never applied. It goes into an error message, for the user to check.
"""

import math
import re
from contextlib import suppress
from itertools import chain

import numpy as np

from localfit_ros.errors import FileError, LocalfitError
from localfit_ros.logs.tables.layout import EXAMPLE, PER_SECOND, Layout, is_numbered, matching
from localfit_ros.logs.tables.table import Table
from localfit_ros.logs.timeline import usual_period
from localfit_ros.named import listed

_UR_NAMES = "shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3"
UR_JOINTS = tuple(f"{name}_joint" for name in _UR_NAMES)
RTDE_CURRENT = "actual_current_{}"
_RTDE_TORQUE = "actual_current_as_torque_{}"
_RTDE = (
    "time=timestamp,position=actual_q_{},velocity=actual_qd_{},effort=%s,"
    "model_effort=target_moment_{},reference_velocity=target_qd_{}"
)

# The words that name each channel in a header, the likeliest first.
_WORDS = {
    "position": ["position", "positions", "pos", "q", "angle", "theta"],
    "velocity": ["velocity", "velocities", "vel", "speed", "dq", "qd", "qdot", "omega", "v"],
    "effort": ["effort", "efforts", "torque", "torques", "tau", "eff", "trq", "current", "cur"],
}
_TIME_WORDS = {"time", "timestamp", "stamp", "t", "sec", "seconds", "ms", "millis", "us", "ns"}
_NOT_MEASURED = {"target", "cmd", "command", "commanded", "des", "desired", "ref", "reference"}
_NOT_MEASURED |= {"d", "set", "setpoint", "ff", "ipo", "error", "ext", "external", "ee", "tcp"}
_MEASURED = {"actual", "act", "measured", "meas", "feedback", "motor"}
_LONGEST_PERIOD = 0.25  # Seconds. A longer interval between rows suggests another time unit.
_MOST_RESTARTS = 2  # A column that goes back more often is only the fractional part of a time.
_MOST_COLUMNS = 1000  # Patterns come from this many columns, as the search is quadratic.


def rtde_layout(table: Table) -> Layout:
    """Return the column patterns of a CSV log from Universal Robots' RTDE recorder.

    If the table is not such a log, the result is the default Layout, which has no patterns.
    """
    effort = _RTDE_TORQUE if table.has(_RTDE_TORQUE.format(0)) else RTDE_CURRENT
    return Layout(_RTDE % effort).narrowed_to(table)


def not_understood(table: Table, cause: str) -> FileError:
    """Return a FileError that says that a CSV log's joint columns were not recognised.

    The message gives `cause`, lists the table's columns, and suggests a --layout option to try.
    """
    advice = f"If it has joint positions, name its columns as in --layout '{EXAMPLE}'"
    with suppress(LocalfitError):
        advice = _suggest_layout(table)
    return FileError(f"{table.source} {cause} ({table.describe_columns()}). {advice}")


def units_in_names(layout: Layout) -> Layout:
    """Return a Layout with only the units that the column names in `layout` imply.

    For example, a time column `t_ms` sets `time_unit` to "ms", and a position column `q1_deg` sets
    `degrees`.
    """
    patterns = layout.patterns()
    time = _words(patterns["time"].replace("\N{MICRO SIGN}", "u"))
    unit = next((unit for unit in ("ms", "us", "ns") if unit in time), "")
    words = _words(patterns["position"].replace("°", " deg "))
    return Layout(time_unit=unit, degrees=bool(words & {"deg", "degree", "degrees"}) or None)


def _suggest_layout(table: Table) -> str:
    """Guess a CSV log's columns and units, and return advice with the command-line options to use.

    The columns are guessed from the words in the header, and the units from those words and from
    the magnitudes of the values.

    Raises:
        LocalfitError: No columns look like joint positions.
    """
    patterns = _patterns(table)
    if not (positions := _ranked(patterns, "position")):
        raise FileError("No column is named like a position.")
    columns = patterns.pop(positions[0])
    alike = {one: found for one, found in patterns.items() if found.keys() == columns.keys()}
    (time, unit), efforts = _time_column(table), _ranked(alike, "effort")
    parts = [f"time={time or 'COLUMN'}", f"position={positions[0]}"]
    parts += [f"{key}={one}" for key in ("velocity", "effort") for one in _ranked(alike, key)[:1]]
    layout = Layout(",".join(parts))
    degrees = np.mean(abs(table.numbers(list(columns.values()))) > 2 * math.tau) > 0.1
    layout = layout.over(units_in_names(layout)).over(Layout("", unit, bool(degrees)))
    doubts = "" if time else "No column rises from row to row, as time must. "
    if len(efforts) > 1:
        doubts += f"Effort, which must be the motor's, could also be {listed(efforts[1:])}. "
    return f"{doubts}Check this, and add it: {layout.options()}"


def _words(name: str) -> set[str]:
    """Split a name in snake_case or CamelCase into its lower-case words."""
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}


def _patterns(table: Table) -> dict[str, dict[str, str]]:
    """Return the column name patterns, such as `q{}`, that could stand for a joint signal.

    A pattern is a column's name with {} in place of a number, or in place of the text before or
    after a separator such as `_`. It is kept only if it has a word for position, velocity or
    effort. Each pattern maps to the columns that it matches, by joint.
    """
    patterns = set()
    for name in table.columns[:_MOST_COLUMNS]:
        patterns |= {f"{name[: n.start()]}{{}}{name[n.end() :]}" for n in re.finditer(r"\d+", name)}
        for gap in re.finditer(r"[\W_]+", name):
            patterns |= {f"{{}}{name[gap.start() :]}", f"{name[: gap.end()]}{{}}"}
    found, keys = {}, set(chain(*_WORDS.values()))
    for pattern in patterns:
        with suppress(LocalfitError):  # The pattern matches two columns for one joint.
            if pattern.count("{}") == 1 and keys & _words(pattern):
                found[pattern] = matching(table, pattern)
    return found


def _ranked(patterns: dict[str, dict[str, str]], channel: str) -> list[str]:
    """Return the column name patterns that could hold the signal `channel`, the likeliest first.

    `channel` is "position", "velocity" or "effort", and a pattern must contain a word for it, such
    as `tau` for effort. Measured values rank above commands and targets, and then patterns that
    match more columns rank higher. `patterns` maps each pattern to its columns.
    """
    ranked = []
    for pattern, columns in patterns.items():
        words = _words(pattern)
        if ranks := [rank for rank, word in enumerate(_WORDS[channel]) if word in words]:
            # A pattern such as tau_{} also matches tau_J_d_1, so its columns' words count too.
            unmeasured = bool(_words(" ".join(columns.values())) & _NOT_MEASURED)
            doubt = unmeasured, -len(columns), not words & _MEASURED, ranks[0]
            ranked.append((*doubt, not is_numbered(columns), len(pattern), pattern))
    return [one[-1] for one in sorted(ranked)]


def _time_column(table: Table) -> tuple[str, str]:
    """Guess which column of a CSV log is the time, and return its name and its unit.

    The guess is the first column that is named like a time and whose values rise. The unit is "ms",
    "us" or "ns", or "" for seconds. Both strings are empty if no column qualifies.
    """
    for name in filter(lambda name: _TIME_WORDS & _words(name), table.columns):
        with suppress(LocalfitError):
            signs = np.sign(np.diff(time := table.seconds(name)))
            if 2 * np.sum(signs > 0) >= len(signs) and np.sum(signs < 0) <= _MOST_RESTARTS:
                least = usual_period(time) / _LONGEST_PERIOD
                unit = next((unit for unit, count in PER_SECOND.items() if count >= least), "s")
                return name, "" if unit == "s" else unit
    return "", ""
