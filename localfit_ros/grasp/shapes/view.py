"""The bounded summary of a cloud that a store keeps: at most 6 kB."""

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.grasp.shapes.cloud import Cloud

MOST_POINTS = 1000

_UNIT, _NUMBER = 1e-4, np.dtype("<i2")  # Tenths of a millimetre.


def pack_view(cloud: Cloud) -> bytes:
    """Points in the support's frame, in random order, so that any first few are a fair sample."""
    rows = np.random.default_rng(0).permutation(len(cloud.points))[:MOST_POINTS]
    return bytes(np.rint(cloud.points[rows] / _UNIT).astype(_NUMBER).tobytes())


def unpack_view(view: bytes, most: int = MOST_POINTS) -> Floats:
    """The first (n, 3) points of a view."""
    return np.frombuffer(view, _NUMBER).reshape(-1, 3)[:most] * _UNIT


def is_view(view: bytes) -> bool:
    """Whether `pack_view` could have written this."""
    count, left = divmod(len(view), 3 * _NUMBER.itemsize)
    return 0 < count <= MOST_POINTS and not left
