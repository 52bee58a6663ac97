"""A simulated depth camera, for objects that are made of convex parts."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.spatial import ConvexHull

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled

DISTANCE, PIXEL = 0.6, 0.0025  # Metres to the object, and radians between neighbouring rays.
NOISE = 0.001  # The standard deviation of each depth, in metres.

# The shares of points that are missing and that are outliers, and an outlier's noise in metres.
_DROPPED, _STRAYS, _STRAY_DEPTH = 0.02, 0.005, 0.05


def depth_view(
    parts: Sequence[Floats], random: np.random.Generator, tilt: float, bearing: float = 0.0
) -> Floats:
    """Return the noisy point cloud, (n, 3) in metres, that a depth camera sees of an object.

    Args:
        parts: The object's parts. Each is the convex hull of some points, (m, 3) in metres.
        random: The source of noise.
        tilt: The camera's angle from straight above the object, in radians.
        bearing: The camera's direction from the object, in radians about the vertical.
    """
    corners = np.vstack(parts)
    middle = (corners.min(axis=0) + corners.max(axis=0)) / 2
    flat = math.sin(tilt)
    back = np.array([flat * math.cos(bearing), flat * math.sin(bearing), math.cos(tilt)])
    right = np.array([-math.sin(bearing), math.cos(bearing), 0.0])
    axes, eye = np.array([right, np.cross(back, right), -back]), middle + DISTANCE * back
    image = (seen := (corners - eye) @ axes.T)[:, :2] / seen[:, 2:]
    lines = (
        np.arange(low - PIXEL * random.random(), high, PIXEL)
        for low, high in zip(image.min(axis=0), image.max(axis=0), strict=True)
    )
    across, down = np.meshgrid(*lines)
    rays = np.column_stack([across.ravel(), down.ravel(), np.ones(across.size)]) @ axes
    depth = np.min([_first_hits(eye, rays, ConvexHull(part).equations) for part in parts], axis=0)
    kept = np.isfinite(depth) & (random.random(len(depth)) > _DROPPED)
    noise = np.where(random.random(len(depth)) < _STRAYS, _STRAY_DEPTH, NOISE)
    return np.asarray(eye + (rays * (depth + random.normal(0, noise))[:, None].clip(0, 9))[kept])


@compiled
def _first_hits(eye: Floats, rays: Floats, planes: Floats) -> Floats:
    """Return the depth at which each camera ray enters a convex hull, or infinity if it misses.

    Args:
        eye: The camera's position, with shape (3,).
        rays: The rays' directions, with shape (n, 3). Each depth is a multiple of its ray's length.
        planes: The hull's faces, with shape (faces, 4), as in SciPy's `ConvexHull.equations`.
    """
    outside, hits = planes[:, 3] + np.ascontiguousarray(planes[:, :3]) @ eye, np.empty(len(rays))
    for row, (x, y, z) in enumerate(rays):
        enters, leaves = 0.0, np.inf
        for plane, (a, b, c, _) in enumerate(planes):
            closing = a * x + b * y + c * z
            if closing < 0:
                enters = max(enters, -outside[plane] / closing)
            else:
                leaves = min(leaves, -outside[plane] / closing)
        hits[row] = enters if enters < leaves else np.inf
    return hits
