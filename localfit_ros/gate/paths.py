"""Prepare recorded motions for fitting a gate: drop sensor glitches, and resample evenly.

A glitch must neither count as training data nor affect how inputs are scaled. Resampling at even
distances along the path makes the gate independent of the motion's speed and the logging rate.
"""

from collections.abc import Sequence

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints, stride
from localfit_ros.compiled import compiled
from localfit_ros.learn.neighbours.index import NeighbourIndex

_JUMP = 10.0  # A move between two rows is a jump if it is this many times the usual fast move.
_SHORTEST_SEGMENT = 25  # Rows. Fewer than this between two jumps are not a real motion.
_FAR = 3.0  # Rows are far away beyond this many times the size of the region that most cover.
_MOST_STRAYS = 0.2  # If more than this share of the rows is far away, that is another work area.


_LEFT_OUT = 0.1  # The length of path that is held out, as a share of the path's radius.
_POINTS_LEFT_OUT = 10  # The number of resampled points in that length.
_LONGEST_INTERPOLATION = 30  # In spacings. A longer jump between two samples was not a motion.
_MOST_QUERIES = 5000  # The limit is set from the held-out distances of at most this many points.
_SMALLEST_RADIUS = 0.02  # In the gate's unit. It gives an arm that stood still a usable limit.


def valid_segments(paths: Sequence[Floats]) -> list[tuple[int, Ints]]:
    """Split recorded paths wherever they jump, and drop the segments that are sensor glitches.

    Each path holds points in time order, with shape (n, d). There are two kinds of glitch: a brief
    or motionless segment next to a jump, and a segment that lies far from most of the data.

    Returns:
        For each remaining segment, the index of its path and its row indices in that path.
    """
    usual, segments, cut = _usual_move(paths), [], []
    for number, path in enumerate(paths):
        moves = np.diff(path, axis=0)
        jumps = (np.linalg.norm(moves, axis=1) > _JUMP * usual) & ~_steady(moves)
        between = np.split(np.arange(len(path)), np.flatnonzero(jumps) + 1)
        parts = _without_excursions(path, between, usual)
        segments += [(number, rows) for rows in parts]
        cut += [len(parts) > 1] * len(parts)
    points = [paths[number][rows] for number, rows in segments]
    counts = np.array([len(rows) for rows in points])
    moving = (counts >= _SHORTEST_SEGMENT) & [_size(rows) > usual for rows in points]
    doubted = np.array(cut) & ~moving
    doubted &= 2 * counts[doubted].sum() < counts.sum()  # Or else it is a list of poses.

    # The main region is that of the longest segments, and of those that move if any does.
    weights = counts * (moving if moving.any() else 1)
    order = np.argsort(-weights, kind="stable")
    main = order[: np.searchsorted(np.cumsum(weights[order]), weights.sum() / 2) + 1]
    region = np.vstack([points[one] for one in main])
    middle = (region.min(axis=0) + region.max(axis=0)) / 2
    away = np.linalg.norm([rows.mean(axis=0) for rows in points] - middle, axis=1)
    far = (away > _FAR * _size(region)) & (np.array(cut) | ~moving)
    far &= counts[far & ~doubted].sum() < _MOST_STRAYS * counts.sum()
    return [segment for segment, bad in zip(segments, far | doubted, strict=True) if not bad]


def inlier_rows(points: Floats) -> Flags:
    """Return a mask of the points that are not extreme outliers.

    `points` has shape (n, d). An outlier is several times farther from the median point than 95% of
    the points are.
    """
    distance = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    usual = np.quantile(distance, 0.95, method="lower") or np.inf
    return np.asarray(distance <= 2 * _FAR * usual)


def rough_spreads(rows: Floats) -> Floats:
    """Return the range of each column's values, from the 5th to the 95th percentile.

    A few extreme rows cannot inflate this range. A column that is mostly constant gets a small
    fraction of its full range instead, so the result is never zero.
    """
    low, high = np.quantile(rows, [0.05, 0.95], axis=0, method="nearest")
    whole = np.ptp(rows, axis=0) / (_JUMP * _FAR) + 1e-12  # For a column that is mostly constant.
    return np.asarray(np.where(high > low, high - low, whole))


def _without_excursions(path: Floats, parts: Sequence[Ints], usual: float) -> list[Ints]:
    """Drop each brief segment that a path jumps to and straight back from, and close the gap.

    Args:
        path: The points in time order, with shape (n, d).
        parts: The row indices of each segment between two jumps, in order.
        usual: The distance between successive rows during fast but real motion.

    Returns:
        The row indices of each remaining segment. The two sides of a dropped segment become one.
    """
    kept: list[list[Ints]] = []
    sizes: list[int] = []
    for part in parts:
        if len(kept) >= 2 and sizes[-1] <= min(sizes[-2] + len(part), _MOST_STRAYS * len(path)):
            before, first, last = path[[kept[-2][-1][-1], kept[-1][0][0], kept[-1][-1][-1]]]
            out, back, across = np.linalg.norm(
                [first - before, path[part[0]] - last, path[part[0]] - before], axis=1
            )
            if across < min(out / 2, back / 2, usual * (_JUMP + part[0] - kept[-2][-1][-1])):
                del kept[-1], sizes[-1]
                kept[-1].append(part)
                sizes[-1] += len(part)
                continue
        kept.append([part])
        sizes.append(len(part))
    return [np.concatenate(joined) for joined in kept]


def _usual_move(paths: Sequence[Floats]) -> float:
    """Return how far apart successive points of the recorded paths are during fast motion.

    This is the baseline for detecting jumps, so sensor glitches must not inflate it. It is the
    larger of the median step and the 95th percentile of the steps that are part of a smooth motion.
    """
    moves = [np.diff(path, axis=0) for path in paths]
    moves = [one[one.any(axis=1)] for one in moves]  # A slow sensor repeats itself in a fast log.
    length = np.linalg.norm(np.vstack(moves), axis=1)
    is_steady = np.concatenate([_steady(one) for one in moves])
    if len(length) == 0:
        return np.inf
    fast = np.quantile(length[is_steady], 0.95) if is_steady.any() else 0.0
    return float(max(np.quantile(length, 0.5, method="lower"), fast))


def _steady(moves: Floats) -> Flags:
    """Return a mask of the steps along a path that are similar to the steps before and after them.

    `moves` holds the differences between successive points, with shape (n, d). Real motion changes
    smoothly from step to step, whereas noise and glitches do not.
    """
    alike = np.linalg.norm(np.diff(moves, axis=0), axis=1) < np.linalg.norm(moves[1:], axis=1) / 2
    steady = np.zeros(len(moves), dtype=bool)
    steady[2:-1] = alike[:-2] & alike[1:-1] & alike[2:]
    return steady


def _size(points: Floats) -> float:
    """Return the length of the diagonal of the box that encloses the points."""
    return float(np.linalg.norm(np.ptp(points, axis=0)))


def resample_paths(paths: Sequence[Floats]) -> tuple[Floats, Floats]:
    """Resample recorded paths evenly, and measure how far held-out points are from the rest.

    A point's held-out distance is the distance to its nearest neighbour, ignoring a short length of
    path on each side of it. Otherwise the nearest neighbour would be the next sample, and the
    distance would reflect only how densely the path was sampled.

    Returns:
        The resampled points of all the paths in one array, and the held-out distances of a subset
        of those points.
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
    """Resample a path so that successive points are `spacing` apart in a straight line.

    `path` has shape (n, d). Movements smaller than `spacing`, such as sensor noise, add no points.
    A very long jump is not filled in with points, because the arm did not really move along it.
    """
    last, coordinates = path[0].copy(), list(path[0])
    for sample in path[1:]:
        gap = np.sqrt(((sample - last) ** 2).sum())
        is_jump = gap > _LONGEST_INTERPOLATION * spacing
        hop = (sample - last) * spacing / gap
        for _ in range(1 if is_jump else int(gap / spacing)):
            last = sample.copy() if is_jump else last + hop
            coordinates.extend(last)
    return np.array(coordinates).reshape(-1, path.shape[1])
