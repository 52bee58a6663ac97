import numpy as np
import pytest

from localfit_ros.errors import InputError
from localfit_ros.grasp.outcomes import Outcomes, id_texts
from localfit_ros.grasp.query.feature_index import FeatureIndex
from localfit_ros.grasp.query.recall import RecallOptions, recall
from localfit_ros.grasp.schema import Grasp, Schema
from support.grasps import BOX, BOXES, at, picks

LINE = Schema(grasp_features=["offset"], has_pose=False)


def on_a_line(offsets, held, asked):
    outcomes = Outcomes.of(LINE, np.column_stack([offsets, np.zeros(len(offsets))]), held)
    return FeatureIndex(outcomes).predict(np.array([[asked, 0.0]]))[0]


def predict(index, grasp, features=BOX):
    return index.predict(index.schema.values(features, [grasp]))[0]


def test_the_prediction_learns_where_grasps_hold():
    index = FeatureIndex(picks())
    middle, end = predict(index, at(0.0)), predict(index, at(0.055))
    assert (middle.holds, end.holds) == (True, False)
    assert middle.probability > 0.8 > 0.2 > end.probability


def test_a_stored_grasp_is_its_own_heaviest_neighbour():
    outcomes = picks()
    answer = FeatureIndex(outcomes).predict(outcomes.values[7:8])[0]
    assert answer.voter_ids[0] == id_texts(outcomes.ids)[7]
    assert len(set(answer.voter_ids)) == 15 > answer.effective_voters >= 1


def test_two_stored_grasps_are_two_neighbours():
    answer = on_a_line([1, 2], [True, True], 1.5)
    assert (len(answer.voter_ids), answer.effective_voters) == (2, pytest.approx(2))


def test_an_empty_store_is_unfamiliar():
    answer = on_a_line([], [], 0)
    assert (answer.probability, answer.holds, answer.familiar) == (0.5, False, False)


def test_a_tie_does_not_hold_in_either_order():
    for offsets, held in (([1, -1], [True, False]), ([-1, 1], [False, True])):
        answer = on_a_line(offsets, held, 0)
        assert (answer.probability, answer.holds) == (pytest.approx(0.5), False)


def test_one_grasp_stored_as_both_is_a_half():
    assert on_a_line([1, 1], [True, False], 1).probability == pytest.approx(0.5)


def test_one_exact_hold_among_near_slips_is_not_certain():
    offsets = np.linspace(-0.01, 0.01, 31)
    assert on_a_line(offsets, np.arange(31) == 15, offsets[15]).probability < 0.85


def test_a_far_query_is_unfamiliar_and_never_holds():
    answer = on_a_line(np.linspace(0, 1, 30), True, 100)
    assert (answer.familiar, answer.holds, answer.blame) == (False, False, "offset")
    assert 0 < answer.probability < 1


def test_a_feature_that_has_been_constant_and_now_differs_is_blamed():
    outcomes = picks()
    outcomes.values[:, 1] = 0.05
    index = FeatureIndex(outcomes)
    assert predict(index, at(0)).familiar
    assert predict(index, at(0), BOX | {"width": 0.06}).blame == "width"
    assert on_a_line([0, 0, 0], True, 0.001).blame == "offset"


def test_millimetres_in_a_store_of_metres_are_blamed():
    answer = predict(FeatureIndex(picks()), at(0), BOX | {"width": 50})
    assert (answer.familiar, answer.holds, answer.blame) == (False, False, "width")


def test_a_batch_gives_the_answers_of_single_queries():
    index, values = FeatureIndex(picks()), picks(seed=1).values
    assert index.predict(values) == [index.predict(row[None])[0] for row in values]


def test_q_and_minus_q_are_one_pose():
    index = FeatureIndex(picks())
    assert predict(index, at(0.01, (-1, 0, 0, 0))) == predict(index, at(0.01))


@pytest.mark.parametrize("symmetric", [True, False])
def test_a_half_turn_is_the_same_grasp_only_for_a_symmetric_gripper(symmetric):
    schema = Schema(BOXES.object_features, half_turn_symmetric=symmetric)
    outcomes = picks()
    index = FeatureIndex(Outcomes.of(schema, outcomes.values, outcomes.held, outcomes.labels))
    turned = predict(index, at(0.0, (0, 1, 0, 0)))
    assert (turned.holds, turned.blame) == ((True, "") if symmetric else (False, "orientation"))


def test_when_new_objects_cannot_be_predicted_the_prediction_stays_near_the_base_rate():
    outcomes = picks(40, informative=False)
    index = FeatureIndex(outcomes)
    answers = index.predict(picks(100, 3, seed=5).values)
    fresh = [answer.probability for answer in answers if answer.distance > 0.6]
    assert np.mean((np.array(fresh) - outcomes.held.mean()) ** 2) < 0.025  # Its cost in Brier.
    known = np.array([answer.probability for answer in index.predict(outcomes.values)])
    assert np.mean((known > 0.5) == outcomes.held) > 0.95


@pytest.mark.parametrize(
    ("features", "grasp", "cause"),
    [
        (BOX | {"width": np.nan}, at(0), "'width' is nan"),
        (BOX | {"width": np.inf}, at(0), "'width' is inf"),
        (BOX | {"width": 1e20}, at(0), "'width' is 1e\\+20"),
        ({"length": 0.2}, at(0), "missing 'width'"),
        (BOX | {"mass": 1}, at(0), "unknown 'mass'"),
        (BOX, at(0, (0, 0, 0, 0)), "quaternion of grasp has length 0"),
        (BOX, at(np.nan), "'x' is nan"),
        (BOX, Grasp(opening=-1), "opening is -1"),
        (BOX, Grasp(features={"force": 1}), "unknown 'force'"),
    ],
)
def test_a_bad_query_is_refused_by_name(features, grasp, cause):
    with pytest.raises(InputError, match=cause):
        BOXES.values(features, [grasp])


def test_one_record_in_millimetres_leaves_familiarity_as_it_was():
    outcomes = picks(20, 3)
    outcomes.values[7, :2] *= 1000
    outcomes.labels[7] = "mistake"
    index, crate = FeatureIndex(outcomes), {"length": 0.9, "width": 0.5}
    assert predict(index, at(0)).familiar
    assert not predict(index, at(0), crate).familiar
    assert not recall(index, crate, RecallOptions()).familiar


def test_an_opening_that_was_never_given_has_no_say():
    outcomes = picks()
    outcomes.values[:, 2] = np.nan
    assert predict(FeatureIndex(outcomes), at(0)).holds
    assert predict(FeatureIndex(picks()), at(0)._replace(opening=0.0)).holds
