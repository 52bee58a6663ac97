"""Outcomes in memory, indexed for the two questions that planners ask."""

from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats, Ints
from localfit_ros.grasp.calibration import default_rules, grasp_limit, object_limit
from localfit_ros.grasp.outcomes import COLUMNS, Outcomes, id_texts
from localfit_ros.grasp.space import GraspSpace, coordinates
from localfit_ros.grasp.vote import Rules, base_rate, count_votes, hold_probability
from localfit_ros.learn.growing import GrowingArray
from localfit_ros.learn.index import NeighbourIndex
from localfit_ros.learn.ties import nearest_with_ties

_SCALE_ROWS = 20_000
_TIE = 1e-9


class HoldPrediction(NamedTuple):
    """The vote on one grasp."""

    probability: float
    holds: bool
    familiar: bool
    distance: float
    limit: float
    blame: str
    effective_voters: float
    voter_ids: list[str]


class Experience:
    """Scale and limits are those of the outcomes it was built on. Later ones can be added."""

    def __init__(self, outcomes: Outcomes, rules: Rules | None = None) -> None:
        """Without `rules` from tuning, only the trust in the vote is calibrated."""
        self.schema = outcomes.schema
        self.built_on = len(outcomes)
        self.rules = rules or default_rules(outcomes)
        self.space = GraspSpace(outcomes.sample(_SCALE_ROWS))
        self._noise_weights = self.space.noise_weights()
        self._columns = {name: GrowingArray(getattr(outcomes, name)) for name in COLUMNS}
        self._holds = GrowingArray(np.flatnonzero(outcomes.held))

        points = self.space.points(outcomes.values)
        # Familiarity stays standardised: a learned metric ignores what has not mattered so far.
        self.index = self._voters = NeighbourIndex(points, approximate=True)
        if self.rules.metric is not None:
            self._voters = NeighbourIndex(self._learned(outcomes.values), approximate=True)
        self._held_objects = NeighbourIndex(self._objects(points[outcomes.held]))
        self.limit = grasp_limit(self.index, _label_numbers(outcomes), self.space)
        self.object_limit = object_limit(outcomes, self.space)

    def __len__(self) -> int:
        return len(self.index)

    @property
    def outcomes(self) -> Outcomes:
        """All that is known, in the order of the index's rows."""
        return Outcomes(self.schema, *(column.rows for column in self._columns.values()))

    def add(self, outcomes: Outcomes) -> None:
        """Count these outcomes from the next query on."""
        points = self.space.points(outcomes.values)
        self._holds.extend(len(self) + np.flatnonzero(outcomes.held))
        self._held_objects.add(self._objects(points[outcomes.held]))
        for name, column in self._columns.items():
            column.extend(getattr(outcomes, name))
        self.index.add(points)
        if self._voters is not self.index:
            self._voters.add(self._learned(outcomes.values))

    def nearest_hold(self, point: Floats) -> tuple[float, int] | None:
        """The distance and row of the held grasp whose object is most like this point's."""
        distances, rows = self._held_objects.search(self._objects(point[None]), 1)
        return (float(distances[0, 0]), int(self._holds.rows[rows[0, 0]])) if rows.size else None

    def predict(self, values: Floats) -> list[HoldPrediction]:
        """The vote on each row of checked values."""
        rules, limit, known = self.rules, self.limit, self.index.points
        base = base_rate(len(self._holds.rows), len(known))
        if not len(known) or not len(values):
            return [HoldPrediction(base, False, False, np.inf, limit, "", 0.0, []) for _ in values]
        points = self.space.points(values)
        asked = points if rules.metric is None else self._learned(values)
        distances, rows, shares = nearest_with_ties(self._voters, asked, rules.k)
        held, ids = self._columns["held"].rows, self._columns["ids"].rows
        votes, effective = count_votes(
            distances, rows, shares, rules.weighted, held, known, points, self._noise_weights
        )
        probabilities = hold_probability(votes, rules.transfer, base).tolist()
        away, nearest = (distances, rows) if asked is points else self.index.search(points, 1)

        predictions = []
        for query, probability in enumerate(probabilities):
            distance = float(away[query, 0])
            familiar = distance <= limit
            blame = "" if familiar else self.space.blame(points[query] - known[nearest[query, 0]])
            holds = familiar and probability > 0.5 + _TIE
            voters = id_texts(ids.take(rows[query]))
            if not shares[query, -1]:  # Another query's tie has widened the batch.
                del voters[np.count_nonzero(shares[query]) :]
            evidence = distance, limit, blame, float(effective[query]), voters
            predictions.append(HoldPrediction(probability, holds, familiar, *evidence))
        return predictions

    def _learned(self, values: Floats) -> Floats:
        standard = coordinates(self.schema, values)
        return standard if self.rules.metric is None else self.rules.metric.points(standard)

    def _objects(self, points: Floats) -> Floats:
        # With no object features, every grasp is of the same object.
        width = self.space.object_width
        return points[:, :width] if width else np.zeros((len(points), 1))


def _label_numbers(outcomes: Outcomes) -> Ints | None:
    """A number for each row's named object, -1 for none; or None if few objects are named."""
    if not outcomes.names_objects():
        return None
    numbers = {"": -1}
    return np.array([numbers.setdefault(label, len(numbers)) for label in outcomes.labels])
