"""Grasp memory as a planner sees it: recall, predict, record and forget."""

import math
import time
import uuid
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from localfit_ros.errors import FileError, InputError
from localfit_ros.grasp.outcomes import Outcomes, id_bytes
from localfit_ros.grasp.poses import checked_symmetries
from localfit_ros.grasp.query.drift import Drift, find_drift
from localfit_ros.grasp.query.index import GraspIndex, HoldPrediction
from localfit_ros.grasp.query.recall import RecallOptions, RecallResult, recall
from localfit_ros.grasp.schema import Grasp, Schema
from localfit_ros.grasp.store import GraspStore
from localfit_ros.grasp.tuning import LEAF_SIZE

_DAY = 86_400.0
_QUICK_TO_BUILD = 500  # Outcomes. A larger store is rebuilt beside the requests, not before them.


class GraspMemory(AbstractContextManager["GraspMemory"]):
    """A store, and an index of it that is kept up to date. Use it from one thread."""

    def __init__(self, path: Path, new: Schema | None = None, *, claim: bool = False) -> None:
        """Open the store, or create it with the schema `new`. A node must `claim` it."""
        self._claim = claim
        self._revision = self._last = 0
        self._drift: list[Drift] = []
        self._drift_of: object = None
        self._stamps = math.nan, math.nan  # The last one given, and as it was stored.
        self._worker = ThreadPoolExecutor(1, "grasp-index")
        self._rebuild: Future[tuple[GraspIndex, int]] | None = None
        self.store = self._open(path, new)

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the store."""
        self._worker.shutdown()
        self.store.close()

    def recall(
        self, object_features: Mapping[str, float], options: RecallOptions | None = None
    ) -> RecallResult:
        """The grasps that held on the most similar object, best first."""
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
        """Put an outcome on disk. Returns its id, and whether this key had been stored before."""
        self.refresh()
        schema = self.index.schema
        values = schema.values(object_features, [grasp])
        one = self.store.id_for(request_key) if request_key else uuid.uuid4().bytes
        when = self._time_of(stamp)
        duplicate = not self.store.add(Outcomes.of(schema, values, held, label, when, [one]))
        if duplicate:
            first = self.store.find(one)  # Empty if it has since been forgotten.
            same = np.array_equal(first.values, values, equal_nan=True) and first.held[0] == held
            if len(first) and not same:
                raise InputError(
                    f"The request key {request_key!r} was already used for a different outcome: "
                    "give each attempt its own key."
                )
        self._index_new_rows()
        if self.index.outdated and not self._rebuild:
            self._start_rebuild()
        return str(uuid.UUID(bytes=one)), duplicate

    def forget(self, ids: Sequence[str] = (), label: str = "", before: float | None = None) -> int:
        """Remove outcomes for good, as `forget_in` does. Returns how many there were."""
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
        recall(sample, dict.fromkeys(schema.object_features, 0.5), RecallOptions())
        find_drift(sample)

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
            self.index, self._last = finished.result()
            self._index_new_rows()
        if (revision := self.store.revision()) == self._revision:
            return
        if self.store.schema() != self.index.schema:
            self._build_now(self.store)
        elif not self._rebuild:
            self._start_rebuild()
            self._revision = revision

    def _time_of(self, stamp: float | None) -> float:
        """A stamp that repeats is moved on a little, so that the outcomes keep their order."""
        if stamp is not None and not math.isfinite(stamp):
            raise InputError(f"The stamp is {stamp}; it must be a time in seconds.")
        given, (last_given, last) = time.time() if stamp is None else stamp, self._stamps
        self._stamps = given, math.nextafter(last, math.inf) if given == last_given else given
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
        self.index, self._last = _build(store)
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


def forget_in(store: GraspStore, ids: Sequence[str], label: str, before: float | None) -> int:
    """Remove outcomes by id, and those of one object, before a time, or both."""
    if not ids and not label and before is None:
        raise InputError("Say what to forget: give ids, an object label, or a time.")
    if before is not None and not before < time.time() + _DAY:
        raise InputError(
            f"The time {before:.0f} s after 1970 is in the future, so every grasp would be "
            "forgotten for good: check the year and the unit."
        )
    return store.forget([id_bytes(one) for one in ids], label, before)


def _build(store: GraspStore) -> tuple[GraspIndex, int]:
    outcomes, last = store.read()
    tuning = store.tuning()
    return GraspIndex(outcomes, tuning.leaf_size if tuning else LEAF_SIZE), last


def _build_in_worker(path: Path) -> tuple[GraspIndex, int]:
    with GraspStore(path, verify=False) as store:
        return _build(store)
