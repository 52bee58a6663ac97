"""Arithmetic on poses, each of which is a row of x, y, z in metres and qx, qy, qz, qw."""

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
    """Return poses that are given in a child frame, expressed in its parent frame.

    Args:
        outer: The pose of the child frame in the parent frame, with shape (7,).
        inner: Poses in the child frame, with shape (n, 7).
    """
    turn = Rotation.from_quat(outer[QUATERNION])
    orientations = (turn * Rotation.from_quat(inner[:, QUATERNION])).as_quat()
    return np.hstack([outer[TRANSLATION] + turn.apply(inner[:, TRANSLATION]), orientations])


def approach_angles(poses: Floats, axis: str, direction: Floats) -> Floats:
    """Return the angle between each gripper pose's approach axis and a given direction.

    Args:
        poses: Gripper poses as x, y, z, qx, qy, qz, qw, with shape (n, 7).
        axis: The gripper's own axis that points at the object: "x", "y" or "z".
        direction: A non-zero vector in the frame that the poses are given in, with shape (3,).

    Returns:
        The angles in radians, with shape (n,).
    """
    approach = Rotation.from_quat(poses[:, QUATERNION]).apply(np.eye(3)[AXES.index(axis)])
    return np.asarray(np.arccos(np.clip(approach @ direction / np.linalg.norm(direction), -1, 1)))


def checked_symmetries(symmetries: Sequence[Sequence[float]], grasps: int = 1) -> Floats:
    """Validate an object's rotational symmetries, and add any inverse rotation that is missing.

    Args:
        symmetries: Rotations that leave the object looking the same, as quaternions.
        grasps: How many grasps will be copied for each symmetry, to check the total against a
            limit.

    Returns:
        The rotations as unit quaternions (x, y, z, w), with shape (s, 4).

    Raises:
        InputError: A quaternion is not of unit length, or there would be too many copies.
    """
    if not len(symmetries):
        return NO_SYMMETRIES
    if len(symmetries) > MAX_SYMMETRIES:
        raise InputError(f"There are {len(symmetries)} symmetries; the limit is {MAX_SYMMETRIES}.")
    if grasps * (1 + len(symmetries)) > MAX_BATCH:
        raise InputError(f"Candidates and their symmetric copies are limited to {MAX_BATCH}.")
    turns = np.array(symmetries, dtype=float).reshape(-1, 4)
    check_quaternions(turns, "symmetry")
    turns /= np.linalg.norm(turns, axis=1, keepdims=True)
    inverses = turns * (-1, -1, -1, 1)
    return np.vstack([turns, inverses[abs(inverses @ turns.T).max(axis=1) < 1 - 1e-6]])


def with_symmetric_copies(values: Floats, symmetries: Floats) -> Floats:
    """Add the equivalent grasps on a symmetric object, by rotating each grasp by each symmetry.

    Args:
        values: One row per grasp, ending with its pose in the object's frame, shape (n, columns).
        symmetries: Rotations that leave the object unchanged, as quaternions with shape (s, 4).

    Returns:
        Each original row followed by its s rotated copies, with shape (n * (1 + s), columns).
    """
    if not len(symmetries):
        return values
    copies = np.repeat(values, 1 + len(symmetries), axis=0)
    turns = Rotation.from_quat(np.tile(np.vstack([(0, 0, 0, 1), symmetries]), (len(values), 1)))
    copies[:, TRANSLATION] = turns.apply(copies[:, TRANSLATION])
    copies[:, QUATERNION] = (turns * Rotation.from_quat(copies[:, QUATERNION])).as_quat()
    return copies
