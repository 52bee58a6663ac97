"""Known ground from a motion, measured along the path so that time and rate do not matter."""

from collections.abc import Sequence

import numpy as np

from localfit_ros.arrays import Floats, stride
from localfit_ros.compiled import compiled
from localfit_ros.learn.neighbours.index import NeighbourIndex

_LEFT_OUT = 0.1  # The stretch of path that is held out, as a share of the path's radius.
_POINTS_PER_STRETCH = 10
_LONGEST_INTERPOLATION = 30  # In steps. A longer leap between two samples was not a motion.
_MOST_QUERIES = 5000
_SMALLEST_RADIUS = 0.02


def resample_paths(paths: Sequence[Floats]) -> tuple[Floats, Floats]:
    """Evenly spaced points along (n, d) paths, and a sample of their held-out distances.

    A point's held-out distance is to the nearest point beyond a short stretch of path on each
    side of it. Leaving out only the point itself would measure the logging rate.
    """
    extent = float(np.linalg.norm(np.ptp(np.vstack(paths), axis=0)))
    # Radius comes from a first tracing, in which time spent at rest has no weight.
    rough = np.vstack([_resample(path, max(extent, _SMALLEST_RADIUS) / 100) for path in paths])
    radius = max(float(np.sqrt(rough.var(axis=0).sum())), _SMALLEST_RADIUS)
    stretch = _LEFT_OUT * radius
    points = np.vstack([_resample(path, stretch / _POINTS_PER_STRETCH) for path in paths])

    asked = np.arange(len(points))[stride(len(points), _MOST_QUERIES)]
    distances, rows = NeighbourIndex(points).search(points[asked], 2 * _POINTS_PER_STRETCH)
    elsewhere = abs(rows - asked[:, None]) >= _POINTS_PER_STRETCH
    held_out = np.where(elsewhere, distances, stretch).min(axis=1)
    # A path that repeats exactly is still known only as finely as it was traced.
    return points, np.maximum(held_out, 2 * stretch / _POINTS_PER_STRETCH)


@compiled
def _resample(path: Floats, spacing: float) -> Floats:
    """Step along `path` by straight hops of `spacing`, which noise at rest cannot add up to."""
    points = [path[0].copy()]
    for sample in path[1:]:
        gap = np.sqrt(((sample - points[-1]) ** 2).sum())
        if gap > _LONGEST_INTERPOLATION * spacing:
            points.append(sample.copy())
            continue
        hop = (sample - points[-1]) * spacing / gap
        for _ in range(int(gap / spacing)):
            points.append(points[-1] + hop)
    traced = np.empty((len(points), path.shape[1]))
    for row, point in enumerate(points):
        traced[row] = point
    return traced
