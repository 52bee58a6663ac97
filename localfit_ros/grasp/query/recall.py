"""Recall: the most similar object first, and then its grasps by how likely they are to hold."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats, Ints, Struct
from localfit_ros.compiled import compiled
from localfit_ros.errors import InputError
from localfit_ros.grasp.outcomes import ID, id_bytes, id_texts
from localfit_ros.grasp.poses import (
    approach_angles,
    checked_symmetries,
    compose,
    with_symmetric_copies,
)
from localfit_ros.grasp.query.index import GraspIndex
from localfit_ros.grasp.query.space import distance_beyond_noise, steps_apart
from localfit_ros.grasp.query.vote.neighbourhood import is_look_alike
from localfit_ros.grasp.schema import NO_POSE, Grasp, checked_pose
from localfit_ros.learn.rotations import POSE_PART, QUATERNION, check_quaternions

_OBJECTS = 32  # The nearest are tried in turn.
_MOST_GRASPS = 256  # Of one object's that have held, the most recently tried.
_SPARE = 5  # Grasps that are put to the vote, beyond those asked for.
_GOOD = 0.5


@dataclass(frozen=True)
class RecallOptions:
    """What a planner wants of recall. The fields are those of the RecallGrasp request."""

    object_pose: Sequence[float] = NO_POSE
    max_grasps: int = 1
    exclude_ids: Sequence[str] = ()
    symmetries: Sequence[Sequence[float]] = ()
    approach_direction: Sequence[float] = (0.0, 0.0, 0.0)
    max_approach_angle: float = math.pi / 2
    allow_unfamiliar: bool = False

    def __post_init__(self) -> None:
        pose = checked_pose(self.object_pose, "object pose")
        check_quaternions(np.array([pose[QUATERNION]]), "the object")
        checked_symmetries(self.symmetries)
        if self.max_grasps < 1:
            raise InputError(f"max_grasps is {self.max_grasps}; it must be at least 1.")
        if not math.isfinite(math.hypot(*self.approach_direction)):
            raise InputError(f"approach_direction is {self.approach_direction}: not a direction.")
        if not 0 <= self.max_approach_angle <= 3.15:
            raise InputError(f"max_approach_angle is {self.max_approach_angle}; use 0 to pi rad.")


class RecalledGrasp(NamedTuple):
    """A grasp that has held. `pose` is in the frame that the object's pose was given in."""

    id: str
    grasp: Grasp
    pose: Sequence[float]
    hold_probability: float
    uncertainty: float
    optimistic: float
    holds: int
    slips: int

    @property
    def cost(self) -> float:
        """Lower is better."""
        return -math.log(self.hold_probability)


@dataclass(frozen=True)
class RecallResult:
    """The best grasps, if any, and what they rest on."""

    familiar: bool
    distance: float
    limit: float
    blame: str = ""
    object_label: str = ""
    grasps: list[RecalledGrasp] = field(default_factory=list)


def recall(
    index: GraspIndex, object_features: Mapping[str, float], options: RecallOptions
) -> RecallResult:
    """The best distinct grasps of the object most like this one, or of the next if none is good."""
    schema, space, limit = index.schema, index.space, index.object_limit
    blank = Grasp(features=dict.fromkeys(schema.grasp_features, 0.0))
    asked = schema.values(object_features, [blank])
    search = _Recall(index, asked[0, : space.object_width], options)
    view = space.steps(asked)[0, : space.object_width]
    if not len(objects := index.nearest_objects(view, _OBJECTS)):
        return RecallResult(False, math.inf, limit)

    arrays = index.history.arrays
    centres = arrays.object_steps[objects]
    distances = np.array([distance_beyond_noise(view, centre, space.spread) for centre in centres])
    apart = np.array([steps_apart(view, centre, math.inf) for centre in centres])
    order = np.lexsort((apart, distances))
    objects, distances, apart = objects[order], distances[order], apart[order]
    nearest, familiar = arrays.objects[objects[0]], bool(distances[0] <= limit)
    offset = space.points(view[None]) - space.points(arrays.object_steps[objects[:1]])
    blame = "" if familiar else space.blame(offset[0])
    label = index.history.labels[nearest["label"]]

    allowed = (distances <= limit) | options.allow_unfamiliar
    same = apart <= max(apart[0], 1.0)
    for place in np.flatnonzero(same)[1:]:
        same[place] = not is_look_alike(
            arrays.objects[objects[place]], apart[place], nearest, apart[0]
        )
    found: list[_Candidate] = []
    for group in (objects[allowed & same], *objects[allowed & ~same, None]):
        found += search.candidates(group)
        if any(candidate.vote["probability"] > _GOOD for candidate in found):
            break
    return RecallResult(familiar, float(distances[0]), limit, blame, label, search.best(found))


class _Candidate(NamedTuple):
    """A stored grasp on the asked object, and those of its symmetric copies that are wanted."""

    grasp: int
    vote: Struct
    values: Floats  # A row for each copy, as in the next two.
    steps: Floats
    poses: Floats


class _Recall:
    """Finds and ranks what one request allows."""

    def __init__(self, index: GraspIndex, features: Floats, options: RecallOptions) -> None:
        self._index, self._features, self._options = index, features, options
        self._outcomes, self._arrays = index.outcomes, index.history.arrays
        self._turns = checked_symmetries(options.symmetries if index.schema.has_pose else ())
        ids = np.frombuffer(b"".join(map(id_bytes, options.exclude_ids)), dtype=ID)
        excluded = index.rows_of(ids) if len(ids) else np.empty(0, dtype=int)
        self._excluded = self._arrays.tries["grasp"][excluded]
        self._excluded_steps = index.space.steps(self._on_object(excluded))

    def candidates(self, objects: Ints) -> list[_Candidate]:
        """The most promising of these objects' grasps, with their votes."""
        wanted = self._options.max_grasps + (_SPARE if len(self._turns) < _SPARE else 0)
        grasps = self._by_recent_rate(objects, _MOST_GRASPS + wanted)
        found: list[_Candidate] = []
        for start in range(0, len(grasps), wanted):
            found += self._allowed(grasps[start : start + wanted])
            if len(found) >= wanted:
                break
        values = np.array([candidate.values[0] for candidate in found])
        votes, _ = self._index.votes(values, self._turns)
        return [candidate._replace(vote=vote) for candidate, vote in zip(found, votes, strict=True)]

    def best(self, candidates: list[_Candidate]) -> list[RecalledGrasp]:
        """The likeliest to hold, with none the same as a better one."""
        best: list[RecalledGrasp] = []
        taken = self._excluded_steps[:0]
        for candidate in sorted(candidates, key=lambda one: -one.vote["probability"]):
            for copy, steps in enumerate(candidate.steps):
                if not _any_same(steps[None], taken):
                    best.append(self._recalled(candidate, copy))
                    taken = np.vstack([taken, steps])
                if len(best) == self._options.max_grasps:
                    return best
        return best

    def _by_recent_rate(self, objects: Ints, most: int) -> Ints:
        """Grasps that have held: the one in use, and then the others by their recent record."""
        lists = [self._index.history.held_grasps(one, most) for one in objects]
        numbers = np.concatenate([np.empty(0, dtype=int), *lists])
        numbers = numbers[~np.isin(numbers, self._excluded)] if len(self._excluded) else numbers
        grasps = self._arrays.grasps[numbers]
        rate = (grasps["recent_rate"] * grasps["recent_tries"] + 1) / (grasps["recent_tries"] + 2)
        rate[grasps["newest_hold"] == grasps["newest_hold"].max(initial=0)] = 1
        return np.asarray(numbers[np.argsort(-rate, kind="stable")])

    def _allowed(self, grasps: Ints) -> Iterator[_Candidate]:
        """Those that are not excluded, each with the copies that approach from the right side."""
        options, schema = self._options, self._index.schema
        values = with_symmetric_copies(
            self._on_object(self._arrays.grasps["example"][grasps]), self._turns
        )
        own = values[:, POSE_PART] if schema.has_pose else np.tile(NO_POSE, (len(values), 1))
        poses = compose(np.array(options.object_pose, dtype=float), own)
        steps, wanted = self._index.space.steps(values), np.ones(len(values), dtype=bool)
        if any(options.approach_direction):
            angles = approach_angles(
                poses, schema.approach_axis, np.array(options.approach_direction)
            )
            wanted = angles <= options.max_approach_angle
        for grasp, copies in zip(
            grasps, np.arange(len(values)).reshape(len(grasps), -1), strict=True
        ):
            if len(kept := copies[wanted[copies]]) and not _any_same(
                steps[copies], self._excluded_steps
            ):
                yield _Candidate(grasp, None, values[kept], steps[kept], poses[kept])

    def _on_object(self, rows: Ints) -> Floats:
        """Stored grasps, as they would be tried on the asked object.

        A feature that was added later is average. An unknown opening stays unknown, since a
        gripper would act on it.
        """
        values, averages = self._outcomes.values[rows], self._index.space.averages
        features = values[:, : len(averages)]
        features[:] = np.where(np.isnan(features), averages, features)
        values[:, : len(self._features)] = self._features
        return values

    def _recalled(self, candidate: _Candidate, copy: int) -> RecalledGrasp:
        vote, stored = candidate.vote, self._arrays.grasps[candidate.grasp]
        record = vote if vote["tries"] else stored  # Untried here: use the other object's.
        return RecalledGrasp(
            id=id_texts(self._outcomes.ids[[stored["example"]]])[0],
            grasp=self._index.schema.grasp(candidate.values[copy]),
            pose=candidate.poses[copy].tolist(),
            hold_probability=float(vote["probability"]),
            uncertainty=float(vote["uncertainty"]),
            optimistic=float(vote["optimistic"]),
            holds=int(record["holds"]),
            slips=int(record["tries"] - record["holds"]),
        )


@compiled
def _any_same(ones: Floats, others: Floats) -> bool:
    """Whether any row of one array of steps is within a step of any row of another."""
    for one in ones:
        for other in others:
            if steps_apart(one, other, 1.0) <= 1:
                return True
    return False
