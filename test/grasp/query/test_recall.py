import math

import numpy as np
import pytest

from localfit_ros.errors import InputError
from localfit_ros.grasp.query.feature_index import FeatureIndex
from support.grasps import BOX, LONG, at, history

SMALL = {"length": 0.1, "width": 0.03}
FLIP = (1.0, 0.0, 0.0, 0.0)  # Half a turn about x.


def offsets(memory, features=BOX, **options):
    return [round(found.grasp.pose[0], 3) for found in memory.recall(features, **options).grasps]


def test_an_empty_store_and_one_of_slips_have_nothing_to_recall(memory):
    for _ in range(2):
        found = memory.recall(BOX, allow_unfamiliar=True)
        assert (found.grasps, found.familiar) == ([], False)
        memory.record(at(0), False, BOX)


def test_the_nearest_object_comes_before_the_surest_grasp(memory):
    for _ in range(5):
        memory.record(at(0.01), True, SMALL, label="small")
    memory.record(at(0.02), True, BOX, label="big")
    memory.record(at(0.06), False, BOX, label="big")
    assert offsets(memory, BOX | {"length": 0.19}, max_grasps=5) == [0.02]
    assert memory.recall(BOX).object_label == "big"


def test_a_grasp_that_held_once_and_has_slipped_since_sinks(memory):
    for grasp, held in [(0.04, True), (0.0, True), (0.04, True)]:
        memory.record(at(grasp), held, BOX)
    assert offsets(memory, max_grasps=2) == [0.04, 0.0]
    memory.record(at(0.041), False, BOX)
    best, sunk = memory.recall(BOX, max_grasps=2).grasps
    assert (best.grasp, sunk.holds, sunk.slips) == (at(0.0), 2, 1)
    assert best.hold_probability > sunk.hold_probability


def test_a_recent_slip_counts_for_more_than_an_old_one(memory):
    for grasp, held in [(0.0, False), (0.0, True), (0.04, True), (0.04, False)]:
        memory.record(at(grasp), held, BOX)
    assert offsets(memory) == [0.0]


def test_camera_noise_does_not_make_a_new_object(memory):
    random = np.random.default_rng(0)

    def seen():
        return {name: size + random.normal(0, 0.001) for name, size in BOX.items()}

    memory.record(at(0.04), True, seen())
    for _ in range(6):
        memory.record(at(0.04), False, seen())
        memory.record(at(0.0), True, seen())
    assert [offsets(memory, seen()) for _ in range(30)] == [[0.0]] * 30


def test_the_best_few_are_distinct_and_exclusion_covers_near_copies(memory):
    ids = [memory.record(at(offset), True, BOX)[0] for offset in (0.0, 0.001, 0.03, -0.03)]
    assert len(offsets(memory, max_grasps=9)) == 3
    assert sorted(offsets(memory, max_grasps=9, exclude_ids=ids[:1])) == [-0.03, 0.03]
    elsewhere, _ = memory.record(at(0.031), True, SMALL)  # A copy with a record of its own.
    assert offsets(memory, max_grasps=9, exclude_ids=[ids[0], elsewhere]) == [-0.03]


def test_an_unfamiliar_object_gets_no_pose_unless_that_is_allowed(memory):
    memory.record(at(0), True, BOX)
    found = memory.recall(BOX | {"width": 50})
    assert (found.grasps, found.familiar, found.blame) == ([], False, "width")
    assert offsets(memory, BOX | {"width": 50}, allow_unfamiliar=True) == [0]
    # Nor does a familiar one, whose own grasp slips, borrow from an object that is so far away.
    for _ in range(5):
        memory.record(at(0), False, BOX)
    memory.record(at(0.04), True, BOX | {"width": 50})
    assert offsets(memory, max_grasps=9) == [0]
    assert 0.04 in offsets(memory, max_grasps=9, allow_unfamiliar=True)


def test_the_pose_is_placed_on_the_object(memory):
    memory.record(at(0.1, (0, 0, 0, 1)), True, BOX)
    quarter_turn = (0, 0, math.sqrt(0.5), math.sqrt(0.5))
    (found,) = memory.recall(BOX, object_pose=(1, 2, 3, *quarter_turn)).grasps
    assert found.pose == pytest.approx([1, 2.1, 3, *quarter_turn])


def test_a_flipped_box_frame_never_gives_a_grasp_from_under_the_table(memory):
    memory.record(at(0.0, z=0.02), True, BOX)
    flipped = {"object_pose": (0, 0, 0, *FLIP), "approach_direction": (0, 0, -1), "max_grasps": 9}
    assert memory.recall(BOX, **flipped).grasps == []
    (found,) = memory.recall(BOX, symmetries=[FLIP], **flipped).grasps
    assert np.abs(found.pose) == pytest.approx([0, 0, 0.02, 1, 0, 0, 0])
    assert found.pose[2] > 0
    for degrees, count in [(85, 1), (95, 0)]:  # From just above the table, and just below it.
        half = math.radians(degrees) / 2
        tilted = flipped | {"object_pose": (0, 0, 0, math.sin(half), 0, 0, math.cos(half))}
        assert len(offsets(memory, **tilted)) == count


def test_a_slip_counts_against_a_grasps_symmetric_twin(memory):
    memory.record(at(0.04), True, BOX)
    memory.record(at(-0.04, (0, 1, 0, 0)), False, BOX)
    assert memory.recall(BOX).grasps[0].slips == 0
    assert memory.recall(BOX, symmetries=[(0, 0, 1, 0)]).grasps[0].slips == 1


def test_recall_leaves_the_stored_objects_as_they_were(memory):
    memory.record(at(0), True, BOX)
    memory.recall(BOX | {"width": 0.051})
    assert memory.index.outcomes.values[0, 1] == 0.05


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"object_pose": (0,) * 7}, "quaternion of the object"),
        ({"symmetries": [(0, 0, 3.14, 0)]}, "quaternion of symmetry"),
        ({"max_grasps": 0}, "max_grasps"),
        ({"max_approach_angle": 45}, "rad"),
        ({"exclude_ids": ["first"]}, "'first' is not a grasp's id"),
    ],
)
def test_bad_options_are_refused(memory, options, cause):
    with pytest.raises(InputError, match=cause):
        memory.recall(BOX, **options)


def test_slips_on_a_new_object_sink_the_grasp_that_it_borrowed(memory):
    for offset in (0.0, 0.04, 0.04):
        memory.record(at(offset), True, BOX, label="known")
    longer = BOX | {"length": 0.23}
    assert offsets(memory, longer, allow_unfamiliar=True) == [0.04]
    for _ in range(3):
        memory.record(at(0.04), False, longer, label="new")
    assert offsets(memory, longer, allow_unfamiliar=True) == [0.0]
    assert offsets(memory) == [0.04]


def test_an_opening_that_was_not_recorded_is_not_made_up(memory):
    memory.record(at(0), True, SMALL)
    memory.record(at(0)._replace(opening=0.0), True, BOX)
    assert memory.recall(BOX).grasps[0].grasp.opening == 0


def test_noisy_repeats_of_a_grasp_stop_adding_distinct_grasps_to_search():
    random = np.random.default_rng(0)
    attempts = history([(LONG, 0, np.ones(30_000, dtype=bool))])
    attempts.values[:, 4:7] += random.normal(0, 0.01, (len(attempts), 3))
    assert len(FeatureIndex(attempts).neighbours) < 2000
