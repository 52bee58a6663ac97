"""A store's outcomes in memory, indexed for recall and for the vote."""

import time
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from localfit_ros.arrays import Floats, Ints, Structs
from localfit_ros.compiled import box
from localfit_ros.grasp.outcomes import COLUMNS, Outcomes, id_texts, is_date
from localfit_ros.grasp.poses import NO_SYMMETRIES, with_symmetric_copies
from localfit_ros.grasp.query.history import History
from localfit_ros.grasp.query.records import NONE
from localfit_ros.grasp.query.space import GraspSpace
from localfit_ros.grasp.query.vote import calibration
from localfit_ros.grasp.query.vote.forest import Forest, TrainingGrasps
from localfit_ros.grasp.query.vote.overconfidence import Overconfidence
from localfit_ros.grasp.query.vote.probability import (
    NEIGHBOURS,
    VOTE,
    VOTERS_NAMED,
    Calibration,
    Vote,
    VoteModel,
    compute_votes,
)
from localfit_ros.learn.growing import GrowingArray
from localfit_ros.learn.neighbours.index import NeighbourIndex

_SCALE_ROWS = 20_000
_REPLAYED = 200  # The newest picks, each predicted before it is added, for `Overconfidence`.
_REGROWTH = 1.1
_LATE = 600.0  # Seconds. Arms that share a store do not report in strict order.
_TIE, _LEAST_SUPPORT = 1e-6, 0.02


class HoldPrediction(NamedTuple):
    """The vote on one grasp."""

    probability: float
    uncertainty: float
    optimistic: float
    holds: bool
    familiar: bool
    distance: float
    limit: float
    blame: str
    effective_voters: float
    voter_ids: list[str]


class GraspIndex:
    """Scales, trees, trust and limits are fixed when it is built. Outcomes can be added later."""

    limit = 1.0  # Of a prediction's distance.

    def __init__(self, outcomes: Outcomes) -> None:
        self.schema = outcomes.schema
        self.space = GraspSpace(outcomes.sample(_SCALE_ROWS))
        self.history, self._overconfidence = History(self.space), Overconfidence()
        outcomes = outcomes.in_order()
        older, newest = _split(outcomes, min(_REPLAYED, len(outcomes) // 10))
        self._columns = {name: GrowingArray(getattr(older, name)) for name in COLUMNS}
        self._by_id = np.argsort(older.ids)
        self._id_bytes = self._columns["ids"].rows.view(np.uint8)
        self.history.add(older)
        self._index_grasps()
        self._index_objects()
        self._built_on, self._needs_rebuild = len(outcomes), False
        self.add(newest)
        self._needs_rebuild = False

    def __len__(self) -> int:
        return len(self.history.arrays.tries)

    @property
    def outcomes(self) -> Outcomes:
        """All that is known, from oldest to newest."""
        return Outcomes(self.schema, *(column.rows for column in self._columns.values()))

    @property
    def outdated(self) -> bool:
        """Whether to build again: it has grown by a tenth, or an outcome did not fit in."""
        return self._needs_rebuild or len(self) > _REGROWTH * self._built_on

    def add(self, outcomes: Outcomes) -> None:
        """Count these outcomes from the next query on."""
        latest = min(self._columns["time"].rows[-1:].max(initial=0.0), time.time())
        unmeasured = outcomes.values[:, : len(self.space.unmeasured)][:, self.space.unmeasured]
        self._needs_rebuild |= bool(np.isfinite(unmeasured).any())
        self._needs_rebuild |= bool(
            (is_date(outcomes.time) & (outcomes.time < latest - _LATE)).any()
        )
        older, newest = _split(outcomes.in_order(), _REPLAYED)
        if len(older):
            self._extend(older)
        for row in range(len(newest)):
            pick = newest.rows(slice(row, row + 1))
            claimed = self.votes(pick.values)[0]["probability"][0] / self._overconfidence.factor
            self._overconfidence.add(float(claimed), bool(pick.held[0]))
            self._extend(pick)

    def predict(self, values: Floats, symmetries: Floats = NO_SYMMETRIES) -> list[HoldPrediction]:
        """The vote on each row of checked values."""
        votes, voters = self.votes(values, symmetries)
        limit, predictions = self.limit, []
        for row, vote in enumerate(map(Vote._make, votes.tolist())):
            chance, familiar = vote.probability, vote.distance <= limit
            holds = familiar and vote.support > _LEAST_SUPPORT and chance > 0.5 + _TIE
            blame = "" if familiar or not len(self) else self._blame(values[row], vote.nearest)
            ids = id_texts(self._id_bytes, voters[row, : vote.voters])
            answer = chance, vote.uncertainty, vote.optimistic, holds, familiar, vote.distance
            predictions.append(HoldPrediction(*answer, limit, blame, vote.effective_voters, ids))
        return predictions

    def votes(self, values: Floats, symmetries: Floats = NO_SYMMETRIES) -> tuple[Structs, Ints]:
        """The same as arrays: a VOTE for each row, and the rows of its heaviest voters."""
        if not len(self) or not len(values):
            guess = np.array(Vote(), VOTE)
            return np.tile(guess, len(values)), np.zeros((len(values), VOTERS_NAMED), dtype=int)
        copies = with_symmetric_copies(values, symmetries) if self.schema.has_pose else values
        steps = self.space.steps(copies)
        points = self.space.points(steps)
        neighbours = self.neighbours.candidates(points, NEIGHBOURS)
        return compute_votes(self._model, steps, points, neighbours, len(copies) // len(values))

    def nearest_objects(self, view: Floats, count: int) -> Ints:
        """The objects on which a grasp has held that are most like `view`, nearest first."""
        _, rows = self._held_index.search(self._object_points(view[None]), count)
        return np.asarray(self._held_objects.rows[rows[0]])

    def rows_of(self, ids: NDArray[np.void]) -> Ints:
        """The rows of those outcomes that have one of these ids."""
        known, order = self._columns["ids"].rows, self._by_id
        places = np.searchsorted(known[: len(order)], ids, sorter=order)
        rows = np.append(order[places[places < len(order)]], np.arange(len(order), len(known)))
        return rows[np.isin(known[rows], ids)]

    def _index_grasps(self) -> None:
        """Grow the forest, index the distinct grasps, and measure both on held-out objects."""
        steps, groups = self.history.steps(slice(None)), calibration.grasp_groups(self.history)
        points = self.space.points(steps)
        self.neighbours = NeighbourIndex(points, approximate=True)
        objects, width = self.history.arrays.grasps["object"], self.space.object_width
        limits = calibration.familiar_limits(self.neighbours, steps, objects, groups, self.space)
        # In these units both limits are 1, so that wide gaps in one do not excuse the other.
        self._units = self.space.spread * np.repeat(limits, (width, steps.shape[1] - width))

        rates = self.history.arrays.grasps["recent_rate"]
        self.members = members = TrainingGrasps.sample(points, rates, groups)
        self.forest = Forest(members)
        trust = calibration.measure_trust(self.forest.held_out_votes(), members)
        self.calibration = Calibration(
            base_rate=calibration.base_rate(members),
            trust=trust.slope,
            measured=trust.measured,
            recent_factor=1.0,
        )
        self._pack()

    def _pack(self) -> None:
        """Call this after any change, as arrays move when they grow."""
        forest = self.forest.nodes, self.forest.links
        self._model = box(VoteModel(self.history.arrays, self._units, *forest, self.calibration))

    def _index_objects(self) -> None:
        arrays = self.history.arrays
        held = np.flatnonzero(arrays.objects["first_hold"] != NONE)
        steps, groups = arrays.object_steps[held], calibration.object_groups(self.history, held)
        self._held_objects = GrowingArray(held)
        self._held_index = NeighbourIndex(self._object_points(steps))
        limits = calibration.familiar_limits(self._held_index, steps, held, groups, self.space)
        self.object_limit = limits.object

    def _extend(self, outcomes: Outcomes) -> None:
        history, grasps, tries = self.history, len(self.neighbours), len(self)
        for name, column in self._columns.items():
            column.extend(getattr(outcomes, name))
        self._id_bytes = self._columns["ids"].rows.view(np.uint8)
        history.add(outcomes)
        arrays = history.arrays
        if len(new := np.arange(grasps, len(arrays.grasps))):
            points = self.space.points(history.steps(new))
            self.neighbours.add(points)
            self.forest.add(new, points)
        tried = np.unique(arrays.grasps["object"][arrays.tries["grasp"][tries:]])
        if len(first := tried[arrays.objects["first_hold"][tried] >= tries]):
            self._held_objects.extend(first)
            self._held_index.add(self._object_points(arrays.object_steps[first]))
        self.calibration = self.calibration._replace(recent_factor=self._overconfidence.factor)
        self._pack()

    def _object_points(self, steps: Floats) -> Floats:
        # With no object features, every grasp is of the same object.
        return self.space.points(steps) if steps.shape[1] else np.zeros((len(steps), 1))

    def _blame(self, values: Floats, nearest: int) -> str:
        offset = self.space.steps(values[None]) - self.history.steps(np.array([nearest]))
        return self.space.blame(np.nan_to_num(offset[0]) / self._units)


def _split(outcomes: Outcomes, most: int) -> tuple[Outcomes, Outcomes]:
    """The older outcomes, and at most so many of the newest that each have a time of their own."""
    tied = np.flatnonzero(np.diff(outcomes.time) == 0)
    start = max(len(outcomes) - most, tied[-1] + 2 if len(tied) else 0)
    return outcomes.rows(slice(start)), outcomes.rows(slice(start, None))
