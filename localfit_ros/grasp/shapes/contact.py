"""Checks grasps for collisions, and measures the object's geometry between the fingers."""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats, Ints
from localfit_ros.compiled import compiled, compiled_in_place
from localfit_ros.grasp.hand import Jaws
from localfit_ros.grasp.shapes import constants as tuned
from localfit_ros.grasp.shapes.features import FEATURES, Shape
from localfit_ros.grasp.shapes.solid import Solid

# These define the stored grasp features, so they must not change.
_BIN = 0.001  # Metres. Free space along the closing axis is found in bins of this size.
_MAX_CLEARANCE = 0.016  # Metres. The fingers open no farther than this beyond each side.
_BAND, _LANES = 0.005, 3  # A pad's cells are bands of this many metres, in this many lanes.
_TOUCH = 0.002  # Metres. A cell touches the pad if it is this near to the outermost one.
_MAX_SLOPE = 1.5  # The slope of a face is clipped to this.
_COLLIDES = -_TOUCH  # The clearance of a grasp that collides.

_FREE, _OBJECT, _OBSTACLE = range(3)  # What blocks a bin.


class Contacts(NamedTuple):
    """The results of checking n grasps for collisions and measuring their contact geometry.

    Attributes:
        features: Each grasp's `Shape` features, with shape (n, len(FEATURES)).
        pre_opening: The gap in metres to which the fingers open for the approach, with shape (n,).
            It is NaN for a grasp that collides or has nothing to hold.
        centring: The shift along the closing axis that would centre the gripper on the object, in
            metres, with shape (n,).
    """

    features: Floats
    pre_opening: Floats
    centring: Floats


def measure(
    solid: Solid, obstacles: Floats, jaws: Jaws, frames: Floats, widths: Floats
) -> Contacts:
    """Check n grasps for collisions, and measure the object's geometry between the fingers.

    Args:
        solid: The object's measured surface, plus an estimate of its hidden side.
        obstacles: Other points to keep clear of, in metres, with shape (m, 3).
        jaws: The gripper's dimensions.
        frames: Each grasp's closing, sideways and approach directions and its fingertip midpoint,
            in the support plane's frame, with shape (n, 4, 3).
        widths: The expected gap between the closed fingers, in metres, with shape (n,). If several
            openings are collision-free, the narrowest that spans this gap is used. With NaN, the
            widest is used.
    """
    found = Contacts(np.empty((len(frames), len(FEATURES))), *np.empty((2, len(frames))))
    points = np.ascontiguousarray(np.vstack([solid.points, obstacles]).T, dtype=np.float32)
    _measure_all(points, solid, jaws, np.ascontiguousarray(frames), widths, found)
    return found


@compiled
def _measure_all(
    points: Floats, solid: Solid, jaws: Jaws, frames: Floats, widths: Floats, found: Contacts
) -> None:
    """Check each grasp for collisions and measure its features, writing the results into `found`.

    This is the compiled loop of `measure`, and takes the same grasp `frames` and expected `widths`.
    `points` has the object's points followed by the obstacles' points, with shape (3, n).
    """
    local, between = np.empty_like(points), np.empty(points.shape[1], dtype=np.int64)
    bins = int((jaws.max_opening / 2 + jaws.thickness + _MAX_CLEARANCE) / _BIN) + 2
    blocked, pads = np.empty(bins, np.int8), np.empty((2, _LANES, int(jaws.length / _BAND) + 1))
    for row, frame in enumerate(frames):
        _to_hand(points, frame, local)
        count, palm_hits = _sort_points(local, solid, jaws, blocked, between)
        half, clearance = _free_opening(blocked, jaws, widths[row] / 2)
        if palm_hits or frame[3, 2] - reach_below_tips(frame, jaws, half) < tuned.RESOLUTION:
            clearance = _COLLIDES
        shape, found.centring[row], end = _shape(
            local, between[:count], half, solid, jaws, frame, pads, clearance
        )
        for column, value in enumerate(shape):
            found.features[row, column] = value
        found.pre_opening[row] = 2 * half if _usable(shape, end, frame[3], solid, jaws) else np.nan


@compiled_in_place
def _usable(shape: Shape, end: float, tips: Floats, solid: Solid, jaws: Jaws) -> bool:
    """Return whether a grasp has enough clearance for the fingers, and enough material to grip.

    Args:
        shape: The grasp's features.
        end: The largest distance from the fingertips at which the object touches a pad, in metres.
        tips: The point midway between the fingertips.
        solid: The object's measured surface, plus an estimate of its hidden side.
        jaws: The gripper's dimensions.
    """
    flat = max(shape.wedge, shape.twist) < tuned.FLAT_SLOPE and shape.contact > tuned.FLAT_CONTACT
    room = solid.margin + _BIN + min(shape.unseen, tuned.SURFACE_NOISE)
    if shape.clearance < (tuned.RESOLUTION - 1e-6 if flat else room):
        return False
    # The corner of a large object is squeezed out if only the fingertips pinch it. Close to the
    # support, however, the tips are all that can reach.
    large = shape.lever + shape.side_lever > jaws.max_opening / 2
    if shape.gap <= tuned.SURFACE_NOISE or (large and end <= 2 * _BAND < tips[2]):
        return False
    # If only a vertical face was seen, the space behind it may be solid. The fingers must then
    # go around both ends of that face.
    for x, y, z in solid.points[: len(solid.points) if solid.facade else 0]:
        beside = -jaws.width / 2 < z - tips[2] < jaws.length
        if beside and math.hypot(x - tips[0], y - tips[1]) > 0.75 * shape.gap:
            return False
    return True


@compiled_in_place
def _to_hand(points: Floats, frame: Floats, local: Floats) -> None:
    """Transform points into the gripper's frame at one grasp, writing the result into `local`.

    Args:
        points: The points, with shape (3, n).
        frame: The grasp's closing, sideways and approach directions and its fingertip midpoint,
            with shape (4, 3).
        local: An output with shape (3, n). Its rows are the offsets from the fingertip midpoint
            along the closing axis, along the sideways axis, and back towards the palm.
    """
    for axis in range(3):
        sign = -1.0 if axis == 2 else 1.0
        x, y, z = frame[axis]
        offset = np.float32(sign * (x * frame[3, 0] + y * frame[3, 1] + z * frame[3, 2]))
        a, b, c = np.float32(sign * x), np.float32(sign * y), np.float32(sign * z)
        for point in range(points.shape[1]):
            along = a * points[0, point] + b * points[1, point] + c * points[2, point]
            local[axis, point] = along - offset


@compiled_in_place
def _sort_points(
    local: Floats, solid: Solid, jaws: Jaws, blocked: Ints, between: Ints
) -> tuple[int, bool]:
    """Find the points that obstruct a gripper's fingers or palm, and those between its fingers.

    Args:
        local: The object's and then the obstacles' points in the gripper's frame, shape (3, n).
        solid: The object's measured surface, plus an estimate of its hidden side.
        jaws: The gripper's dimensions.
        blocked: An output that says, for each 1 mm step outwards from the gripper's centre, whether
            a finger there would be free, hit the object or hit an obstacle.
        between: An output for the indices of the object's points that lie between the fingers.

    Returns:
        How many points lie between the fingers, and whether any point is in the palm's way.
    """
    blocked[:], own = _FREE, len(solid.points)
    count, palm_hits, farthest = 0, False, jaws.length + jaws.palm_depth + tuned.APPROACH_LENGTH
    for point in range(local.shape[1]):
        closing, sideways, back = abs(local[0, point]), abs(local[1, point]), local[2, point]
        margin = solid.margin if point < own else tuned.GUESSED_SURFACE_ERROR
        if back < -margin or (point >= own and back > farthest):
            continue
        outside_palm = max(sideways - jaws.palm_width / 2, closing - jaws.palm_span / 2)
        palm_hits |= (back > jaws.length - margin) & (outside_palm < margin)
        if sideways < jaws.width / 2 + margin and closing < len(blocked) * _BIN - 1e-6:
            place = int(max(closing + solid.margin - margin, 0.0) / _BIN)
            blocked[place] = max(blocked[place], _OBJECT if point < own else _OBSTACLE)
            if point < own and back >= 0 and sideways < jaws.width / 2:
                between[count], count = point, count + 1
    return count, palm_hits


@compiled_in_place
def _free_opening(blocked: Ints, jaws: Jaws, wanted: float) -> tuple[float, float]:
    """Choose how far to open the fingers, so that they approach the object without colliding.

    Args:
        blocked: For each 1 mm step outwards from the gripper's centre, whether a finger there would
            be free, hit the object or hit an obstacle.
        jaws: The gripper's dimensions.
        wanted: Half of the object's expected width, in metres. The narrowest collision-free opening
            that spans about this width is chosen. With NaN, the widest one is chosen.

    Returns:
        Half of the opening, and the clearance between a finger and the object, in metres. The
        clearance is negative if there is no such opening.
    """
    most, best, room, inner = jaws.max_opening / 2, jaws.max_opening / 2, _COLLIDES, 0.0
    for place in range(len(blocked) + 1):
        if place < len(blocked) and blocked[place] == _FREE:
            continue
        outer = place * _BIN - jaws.thickness if place < len(blocked) else np.inf
        half = min(inner + _MAX_CLEARANCE, (inner + outer) / 2, most)
        if inner > 0 and half > inner and not inner < wanted - 2 * _BAND:
            best, room = half, half - inner
            if not math.isnan(wanted):
                break
        if place < len(blocked) and blocked[place] == _OBSTACLE:
            break  # With a wider opening, the fingers would close on the obstacle.
        inner = (place + 1) * _BIN
    return best, room


@compiled_in_place
def reach_below_tips(frame: Floats, jaws: Jaws, half: float) -> float:
    """Return how far the gripper's lowest point gets below the fingertip midpoint, in metres.

    This covers the fingers and the palm, over the whole straight approach to the grasp.

    Args:
        frame: Rows for the closing, sideways and approach directions, with z up.
        jaws: The gripper's dimensions.
        half: Half of the gap between the open fingers, in metres.
    """
    closing, sideways, rising = abs(frame[0, 2]), abs(frame[1, 2]), frame[2, 2]
    fingers = closing * (half + jaws.thickness) + sideways * jaws.width / 2
    palm = (closing * jaws.palm_span + sideways * jaws.palm_width) / 2 + rising * jaws.length
    behind = max(rising, 0.0) * (jaws.palm_depth + tuned.APPROACH_LENGTH)
    return float(max(fingers, palm) + behind)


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
    """Measure one grasp's features from the object's points that lie between the fingers.

    Args:
        local: All the points in the gripper's frame, with shape (3, n).
        between: The indices of the object's points that lie between the fingers.
        half: Half of the gap between the open fingers, in metres.
        solid: The object's measured surface, plus an estimate of its hidden side.
        jaws: The gripper's dimensions.
        frame: The grasp's three axes and its fingertip midpoint, with shape (4, 3).
        pads: Scratch space for a grid of cells on each of the two finger pads.
        clearance: The gap between an open finger and the object, in metres.

    Returns:
        The features, the offset of the gripped section's centre along the closing axis, and the
        largest distance from the fingertips at which a pad is touched. Lengths are in metres.
    """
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
    """Measurements of the object's surface where one finger's pad closes on it.

    The pad is divided into a grid of cells.

    Attributes:
        reach: How far the object reaches towards the pad from the middle of the gripper, in metres.
        share: The share of the pad's cells that touch the object.
        lane: The mean sideways position of those cells, from -1 to 1.
        back: Their mean distance from the fingertip, in metres.
        end: Their largest distance from the fingertip, in metres.
        slope: The slope of the surface across the pad's width.
        taper: The slope of the surface along the finger. It is positive if the object is widest at
            the fingertip.
    """

    reach: float
    share: float
    lane: float
    back: float
    end: float
    slope: float
    taper: float


@compiled
def _face(pad: Floats, jaws: Jaws) -> _Face:
    """Measure the area, position and slopes of the contact between one finger and the object.

    `pad` is a grid over the finger's pad, with rows (lanes) across its width and columns (bands)
    from the fingertip to the palm. Each cell has the distance that the object reaches from the
    gripper's centre towards the pad, in metres, or -inf if the cell is empty.
    """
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
    first, last = (max(first, reach - _MAX_SLOPE * run), max(last, reach - _MAX_SLOPE * run))
    taper = min(max((tip - behind) / _BAND, -_MAX_SLOPE), _MAX_SLOPE)
    share, back = touching / pad.size, backs / touching * _BAND
    return _Face(reach, share, lanes / touching, back, end, (last - first) / run, taper)
