"""One hold probability: the forest's vote is the prior, and the grasp's own record updates it."""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats, Ints, Struct, Structs
from localfit_ros.compiled import Box, compiled, compiled_in_place
from localfit_ros.grasp.query.records import HistoryArrays, first_try_rate
from localfit_ros.grasp.query.vote.calibration import shrink_vote
from localfit_ros.grasp.query.vote.forest import leaf_members
from localfit_ros.grasp.query.vote.neighbourhood import (
    LATEST_GRASPS,
    Neighbourhood,
    find_neighbourhood,
    steps_from_a_hold,
)
from localfit_ros.grasp.query.vote.track_record import Prior, estimate, newest_tries
from localfit_ros.grasp.query.vote.voters import heaviest_voters

NEIGHBOURS = 12  # Distinct grasps among which a query looks for its own record.
VOTERS_NAMED = 15


class Vote(NamedTuple):
    """The answer for one grasp. The defaults are those of an empty store."""

    probability: float = 0.5
    uncertainty: float = 0.5 / math.sqrt(3)
    optimistic: float = 0.5
    support: float = 0.0  # What the stored outcomes alone say, from -1 for "slips" to 1.
    distance: float = math.inf
    effective_voters: float = 0.0
    voters: int = 0  # How many are listed.
    nearest: int = 0  # The number of the nearest stored grasp.
    holds: int = 0  # Of this very grasp on this very object.
    tries: int = 0


VOTE = np.dtype(list(Vote.__annotations__.items()))  # The same, as a row of an array.

_LEAST_OWN_TRUST = 0.7  # In the forest's vote on an object that has been tried.
_UNPROVEN_REACH = 1.5  # Steps.
# In units of the limit: where the vote starts to fade, and how much farther it is halved.
_USUAL_DISTANCE, _REACH = 0.7, 0.45
_EXCESS_TRUST_POWER = 16  # Trust above 1 is scaled by nearness to this power, so it fades first.
_FEW_GRASPS = 2
_SUREST_PRIOR = 0.98
_PRIOR_TRIES, _CHANGE = 1.2, 0.001
_RISK_PER_STEP = 0.03  # The share of probability lost for each step from a pose that has held.

# The optimistic score's prior is this far towards a rate that is good enough to stop looking.
_OPTIMISM, _GOOD_ENOUGH = 0.9, 0.95
_OPTIMISTIC_TRIES, _OPTIMISTIC_CHANGE = 3.0, _CHANGE / 4
_OPTIMISTIC_POWER = 8  # On closeness, so that a slip beside a grasp does not rule it out.
_ENOUGH_GRASPS = 50  # Optimism is halved once so many have been tried on an object.


class Calibration(NamedTuple):
    """How well the vote has done on held-out objects, and on the latest picks."""

    base_rate: float  # Of distinct grasps.
    trust: float  # The calibration slope in log odds, from held-out objects. It can exceed 1.
    measured: float  # How much of `trust` is measured and not assumed.
    recent_factor: float  # `Overconfidence.factor`: below 1 if recent picks slipped too often.


class VoteModel(NamedTuple):
    """All that a vote reads of a store."""

    arrays: HistoryArrays
    spread: Floats  # In steps: the distance along each coordinate that counts as the limit.
    nodes: Structs
    links: Ints
    calibration: Calibration


@compiled
def compute_votes(
    store: Box[VoteModel], steps: Floats, points: Floats, neighbours: Ints, copy_count: int
) -> tuple[Structs, Ints]:
    """A VOTE, and the rows of its heaviest voters, for each query and its symmetric copies."""
    arrays, spread, nodes, links, calibration = store.contents
    votes = np.zeros(len(steps) // copy_count, dtype=VOTE)
    voters = np.zeros((len(votes), VOTERS_NAMED), dtype=np.int64)
    near = np.empty(copy_count * (neighbours.shape[1] + LATEST_GRASPS), dtype=np.int64)
    closeness = np.empty(len(near))
    for query, vote in enumerate(votes):
        copies = slice(query * copy_count, (query + 1) * copy_count)
        found = find_neighbourhood(
            arrays, steps[copies], neighbours[copies], spread, near, closeness
        )
        vote["distance"], vote["nearest"] = found.distance, found.nearest
        copy, owner = query * copy_count + found.copy, arrays.objects[found.owner]

        members, weights = leaf_members(nodes, links, points[copy])
        rate = _forest_vote(arrays.grasps, members, weights, found.changed, calibration.base_rate)
        prior, trust = _prior(rate, found, owner, calibration)
        rows, shares = members[:0], weights[:0]
        vote["probability"], vote["optimistic"] = prior, _optimistic_prior(prior, found, owner)
        variance, prior_share = prior * (1 - prior) / (_PRIOR_TRIES + 1), 1.0
        if found.close:
            own = near[: found.close], closeness[: found.close], found.changed
            rows, shares, variance, prior_share = _add_record(vote, arrays, steps[copy], *own)

        vote["probability"] *= calibration.recent_factor
        vote["optimistic"] *= calibration.recent_factor
        vote["uncertainty"] = math.sqrt(variance)
        vote["support"] += prior_share * trust * (2 * rate - 1)
        weights *= prior_share * trust
        if found.close:
            members, weights = np.concatenate((rows, members)), np.concatenate((shares, weights))
        vote["voters"], vote["effective_voters"] = heaviest_voters(members, weights, voters[query])
    return votes, voters


@compiled_in_place
def _forest_vote(
    grasps: Structs, members: Ints, weights: Floats, changed: int, base_rate: float
) -> float:
    """The forest's vote. Each of the `members` is replaced by the row of its newest try."""
    departure = 0.0
    for place, member in enumerate(members):
        rate, members[place] = grasps[member]["recent_rate"], grasps[member]["newest_try"]
        # A hold from before the object changed promises nothing.
        departure += weights[place] * (
            (min(rate, 0.5) if members[place] < changed else rate) - base_rate
        )
    return base_rate + departure * len(grasps) / (len(grasps) + _FEW_GRASPS)


@compiled_in_place
def _prior(
    rate: float, found: Neighbourhood, owner: Struct, calibration: Calibration
) -> tuple[float, float]:
    """The forest's `rate`, shrunk towards the base rate; and the weight that it was left with."""
    base = calibration.base_rate
    base += found.known * (first_try_rate(owner, base) - base)
    base = min(base, 0.5) if found.changed else base
    trust = calibration.trust + found.known * max(_LEAST_OWN_TRUST - calibration.trust, 0.0)
    nearness = 1 / (1 + (max(found.distance - _USUAL_DISTANCE, 0.0) / _REACH) ** 2)
    trust = min(trust, 1 + max(trust - 1, 0.0) * nearness**_EXCESS_TRUST_POWER)
    # Until the vote has proved itself on new objects, it carries only to those of nearly one size.
    unlike = (max(found.apart - 1, 0.0) / _UNPROVEN_REACH) ** 2
    nearness *= 1 - (1 - calibration.measured) ** 3 * unlike / (1 + unlike)
    far = min(base, 0.5)  # However well the store does, "unknown" must not read as "holds".
    prior = far + nearness * (shrink_vote(rate, base, trust) - far)
    return min(max(prior, 1 - _SUREST_PRIOR), _SUREST_PRIOR), min(trust, 1.0) * nearness


@compiled_in_place
def _optimistic_prior(prior: float, found: Neighbourhood, owner: Struct) -> float:
    explored = found.known * owner["grasps"] / _ENOUGH_GRASPS
    return float(prior + max(_GOOD_ENOUGH - prior, 0.0) * _OPTIMISM / (1 + explored**2))


@compiled
def _add_record(
    vote: Struct, arrays: HistoryArrays, steps: Floats, near: Ints, closeness: Floats, changed: int
) -> tuple[Ints, Floats, float, float]:
    """Update a vote that holds its two priors with the tries of the `near` grasps.

    Returns those tries' rows and shares, the variance, and the prior's share.
    """
    tries = arrays.tries
    rows, weights = newest_tries(tries, arrays.grasps, near, closeness, changed)
    own = estimate(tries, rows, weights, Prior(vote["probability"], _PRIOR_TRIES, _CHANGE))
    optimistic_prior = Prior(vote["optimistic"], _OPTIMISTIC_TRIES, _OPTIMISTIC_CHANGE)
    optimistic = estimate(tries, rows, weights**_OPTIMISTIC_POWER, optimistic_prior)
    safe = 1 - _RISK_PER_STEP * steps_from_a_hold(arrays, steps, near) * (1 - own.prior_share)
    vote["probability"], vote["optimistic"] = safe * own.mean, safe * max(optimistic.mean, own.mean)
    for place, row in enumerate(rows):
        vote["support"] += own.shares[place] * (2 * tries[row]["held"] - 1) * (row >= changed)
    for number in near[closeness == 1]:
        vote["holds"] += arrays.grasps[number]["holds"]
        vote["tries"] += arrays.grasps[number]["tries"]
    return rows, own.shares, own.variance, own.prior_share
