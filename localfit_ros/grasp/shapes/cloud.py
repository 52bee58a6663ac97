"""A camera's points, made fit to use: refused, or thinned, cleaned and stood on their support."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from localfit_ros.arrays import Flags, Floats, Ints, sample_rows
from localfit_ros.errors import InputError

MAX_POINTS = 2_500_000  # Counting those that are NaN. A full HD camera gives 2,073,600.
LARGEST = 0.6  # m: of an object.
FEWEST = 20
STEEP = 0.3  # A normal with less than this upward faces sideways.

_MOST_READ, _MOST_KEPT = 60_000, 2200
_FINEST = 0.002  # m: the side of a voxel.
_MILLIMETRES = 8.0  # No object is so many metres, and nearly all are so many millimetres.
_ON_SUPPORT, _HIGHEST_START = 0.003, 0.4  # m
_FLOATING, _SIDES_SEEN = 0.05, 0.15  # m; a share of the points.
_NEIGHBOURS = 10
_SPARSE, _LINK = 3.0, 3.0  # Times the usual distance to a point's middle neighbour.
_SPECK, _SECOND_OBJECT, _APART = 8, 0.15, 0.05  # Points; a share of them; m.


class Frame(NamedTuple):
    """A frame whose z is up from the support, as seen from the cloud's own."""

    axes: Floats  # Rows.
    origin: Floats

    def inward(self, points: Floats) -> Floats:
        """(..., 3) points of the cloud's frame, in this one."""
        return np.asarray((points - self.origin) @ self.axes.T)

    def outward(self, points: Floats) -> Floats:
        """The inverse of `inward`."""
        return np.asarray(points @ self.axes + self.origin)


class Cloud(NamedTuple):
    """One object's surface, in a frame that stands on the support beneath it."""

    points: Floats
    normals: Floats  # Of either sign.
    spacing: float
    frame: Frame

    def upright_share(self) -> float:
        """How much of the surface faces sideways."""
        return float(np.mean(abs(self.normals[:, 2]) < STEEP))


def check_count(count: int, what: str = "cloud") -> None:
    """Refuse a cloud by its size, before it is read."""
    if count > MAX_POINTS:
        raise InputError(f"The {what} has {count} points, and the limit is {MAX_POINTS}: crop it.")


def measured(points: Floats) -> Floats:
    """Without the NaN and the zeros that cameras write where they measured nothing."""
    x, y, z = points.T
    size = abs(x) + abs(y) + abs(z)
    return np.asarray(points[(size > 0) & (size < 1e9)], dtype=float)


def prepare_cloud(points: Floats, support: Sequence[float] | None) -> Cloud:
    """`support` is a plane, a x + b y + c z + d = 0. With none, z is up from the lowest point."""
    check_count(len(points))
    points = _enough(measured(points), "")
    points = points[sample_rows(len(points), _MOST_READ)]
    _check_size(np.ptp(np.quantile(points, (0.02, 0.98), axis=0), axis=0).max())
    frame = _support_frame(points, support)
    points = _above_support(frame.inward(points), known=support is not None)
    points, counts, spacing = _thinned(points)
    distances, neighbours = KDTree(points).query(points, _NEIGHBOURS)
    kept = _on_object(points, counts, distances, neighbours)
    _check_size(np.ptp(_enough(points[kept], " that are not strays"), axis=0).max())
    # A point has no say in its own plane, so that a stray just off the surface is put back on it.
    points, normals = _smoothed(points[kept], points[neighbours[kept, 1:]])
    middle = np.append(points[:, :2].mean(axis=0), 0.0)
    spacing = max(spacing, 0.7 * float(np.median(distances[kept, 3])))
    cloud = Cloud(points - middle, normals, spacing, frame._replace(origin=frame.outward(middle)))
    _check_resting(cloud)
    return cloud


def voxel_means(points: Floats, size: float) -> tuple[Floats, Ints]:
    """One point for each cube of this size that has any, and how many it had."""
    cells = ((points - points.min(axis=0)) / size).astype(np.int64) % 2**20
    _, places, counts = np.unique(
        cells @ (1, 2**20, 2**40), return_inverse=True, return_counts=True
    )
    return np.column_stack([np.bincount(places, column) / counts for column in points.T]), counts


def _enough(points: Floats, which: str) -> Floats:
    if len(points) < FEWEST:
        raise InputError(
            f"The cloud is empty, or nearly: it has {len(points)} measured points{which}, and an "
            f"object needs {FEWEST}."
        )
    return points


def _check_size(size: float) -> None:
    if size > _MILLIMETRES:
        raise InputError(f"The cloud is {size:.0f} m across: convert millimetres to metres.")
    if size > LARGEST:
        raise InputError(
            f"The cloud is {size:.2f} m across, and an object may be {LARGEST} m. If it is a whole "
            "scene, segment one object out of it. Its unit must be metres."
        )


def _support_frame(points: Floats, support: Sequence[float] | None) -> Frame:
    middle = np.median(points, axis=0)
    plane = np.array([0, 0, 1, -np.quantile(points[:, 2], 0.01)] if support is None else support)
    if not (np.isfinite(plane).all() and 1e-6 < np.linalg.norm(plane[:3]) < 1e9):
        raise InputError(
            f"The support is {plane.tolist()}: give the plane that the object rests on, in the "
            "cloud's frame, as a, b, c and d of a x + b y + c z + d = 0."
        )
    up, offset = np.split(plane / np.linalg.norm(plane[:3]), [3])
    forward = np.eye(3)[0 if abs(up[0]) < 0.9 else 1]
    forward -= (forward @ up) * up
    forward /= np.linalg.norm(forward)
    return Frame(
        np.array([forward, np.cross(up, forward), up]), middle - (middle @ up + offset) * up
    )


def _above_support(points: Floats, *, known: bool) -> Floats:
    height = points[:, 2]
    low, high = np.quantile(height, (0.02, 0.98))
    if (height < -3 * _ON_SUPPORT).mean() > 0.2 or low > _HIGHEST_START:
        raise InputError(
            f"The cloud lies from {low:.3f} to {high:.3f} m above the support, so it cannot rest "
            "on it: check the frame and the support, whose normal must point up."
        )
    if (height < (1 if known else 2) * _ON_SUPPORT).mean() > 0.5:
        hint = "" if known else " If only the top was seen, say where the support is."
        raise InputError(
            "Most of the cloud lies on the support. Either the object is too thin to grasp, or it "
            f"is a whole scene: segment one object out of it.{hint}"
        )
    return _enough(points[height > _ON_SUPPORT], " above the support")


def _check_resting(cloud: Cloud) -> None:
    """A top alone may be at any height, but sides that are seen go down towards the support."""
    low, high = cloud.points[:, 2].min(), cloud.points[:, 2].max()
    if low > max(high - low, _FLOATING) and cloud.upright_share() > _SIDES_SEEN:
        raise InputError(
            f"The object's sides end {low:.3f} m above the support, so it cannot rest on it: check "
            "the support's height, and that d in a x + b y + c z + d = 0 is minus that height."
        )


def _thinned(points: Floats) -> tuple[Floats, Ints, float]:
    size = _FINEST
    while len((voxels := voxel_means(points, size))[0]) > _MOST_KEPT:
        size *= 1.05 * (len(voxels[0]) / _MOST_KEPT) ** 0.5
    return _enough(voxels[0], " that are apart"), voxels[1], size


def _on_object(points: Floats, counts: Ints, distances: Floats, neighbours: Ints) -> Flags:
    """Not the flying pixels at an edge, specks in the air, or scraps of other things."""
    middle = distances[:, _NEIGHBOURS // 2]
    usual = np.median(middle)
    # Thinning keeps every stray and few of the rest, so a voxel with few points is held closer.
    dense = middle < _SPARSE * usual * np.sqrt(counts / np.median(counts)).clip(0.5, 1.0)
    rows, places = np.nonzero((distances < _LINK * usual) & dense[:, None] & dense[neighbours])
    links = coo_array((np.ones(len(rows)), (rows, neighbours[rows, places])), (len(points),) * 2)
    _, pieces = connected_components(links, directed=False)
    sizes = np.bincount(pieces)
    kept = pieces == sizes.argmax()
    if not len(others := [one for one in np.argsort(-sizes)[1:] if sizes[one] >= _SPECK]):
        return np.asarray(kept)
    # One object can hide part of itself, so pieces that are near from above belong together.
    outline = KDTree(points[kept, :2])
    for piece in others:
        if outline.query(points[pieces == piece, :2])[0].min() < _APART:
            kept |= pieces == piece
        elif sizes[piece] > _SECOND_OBJECT * len(points):
            raise InputError("The cloud has several objects, as a whole scene does: send only one.")
    return np.asarray(kept)


def _smoothed(points: Floats, patches: Floats) -> tuple[Floats, Floats]:
    """Each point on the plane through its neighbours, and that plane's normal."""
    centres = patches.mean(axis=1)
    offsets = patches - centres[:, None]
    normals = np.linalg.eigh(offsets.transpose(0, 2, 1) @ offsets)[1][:, :, 0]
    return points - normals * ((points - centres) * normals).sum(axis=1, keepdims=True), normals
