"""Validates, downsamples and denoises one object's point cloud.

The result is in a frame on the object's support, which is the plane that it rests on.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from localfit_ros.arrays import Flags, Floats, Ints, sample_rows
from localfit_ros.errors import InputError
from localfit_ros.grasp.shapes import constants as tuned

MAX_POINTS = 2_500_000  # Counting those that are NaN. A full HD camera gives 2,073,600.

_MIN_POINTS = 20  # The fewest measured points that can describe an object.
_MAX_SIZE = 0.6  # Metres. A larger cloud is taken for a whole scene.
_MILLIMETRE_SIZE = 8.0  # No object is this many metres across, and nearly all are this many mm.
_MAX_BASE_HEIGHT = 0.4  # Metres. A cloud that starts higher above its support is in another frame.


class Frame(NamedTuple):
    """A coordinate frame on the plane that an object rests on, with its z axis pointing up.

    It is expressed in the frame in which the point cloud was given.

    Attributes:
        axes: The x, y and z directions as rows, with shape (3, 3).
        origin: The origin in metres, with shape (3,).
    """

    axes: Floats
    origin: Floats

    def inward(self, points: Floats) -> Floats:
        """Transform points, of shape (..., 3), from the input cloud's frame to this frame."""
        return np.asarray((points - self.origin) @ self.axes.T)

    def outward(self, points: Floats) -> Floats:
        """Transform points, of shape (..., 3), from this frame to the input cloud's frame."""
        return np.asarray(points @ self.axes + self.origin)


class Cloud(NamedTuple):
    """One object's cleaned point cloud, in a frame on the plane that the object rests on.

    Attributes:
        points: The downsampled and smoothed points in metres, with shape (n, 3).
        normals: Their unit normals, which may point in or out, with shape (n, 3).
        spacing: The typical distance between neighbouring points, in metres.
        frame: The frame that the points are in.
    """

    points: Floats
    normals: Floats
    spacing: float
    frame: Frame

    def sideways_share(self) -> float:
        """Return the share of the points whose surface normal is nearly horizontal."""
        return float(np.mean(abs(self.normals[:, 2]) < tuned.SIDEWAYS_NORMAL))


def check_count(count: int, what: str = "cloud") -> None:
    """Refuse a cloud that has too many points. `what` names the cloud in the error message."""
    if count > MAX_POINTS:
        raise InputError(f"The {what} has {count} points, and the limit is {MAX_POINTS}: crop it.")


def measured(points: Floats) -> Floats:
    """Return a cloud's points without the NaNs and zeros that cameras write for missing pixels.

    `points` has the x, y and z of each point, with shape (n, 3).
    """
    x, y, z = points.T
    size = abs(x) + abs(y) + abs(z)
    return np.asarray(points[(size > 0) & (size < 1e9)], dtype=float)


def prepare_cloud(points: Floats, support: Sequence[float] | None) -> Cloud:
    """Downsample and denoise one object's point cloud, and move it to a frame on its support plane.

    Args:
        points: The object's points in metres, with shape (n, 3). They may include NaN.
        support: The plane that the object rests on, as (a, b, c, d) of a x + b y + c z + d = 0,
            with the normal pointing up. With None, z is up and the plane is at the lowest points.

    Raises:
        InputError: The cloud is empty, in another unit, not one object, or not on its support.
    """
    check_count(len(points))
    points = _enough(measured(points), "")
    points = points[sample_rows(len(points), tuned.MAX_SAMPLED_POINTS)]
    _check_size(np.ptp(np.quantile(points, (0.02, 0.98), axis=0), axis=0).max())
    frame = _support_frame(points, support)
    points = _above_support(frame.inward(points), known=support is not None)
    points, counts, spacing = _thinned(points)
    distances, neighbours = KDTree(points).query(points, tuned.NEIGHBOURS)
    kept = _on_object(points, counts, distances, neighbours)
    _check_size(np.ptp(_enough(points[kept], " that are not strays"), axis=0).max())
    # A point is left out of its own plane, so that a stray just off the surface moves onto it.
    points, normals = _smoothed(points[kept], points[neighbours[kept, 1:]])
    middle = np.append(points[:, :2].mean(axis=0), 0.0)
    spacing = max(spacing, 0.7 * float(np.median(distances[kept, 3])))
    cloud = Cloud(points - middle, normals, spacing, frame._replace(origin=frame.outward(middle)))
    _check_resting(cloud)
    return cloud


def voxel_means(points: Floats, size: float) -> tuple[Floats, Ints]:
    """Downsample points, of shape (n, 3), on a grid of cubic voxels with sides of `size` metres.

    Returns:
        The centroid of each occupied voxel, with shape (m, 3), and how many points each contains.
    """
    cells = ((points - points.min(axis=0)) / size).astype(np.int64) % 2**20 @ (1, 2**20, 2**40)
    _, places, counts = np.unique(cells, return_inverse=True, return_counts=True)
    return np.column_stack([np.bincount(places, column) / counts for column in points.T]), counts


def _enough(points: Floats, which: str) -> Floats:
    """Return `points` unchanged, or raise an InputError if there are too few to describe an object.

    `which` is a phrase that qualifies the points in the error message, such as " above the
    support".
    """
    if len(points) < _MIN_POINTS:
        raise InputError(
            f"The cloud is empty, or nearly: it has {len(points)} measured points{which}, and an "
            f"object needs {_MIN_POINTS}."
        )
    return points


def _check_size(size: float) -> None:
    """Refuse a cloud whose extent, in metres, is too large for one object."""
    if size > _MILLIMETRE_SIZE:
        raise InputError(f"The cloud is {size:.0f} m across: convert millimetres to metres.")
    if size > _MAX_SIZE:
        raise InputError(
            f"The cloud is {size:.2f} m across, but an object may be at most {_MAX_SIZE} m. If it "
            "is a whole scene, segment one object out of it. Its unit must be metres."
        )


def _support_frame(points: Floats, support: Sequence[float] | None) -> Frame:
    """Return a frame on the plane that an object rests on, beneath the median of its points.

    `support` is (a, b, c, d) of the plane a x + b y + c z + d = 0. With None, the plane is
    horizontal and passes through the lowest points.
    """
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
    origin = middle - (middle @ up + offset) * up
    return Frame(np.array([forward, np.cross(up, forward), up]), origin)


def _above_support(points: Floats, *, known: bool) -> Floats:
    """Return an object's points without those that belong to the plane that it rests on.

    `points` have z as their height above that plane. `known` is True if the caller gave the plane,
    and False if it was estimated from the points.

    Raises:
        InputError: The cloud is below the plane, far above it, or mostly on it.
    """
    height = points[:, 2]
    low, high = np.quantile(height, (0.02, 0.98))
    if (height < -3 * tuned.SURFACE_NOISE).mean() > 0.2 or low > _MAX_BASE_HEIGHT:
        raise InputError(
            f"The cloud lies from {low:.3f} to {high:.3f} m above the support, so it cannot rest "
            "on it: check the frame and the support, whose normal must point up."
        )
    if (height < (1 if known else 2) * tuned.SURFACE_NOISE).mean() > 0.5:
        hint = "" if known else " If only the top was seen, say where the support is."
        raise InputError(
            "Most of the cloud lies on the support. Either the object is too thin to grasp, or it "
            f"is a whole scene: segment one object out of it.{hint}"
        )
    return _enough(points[height > tuned.SURFACE_NOISE], " above the support")


def _check_resting(cloud: Cloud) -> None:
    """Raise an InputError if an object seems to float far above the plane that it should rest on.

    A cloud that shows only the object's top, and not its sides, may be at any height.
    """
    low, high = cloud.points[:, 2].min(), cloud.points[:, 2].max()
    if low > max(high - low, tuned.MAX_GAP) and cloud.sideways_share() > tuned.SEEN_SHARE:
        raise InputError(
            f"The object's sides end {low:.3f} m above the support, so it cannot rest on it: check "
            "the support's height, and that d in a x + b y + c z + d = 0 is minus that height."
        )


def _thinned(points: Floats) -> tuple[Floats, Ints, float]:
    """Downsample a cloud on a voxel grid that is coarse enough to leave at most MAX_THINNED_POINTS.

    Returns:
        Each voxel's centroid, the number of points in each voxel, and the voxel size in metres.
    """
    size = tuned.RESOLUTION
    while len((voxels := voxel_means(points, size))[0]) > tuned.MAX_THINNED_POINTS:
        size *= 1.05 * (len(voxels[0]) / tuned.MAX_THINNED_POINTS) ** 0.5
    return _enough(voxels[0], " that are apart"), voxels[1], size


def _on_object(points: Floats, counts: Ints, distances: Floats, neighbours: Ints) -> Flags:
    """Return a mask of the points that belong to the main object in a cloud.

    Isolated points, such as a depth camera's flying pixels, are left out. So are tiny clusters, and
    small clusters that are far from the largest one.

    Args:
        points: The voxel centroids of the downsampled cloud, with shape (n, 3).
        counts: The number of measured points in each voxel.
        distances: Each point's distances to its k nearest points, with shape (n, k).
        neighbours: The indices of those points.

    Raises:
        InputError: The cloud has a second large object.
    """
    middle = distances[:, tuned.NEIGHBOURS // 2]
    reach = tuned.STRAY_DISTANCE * np.median(middle)
    # Downsampling keeps every outlier but merges the other points, so a voxel with few points
    # needs closer neighbours to be kept.
    dense = middle < reach * np.sqrt(counts / np.median(counts)).clip(0.5, 1.0)
    rows, places = np.nonzero((distances < reach) & dense[:, None] & dense[neighbours])
    links = coo_array((np.ones(len(rows)), (rows, neighbours[rows, places])), (len(points),) * 2)
    _, pieces = connected_components(links, directed=False)
    sizes = np.bincount(pieces)
    kept = pieces == sizes.argmax()
    others = [piece for piece in np.argsort(-sizes)[1:] if sizes[piece] >= tuned.NEIGHBOURS]
    # An object can hide part of itself, so clusters that look close from above belong together.
    outline = KDTree(points[kept, :2])
    for piece in others:
        if outline.query(points[pieces == piece, :2])[0].min() < tuned.MAX_GAP:
            kept |= pieces == piece
        elif sizes[piece] > tuned.SEEN_SHARE * len(points):
            raise InputError("The cloud has several objects, as a whole scene does: send only one.")
    return np.asarray(kept)


def _smoothed(points: Floats, patches: Floats) -> tuple[Floats, Floats]:
    """Project each point onto the plane that fits its neighbours, and return points and normals.

    `points` has shape (n, 3), and `patches` has each point's k neighbours, with shape (n, k, 3).
    """
    centres = patches.mean(axis=1)
    offsets = patches - centres[:, None]
    normals = np.linalg.eigh(offsets.transpose(0, 2, 1) @ offsets)[1][:, :, 0]
    return points - normals * ((points - centres) * normals).sum(axis=1, keepdims=True), normals
