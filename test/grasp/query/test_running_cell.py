"""What grasp memory predicts as a cell runs on: parts change, new ones come, history grows."""

import time
import tracemalloc
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from localfit_ros.grasp.exchange.prune import thin
from localfit_ros.grasp.memory import GraspMemory
from localfit_ros.grasp.outcomes import Outcomes, id_texts
from localfit_ros.grasp.poses import checked_symmetries
from localfit_ros.grasp.query.feature_index import FeatureIndex
from localfit_ros.grasp.query.recall import RecallOptions, recall
from localfit_ros.grasp.schema import Grasp, Schema
from support.grasps import BOX, BOXES, LONG, PARTS, SHORT, TURNS, at, history, picks, sized

FIVE = [SHORT, (0.12, 0.06, 0.08), (0.25, 0.03, 0.03), (0.16, 0.04, 0.2), (0.3, 0.06, 0.06)]


def predict(index, size, x=0.0):
    return index.predict(PARTS.values(sized(size), [at(x)]))[0]


def recalled(index, size, **options):
    return recall(index, sized(size), RecallOptions(**options)).grasps


def live(outcomes, last):
    """Built on all but the `last` outcomes, which then arrive one by one."""
    index = FeatureIndex(outcomes.rows(slice(-last)))
    for row in range(len(outcomes) - last, len(outcomes)):
        index.add(outcomes.rows([row]))
    return index


@pytest.mark.parametrize("size", [LONG, SHORT])
@pytest.mark.parametrize(("holds", "seed"), [*product([20, 1000], range(3)), (20_000, 0)])
def test_five_slips_outweigh_any_history_and_one_does_not(size, holds, seed):
    outcomes = history([(size, 0, [1] * holds + [0] * 5)], seed=seed)
    assert predict(FeatureIndex(outcomes.rows(slice(-4))), size).probability > 0.8
    for index in (FeatureIndex(outcomes), live(outcomes, 5)):
        assert predict(index, size).probability < 0.4
        assert not predict(index, size).holds


@pytest.mark.parametrize("noise", [0.001, 0.002, 0.003])
@pytest.mark.parametrize("size", [LONG, (0.06, 0.03, 0.015)])
def test_slips_count_when_neither_view_nor_pose_is_ever_quite_the_same(size, noise):
    outcomes = history([(size, 0, [1] * 1000 + [0] * 5)], noise=noise)
    outcomes.values[:, 3:7] += np.random.default_rng(0).normal(0, noise, (1005, 4))
    index = FeatureIndex(outcomes)
    assert np.mean([one.holds for one in index.predict(outcomes.values[:100])]) < 0.1
    assert np.bincount(np.unique(index.history.parts(), return_inverse=True)[1]).max() > 990


def test_sizes_that_really_differ_are_not_taken_for_noise():
    widths = np.random.default_rng(0).uniform(0.04, 0.06, 400)
    segments = [((0.2, width, 0.04), 0, [width < 0.05]) for width in widths]
    index = FeatureIndex(history(segments, noise=0.0003))
    assert [predict(index, (0.2, width, 0.04)).holds for width in (0.043, 0.058)] == [True, False]


def test_a_label_shows_how_noisy_other_features_are():
    schema, random = Schema([f"code {number}" for number in range(32)]), np.random.default_rng(0)
    codes = random.normal(size=(5, 32))[np.arange(1025) % 5] + random.normal(0, 0.1, (1025, 32))
    values = np.hstack([codes, np.tile(PARTS.grasp_values(at(0)), (1025, 1))])
    rows = np.arange(1025)
    outcomes = Outcomes.of(
        schema, values, (rows < 1000) | (rows % 5 > 0), (rows % 5).astype(str), rows
    )
    assert [one.holds for one in FeatureIndex(outcomes).predict(values[:3])] == [False, True, True]


def test_flags_that_agree_do_not_make_two_sizes_one_object():
    schema = Schema(["length", *(f"is kind {kind}" for kind in range(50))])
    rows = np.hstack(
        [
            np.full((500, 1), 0.2),
            np.eye(50)[np.arange(500) % 50],
            np.tile(PARTS.grasp_values(at(0)), (500, 1)),
        ]
    )
    index, shorter = FeatureIndex(Outcomes.of(schema, rows, True)), rows[:1].copy()
    shorter[0, 0] = 0.14
    assert index.predict(shorter)[0].probability < 0.75


def test_a_small_part_tells_grasps_4_mm_apart():
    chip = (0.012, 0.004, 0.003)
    index = FeatureIndex(history([(chip, 0, [1]), (chip, 0.004, [0])] * 50, noise=0.0001))
    assert (predict(index, chip).holds, predict(index, chip, 0.004).holds) == (True, False)


def test_a_first_attempt_with_no_opening_does_not_join_all_openings(memory):
    memory.record(at(0)._replace(opening=0.0), True, BOX)
    narrow, wide = at(0), at(0)._replace(opening=0.09)
    for _ in range(10):
        memory.record(narrow, True, BOX)
        memory.record(wide, False, BOX)
    assert [one.holds for one in memory.predict_hold(BOX, [narrow, wide])] == [True, False]


@pytest.mark.parametrize("stamps", ["fast", "stuck"])
def test_a_wrong_clock_does_not_hide_slips(memory, stamps):
    for second in range(30):
        memory.record(
            at(0), True, BOX, stamp=time.time() + 3600 + second if stamps == "fast" else 5
        )
    for _ in range(5):
        memory.record(at(0), False, BOX, stamp=None if stamps == "fast" else 5)
    with GraspMemory(memory.store.path) as again:
        assert not any(one.predict_hold(BOX, [at(0)])[0].holds for one in (memory, again))


def test_recall_stays_on_one_pose_when_the_robot_is_never_exact():
    outcomes = history([(LONG, 0, [1] * 50)])
    outcomes.values[1:, 4] += np.random.default_rng(0).normal(0, 0.001, 49)
    assert recalled(FeatureIndex(outcomes), LONG)[0].grasp == at(0)


def test_pruning_does_not_revive_a_grasp_that_has_begun_to_slip():
    assert not predict(
        FeatureIndex(thin(history([(LONG, 0, [1] * 3000 + [0] * 10)]), 100)), LONG
    ).holds


def test_a_grasp_that_holds_again_is_predicted_to_hold_again():
    assert predict(FeatureIndex(history([(LONG, 0, [1] * 300 + [0] * 300 + [1] * 5)])), LONG).holds


def test_a_table_with_no_times_has_no_recent_end():
    for held in ([1] * 700 + [0] * 300, [0] * 300 + [1] * 700):
        outcomes = replace(history([(LONG, 0, held)]), time=np.full(1000, 1.7e9))
        assert predict(FeatureIndex(outcomes), LONG).probability == pytest.approx(0.7, abs=0.12)


def test_dates_set_the_order_and_a_clock_with_no_date_does_not():
    outcomes = history([(LONG, 0, [1] * 100 + [0] * 5)])
    assert not predict(FeatureIndex(outcomes.rows(slice(None, None, -1))), LONG).holds
    outcomes.time[-5:] = np.arange(5)
    assert not predict(FeatureIndex(outcomes), LONG).holds


def test_old_holds_that_are_recorded_late_do_not_revive_a_grasp(path):
    with GraspMemory(path, PARTS) as memory:
        memory.store.add(history([(LONG, 0, [1] * 300 + [0] * 5)]))
    with GraspMemory(path) as memory:
        for second in range(6):
            memory.record(at(0), True, sized(LONG), stamp=1.6e9 + second)
        assert not memory.predict_hold(sized(LONG), [at(0)])[0].holds


def test_worn_pads_lower_the_probabilities_for_objects_that_were_never_seen():
    random = np.random.default_rng(0)
    sizes = map(tuple, random.uniform((0.1, 0.02, 0.02), (0.3, 0.1, 0.1), (3200, 3)))
    held = random.random(3200) < np.where(np.arange(3200) < 3000, 0.95, 0.6)
    outcomes = history([(size, 0, [one]) for size, one in zip(sizes, held, strict=True)])
    asked = outcomes.values[:200] * ([1.03] * 3 + [1] * 8)
    for index in (FeatureIndex(outcomes), live(outcomes, 200)):
        assert index.score(asked)[0]["probability"].mean() == pytest.approx(0.6, abs=0.13)


@pytest.mark.parametrize("symmetries", [(), [(0, 0, 1, 0)], TURNS[89::90]])
def test_recall_and_the_prediction_give_one_number(symmetries):
    index = FeatureIndex(picks())
    for row in picks(10, 1, seed=1).values:
        features = dict(zip(BOX, row, strict=False))
        found = recall(index, features, RecallOptions(max_grasps=4, symmetries=symmetries)).grasps
        values = BOXES.values(features, [one.grasp for one in found])
        for one, voted in zip(
            found, index.predict(values, checked_symmetries(symmetries)), strict=True
        ):
            assert (one.hold_probability, one.uncertainty, one.optimistic) == pytest.approx(
                voted[:3]
            )
    assert len(found) == 4


def test_a_healthy_store_does_not_vouch_for_a_grasp_that_has_only_slipped():
    healthy = [(size, 0, np.arange(100) % 30 > 0) for size in [LONG, *FIVE]]
    index = FeatureIndex(history([*healthy, (LONG, 0.08, [0] * 15)]))
    for size in (LONG, (0.23, 0.05, 0.04)):
        assert not predict(index, size, 0.08).holds
        assert predict(index, size, 0.08).probability < 0.5


def test_the_probability_falls_with_distance_from_the_evidence():
    index = FeatureIndex(history([(size, 0, [1] * 50) for size in [LONG, *FIVE]]))
    by_place = [predict(index, LONG, x) for x in (0, 0.01, 0.03, 0.1, 1)]
    by_size = [predict(index, (0.2, 0.05 * scale, 0.04)) for scale in (1, 1.2, 2, 5, 1000)]
    for votes in (by_place, by_size):
        chances = [one.probability for one in votes]
        assert chances == sorted(chances, reverse=True)
        assert chances[0] > 0.95
        assert (chances[-1], votes[-1].holds) == (pytest.approx(0.5, abs=0.01), False)


@pytest.mark.parametrize("size", [(0.12, 0.095, 0.08), (0.16, 0.04, 0.35), (0.3, 0.095, 0.01)])
@pytest.mark.parametrize("named", [True, False])
def test_five_parts_say_little_of_one_that_is_far_larger(size, named):
    labels = {one: str(one) for one in FIVE if named}
    index = FeatureIndex(history([(one, 0, [1] * 40) for one in FIVE], labels=labels))
    assert not recall(index, sized(size), RecallOptions()).familiar
    assert recalled(index, size, allow_unfamiliar=True)[0].hold_probability < 0.65


def test_small_parts_stay_apart_in_a_store_with_cartons():
    small, larger = (0.02, 0.01, 0.01), (0.032, 0.013, 0.014)
    segments = [(small, 0, [1] * 10), (larger, 0.01, [1]), ((0.3, 0.07, 0.15), 0, [1] * 200)]
    (found,) = recalled(FeatureIndex(history(segments, noise=0.0003)), larger, max_grasps=3)
    assert (found.grasp.pose[0], found.holds) == (0.01, 1)


def test_one_label_has_a_grasp_for_each_way_that_it_rests():
    standing, lying = (0.06, 0.04, 0.2), (0.2, 0.06, 0.04)
    segments = [(standing, at(0, z=0.08), [1] * 20), (lying, at(0), [1] * 3)]
    index = FeatureIndex(history(segments, labels={standing: "can", lying: "can"}))
    assert [one.grasp for one in recalled(index, lying, max_grasps=2)] == [at(0)]
    assert [one.grasp for one in recalled(index, standing, max_grasps=2)] == [at(0, z=0.08)]


def test_two_labels_that_a_good_camera_can_tell_apart_keep_their_own_histories():
    other = (0.208, 0.05, 0.04)
    segments = [(LONG, 0, [1] * 3), (other, 0, [0] * 3), (other, 0.05, [1] * 3)] * 10
    index = FeatureIndex(history(segments, labels={LONG: "a", other: "b"}, noise=0.0002))
    assert (predict(index, LONG).holds, predict(index, other).holds) == (True, False)
    assert [one.grasp for one in recalled(index, LONG, max_grasps=2)] == [at(0)]


def test_recall_goes_on_to_the_next_object_when_the_nearest_has_nothing_good():
    others = [(size, 0, [1]) for size in FIVE]
    segments = [*others, ((0.225, 0.05, 0.04), 0, [1] * 50), (LONG, 0.07, [1] + [0] * 50)]
    index = FeatureIndex(history(segments, noise=0))
    good, dead = recalled(index, LONG, max_grasps=9)
    assert (good.grasp, good.holds, dead.grasp, dead.slips) == (at(0), 50, at(0.07), 50)
    assert recalled(index, LONG, exclude_ids=[dead.id]) == [good]


def test_an_old_good_grasp_is_still_on_offer_after_thousands_of_others():
    places = np.random.default_rng(0).uniform(0.03, 0.5, (3000, 2))
    slips = [(LONG, at(x, z=z), [0]) for x, z in places]
    assert recalled(FeatureIndex(history([(LONG, 0, [1] * 3), *slips])), LONG)[0].grasp == at(0)


def test_uncertainty_and_optimism_shrink_as_a_history_grows():
    few, many = (
        predict(FeatureIndex(history([(LONG, 0, [0, 1, 1, 1] * n)])), LONG) for n in (1, 30)
    )
    assert few.uncertainty > 2 * many.uncertainty > 0
    assert few.optimistic - few.probability > many.optimistic - many.probability >= 0


def test_the_cost_of_recall_is_bounded_whatever_is_stored_or_excluded():
    outcomes = history([(LONG, 0, [1] * 20_000)])
    outcomes.values[:300, 4:7] = np.random.default_rng(0).uniform(-0.05, 0.05, (300, 3))
    index, excluded = FeatureIndex(outcomes), id_texts(outcomes.ids[:100])
    recalled(index, LONG)
    tracemalloc.start()
    (found,) = recalled(index, LONG, symmetries=TURNS, exclude_ids=excluded)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.holds, len(index.neighbours) <= 301) == (19_700, True)
    assert peak < 5e6


def test_the_forests_weight_is_measured_again_as_a_store_grows(memory):
    memory.store.add(picks(20, 3, informative=False))
    with GraspMemory(memory.store.path) as running:
        before, later = running.index.fit.slope, picks(20, 15, seed=1)
        for row, held in zip(later.values, later.held, strict=True):
            running.record(BOXES.grasp(row), held, dict(zip(BOX, row, strict=False)))
        assert running.index.fit.slope > before + 0.3


def test_a_new_outcome_votes_on_other_objects_before_the_trees_are_grown_again():
    index, asked = FeatureIndex(picks()), BOXES.values(BOX, [at(0.03)])
    before = index.predict(asked)[0]
    slip = Outcomes.of(BOXES, BOXES.values(BOX | {"length": 0.25}, [at(0.03)]), False, time=1000)
    index.add(slip)
    after = index.predict(asked)[0]
    assert id_texts(slip.ids)[0] in after.voter_ids
    assert after.probability < before.probability


def test_features_that_pass_through_zero_or_are_all_there_is_keep_a_history():
    schema = Schema(["tilt"], ["force"], has_pose=False)
    random, held = np.random.default_rng(0), np.arange(305) < 300
    tilts = np.append(random.choice([-1, 0, 1], 300), [0] * 5) + random.normal(0, 0.005, 305)
    values = np.column_stack([tilts, random.normal(30, 0.1, 305), np.full(305, np.nan)])
    index = FeatureIndex(Outcomes.of(schema, values, held, time=np.arange(305)))
    asked = [schema.values({"tilt": tilt}, [Grasp(features={"force": 30})]) for tilt in (0, 1)]
    assert [one.holds for one in index.predict(np.vstack(asked))] == [False, True]


def test_one_part_with_many_touch_readings_is_learned():
    schema = Schema(["length"], [f"touch {number}" for number in range(20)], has_pose=False)
    touch = np.random.default_rng(0).normal(size=(700, 20))
    values, held = np.column_stack([np.full(700, 0.2), touch, np.full(700, 0.05)]), touch[:, 0] > 0
    votes = FeatureIndex(Outcomes.of(schema, values[:500], held[:500])).predict(values[500:])
    assert np.mean([one.holds for one in votes] == held[500:]) > 0.9
