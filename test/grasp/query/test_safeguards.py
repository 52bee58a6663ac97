"""Rules of the scorer that matter only in unusual stores. Each test fails without its rule."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.query.constants import NEIGHBOURS
from localfit_ros.grasp.query.feature_index import FeatureIndex
from localfit_ros.grasp.query.forest import Forest, leaf_members
from localfit_ros.grasp.schema import Schema
from support.grasps import LONG, PARTS, at, history, picks, sized


def probability(index, x, size=LONG):
    return index.predict(PARTS.values(sized(size), [at(x)]))[0].probability


def test_one_wild_value_does_not_blunt_a_grasp_feature():
    offsets = np.append(np.linspace(-1, 1, 200), 1e6)
    schema = Schema(grasp_features=["offset"], has_pose=False)
    values = np.column_stack([offsets, 0 * offsets])
    index = FeatureIndex(Outcomes.of(schema, values, abs(offsets) < 0.5))
    middle, end = index.predict(np.array([[0.0, 0.0], [0.9, 0.0]]))
    assert middle.probability > 0.8 > 0.2 > end.probability


def test_a_few_noisy_views_of_a_thin_part_are_one_part():
    index = FeatureIndex(history([((0.1, 0.1, 0.002), 0.0, [1] * 6), (LONG, 0.0, [1])], noise=5e-4))
    assert len(set(index.history.parts())) == 2


def test_a_known_object_is_found_among_many_whose_grasps_are_nearer():
    random, found = np.random.default_rng(0), 0
    sizes = random.uniform(0.03, 0.3, (400, 3))
    poses = np.column_stack(
        [random.uniform(-0.1, 0.1, (4400, 3)), Rotation.random(4400, 0).as_quat()]
    )
    values = np.column_stack([np.tile(sizes, (11, 1)), np.full(4400, 0.05), poses])
    index = FeatureIndex(Outcomes.of(PARTS, values[:4000], True))
    for row in values[4000:]:
        point = index.space.points(coordinates := index.space.coordinates(row[None]))
        near = index.history.coordinates(index.neighbours.candidates(point, NEIGHBOURS)[0])
        found += abs(near[:, :3] - coordinates[:, :3]).max(axis=1).min() < 1
    assert found > 320


def test_unlabelled_parts_that_differ_by_a_centimetre_are_not_taken_for_camera_noise():
    random = np.random.default_rng(0)
    large = [(tuple(size), 0.0, [1]) for size in random.normal(0.3, 0.01, (60, 3))]
    small = [((0.04, 0.03, 0.02), 0.0, [1] * 3), ((0.05, 0.04, 0.03), 0.0, [0] * 3)]
    index = FeatureIndex(history(large + small, noise=0))
    assert len(set(index.history.parts()[-6:])) == 2


def test_a_new_part_is_judged_by_how_similar_parts_hold_lately():
    sizes = [(0.1 + 0.02 * step, 0.05, 0.04) for step in range(8)]
    before = [(size, 0.0, [0] * 200) for size in sizes]
    since = [(size, 0.0, [1] * 30) for size in sizes]
    assert probability(FeatureIndex(history(before + since)), 0.0, (0.17, 0.06, 0.05)) > 0.5


def test_ordinary_bad_luck_does_not_lower_the_cells_probabilities():
    outcomes, lowered = picks(tries=30), 0
    for seed in range(10):
        held = np.random.default_rng(seed).random(len(outcomes)) < 0.8
        lowered += FeatureIndex(replace(outcomes, held=held)).monitor.cell.factor < 1
    assert lowered <= 2


def test_a_long_history_does_not_vouch_for_a_grasp_2_cm_away():
    index = FeatureIndex(history([(LONG, 0.0, [1] * 100), (LONG, 0.05, [0] * 3)]))
    assert probability(index, 0.021) < 0.8


def test_a_proven_grasp_ranks_above_an_untried_one_between_two_proven_grasps():
    index = FeatureIndex(history([(LONG, -0.006, [1] * 50), (LONG, 0.006, [1] * 50)]))
    assert probability(index, 0.006) > probability(index, 0.0)


def test_a_slip_among_grasps_that_all_held_votes_only_near_itself():
    numbers, points = np.arange(200), np.linspace(-1, 1, 200)[:, None]
    forest = Forest(numbers, points, np.ones(200), numbers)
    forest.add(np.array([200]), points[-1:])
    near, far = (leaf_members(forest.nodes, forest.links.rows, one)[0] for one in points[[-1, 0]])
    assert 200 in near
    assert 200 not in far


def test_an_exact_match_does_not_hide_the_slips_of_the_same_part_under_a_new_label():
    again = (LONG[0] + 1e-4, *LONG[1:])
    attempts = [(LONG, 0.0, [1] * 20), (again, 0.0, [0] * 10)]
    index = FeatureIndex(history(attempts, labels={LONG: "rod", again: "new rod"}, noise=0))
    assert probability(index, 0.0) < 0.5
