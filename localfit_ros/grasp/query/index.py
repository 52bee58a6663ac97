"""The base class of the grasp success predictors for features and for point clouds.

It keeps the attempt history and detects drift. The functions here help to fit either predictor's
prior probability.
"""

import time
from abc import ABC, abstractmethod

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from localfit_ros.arrays import Floats, Ints
from localfit_ros.grasp.outcomes import COLUMNS, Outcomes, is_date
from localfit_ros.grasp.query import constants as tuned
from localfit_ros.grasp.query.drift import Drift, DriftMonitor
from localfit_ros.grasp.query.history import History
from localfit_ros.grasp.query.space import GraspSpace
from localfit_ros.learn.growing import GrowingArray

_NAMING_FEATURES = 4


class GraspIndex(ABC):
    """An in-memory copy of a grasp store's attempts, which predicts the success of grasps.

    The feature scales and the model of the prior probability are fitted once, when the index is
    built. Attempts that are added later count at once, and `outdated` says when to build a new
    index.
    """

    def __init__(self, outcomes: Outcomes) -> None:
        self.schema, self.space = outcomes.schema, GraspSpace(outcomes.sample(tuned.MOST_ROWS))
        outcomes = outcomes.in_order()
        self._columns = {name: GrowingArray(getattr(outcomes, name)) for name in COLUMNS}
        self._rebuild_above = tuned.REBUILD_GROWTH * len(outcomes)
        self.history = History(self.space)
        self.history.add(outcomes)
        self.monitor = DriftMonitor(self.history)
        self._fit()
        self._learn(0)

    def __len__(self) -> int:
        return len(self.history.arrays.attempts)

    @property
    def outcomes(self) -> Outcomes:
        """All the attempts in the index, from oldest to newest."""
        return Outcomes(self.schema, *(column.rows for column in self._columns.values()))

    @property
    def outdated(self) -> bool:
        """Whether the index should be rebuilt from the store.

        That is so once the number of attempts has grown by a tenth. It is also so after adding an
        attempt that is much older than the newest one, or that has a value for a feature or opening
        that was unknown in all earlier attempts.
        """
        return len(self) > self._rebuild_above

    def add(self, outcomes: Outcomes) -> None:
        """Append grasp attempts as the index's newest, and use them in all later predictions."""
        outcomes, first_row = outcomes.in_order(), len(self)
        latest = min(self._columns["time"].rows[-1:].max(initial=0.0), time.time())
        late = is_date(outcomes.time) & (outcomes.time < latest - tuned.LATE_REPORT)
        if late.any() or np.isfinite(outcomes.values[:, self.space.unmeasured]).any():
            self._rebuild_above = 0
        for name, column in self._columns.items():
            column.extend(getattr(outcomes, name))
        self.history.add(outcomes)
        self._learn(first_row)

    def drift(self) -> list[Drift]:
        """Return the ongoing runs of grasp attempts that fail more often than expected.

        A run that affects the whole workcell comes first. Those of single parts follow, worst
        first.
        """
        found = []
        for part, rows in self.monitor.alarms(tuned.MOST_ROWS)[0].items():
            run, name = self.history.arrays.attempts[rows], "" if part is None else self.name(rows)
            start = int(rows[0]), float(self.outcomes.time[rows[0]])
            shares = float(run["held"].mean()), float(run["expected"].mean())
            found.append(Drift(part, name, *start, len(rows), *shares))
        return found

    def name(self, rows: Ints) -> str:
        """Return a readable name for the part on which the attempts at indices `rows` were made.

        The name is the part's label or, if it has none, the medians of its first few features.
        """
        names = self.schema.object_features[:_NAMING_FEATURES]
        usual = np.sort(self.outcomes.values[rows, : len(names)], axis=0)[(len(rows) - 1) // 2]
        words = [f"{name} {value:.3g}" for name, value in zip(names, usual, strict=True)]
        (label,) = self.history.arrays.objects["label"][self.history.parts(rows[:1])]
        return self.history.label_names[int(label)] or ", ".join(words) or "unnamed"

    @abstractmethod
    def probabilities(self, asked: Outcomes) -> Floats:
        """Return the success probability that is now predicted for each attempt in `asked`."""

    @abstractmethod
    def _fit(self) -> None:
        """Fit the model of a grasp's prior success probability, and create the search structures.

        This runs once, when the index is built.
        """

    @abstractmethod
    def _learn(self, first_row: int) -> None:
        """Make the newly added attempts, from the index `first_row` on, count in predictions.

        An implementation adds them to its search structures, sets their grasps' prior success
        probabilities, and updates the drift monitor.
        """


def object_weights(objects: Ints) -> Floats:
    """Return a sample weight for each training row, such that no single object dominates a fit.

    `objects` has each row's object number, with shape (n,). A row's weight is at most 1, and an
    object's total weight is at most twice the number of objects. That cap is low while there are
    few objects, so that one unusual part is not learnt as a general rule.
    """
    _, numbers, counts = np.unique(objects, return_inverse=True, return_counts=True)
    return np.minimum(2 * len(counts) / counts, 1.0)[numbers]


def fit_logistic(
    terms: Floats, held: Floats, weights: Floats, mean: Floats, spread: Floats
) -> Floats:
    """Fit a logistic regression of grasp success, with a Gaussian prior on each coefficient.

    Args:
        terms: The design matrix, with shape (n, k).
        held: Outcomes or success rates from 0 to 1, with shape (n,).
        weights: The sample weight of each row, with shape (n,).
        mean: The prior mean of each coefficient, with shape (k,).
        spread: The prior standard deviation of each coefficient, with shape (k,).

    Returns:
        The maximum a posteriori coefficients, with shape (k,).
    """

    def loss_and_gradient(deviations: Floats) -> tuple[float, Floats]:
        odds = terms @ (mean + spread * deviations)
        loss = weights @ (np.logaddexp(0, odds) - held * odds) + deviations @ deviations / 2
        return float(loss), spread * (terms.T @ (weights * (expit(odds) - held))) + deviations

    return np.asarray(mean + spread * minimize(loss_and_gradient, 0 * mean, jac=True).x)
