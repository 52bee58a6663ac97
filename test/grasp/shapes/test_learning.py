"""What memory adds: a fitted shape prior, recall by registration, and a part's history."""

import uuid

import numpy as np
import pytest

from localfit_ros.errors import InputError
from localfit_ros.grasp.memory import GraspMemory
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.shapes.candidates import DOWN, sample_grasps
from localfit_ros.grasp.shapes.index import ShapeIndex
from localfit_ros.grasp.shapes.propose import propose
from localfit_ros.grasp.shapes.registration import Target
from localfit_ros.grasp.shapes.scene import Scene
from localfit_ros.harness.objects import SCHEMA, SUPPORT, Piece, Placed, random_object
from support.clouds import BOX, JAWS, MALLET, collides, frame_of, lever, options, view


@pytest.fixture
def memory(tmp_path):
    with GraspMemory(tmp_path / "grasps.db", SCHEMA) as opened:
        yield opened


def pick(memory, placed, seed, holds=None, **changes):
    """The first proposal in a fresh pose. It is recorded, if there is a rule for its outcome."""
    placed = placed._replace(yaw=2.4 * seed)
    best = memory.propose(view(placed, seed), support_height=0, **changes)[0]
    if holds:
        memory.record(best.id, holds(placed, best), label=placed.kind)
    return placed, best


def balanced(placed, grasp):
    return bool(lever(placed, grasp) < 0.02)


@pytest.mark.parametrize(("placed", "ways"), [(MALLET, 1), (BOX, 2)])
def test_registration_finds_every_way_that_a_shape_fits_and_no_other(placed, ways):
    for seed in range(1, 6):
        old, new = (
            Scene(SCHEMA, view(placed._replace(yaw=yaw), seed), SUPPORT) for yaw in (0, seed)
        )
        turns = Target.of(new.cloud, new.solid).register(old.view).moves[:, 0]
        assert sorted(np.cos(turns - seed)) == pytest.approx([-1, 1][-ways:], abs=0.002)


def test_it_finds_a_hidden_mass_and_then_recalls_that_grasp_in_any_pose(memory):
    outcomes = [balanced(*pick(memory, MALLET, seed, balanced)) for seed in range(12)]
    assert not outcomes[0]
    for seed in range(20, 26):
        placed, best = pick(memory, MALLET, seed)
        assert (balanced(placed, best), best.source, best.holds) == (True, "recalled", True)


def test_a_part_of_another_size_or_resting_another_way_is_not_known(memory):
    pick(memory, BOX, 0, lambda *_: True)
    sizes = {(0.12, 0.04, 0.05): True, (0.12, 0.05, 0.04): False, (0.15, 0.04, 0.05): False}
    for size, known in sizes.items():
        found = memory.propose(view(Placed("", (Piece("box", size),), 1.0), 1), support_height=0)
        assert (found.known, found.label) == (known, "box" * known)


def test_a_recalled_grasp_is_not_offered_where_it_collides_or_outside_the_cone(memory):
    tall = Placed("can", (Piece("box", (0.08, 0.04, 0.16)),))
    for seed in range(3):
        pick(memory, tall, seed, lambda *_: True)
    lid = Placed("", (Piece("box", (0.03, 0.03, 0.17), 0.0, 0.045),))
    found = memory.propose(view(tall, 9), support_height=0, obstacles=view(lid))
    assert found.known
    assert not any(collides(one, lid.parts()) for one in found)
    _, side = pick(memory, tall, 0, approach_direction=(1, 0, 0), max_approach_angle=0.2)
    assert frame_of(side)[2, 0] > 0.97


def test_a_grasp_that_starts_to_slip_is_given_up_however_long_it_held(memory):
    def off_centre(placed, grasp):
        return not balanced(placed, grasp)

    for seed in range(60):
        pick(memory, BOX, seed, lambda *_: True)
    assert pick(memory, BOX, 99)[1].hold_probability > 0.95
    slips = [balanced(*pick(memory, BOX, seed, off_centre)) for seed in range(60, 100)]
    assert slips[0]
    assert sum(slips) <= 8
    assert sum(slips[20:]) <= 1


def test_a_part_that_always_slips_is_not_promised(memory):
    for seed in range(10):
        pick(memory, BOX, seed, lambda *_: False)
    best = pick(memory, BOX, 99)[1]
    assert (best.holds, best.hold_probability < 0.3) == (False, True)


def test_what_slips_on_other_objects_is_avoided_on_a_new_one():
    """Against the prior: this hand holds only when it comes in aslant."""
    random, parts = np.random.default_rng(0), []
    for number in range(20):
        scene = Scene(SCHEMA, view(random_object(random, "can"), number), SUPPORT)
        free = scene.grasps(*sample_grasps(scene.solid, JAWS, DOWN, np.pi / 2)).free()
        tried = free.rows(random.permutation(len(free.frames))[:15])
        aslant = tried.frames[:, 2, 2] > -0.9
        parts.append(
            Outcomes.of(SCHEMA, scene.values(tried), aslant, str(number), views=[scene.view])
        )
    found = propose(ShapeIndex(Outcomes.joined(parts)), view(BOX), options())
    best = found[0]
    assert (found.known, best.source, best.holds) == (False, "sampled", True)
    assert frame_of(best)[2, 2] > -0.9


def test_a_proposal_can_be_recorded_after_a_restart(memory):
    found = memory.propose(view(BOX), support_height=0)
    with GraspMemory(memory.store.path) as restarted:
        assert restarted.record(found[1].id, False) == (found[1].id, False)
        stored = restarted.index.outcomes
    assert np.array_equal(stored.values, [found[1].values])
    assert list(stored.views) == [found.scene.view]


def test_a_proposal_counts_once_also_after_a_restart_and_an_unknown_one_is_refused(memory):
    (_, best), unknown = pick(memory, BOX, 0), str(uuid.uuid4())
    assert [memory.record(best.id, True) for _ in range(2)] == [
        (best.id, False),
        (best.id, True),
    ]
    assert not memory.record(best.id, False, request_key="again")[1]
    with GraspMemory(memory.store.path) as restarted:
        assert restarted.record(best.id, True) == (best.id, True)
        for one, cause in (best.id, "^The proposal was"), (unknown, "not one of"), ("x", "UUID"):
            with pytest.raises(InputError, match=cause):
                restarted.record(one, False)
    assert len(memory.store) == 2


def test_a_mallet_with_a_small_head_is_never_flipped():
    head = Piece("box", (0.023, 0.06, 0.024), 0.13)
    mallet = Placed("", (Piece("box", (0.26, 0.024, 0.024), -0.0115), head))
    scenes = [Scene(SCHEMA, view(mallet._replace(yaw=yaw), yaw), SUPPORT) for yaw in range(7)]
    errors = [
        turn - yaw + old_yaw
        for yaw, new in enumerate(scenes)
        for old_yaw, old in enumerate(scenes)
        for turn in Target.of(new.cloud, new.solid).register(old.view).moves[:, 0]
    ]
    assert len(errors) > 0.9 * len(scenes) ** 2
    assert np.cos(errors).min() > 0.99


def test_slips_all_over_a_part_lower_the_grasps_that_were_not_attempted(memory):
    proposed = [pick(memory, BOX, seed, lambda *_: False)[1] for seed in range(8)]
    assert np.mean([grasp.hold_probability for grasp in proposed[4:]]) < 0.22


def test_a_hold_is_still_recalled_after_many_newer_views_with_slips(memory):
    pick(memory, MALLET, 0, lambda *_: True)
    for seed in range(1, 17):
        found = memory.propose(view(MALLET._replace(yaw=seed), seed), support_height=0)
        memory.record(found[-1], False)
    assert 0 in memory.index.match(Scene(SCHEMA, view(MALLET, 30), SUPPORT)).rows
