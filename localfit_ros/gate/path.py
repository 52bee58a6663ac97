"""Resample motions evenly along their paths, so that speed and logging rate do not matter."""

from collections.abc import Sequence

import numpy as np

from localfit_ros.arrays import Floats, stride
from localfit_ros.compiled import compiled
from localfit_ros.learn.neighbours.index import NeighbourIndex

_LEFT_OUT = 0.1  # The length of path that is held out, as a share of the path's radius.
_POINTS_LEFT_OUT = 10  # The number of resampled points in that length.
_LONGEST_INTERPOLATION = 30  # In spacings. A longer jump between two samples was not a motion.
_MOST_QUERIES = 5000  # The limit is set from the held-out distances of at most this many points.
_SMALLEST_RADIUS = 0.02  # In the gate's unit. It gives an arm that stood still a usable limit.


def resample_paths(paths: Sequence[Floats]) -> tuple[Floats, Floats]:
    """Return evenly spaced points along (n, d) paths, and a sample of their held-out distances.

    A point's held-out distance is to the nearest point beyond a short segment of path on each
    side of it. Leaving out only the point itself would measure the logging rate.
    """
    extent = float(np.linalg.norm(np.ptp(np.vstack(paths), axis=0)))
    # The radius comes from a coarse resampling, in which time spent at rest has no weight.
    rough = np.vstack([_resample(path, max(extent, _SMALLEST_RADIUS) / 100) for path in paths])
    left_out = _LEFT_OUT * max(float(np.sqrt(rough.var(axis=0).sum())), _SMALLEST_RADIUS)
    points = np.vstack([_resample(path, left_out / _POINTS_LEFT_OUT) for path in paths])

    asked = np.arange(len(points))[stride(len(points), _MOST_QUERIES)]
    distances, rows = NeighbourIndex(points).search(points[asked], 2 * _POINTS_LEFT_OUT)
    elsewhere = abs(rows - asked[:, None]) >= _POINTS_LEFT_OUT
    held_out = np.where(elsewhere, distances, left_out).min(axis=1)
    # A path that repeats exactly is still known only as finely as it was resampled.
    return points, np.maximum(held_out, 2 * left_out / _POINTS_LEFT_OUT)


@compiled
def _resample(path: Floats, spacing: float) -> Floats:
    """Return points along `path` that are `spacing` apart in a straight line, ignoring jitter."""
    last, coordinates = path[0].copy(), list(path[0])
    for sample in path[1:]:
        gap = np.sqrt(((sample - last) ** 2).sum())
        is_jump = gap > _LONGEST_INTERPOLATION * spacing
        hop = (sample - last) * spacing / gap
        for _ in range(1 if is_jump else int(gap / spacing)):
            last = sample.copy() if is_jump else last + hop
            coordinates.extend(last)
    return np.array(coordinates).reshape(-1, path.shape[1])
