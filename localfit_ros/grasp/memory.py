"""Grasp memory as a planner uses it: propose or recall grasps, attempt one, and record it."""

import math
import time
import uuid
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError, LocalfitError
from localfit_ros.grasp.hand import find_hand, read_hand
from localfit_ros.grasp.outcomes import DAY, Outcomes, id_bytes
from localfit_ros.grasp.poses import checked_symmetries
from localfit_ros.grasp.query.drift import Drift
from localfit_ros.grasp.query.feature_index import FeatureIndex, HoldPrediction
from localfit_ros.grasp.query.index import GraspIndex
from localfit_ros.grasp.query.recall import (
    LEVEL,
    RecalledGrasp,
    RecallOptions,
    RecallResult,
    recall,
)
from localfit_ros.grasp.schema import CLOUDS_ONLY, NO_HAND, NO_POSE, Grasp, Schema
from localfit_ros.grasp.shapes.index import ShapeIndex
from localfit_ros.grasp.shapes.propose import (
    DEFAULT_GRASPS,
    Proposal,
    Proposals,
    ProposeOptions,
    propose,
)
from localfit_ros.grasp.store import GraspStore
from localfit_ros.grasp.store.proposals import PROPOSALS_KEPT, RecentProposals
from localfit_ros.named import LARGEST_VALUE, name_list

_QUICK_TO_BUILD = 500  # Attempts. A larger store's index is rebuilt in the background.
_REPORTING_DELAY = 60.0  # Seconds. A stamp this close to the host's clock was read from that clock.


class Recorded(NamedTuple):
    """The id of a stored attempt, and whether an earlier call had already stored it."""

    id: str
    duplicate: bool


class GraspMemory(AbstractContextManager["GraspMemory"]):
    """Predicts which grasps will succeed, from a growing SQLite file of earlier attempts.

    If the file (the store) was created with a gripper description (`hand`), pass point clouds to
    `propose`. Otherwise pass named features of each object to `recall` and `predict_hold`. Use an
    instance from one thread, and close it or use it in a `with` statement.

    Attributes:
        store: The open SQLite file.
        index: The stored attempts, loaded into memory for searching and scoring.
    """

    index: GraspIndex

    def __init__(
        self,
        path: str | Path,
        schema: Schema | None = None,
        *,
        hand: str | Path | None = None,
        object_features: Sequence[str] = (),
        claim: bool = False,
    ) -> None:
        """Open a store, which is an SQLite file of grasp attempts, or create one.

        A missing store is created only if `hand`, `object_features` or `schema` is given.

        Args:
            path: The store's file, such as "grasps.db".
            schema: A full description of a new store. An existing store keeps its own.
            hand: The gripper of a store that takes point clouds: "franka_hand", "robotiq_2f85" or
                the path of a YAML file.
            object_features: The names of the numbers that describe an object in a new store, such
                as ["length", "width", "height"].
            claim: Whether to lock the file, so that no other ROS node can serve it. Opening then
                fails if a node is serving it already.

        Raises:
            FileError: If the store or the gripper's file is missing or damaged.
            InputError: If the store has attempts that were made with another gripper than `hand`.
        """
        described = read_hand(find_hand(hand)) if hand else {}
        if not isinstance(schema, Schema | None):
            raise InputError(f"The schema is {schema!r}. Give a gripper by keyword, as hand=...")
        if features := name_list(object_features):
            if hand or schema:
                raise InputError("Give object_features only for a store with no hand or schema.")
            schema = Schema(features)
        self._claim, self._worker = claim, ThreadPoolExecutor(1, "grasp-index")
        self._stamps = math.nan, math.nan  # The last stamp as it was given, and as it was stored.
        self._rebuild: Future[tuple[GraspIndex, int]] | None = None
        self.store = self._open(
            Path(path), (schema or Schema()).with_hand(described) if hand else schema, described
        )
        self._proposed = RecentProposals(self.store.path)

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the store's file. Everything that was recorded is already on disk."""
        self._worker.shutdown()
        self.store.close()

    def propose(
        self,
        points: ArrayLike,
        *,
        support_height: float | None = None,
        support_plane: Sequence[float] | None = None,
        obstacles: ArrayLike = (),
        approach_direction: Sequence[float] = (),
        max_approach_angle: float = LEVEL,
        max_grasps: int = DEFAULT_GRASPS,
        recordable: bool = True,
    ) -> Proposals:
        """Return collision-free grasps for an object's point cloud, likeliest to succeed first.

        Args:
            points: The object's segmented point cloud, in metres, with shape (n, 3).
            support_height: The z of the table in metres, for a cloud whose z axis points up. With
                neither this nor `support_plane`, the table is at the cloud's lowest points.
            support_plane: The table in any frame, as a, b, c, d in a x + b y + c z + d = 0, with
                (a, b, c) pointing up.
            obstacles: Points to keep clear of, in the cloud's frame, with shape (m, 3).
            approach_direction: The x, y, z along which to approach. The default is straight down.
            max_approach_angle: How far an approach may differ from that direction, in radians.
            max_grasps: The most grasps to return, from 1 to 200.
            recordable: Whether to keep the grasps in a file beside the store, as `record` needs.

        Returns:
            A list of grasps. If it is empty, its `remark()` says why.

        Raises:
            InputError: If the store has no gripper description (`hand`), or an argument cannot be
                used.
        """
        if not isinstance(self.index, ShapeIndex):
            raise InputError(NO_HAND)
        if support_height is not None:
            if support_plane is not None:
                raise InputError("Give either support_height or support_plane, and not both.")
            support_plane = 0.0, 0.0, 1.0, -support_height
        cone = approach_direction, max_approach_angle
        options = ProposeOptions(support_plane, _cloud(obstacles, "obstacles"), *cone, max_grasps)
        found = propose(self.index, _cloud(points, "points"), options)
        if recordable:
            values = {id_bytes(one.id): one.values for one in found}
            self._proposed.add(self.index.schema, values, found.scene.view)
        return found

    def recall(
        self,
        object_features: Mapping[str, float],
        *,
        object_pose: Sequence[float] = NO_POSE,
        max_grasps: int = 1,
        exclude_ids: Sequence[str] = (),
        symmetries: Sequence[Sequence[float]] = (),
        approach_direction: Sequence[float] = (),
        max_approach_angle: float = LEVEL,
        allow_unfamiliar: bool = False,
    ) -> RecallResult:
        """Return the grasps that held on the most similar stored object, the likeliest first.

        Args:
            object_features: A value for each of the store's object features, with sizes in metres.
            object_pose: The object's x, y, z in metres and qx, qy, qz, qw. Each grasp's `pose` is
                returned in the same frame.
            max_grasps: The most distinct grasps to return.
            exclude_ids: The ids of grasps to leave out, along with their near copies.
            symmetries: The rotations that leave the object as it is, as quaternions, shape (s, 4).
            approach_direction: The x, y, z along which to approach, in the frame of `object_pose`.
                The default allows every direction.
            max_approach_angle: How far an approach may differ from that direction, in radians.
            allow_unfamiliar: Whether to return grasps even if no stored object is like this one.

        Raises:
            InputError: If the store has a hand, or an argument cannot be used.
        """
        cone = approach_direction, max_approach_angle
        options = RecallOptions(
            object_pose, max_grasps, name_list(exclude_ids), symmetries, *cone, allow_unfamiliar
        )
        return recall(self.feature_index(), object_features, options)

    def predict_hold(
        self,
        object_features: Mapping[str, float],
        candidates: Sequence[Grasp | RecalledGrasp],
        symmetries: Sequence[Sequence[float]] = (),
    ) -> list[HoldPrediction]:
        """Return a prediction for each candidate grasp of one object, in the same order.

        Args:
            object_features: A value for each of the store's object features, with sizes in metres.
            candidates: A list of grasps in the object's frame, which may come from `recall`.
            symmetries: The rotations that leave the object as it is, as quaternions, shape (s, 4).

        Raises:
            InputError: If the store has a hand, or an argument cannot be used.
        """
        values = self.index.schema.values(object_features, [_grasp_of(one) for one in candidates])
        return self.feature_index().predict(values, checked_symmetries(symmetries, len(values)))

    def record(
        self,
        grasp: Proposal | str | Grasp | RecalledGrasp,
        held: bool,
        object_features: Mapping[str, float] | None = None,
        *,
        label: str = "",
        stamp: float | datetime | None = None,
        request_key: str | uuid.UUID = "",
    ) -> Recorded:
        """Store a grasp attempt's outcome on disk, and use it in all later predictions.

        Args:
            grasp: A grasp from `propose`, or its id. A store that takes named features instead of
                point clouds needs a `Grasp`, or a grasp from `recall`.
            held: Whether the grasp held. A failure to plan a motion is not an attempt.
            object_features: The object's features, which go with a `Grasp`.
            label: A name for the object, which reports and drift warnings use.
            stamp: The time of the attempt, as a datetime or in seconds since 1970. The default is
                now.
            request_key: A name for this attempt, so that a repeated call stores it only once. A
                proposal is stored only once anyway, unless each attempt of it has its own key.

        Raises:
            InputError: If an argument cannot be used, or the attempt is stored already with a
                different outcome.
            FileError: If the store cannot be written.
        """
        if held not in (True, False):
            raise InputError(f"held is {held!r}; it must be True or False.")
        self.refresh()
        schema, key = self.index.schema, str(request_key or "")
        object_features = {} if object_features is None else object_features
        keyed = self.store.id_for(key) if key else b""
        if isinstance(grasp, Grasp | RecalledGrasp):
            one, view = keyed or uuid.uuid4().bytes, b""
            values = schema.values(object_features, [_grasp_of(grasp)])
        elif isinstance(grasp, Proposal | str):
            if len(object_features):
                raise InputError(
                    "A proposal takes no object_features. Pass its object's name as label=."
                )
            proposal = id_bytes(grasp if isinstance(grasp, str) else grasp.id)
            values, view = self._find_proposal(proposal, one := keyed or proposal)
        else:
            raise InputError(
                f"grasp is a {type(grasp).__name__}; give a Proposal, its id or a Grasp."
            )
        when = self._time_of(_seconds(stamp))
        outcome = Outcomes.of(schema, values, held, label, when, [one], [view])
        if duplicate := not self.store.add(outcome):
            first = self.store.find(one)  # Empty if it has since been forgotten.
            same = np.array_equal(first.values, outcome.values, equal_nan=True)
            if len(first) and not (same and first.held[0] == held):
                used = f"The request key {key!r} was already used" if keyed else ""
                raise InputError(
                    f"{used or 'The proposal was already recorded'} with a different outcome. "
                    "Give another attempt a new request key. To correct the outcome, forget the "
                    f"id {uuid.UUID(bytes=one)} and record it with a new request key."
                )
        self._index_new_rows()
        if self.index.outdated and not self._rebuild:
            self._start_rebuild()
        return Recorded(str(uuid.UUID(bytes=one)), duplicate)

    def forget(
        self, ids: Sequence[str] = (), label: str = "", before: float | datetime | None = None
    ) -> int:
        """Permanently delete grasp attempts from the store, and return how many were deleted.

        Args:
            ids: The ids of attempts to delete.
            label: Also delete the attempts on the object with this label.
            before: Also delete the attempts before this time, which is a datetime or in seconds
                since 1970. With a `label`, this applies only to that object's attempts.
        """
        self.refresh()
        if count := forget_in(self.store, name_list(ids), label, _seconds(before)):
            self._build_now(self.store)
        return count

    def drift(self) -> list[Drift]:
        """Return warnings that grasps now succeed less often than earlier attempts predict.

        A warning about the whole workcell comes first, if there is one. A warning for each affected
        object follows, the worst first.
        """
        return self.index.drift()

    def feature_index(self) -> FeatureIndex:
        """Return the in-memory index that scores grasps from named object features.

        Raises:
            InputError: If the store takes point clouds, and so has no such index.
        """
        if not isinstance(self.index, FeatureIndex):
            raise InputError(CLOUDS_ONLY)
        return self.index

    def warm_up(self) -> None:
        """Load or compile the numerical code now, so that the first query is not slow."""
        schema = self.index.schema
        index = build_index(Outcomes.empty(schema))
        if isinstance(index, FeatureIndex):
            index = FeatureIndex(Outcomes.of(schema, np.full((20, len(schema.columns)), 0.5), True))
            recall(index, dict.fromkeys(schema.object_features, 0.5), RecallOptions())
        elif isinstance(index, ShapeIndex):
            ball = np.random.default_rng(0).normal(size=(600, 3))
            ball *= schema.jaws().max_opening / 4 / np.linalg.norm(ball, axis=1, keepdims=True)
            for one in (found := propose(index, ball, ProposeOptions()))[:1]:
                index.add(Outcomes.of(schema, one.values[None], True, views=[found.scene.view]))
                propose(index, ball, ProposeOptions())

    def refresh(self, wait: bool = True) -> None:
        """Update the in-memory index with changes that other programs have made to the store.

        A large store is re-indexed in the background, and a later call switches to the new index.
        `record` calls this method itself.

        Args:
            wait: Whether to wait if another program is writing. If false, the update is skipped.
        """
        if not wait and self.store.busy():
            return
        if self.store.moved():
            old, self.store = self.store, self._open(self.store.path, None, {})
            old.close()
        if self._rebuild and self._rebuild.done():
            finished, self._rebuild = self._rebuild, None
            self.index, self._last = finished.result()
            self._index_new_rows()
        if (revision := self.store.revision()) == self._revision:
            return
        if self.store.schema() != self.index.schema:
            self._build_now(self.store)
        elif not self._rebuild:
            self._start_rebuild()
            self._revision: int = revision

    def _find_proposal(self, proposal: bytes, attempt: bytes) -> tuple[Floats, bytes]:
        """Look up a proposed grasp by its id, so that an attempt of it can be recorded.

        Args:
            proposal: The proposed grasp's id.
            attempt: The id that the attempt is stored under. If the proposal has expired but this
                attempt is stored already, the stored attempt's values are returned with an empty
                point cloud.

        Returns:
            The grasp's features, opening and pose as one row, and the object's packed point cloud.
        """
        if not self.index.schema.hand:
            raise InputError(NO_HAND)
        if proposed := self._proposed.find(self.index.schema, proposal):
            return proposed[0][None], proposed[1]
        if len(first := self.store.find(attempt)):  # A retry of a proposal that is no longer kept.
            return first.values, b""
        raise InputError(
            f"The proposal {uuid.UUID(bytes=proposal)} is not one of the last {PROPOSALS_KEPT} "
            "recordable ones of this store, so it cannot be recorded. If the store was copied or "
            f"renamed, its file of proposals belongs at {self.store.path}-proposals."
        )

    def _time_of(self, stamp: float | None) -> float:
        """Return the timestamp to store for a grasp attempt, in seconds since 1970.

        This is the caller's `stamp`, or the present time if `stamp` is None. If the host's clock
        was set back, or the caller repeats a stamp, the result is moved later so that attempts stay
        in the order in which they were recorded.
        """
        if stamp is not None and not abs(stamp) < LARGEST_VALUE:
            raise InputError(f"The stamp is {stamp}; it must be a time in seconds.")
        now, clock = self.store.now(), time.time()
        if stamp is None or (clock < now and abs(stamp - clock) < _REPORTING_DELAY):
            return now
        last_given, last = self._stamps  # A stamp that repeats is moved on a little.
        self._stamps = stamp, math.nextafter(last, math.inf) if stamp == last_given else stamp
        return self._stamps[1]

    def _open(self, path: Path, new: Schema | None, hand: Mapping[str, object]) -> GraspStore:
        store = GraspStore(path, new)
        try:
            if self._claim:
                store.claim()
            if hand and (schema := store.schema().with_hand(hand)) != store.schema():
                store.set_schema(schema)
            self._build_now(store)
        except LocalfitError:
            store.close()
            raise
        return store

    def _build_now(self, store: GraspStore) -> None:
        revision, (outcomes, last) = store.revision(), store.read()
        self.index, self._last = build_index(outcomes), last
        self._revision, self._rebuild = revision, None

    def _start_rebuild(self) -> None:
        if len(self.index) <= _QUICK_TO_BUILD and len(self.store) <= _QUICK_TO_BUILD:
            self._build_now(self.store)
        else:
            self._rebuild = self._worker.submit(_build_in_worker, self.store.path)

    def _index_new_rows(self) -> None:
        added, last = self.store.read(after=self._last)
        if added.schema == self.index.schema:
            self.index.add(added)
            self._last = last


def build_index(outcomes: Outcomes) -> GraspIndex:
    """Build the in-memory index that searches past attempts and scores new grasps.

    Objects are matched by point cloud if the schema has gripper dimensions, and else by features.
    """
    return ShapeIndex(outcomes) if outcomes.schema.hand else FeatureIndex(outcomes)


def forget_in(store: GraspStore, ids: Sequence[str], label: str, before: float | None) -> int:
    """Permanently delete grasp attempts from a store, and return how many were deleted.

    Unlike `GraspMemory.forget`, this needs no in-memory index and updates none.

    Args:
        store: The open store.
        ids: The ids of attempts to delete.
        label: If it is not empty, also delete the attempts on the object with this label.
        before: If it is not None, also delete the attempts before this time, in seconds since 1970.
            With a `label`, this applies only to that object's attempts.

    Raises:
        InputError: Nothing is selected, or `before` is over a day in the future.
    """
    if not ids and not label and before is None:
        raise InputError("Say what to forget: give ids, an object label, or a time.")
    if before is not None and not before < time.time() + DAY:
        raise InputError(
            f"The time {before:.0f} s after 1970 is in the future, so every grasp would be "
            "forgotten: check the year and the unit."
        )
    return store.forget([id_bytes(one) for one in ids], label, before)


def _grasp_of(given: Grasp | RecalledGrasp) -> Grasp:
    """Return a grasp in the object's frame, whether it is the caller's own or was recalled."""
    return given.grasp if isinstance(given, RecalledGrasp) else given


def _seconds(when: float | datetime | None) -> float | None:
    """Convert a datetime to seconds since 1970, and leave any other value as it is."""
    return when.timestamp() if isinstance(when, datetime) else when


def _cloud(points: ArrayLike, name: str) -> Floats:
    """Convert a caller's points, which may be an organised cloud, to an array of shape (n, 3)."""
    try:
        array = np.asarray(points)
        array = array if array.dtype.kind == "f" else array.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers with shape (n, 3): {error}") from error
    if array.size and (array.ndim < 2 or array.shape[-1] != 3):
        raise InputError(f"{name} has shape {array.shape}; it must be (n, 3), in metres.")
    return array.reshape(-1, 3)


def _build_in_worker(path: Path) -> tuple[GraspIndex, int]:
    with GraspStore(path, verify=False) as store:
        outcomes, last = store.read()
    return build_index(outcomes), last
