"""One hold probability: the forest's vote is the prior, and the grasp's own record updates it."""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats, Ints, Struct, Structs
from localfit_ros.compiled import compiled, compiled_in_place
from localfit_ros.grasp.query.history import Tables, first_try_rate
from localfit_ros.grasp.query.vote.calibration import trusted
from localfit_ros.grasp.query.vote.closeness import (
    LATEST_GRASPS,
    Surroundings,
    look_around,
    steps_from_a_hold,
)
from localfit_ros.grasp.query.vote.forest import leaf_mates
from localfit_ros.grasp.query.vote.track_record import Prior, estimate, newest_tries
from localfit_ros.grasp.query.vote.voters import name_voters

NEIGHBOURS = 12  # Distinct grasps among which a query looks for its own record.
VOTERS_NAMED = 15

VOTE = np.dtype(
    [
        ("probability", "f8"),
        ("uncertainty", "f8"),
        ("optimistic", "f8"),
        ("support", "f8"),  # What the stored outcomes alone say, from -1 for "slips" to 1.
        ("distance", "f8"),
        ("effective_voters", "f8"),
        ("voters", "i8"),  # How many are named.
        ("nearest", "i8"),  # Grasp.
        ("holds", "i8"),  # Of this very grasp on this very object.
        ("tries", "i8"),
    ]
)

_LEAST_OWN_TRUST = 0.7  # In the forest's vote on an object that has been tried.
_UNPROVEN_REACH = 1.5  # Steps.
# In limits: the vote starts to fade at the first, and is halved within the second.
_USUAL_DISTANCE, _REACH = 0.7, 0.45
_BOLD_FADE = 16  # A power of nearness. Trust above 1 is the first thing to go.
_FEW_GRASPS = 2
_SUREST_PRIOR = 0.98
_PRIOR_TRIES, _CHANGE = 1.2, 0.001
_RISK_PER_STEP = 0.03  # Of leaving a pose that has held, as an edge may be near.

# The optimistic score's prior is this far towards a rate that is good enough to stop looking.
_OPTIMISM, _GOOD_ENOUGH = 0.9, 0.95
_HOPE_TRIES, _HOPE_CHANGE = 3.0, _CHANGE / 4
_HOPE_SHARPNESS = 8  # A power of closeness: a slip beside a grasp does not rule it out.
_ENOUGH_GRASPS = 50  # Optimism is halved once so many have been tried on an object.


class Calibration(NamedTuple):
    """What has been measured of the vote."""

    base_rate: float  # Of distinct grasps.
    trust: float  # The share of the forest's departure from it that proved real on new objects.
    measured: float  # How much of `trust` is measured and not assumed.
    delivered: float  # The share of its latest claims that the cell has met.


@compiled
def cast_votes(
    steps: Floats,
    points: Floats,
    neighbours: Ints,
    copies: int,
    spread: Floats,
    nodes: Structs,
    links: Ints,
    numbers: tuple[float, ...],
    *arrays: Structs,
) -> tuple[Structs, Ints]:
    """A VOTE, and the rows of its heaviest voters, for each run of `copies` symmetric queries.

    `numbers` are a Calibration and `arrays` are Tables: Numba is slow to take a named tuple.
    """
    tables = Tables(*arrays)
    calibration = Calibration(*numbers)
    votes = np.zeros(len(steps) // copies, dtype=VOTE)
    voters = np.zeros((len(votes), VOTERS_NAMED), dtype=np.int64)
    near = np.empty(copies * (neighbours.shape[1] + LATEST_GRASPS), dtype=np.int64)
    closeness = np.empty(len(near))
    for query, vote in enumerate(votes):
        twins = slice(query * copies, (query + 1) * copies)
        found = look_around(tables, steps[twins], neighbours[twins], spread, near, closeness)
        vote["distance"], vote["nearest"] = found.distance, found.nearest
        twin, owner = query * copies + found.twin, tables.objects[found.owner]

        mates, weights = leaf_mates(nodes, links, points[twin])
        rate = _poll(tables.grasps, mates, weights, found.changed, calibration.base_rate)
        prior, trust = _prior(rate, found, owner, calibration)
        rows, shares = mates[:0], weights[:0]
        vote["probability"], vote["optimistic"] = prior, _hope(prior, found, owner)
        variance, prior_share = prior * (1 - prior) / (_PRIOR_TRIES + 1), 1.0
        if found.close:
            own = near[: found.close], closeness[: found.close], found.changed
            rows, shares, variance, prior_share = _add_record(vote, tables, steps[twin], *own)

        vote["probability"] *= calibration.delivered
        vote["optimistic"] *= calibration.delivered
        vote["uncertainty"] = math.sqrt(variance)
        vote["support"] += prior_share * trust * (2 * rate - 1)
        weights *= prior_share * trust
        if found.close:
            mates, weights = np.concatenate((rows, mates)), np.concatenate((shares, weights))
        vote["voters"], vote["effective_voters"] = name_voters(mates, weights, voters[query])
    return votes, voters


@compiled_in_place
def _poll(grasps: Structs, mates: Ints, weights: Floats, changed: int, base_rate: float) -> float:
    """The forest's vote. Each of the `mates` is replaced by the row of its newest try."""
    departure = 0.0
    for place, mate in enumerate(mates):
        rate, mates[place] = grasps[mate]["recent_rate"], grasps[mate]["newest_try"]
        # A hold from before the object changed promises nothing.
        departure += weights[place] * (
            (min(rate, 0.5) if mates[place] < changed else rate) - base_rate
        )
    return base_rate + departure * len(grasps) / (len(grasps) + _FEW_GRASPS)


@compiled_in_place
def _prior(
    rate: float, found: Surroundings, owner: Struct, calibration: Calibration
) -> tuple[float, float]:
    """The forest's `rate`, as far as it deserves trust; and how far that is."""
    base = calibration.base_rate
    base += found.known * (first_try_rate(owner, base) - base)
    base = min(base, 0.5) if found.changed else base
    trust = calibration.trust + found.known * max(_LEAST_OWN_TRUST - calibration.trust, 0.0)
    nearness = 1 / (1 + (max(found.distance - _USUAL_DISTANCE, 0.0) / _REACH) ** 2)
    trust = min(trust, 1 + max(trust - 1, 0.0) * nearness**_BOLD_FADE)
    # Until the vote has proved itself on new objects, it carries only to those of nearly one size.
    unlike = (max(found.apart - 1, 0.0) / _UNPROVEN_REACH) ** 2
    nearness *= 1 - (1 - calibration.measured) ** 3 * unlike / (1 + unlike)
    far = min(base, 0.5)  # However well the store does, "unknown" must not read as "holds".
    prior = far + nearness * (trusted(rate, base, trust) - far)
    return min(max(prior, 1 - _SUREST_PRIOR), _SUREST_PRIOR), min(trust, 1.0) * nearness


@compiled_in_place
def _hope(prior: float, found: Surroundings, owner: Struct) -> float:
    explored = found.known * owner["grasps"] / _ENOUGH_GRASPS
    return float(prior + max(_GOOD_ENOUGH - prior, 0.0) * _OPTIMISM / (1 + explored**2))


@compiled
def _add_record(
    vote: Struct, tables: Tables, steps: Floats, near: Ints, closeness: Floats, changed: int
) -> tuple[Ints, Floats, float, float]:
    """Update a vote that holds its two priors with the tries of the `near` grasps.

    Returns those tries' rows and shares, the variance, and the prior's share.
    """
    tries = tables.tries
    rows, weights = newest_tries(tries, tables.grasps, near, closeness, changed)
    own = estimate(tries, rows, weights, Prior(vote["probability"], _PRIOR_TRIES, _CHANGE))
    hope = Prior(vote["optimistic"], _HOPE_TRIES, _HOPE_CHANGE)
    hoped = estimate(tries, rows, weights**_HOPE_SHARPNESS, hope)
    safe = 1 - _RISK_PER_STEP * steps_from_a_hold(tables, steps, near) * (1 - own.prior_share)
    vote["probability"], vote["optimistic"] = safe * own.mean, safe * max(hoped.mean, own.mean)
    for place, row in enumerate(rows):
        vote["support"] += own.shares[place] * (2 * tries[row]["held"] - 1) * (row >= changed)
    for number in near[closeness == 1]:
        vote["holds"] += tables.grasps[number]["holds"]
        vote["tries"] += tables.grasps[number]["tries"]
    return rows, own.shares, own.variance, own.prior_share
