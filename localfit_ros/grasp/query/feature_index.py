"""Predicts grasp success for a store whose objects are described by features, such as sizes."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from localfit_ros.arrays import Floats, Ints, Structs
from localfit_ros.compiled import box
from localfit_ros.grasp.outcomes import Outcomes, id_texts
from localfit_ros.grasp.poses import NO_SYMMETRIES, with_symmetric_copies
from localfit_ros.grasp.query import constants as tuned
from localfit_ros.grasp.query.familiarity import familiar_limits, held_range
from localfit_ros.grasp.query.forest import Forest
from localfit_ros.grasp.query.history import NONE
from localfit_ros.grasp.query.index import GraspIndex, fit_logistic, object_weights
from localfit_ros.grasp.query.prediction import (
    Model,
    PriorFit,
    log_odds_ratio,
    predict_grasps,
    weighted_vote,
)
from localfit_ros.learn.growing import GrowingArray
from localfit_ros.learn.neighbours.index import NeighbourIndex
from localfit_ros.learn.splits import FOLDS


class HoldPrediction(NamedTuple):
    """How likely one grasp is to hold one object.

    Attributes:
        probability: The predicted success probability, from 0 to 1.
        uncertainty: The standard deviation of that estimate.
        optimistic: The probability plus a bonus for what an attempt would reveal. Rank candidates
            by this to look for better grasps.
        holds: Whether the grasp is familiar, and stored attempts show it likelier to hold than not.
        familiar: Whether the grasp is near the training data.
        distance: The distance to the nearest stored grasp, in units of the familiarity limit.
        limit: The largest familiar distance, which is 1.
        blame: For an unfamiliar grasp, the feature that differs most. Otherwise empty.
        effective_voters: The effective number of stored attempts behind the probability.
        voter_ids: The ids of up to 15 stored attempts that weigh most, heaviest first.
    """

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


class FeatureIndex(GraspIndex):
    """Predicts grasp success from stored attempts, for objects that are described by features.

    Nearest-neighbour search finds the attempts of the same object and grasp. A random forest gives
    the prior probability, which those attempts then update.
    """

    limit = 1.0  # The largest familiar distance of a prediction.

    def predict(self, values: Floats, symmetries: Floats = NO_SYMMETRIES) -> list[HoldPrediction]:
        """Predict whether each of n grasps will succeed.

        Args:
            values: The object features and the grasps, from `Schema.values`, with shape (n,
                columns).
            symmetries: Validated quaternions of the rotations that leave the object unchanged, with
                shape (s, 4).
        """
        if not len(self) or not len(values):
            guess = tuned.MOSTLY, math.sqrt(1 / 12), tuned.MOSTLY  # A uniform distribution.
            return [
                HoldPrediction(*guess, False, False, math.inf, self.limit, "", 0.0, [])
                for _ in values
            ]
        (results, rows), predictions = self.score(values, symmetries), []
        for row, (*scores, distance, effective, named, nearest, _, _) in enumerate(
            results.tolist()
        ):
            familiar = distance <= self.limit
            blame = "" if familiar else self._blame(values[row], nearest)
            ids = id_texts(self._id_bytes, rows[row, :named])
            predictions.append(
                HoldPrediction._make(
                    (*scores, familiar, distance, self.limit, blame, effective, ids)
                )
            )
        return predictions

    def score(self, values: Floats, symmetries: Floats = NO_SYMMETRIES) -> tuple[Structs, Ints]:
        """Predict the success of n grasps, and return raw arrays. The index must not be empty.

        Args:
            values: The object features and the grasps, from `Schema.values`, with
                shape (n, columns).
            symmetries: Validated quaternions of the rotations that leave the object unchanged, with
                shape (s, 4).

        Returns:
            A `Prediction` record for each grasp, and an array with a row for each grasp. That row
            lists the indices of the stored attempts that influence the grasp's prediction most.
        """
        copies = with_symmetric_copies(values, symmetries) if self.schema.has_pose else values
        points = self.space.points(coordinates := self.space.coordinates(copies))
        neighbours = self.neighbours.candidates(points, tuned.NEIGHBOURS)
        copies = np.ascontiguousarray(copies).reshape(len(values), -1, values.shape[1])
        return predict_grasps(self._model, copies, coordinates, points, neighbours)

    def probabilities(self, asked: Outcomes) -> Floats:
        """Return the predicted success probability of each attempt in `asked`, with shape (n,)."""
        return np.array([one.probability for one in self.predict(asked.values)])

    def nearest_objects(self, view: Floats, count: int) -> Ints:
        """Return the indices of the `count` stored objects most like a queried one, nearest first.

        Only objects on which some grasp has succeeded are searched, so there may be fewer than
        `count`. `view` has the queried object's features, scaled so that a distance of 1 is the
        matching tolerance.
        """
        _, rows = self._held_index.search(self._object_points(view[None]), count)
        return np.asarray(self._held_objects.rows[rows[0]])

    def rows_of(self, ids: NDArray[np.void]) -> Ints:
        """Return the indices of the stored attempts whose 16-byte UUIDs are among `ids`."""
        known, order = self._columns["ids"].rows, self._by_id
        places = np.searchsorted(known[: len(order)], ids, sorter=order)
        rows = np.append(order[places[places < len(order)]], np.arange(len(order), len(known)))
        return rows[np.isin(known[rows], ids)]

    def _fit(self) -> None:
        arrays, space, self._by_id = self.history.arrays, self.space, np.argsort(self.outcomes.ids)
        objects, coordinates = arrays.grasps["object"], self.history.coordinates(slice(None))
        # A part's grasps are held out together, or each alone if parts cannot be told apart.
        told_apart = space.object_width or len(arrays.objects) >= FOLDS
        groups = arrays.objects["part"][objects] if told_apart else np.arange(len(objects))
        self.neighbours = NeighbourIndex(space.points(coordinates), approximate=True)
        limits = familiar_limits(self.neighbours, coordinates, objects, groups, space)
        # Objects and grasps have separate limits, so a loose one cannot widen the other.
        self._limits = (
            space.spread * limits[(np.arange(len(space.spread)) >= space.object_width) * 1]
        )
        self._fit_prior(groups)

        held = np.flatnonzero(arrays.objects["first_hold"] != NONE)
        views, parts = arrays.object_coordinates[held], arrays.objects["part"][held]
        self._held_objects = GrowingArray(held)
        self._held_index = NeighbourIndex(self._object_points(views))
        self.object_limit = float(familiar_limits(self._held_index, views, held, parts, space)[0])

    def _fit_prior(self, groups: Ints) -> None:
        """Fit the model of a grasp's prior success probability, and set each stored grasp's prior.

        This grows the random forest, measures on held-out objects how much weight the forest's
        prediction deserves, and fits the range of openings and positions that have succeeded.
        `groups` has each stored grasp's cross-validation group, which is usually the physical part
        that the grasp is on.
        """
        grasps = self.history.arrays.grasps
        members = np.random.default_rng(0).permutation(len(grasps))[: tuned.MOST_ROWS]
        rates, groups = grasps["recent_rate"][members].astype(float), groups[members]
        self._forest = Forest(members, self.neighbours.points[members], rates, groups)
        weights = object_weights(groups)
        base = float(weights @ rates + 1) / float(weights.sum() + 2)
        votes = np.nan_to_num(self._forest.held_out_rates, nan=base)
        terms = np.column_stack([log_odds_ratio(votes, base), np.ones(len(votes))])
        mean, spread = np.array([[tuned.USUAL_SLOPE, logit(base)], [tuned.SLOPE_SPREAD, 0]])
        slope, _ = fit_logistic(terms, rates, weights, mean, spread).tolist()
        slope = max(slope, tuned.LEAST_PROBABILITY)  # Above 0, so that candidates can be ranked.
        slips = float(weights @ (1 - rates)) if self.space.object_width else math.inf
        self.fit = PriorFit(base, slope, 1 / (1 + slips**2))
        grasps["prior"] = base
        grasps["prior"][members] = weighted_vote(votes, base, slope)
        holds = self.outcomes.rows(
            grasps["example"][members[grasps["newest_hold"][members] != NONE]]
        )
        # Positions are left to the forest, unless it has seen hardly any slips.
        self._bounds = held_range(holds, self.space, rates.sum() > tuned.GOOD_ENOUGH * len(rates))

    def _learn(self, first_row: int) -> None:
        arrays = self.history.arrays
        if len(new := np.arange(len(self.neighbours), len(arrays.grasps))):
            self.neighbours.add(points := self.space.points(self.history.coordinates(new)))
            votes = np.nan_to_num(
                self._forest.add(new, points).mean(axis=1), nan=self.fit.base_rate
            )
            arrays.grasps["prior"][new] = weighted_vote(votes, self.fit.base_rate, self.fit.slope)
        attempted = np.unique(arrays.grasps["object"][arrays.attempts["grasp"][first_row:]])
        held = attempted[arrays.objects["first_hold"][attempted] >= first_row]
        if len(held := held[len(self._held_index) * (first_row == 0) :]):
            self._held_objects.extend(held)
            self._held_index.add(self._object_points(arrays.object_coordinates[held]))
        self.monitor.update(first_row)
        # Arrays move when they grow, so these references are taken anew.
        self._id_bytes = self._columns["ids"].rows.view(np.uint8)
        nodes, links = self._forest.nodes, self._forest.links.rows
        fitted = self._limits, self._bounds, self.schema.opening_column, self.fit
        self._model = box(Model(arrays, self.monitor.cell, nodes, links, *fitted))

    def _object_points(self, views: Floats) -> Floats:
        """Standardise objects' features to zero mean and unit spread, for nearest-neighbour search.

        `views` has a row of features for each object, as `GraspSpace.coordinates` scales them. If
        the store has no object features, every object becomes the same point.
        """
        return self.space.points(views) if views.shape[1] else np.zeros((len(views), 1))

    def _blame(self, values: Floats, nearest: int) -> str:
        """Return the name of the feature in which a queried grasp differs most from a stored one.

        `values` is the query in the store's column order, and `nearest` is the stored grasp's
        index.
        """
        offset = self.space.coordinates(values[None]) - self.history.coordinates(
            np.array([nearest])
        )
        return self.space.blame(np.nan_to_num(offset[0]) / self._limits)
