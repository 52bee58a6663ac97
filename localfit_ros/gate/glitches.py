"""Rows that a sensor made up. They are not known ground, and must not set any scale."""

from collections.abc import Sequence

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints

_LEAP = 10.0  # Times the usual step of a path.
_SHORTEST_PIECE = 25  # Rows. What leaps away and back in fewer was not a motion.
_FAR = 3.0  # Times the size of the ground that most rows cover.
_MOST_STRAYS = 0.2  # If a larger share of the rows is far away, it is another work area.


def sound_pieces(paths: Sequence[Floats]) -> list[tuple[int, Ints]]:
    """The unbroken pieces of (n, d) paths that are no glitch: each one's path and rows."""
    steps = [np.linalg.norm(np.diff(path, axis=0), axis=1) for path in paths]
    leap = _LEAP * _usual_step(paths)
    pieces, moving, doubted = [], [], []
    for number, (path, step) in enumerate(zip(paths, steps, strict=True)):
        parts = np.split(np.arange(len(path)), np.flatnonzero(step > leap) + 1)
        for rows in parts:
            pieces.append((number, rows))
            moving.append(len(rows) >= _SHORTEST_PIECE and _size(path[rows]) > leap / _LEAP)
            doubted.append(len(parts) > 1 and not moving[-1])
    counts = np.array([len(rows) for _, rows in pieces])
    if counts[doubted].sum() > counts.sum() / 2:
        doubted = [False] * len(pieces)  # A list of poses, with no motion to judge a row by.

    # The main ground is that of the longest pieces, and of those that move if any does.
    weights = counts * (moving if any(moving) else 1)
    order = np.argsort(-weights, kind="stable")
    main = order[: np.searchsorted(np.cumsum(weights[order]), weights.sum() / 2) + 1]
    ground = np.vstack([paths[pieces[one][0]][pieces[one][1]] for one in main])
    middle, reach = (ground.min(axis=0) + ground.max(axis=0)) / 2, _FAR * _size(ground)
    centres = np.array([paths[number][rows].mean(axis=0) for number, rows in pieces])
    far = np.linalg.norm(centres - middle, axis=1) > reach
    far &= counts[far & ~np.array(doubted)].sum() < _MOST_STRAYS * counts.sum()
    return [piece for piece, bad in zip(pieces, far | doubted, strict=True) if not bad]


def sound_rows(points: Floats) -> Flags:
    """Which of these independent (n, d) points lie anywhere near the rest."""
    distance = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    usual = np.quantile(distance, 0.95, method="lower") or np.inf
    return np.asarray(distance <= 2 * _FAR * usual)


def rough_spreads(rows: Floats) -> Floats:
    """A scale for each column that a few wild rows cannot move, to find those rows by."""
    low, high = np.quantile(rows, [0.05, 0.95], axis=0, method="nearest")
    whole = np.ptp(rows, axis=0) / (_LEAP * _FAR) + 1e-12  # For a column that is mostly constant.
    return np.asarray(np.where(high > low, high - low, whole))


def _usual_step(paths: Sequence[Floats]) -> float:
    """A fast step of real motion, which unlike garbage goes on in one direction."""
    lengths, smooth = [], []
    for path in paths:
        steps = np.diff(path, axis=0)
        steps = steps[steps.any(axis=1)]  # A slow sensor repeats itself in a fast log.
        length = np.linalg.norm(steps, axis=1)
        steady = np.linalg.norm(np.diff(steps, axis=0), axis=1) < length[1:] / 2
        lengths.append(length)
        smooth.append(length[2:-1][steady[:-2] & steady[1:-1] & steady[2:]])
    length, steady_length = np.concatenate(lengths), np.concatenate(smooth)
    if len(length) == 0:
        return np.inf
    fast = np.quantile(steady_length, 0.95) if len(steady_length) else 0.0
    return float(max(np.quantile(length, 0.5, method="lower"), fast))


def _size(points: Floats) -> float:
    return float(np.linalg.norm(np.ptp(points, axis=0)))
