"""What a known part's own tries say, once they have been carried onto the new cloud."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from localfit_ros.arrays import Flags, Floats, Ints, Structs
from localfit_ros.compiled import compiled
from localfit_ros.grasp.query.records import TRY
from localfit_ros.grasp.query.vote.track_record import MOST_TRIES, Prior, estimate
from localfit_ros.grasp.shapes.prior import lever_term
from localfit_ros.grasp.shapes.solid import Solid

# Two grasps are alike within these: along the closing axis, sideways and along the approach, in m;
_NEAR = np.array([0.012, 0.007, 0.008])
_NEAR_CLOSING, _NEAR_APPROACH = 0.25, 0.35  # and in the directions of two axes, in radians.
_LEAST_CLOSENESS = 0.05
_PRIOR_TRIES, _CHANGE = 3.0, 0.002

# What a part may hide. Its centre of mass is at a share of its length and width from the middle.
_PLACES = np.array(list(product(np.linspace(-0.4, 0.4, 11), (-0.25, 0.0, 0.25))))
_STEEPNESS = 100.0, 300.0  # Log odds lost for each metre of lever, if it is heavy.
_SHIFTS = -3.0, -1.5, 0.0, 1.5  # Log odds, if it is slippery or the like.
_AS_IT_LOOKS = 0.7  # The chance that its mass is where its volume is.
_RECENCY, _FLUKE = 0.95, 0.03


class CarriedTries(NamedTuple):
    """n tries, newest first, at m places. A part that fits in several ways has more places."""

    rows: Ints  # (n,): of the store's outcomes.
    held: Flags
    moments: Ints  # Equal for tries that have no order.
    odds: Floats  # What shape says of each, leaving its lever out.
    frames: Floats  # (m, 4, 3)
    tries: Ints  # (m,): which of the n each place is of.
    shares: Floats  # (m,): they sum to 1 for each try.


class Record(NamedTuple):
    """For each candidate."""

    probability: Floats
    holds: Floats  # Of alike grasps on this part, each counted by how alike it is.
    slips: Floats


def with_hidden_mass(
    carried: CarriedTries, solid: Solid, frames: Floats, odds: Floats, lever_weight: float
) -> Floats:
    """Hold probabilities, averaged over where the part's mass may be, given how its tries went.

    `odds` are those of the candidates' `frames`, leaving the lever out.
    """
    flat = solid.points[:, :2] - solid.centre[:2]
    axes = np.linalg.eigh(flat.T @ flat)[1].T[::-1]
    centres = solid.centre[:2] + np.vstack([(0, 0), _PLACES * solid.descriptor[:2]]) @ axes

    def chances(at: Floats, base: Floats) -> Floats:
        """(hypotheses, grasps)"""
        arms = centres[:, None] - at[:, 3, :2]
        levers = abs(arms[..., 0] * at[:, 0, 1] - arms[..., 1] * at[:, 0, 0])
        usual = lever_weight * lever_term(levers[:1], solid.size)
        costs = np.vstack([usual, *(-steepness * levers[1:] for steepness in _STEEPNESS)])
        return np.vstack([expit(base + costs + shift) for shift in _SHIFTS])

    hidden = len(_STEEPNESS) * len(_PLACES)
    before = np.append(_AS_IT_LOOKS, np.full(hidden, (1 - _AS_IT_LOOKS) / hidden))
    before = np.outer(np.exp(-np.square(_SHIFTS) / 4), before).ravel()
    places = np.zeros((len(carried.tries), len(carried.rows)))
    places[range(len(places)), carried.tries] = carried.shares
    expected = chances(carried.frames, carried.odds[carried.tries]) @ places
    likelihoods = _FLUKE + (1 - 2 * _FLUKE) * np.where(carried.held, expected, 1 - expected)
    after = softmax(np.log(before) + np.log(likelihoods) @ _RECENCY**carried.moments)
    return np.asarray(after @ chances(frames, odds))


def with_own_record(carried: CarriedTries, frames: Floats, chances: Floats) -> Record:
    """Update each candidate's chance with the tries that were much like it."""
    tries = np.zeros(len(carried.rows), TRY)
    tries["held"], tries["moment"] = carried.held, carried.moments
    return Record(*_records(tries, carried, frames, chances))


@compiled
def _records(tries: Structs, carried: CarriedTries, frames: Floats, chances: Floats) -> Floats:
    found, weights = np.zeros((3, len(frames))), np.empty(len(tries))
    for row, frame in enumerate(frames):
        weights[:] = 0.0
        for place, other in enumerate(carried.frames):
            weights[carried.tries[place]] += carried.shares[place] * closeness(frame, other)
        near = np.flatnonzero(weights > _LEAST_CLOSENESS)[:MOST_TRIES]
        prior = Prior(chances[row], _PRIOR_TRIES, _CHANGE)
        found[0, row] = estimate(tries, near, weights[near], prior).mean
        for one in near:
            found[1 if carried.held[one] else 2, row] += weights[one]
    return found


@compiled
def closeness(one: Floats, other: Floats) -> float:
    """From 1 for the same grasp, or the same with the fingers swapped, down to 0."""
    squared = closing = approach = 0.0
    for axis in range(3):
        offset = 0.0
        for column in range(3):
            offset += one[axis, column] * (other[3, column] - one[3, column])
        squared += (offset / _NEAR[axis]) ** 2
        closing += one[0, axis] * other[0, axis]
        approach += one[2, axis] * other[2, axis]
    squared += 2 * (1 - abs(closing)) / _NEAR_CLOSING**2 + 2 * (1 - approach) / _NEAR_APPROACH**2
    return float(np.exp(-squared / 2)) if squared < 20 else 0.0
