"""Grasp memory as a planner sees it: propose or recall, predict, record and forget."""

import math
import time
import uuid
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.errors import FileError, InputError
from localfit_ros.grasp.outcomes import DAY, Outcomes, id_bytes
from localfit_ros.grasp.poses import checked_symmetries
from localfit_ros.grasp.query.drift import Drift, find_drift
from localfit_ros.grasp.query.index import GraspIndex, HoldPrediction
from localfit_ros.grasp.query.recall import RecallOptions, RecallResult, recall
from localfit_ros.grasp.schema import CLOUDS_ONLY, NO_HAND, Grasp, Schema
from localfit_ros.grasp.shapes.index import ShapeIndex
from localfit_ros.grasp.shapes.propose import Proposals, ProposeOptions, propose, warm_up
from localfit_ros.grasp.store import GraspStore
from localfit_ros.grasp.store.proposals import PROPOSALS_KEPT, RecentProposals

_QUICK_TO_BUILD = 500  # Outcomes. A larger store is rebuilt beside the requests, not before them.
_REPORTING_DELAY = 60.0  # Seconds. A stamp this near to the host's clock was read from that clock.


class _Indexes(NamedTuple):
    grasps: GraspIndex
    shapes: ShapeIndex | None
    last: int  # The number of the newest outcome in them.


class GraspMemory(AbstractContextManager["GraspMemory"]):
    """A store, and an index of it that is kept up to date. Use it from one thread."""

    def __init__(self, path: str | Path, new: Schema | None = None, *, claim: bool = False) -> None:
        """Open a store, or create it, and index its outcomes.

        Args:
            path: The store's file.
            new: The schema with which to create a missing store. With None, it must exist.
            claim: Whether to refuse a store that another node serves. A node must set this.
        """
        self._claim = claim
        self._revision = self._last = 0
        self._drift: list[Drift] = []
        self._drift_of: object = None
        self._stamps = math.nan, math.nan  # The last one given, and as it was stored.
        self._worker = ThreadPoolExecutor(1, "grasp-index")
        self._rebuild: Future[_Indexes] | None = None
        self.store = self._open(Path(path), new)
        self._proposed = RecentProposals(self.store.path)

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the store."""
        self._worker.shutdown()
        self.store.close()

    def use_hand(self, described: Mapping[str, Any]) -> None:
        """Take on a hand, from `read_hand`. It raises if there are grasps of another."""
        if (schema := self.index.schema.with_hand(described)) != self.index.schema:
            self.store.set_schema(schema)
            self._build_now(self.store)

    def shapes(self) -> ShapeIndex:
        """The index of views. It raises for a store with no hand."""
        if self._shapes is None:
            raise InputError(NO_HAND)
        return self._shapes

    def propose(self, points: Floats, options: ProposeOptions) -> Proposals:
        """Return ranked grasps for one object. Each can be recorded by its id, after a restart too.

        Args:
            points: The object's cloud, with shape (n, 3), in metres.
            options: The support plane, the obstacles and the allowed approaches.
        """
        found = propose(self.shapes(), points, options)
        values = {id_bytes(one.id): one.values for one in found.grasps}
        self._proposed.add(found.scene.schema, values, found.scene.view)
        return found

    def recall(
        self, object_features: Mapping[str, float], options: RecallOptions | None = None
    ) -> RecallResult:
        """The grasps that held on the most similar object, best first."""
        if self.index.schema.hand:
            raise InputError(CLOUDS_ONLY)
        return recall(self.index, object_features, options or RecallOptions())

    def predict_hold(
        self,
        object_features: Mapping[str, float],
        candidates: Sequence[Grasp],
        symmetries: Sequence[Sequence[float]] = (),
    ) -> list[HoldPrediction]:
        """The vote on each candidate grasp of one object."""
        values = self.index.schema.values(object_features, candidates)
        return self.index.predict(values, checked_symmetries(symmetries, len(values)))

    def record(
        self,
        object_features: Mapping[str, float],
        grasp: Grasp,
        held: bool,
        *,
        label: str = "",
        stamp: float | None = None,
        request_key: str = "",
    ) -> tuple[str, bool]:
        """Put an outcome on disk.

        Args:
            object_features: The object's features, by name.
            grasp: The grasp that was tried.
            held: Whether the grasp held.
            label: The object's name.
            stamp: The time of the attempt, in seconds. None means now.
            request_key: A name for this attempt, so that a retry counts only once.

        Returns:
            The outcome's id, and whether it had been stored before.
        """
        self.refresh()
        schema = self.index.schema
        values = schema.values(object_features, [grasp])
        one = self.store.id_for(request_key) if request_key else uuid.uuid4().bytes
        return self._add(
            Outcomes.of(schema, values, held, label, self._time_of(stamp), [one]), request_key
        )

    def record_proposal(
        self,
        proposal_id: str,
        held: bool,
        *,
        label: str = "",
        stamp: float | None = None,
        request_key: str = "",
    ) -> tuple[str, bool]:
        """Put the outcome of a proposed grasp on disk.

        Args:
            proposal_id: The id that `propose` gave the grasp.
            held: Whether the grasp held.
            label: The object's name.
            stamp: The time of the attempt, in seconds. None means now.
            request_key: A name for this attempt. Without one, a proposal counts only once.

        Returns:
            The outcome's id, and whether it had been stored before.
        """
        self.refresh()
        schema, proposal = self.shapes().schema, id_bytes(proposal_id)
        one = self.store.id_for(request_key) if request_key else proposal
        if proposed := self._proposed.find(schema, proposal):
            values, view = proposed
        elif len(first := self.store.find(one)):  # A retry of a proposal that is no longer kept.
            values, view = first.values[0], b""
        else:
            raise InputError(
                f"The proposal {proposal_id} is not one of the last {PROPOSALS_KEPT} that were "
                "made with this store, so it cannot be recorded. If the store was copied or "
                f"renamed, its file of proposals belongs at {self.store.path}-proposals."
            )
        outcome = Outcomes.of(
            schema, values[None], held, label, self._time_of(stamp), [one], [view]
        )
        return self._add(outcome, request_key)

    def forget(self, ids: Sequence[str] = (), label: str = "", before: float | None = None) -> int:
        """Remove outcomes, as `forget_in` does. Returns how many there were."""
        self.refresh()
        if count := forget_in(self.store, ids, label, before):
            self._build_now(self.store)
        return count

    def drift(self) -> list[Drift]:
        """The objects, and the whole cell, that now hold less often than their records predict."""
        if self._drift_of != (state := (id(self.index), self._last, len(self.index))):
            self._drift_of, self._drift = state, find_drift(self.index)
        return self._drift

    def warm_up(self) -> None:
        """Compile the hot loops now, so that the first request is as quick as the rest."""
        schema = self.index.schema
        values = np.full((20, len(schema.columns)), 0.5)
        sample = GraspIndex(Outcomes.of(schema, values, True, time=np.arange(len(values))))
        find_drift(sample)
        if schema.hand:
            warm_up(schema)
        else:
            recall(sample, dict.fromkeys(schema.object_features, 0.5), RecallOptions())

    def refresh(self, wait: bool = True) -> None:
        """Take up what other programs have changed, and any index that has been rebuilt.

        Unless told to `wait`, this does nothing while another program is writing.
        """
        if not wait and self.store.busy():
            return
        if self.store.moved():
            old, self.store = self.store, self._open(self.store.path, None)
            old.close()
        if self._rebuild and self._rebuild.done():
            finished, self._rebuild = self._rebuild, None
            self.index, self._shapes, self._last = finished.result()
            self._index_new_rows()
        if (revision := self.store.revision()) == self._revision:
            return
        if self.store.schema() != self.index.schema:
            self._build_now(self.store)
        elif not self._rebuild:
            self._start_rebuild()
            self._revision = revision

    def _add(self, outcome: Outcomes, key: str) -> tuple[str, bool]:
        (one,), (held,) = outcome.ids.tolist(), outcome.held
        duplicate = not self.store.add(outcome)
        if duplicate:
            first = self.store.find(one)  # Empty if it has since been forgotten.
            same = np.array_equal(first.values, outcome.values, equal_nan=True)
            if len(first) and not (same and first.held[0] == held):
                used = f"The request key {key!r} was already used" if key else ""
                raise InputError(
                    f"{used or 'The proposal was already recorded'} with a different outcome. "
                    "Give another attempt a new request key. To correct the outcome, forget the "
                    f"id {uuid.UUID(bytes=one)} and record it with a new request key."
                )
        self._index_new_rows()
        if self.index.outdated and not self._rebuild:
            self._start_rebuild()
        return str(uuid.UUID(bytes=one)), duplicate

    def _time_of(self, stamp: float | None) -> float:
        """Return the time to store, such that live outcomes keep their order of arrival."""
        if stamp is not None and not math.isfinite(stamp):
            raise InputError(f"The stamp is {stamp}; it must be a time in seconds.")
        now, clock = self.store.now(), time.time()
        if stamp is None or (clock < now and abs(stamp - clock) < _REPORTING_DELAY):
            return now
        last_given, last = self._stamps  # A stamp that repeats is moved on a little.
        self._stamps = stamp, math.nextafter(last, math.inf) if stamp == last_given else stamp
        return self._stamps[1]

    def _open(self, path: Path, new: Schema | None) -> GraspStore:
        store = GraspStore(path, new)
        try:
            if self._claim:
                store.claim()
            self._build_now(store)
        except FileError:
            store.close()
            raise
        return store

    def _build_now(self, store: GraspStore) -> None:
        revision = store.revision()
        self.index, self._shapes, self._last = _build(store)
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
            if self._shapes is not None:
                self._shapes.add(added)
            self._last = last


def forget_in(store: GraspStore, ids: Sequence[str], label: str, before: float | None) -> int:
    """Remove outcomes by id, and those of one object, before a time, or both."""
    if not ids and not label and before is None:
        raise InputError("Say what to forget: give ids, an object label, or a time.")
    if before is not None and not before < time.time() + DAY:
        raise InputError(
            f"The time {before:.0f} s after 1970 is in the future, so every grasp would be "
            "forgotten: check the year and the unit."
        )
    return store.forget([id_bytes(one) for one in ids], label, before)


def _build(store: GraspStore) -> _Indexes:
    outcomes, last = store.read()
    shapes = ShapeIndex(outcomes) if outcomes.schema.hand else None
    return _Indexes(GraspIndex(outcomes), shapes, last)


def _build_in_worker(path: Path) -> _Indexes:
    with GraspStore(path, verify=False) as store:
        return _build(store)
