"""Proposes ranked grasps for one object's point cloud."""

import math
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from localfit_ros.arrays import Floats, Ints
from localfit_ros.errors import InputError
from localfit_ros.grasp.query import constants as tuned
from localfit_ros.grasp.query.recall import LEVEL, check_approach
from localfit_ros.grasp.shapes import prior
from localfit_ros.grasp.shapes.candidates import DOWN, sample_grasps
from localfit_ros.grasp.shapes.features import FEATURES
from localfit_ros.grasp.shapes.index import ShapeIndex
from localfit_ros.grasp.shapes.known_part import PlacedAttempts, closeness
from localfit_ros.grasp.shapes.scene import Grasps, Scene

RECALLED, SAMPLED, GUESS = "recalled", "sampled", "guess"
DEFAULT_GRASPS, MAX_GRASPS = 10, 200

_FEWEST_OUTCOMES = 10  # With fewer in the store, a grasp that is new to its part is a guess.
_DOUBTFUL = 0.3  # A best grasp with a lower hold probability gets a warning.


@dataclass(frozen=True)
class ProposeOptions:
    """The options of a request for grasps on a point cloud, which are validated on construction.

    They give the object's surroundings, the allowed approach directions and how many grasps to
    return. `GraspMemory.propose` describes each field.
    """

    support_plane: Sequence[float] | None = None
    obstacles: Floats | tuple[()] = ()
    approach_direction: Sequence[float] = ()
    max_approach_angle: float = LEVEL
    max_grasps: int = DEFAULT_GRASPS

    def __post_init__(self) -> None:
        check_approach(self.approach_direction, self.max_approach_angle)
        if not 1 <= self.max_grasps <= MAX_GRASPS:
            raise InputError(f"max_grasps is {self.max_grasps}; it must be 1 to {MAX_GRASPS}.")


class Proposal(NamedTuple):
    """A collision-free grasp that is proposed for the object in a point cloud.

    Attributes:
        id: The UUID by which `GraspMemory.record` finds this proposal, even after a restart.
        pose: The gripper link's x, y, z in metres and qx, qy, qz, qw, in the cloud's frame, with
            shape (7,).
        opening: The object's width between the fingers, in metres.
        pre_opening: How wide to open the fingers for the approach, in metres.
        hold_probability: The predicted success probability, from 0 to 1.
        holds: Whether stored attempts show that the grasp is likelier to succeed than to slip.
        source: "recalled" if the grasp has succeeded on this object, "sampled" if it is new to the
            object, or "guess" if the store has too few attempts to judge it.
        values: The features, opening and pose that the store saves if this grasp is recorded.
    """

    id: str
    pose: Floats
    opening: float
    pre_opening: float
    hold_probability: float
    holds: bool
    source: str
    values: Floats


class Proposals(list[Proposal]):
    """A list of proposed grasps, best first. If it is empty, `remark` says why.

    Attributes:
        scene: The object's cleaned point cloud, its estimated shape and the obstacles near it.
        known: Whether a stored point cloud matches, which means that this object has been attempted
            in this resting pose.
        label: The object label of the stored point cloud that matches best, if it has one.
    """

    def __init__(self, scene: Scene, placed: PlacedAttempts | None) -> None:
        self.scene, self.known, self.label = scene, bool(placed), placed.label if placed else ""

    def remark(self) -> str:
        """Return a warning for the user about these proposals, or an empty string.

        The warning says why no grasp was found, or that the best grasp is unlikely to succeed or is
        only a guess.
        """
        if not self and self.scene.solid.facade:
            return "No grasp was found: the object's top was not seen, so look from higher up."
        if not self:
            return (
                "No grasp was found: from every allowed direction the object is too wide or too "
                "low for the hand, or something is in the way."
            )
        if (probability := self[0].hold_probability) < _DOUBTFUL:
            return f"No grasp is likely to hold: the best has a probability of {probability:.2f}."
        guess = f"This is a guess from shape alone, until {_FEWEST_OUTCOMES} outcomes are recorded."
        return guess if self[0].source == GUESS else ""


def propose(index: ShapeIndex, points: Floats, options: ProposeOptions) -> Proposals:
    """Return collision-free grasps for an object's point cloud, ranked by success probability.

    The candidates are newly sampled grasps, and grasps that have succeeded on the same object.

    Args:
        index: The store's attempts.
        points: The object's points in metres, with shape (n, 3).
        options: The object's surroundings, and which and how many grasps to return.
    """
    scene = Scene(index.schema, points, options.support_plane, options.obstacles)
    placed = index.match(scene)

    direction, angle = options.approach_direction, options.max_approach_angle
    axis = scene.cloud.frame.axes @ direction / math.hypot(*direction) if any(direction) else DOWN
    grasps, recalled = _sampled(index, scene, axis, angle), 0
    if placed:
        own = _recalled(index, scene, placed)
        own = own.rows(own.frames[:, 2] @ axis >= math.cos(angle) - 1e-6)
        grasps, recalled = Grasps.joined(own, grasps), len(own.frames)

    probabilities, attempted, has_held = index.score(scene, grasps.frames, grasps.features, placed)
    best = _best_distinct(grasps.frames, probabilities, options.max_grasps)
    chosen, proposals = grasps.rows(best), Proposals(scene, placed)
    for row, pose, values in zip(best, scene.link_poses(chosen), scene.values(chosen), strict=True):
        judged = attempted[row] or len(index) >= _FEWEST_OUTCOMES
        source = RECALLED if row < recalled or has_held[row] else SAMPLED if judged else GUESS
        openings = (
            float(grasps.features[row, FEATURES.index("gap")]),
            float(grasps.pre_opening[row]),
        )
        verdict = float(probabilities[row]), bool(judged and probabilities[row] > tuned.MOSTLY)
        proposals.append(Proposal(str(uuid.uuid4()), pose, *openings, *verdict, source, values))
    return proposals


def _sampled(index: ShapeIndex, scene: Scene, axis: Floats, angle: float) -> Grasps:
    """Sample collision-free grasps on an object, and return a shortlist of them for full scoring.

    The shortlist has the grasps that score best on geometry alone, and a selection of the rest,
    because earlier attempts on the object may show one of those to be better. Each grasp approaches
    within `angle` radians of the unit vector `axis`.
    """
    grasps = scene.grasps(*sample_grasps(scene.solid, scene.jaws, axis, angle)).free()
    terms = prior.terms(grasps.features)
    order = np.argsort(-(odds := terms @ index.weights), kind="stable")
    order = order[expit(np.maximum(odds, terms @ prior.WEIGHTS))[order] > tuned.HOPELESS]
    best, others = np.split(order, [tuned.SHORTLIST])
    return grasps.rows(np.append(best, others[:: len(others) // tuned.SHORTLIST + 1]))


def _recalled(index: ShapeIndex, scene: Scene, placed: PlacedAttempts) -> Grasps:
    """Return the latest grasps that succeeded on an object, adapted to its new point cloud.

    `placed` has the object's earlier attempts, transformed onto that cloud. Each grasp is centred
    on the object again, and duplicates and grasps that would now collide are dropped.
    """
    rows = placed.rows[placed.owners]
    places = np.flatnonzero(index.outcomes.held[rows])
    places = places[_best_distinct(placed.frames[places], rows[places], tuned.MOST_RECALLED)]
    widths = index.outcomes.values[rows[places], index.schema.opening_column]
    return scene.grasps(scene.centred(placed.frames[places], widths), widths).free()


def _best_distinct(frames: Floats, scores: Floats | Ints, most: int) -> Ints:
    """Return the indices of up to `most` grasps, highest score first, without near duplicates.

    This is non-maximum suppression: a grasp is dropped if its pose in `frames` is close to that of
    a better grasp that was kept.
    """
    kept, left = list[int](), np.argsort(-scores, kind="stable")
    while len(left) and len(kept) < most:
        kept.append(left[0])
        left = left[closeness(frames[left[:1]], frames[left])[0] < tuned.MOSTLY]
    return np.array(kept, dtype=int)
