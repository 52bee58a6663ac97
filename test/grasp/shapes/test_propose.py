"""What geometry alone must get right."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from localfit_ros.errors import InputError
from localfit_ros.grasp.hand import read_hand
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.schema import Schema
from localfit_ros.grasp.shapes.cloud import MAX_POINTS
from localfit_ros.grasp.shapes.index import ShapeIndex
from localfit_ros.grasp.shapes.propose import propose
from localfit_ros.harness.objects import HAND, KINDS, SCHEMA, Piece, Placed, random_object
from support.clouds import BOX, collides, frame_of, options, view

HANDS = Path(__file__).parents[3] / "config" / "hands"
SEEN = view(BOX)
TALL = Placed("can", (Piece("cylinder", (0.05, 0.05, 0.2)),))


def proposed(points, schema=SCHEMA, **changes):
    return propose(ShapeIndex(Outcomes.of(schema, np.empty(0), ())), points, options(**changes))


def table(side=0.3):
    x, y = np.meshgrid(*[np.arange(-side / 2, side / 2, 0.002)] * 2)
    return np.column_stack(
        [x.ravel(), y.ravel(), np.random.default_rng(0).normal(0, 0.001, x.size)]
    )


def assert_across_the_middle(found, to_table=lambda frame: frame):
    closing, _, approach, tips = to_table(frame_of(found[0]))
    assert (abs(closing[1]), approach[2]) == pytest.approx((1, -1), abs=0.02)
    assert tips[:2] == pytest.approx([0, 0], abs=0.008)
    assert found[0].opening == pytest.approx(0.04, abs=0.004)


def test_an_empty_store_grips_a_box_across_its_middle_and_says_that_it_guesses():
    assert_across_the_middle(found := proposed(SEEN))
    assert {(one.source, one.holds) for one in found} == {("guess", False)}
    assert "guess" in found.remark()
    chances = [one.hold_probability for one in found]
    assert chances == sorted(chances, reverse=True)


@pytest.mark.parametrize("kind", KINDS)
def test_no_proposal_collides_even_with_the_side_that_was_not_seen(kind):
    random = np.random.default_rng(0)
    for seed in range(4):
        placed = random_object(random, kind)
        grasps = proposed(view(placed, seed, random.uniform(0, 0.9)), max_grasps=5)
        assert grasps
        assert not any(collides(one, placed.parts()) for one in grasps)
        assert all(0 < one.opening < one.pre_opening <= HAND.max_opening for one in grasps)


@pytest.mark.parametrize("direction", [(0, 0, -1), (0, 1, 0), (-1, 0, -1)])
def test_grasps_keep_within_the_cone_from_above_or_from_the_side(direction):
    grasps = proposed(view(TALL), approach_direction=direction, max_approach_angle=0.3)
    assert grasps
    for one in grasps:
        assert frame_of(one)[2] @ direction / np.linalg.norm(direction) > np.cos(0.3)
        assert not collides(one, TALL.parts())


def test_under_a_shelf_it_comes_from_the_side():
    shelf = table(0.2) + np.array([0, 0, 0.33])
    best = proposed(view(TALL), obstacles=shelf)[0]
    assert not collides(best, [*TALL.parts(), np.vstack([shelf, shelf + 0.001])])
    assert frame_of(best)[2, 2] > -0.9


def test_it_keeps_clear_of_a_neighbour_and_a_whole_scene_will_do_for_obstacles():
    neighbour = Placed("box", (Piece("box", (0.05, 0.03, 0.06), 0.0, 0.045),))
    scene = np.vstack([view(neighbour, tilt=0), SEEN, table()])
    assert collides(proposed(SEEN)[0], neighbour.parts())
    grasps = proposed(SEEN, obstacles=scene)
    assert grasps
    assert not any(collides(one, BOX.parts() + neighbour.parts()) for one in grasps)


def test_an_object_that_is_too_wide_gets_no_grasp_and_the_reason():
    found = proposed(view(Placed("box", (Piece("box", (0.15, 0.12, 0.05)),))))
    assert not found
    assert "too wide" in found.remark()


@pytest.mark.parametrize("size", [(0.1, 0.1, 0.1), (0.3, 0.26, 0.06)])
def test_neither_a_corner_nor_a_stray_point_of_a_wide_object_is_promised(size):
    for seed in range(8):
        found = proposed(view(Placed("box", (Piece("box", size),), 0.2 * seed), seed))
        assert found.remark().startswith("No grasp")
        assert all(frame_of(one)[3, 2] < size[2] for one in found)


def test_in_a_cameras_frame_it_gives_the_same_grasp():
    turn, shift = Rotation.from_euler("xyz", (2.4, 0.3, 1.0)), np.array([0.1, -0.05, 0.7])
    up = turn.apply([0, 0, 1])

    def to_table(frame):
        return turn.inv().apply(frame - np.outer([0, 0, 0, 1], shift))

    found = proposed(turn.apply(SEEN) + shift, support_plane=3 * np.append(up, -up @ shift))
    assert_across_the_middle(found, to_table)


def test_nan_zeros_strays_and_a_rim_of_table_change_nothing():
    random = np.random.default_rng(0)
    strays, clump = (
        random.uniform(-0.25, 0.25, (60, 3)),
        random.normal((0.4, 0.6, 0.3), 0.002, (25, 3)),
    )
    rim = table(0.14)[::4]
    messy = np.vstack(
        [SEEN, np.full((9000, 3), np.nan), np.zeros((9000, 3)), [[np.inf] * 3], strays, clump, rim]
    )
    assert_across_the_middle(proposed(random.permutation(messy)))


@pytest.mark.parametrize("count", [400, 300_000])
def test_a_sparse_or_a_dense_cloud_will_do(count):
    random = np.random.default_rng(0)
    points = SEEN[random.choice(len(SEEN), count, replace=count > len(SEEN))]
    assert not collides(
        best := proposed(points + random.normal(0, 3e-4, points.shape))[0], BOX.parts()
    )
    assert best.opening == pytest.approx(0.04, abs=0.005)


def test_with_no_support_the_fingers_go_no_lower_than_what_was_seen():
    raised = SEEN[SEEN[:, 2] > 0.02] + (0, 0, 0.8)
    assert all(frame_of(one)[3, 2] > 0.82 for one in proposed(raised, support_plane=None) or [None])


@pytest.mark.parametrize(
    ("points", "changes", "cause"),
    [
        (1000 * SEEN, {}, "millimetres"),
        (np.empty((0, 3)), {}, "empty"),
        (np.full((500, 3), np.nan), {}, "empty"),
        (np.ones((500, 3)) * 0.05, {}, "empty"),
        (np.vstack([SEEN, table(0.3)]), {}, "whole scene"),
        (np.vstack([SEEN, table(0.3)]), {"support_plane": None}, "whole scene"),
        (np.vstack([SEEN, table(1.0)[::9]]), {}, "whole scene"),
        (np.vstack([SEEN, SEEN + np.array([0, 0.2, 0])]), {}, "several objects"),
        (np.broadcast_to(0.1, (MAX_POINTS + 1, 3)), {}, "the limit is"),
        (SEEN, {"support_plane": (0, 0, 0, 0)}, "give the plane"),
        (SEEN, {"support_plane": (0, 0, -1, 0)}, "must point up"),
        (SEEN, {"support_plane": (0, 0, 1, 0.8)}, "cannot rest"),
        (SEEN, {"obstacles": 1000 * (SEEN + 0.2)}, "in metres"),
        (SEEN, {"max_approach_angle": 45}, "radians"),
        (SEEN, {"max_grasps": 0}, "max_grasps"),
        (SEEN, {"approach_direction": (np.nan, 0, 0)}, "direction"),
    ],
)
def test_what_cannot_be_used_is_refused_with_the_cause(points, changes, cause):
    with pytest.raises(InputError, match=cause):
        proposed(points, **changes)


@pytest.mark.parametrize(
    ("file", "approach"), [("franka_hand", "z"), ("robotiq_2f85", "z"), ("franka_hand", "x")]
)
def test_the_pose_places_the_hands_own_link(file, approach):
    schema = Schema(approach_axis=approach).with_hand(read_hand(HANDS / f"{file}.yaml"))
    if approach == "x":
        schema = replace(schema, hand=replace(schema.hand, palm=schema.hand.palm[::-1]))
    pose = proposed(SEEN, schema)[0].pose
    axes = dict(zip("xyz", Rotation.from_quat(pose[3:]).as_matrix().T, strict=True))
    assert (axes[approach][2], abs(axes[schema.hand.closing_axis][1])) == pytest.approx(
        (-1, 1), abs=0.02
    )
    assert 0 < pose[2] - schema.hand.fingertip < 0.04


@pytest.mark.parametrize("yaw", [0, 0.3, 0.8])
def test_the_face_of_a_box_whose_top_is_unseen_is_not_pinched_as_a_thin_wall(yaw):
    found = proposed(view(Placed("", (Piece("box", (0.1, 0.19, 0.28)),), yaw), tilt=1.5))
    assert not found
    assert "top was not seen" in found.remark()


def test_a_box_that_only_just_fits_is_taken_across_its_flat_faces():
    box = Placed("", (Piece("box", (0.12, 0.071, 0.03)),), 0.4)
    best = proposed(view(box, tilt=0.3))[0]
    assert best.opening == pytest.approx(0.072, abs=0.003)
    assert not collides(best, box.parts())


def test_an_object_that_floats_above_its_support_is_refused():
    with pytest.raises(InputError, match="sides end"):
        proposed(SEEN + np.array([0, 0, 0.1]))
