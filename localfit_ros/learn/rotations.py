"""Check quaternions, and convert them to points whose Euclidean distance measures rotation."""

import math

import numpy as np

from localfit_ros.arrays import Flags, Floats
from localfit_ros.errors import InputError

POSE_COLUMNS = ("x", "y", "z", "qx", "qy", "qz", "qw")
# The parts of a row that ends with a pose.
POSE_PART, TRANSLATION, QUATERNION = slice(-7, None), slice(-7, -4), slice(-4, None)
ROTATION_SIZE = 9

_NORM_TOLERANCE = 0.1  # Passes a quaternion typed to one decimal, but not Euler angles.

# A rotation matrix is linear in the products of its quaternion's parts (x, y, z, w). One matrix
# product with this table is several times faster than SciPy's Rotation for a single pose.
_CROSS = np.cross(np.eye(3)[:, None], np.eye(3)[None])
_PRODUCTS = np.zeros((4, 4, 3, 3))
_PRODUCTS[:3, :3] = 2 * np.einsum("ai,bj->abij", np.eye(3), np.eye(3))
_PRODUCTS[range(3), range(3)] -= np.eye(3)
_PRODUCTS[3, 3] = np.eye(3)
_PRODUCTS[3, :3] = -2 * _CROSS


def unit_length(quaternions: Floats) -> Flags:
    """Return which quaternions, of shape (n, 4), are near enough to unit length to be rotations."""
    return np.asarray(abs(np.linalg.norm(quaternions, axis=1) - 1) <= _NORM_TOLERANCE)


def check_quaternions(quaternions: Floats, what: str) -> None:
    """Raise InputError if any of the quaternions, shape (n, 4), is far from unit length.

    `what` says what each quaternion belongs to, such as "grasp", for the error message.
    """
    usable = unit_length(quaternions)
    if not usable.all():
        bad = int(usable.argmin())
        length = np.linalg.norm(quaternions[bad])
        where = f"{what} {bad}" if len(usable) > 1 else what
        raise InputError(f"The quaternion of {where} has length {length:.3g}; it must be 1.")


def rotation_points(quaternions: Floats, half_turn_axis: int | None = None) -> Floats:
    """Convert rotations to points whose distance is the angle between them, for small angles.

    The exact distance is 2 sin(angle / 2), with the angle in radians, so q and −q are one point.

    Args:
        quaternions: Shape (n, 4), in the order x, y, z, w.
        half_turn_axis: 0, 1 or 2 for x, y or z. If given, two rotations that differ by half a turn
            about that axis of their own frame are one point too, as for a symmetric gripper.

    Returns:
        The points, shape (n, 9).
    """
    products = quaternions[:, :, None] * quaternions[:, None, :]
    squared_norms = np.einsum("nqq->n", products)[:, None]
    flat = products.reshape(-1, 16) @ _PRODUCTS.reshape(16, 9) / squared_norms
    if half_turn_axis is None:
        return np.asarray(flat / math.sqrt(2))
    axes = flat.reshape(-1, 3, 3)
    along, first, second = (axes[:, :, (half_turn_axis + turn) % 3] for turn in range(3))
    # Outer products forget the sign of the two axes that a half turn reverses.
    rows, columns = [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]
    across = first[:, rows] * first[:, columns] - second[:, rows] * second[:, columns]
    weights = np.sqrt(np.array([1, 1, 1, 2, 2, 2]) / 8)
    return np.hstack([along * math.sqrt(3 / 4), across * weights])
