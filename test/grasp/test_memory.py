import shutil
import sqlite3
import threading
import time
from dataclasses import replace

import pytest

from localfit_ros.errors import FileError, InputError
from localfit_ros.grasp.memory import GraspMemory, _build_in_worker
from localfit_ros.grasp.query.feature_index import FeatureIndex
from localfit_ros.grasp.store import GraspStore
from support.grasps import BOX, BOXES, at, picks

WAIT_TIMEOUT = 60.0  # Seconds. Only a test that fails waits so long.


def settle(memory):
    memory.refresh()
    while memory._rebuild:
        memory.refresh()


def test_a_record_counts_in_the_very_next_query_and_after_a_restart(memory, path):
    one, _ = memory.record(at(0), True, BOX)
    assert memory.predict_hold(BOX, [at(0)])[0].voter_ids == [one]
    with GraspMemory(path) as again:
        assert again.recall(BOX).grasps[0].id == one


def test_a_retry_with_the_same_key_counts_once_even_after_a_restart(memory, path):
    one, duplicate = memory.record(at(0), True, BOX, request_key="pick 1")
    with GraspMemory(path) as again:
        assert again.record(at(0), True, BOX, request_key="pick 1") == (one, True)
        assert (duplicate, len(again.store)) == (False, 1)


@pytest.mark.parametrize(
    "other",
    [(at(0), False, BOX), (at(0.05), True, BOX), (at(0), True, BOX | {"length": 0.9})],
    ids=["result", "grasp", "object"],
)
def test_a_key_used_for_another_outcome_is_refused(memory, other):
    memory.record(at(0), True, BOX, request_key="pick")
    with pytest.raises(InputError, match="already used"):
        memory.record(*other, request_key="pick")


def test_forgetting_by_id_and_by_object_counts_at_once(memory):
    ids = [memory.record(at(0), True, BOX, label=label)[0] for label in ("a'b", "a'b", "c", "")]
    assert memory.forget(label="a'b") == 2
    assert set(memory.predict_hold(BOX, [at(0)])[0].voter_ids) == set(ids[2:])
    assert memory.forget(ids[2:3]) == 1
    assert memory.predict_hold(BOX, [at(0)])[0].voter_ids == ids[3:]
    with pytest.raises(InputError, match="Say what"):
        memory.forget()


def test_scale_and_limit_keep_up_as_the_store_grows(memory):
    outcomes = picks(20, 2)
    for row, held in zip(outcomes.values, outcomes.held, strict=True):
        memory.record(BOXES.grasp(row), held, dict(zip(BOX, row, strict=False)))
    afresh = FeatureIndex(outcomes)
    assert memory.index.space.spread == pytest.approx(afresh.space.spread, rel=0.15)
    assert memory.index.object_limit > FeatureIndex(outcomes.rows(slice(8))).object_limit


def test_what_is_recorded_during_a_rebuild_counts_before_and_after_it(memory, path, monkeypatch):
    built, recorded = threading.Event(), threading.Event()

    def build_and_wait(path):
        """So that the record is too late for the new index, however the threads are run."""
        result = _build_in_worker(path)
        built.set()
        recorded.wait(WAIT_TIMEOUT)
        return result

    with GraspStore(path) as other:
        other.add(picks(50, 20))
        settle(memory)
        other.add(picks(50, 20, seed=1))
    monkeypatch.setattr("localfit_ros.grasp.memory._build_in_worker", build_and_wait)
    memory.refresh()
    assert built.wait(WAIT_TIMEOUT)
    one, _ = memory.record(at(0.5), True, BOX)
    recorded.set()
    assert memory._rebuild
    assert memory.predict_hold(BOX, [at(0.5)])[0].voter_ids[0] == one
    settle(memory)
    assert memory.predict_hold(BOX, [at(0.5)])[0].voter_ids[0] == one
    assert len(memory.index) == 2001


def test_a_feature_added_later_leaves_the_old_grasps_usable(memory, path):
    memory.record(at(0.01), True, BOX)
    with GraspStore(path) as other:
        other.set_schema(replace(BOXES, object_features=[*BOX, "mass"], grasp_features=["force"]))
    heavy, firm = BOX | {"mass": 2.0}, at(0.05)._replace(features={"force": 30.0})
    memory.record(firm, False, heavy)
    (found,) = memory.recall(heavy).grasps
    assert found.grasp == at(0.01)._replace(features={"force": 30.0})


def test_a_store_that_is_replaced_is_opened_afresh(memory, path, tmp_path):
    with GraspStore(tmp_path / "other.db", BOXES) as other:
        other.add(picks(2, 2))
    shutil.move(other.path, path)
    memory.record(at(0), True, BOX)
    with GraspStore(path) as reopened:
        assert len(reopened) == len(memory.index) == 5


def test_a_store_that_is_deleted_acknowledges_nothing_more(memory, path):
    path.unlink()
    with pytest.raises(FileError, match="no grasp store"):
        memory.record(at(0), True, BOX)


def test_only_one_node_may_serve_a_store(path):
    with GraspMemory(path, BOXES, claim=True), pytest.raises(FileError, match="Another node"):
        GraspMemory(path, claim=True)
    GraspMemory(path, claim=True).close()


def test_a_late_retry_does_not_bring_a_forgotten_grasp_back(memory):
    one, _ = memory.record(at(0), True, BOX, request_key="pick")
    memory.forget([one])
    assert memory.record(at(0), True, BOX, request_key="pick") == (one, True)
    assert len(memory.store) == 0


@pytest.mark.parametrize("stamp", ["nan", "inf", "-inf"])
def test_a_stamp_that_is_no_number_is_refused(memory, stamp):
    with pytest.raises(InputError, match=f"stamp is {stamp}"):
        memory.record(at(0), True, BOX, stamp=float(stamp))


def test_a_path_may_be_text(memory, path):
    memory.record(at(0), True, BOX)
    with GraspMemory(str(path)) as again:
        assert len(again.index) == 1


def test_a_programming_error_is_not_reported_as_damage(memory):
    with pytest.raises(AttributeError):
        memory.record(at(0), True, BOX, label=7)
    memory.close()
    with pytest.raises(sqlite3.ProgrammingError, match="closed"):
        memory.record(at(0), True, BOX)


@pytest.mark.parametrize(
    "spelling",
    [
        "café\N{NO-BREAK SPACE}mug-2",
        " café \tmug-2\n",
        "\N{ZERO WIDTH NO-BREAK SPACE}café mug-2\N{ZERO WIDTH SPACE}\N{LEFT-TO-RIGHT MARK}",
        "ca\N{SOFT HYPHEN}fé\N{ZERO WIDTH JOINER} mug-2\N{VARIATION SELECTOR-16}",
        "cafe\N{COMBINING ACUTE ACCENT} mug\N{NON-BREAKING HYPHEN}2",
    ],
)
def test_labels_that_look_the_same_name_one_object(memory, path, spelling):
    for label in "café mug-2", spelling, "Café mug-2":
        memory.record(at(0), True, BOX, label=label)
    with GraspMemory(path) as again:
        for index in memory.index, again.index:
            assert list(index.outcomes.labels) == ["café mug-2", "café mug-2", "Café mug-2"]
    assert memory.forget(label=spelling) == 2


def test_a_joiner_that_shows_is_kept(memory):
    memory.record(at(0), True, BOX, label=(artist := "👩\N{ZERO WIDTH JOINER}🎨 figure"))
    assert memory.recall(BOX).object_label == artist


def test_a_blank_label_forgets_nothing(memory):
    memory.record(at(0), True, BOX)
    with pytest.raises(InputError, match="blank"):
        memory.forget(label="\N{ZERO WIDTH SPACE}", before=time.time() + 1)
    assert len(memory.store) == 1


@pytest.mark.parametrize("stamped", [False, True], ids=["no stamp", "stamped by the same clock"])
@pytest.mark.parametrize("behind", [30, 2 * 3600, 400 * 86_400, 1.7e9])
def test_slips_under_a_slow_clock_are_the_newest_outcomes(path, monkeypatch, behind, stamped):
    clock = [1.7e9 + 100]
    monkeypatch.setattr(time, "time", lambda: clock[0])
    for held, count, jump in (True, 100, -behind), (False, 20, behind + 60):
        with GraspMemory(path, BOXES) as memory:
            for _ in range(count):
                clock[0] += 1
                memory.record(at(0), held, BOX, stamp=clock[0] - 0.1 if stamped else None)
        clock[0] += jump
    with GraspMemory(path) as memory:
        assert memory.predict_hold(BOX, [at(0)])[0].probability < 0.2
        assert memory.drift()
        assert memory.forget(before=1.7e9) == 0


def test_a_stamp_in_the_future_does_not_shift_later_dates(memory):
    memory.record(at(0), True, BOX, stamp=time.time() + 1e8)
    memory.record(at(0), True, BOX)
    assert memory.forget(before=time.time() + 1) == 1
