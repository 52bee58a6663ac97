"""Detects that a part, or the whole cell, holds less often than expected, and since when.

The hold probability follows a change within a few attempts, so comparing outcomes with it would
hide the change. Each attempt is compared instead with its `expected` probability: the scorer's
prior, updated with all earlier attempts as if nothing ever changed. Page's CUSUM test sums the
evidence. Its findings raise the alarms, and they also calibrate every hold probability.
"""

import math
from datetime import datetime, timezone
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Ints, Struct, Structs
from localfit_ros.compiled import compiled, compiled_in_place, compiled_without_gil
from localfit_ros.grasp.outcomes import is_date
from localfit_ros.grasp.query import constants as tuned
from localfit_ros.grasp.query.history import NONE, History, HistoryArrays
from localfit_ros.grasp.query.scoring import hold_rate
from localfit_ros.learn.growing import GrowingArray

# One CUSUM test: its log likelihood ratio, the row at which that left zero, and its verdict.
_TEST = np.dtype([("evidence", "f4"), ("start", "i4"), ("alarm", "?")], align=True)


class Drift(NamedTuple):
    """A run of attempts, up to the newest, that held less often than expected.

    Attributes:
        part: The part's number in the index, or None if the whole cell is affected.
        name: The part's label or, if it has none, its features. Empty for the whole cell.
        first_row: The index of the run's first attempt, counting from the oldest in the store.
        since: The time of that attempt, in seconds.
        attempts: The number of attempts in the run.
        held: The share of them that held, from 0 to 1.
        expected: The share that earlier attempts predicted would hold.
    """

    part: int | None
    name: str
    first_row: int
    since: float
    attempts: int
    held: float
    expected: float

    def describe(self) -> str:
        """Return one sentence that tells an operator what is drifting, and how badly."""
        what = "The whole cell" if self.part is None else f"Object {self.name!r}"
        return (
            f"{what} has held in {self.held:.0%} of {self.attempts} attempts since "
            f"{time_text(self.since)}, where earlier attempts predicted {self.expected:.0%}."
        )


class CellState(NamedTuple):
    """Whether the whole cell is drifting, and the factor that calibrates its probabilities."""

    alarm: bool
    factor: float


class DriftMonitor:
    """Runs the drift tests on a history, and keeps the calibration factors up to date."""

    cell: CellState

    def __init__(self, history: History) -> None:
        self._history = history
        self._tests = GrowingArray(np.zeros((0, len(tuned.WORSE_ODDS)), _TEST))

    def update(self, first_row: int) -> None:
        """Test the attempts from `first_row` on. Their grasps must have their priors already."""
        arrays, tests = self._history.arrays, self._tests
        tests.extend(np.zeros((len(arrays.objects) - len(tests.rows), tests.rows.shape[1]), _TEST))
        _test_parts(arrays, tests.rows, first_row)
        alarms, others = self.alarms(tuned.RECENT_ATTEMPTS)
        latest, moments = others[-tuned.MOST_ATTEMPTS :], arrays.attempts["moment"]
        rows = alarms.get(None, latest[moments[latest] != moments[latest - 1]])
        self.cell = CellState(None in alarms, _factor(arrays.attempts, rows))
        for part in alarms.keys() - {None}:
            # Only one spot on the part may have gone bad, so its other grasps must stay in play.
            factor = _factor(arrays.attempts, alarms[part])
            arrays.objects["factor"][part] = max(factor, tuned.MOSTLY)

    def alarms(self, window: int) -> tuple[dict[int | None, Ints], Ints]:
        """Find what is drifting, within the newest `window` attempts.

        Returns:
            The rows of each drift by its part, with the cell's first under None and then the
            worst part's; and the rows on which the cell was tested. Those leave out the worst
            part, since one bad part is not the cell's fault.
        """
        attempts = self._history.arrays.attempts
        starts = self._history.arrays.objects["drift_start"]
        rows = np.arange(max(len(attempts) - window, 0), len(attempts))
        parts = self._history.parts(rows)
        picked = parts[-tuned.RECENT_ATTEMPTS :]
        drifting = set(picked[starts[picked] != NONE].tolist())
        runs = [(part, rows[(parts == part) & (rows >= starts[part])]) for part in drifting]
        runs.sort(key=lambda run: np.sum(attempts["held"][run[1]] - attempts["expected"][run[1]]))
        others = rows[parts != runs[0][0]] if runs else rows
        if (start := _test_cell(attempts, others)) != NONE:
            runs.insert(0, (None, rows[rows >= start]))
        return dict(runs), others


def time_text(seconds: float) -> str:
    """Format a time as a UTC date, or as plain seconds if it is a simulation's time."""
    if not is_date(seconds):
        return f"{seconds:.0f} s"
    return f"{datetime.fromtimestamp(seconds, timezone.utc):%Y-%m-%d %H:%M:%S} UTC"


@compiled_in_place
def conditions(objects: Structs, part: int, cell: CellState) -> tuple[int, float]:
    """Return the row at which a part last changed, and the calibration factor for its grasps.

    `part` is NONE for a new object. While the whole cell drifts, that explains each part's slips.
    """
    if part == NONE or cell.alarm:
        return 0, cell.factor
    return objects[part]["changed"], min(cell.factor, objects[part]["factor"])


@compiled
def _factor(attempts: Structs, rows: Ints) -> float:
    """Return the ratio of holds to expected holds in the latest rows, or 1 if luck explains it."""
    expected = missed = variance = 0.0
    rows = rows[::-1][: tuned.MOST_ATTEMPTS]
    for row in rows:
        probability = attempts[row]["expected"]
        expected, missed = expected + probability, missed + probability - attempts[row]["held"]
        variance += probability * (1 - probability)
    luck = tuned.LUCK**2 * (variance + 1)
    if missed <= math.sqrt(luck):
        return 1.0
    usual = expected / len(rows)
    # The second ratio is the larger soon after a repair, while the slips are still among the rows.
    overall = 1 - (missed - luck / missed) / (expected + tuned.PRIOR_ATTEMPTS)
    return min(max(overall, hold_rate(usual, attempts, rows, np.ones(len(rows)))[0] / usual), 1.0)


@compiled_without_gil
def _test_parts(arrays: HistoryArrays, tests: Structs, first_row: int) -> None:
    """Give each new attempt its expected probability, and add it to the tests of its part."""
    for row in range(first_row, len(arrays.attempts)):
        attempt = arrays.attempts[row]
        grasp = arrays.grasps[attempt["grasp"]]
        one = arrays.objects[grasp["object"]]
        attempt["expected"] = _count(attempt["held"], grasp, one)
        part, own_tests = arrays.objects[one["part"]], tests[one["part"]]
        part["drift_start"], part["factor"] = _test(own_tests, attempt, row), 1
        sudden = own_tests[-1]
        ordered = arrays.attempts[sudden["start"]]["moment"] != attempt["moment"]
        # Runs of slips that follow soon after a change are part of that change.
        new = not part["changed"] or row - part["changed"] > tuned.MOST_ATTEMPTS
        if sudden["evidence"] >= tuned.CHANGED and ordered and new:
            part["changed"] = sudden["start"]


@compiled_in_place
def _count(held: bool, grasp: Struct, one: Struct) -> float:
    """Add an attempt to the totals of its grasp and object, and return what those had predicted."""
    surprise = (one["first_holds"] - one["first_priors"]) / (one["grasps"] + tuned.POOLED_ATTEMPTS)
    prior = min(
        max(grasp["prior"] + surprise, tuned.LEAST_PROBABILITY), 1 - tuned.LEAST_PROBABILITY
    )
    holds = grasp["holds"] + tuned.PRIOR_ATTEMPTS * prior
    expected = holds / (grasp["attempts"] + tuned.PRIOR_ATTEMPTS)
    if not grasp["attempts"]:
        one["grasps"] += 1
        one["first_holds"] += held
        one["first_priors"] += grasp["prior"]
    grasp["attempts"] += 1
    grasp["holds"] += held
    return float(expected)


@compiled
def _test_cell(attempts: Structs, rows: Ints) -> int:
    """Return the row at which the drift of these attempts began, or NONE if they do not drift."""
    tests, start = np.zeros(len(tuned.WORSE_ODDS), _TEST), NONE
    for row in rows:
        start = _test(tests, attempts[row], row)
    return start


@compiled_in_place
def _test(tests: Structs, attempt: Struct, row: int) -> int:
    """Add an attempt to some CUSUM tests, and return the row at which drift began, or NONE."""
    start = NONE
    for place, worse in enumerate(tuned.WORSE_ODDS):
        test = tests[place]
        if test["evidence"] == 0:
            test["start"] = row
        ratio = (1.0 if attempt["held"] else worse) / (worse - (worse - 1) * attempt["expected"])
        # With an upper limit, an alarm ends soon after a repair, however long it has stood.
        test["evidence"] = min(max(test["evidence"] + math.log(ratio), 0.0), tuned.ALARM)
        test["alarm"] = test["evidence"] >= (tuned.ALL_CLEAR if test["alarm"] else tuned.ALARM)
        if test["alarm"]:
            start = test["start"]  # The sharper test comes last, and dates a change better.
    return start
