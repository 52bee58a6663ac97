"""Grasp memory as the manual shows it from Python."""

import numpy as np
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
        (lambda memory: memory.recall({}), "takes clouds"),
    ],
)
def test_a_mistaken_call_is_refused_with_the_cause_and_stores_nothing(clouds, call, cause):
    with pytest.raises(lf.InputError, match=cause):
        call(clouds)
    assert len(clouds.store) == 0
