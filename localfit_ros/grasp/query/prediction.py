"""Predicts the success probability of grasps on objects that are described by features.

This Numba code matches each grasp with stored attempts, takes a prior from the random forest, and
updates the prior with the matching attempts.
"""

from typing import Any, NamedTuple

import numpy as np

from localfit_ros.arrays import Floats, Ints, Struct, Structs
from localfit_ros.compiled import Box, compiled, compiled_in_place
from localfit_ros.grasp.query import constants as tuned
from localfit_ros.grasp.query.drift import CellState, conditions
from localfit_ros.grasp.query.familiarity import outside_range
from localfit_ros.grasp.query.forest import leaf_members
from localfit_ros.grasp.query.history import HistoryArrays
from localfit_ros.grasp.query.matching import Match, find_match, matched_attempts
from localfit_ros.grasp.query.scoring import score_grasp
from localfit_ros.learn.neighbours.scan import keep_sorted

NAMED_NEIGHBOURS = 15  # The length of a prediction's `voter_ids`.


class Prediction(NamedTuple):
    """The success prediction for one grasp, as the record that `predict_grasps` fills in.

    The first six fields mean the same as those of the public `HoldPrediction`.
    """

    probability: float
    uncertainty: float
    optimistic: float
    holds: bool
    distance: float
    effective_voters: float
    named: int  # How many of the attempts with the most weight are listed.
    nearest: int  # The index of the nearest stored grasp.
    own_holds: int  # The successes of this same grasp on this same object.
    own_attempts: int


PREDICTION = np.dtype(list(Prediction.__annotations__.items()))


class PriorFit(NamedTuple):
    """The fitted parameters that turn a random forest's vote into a prior success probability."""

    base_rate: float  # The mean hold rate of the distinct grasps.
    slope: float  # The weight of the forest's log odds, as measured on held-out objects.
    blindness: float  # 1 if no grasp has slipped, so that the forest cannot know what fails.


class Model(NamedTuple):
    """Everything that `predict_grasps` needs from a grasp store, in a form that Numba can take.

    That is the recorded attempts, whether the whole workcell is failing unusually often, the random
    forest, how far the training data extends, and the parameters that turn the forest's output into
    a prior success probability.
    """

    arrays: HistoryArrays
    cell: CellState
    nodes: Structs  # Of the forest.
    links: Ints
    limits: Floats  # The familiarity limit along each coordinate, in tolerances.
    bounds: Floats  # From `held_range`.
    opening_column: int
    fit: PriorFit


@compiled
def predict_grasps(
    boxed: Box[Model], values: Floats, coordinates: Floats, points: Floats, neighbours: Ints
) -> tuple[Structs, Ints]:
    """Predict the success of n grasps, each of which is given at s equivalent, symmetric poses.

    Args:
        boxed: The store's attempt history and fitted model.
        values: The object features and the grasp at each pose, in the store's column order, with
            shape (n, s, columns).
        coordinates: The same data, scaled so that a distance of 1 is the matching tolerance. The
            shape is (n * s, d).
        points: The same data standardised, with shape (n * s, d).
        neighbours: The indices of the k stored grasps nearest to each pose, with shape (n * s, k).

    Returns:
        A `Prediction` record for each grasp, and the indices of the stored attempts that weigh most
        in each prediction, with shape (n, NAMED_NEIGHBOURS).
    """
    model, (count, copies, _) = boxed.contents, values.shape
    arrays, results = model.arrays, np.zeros(count, dtype=PREDICTION)
    named = np.zeros((count, NAMED_NEIGHBOURS), dtype=np.int64)
    found = np.empty(copies * (neighbours.shape[1] + tuned.LATEST_GRASPS), dtype=np.int64)
    found_closeness = np.empty(len(found))
    for query, result in enumerate(results):
        own = slice(query * copies, (query + 1) * copies)
        match = find_match(
            arrays, coordinates[own], neighbours[own], model.limits, found, found_closeness
        )
        grasps, closeness = found[: match.close], found_closeness[: match.close]
        changed, factor = conditions(arrays.objects, match.part, model.cell)
        owner = arrays.objects[match.owner]

        members, votes = leaf_members(model.nodes, model.links, points[own][match.copy])
        vote = _forest_vote(arrays.grasps, members, votes, changed)
        prior, forest_share = _prior(vote, match, owner, changed, model.fit)
        rows, weights = matched_attempts(arrays, grasps, closeness)
        score = score_grasp(prior, arrays.attempts, rows, weights, changed, factor)

        for number in grasps[closeness == 1]:
            result["own_holds"] += arrays.grasps[number]["holds"]
            result["own_attempts"] += arrays.grasps[number]["attempts"]
        probability = score.probability
        if not result["own_holds"]:  # A similar grasp must not outrank the one that has succeeded.
            probability *= 1 - tuned.BORROWING_RISK * (1 - score.prior_share)
        # No such opening or position has ever held, so the grasp must prove itself first.
        if not result["own_holds"] and outside_range(
            model.bounds, values[query, match.copy], model.opening_column
        ):
            probability = min(probability, tuned.MOSTLY)
        likely = np.float32(probability) > tuned.MOSTLY  # Rounding must not break a tie.
        result["holds"] = (
            likely and match.distance <= 1 and (score.attempted or vote > tuned.MOSTLY)
        )
        result["probability"], result["uncertainty"] = probability, score.uncertainty
        # A drifting part's factor is left out here, as it would discourage trying other grasps.
        rate = score.rate * probability / score.probability
        optimistic = _optimistic(rate, score.uncertainty, result["own_holds"], owner, match.known)
        result["optimistic"] = max(model.cell.factor * optimistic, probability)
        result["distance"], result["nearest"] = match.distance, match.nearest
        votes *= score.prior_share * forest_share
        rows, weights = np.concatenate((rows, members)), np.concatenate((score.shares, votes))
        result["named"], result["effective_voters"] = _heaviest(
            arrays.attempts["tally"], rows, weights, named[query]
        )
    return results, named


@compiled
def weighted_vote(vote: Any, base_rate: float, slope: float) -> Any:
    """Return a success probability between the overall success rate and a random forest's vote.

    The result starts at `base_rate`, and moves towards `vote` in log odds. A `slope` of 0 ignores
    the vote, and a slope of 1 follows it almost fully.
    """
    return 1 / (1 + (1 - base_rate) / base_rate * np.exp(-slope * log_odds_ratio(vote, base_rate)))


@compiled
def log_odds_ratio(vote: Any, base_rate: float) -> Any:
    """Return how much a forest's vote raises the log odds of success above the base rate.

    `vote` is the success rate that the forest predicts, and `base_rate` is the overall success
    rate. The vote is kept away from 0 and 1, so the result is finite when all trees agree.
    """
    vote = vote + tuned.VOTE_SMOOTHING * (base_rate - vote)
    return np.log(vote / (1 - vote) * (1 - base_rate) / base_rate)


@compiled_in_place
def _forest_vote(grasps: Structs, members: Ints, weights: Floats, changed: int) -> float:
    """Return the forest's vote: the weighted mean success rate of the grasps in a query's leaves.

    Args:
        grasps: All the `DistinctGrasp` records.
        members: The indices of the voting grasps. Each is overwritten with the index of that
            grasp's newest attempt.
        weights: Each voting grasp's weight. The weights sum to 1.
        changed: The index of the attempt at which the queried object's success rate last dropped
            suddenly, or 0. A grasp that has not been attempted since then votes at most 0.5.
    """
    vote = 0.0
    for place, member in enumerate(members):
        rate, members[place] = grasps[member]["recent_rate"], grasps[member]["newest_attempt"]
        # A success from before that drop is no evidence of success now.
        vote += weights[place] * (min(rate, tuned.MOSTLY) if members[place] < changed else rate)
    return vote


@compiled_in_place
def _prior(
    vote: float, match: Match, owner: Struct, changed: int, fit: PriorFit
) -> tuple[float, float]:
    """Return a grasp's success probability before its own attempts are taken into account.

    Near the training data it follows the random forest. Far away it fades to the lower of 0.5 and
    the overall success rate.

    Args:
        vote: The success rate that the forest predicts.
        match: How near the query is to the stored objects and grasps.
        owner: The `StoredObject` record of the nearest object.
        changed: The index of the attempt at which the object's success rate last dropped suddenly,
            or 0 if it never has.
        fit: The store's overall success rate, and how much weight the forest deserves.

    Returns:
        The probability, and the weight from 0 to 1 that the forest's prediction has in that
        probability.
    """
    base, slope, blindness = fit
    # A known object has its own base rate: how often its grasps held at their first attempt.
    surprise = owner["first_holds"] - base * owner["grasps"]
    base += match.known * surprise / (owner["grasps"] + tuned.POOLED_ATTEMPTS)
    base = min(base, tuned.MOSTLY) if changed else base
    nearness = 1 / (1 + (max(match.distance - tuned.FADE_START, 0.0) / tuned.FADE_WIDTH) ** 2)
    nearness *= 1 - blindness * (1 - match.known)
    far = min(base, tuned.MOSTLY)  # However well the store does, "unknown" is never "holds".
    return far + nearness * (weighted_vote(vote, base, slope) - far), min(slope, 1.0) * nearness


@compiled_in_place
def _optimistic(rate: float, uncertainty: float, holds: int, owner: Struct, known: float) -> float:
    """Return a grasp's estimated success rate plus a bonus that encourages exploration.

    The bonus reflects the chance that the true rate is above the estimate. It shrinks as the
    estimate becomes certain, and with each new grasp that slips on the object. So a planner
    explores where new grasps often succeed, and soon stops elsewhere.

    Args:
        rate: The grasp's estimated success rate.
        uncertainty: The standard deviation of that estimate.
        holds: How often this grasp has succeeded on this object.
        owner: The `StoredObject` record of the nearest stored object.
        known: That object's similarity to the queried object, from 0 to 1.
    """
    found, grasps = known * owner["first_holds"] + 1, known * owner["grasps"] + 2
    promise = tuned.EXPLORATION * (found / grasps / (grasps - found)) ** 2
    promise += tuned.SECOND_CHANCE * rate**2 if holds else 0.0
    worth = promise * uncertainty**2 / (rate * (1 - rate))
    return float(rate + max(tuned.GOOD_ENOUGH - rate, 0.0) * worth / (1 + worth))


@compiled
def _heaviest(tally: Floats, rows: Ints, weights: Floats, named: Ints) -> tuple[int, float]:
    """Find the stored attempts that have the most total weight in a prediction.

    Args:
        tally: Scratch space with an entry for each stored attempt. It is zero before and after.
        rows: The indices of the contributing attempts. An index may occur several times.
        weights: The weight of each entry of `rows`.
        named: An output for the indices of the attempts with the most weight, heaviest first.

    Returns:
        How many entries of `named` were filled, and the effective sample size of the weights.
    """
    for place, row in enumerate(rows):
        tally[row] += weights[place]
    negated, total, squares = np.zeros(len(named)), 0.0, 0.0  # The sort puts the smallest first.
    for row in rows:
        weight, tally[row] = tally[row], 0.0
        total, squares = total + weight, squares + weight**2
        if -weight < negated[-1]:
            keep_sorted(negated, named, -weight, row)
    return int(np.count_nonzero(negated)), total**2 / squares if squares else 0.0
