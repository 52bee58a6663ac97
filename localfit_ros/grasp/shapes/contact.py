"""Whether a hand can reach a grasp, and the shape that it then has between its fingers."""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats, Ints
from localfit_ros.compiled import compiled, compiled_in_place
from localfit_ros.grasp.hand import Jaws
from localfit_ros.grasp.shapes.features import FEATURES, Shape
from localfit_ros.grasp.shapes.solid import Solid

SUPPORT_MARGIN = 0.002  # m
APPROACH = 0.15  # m: the straight way in, which is checked. The object's whole shadow is too.

_BIN = 0.001  # m, along the closing axis.
_AMPLE = 0.016  # m: the fingers open no further than this beyond each side.
_BAND, _LANES = 0.005, 3  # A pad is cells of this length, in so many lanes.
_TOUCH = 0.002  # m: a cell so near to the outermost one touches the pad too.
_STEEPEST, _CORNER = 1.5, 1.5  # Slopes: of one face, and between the two.
_OBSTACLE_MARGIN = 0.006  # m. Obstacles are thinned more, and nothing is guessed of their far side.
_THINNEST = 0.003  # m. Anything thinner is the edge of what was seen.
_SPARE, _SHADOW_SPARE = 0.001, 0.003  # m beside each finger, beyond the margin; more in a shadow.
_TIGHTEST, _SQUARE, _BROAD = 0.0019, 0.2, 0.15  # m; a slope; a share of a pad.
_COLLIDES = -0.002


class Contacts(NamedTuple):
    """For n grasps."""

    features: Floats  # (n, FEATURES)
    pre_opening: Floats  # What the fingers open to on the way in. NaN if it is no grasp.
    centring: Floats  # The shift along the closing axis that would centre the hand.


def measure(
    solid: Solid, obstacles: Floats, jaws: Jaws, frames: Floats, widths: Floats
) -> Contacts:
    """`widths` say which of several free openings is meant. NaN means the widest."""
    found = Contacts(np.empty((len(frames), len(FEATURES))), *np.empty((2, len(frames))))
    points = np.ascontiguousarray(np.vstack([solid.points, obstacles]).T, dtype=np.float32)
    _measure_all(points, solid, jaws, np.ascontiguousarray(frames), widths, found)
    return found


@compiled
def _measure_all(
    points: Floats, solid: Solid, jaws: Jaws, frames: Floats, widths: Floats, found: Contacts
) -> None:
    local, between = np.empty_like(points), np.empty(points.shape[1], dtype=np.int64)
    blocked = np.empty(int((jaws.max_opening / 2 + jaws.thickness + _AMPLE) / _BIN) + 2, np.int8)
    pads = np.empty((2, _LANES, int(jaws.length / _BAND) + 1))
    for row, frame in enumerate(frames):
        _to_hand(points, frame, local)
        count, palm_hits = _sort_points(local, solid, jaws, blocked, between)
        half, clearance = _free_opening(blocked, jaws, widths[row] / 2)
        if palm_hits or _lowest(frame, jaws, half) < SUPPORT_MARGIN:
            clearance = _COLLIDES
        shape, centring, end = _shape(
            local, between[:count], half, solid, jaws, frame, pads, clearance
        )
        for column, value in enumerate(shape):
            found.features[row, column] = value
        usable = _roomy(shape, solid) and not _corner(shape, end, frame[3, 2], jaws)
        usable &= shape.gap > _THINNEST and (
            not solid.facade or _spans(solid, frame[3], shape, jaws)
        )
        found.pre_opening[row] = 2 * half if usable else np.nan
        found.centring[row] = centring


@compiled_in_place
def _roomy(shape: Shape, solid: Solid) -> bool:
    """Flat and parallel faces hide no bulge, so the fingers may pass closer to them."""
    flat = max(shape.wedge, shape.twist) < _SQUARE and shape.contact > _BROAD
    wanted = solid.margin + _SPARE + min(shape.unseen, _SHADOW_SPARE)
    return shape.clearance >= (_TIGHTEST if flat else wanted)


@compiled_in_place
def _spans(solid: Solid, tips: Floats, shape: Shape, jaws: Jaws) -> bool:
    """Whether the fingers pass outside both ends of what was seen, and not behind it."""
    for x, y, z in solid.points:
        beside = -jaws.width / 2 < z - tips[2] < jaws.length
        if beside and math.hypot(x - tips[0], y - tips[1]) > 0.75 * shape.gap:
            return False
    return True


@compiled_in_place
def _corner(shape: Shape, end: float, height: float, jaws: Jaws) -> bool:
    """A small object swings square between the fingers. A large one's corner is squeezed out."""
    far = shape.lever + shape.side_lever > jaws.max_opening / 2
    by_the_tips = end <= 2 * _BAND < height  # Near the support, the tips are all that can reach.
    return far and (by_the_tips or max(shape.wedge, shape.taper) > _CORNER)


@compiled_in_place
def _to_hand(points: Floats, frame: Floats, local: Floats) -> None:
    """Rows: along the closing axis, sideways, and back from the tips."""
    for axis in range(3):
        sign = -1.0 if axis == 2 else 1.0
        x, y, z = frame[axis]
        offset = np.float32(sign * (x * frame[3, 0] + y * frame[3, 1] + z * frame[3, 2]))
        a, b, c = np.float32(sign * x), np.float32(sign * y), np.float32(sign * z)
        for point in range(points.shape[1]):
            along = a * points[0, point] + b * points[1, point] + c * points[2, point]
            local[axis, point] = along - offset


_FREE, _OBJECT, _OBSTACLE = range(3)


@compiled_in_place
def _sort_points(
    local: Floats, solid: Solid, jaws: Jaws, blocked: Ints, between: Ints
) -> tuple[int, bool]:
    """Mark each half opening at which a point is in the fingers' way, and list the object's.

    Returns how many those are, and whether any point is in the palm's way.
    """
    blocked[:], own = _FREE, len(solid.points)
    count, palm_hits, farthest = 0, False, jaws.length + jaws.palm_depth + APPROACH
    for point in range(local.shape[1]):
        closing, sideways, back = abs(local[0, point]), abs(local[1, point]), local[2, point]
        margin = solid.margin if point < own else _OBSTACLE_MARGIN
        if back < -margin or (point >= own and back > farthest):
            continue
        palm_hits |= (
            (back > jaws.length - margin)
            & (sideways < jaws.palm_width / 2 + margin)
            & (closing < jaws.palm_span / 2 + margin)
        )
        if sideways < jaws.width / 2 + margin and closing < len(blocked) * _BIN - 1e-6:
            place = int(max(closing + solid.margin - margin, 0.0) / _BIN)
            blocked[place] = max(blocked[place], _OBJECT if point < own else _OBSTACLE)
            if point < own and back >= 0 and sideways < jaws.width / 2:
                between[count], count = point, count + 1
    return count, palm_hits


@compiled_in_place
def _free_opening(blocked: Ints, jaws: Jaws, wanted: float) -> tuple[float, float]:
    """The half opening with the most room on both sides of the fingers, and that room."""
    most, best, room, inner = jaws.max_opening / 2, jaws.max_opening / 2, _COLLIDES, 0.0
    for place in range(len(blocked) + 1):
        if place < len(blocked) and blocked[place] == _FREE:
            continue
        outer = place * _BIN - jaws.thickness if place < len(blocked) else np.inf
        half = min(inner + _AMPLE, (inner + outer) / 2, most)
        if inner > 0 and half > inner and not inner < wanted - 2 * _BAND:
            best, room = half, half - inner
            if not math.isnan(wanted):
                break
        if place < len(blocked) and blocked[place] == _OBSTACLE:
            break  # Any wider, and the fingers would close on it.
        inner = (place + 1) * _BIN
    return best, room


@compiled_in_place
def _lowest(frame: Floats, jaws: Jaws, half: float) -> float:
    """The height of the hand's lowest corner, anywhere on its way in."""
    closing, sideways, rising = abs(frame[0, 2]), abs(frame[1, 2]), frame[2, 2]
    fingers = closing * (half + jaws.thickness) + sideways * jaws.width / 2
    palm = (closing * jaws.palm_span + sideways * jaws.palm_width) / 2 + rising * jaws.length
    return float(frame[3, 2] - max(fingers, palm) - max(rising, 0.0) * (jaws.palm_depth + APPROACH))


@compiled
def _shape(
    local: Floats,
    between: Ints,
    half: float,
    solid: Solid,
    jaws: Jaws,
    frame: Floats,
    pads: Floats,
    clearance: float,
) -> tuple[Shape, float, float]:
    """The features of one grasp, the middle of its gap, and how far up either pad is touched."""
    pads[:] = -np.inf  # How far out the object reaches in each cell of each pad.
    highest = 0.0
    for point in between:
        closing, band = local[0, point], int(local[2, point] / _BAND)
        if abs(closing) < half and band < pads.shape[2]:
            lane = min(int((local[1, point] / jaws.width + 0.5) * _LANES), _LANES - 1)
            pads[0, lane, band] = max(pads[0, lane, band], -closing)
            pads[1, lane, band] = max(pads[1, lane, band], closing)
            highest = max(highest, local[2, point])
    tilt = math.acos(min(max(-frame[2, 2], -1.0), 1.0))
    left, right = _face(pads[0], jaws), _face(pads[1], jaws)
    if not left.reach + right.reach > 0:
        nothing = Shape(
            0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, clearance, 0.0, 0.0, 0.0, 0.0, tilt, solid.size
        )
        return nothing, 0.0, 0.0

    middle, back = (right.reach - left.reach) / 2, (left.back + right.back) / 2
    arm = solid.centre - (frame[3] + middle * frame[0] - back * frame[2])
    about_closing = arm[0] * frame[0, 1] - arm[1] * frame[0, 0]
    shadow = highest * abs(solid.shadow[0] * frame[0, 0] + solid.shadow[1] * frame[0, 1])
    shape = Shape(
        gap=left.reach + right.reach,
        depth=min(left.end, right.end),
        contact=min(left.share, right.share),
        wedge=abs(left.slope + right.slope),
        twist=abs(left.slope - right.slope) / 2,
        taper=left.taper + right.taper,
        overhang=abs(left.lane + right.lane) / 2,
        unseen=max(shadow - max(clearance, 0.0), 0.0),
        clearance=clearance,
        off_centre=abs(middle),
        lever=abs(about_closing),
        side_lever=math.sqrt(max(arm[0] ** 2 + arm[1] ** 2 - about_closing**2, 0.0)),
        hang=-arm[2],
        tilt=tilt,
        bulk=solid.size,
    )
    return shape, middle, max(left.end, right.end)


class _Face(NamedTuple):
    """The object, as one pad meets it."""

    reach: float
    share: float  # Of the pad's cells, that touch.
    lane: float  # The mean of those cells: from -1 to 1 sideways,
    back: float  # and back from the tip.
    end: float  # The farthest of them from the tip.
    slope: float  # Sideways.
    taper: float  # Positive if it reaches farthest at the tip.


@compiled
def _face(pad: Floats, jaws: Jaws) -> _Face:
    reach, touching, lanes, backs, end = pad.max(), 0, 0.0, 0.0, 0.0
    if reach == -np.inf:
        return _Face(reach, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    first = last = tip = behind = -np.inf
    for lane in range(_LANES):
        for band, value in enumerate(pad[lane]):
            if value > reach - _TOUCH:
                touching, lanes, backs = touching + 1, lanes + lane - 1, backs + band + 0.5
                end = max(end, (band + 1) * _BAND)
            first = max(first, value) if lane == 0 else first
            last = max(last, value) if lane == _LANES - 1 else last
            tip, behind = (max(tip, value), behind) if band == 0 else (tip, max(behind, value))
    run = jaws.width * (_LANES - 1) / _LANES
    first, last = (max(first, reach - _STEEPEST * run), max(last, reach - _STEEPEST * run))
    taper = min(max((tip - behind) / _BAND, -_STEEPEST), _STEEPEST)
    share, back = touching / pad.size, backs / touching * _BAND
    return _Face(reach, share, lanes / touching, back, end, (last - first) / run, taper)
