"""Recall by features: finds the most similar stored object, and ranks the grasps that held it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints, Struct, Structs
from localfit_ros.compiled import compiled
from localfit_ros.errors import InputError
from localfit_ros.grasp.outcomes import ID, id_bytes, id_texts
from localfit_ros.grasp.poses import (
    approach_angles,
    checked_symmetries,
    compose,
    with_symmetric_copies,
)
from localfit_ros.grasp.query import constants as tuned
from localfit_ros.grasp.query.feature_index import FeatureIndex
from localfit_ros.grasp.query.history import held_grasps
from localfit_ros.grasp.query.matching import is_look_alike
from localfit_ros.grasp.query.space import distance_beyond_noise, tolerances_apart
from localfit_ros.grasp.schema import NO_POSE, Grasp, checked_pose
from localfit_ros.learn.rotations import POSE_PART, QUATERNION, check_quaternions

LEVEL = math.radians(90)  # From straight down: the default limit of an approach.


@dataclass(frozen=True)
class RecallOptions:
    """The checked arguments of `GraspMemory.recall`, which describes each of them."""

    object_pose: Sequence[float] = NO_POSE
    max_grasps: int = 1
    exclude_ids: Sequence[str] = ()
    symmetries: Sequence[Sequence[float]] = ()
    approach_direction: Sequence[float] = ()
    max_approach_angle: float = LEVEL
    allow_unfamiliar: bool = False

    def __post_init__(self) -> None:
        pose = checked_pose(self.object_pose, "object pose")
        check_quaternions(np.array([pose[QUATERNION]]), "the object")
        checked_symmetries(self.symmetries)
        check_approach(self.approach_direction, self.max_approach_angle)
        if self.max_grasps < 1:
            raise InputError(f"max_grasps is {self.max_grasps}; it must be at least 1.")


def check_approach(direction: Sequence[float], max_angle: float) -> None:
    """Raise an InputError unless a direction, which may be empty, and an angle describe a cone."""
    if len(direction) not in (0, 3) or not math.hypot(*direction) < 1e9:
        raise InputError(f"The approach direction is {list(direction)}; give finite x, y and z.")
    if not 0 <= max_angle <= 3.15:
        raise InputError(f"The approach angle is {max_angle}; it must be from 0 to pi radians.")


class RecalledGrasp(NamedTuple):
    """A stored grasp that has held, placed on the object that was asked about.

    Attributes:
        id: The id of a stored attempt in which it held.
        grasp: The grasp in the object's frame. Record this after attempting it.
        pose: Its x, y, z in metres and qx, qy, qz, qw, in the frame of the given object pose.
        hold_probability: The `probability` that `predict_hold` gives this grasp.
        uncertainty: The standard deviation of that probability.
        optimistic: The probability plus a bonus for exploring.
        holds: How often it held on this object or, if never attempted there, on the similar one.
        slips: How often it slipped.
    """

    id: str
    grasp: Grasp
    pose: Sequence[float]
    hold_probability: float
    uncertainty: float
    optimistic: float
    holds: int
    slips: int


class RecallResult(NamedTuple):
    """The recalled grasps, and how similar the nearest stored object is.

    Attributes:
        grasps: The grasps, best first. There may be none.
        familiar: Whether a stored object that has been held is within `limit`.
        distance: The distance to the nearest such object, in standard deviations.
        limit: The largest familiar distance.
        blame: For an unfamiliar object, the feature that differs most. Otherwise empty.
        object_label: The nearest object's label, if it has one.
    """

    grasps: list[RecalledGrasp]
    familiar: bool
    distance: float
    limit: float
    blame: str = ""
    object_label: str = ""


def recall(
    index: FeatureIndex, object_features: Mapping[str, float], options: RecallOptions
) -> RecallResult:
    """Return the best distinct grasps of the most similar object, or the next if none is good."""
    schema = index.schema
    space = index.space
    limit = index.object_limit
    arrays = index.history.arrays
    blank = Grasp(features=dict.fromkeys(schema.grasp_features, 0.0))
    asked = schema.values(object_features, [blank])
    search = _Search(index, asked[0, : space.object_width], options)
    view = space.coordinates(asked)[0, : space.object_width]
    if not len(objects := index.nearest_objects(view, tuned.MOST_RECALLED)):
        return RecallResult([], False, math.inf, limit)

    order, distances, same = _rank(
        arrays.objects[objects], arrays.object_coordinates[objects], view, space.spread
    )
    objects, allowed = objects[order], (distances <= limit) | options.allow_unfamiliar
    found: list[_Candidate] = []
    for group in (objects[allowed & same], *objects[allowed & ~same, None]):
        found += search.candidates(group)
        if any(candidate.prediction["probability"] > tuned.MOSTLY for candidate in found):
            break
    familiar, offset = bool(distances[0] <= limit), view - arrays.object_coordinates[objects[0]]
    blame = "" if familiar else space.blame(np.nan_to_num(offset) / space.spread[: len(view)])
    label = index.history.label_names[arrays.objects["label"][objects[0]]]
    return RecallResult(search.best(found), familiar, float(distances[0]), limit, blame, label)


@compiled
def _rank(
    objects: Structs, centres: Floats, view: Floats, spread: Floats
) -> tuple[Ints, Floats, Flags]:
    """Return some objects' order by distance, the distances, and which tie with the nearest."""
    distances = np.array([distance_beyond_noise(view, centre, spread) for centre in centres])
    apart = np.array([tolerances_apart(view, centre) for centre in centres])
    order = np.argsort(distances + 1e-9 * apart)
    nearest, least = objects[order[0]], apart[order[0]]
    other = np.array([is_look_alike(objects[one], apart[one], nearest, least) for one in order])
    return order, distances[order], (apart[order] <= max(least, 1.0)) & ~other


class _Candidate(NamedTuple):
    """A stored grasp on the asked object. The arrays have a row for each allowed symmetric copy."""

    number: int
    values: Floats
    coordinates: Floats
    poses: Floats
    prediction: Struct = None


class _Search:
    """Finds and ranks the grasps that one request allows."""

    def __init__(self, index: FeatureIndex, features: Floats, options: RecallOptions) -> None:
        self._index, self._features, self._options = index, features, options
        self._outcomes, self._arrays = index.outcomes, index.history.arrays
        self._turns = checked_symmetries(options.symmetries if index.schema.has_pose else ())
        ids = np.frombuffer(b"".join(map(id_bytes, options.exclude_ids)), dtype=ID)
        rows = index.rows_of(ids) if len(ids) else np.empty(0, dtype=int)
        self._excluded = self._arrays.attempts["grasp"][rows]
        self._excluded_coordinates = index.space.coordinates(self._on_object(rows))

    def candidates(self, objects: Ints) -> list[_Candidate]:
        """Score the most promising allowed grasps of some objects, going by their recent rates."""
        spare = tuned.LATEST_GRASPS - 1
        wanted = self._options.max_grasps + (spare if len(self._turns) < spare else 0)
        numbers = held_grasps(
            self._arrays.objects, self._arrays.grasps, objects, tuned.MOST_SEARCHED + wanted
        )
        numbers = numbers[~np.isin(numbers, self._excluded)] if len(self._excluded) else numbers
        grasps = self._arrays.grasps[numbers]
        rate = (grasps["recent_rate"] * grasps["recent_attempts"] + 1) / (
            grasps["recent_attempts"] + 2
        )
        numbers, found = numbers[np.argsort(-rate, kind="stable")], list[_Candidate]()
        while len(numbers) and len(found) < wanted:
            found, numbers = found + self._allowed(numbers[:wanted]), numbers[wanted:]
        if not found:
            return []
        results, _ = self._index.score(np.array([one.values[0] for one in found]), self._turns)
        return [one._replace(prediction=result) for one, result in zip(found, results, strict=True)]

    def best(self, candidates: list[_Candidate]) -> list[RecalledGrasp]:
        """Return the candidates that are likeliest to hold, with none the same as a better one."""
        best, taken = list[RecalledGrasp](), self._excluded_coordinates[:0]
        for candidate in sorted(candidates, key=lambda one: -one.prediction["probability"]):
            for copy, coordinates in enumerate(candidate.coordinates):
                if not _any_same(coordinates[None], taken):
                    best.append(self._recalled(candidate, copy))
                    taken = np.vstack([taken, coordinates])
                if len(best) == self._options.max_grasps:
                    return best
        return best

    def _allowed(self, numbers: Ints) -> list[_Candidate]:
        """Return the grasps that are not excluded, with the copies that approach as required."""
        options, schema = self._options, self._index.schema
        values = self._on_object(self._arrays.grasps["example"][numbers])
        values = with_symmetric_copies(values, self._turns)
        own = values[:, POSE_PART] if schema.has_pose else np.tile(NO_POSE, (len(values), 1))
        poses = compose(np.array(options.object_pose, dtype=float), own)
        coordinates, wanted = self._index.space.coordinates(values), np.ones(len(values), bool)
        if any(direction := options.approach_direction):
            angles = approach_angles(poses, schema.approach_axis, np.array(direction))
            wanted = angles <= options.max_approach_angle
        return [
            _Candidate(number, values[kept], coordinates[kept], poses[kept])
            for number, copies in zip(
                numbers, np.arange(len(values)).reshape(len(numbers), -1), strict=True
            )
            if len(kept := copies[wanted[copies]])
            and not _any_same(coordinates[copies], self._excluded_coordinates)
        ]

    def _on_object(self, rows: Ints) -> Floats:
        """Return stored attempts as they would be repeated on the asked object.

        A feature that was added to the store later gets its average. An unknown opening stays
        unknown, since a gripper would act on it.
        """
        values, averages = self._outcomes.values[rows], self._index.space.averages
        features = values[:, : len(averages)]
        features[:] = np.where(np.isnan(features), averages, features)
        values[:, : len(self._features)] = self._features
        return values

    def _recalled(self, candidate: _Candidate, copy: int) -> RecalledGrasp:
        """Convert one symmetric copy of a scored candidate to the record that a planner gets."""
        *scores, _, _, _, _, _, holds, attempts = candidate.prediction.tolist()
        stored = self._arrays.grasps[candidate.number]
        if not attempts:
            holds, attempts = int(stored["holds"]), int(stored["attempts"])
        (example,) = id_texts(self._outcomes.ids[[stored["example"]]])
        grasp = self._index.schema.grasp(candidate.values[copy])
        pose = candidate.poses[copy].tolist()
        return RecalledGrasp._make((example, grasp, pose, *scores, holds, attempts - holds))


@compiled
def _any_same(ones: Floats, others: Floats) -> bool:
    """Return whether any row of `ones` is within one tolerance of any row of `others`."""
    for one in ones:
        for other in others:
            if tolerances_apart(one, other, 1.0) <= 1:
                return True
    return False
