"""Sampling the places where a parallel gripper could close on an object."""

import math

import numpy as np

from localfit_ros.arrays import Floats, sample_rows
from localfit_ros.compiled import compiled, compiled_in_place
from localfit_ros.grasp.hand import Jaws
from localfit_ros.grasp.query.constants import POSITION_TOLERANCE
from localfit_ros.grasp.shapes import constants as tuned
from localfit_ros.grasp.shapes.contact import reach_below_tips
from localfit_ros.grasp.shapes.solid import Solid

DOWN = np.array([0.0, 0.0, -1.0])

_CELL = tuned.RESOLUTION  # The side of a cell in a depth image.


def sample_grasps(
    solid: Solid, jaws: Jaws, axis: Floats, max_angle: float
) -> tuple[Floats, Floats]:
    """Return places where a hand could close on an object. They may still collide.

    Args:
        solid: The object.
        jaws: The hand's sizes.
        axis: The preferred approach, as a unit vector in the support's frame, with shape (3,).
        max_angle: The largest angle between an approach and `axis`, in radians.

    Returns:
        The grasps as `Schema.tip_frames`, with shape (n, 4, 3), and the width of the object between
        the fingers at each, in metres, with shape (n,).
    """
    start = _long_axis(solid)
    turns = start + np.linspace(0, math.pi, tuned.ROTATIONS, endpoint=False)
    angles = np.linspace(0, math.tau, tuned.BEARINGS, endpoint=False)
    tilts = angles[(angles > 0) & (angles <= math.pi / 2)]
    on_axis = [_turned(axis, turn) for turn in turns]
    others = [_tilted(tilt, start + bearing) for tilt in tilts for bearing in angles]
    others += [_turned(DOWN, turn) for turn in turns[::3] if DOWN @ axis < 0.999]
    others = [axes for axes in others if axes[2] @ axis >= math.cos(min(max_angle, math.pi)) - 1e-6]
    frames, widths = [], []
    for orientations, most in (on_axis, tuned.MAX_ON_AXIS), (others, tuned.MAX_OFF_AXIS):
        if orientations:
            found, width = _search(solid, np.array(orientations), jaws)
            kept = sample_rows(len(found), most)
            frames.append(found[kept])
            widths.append(width[kept])
    return np.concatenate(frames), np.concatenate(widths)


def _long_axis(solid: Solid) -> float:
    """Return the angle of the smallest rectangle around the footprint, to meet boxes squarely."""
    angles = np.radians(np.arange(90))
    flat = solid.points[sample_rows(len(solid.points), 400), :2]
    along, across = (flat @ [np.cos(one), np.sin(one)] for one in (angles, angles + np.pi / 2))
    return float(angles[(np.ptp(along, axis=0) * np.ptp(across, axis=0)).argmin()])


def _turned(approach: Floats, angle: float) -> Floats:
    """Return the hand's closing, sideways and approach directions, as the rows of a matrix.

    `angle` is the hand's rotation about the approach, in radians. At zero it closes horizontally.
    """
    level = np.cross(approach, DOWN) if abs(approach[2]) < 0.999 else np.cross(approach, (0, 1, 0))
    level /= np.linalg.norm(level)
    closing = math.cos(angle) * level - math.sin(angle) * np.cross(approach, level)
    return np.array([closing, np.cross(approach, closing), approach])


def _tilted(tilt: float, bearing: float) -> Floats:
    """Return the hand's axes for an approach at a tilt from straight down, closing horizontally."""
    flat = math.sin(tilt)
    approach = flat * math.cos(bearing), flat * math.sin(bearing), -math.cos(tilt)
    return _turned(np.array(approach), 0)


@compiled
def _search(solid: Solid, orientations: Floats, jaws: Jaws) -> tuple[Floats, Floats]:
    """Look at the object along each approach, and find what stands out and fits in the hand.

    The hand is moved sideways in steps. At each step it goes in to a shallow depth and as deep as
    it can, and each part of the object that then lies between the fingertips gives a candidate.
    """
    room = len(orientations) * (tuned.MAX_SIDEWAYS_STEPS + 2) * 9
    frames, widths, count = np.empty((room, 4, 3)), np.empty(room), 0
    margin, finger_gap = solid.margin, jaws.thickness + 3 * solid.margin
    for axes in orientations:
        local = (solid.points - solid.centre) @ axes.T.copy()
        first, least = local[:, 0].min(), local[:, 1].min()
        nearest = _depth_image(local, first, least)
        step = max(POSITION_TOLERANCE, len(nearest) * _CELL / tuned.MAX_SIDEWAYS_STEPS)
        profile = np.empty(nearest.shape[1])
        lowest = reach_below_tips(axes, jaws, jaws.max_opening / 2) + 1.01 * tuned.RESOLUTION
        for place in range(int(least / step), int(local[:, 1].max() / step) + 1):
            top = _strip(nearest, place * step - least, jaws.width / 2, profile)
            _strip(nearest, place * step - least, jaws.width / 2 + margin, profile)
            base = solid.centre + place * step * axes[1]
            to_support = (base[2] - lowest) / -axes[2, 2] if axes[2, 2] < -1e-6 else np.inf
            deepest = min(top + jaws.length - 2 * margin, to_support)
            for tip in top + tuned.SHALLOW_DEPTH, deepest:
                distinct = tip == deepest or tip < deepest - POSITION_TOLERANCE
                if not (distinct and tip - top >= tuned.COARSE_STEP):
                    continue
                start, end = _next_island(profile, 0, tip + margin, finger_gap)
                while start < end and count < room:
                    if (end - start) * _CELL < jaws.max_opening:
                        along = first + (start + end) / 2 * _CELL
                        frames[count, :3], widths[count] = axes, (end - start) * _CELL
                        frames[count, 3] = base + along * axes[0] + tip * axes[2]
                        count += 1
                    start, end = _next_island(profile, end, tip + margin, finger_gap)
    return frames[:count], widths[:count]


@compiled
def _depth_image(local: Floats, first: float, least: float) -> Floats:
    """Return how far along the approach the object begins, in each sideways and closing cell."""
    rows = ((local[:, 1] - least) / _CELL).astype(np.int64)
    columns = ((local[:, 0] - first) / _CELL).astype(np.int64)
    nearest = np.full((rows.max() + 1, columns.max() + 1), np.inf)
    for point, along in enumerate(local[:, 2]):
        nearest[rows[point], columns[point]] = min(nearest[rows[point], columns[point]], along)
    return nearest


@compiled
def _strip(nearest: Floats, middle: float, half: float, profile: Floats) -> float:
    """Fill `profile` with the least depths in a strip of the image, and return the least of all."""
    profile[:] = np.inf
    for row in nearest[max(int((middle - half) / _CELL), 0) : int((middle + half) / _CELL) + 1]:
        for column, depth in enumerate(row):
            profile[column] = min(profile[column], depth)
    return float(profile.min())


@compiled_in_place
def _next_island(profile: Floats, start: int, level: float, gap: float) -> tuple[int, int]:
    """Return the range of indices of the next part of a profile that is nearer than `level`.

    The search begins at the index `start`. A part ends at a `gap` that a finger could enter.
    """
    while start < len(profile) and profile[start] >= level:
        start += 1
    end = column = start
    while column < len(profile) and (column - end) * _CELL < gap:
        end = column + 1 if profile[column] < level else end
        column += 1
    return start, end
