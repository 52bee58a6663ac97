"""Estimates an object's whole shape from a point cloud of the side that the camera saw.

The space beneath each measured point is assumed to be solid. The hidden far side is assumed to
mirror the near side, from the height at which it goes out of sight. That is correct for a box and
for a ball.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from localfit_ros.arrays import Floats, Ints
from localfit_ros.grasp.shapes import constants as tuned
from localfit_ros.grasp.shapes.cloud import Cloud


class Solid(NamedTuple):
    """An object's completed shape: its measured surface, plus an estimate of its hidden surface.

    Positions are in a frame on the plane that the object rests on, with z up.

    Attributes:
        points: The measured points and then the estimated ones, in metres, with shape (n, 3).
        seen: How many of the points were measured.
        margin: The distance in metres that the gripper must keep from each point, because the
            surface continues between the points.
        shadow: How far the region that is hidden from the camera extends in x and y, for each metre
            below an edge.
        centre: The centre of volume in metres, with shape (3,).
        size: The cube root of the volume, in metres.
        descriptor: The object's sizes that `features.DESCRIPTOR` names, in metres.
        facade: Whether only a vertical face was seen, so that a box may look like a thin wall.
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
    """A grid on the support plane with the height of the highest point above each cell.

    Attributes:
        heights: Each cell's height in metres, or zero for an empty cell.
        corner: The x and y at which the grid starts, in metres.
        cell: The side of a cell, in metres.
    """

    heights: Floats
    corner: Floats
    cell: float

    def cells(self, points: Floats) -> tuple[Ints, Ints]:
        """Return the row and column of the cell under each point, clipped to the map."""
        places = ((points[..., :2] - self.corner) / self.cell).astype(int)
        rows, columns = places.clip(0, np.subtract(self.heights.shape, 1)).T
        return rows.T, columns.T


def complete(cloud: Cloud) -> Solid:
    """Estimate an object's whole shape, sizes and centre of volume from its partial point cloud.

    The measured points are extended by an estimate of the hidden far side, and by vertical walls
    beneath the surface's edges.
    """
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
    """Return a grid of the greatest height of `points` in each square cell of `cell` metres.

    Holes of one or two cells are filled in.
    """
    corner = points[:, :2].min(axis=0) - (border := 3 * cell)
    shape = ((points[:, :2].max(axis=0) + border - corner) / cell).astype(int)
    grid = _HeightMap(np.zeros(shape), corner, cell)
    np.maximum.at(grid.heights, grid.cells(points), points[:, 2])
    return grid._replace(heights=ndimage.grey_closing(grid.heights, 3))


def _edges(points: Floats, grid: _HeightMap) -> tuple[Floats, Floats]:
    """Find the edges of a surface, where its height map `grid` drops steeply.

    Returns:
        The highest of `points` in each cell beside a drop, with shape (m, 3), and the height at the
        bottom of each drop, with shape (m,).
    """
    rows, columns = grid.cells(points)
    order = np.argsort(-points[:, 2])
    tops = order[np.unique((rows * grid.heights.shape[1] + columns)[order], return_index=True)[1]]
    feet = ndimage.grey_erosion(grid.heights, 3)[rows[tops], columns[tops]]
    drops = points[tops, 2] - feet > 2 * grid.cell
    return points[tops[drops]], feet[drops]


def _far_side(seen: Floats, grid: _HeightMap, towards: Floats, slant: float) -> Floats:
    """Estimate points on an object's hidden far side, by mirroring the side that faces the camera.

    The camera saw nothing there, so each mirrored point is lowered until the object would hide it
    from the camera.

    Args:
        seen: The measured points, in metres, with shape (n, 3).
        grid: A grid with the greatest height of those points above each cell.
        towards: The horizontal unit vector towards the camera, with shape (2,).
        slant: How obliquely the camera looks, from 0 for straight down to 1 for a low view.
    """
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
    """Return whether a cloud shows only a vertical face of an object, and not its top.

    `grid` is the cloud's height map. A mug's wall does not count, as its rim encloses an area.
    """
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
