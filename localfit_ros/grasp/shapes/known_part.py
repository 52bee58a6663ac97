"""What a known part's own tries say, once they have been carried onto the new cloud."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logsumexp, softmax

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
_FLUKE = 0.03


class CarriedTries(NamedTuple):
    """n tries, newest first, at m places. A part that fits in several ways has more places."""

    rows: Ints  # (n,): of the store's outcomes.
    held: Flags
    moments: Ints  # Equal for tries that have no order.
    odds: Floats  # What shape says of each, leaving its lever out.
    frames: Floats  # (m, 4, 3)
    tries: Ints  # (m,): which of the n each place is of.
    shares: Floats  # (m,): they sum to 1 for each try.

    def newest(self, count: int) -> "CarriedTries":
        """Only so many tries."""
        tries, places = self[:4], self[4:]
        kept = self.tries < count
        return CarriedTries._make([*(one[:count] for one in tries), *(one[kept] for one in places)])


class Record(NamedTuple):
    """For each candidate."""

    probability: Floats
    holds: Floats  # Of alike grasps on this part, each counted by how alike it is.
    slips: Floats


class HiddenMass:
    """Guesses at what a part hides, each weighted by how well it explains the part's tries."""

    def __init__(self, carried: CarriedTries, solid: Solid, lever_weight: float) -> None:
        self._solid, self._lever_weight = solid, lever_weight
        flat = solid.points[:, :2] - solid.centre[:2]
        axes = np.linalg.eigh(flat.T @ flat)[1].T[::-1]
        self._centres = (
            solid.centre[:2] + np.vstack([(0, 0), _PLACES * solid.descriptor[:2]]) @ axes
        )
        hidden = len(_STEEPNESS) * len(_PLACES)
        before = np.append(_AS_IT_LOOKS, np.full(hidden, (1 - _AS_IT_LOOKS) / hidden))
        before = np.log(np.outer(softmax(-np.square(_SHIFTS) / 4), before)).reshape(-1, 1)

        places = np.zeros((len(carried.tries), len(carried.rows)))
        places[range(len(places)), carried.tries] = carried.shares
        expected = self._chances(carried.frames, carried.odds[carried.tries]) @ places
        likelihoods = _FLUKE + (1 - 2 * _FLUKE) * np.where(carried.held, expected, 1 - expected)
        newest = np.log(likelihoods).cumsum(axis=1)  # Of the newest one, two and so on.
        evidence = logsumexp(before + newest, axis=0) + logsumexp(
            before + newest[:, -1:] - newest, axis=0
        )
        evidence[:-1] += np.where(np.diff(carried.moments) > 0, np.log(_CHANGE), -np.inf)
        self.current = int(evidence.argmax()) + 1  # The tries since the part last changed.
        worth = _worth(carried, self.current)
        self._weights = softmax(before[:, 0] + np.log(likelihoods[:, : self.current]) @ worth)

    def chances(self, frames: Floats, odds: Floats) -> Floats:
        """Hold probabilities, from the log odds that shape gives these grasps without a lever."""
        return np.asarray(self._weights @ self._chances(frames, odds))

    def _chances(self, frames: Floats, odds: Floats) -> Floats:
        """(guesses, grasps)"""
        arms = self._centres[:, None] - frames[:, 3, :2]
        levers = abs(arms[..., 0] * frames[:, 0, 1] - arms[..., 1] * frames[:, 0, 0])
        usual = self._lever_weight * lever_term(levers[:1], self._solid.size)
        costs = np.vstack([usual, *(-steepness * levers[1:] for steepness in _STEEPNESS)])
        return np.vstack([expit(odds + costs + shift) for shift in _SHIFTS])


def with_own_record(carried: CarriedTries, frames: Floats, chances: Floats) -> Record:
    """Update each candidate's chance with the tries that were much like it."""
    tries = np.zeros(len(carried.rows), TRY)
    tries["held"], tries["moment"] = carried.held, carried.moments
    return Record(*_records(tries, carried, frames, chances))


def _worth(carried: CarriedTries, current: int) -> Floats:
    """Slips where it used to hold may be that spot's fault, so together they count as about one."""
    alike = _likeness(carried)[:current]
    slips = alike[:, :current] @ ~carried.held[:current]
    spoilt = ~carried.held[:current] & (alike @ carried.held > 0.5)
    return np.where(spoilt, 1 / np.maximum(slips, 1.0), 1.0)


@compiled
def _likeness(carried: CarriedTries) -> Floats:
    """Of each try to each."""
    alike, tries = np.zeros((len(carried.rows), len(carried.rows))), carried.tries
    for one, frame in enumerate(carried.frames):
        for other in range(len(tries)):
            share = carried.shares[other] * closeness(frame, carried.frames[other])
            alike[tries[one], tries[other]] += carried.shares[one] * share
    return alike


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
