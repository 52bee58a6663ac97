"""Samples candidate poses at which a parallel gripper could close on an object."""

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
    """Return candidate grasps at which a gripper could close on an object. They may still collide.

    Args:
        solid: The object's measured surface, plus an estimate of its hidden side.
        jaws: The gripper's dimensions.
        axis: The preferred approach direction, as a unit vector in the support plane's frame, with
            shape (3,).
        max_angle: The largest angle between an approach and `axis`, in radians.

    Returns:
        The grasps' poses, and the object's width between the fingers at each grasp, in metres. A
        pose is four vectors: the closing, sideways and approach directions, and the point midway
        between the fingertips. The shapes are (n, 4, 3) and (n,).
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
    """Return the yaw of the smallest rectangle around an object's footprint, in radians.

    Grasps are sampled starting from this angle, so that the fingers meet a box's sides squarely.
    """
    angles = np.radians(np.arange(90))
    flat = solid.points[sample_rows(len(solid.points), 400), :2]
    along, across = (flat @ [np.cos(one), np.sin(one)] for one in (angles, angles + np.pi / 2))
    return float(angles[(np.ptp(along, axis=0) * np.ptp(across, axis=0)).argmin()])


def _turned(approach: Floats, angle: float) -> Floats:
    """Return a gripper's orientation, given its approach direction and its rotation about it.

    `approach` is a unit vector, and `angle` is in radians. At zero the fingers close horizontally.
    The rows of the result are the closing, sideways and approach directions.
    """
    level = np.cross(approach, DOWN) if abs(approach[2]) < 0.999 else np.cross(approach, (0, 1, 0))
    level /= np.linalg.norm(level)
    closing = math.cos(angle) * level - math.sin(angle) * np.cross(approach, level)
    return np.array([closing, np.cross(approach, closing), approach])


def _tilted(tilt: float, bearing: float) -> Floats:
    """Return a gripper's orientation for a tilted approach, with the fingers closing horizontally.

    `tilt` is the approach's angle from straight down, and `bearing` is its azimuth about the
    vertical, both in radians. The rows of the result are the closing, sideways and approach
    directions.
    """
    flat = math.sin(tilt)
    approach = flat * math.cos(bearing), flat * math.sin(bearing), -math.cos(tilt)
    return _turned(np.array(approach), 0)


@compiled
def _search(solid: Solid, orientations: Floats, jaws: Jaws) -> tuple[Floats, Floats]:
    """Find candidate grasps on the protrusions of an object that fit between a gripper's fingers.

    The gripper is moved sideways in steps. At each step it goes in to two shallow depths, and as
    deep as its palm and the support allow. Each section of the object that then lies between the
    fingertips gives a candidate.

    Args:
        solid: The object's measured surface, plus an estimate of its hidden side.
        orientations: The closing, sideways and approach directions to try, with shape (k, 3, 3).
        jaws: The gripper's dimensions.

    Returns:
        Each grasp's three axes and fingertip midpoint, with shape (n, 4, 3), and the object's width
        between the fingers, in metres, with shape (n,).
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
            middle = place * step - least
            under_palm = _strip(nearest, middle, jaws.palm_width / 2 + margin, profile)
            top = _strip(nearest, middle, jaws.width / 2, profile)
            _strip(nearest, middle, jaws.width / 2 + margin, profile)
            base = solid.centre + place * step * axes[1]
            to_support = (base[2] - lowest) / -axes[2, 2] if axes[2, 2] < -1e-6 else np.inf
            deepest = min(under_palm + jaws.length - 2 * margin, to_support)
            for tip in top + tuned.SHALLOW_DEPTH, top + 2 * tuned.SHALLOW_DEPTH, deepest:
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
    """Render an orthographic depth image of an object, looking along the gripper's approach.

    Args:
        local: The object's points along the closing, sideways and approach axes, with shape (n, 3).
        first: The smallest closing coordinate, at which the image's columns start.
        least: The smallest sideways coordinate, at which the image's rows start.

    Returns:
        The smallest approach coordinate in each pixel, in metres, or infinity for an empty pixel.
    """
    rows = ((local[:, 1] - least) / _CELL).astype(np.int64)
    columns = ((local[:, 0] - first) / _CELL).astype(np.int64)
    nearest = np.full((rows.max() + 1, columns.max() + 1), np.inf)
    for point, along in enumerate(local[:, 2]):
        nearest[rows[point], columns[point]] = min(nearest[rows[point], columns[point]], along)
    return nearest


@compiled
def _strip(nearest: Floats, middle: float, half: float, profile: Floats) -> float:
    """Find the smallest depth in each column of a band of rows of a depth image.

    Args:
        nearest: The depth image.
        middle: The distance from the image's first row to the centre of the band, in metres.
        half: Half of the band's width, in metres.
        profile: An output for each column's smallest depth.

    Returns:
        The smallest depth in the whole band.
    """
    profile[:] = np.inf
    for row in nearest[max(int((middle - half) / _CELL), 0) : int((middle + half) / _CELL) + 1]:
        for column, depth in enumerate(row):
            profile[column] = min(profile[column], depth)
    return float(profile.min())


@compiled_in_place
def _next_island(profile: Floats, start: int, level: float, gap: float) -> tuple[int, int]:
    """Find the next protrusion of an object in `profile`, which is one row of a depth image.

    A protrusion is a run of pixels whose depth is less than `level`. The search begins at the index
    `start`. The run continues across narrow gaps, and ends at one that is `gap` metres wide, which
    a finger could enter.

    Returns:
        The run's first index, and the index after its last. They are equal if there is no run.
    """
    while start < len(profile) and profile[start] >= level:
        start += 1
    end = column = start
    while column < len(profile) and (column - end) * _CELL < gap:
        end = column + 1 if profile[column] < level else end
        column += 1
    return start, end
