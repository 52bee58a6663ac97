"""Finds the stored object with the most similar features, and ranks its successful grasps."""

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
    """The options of a request for stored grasps, which are validated on construction.

    They give the object's pose, how many grasps to return, and which grasps are allowed.
    `GraspMemory.recall` describes each field.
    """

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
    """Validate a request's limit on the direction from which the gripper may approach.

    Args:
        direction: The preferred approach as x, y and z, or empty for no preference.
        max_angle: The largest allowed angle from that direction, in radians.

    Raises:
        InputError: The direction is not empty or three finite numbers, or the angle is not from 0
            to pi.
    """
    if len(direction) not in (0, 3) or not math.hypot(*direction) < 1e9:
        raise InputError(f"The approach direction is {list(direction)}; give finite x, y and z.")
    if not 0 <= max_angle <= 3.15:
        raise InputError(f"The approach angle is {max_angle}; it must be from 0 to pi radians.")


class RecalledGrasp(NamedTuple):
    """A stored grasp that has succeeded before, with its pose on the queried object.

    Attributes:
        id: The id of a stored attempt in which this grasp succeeded.
        grasp: The grasp in the object's frame. Record this after attempting it.
        pose: The gripper's x, y, z in metres and qx, qy, qz, qw, in the frame in which the request
            gave the object's pose.
        hold_probability: The predicted success probability, as `predict_hold` would give it.
        uncertainty: The standard deviation of that probability.
        optimistic: The probability plus an exploration bonus.
        holds: How often the grasp succeeded on this object or, if it was never attempted on this
            object, on the similar object that it comes from.
        slips: How often the grasp failed, counted in the same way.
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
    """The stored grasps that were found for an object, and how similar the nearest stored one is.

    Only stored objects with at least one successful grasp are compared.

    Attributes:
        grasps: The grasps, best first. There may be none.
        familiar: Whether `distance` is within `limit`.
        distance: The feature distance to the nearest stored object, in standard deviations.
        limit: The largest distance at which an object counts as familiar.
        blame: For an unfamiliar object, the feature that differs most. Otherwise empty.
        object_label: The nearest stored object's label, if it has one.
    """

    grasps: list[RecalledGrasp]
    familiar: bool
    distance: float
    limit: float
    blame: str = ""
    object_label: str = ""

    def __bool__(self) -> bool:
        """Return whether any grasp was found."""
        return bool(self.grasps)


def recall(
    index: FeatureIndex, object_features: Mapping[str, float], options: RecallOptions
) -> RecallResult:
    """Return the stored grasps that are most likely to succeed on an object, without duplicates.

    Grasps come from the stored object with the most similar features. Less similar objects are then
    searched in turn, until some grasp has a success probability above 0.5.

    Args:
        index: The store's attempts.
        object_features: The queried object's features, by name.
        options: The object's pose, and which and how many grasps to return.
    """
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
    """Sort n stored objects by their feature distance from a queried object.

    Args:
        objects: The stored objects' `StoredObject` records.
        centres: Their features, scaled so that a distance of 1 is the matching tolerance. The shape
            is (n, d).
        view: The queried object's features on the same scale, with shape (d,).
        spread: Each feature's standard deviation, on the same scale.

    Returns:
        The indices that sort the objects, nearest first; the sorted distances, in standard
        deviations; and, in the same order, whether each object matches as well as the nearest.
    """
    distances = np.array([distance_beyond_noise(view, centre, spread) for centre in centres])
    apart = np.array([tolerances_apart(view, centre) for centre in centres])
    order = np.argsort(distances + 1e-9 * apart)
    nearest, least = objects[order[0]], apart[order[0]]
    other = np.array([is_look_alike(objects[one], apart[one], nearest, least) for one in order])
    return order, distances[order], (apart[order] <= max(least, 1.0)) & ~other


class _Candidate(NamedTuple):
    """A stored grasp that is being considered for the queried object.

    A symmetric object gives a grasp several equivalent poses. Each array has a row for each of
    those poses that the request allows.

    Attributes:
        number: The grasp's index in the `History`.
        values: The object features and the grasp, in the store's column order.
        coordinates: The same values, scaled so that a distance of 1 is the matching tolerance.
        poses: The gripper's poses, in the frame in which the request gave the object's pose.
        prediction: The grasp's `Prediction` record, or None until it has been scored.
    """

    number: int
    values: Floats
    coordinates: Floats
    poses: Floats
    prediction: Struct = None


class _Search:
    """Finds, filters and ranks the stored grasps for one recall request."""

    def __init__(self, index: FeatureIndex, features: Floats, options: RecallOptions) -> None:
        self._index, self._features, self._options = index, features, options
        self._outcomes, self._arrays = index.outcomes, index.history.arrays
        self._turns = checked_symmetries(options.symmetries if index.schema.has_pose else ())
        ids = np.frombuffer(b"".join(map(id_bytes, options.exclude_ids)), dtype=ID)
        rows = index.rows_of(ids) if len(ids) else np.empty(0, dtype=int)
        self._excluded = self._arrays.attempts["grasp"][rows]
        self._excluded_coordinates = index.space.coordinates(self._on_object(rows))

    def candidates(self, objects: Ints) -> list[_Candidate]:
        """Return the most promising grasps of some stored objects, scored on the queried object.

        `objects` are indices in the `History`. Their grasps that have ever succeeded, and that the
        request allows, are shortlisted by recent success rate.
        """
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
        """Return up to `max_grasps` grasps from the candidates, by falling success probability.

        A grasp is left out as a duplicate if its pose, opening and features are nearly the same as
        those of a better one.
        """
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
        """Return a candidate for each of some stored grasps that the request allows.

        `numbers` are the grasps' indices in the `History`. A grasp is dropped if it matches one
        that the request excludes. Of its symmetric poses, only those within the requested approach
        angle are kept, and it is dropped if there are none.
        """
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
        """Return stored attempts' features, opening and pose, as if made on the queried object.

        `rows` are the attempts' indices. Their object features are replaced by the queried
        object's. A grasp feature that an older attempt lacks is set to that feature's average. An
        unknown opening stays NaN, since a guessed opening would be sent to the gripper.
        """
        values, averages = self._outcomes.values[rows], self._index.space.averages
        features = values[:, : len(averages)]
        features[:] = np.where(np.isnan(features), averages, features)
        values[:, : len(self._features)] = self._features
        return values

    def _recalled(self, candidate: _Candidate, copy: int) -> RecalledGrasp:
        """Convert a scored candidate to a `RecalledGrasp`, at one of its symmetric poses.

        `copy` is the row of that pose in the candidate's arrays.
        """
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
    """Return whether any grasp in `ones` is a duplicate of any grasp in `others`.

    Each row has one grasp's features, scaled so that a distance of 1 is the matching tolerance.
    Duplicates are at most that far apart.
    """
    for one in ones:
        for other in others:
            if tolerances_apart(one, other, 1.0) <= 1:
                return True
    return False
