"""The compiled pipeline for grasps that are described by features, from match to probability."""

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
    """The fields of the compiled answer for one grasp. See `HoldPrediction` for the first six."""

    probability: float
    uncertainty: float
    optimistic: float
    holds: bool
    distance: float
    effective_voters: float
    named: int  # How many neighbours are listed.
    nearest: int  # The number of the nearest stored grasp.
    own_holds: int  # Of this very grasp on this very object.
    own_attempts: int


PREDICTION = np.dtype(list(Prediction.__annotations__.items()))


class PriorFit(NamedTuple):
    """What a store's training data says about predicting a grasp from the others."""

    base_rate: float  # The mean hold rate of the distinct grasps.
    slope: float  # The weight of the forest's log odds, as measured on held-out objects.
    blindness: float  # 1 if no grasp has slipped, so that the forest cannot know what fails.


class Model(NamedTuple):
    """Everything that a prediction reads from a store."""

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
    """Score n grasps, each of which has s symmetric copies, counting itself.

    Args:
        boxed: The store's model.
        values: The copies as rows of a store, with shape (n, s, columns).
        coordinates: The copies in tolerances, with shape (n * s, d).
        points: The copies standardised, with shape (n * s, d).
        neighbours: The k nearest stored grasps to each copy, with shape (n * s, k).

    Returns:
        A PREDICTION for each grasp, and the rows of the attempts that weigh most in it.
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
        if not result["own_holds"]:  # A borrowed history must not outrank the grasp that lends it.
            probability *= 1 - tuned.BORROWING_RISK * (1 - score.prior_share)
        # Nothing like this has ever held, so only its own attempts can vouch for it.
        if not result["own_holds"] and outside_range(
            model.bounds, values[query, match.copy], model.opening_column
        ):
            probability = min(probability, tuned.MOSTLY)
        likely = np.float32(probability) > tuned.MOSTLY  # Rounding must not break a tie.
        result["holds"] = (
            likely and match.distance <= 1 and (score.attempted or vote > tuned.MOSTLY)
        )
        result["probability"], result["uncertainty"] = probability, score.uncertainty
        # A drifting part's factor is left out here, as it would discourage looking for a cure.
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
    """Return the base rate, moved towards a forest's vote by `slope` times their log odds ratio."""
    return 1 / (1 + (1 - base_rate) / base_rate * np.exp(-slope * log_odds_ratio(vote, base_rate)))


@compiled
def log_odds_ratio(vote: Any, base_rate: float) -> Any:
    """Return the log odds of a forest's vote less the base rate's, finite even if unanimous."""
    vote = vote + tuned.VOTE_SMOOTHING * (base_rate - vote)
    return np.log(vote / (1 - vote) * (1 - base_rate) / base_rate)


@compiled_in_place
def _forest_vote(grasps: Structs, members: Ints, weights: Floats, changed: int) -> float:
    """Return the weighted hold rate of some grasps, and replace each by its newest attempt."""
    vote = 0.0
    for place, member in enumerate(members):
        rate, members[place] = grasps[member]["recent_rate"], grasps[member]["newest_attempt"]
        # A hold from before the part changed promises nothing.
        vote += weights[place] * (min(rate, tuned.MOSTLY) if members[place] < changed else rate)
    return vote


@compiled_in_place
def _prior(
    vote: float, match: Match, owner: Struct, changed: int, fit: PriorFit
) -> tuple[float, float]:
    """Return a grasp's prior hold probability, and the share that the forest's vote has in it."""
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
    """Return a grasp's hold rate plus a bonus for the chance that the grasp is better than that.

    The bonus shrinks as the grasp's hold rate becomes certain, and with each new grasp that slips
    on the object. So a planner explores where new grasps often hold, and soon stops elsewhere.
    """
    found, grasps = known * owner["first_holds"] + 1, known * owner["grasps"] + 2
    promise = tuned.EXPLORATION * (found / grasps / (grasps - found)) ** 2
    promise += tuned.SECOND_CHANCE * rate**2 if holds else 0.0
    worth = promise * uncertainty**2 / (rate * (1 - rate))
    return float(rate + max(tuned.GOOD_ENOUGH - rate, 0.0) * worth / (1 + worth))


@compiled
def _heaviest(tally: Floats, rows: Ints, weights: Floats, named: Ints) -> tuple[int, float]:
    """Fill `named` with the rows that have the most weight in all, heaviest first.

    Returns how many rows there were to name, and the effective number of rows.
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
