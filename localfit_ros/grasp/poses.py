"""Pose arithmetic on rows of x, y, z, qx, qy, qz, qw."""

import numpy as np
from scipy.spatial.transform import Rotation

from localfit_ros.arrays import Floats
from localfit_ros.grasp.schema import AXES


def compose(outer: Floats, inner: Floats) -> Floats:
    """Move (n, 7) poses out of the frame that the pose `outer` places."""
    turn = Rotation.from_quat(outer[3:])
    orientations = (turn * Rotation.from_quat(inner[:, 3:])).as_quat()
    return np.hstack([outer[:3] + turn.apply(inner[:, :3]), orientations])


def approach_angles(poses: Floats, axis: str, direction: Floats) -> Floats:
    """The angle between one axis of each of (n, 7) poses and a direction."""
    approach = Rotation.from_quat(poses[:, 3:]).apply(np.eye(3)[AXES.index(axis)])
    return np.asarray(np.arccos(np.clip(approach @ direction / np.linalg.norm(direction), -1, 1)))
