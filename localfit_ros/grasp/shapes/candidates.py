"""Where a hand could close on a solid. A grasp is a (4, 3) frame: see `Hand.link_poses`."""

import math

import numpy as np

from localfit_ros.arrays import Floats, sample_rows
from localfit_ros.compiled import compiled, compiled_in_place
from localfit_ros.grasp.hand import Jaws
from localfit_ros.grasp.shapes.contact import SUPPORT_MARGIN
from localfit_ros.grasp.shapes.solid import Solid

DOWN = np.array([0.0, 0.0, -1.0])

_MOST_ON_AXIS, _MOST_ASLANT = 700, 300
_TURNS, _BEARINGS = 18, 8
_TILTS = math.pi / 4, math.pi / 2
_CELL = 0.002  # m
_STEP, _MOST_STEPS = 0.005, 30  # Sideways, between two candidates.
_DEPTHS = 0.012, 0.024  # m below the highest point, besides the deepest that the hand can go.
_LEAST_DEPTH = 0.004


def sample_grasps(
    solid: Solid, jaws: Jaws, axis: Floats, max_angle: float
) -> tuple[Floats, Floats]:
    """(n, 4, 3) frames within the cone about `axis`, and the width between the fingers at each."""
    angle = _long_axis(solid)
    on_axis = [_turned(axis, angle + math.pi * turn / _TURNS) for turn in range(_TURNS)]
    aslant = [
        _level(tilt, angle + math.tau * bearing / _BEARINGS)
        for tilt in _TILTS
        for bearing in range(_BEARINGS)
    ]
    aslant = [axes for axes in aslant if axes[2] @ axis >= math.cos(min(max_angle, math.pi)) - 1e-6]
    if DOWN @ axis < 0.999 and DOWN @ axis >= math.cos(min(max_angle, math.pi)) - 1e-6:
        aslant += [_turned(DOWN, angle + math.pi * turn / _TURNS) for turn in range(0, _TURNS, 3)]
    frames, widths = [], []
    for orientations, most in (on_axis, _MOST_ON_AXIS), (aslant, _MOST_ASLANT):
        if orientations:
            found, width = _search(solid, np.array(orientations), jaws)
            kept = sample_rows(len(found), most)
            frames.append(found[kept])
            widths.append(width[kept])
    return np.concatenate(frames), np.concatenate(widths)


def _long_axis(solid: Solid) -> float:
    """The bearing of the smallest rectangle around the footprint, so that boxes are met square."""
    angles = np.radians(np.arange(90))
    flat = solid.points[sample_rows(len(solid.points), 400), :2]
    along, across = (
        flat @ np.array([np.cos(one), np.sin(one)]) for one in (angles, angles + np.pi / 2)
    )
    return float(angles[(np.ptp(along, axis=0) * np.ptp(across, axis=0)).argmin()])


def _turned(approach: Floats, angle: float) -> Floats:
    """Closing, sideways and approach directions. At an angle of 0 the fingers are level."""
    level = np.cross(approach, DOWN) if abs(approach[2]) < 0.999 else np.cross(approach, (0, 1, 0))
    level /= np.linalg.norm(level)
    closing = math.cos(angle) * level - math.sin(angle) * np.cross(approach, level)
    return np.array([closing, np.cross(approach, closing), approach])


def _level(tilt: float, bearing: float) -> Floats:
    flat = math.sin(tilt)
    return _turned(
        np.array([flat * math.cos(bearing), flat * math.sin(bearing), -math.cos(tilt)]), 0
    )


@compiled
def _search(solid: Solid, orientations: Floats, jaws: Jaws) -> tuple[Floats, Floats]:
    """Look at the solid along each approach, and find what stands out and fits between the jaws."""
    room = len(orientations) * (_MOST_STEPS + 2) * (len(_DEPTHS) + 1) * 3
    frames, widths, count = np.empty((room, 4, 3)), np.empty(room), 0
    points, centre, margin = solid.points, solid.centre, solid.margin
    for axes in orientations:
        local = (points - centre) @ axes.T.copy()
        first, least = local[:, 0].min(), local[:, 1].min()
        nearest = _depth_image(local, first, least)
        step = max(_STEP, len(nearest) * _CELL / _MOST_STEPS)
        profile = np.empty(nearest.shape[1])
        for place in range(int(least / step), int(local[:, 1].max() / step) + 1):
            across = place * step
            palm = _strip(nearest, across - least, jaws.palm_width / 2 + margin, profile)
            top = _strip(nearest, across - least, jaws.width / 2, profile)
            _strip(nearest, across - least, jaws.width / 2 + margin, profile)
            base = centre + across * axes[1]
            deepest = min(palm + jaws.length - 2 * margin, _to_support(base, axes, jaws))
            for depth in (*_DEPTHS, deepest - top):
                tip, end = top + depth, 0
                if depth < _LEAST_DEPTH or not (depth == deepest - top or tip < deepest - _STEP):
                    continue
                while count < room and end < len(profile):
                    start, end = _next_island(
                        profile, end, tip + margin, jaws.thickness + 3 * margin
                    )
                    if start < end and (end - start) * _CELL < jaws.max_opening:
                        along = first + (start + end) / 2 * _CELL
                        frames[count, :3], widths[count] = axes, (end - start) * _CELL
                        frames[count, 3] = base + along * axes[0] + tip * axes[2]
                        count += 1
                    end = end if start < end else len(profile)
    return frames[:count], widths[:count]


@compiled
def _depth_image(local: Floats, first: float, least: float) -> Floats:
    """For each sideways and closing cell, how far along the approach the solid begins."""
    rows, columns = (
        int((local[:, 1].max() - least) / _CELL),
        int((local[:, 0].max() - first) / _CELL),
    )
    nearest = np.full((rows + 1, columns + 1), np.inf)
    for closing, sideways, along in local:
        row, column = int((sideways - least) / _CELL), int((closing - first) / _CELL)
        nearest[row, column] = min(nearest[row, column], along)
    return nearest


@compiled_in_place
def _strip(nearest: Floats, middle: float, half: float, profile: Floats) -> float:
    """Fill `profile` with the least of some rows, and return the least of all."""
    profile[:] = np.inf
    for row in range(max(int((middle - half) / _CELL), 0), int((middle + half) / _CELL) + 1):
        for column in range(len(profile) if row < len(nearest) else 0):
            profile[column] = min(profile[column], nearest[row, column])
    least = np.inf
    for value in profile:
        least = min(least, value)
    return least


@compiled_in_place
def _to_support(base: Floats, axes: Floats, jaws: Jaws) -> float:
    """How far the tips can go from `base` before the hand would touch the support."""
    if axes[2, 2] > -1e-6:
        return np.inf
    closing, sideways = abs(axes[0, 2]), abs(axes[1, 2])
    fingers = closing * (jaws.max_opening / 2 + jaws.thickness) + sideways * jaws.width / 2
    palm = (closing * jaws.palm_span + sideways * jaws.palm_width) / 2 + axes[2, 2] * jaws.length
    return float((base[2] - max(fingers, palm) - 1.01 * SUPPORT_MARGIN) / -axes[2, 2])


@compiled_in_place
def _next_island(profile: Floats, start: int, level: float, gap: float) -> tuple[int, int]:
    """The next run of cells nearer than `level`, with no gap in it that a finger could enter."""
    while start < len(profile) and profile[start] >= level:
        start += 1
    end = column = start
    while column < len(profile) and (column - end) * _CELL < gap:
        end = column + 1 if profile[column] < level else end
        column += 1
    return start, end
