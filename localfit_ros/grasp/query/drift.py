"""Detects drift: grasps on one physical part, or on all parts, failing more often than expected.

The predicted success probability follows a change within a few attempts, so comparing outcomes with
it would hide the change. Each attempt is compared instead with its `expected` probability: the
grasp's prior, updated with all earlier attempts as if nothing ever changed. Page's cumulative sum
(CUSUM) test adds up the evidence and dates the change. The results raise drift alarms, and also
give factors from 0 to 1 that scale down predicted probabilities during a drift.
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
    """A run of grasp attempts, up to the newest, that succeeded less often than expected.

    Attributes:
        part: The affected part's number in the index, or None if the whole workcell is affected.
        name: The part's label or, if it has none, its features. Empty for the whole workcell.
        first_row: The index of the run's first attempt, counting from the oldest in the store.
        since: The time of that attempt, in seconds.
        attempts: The number of attempts in the run.
        held: The share of those attempts that succeeded, from 0 to 1.
        expected: The share that earlier attempts predicted would succeed.
    """

    part: int | None
    name: str
    first_row: int
    since: float
    attempts: int
    held: float
    expected: float

    def describe(self) -> str:
        """Return a sentence for an operator: what fails too often, how often, and since when."""
        what = "The whole cell" if self.part is None else f"Object {self.name!r}"
        return (
            f"{what} has held in {self.held:.0%} of {self.attempts} attempts since "
            f"{time_text(self.since)}, where earlier attempts predicted {self.expected:.0%}."
        )


class CellState(NamedTuple):
    """Whether grasps across the whole robot workcell are failing more often than expected.

    Attributes:
        alarm: Whether the drift alarm for the whole workcell is on.
        factor: The share of the expected successes that the workcell now achieves, from 0 to 1.
            Predicted success probabilities are scaled down by it.
    """

    alarm: bool
    factor: float


class DriftMonitor:
    """Detects when grasps on a part, or in the whole workcell, fail more often than expected.

    It runs cumulative sum (CUSUM) tests on the recorded attempts. It also keeps a calibration
    factor for each part and for the workcell, which is the ratio of actual to expected successes.
    Predicted success probabilities are scaled down by those factors.
    """

    cell: CellState

    def __init__(self, history: History) -> None:
        self._history = history
        self._tests = GrowingArray(np.zeros((0, len(tuned.WORSE_ODDS)), _TEST))

    def update(self, first_row: int) -> None:
        """Test newly added grasp attempts for a rise in failures, and update the drift alarms.

        This also updates the factors that scale down predicted success probabilities during a
        drift. The new attempts are those from the index `first_row` on. Their grasps' prior success
        probabilities must have been set already.
        """
        arrays, tests = self._history.arrays, self._tests
        tests.extend(np.zeros((len(arrays.objects) - len(tests.rows), tests.rows.shape[1]), _TEST))
        _test_parts(arrays, tests.rows, first_row)
        alarms, others = self.alarms(tuned.RECENT_ATTEMPTS)
        latest, moments = others[-tuned.MOST_ATTEMPTS :], arrays.attempts["moment"]
        rows = alarms.get(None, latest[moments[latest] != moments[latest - 1]])
        self.cell = CellState(None in alarms, _factor(arrays.attempts, rows))
        for part in alarms.keys() - {None}:
            # Only one spot on the part may have gone bad, so its other grasps must stay usable.
            factor = _factor(arrays.attempts, alarms[part])
            arrays.objects["factor"][part] = max(factor, tuned.MOSTLY)

    def alarms(self, window: int) -> tuple[dict[int | None, Ints], Ints]:
        """Find where grasps fail more often than expected: on single parts, or across the workcell.

        Args:
            window: How many of the newest attempts to examine.

        Returns:
            A dictionary and an array. The dictionary maps each drifting part to the indices of its
            attempts since the drift began, worst part first. A drift of the whole workcell comes
            before the parts, under the key None. The array has the indices of the attempts on which
            the workcell was tested. Those leave out the worst part, since one bad part is not the
            workcell's fault.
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
    """Return when a part's grasp success rate last dropped suddenly, and a factor for its grasps.

    While grasps fail unusually often across the whole workcell, that explains the failures on each
    part, so only the workcell's factor applies.

    Args:
        objects: All the `StoredObject` records.
        part: The physical part's index in `objects`, or NONE for a part that has no attempts.
        cell: The whole workcell's drift alarm and factor.

    Returns:
        The index of the attempt at which the success rate dropped, or 0 if it never has. Then the
        factor, from 0 to 1, by which to scale down the predicted success probabilities. It is the
        lower of the part's and the workcell's ratios of actual to expected successes, where the
        part's counts as at least 0.5.
    """
    if part == NONE or cell.alarm:
        return 0, cell.factor
    return objects[part]["changed"], min(cell.factor, objects[part]["factor"])


@compiled
def _factor(attempts: Structs, rows: Ints) -> float:
    """Estimate the ratio of actual to expected successes in some attempts, from 0 to 1.

    `rows` are indices into `attempts`, oldest first, and only the latest MOST_ATTEMPTS count. The
    result is 1 if the shortfall of successes is small enough to be chance.
    """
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
    """Test each physical part for a rise in grasp failures, using the newly added attempts.

    The new attempts are those in `arrays` from the index `first_row` on. Each gets its expected
    success probability, and is fed to its part's cumulative sum (CUSUM) tests. The part's record
    then notes the attempt at which any ongoing rise began, and that of its last sudden rise.

    `tests` has the states of those tests for each stored object, and is updated in place.
    """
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
    """Return the success probability that was expected of a grasp attempt, and then tally it.

    The probability comes from the grasp's prior and the earlier attempts on its object, assuming
    that success rates never change. The attempt is then added to the counts of attempts and
    successes.

    Args:
        held: Whether the attempt succeeded.
        grasp: The `DistinctGrasp` record of the attempted grasp, which is updated in place.
        one: The `StoredObject` record of the grasped object, which is updated in place.
    """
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
    """Test whether the workcell's attempts at the indices `rows` now fail more than expected.

    Returns:
        The index of the attempt at which that drift began, or NONE if no CUSUM test is in alarm.
    """
    tests, start = np.zeros(len(tuned.WORSE_ODDS), _TEST), NONE
    for row in rows:
        start = _test(tests, attempts[row], row)
    return start


@compiled_in_place
def _test(tests: Structs, attempt: Struct, row: int) -> int:
    """Update cumulative sum (CUSUM) tests for a raised failure rate with one grasp attempt.

    Args:
        tests: Each test's state, which is updated in place. Each test looks for the odds of failure
            being multiplied by one of the factors in WORSE_ODDS.
        attempt: The `Attempt` record, with its outcome and its expected success probability.
        row: The attempt's index.

    Returns:
        The index of the attempt at which the drift began, or NONE if no test is in alarm.
    """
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
