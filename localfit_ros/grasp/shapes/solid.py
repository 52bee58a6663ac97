"""Guessing an object's whole shape from the side that the camera saw.

Whatever lies beneath a measured point is taken to be solid. Where the far side goes out of sight,
it is taken to mirror the near side from the same height. That is right for a box and for a ball.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from localfit_ros.arrays import Floats, Ints
from localfit_ros.grasp.shapes import constants as tuned
from localfit_ros.grasp.shapes.cloud import Cloud


class Solid(NamedTuple):
    """An object's whole surface, measured and guessed, in the frame of its support.

    Attributes:
        points: The measured points and then the guessed ones, in metres, with shape (n, 3).
        seen: How many of the points were measured.
        margin: The distance in metres that the hand must keep from each point, because the surface
            continues between the points.
        shadow: How far the camera's shadow reaches in x and y for each metre below an edge.
        centre: The centre of volume in metres, with shape (3,).
        size: The cube root of the volume, in metres.
        descriptor: The object features that `features.DESCRIPTOR` names, in metres.
        facade: Whether only an upright face was seen, so that a box may look like a thin wall.
    """

    points: Floats
    seen: int
    margin: float
    shadow: Floats
    centre: Floats
    size: float
    descriptor: Floats
    facade: bool


class _HeightMap(NamedTuple):
    """The highest point in each square cell of the support, or zero for an empty cell."""

    heights: Floats
    corner: Floats
    cell: float

    def cells(self, points: Floats) -> tuple[Ints, Ints]:
        """Return the row and column of the cell under each point, clipped to the map."""
        places = ((points[..., :2] - self.corner) / self.cell).astype(int)
        rows, columns = places.clip(0, np.subtract(self.heights.shape, 1)).T
        return rows.T, columns.T


def complete(cloud: Cloud) -> Solid:
    """Return an object's measured surface, extended by its guessed far side and by walls."""
    seen, cell = cloud.points, 1.3 * cloud.spacing
    towards, slant = _towards_camera(cloud)
    seen_grid = _height_map(seen, cell)
    surface = np.vstack([seen, _far_side(seen, seen_grid, towards, slant)])
    grid = _height_map(surface, cell)
    places = (np.argwhere(grid.heights > 0) + 0.5) * cell + grid.corner
    heights = grid.heights[grid.heights > 0]
    centre = np.average(np.column_stack([places, heights / 2]), axis=0, weights=heights)
    spread = np.cov(places.T, bias=True) + cell**2 / 12 * np.eye(2)
    width, length = np.sqrt(12 * np.linalg.eigvalsh(spread))  # Of a rectangle with that spread.
    reach = np.quantile(np.linalg.norm(places - places.mean(axis=0), axis=1), 0.98)
    sizes = np.quantile(heights, 0.98), cell * len(heights) ** 0.5, heights.mean(), 2 * reach
    return Solid(
        points=np.vstack([surface, _walls(surface, grid)]),
        seen=len(seen),
        margin=max(tuned.RESOLUTION, 0.7 * cloud.spacing),
        shadow=-slant * towards,
        centre=centre,
        size=float(heights.sum() * cell**2) ** (1 / 3),
        descriptor=np.array([length, width, *sizes]),
        facade=_is_facade(cloud, seen_grid),
    )


def walls_beneath(points: Floats, cell: float) -> Floats:
    """Return points on vertical walls that drop from the edges of a surface to whatever is below.

    Args:
        points: The surface in the support's frame, in metres, with shape (n, 3).
        cell: The cell size of the height map in which edges are found, in metres.
    """
    return _walls(points, _height_map(points, cell)) if len(points) else points


def _height_map(points: Floats, cell: float) -> _HeightMap:
    """Return the height map of some points, with holes of one or two cells filled in."""
    corner = points[:, :2].min(axis=0) - (border := 3 * cell)
    shape = ((points[:, :2].max(axis=0) + border - corner) / cell).astype(int)
    grid = _HeightMap(np.zeros(shape), corner, cell)
    np.maximum.at(grid.heights, grid.cells(points), points[:, 2])
    return grid._replace(heights=ndimage.grey_closing(grid.heights, 3))


def _edges(points: Floats, grid: _HeightMap) -> tuple[Floats, Floats]:
    """Return the top point of each cell beside a drop, and the height at the foot of that drop."""
    rows, columns = grid.cells(points)
    order = np.argsort(-points[:, 2])
    tops = order[np.unique((rows * grid.heights.shape[1] + columns)[order], return_index=True)[1]]
    feet = ndimage.grey_erosion(grid.heights, 3)[rows[tops], columns[tops]]
    drops = points[tops, 2] - feet > 2 * grid.cell
    return points[tops[drops]], feet[drops]


def _far_side(seen: Floats, grid: _HeightMap, towards: Floats, slant: float) -> Floats:
    """Return the near side mirrored beyond each hidden edge, as far as it stays in the shadow."""
    edge, _ = _edges(seen, grid)
    edge = edge[grid.heights[grid.cells(edge[:, :2] - 2 * grid.cell * towards)] < edge[:, 2] / 2]
    steps, top = grid.cell * np.arange(tuned.MAX_MIRRORED_DEPTH // grid.cell), edge[:, 2:]
    passed = grid.heights[grid.cells(edge[:, None, :2] + np.outer(steps, towards))]
    passed *= np.minimum.accumulate(passed > tuned.MIN_MIRRORED_HEIGHT * top, axis=1)
    # The first cell past that height is skipped, as an upright face falls within it.
    falling = len(steps) + 1 - (passed > top - grid.cell / 2)[:, ::-1].argmax(axis=1)
    beyond = steps[1 : int(tuned.MAX_BULGE // grid.cell) + 1]
    passed = np.pad(passed, ((0, 0), (0, len(beyond) + 1)))
    heights = np.take_along_axis(passed, falling[:, None] + np.arange(len(beyond)), axis=1)
    heights = np.minimum(heights, top - beyond / (1.5 * slant + 1e-9))
    rows, columns = np.nonzero(heights > tuned.MIN_MIRRORED_HEIGHT * top)
    places = edge[rows, :2] - np.outer(beyond[columns], towards)
    return np.column_stack([places, heights[rows, columns]])


def _towards_camera(cloud: Cloud) -> tuple[Floats, float]:
    """Estimate where the camera is, from the direction that the measured surface mostly faces.

    Returns:
        The horizontal unit vector towards the camera, and the slant of its view, from 0 for
        straight down to 1 for a low view.
    """
    points, normals = cloud.points, cloud.normals
    middle = (points[:, :2].min(axis=0) + points[:, :2].max(axis=0)) / 2
    outward = (normals[:, :2] * (points[:, :2] - middle)).sum(axis=1)
    up = normals[:, 2]
    facing = np.sign(np.where(abs(up) > tuned.SIDEWAYS_NORMAL, up, outward)) @ normals
    level = float(np.linalg.norm(facing[:2])) + 1e-9
    return facing[:2] / level, min(1.5 * level / max(facing[2], 1e-9), 1.0)


def _is_facade(cloud: Cloud, grid: _HeightMap) -> bool:
    """Return whether only an upright face was seen. A mug's rim encloses an area, so it is not."""
    footprint = ndimage.binary_fill_holes(grid.heights > 0)
    inside = ndimage.binary_erosion(footprint, np.ones((3, 3))).sum() / footprint.sum()
    upright = cloud.sideways_share() > tuned.FACADE_SIDEWAYS_SHARE
    return bool(upright and inside < tuned.FACADE_INTERIOR_SHARE)


def _walls(surface: Floats, grid: _HeightMap) -> Floats:
    """Return points on vertical walls beneath the edges of a surface, given its height map."""
    edge, feet = _edges(surface, grid)
    step = max(tuned.COARSE_STEP, grid.cell)
    counts = ((edge[:, 2] - feet) / step).astype(int)
    walls = np.repeat(edge, counts, axis=0)
    walls[:, 2] -= step * (np.repeat(np.cumsum(counts), counts) - np.arange(len(walls)))
    return walls
