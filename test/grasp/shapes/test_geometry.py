"""Each heuristic of the geometry, on a scene that goes wrong without it."""

from dataclasses import replace

import numpy as np
import pytest

from localfit_ros.grasp.schema import Schema
from localfit_ros.grasp.shapes.candidates import DOWN, sample_grasps
from localfit_ros.grasp.shapes.features import Shape
from localfit_ros.grasp.shapes.registration import Target
from localfit_ros.grasp.shapes.scene import Scene
from localfit_ros.grasp.shapes.view import pack_view
from localfit_ros.harness.camera import depth_view
from localfit_ros.harness.objects import HAND, SCHEMA, SUPPORT, Piece, Placed
from support.clouds import BOX, JAWS, view

SEEN = view(BOX)
SPARSE = SEEN[np.random.default_rng(0).choice(len(SEEN), 250, replace=False)]


def seen(*pieces, yaw=0.0, tilt=0.6, seed=0):
    return view(Placed("", pieces, yaw), seed, tilt)


def box(*size, x=0.0, y=0.0):
    return Piece("box", size, x, y)


def scene_of(points, *obstacles):
    return Scene(SCHEMA, points, SUPPORT, *obstacles)


def free_grasps(scene, axis=DOWN, max_angle=np.pi / 2):
    return scene.grasps(*sample_grasps(scene.solid, JAWS, np.array(axis), max_angle)).free()


def shapes_of(grasps):
    return Shape(*grasps.features.T)


def from_above(scene, height, y=0.0):
    """A frame that closes along y, with its fingertips at (0, y, height) on the table."""
    tips = scene.cloud.frame.inward(np.array([0, y, height]))
    return np.array([[[0, 1, 0], [1, 0, 0], [0, 0, -1], tips]])


def fit_cost(points, scene):
    """The cost of registering points, which are in the scene's frame, as a stored view."""
    return (
        Target.of(scene.cloud, scene.solid)
        .register(pack_view(scene.cloud._replace(points=points)))
        .cost
    )


@pytest.mark.parametrize("points", [SPARSE, SEEN[np.arange(len(SEEN)) % 3 > 0]])
def test_a_sparse_cloud_or_one_with_holes_gives_the_whole_footprint(points):
    assert scene_of(points).solid.descriptor[3] == pytest.approx(np.sqrt(0.12 * 0.04), abs=0.003)


def test_the_hand_keeps_farther_from_a_sparse_cloud():
    assert scene_of(SPARSE).solid.margin > 1.2 * scene_of(SEEN).solid.margin


def test_an_object_that_something_hides_in_the_middle_keeps_both_ends():
    points = scene_of(SEEN[abs(SEEN[:, 0] - 0.01) > 0.012]).cloud.points
    assert np.ptp(points[:, 0]) == pytest.approx(0.12, abs=0.005)


def test_strays_just_above_a_surface_are_put_back_on_it():
    strays = [[x, 0, 0.0545] for x in np.arange(-0.04, 0.05, 0.02)]
    assert scene_of(np.vstack([SEEN, strays])).cloud.points[:, 2].max() < 0.0525


def test_a_sheet_of_flying_pixels_is_not_grasped():
    x, z = np.meshgrid(np.arange(0.06, 0.09, 0.002), np.arange(0.03, 0.05, 0.002))
    sheet = np.column_stack([x.ravel(), np.zeros(x.size), z.ravel()])
    assert shapes_of(free_grasps(scene_of(np.vstack([SEEN, sheet])))).gap.min() > 0.003


def test_the_hidden_side_of_a_ball_is_guessed():
    scene = scene_of(seen(Piece("ball", (0.06, 0.06, 0.06)), tilt=0.8))
    assert scene.cloud.frame.outward(scene.solid.points)[:, 0].min() < -0.025


def test_no_far_side_is_guessed_where_the_camera_would_have_seen_it():
    scene = scene_of(seen(box(0.04, 0.08, 0.05), box(0.03, 0.08, 0.04, x=0.035), tilt=0.15))
    assert scene.cloud.frame.outward(scene.solid.points)[:, 0].min() > -0.031


def test_the_foot_of_a_slope_in_front_is_not_mirrored_behind():
    side = (-0.02, 0), (-0.02, 0.05), (0.02, 0.05), (0.04, 0)
    corners = np.array([(x, y, z) for x, z in side for y in (-0.04, 0.04)])
    scene = scene_of(depth_view([corners], np.random.default_rng(0), 0.7))
    assert scene.cloud.frame.outward(scene.solid.points)[:, 0].min() > -0.033


def test_a_mug_is_not_taken_for_a_single_upright_face():
    angle, z = np.meshgrid(np.linspace(0, 2 * np.pi, 200), np.arange(0.004, 0.09, 0.002))
    wall = np.stack([0.03 * np.cos(angle), 0.03 * np.sin(angle), z], axis=-1)
    assert not scene_of(wall[(wall[..., 0] > 0) | (z > 0.06)]).solid.facade


def test_a_box_is_met_squarely_at_any_angle():
    closing = free_grasps(scene_of(view(BOX._replace(yaw=0.087))), max_angle=0).frames[:, 0]
    assert abs(closing @ (np.cos(0.087), np.sin(0.087), 0)).min() < 0.02


def test_the_fingertips_go_down_to_the_support_beside_a_flat_part():
    assert free_grasps(scene_of(seen(box(0.08, 0.04, 0.011)))).frames[:, 3, 2].min() < 0.0022


@pytest.mark.parametrize(
    ("x", "heights"),
    [(-0.02, [0.049, 0.037, 0.019]), (0.0, [0.049, 0.034])],
    ids=["in the open", "with the palm over a taller part"],
)
def test_the_hand_tries_two_shallow_depths_and_the_deepest_that_its_palm_allows(x, heights):
    scene = scene_of(seen(box(0.05, 0.03, 0.06), box(0.03, 0.03, 0.075, x=0.04)))
    frames = free_grasps(scene, max_angle=0).frames
    tips = scene.cloud.frame.outward(frames[abs(frames[:, 0, 1]) > 0.99, 3])
    assert tips[abs(tips[:, 0] - x) < 0.002, 2] == pytest.approx(heights, abs=0.002)


def test_two_walls_that_no_finger_fits_between_are_grasped_together():
    points = seen(*(box(0.12, 0.015, 0.04, y=y) for y in (-0.018, 0.018)), tilt=0.1)
    scene = scene_of(points)
    frames, widths = sample_grasps(scene.solid, JAWS, DOWN, 0)
    assert widths[abs(frames[:, 0, 1]) > 0.99].min() > 0.045


def test_a_wide_cone_about_a_level_approach_includes_oblique_and_vertical_ones():
    scene = scene_of(seen(Piece("cylinder", (0.05, 0.05, 0.1))))
    assert set(free_grasps(scene, (1.0, 0, 0)).frames[:, 2, 2].round(1)) == {0, -0.7, -1}


def test_the_fingers_keep_more_room_from_a_curved_side_and_most_in_the_cameras_shadow():
    scene = scene_of(seen(Piece("ball", (0.07, 0.07, 0.07)), tilt=0.9))
    shape = shapes_of(free_grasps(scene))
    curved = (shape.contact < 0.15) | (shape.wedge > 0.2)
    spare = shape.clearance[curved] - scene.solid.margin
    assert (spare >= 0.001 + np.minimum(shape.unseen[curved], 0.003) - 1e-9).all()
    assert shape.unseen[curved].max() > 0.003


@pytest.mark.parametrize("gap", [0.008, 0.031])
def test_the_fingers_neither_close_on_a_neighbour_nor_brush_it(gap):
    wall = seen(box(0.1, 0.005, 0.04, y=0.006 + gap + 0.0025), tilt=0)
    scene = scene_of(seen(box(0.06, 0.012, 0.04), tilt=0.2), wall)
    assert not len(scene.grasps(from_above(scene, 0.02), np.array([0.012])).free().frames)


def test_the_expected_width_chooses_between_a_pin_and_the_walls_around_it():
    slim = Schema().with_hand({"hand": replace(HAND, finger_thickness=0.004)})
    points = seen(*(box(0.06, 0.01, 0.04, y=y) for y in (-0.028, 0, 0.028)), tilt=0)
    scene = Scene(slim, points, SUPPORT)
    frames = np.repeat(from_above(scene, 0.02), 2, axis=0)
    gaps = shapes_of(scene.grasps(frames, np.array([0.01, np.nan]))).gap
    assert gaps == pytest.approx([0.01, 0.066], abs=0.004)


def test_a_grasp_that_registration_has_misplaced_is_centred_again():
    scene, width = scene_of(seen(box(0.12, 0.066, 0.04), tilt=0.2)), np.array([0.066])
    frames = from_above(scene, 0.02, y=0.008)
    assert not len(scene.grasps(frames, width).free().frames)
    assert len(scene.grasps(scene.centred(frames, width), width).free().frames)


def test_points_on_guessed_walls_fit_loosely_but_never_perfectly():
    scene = scene_of(view(BOX, tilt=0))
    walls = scene.solid.points[scene.solid.points[:, 2] < 0.035]
    assert 0.05 <= fit_cost(walls, scene) < 0.06
    assert fit_cost(walls * (1.06, 1.2, 1), scene) < 0.24


def test_guessed_walls_do_not_make_a_smaller_ball_fit():
    small, large = (Piece("ball", (size,) * 3) for size in (0.057, 0.06))
    assert fit_cost(scene_of(seen(small, seed=1)).cloud.points, scene_of(seen(large))) > 0.255


def test_a_large_object_is_registered_to_the_spacing_of_its_points():
    scene = scene_of(seen(box(0.3, 0.2, 0.1)))
    noise = np.random.default_rng(0).normal(0, 0.0015, scene.cloud.points.shape)
    assert fit_cost(scene.cloud.points + noise, scene) < 0.15


def test_the_fingers_pass_closer_to_flat_and_parallel_faces():
    scene = scene_of(seen(box(0.12, 0.072, 0.03), tilt=0.3))
    clearance = shapes_of(free_grasps(scene, max_angle=0)).clearance
    assert 0.0019 < clearance.min() < scene.solid.margin + 0.001
