"""Rows that a sensor made up. They are not known ground, and must not set any scale."""

from collections.abc import Sequence

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints

_LEAP = 10.0  # Times the usual fast step of a path.
_SHORTEST_PIECE = 25  # Rows. What lies between two leaps and has fewer was not a motion.
_FAR = 3.0  # Times the size of the ground that most rows cover.
_MOST_STRAYS = 0.2  # Of the rows. More than this, somewhere else, is another work area.


def valid_segments(paths: Sequence[Floats]) -> list[tuple[int, Ints]]:
    """The unbroken pieces of (n, d) paths that are no glitch: each one's path and rows."""
    usual, pieces, cut = _usual_step(paths), [], []
    for number, path in enumerate(paths):
        steps = np.diff(path, axis=0)
        leaps = (np.linalg.norm(steps, axis=1) > _LEAP * usual) & ~_steady(steps)
        between = np.split(np.arange(len(path)), np.flatnonzero(leaps) + 1)
        parts = _without_excursions(path, between, usual)
        pieces += [(number, rows) for rows in parts]
        cut += [len(parts) > 1] * len(parts)
    points = [paths[number][rows] for number, rows in pieces]
    counts = np.array([len(rows) for rows in points])
    moving = (counts >= _SHORTEST_PIECE) & [_size(rows) > usual for rows in points]
    doubted = np.array(cut) & ~moving
    doubted &= 2 * counts[doubted].sum() < counts.sum()  # Or else it is a list of poses.

    # The main ground is that of the longest pieces, and of those that move if any does.
    weights = counts * (moving if moving.any() else 1)
    order = np.argsort(-weights, kind="stable")
    main = order[: np.searchsorted(np.cumsum(weights[order]), weights.sum() / 2) + 1]
    ground = np.vstack([points[one] for one in main])
    middle = (ground.min(axis=0) + ground.max(axis=0)) / 2
    away = np.linalg.norm([rows.mean(axis=0) for rows in points] - middle, axis=1)
    far = (away > _FAR * _size(ground)) & (np.array(cut) | ~moving)
    far &= counts[far & ~doubted].sum() < _MOST_STRAYS * counts.sum()
    return [piece for piece, bad in zip(pieces, far | doubted, strict=True) if not bad]


def inlier_rows(points: Floats) -> Flags:
    """Which of these independent (n, d) points lie anywhere near the rest."""
    distance = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    usual = np.quantile(distance, 0.95, method="lower") or np.inf
    return np.asarray(distance <= 2 * _FAR * usual)


def rough_spreads(rows: Floats) -> Floats:
    """A scale for each column that a few wild rows cannot move, to find those rows by."""
    low, high = np.quantile(rows, [0.05, 0.95], axis=0, method="nearest")
    whole = np.ptp(rows, axis=0) / (_LEAP * _FAR) + 1e-12  # For a column that is mostly constant.
    return np.asarray(np.where(high > low, high - low, whole))


def _without_excursions(path: Floats, parts: Sequence[Ints], usual: float) -> list[Ints]:
    """Drop each brief part that the path leaps to and back from, and join its neighbours."""
    kept: list[list[Ints]] = []
    sizes: list[int] = []
    for part in parts:
        if len(kept) >= 2 and sizes[-1] <= min(sizes[-2] + len(part), _MOST_STRAYS * len(path)):
            before, first, last = path[[kept[-2][-1][-1], kept[-1][0][0], kept[-1][-1][-1]]]
            out, back, across = np.linalg.norm(
                [first - before, path[part[0]] - last, path[part[0]] - before], axis=1
            )
            if across < min(out / 2, back / 2, usual * (_LEAP + part[0] - kept[-2][-1][-1])):
                del kept[-1], sizes[-1]
                kept[-1].append(part)
                sizes[-1] += len(part)
                continue
        kept.append([part])
        sizes.append(len(part))
    return [np.concatenate(joined) for joined in kept]


def _usual_step(paths: Sequence[Floats]) -> float:
    """A fast step of real motion."""
    lengths, steady = [], []
    for path in paths:
        steps = np.diff(path, axis=0)
        steps = steps[steps.any(axis=1)]  # A slow sensor repeats itself in a fast log.
        lengths.append(np.linalg.norm(steps, axis=1))
        steady.append(_steady(steps))
    length, is_steady = np.concatenate(lengths), np.concatenate(steady)
    if len(length) == 0:
        return np.inf
    fast = np.quantile(length[is_steady], 0.95) if is_steady.any() else 0.0
    return float(max(np.quantile(length, 0.5, method="lower"), fast))


def _steady(steps: Floats) -> Flags:
    """The steps that go on as their neighbours do, as motion does and garbage does not."""
    alike = np.linalg.norm(np.diff(steps, axis=0), axis=1) < np.linalg.norm(steps[1:], axis=1) / 2
    steady = np.zeros(len(steps), dtype=bool)
    steady[2:-1] = alike[:-2] & alike[1:-1] & alike[2:]
    return steady


def _size(points: Floats) -> float:
    return float(np.linalg.norm(np.ptp(points, axis=0)))
