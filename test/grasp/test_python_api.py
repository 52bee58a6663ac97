"""Grasp memory as the manual shows it from Python."""

import uuid
from datetime import datetime, timezone

import numpy as np
import pandas as pd
import pytest

import localfit_ros as lf
from support.clouds import BOX, view

POINTS = view(BOX)


@pytest.fixture
def clouds(path):
    with lf.GraspMemory(str(path), hand="franka_hand") as memory:
        yield memory


def test_a_shipped_hand_proposes_and_recalls_what_was_recorded(clouds):
    grasp = clouds.propose(POINTS + np.array([0, 0, 0.7]), support_height=0.7)[0]
    assert clouds.record(grasp, held=True) == lf.Recorded(grasp.id, duplicate=False)
    again = clouds.propose(POINTS.tolist(), support_height=0)
    assert (again.known, again[0].source) == (True, "recalled")
    assert again[0].hold_probability > grasp.hold_probability


def test_a_store_by_features_records_recalls_and_predicts(path):
    box, grasp = {"length": 0.2, "width": 0.05}, lf.Grasp(opening=0.06)
    with lf.GraspMemory(path, object_features=["length", "width"]) as memory:
        memory.record(grasp, held=True, object_features=box)
        (recalled,) = memory.recall(box).grasps
        (prediction,) = memory.predict_hold(box, [grasp])
    assert (recalled.grasp, recalled.hold_probability) == (grasp, prediction.probability)


def test_recalled_grasps_dates_uuids_and_single_ids_are_accepted_as_they_come(path):
    box, key = {"length": 0.2, "width": 0.05}, uuid.uuid4()
    first, second = (datetime(2025, 1, day, tzinfo=timezone.utc) for day in (1, 2))
    with lf.GraspMemory(path, object_features="length,width") as memory:
        memory.record(lf.Grasp(opening=0.06), True, pd.Series(box), stamp=first)
        recalled = memory.recall(box).grasps
        assert memory.predict_hold(box, recalled)[0].probability == recalled[0].hold_probability
        assert memory.recall(box)
        assert not memory.recall(box, exclude_ids=recalled[0].id)
        stored, repeated = (memory.record(recalled[0], True, box, request_key=key) for _ in "ab")
        assert (repeated.duplicate, memory.recall(box).grasps[0].holds) == (True, 2)
        assert (memory.forget(before=second), memory.forget(stored.id)) == (1, 1)


def test_a_gripper_that_is_not_given_by_keyword_is_refused(path):
    with pytest.raises(lf.InputError, match="hand="):
        lf.GraspMemory(path, "franka_hand")
    assert not path.exists()


def test_an_unknown_hand_is_refused_with_the_names_of_the_shipped_ones(path):
    with pytest.raises(lf.FileError, match=r"franka: .*'franka_hand', 'robotiq_2f85'"):
        lf.GraspMemory(path, hand="franka")
    assert not path.exists()


def test_a_store_with_attempts_refuses_another_hand(clouds, path):
    clouds.record(clouds.propose(POINTS, support_height=0)[0], held=True)
    with pytest.raises(lf.LocalfitError, match="hand"):
        lf.GraspMemory(path, hand="robotiq_2f85")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda memory: memory.propose(POINTS.T), r"shape \(3, "),
        (lambda memory: memory.propose("mug.ply"), "must be numbers"),
        (lambda memory: memory.propose(POINTS, obstacles=np.ones((5, 4))), "obstacles has shape"),
        (lambda memory: memory.propose(POINTS, approach_direction=(0, 1)), "x, y and z"),
        (lambda memory: memory.propose(POINTS, support_height=0, support_plane=(0,) * 4), "both"),
        (lambda memory: memory.record(memory.propose(POINTS), True), "is a Proposals"),
        (lambda memory: memory.record(memory.propose(POINTS)[0], None), "held is None"),
        (lambda memory: memory.record(lf.Grasp(), True), "takes clouds"),
        (lambda memory: memory.record(memory.propose(POINTS)[0], True, "mug"), "as label="),
        (lambda memory: memory.forget(lf.Recorded(str(uuid.uuid4()), False)), "False"),
        (lambda memory: memory.record(memory.propose(POINTS)[0], True, stamp=1.7e12), "in seconds"),
        (lambda memory: memory.recall({}), "takes clouds"),
    ],
)
def test_a_mistaken_call_is_refused_with_the_cause_and_stores_nothing(clouds, call, cause):
    with pytest.raises(lf.InputError, match=cause):
        call(clouds)
    assert len(clouds.store) == 0
