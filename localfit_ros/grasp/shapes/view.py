"""Views: the packed copies of objects' point clouds that a store keeps, of at most 6 kB each."""

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.grasp.shapes.cloud import Cloud

_MAX_POINTS = 1000
_UNIT, _NUMBER = 1e-4, np.dtype("<i2")  # Tenths of a millimetre.


def pack_view(cloud: Cloud) -> bytes:
    """Return a cloud's points as bytes, shuffled so that any first few are a fair sample."""
    rows = np.random.default_rng(0).permutation(len(cloud.points))[:_MAX_POINTS]
    return bytes(np.rint(cloud.points[rows] / _UNIT).astype(_NUMBER).tobytes())


def unpack_view(view: bytes, most: int = _MAX_POINTS) -> Floats:
    """Return the first `most` points of a view, in metres in its support's frame, as (n, 3)."""
    return np.frombuffer(view, _NUMBER).reshape(-1, 3)[:most] * _UNIT


def is_view(view: bytes) -> bool:
    """Return whether some bytes have a length that `pack_view` could have written."""
    count, left = divmod(len(view), 3 * _NUMBER.itemsize)
    return 0 < count <= _MAX_POINTS and not left
