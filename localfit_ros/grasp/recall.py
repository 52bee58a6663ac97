"""Recall: the most similar object first, and then its grasps by how likely they are to hold."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.errors import InputError
from localfit_ros.grasp.experience import Experience
from localfit_ros.grasp.outcomes import ID, Outcomes, id_bytes, id_texts
from localfit_ros.grasp.poses import approach_angles, compose
from localfit_ros.grasp.schema import NO_POSE, Grasp, checked_pose
from localfit_ros.grasp.space import coordinates
from localfit_ros.learn.rotations import check_quaternions

MAX_SYMMETRIES = 360

_MOST_TRIES = 2000  # Of one object, symmetric copies included. The newest are used.
_RECENCY = 0.8  # What a try is worth beside the next try of the same grasp.
# Grasps nearer than this are one grasp: metres, radians, and standard deviations of a feature.
_SAME_SHIFT, _SAME_TURN, _SAME_FEATURE = 0.005, 0.1, 0.1


@dataclass(frozen=True)
class Wish:
    """What a planner wants of recall. The fields are those of the RecallGrasp request."""

    object_pose: Sequence[float] = NO_POSE
    max_grasps: int = 1
    exclude_ids: Sequence[str] = ()
    symmetries: Sequence[Sequence[float]] = ()
    approach_direction: Sequence[float] = (0.0, 0.0, 0.0)
    max_approach_angle: float = math.pi / 2
    allow_unfamiliar: bool = False

    def __post_init__(self) -> None:
        check_quaternions(
            np.array([checked_pose(self.object_pose, "object pose")[3:]]), "the object"
        )
        check_quaternions(np.array(self.symmetries, dtype=float).reshape(-1, 4), "symmetry")
        if len(self.symmetries) > MAX_SYMMETRIES:
            raise InputError(f"There are more than {MAX_SYMMETRIES} symmetries.")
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
    holds: int
    slips: int

    @property
    def cost(self) -> float:
        """Lower is better."""
        return -math.log(self.hold_probability)


@dataclass(frozen=True)
class Recollection:
    """The best grasps, if any, and what they rest on."""

    familiar: bool
    distance: float
    limit: float
    blame: str = ""
    object_label: str = ""
    grasps: list[RecalledGrasp] = field(default_factory=list)


def recall(
    experience: Experience, object_features: Mapping[str, float], wish: Wish
) -> Recollection:
    """The best distinct grasps that held on the object most like this one."""
    schema, space, limit = experience.schema, experience.space, experience.object_limit
    blank = Grasp(features=dict.fromkeys(schema.grasp_features, 0.0))
    asked = schema.values(object_features, [blank])
    excluded = np.frombuffer(b"".join(map(id_bytes, wish.exclude_ids)), dtype=ID)
    point = space.points(asked)[0, : space.object_width]
    if (nearest := experience.nearest_hold(point)) is None:
        return Recollection(False, math.inf, limit)

    distance, row = nearest
    outcomes, objects = experience.outcomes, experience.index.points[:, : space.object_width]
    label = outcomes.labels[row]
    familiar = distance <= limit
    blame = "" if familiar else space.blame(point - objects[row])
    found = Recollection(familiar, distance, limit, blame, label)
    if familiar or wish.allow_unfamiliar:
        same = space.same_object(objects, objects[row])
        if label:
            same = (outcomes.labels == label) | (same & (outcomes.labels == ""))
        # If this object has only slipped so far, that counts against the grasps it borrows.
        like_this = space.same_object(objects, point)
        rows = np.flatnonzero(same if like_this[row] else same | like_this)
        rows = rows[np.argsort(outcomes.time[rows], kind="stable")]
        recent = rows[-max(1, _MOST_TRIES // (1 + len(wish.symmetries))) :]
        older = rows[: len(rows) - len(recent)]
        # However old, the nearest hold is on offer, and an excluded grasp bars its copies.
        kept = older[(older == row) | np.isin(outcomes.ids[older], excluded)]
        tries = outcomes.rows(np.concatenate([kept, recent]))
        tries.values[:, : space.object_width] = asked[0, : space.object_width]
        found.grasps.extend(_best(experience, tries, np.isin(tries.ids, excluded), wish))
    return found


def _best(
    experience: Experience, tries: Outcomes, barred: Flags, wish: Wish
) -> list[RecalledGrasp]:
    """Rank one object's held grasps, given its tries from oldest to newest."""
    schema = experience.schema
    copies, origin = _symmetric_copies(tries, wish.symmetries)
    # Each copy against each try: a slip counts against all of that grasp's symmetric twins.
    steps = _in_steps(experience, copies)
    near = cdist(steps, steps) <= 1
    repeats = near.reshape(len(copies), -1, len(tries)).any(axis=1)

    own = copies[:, -7:] if schema.has_pose else np.tile(NO_POSE, (len(copies), 1))
    poses = compose(np.array(wish.object_pose, dtype=float), own)
    offered = tries.held[origin] & ~repeats[:, barred].any(axis=1)
    if any(wish.approach_direction):
        angles = approach_angles(poses, schema.approach_axis, np.array(wish.approach_direction))
        offered &= angles <= wish.max_approach_angle

    prior = np.zeros(len(tries))
    prior[tries.held] = [vote.probability for vote in experience.predict(tries.values[tries.held])]
    later_tries = np.cumsum(repeats[:, ::-1], axis=1)[:, ::-1] - repeats
    weights = repeats * _RECENCY**later_tries
    probability = (weights @ tries.held + prior[origin]) / (weights.sum(axis=1) + 1)

    best: list[RecalledGrasp] = []
    ids = id_texts(tries.ids[origin])
    while offered.any() and len(best) < wish.max_grasps:
        pick = int(np.where(offered, probability, -1).argmax())
        offered &= ~near[pick]
        holds = int((repeats[pick] & tries.held).sum())
        record = float(probability[pick]), holds, int(repeats[pick].sum()) - holds
        row = np.where(np.isnan(copies[pick]), _averages(experience), copies[pick])
        best.append(RecalledGrasp(ids[pick], schema.grasp(row), poses[pick].tolist(), *record))
    return best


def _symmetric_copies(
    tries: Outcomes, symmetries: Sequence[Sequence[float]]
) -> tuple[Floats, Ints]:
    """The tries' values, then the same turned by each symmetry; and the try behind each row."""
    copies = [tries.values]
    for turn in symmetries if tries.schema.has_pose else ():
        turned = compose(np.array([0.0, 0.0, 0.0, *turn]), tries.values[:, -7:])
        copies.append(np.hstack([tries.values[:, :-7], turned]))
    return np.vstack(copies), np.tile(np.arange(len(tries)), len(copies))


def _in_steps(experience: Experience, values: Floats) -> Floats:
    """Coordinates in which two grasps are the same if they are at most 1 apart."""
    space, schema = experience.space, experience.schema
    step = _SAME_FEATURE * space.spread
    step[schema.opening_column] = _SAME_SHIFT
    for block, size in zip(space.pose_blocks(), (_SAME_SHIFT, _SAME_TURN), strict=False):
        step[block] = size
    return np.nan_to_num((coordinates(schema, values) - space.centre) / step)


def _averages(experience: Experience) -> Floats:
    """What stands in for a feature that was added after a grasp was stored.

    An unknown opening stays unknown, since a gripper would act on it.
    """
    schema = experience.schema
    averages = np.zeros(len(schema.columns))
    averages[: schema.opening_column] = experience.space.centre[: schema.opening_column]
    return averages
