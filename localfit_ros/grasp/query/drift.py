"""Whether an object, or the whole cell, holds less often than its record predicts, and since when.

The hold probability follows a change within a few tries, so it would hide one. Each try is
compared instead with the whole record of that grasp before it, by Page's CUSUM.
"""

from datetime import datetime, timezone
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Ints, Structs
from localfit_ros.compiled import compiled
from localfit_ros.grasp.outcomes import is_date
from localfit_ros.grasp.query.index import GraspIndex
from localfit_ros.grasp.query.parts import part_name, part_numbers
from localfit_ros.grasp.query.records import NONE, SUDDEN, slip_evidence

WINDOW = 20_000  # The newest tries that are searched.

_STILL_PICKED = 2000  # An object that is in none of so many picks needs no warning.
_WORSE = (4.0, SUDDEN)  # Factors on the odds of a slip: wear, and a sudden change.
_ALARM = 14.0  # A log likelihood ratio. Luck reaches it less than once in a million picks.


class Drift(NamedTuple):
    """A stretch of tries, up to now, that went worse than predicted."""

    part: int | None  # As `part_numbers` has it, or None for the whole cell.
    name: str
    first_row: int
    since: float
    tries: int
    held: float  # Shares of those tries.
    predicted: float

    def describe(self) -> str:
        """One sentence for an operator."""
        what = "The whole cell" if self.part is None else f"Object {self.name!r}"
        return (
            f"{what} has held in {self.held:.0%} of {self.tries} tries since "
            f"{time_text(self.since)}, where its record predicted {self.predicted:.0%}."
        )


def find_drift(index: GraspIndex) -> list[Drift]:
    """The whole cell's drift, if it has one, and then each object's, the most slips first."""
    window = slice(max(len(index) - WINDOW, 0), None)
    tries, numbers = index.history.arrays.tries[window], part_numbers(index, window)
    parts, groups = np.unique(numbers, return_inverse=True)

    def drift(part: int | None, rows: Ints) -> Drift:
        first = window.start + int(rows[0])
        own_rows = window.start + np.flatnonzero(numbers == part)
        name = "" if part is None else part_name(index, part, own_rows)
        shares = (float(tries[field][rows].mean()) for field in ("held", "expected"))
        return Drift(part, name, first, index.outcomes.time[first], len(rows), *shares)

    starts = _alarms(tries, groups)
    starts[~np.isin(parts, numbers[-_STILL_PICKED:])] = NONE
    found = [
        drift(int(part), start + np.flatnonzero(numbers[start:] == part))
        for part, start in zip(parts[starts != NONE], starts[starts != NONE], strict=True)
    ]
    found.sort(key=lambda one: one.tries * (one.held - one.predicted))

    # One bad part is not the cell's fault.
    others = np.flatnonzero(numbers != found[0].part) if found else np.arange(len(tries))
    if len(others) and (start := _alarms(tries[others], 0 * others)[0]) != NONE:
        found.insert(0, drift(None, np.arange(others[start], len(tries))))
    return found


def time_text(seconds: float) -> str:
    """A date, or for a clock that has none, its reading."""
    if not is_date(seconds):
        return f"{seconds:.0f} s"
    return f"{datetime.fromtimestamp(seconds, timezone.utc):%Y-%m-%d %H:%M:%S} UTC"


@compiled
def _alarms(tries: Structs, groups: Ints) -> Ints:
    """For each group, the row at which its present drift began, or NONE."""
    count = groups.max() + 1 if len(groups) else 0
    alarms = np.full(count, NONE)
    for factor in _WORSE:
        evidence, starts = np.zeros(count), np.zeros(count, np.int64)
        raised = np.zeros(count, np.bool_)
        for row, group in enumerate(groups):
            if evidence[group] == 0:
                starts[group] = row
            # With a ceiling, an alarm ends soon after a repair, however long it has stood.
            total = evidence[group] + slip_evidence(tries[row], factor)
            evidence[group] = min(max(total, 0.0), _ALARM)
            raised[group] = evidence[group] >= (_ALARM / 4 if raised[group] else _ALARM)
        for group in np.flatnonzero(raised):
            alarms[group] = starts[group]  # The sharper test, which is last, dates a change better.
    return alarms
