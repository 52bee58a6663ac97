"""Pose arithmetic on rows of x, y, z, qx, qy, qz, qw."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError
from localfit_ros.grasp.hand import AXES
from localfit_ros.grasp.schema import MAX_BATCH
from localfit_ros.learn.rotations import QUATERNION, TRANSLATION, check_quaternions

MAX_SYMMETRIES = 360
NO_SYMMETRIES = np.empty((0, 4))


def compose(outer: Floats, inner: Floats) -> Floats:
    """Move (n, 7) poses out of the frame that the pose `outer` places."""
    turn = Rotation.from_quat(outer[QUATERNION])
    orientations = (turn * Rotation.from_quat(inner[:, QUATERNION])).as_quat()
    return np.hstack([outer[TRANSLATION] + turn.apply(inner[:, TRANSLATION]), orientations])


def approach_angles(poses: Floats, axis: str, direction: Floats) -> Floats:
    """The angle between one axis of each of (n, 7) poses and a direction."""
    approach = Rotation.from_quat(poses[:, QUATERNION]).apply(np.eye(3)[AXES.index(axis)])
    return np.asarray(np.arccos(np.clip(approach @ direction / np.linalg.norm(direction), -1, 1)))


def checked_symmetries(symmetries: Sequence[Sequence[float]], grasps: int = 1) -> Floats:
    """Quaternions, (s, 4), of the given turns and of their inverses, each once."""
    if not len(symmetries):
        return NO_SYMMETRIES
    if len(symmetries) > MAX_SYMMETRIES:
        raise InputError(f"There are more than {MAX_SYMMETRIES} symmetries.")
    if grasps * (1 + len(symmetries)) > MAX_BATCH:
        raise InputError(f"Candidates and their symmetric copies are limited to {MAX_BATCH}.")
    turns = np.array(symmetries, dtype=float).reshape(-1, 4)
    check_quaternions(turns, "symmetry")
    turns /= np.linalg.norm(turns, axis=1, keepdims=True)
    inverses = turns * (-1, -1, -1, 1)
    return np.vstack([turns, inverses[abs(inverses @ turns.T).max(axis=1) < 1 - 1e-6]])


def with_symmetric_copies(values: Floats, symmetries: Floats) -> Floats:
    """Each row that ends with a pose, then its copies turned by each of (s, 4) symmetries."""
    if not len(symmetries):
        return values
    copies = np.repeat(values, 1 + len(symmetries), axis=0)
    turns = Rotation.from_quat(np.tile(np.vstack([(0, 0, 0, 1), symmetries]), (len(values), 1)))
    copies[:, TRANSLATION] = turns.apply(copies[:, TRANSLATION])
    copies[:, QUATERNION] = (turns * Rotation.from_quat(copies[:, QUATERNION])).as_quat()
    return copies
