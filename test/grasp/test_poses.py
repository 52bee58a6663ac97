import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from localfit_ros.grasp.poses import compose
from localfit_ros.learn.rotations import rotation_points

TURNS = Rotation.random(50, random_state=0)


def distances(first, second, axis=None):
    points = [rotation_points(turns.as_quat(), axis) for turns in (first, second)]
    return np.linalg.norm(points[0] - points[1], axis=1)


def test_distance_between_rotations_is_the_chord_of_their_angle():
    others = Rotation.random(50, random_state=1)
    assert distances(TURNS, others) == pytest.approx(
        2 * np.sin((TURNS.inv() * others).magnitude() / 2)
    )


@pytest.mark.parametrize("axis", range(3))
def test_with_a_half_turn_symmetry_small_angles_keep_their_size(axis):
    half_turn = Rotation.from_rotvec(np.pi * np.eye(3)[axis])
    nudges = Rotation.from_rotvec(0.01 * Rotation.random(50, random_state=2).apply([1, 0, 0]))
    assert distances(TURNS, TURNS * half_turn, axis) == pytest.approx(0, abs=1e-12)
    assert distances(TURNS, TURNS * nudges * half_turn, axis) == pytest.approx(0.01, rel=1e-3)


def test_composition_agrees_with_tf_transformations():
    tf = pytest.importorskip("tf_transformations")

    def matrix(pose):
        return tf.translation_matrix(pose[:3]) @ tf.quaternion_matrix(pose[3:])

    poses = np.hstack([np.random.default_rng(0).normal(size=(50, 3)), TURNS.as_quat()])
    for inner, composed in zip(poses, compose(poses[0], poses), strict=True):
        assert matrix(composed) == pytest.approx(matrix(poses[0]) @ matrix(inner))
