"""Packs and unpacks views: the reduced copies of objects' point clouds that a grasp store keeps.

A view takes at most 6 kB.
"""

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.grasp.shapes.cloud import Cloud

_MAX_POINTS = 1000
_UNIT, _NUMBER = 1e-4, np.dtype("<i2")  # Tenths of a millimetre.


def pack_view(cloud: Cloud) -> bytes:
    """Encode up to 1000 of a cloud's points as bytes, for storage.

    The points are shuffled, so that any prefix of them is a random sample of the cloud.
    """
    rows = np.random.default_rng(0).permutation(len(cloud.points))[:_MAX_POINTS]
    return bytes(np.rint(cloud.points[rows] / _UNIT).astype(_NUMBER).tobytes())


def unpack_view(view: bytes, most: int = _MAX_POINTS) -> Floats:
    """Decode up to `most` points from the bytes that `pack_view` wrote.

    Returns:
        The points in metres, in a frame on the plane that the object rests on, with shape (n, 3).
    """
    return np.frombuffer(view, _NUMBER).reshape(-1, 3)[:most] * _UNIT


def is_view(view: bytes) -> bool:
    """Return whether some bytes have a valid length for a point cloud encoded by `pack_view`."""
    count, left = divmod(len(view), 3 * _NUMBER.itemsize)
    return 0 < count <= _MAX_POINTS and not left
