import numpy as np
import pytest
from numpy.testing import assert_allclose

from localfit_ros.learn import NeighbourClassifier


def test_two_stored_rows_are_two_neighbours():
    vote = NeighbourClassifier(5).fit([[0], [1]], [True, False])
    assert vote.explain([[0.2]]).neighbours[0].tolist() == [0, 1]
    assert vote.k_ == 2


@pytest.mark.parametrize("k", [1, 2, "auto"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_tie_predicts_false_and_is_unanswered_in_either_order(order, k):
    vote = NeighbourClassifier(k).fit([[1], [-1]][::order], [True, False][::order])
    evidence = vote.explain([[0]])
    assert vote.predict_proba([[0]]).tolist() == [[0.5, 0.5]]
    assert not evidence.prediction[0]
    assert not evidence.answered[0]


@pytest.mark.parametrize("softening", [0, "auto"])
def test_a_row_stored_as_both_outcomes_gives_a_half(softening):
    vote = NeighbourClassifier(softening=softening).fit([[2], [2]], [True, False])
    assert vote.predict_proba([[2]]).tolist() == [[0.5, 0.5]]


def test_one_exact_hold_does_not_silence_many_near_slips():
    grasps = np.random.default_rng(0).normal(size=(40, 2))
    vote = NeighbourClassifier().fit(grasps, np.arange(40) == 0)
    assert vote.predict_proba(grasps[:1])[0, 1] < 0.9


def test_thousands_of_tied_rows_all_vote():
    vote = NeighbourClassifier(5).fit(np.ones((1500, 1)), np.arange(1500) < 300)
    assert_allclose(vote.predict_proba([[1]]), [[0.8, 0.2]])


def test_a_far_query_gets_its_nearest_class_and_is_unanswered():
    vote = NeighbourClassifier(1).fit([[0], [1], [2], [3]], ["a", "a", "b", "b"])
    evidence = vote.explain([[2.9], [1000]])
    assert evidence.prediction.tolist() == ["b", "b"]
    assert evidence.answered.tolist() == [True, False]


@pytest.mark.parametrize("seed", range(3))
def test_row_order_and_units_do_not_change_a_vote_on_a_grid(seed):
    random = np.random.default_rng(seed)
    grasps = random.integers(6, size=(150, 2))
    held = grasps.sum(axis=1) + random.normal(size=150) > 5
    order, units = random.permutation(150), np.array([0.001, 57.3])
    first = NeighbourClassifier().fit(grasps, held)
    second = NeighbourClassifier().fit(grasps[order] * units, held[order])
    assert_allclose(first.predict_proba(grasps + 0.5), second.predict_proba((grasps + 0.5) * units))
