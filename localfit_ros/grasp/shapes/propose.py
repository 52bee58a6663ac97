"""One cloud in, and ranked grasps out."""

import math
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from localfit_ros.arrays import Floats, Ints
from localfit_ros.errors import InputError
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.schema import Schema
from localfit_ros.grasp.shapes import prior
from localfit_ros.grasp.shapes.candidates import DOWN, sample_grasps
from localfit_ros.grasp.shapes.features import FEATURES, Shape
from localfit_ros.grasp.shapes.index import Match, ShapeIndex, features_of
from localfit_ros.grasp.shapes.known_part import (
    CarriedTries,
    HiddenMass,
    Record,
    closeness,
    with_own_record,
)
from localfit_ros.grasp.shapes.registration import Target
from localfit_ros.grasp.shapes.scene import Grasps, Scene

RECALLED, SAMPLED, GUESS = "recalled", "sampled", "guess"
MAX_GRASPS = 200

_FEWEST_OUTCOMES = 10  # With fewer, a grasp with no record of its own is a guess.
_UNPROVEN = 0.1  # The share of probability that an empty store gives up, as it knows no hand.
_UNTRIED = 0.96  # On a known part, so that fine looks do not beat a long run of holds.
_BEST, _OTHERS = 150, 150  # Sampled grasps that get the whole vote.
_MOST_RECALLED, _MOST_PLACES = 40, 400
_HOPELESS = -2.2  # Log odds, by the prior and by the store alike: such a grasp is not offered.
_DISTINCT = 0.5  # Of closeness.
_DOUBTFUL, _SUREST = 0.3, 0.99


@dataclass(frozen=True)
class ProposeOptions:
    """Directions and points are in the cloud's frame."""

    support: Sequence[float] | None = None  # As for `prepare_cloud`.
    obstacles: Floats = field(default_factory=lambda: np.empty((0, 3)))
    approach_direction: Sequence[float] = (0.0, 0.0, 0.0)  # Zero means straight into the support.
    max_angle: float = math.pi / 2
    max_grasps: int = 10

    def __post_init__(self) -> None:
        if not 0 <= self.max_angle <= math.pi + 1e-3:
            raise InputError(f"The angle is {self.max_angle}; it must be from 0 to pi radians.")
        if not 1 <= self.max_grasps <= MAX_GRASPS:
            raise InputError(f"max_grasps is {self.max_grasps}; it must be 1 to {MAX_GRASPS}.")
        if not math.hypot(*self.approach_direction) < 1e9:
            raise InputError(f"The approach direction is {list(self.approach_direction)}.")


class Proposal(NamedTuple):
    """One grasp to try."""

    id: str
    pose: Floats  # Of the hand's link, in the cloud's frame.
    opening: float
    pre_opening: float
    hold_probability: float
    holds: bool
    source: str
    values: Floats  # What the store keeps of it.


class Proposals(NamedTuple):
    """Best first."""

    grasps: list[Proposal]
    scene: Scene
    known: bool  # Whether a stored view fits.
    label: str  # Of the view that fits best.

    def remark(self) -> str:
        """Why there is no grasp, or why the best deserves doubt. Otherwise empty."""
        if not self.grasps and self.scene.solid.facade:
            return "No grasp was found: the object's top was not seen, so look from higher up."
        if not self.grasps:
            return (
                "No grasp was found: from every allowed direction the object is too wide or too "
                "low for the hand, or something is in the way."
            )
        if (chance := self.grasps[0].hold_probability) < _DOUBTFUL:
            return f"No grasp is likely to hold: the best has a probability of {chance:.2f}."
        guess = f"This is a guess from shape alone, until {_FEWEST_OUTCOMES} outcomes are recorded."
        return guess if self.grasps[0].source == GUESS else ""


def propose(index: ShapeIndex, points: Floats, options: ProposeOptions) -> Proposals:
    """Sample and recall grasps that the hand can reach, and rank them by one probability."""
    scene = Scene(index.schema, points, options.support, options.obstacles)
    direction = scene.cloud.frame.axes @ options.approach_direction
    axis = direction / np.linalg.norm(direction) if direction.any() else DOWN
    sampled = scene.grasps(*sample_grasps(scene.solid, scene.jaws, axis, options.max_angle)).free()
    grasps, recalled = _shortlist(index, sampled), 0

    matches = (
        index.matches(scene.solid.descriptor, Target.of(scene.cloud, scene.solid))
        if len(index)
        else []
    )
    if carried := _carry(index, matches):
        own = _recall(index, scene, carried)
        own = own.rows(own.frames[:, 2] @ axis >= math.cos(options.max_angle) - 1e-6)
        grasps, recalled = Grasps.joined(own, grasps), len(own.frames)
    record, votes = _judge(index, scene, grasps, carried)

    proposals, best = [], _best_distinct(grasps.frames, record.probability, options.max_grasps)
    chosen = grasps.rows(best)
    for row, pose, values in zip(best, scene.link_poses(chosen), scene.values(chosen), strict=True):
        chance, holds, slips = (float(column[row]) for column in record)
        tried = holds + slips >= _DISTINCT
        known = tried or len(index) >= _FEWEST_OUTCOMES
        backed = holds > slips if tried else known and votes[row] > 0.5
        source = RECALLED if row < recalled or holds >= _DISTINCT else SAMPLED if known else GUESS
        openings = (
            float(grasps.features[row, FEATURES.index("gap")]),
            float(grasps.pre_opening[row]),
        )
        proposals.append(
            Proposal(
                str(uuid.uuid4()),
                pose,
                *openings,
                chance,
                bool(backed and chance > 0.5),
                source,
                values,
            )
        )
    label = index.outcomes.labels[matches[0].rows[-1]] if matches else ""
    return Proposals(proposals, scene, bool(matches), label)


def _shortlist(index: ShapeIndex, grasps: Grasps) -> Grasps:
    """The best by shape, and a spread of the rest, one of which a part's record may favour."""
    odds = index.vote.by_weights(grasps.features)
    order = np.argsort(-odds, kind="stable")
    order = order[np.maximum(odds, prior.terms(grasps.features) @ prior.WEIGHTS)[order] > _HOPELESS]
    rest = order[_BEST:]
    return grasps.rows(np.append(order[:_BEST], rest[:: len(rest) // _OTHERS + 1]))


def _carry(index: ShapeIndex, matches: list[Match]) -> CarriedTries | None:
    if not matches:
        return None
    outcomes, parts = index.outcomes, []
    for rows, fits in matches:
        frames = fits.carry(index.schema.tip_frames(outcomes.values[rows])).reshape(-1, 4, 3)
        parts.append((np.tile(rows, len(fits.shares)), np.repeat(fits.shares, len(rows)), frames))
    places, shares, frames = map(np.concatenate, zip(*parts, strict=True))
    kept = np.flatnonzero(places >= np.sort(places)[-_MOST_PLACES:][0])
    newest_first, tries = np.unique(-places[kept], return_inverse=True)
    tried = outcomes.rows(-newest_first)
    moments = np.cumsum(np.diff(tried.time, prepend=tried.time[0]) != 0)
    odds = index.vote.by_weights(features := features_of(tried)) - _lever_odds(index, features)
    return CarriedTries(-newest_first, tried.held, moments, odds, frames[kept], tries, shares[kept])


def _recall(index: ShapeIndex, scene: Scene, carried: CarriedTries) -> Grasps:
    """The newest grasps that held, centred on the new cloud, if nothing is in their way."""
    places = np.flatnonzero(carried.held[carried.tries])
    places = places[_best_distinct(carried.frames[places], -carried.tries[places], _MOST_RECALLED)]
    widths = index.outcomes.values[carried.rows[carried.tries[places]], index.schema.opening_column]
    return scene.grasps(scene.centred(carried.frames[places], widths), widths).free()


def _judge(
    index: ShapeIndex, scene: Scene, grasps: Grasps, carried: CarriedTries | None
) -> tuple[Record, Floats]:
    """The probability, in three stages: shape, the part's hidden mass, and each grasp's record."""
    odds, votes = index.vote.log_odds(grasps.features)
    proven = 1 - _UNPROVEN * _FEWEST_OUTCOMES / (_FEWEST_OUTCOMES + len(index))
    if carried is None:
        return Record(proven * np.minimum(expit(odds), _SUREST), *np.zeros((2, len(odds)))), votes
    odds -= _lever_odds(index, grasps.features)
    hidden = HiddenMass(carried, scene.solid, index.vote.weights[prior.LEVER])
    chances = min(proven, _UNTRIED) * hidden.chances(grasps.frames, odds).clip(1e-3, _SUREST)
    return with_own_record(carried.newest(hidden.current), grasps.frames, chances), votes


def _lever_odds(index: ShapeIndex, features: Floats) -> Floats:
    shape = Shape(*features.T)
    return np.asarray(index.vote.weights[prior.LEVER] * prior.lever_term(shape.lever, shape.bulk))


def _best_distinct(frames: Floats, scores: Floats | Ints, most: int) -> Ints:
    """Rows by falling score, leaving out any that is much like one before it."""
    kept: list[int] = []
    for row in np.argsort(-scores, kind="stable").tolist():
        if all(closeness(frames[other], frames[row]) < _DISTINCT for other in kept):
            kept.append(row)
            if len(kept) == most:
                break
    return np.array(kept, dtype=int)


def warm_up(schema: Schema) -> None:
    """Compile every loop, on a ball that is met twice."""
    ball = np.random.default_rng(0).normal(size=(600, 3))
    ball *= schema.jaws().max_opening / 4 / np.linalg.norm(ball, axis=1, keepdims=True)
    index, options = ShapeIndex(Outcomes.of(schema, np.empty(0), ())), ProposeOptions()
    for _ in range(2):
        found = propose(index, ball, options)
        for one in found.grasps[:1]:
            index.add(Outcomes.of(schema, one.values[None], True, views=[found.scene.view]))
