"""The whole object, guessed from the side that was seen.

What lies beneath a seen point is taken to be solid. Where the far side goes out of sight, it is
taken to go on as the near side does from the same height. That is right for a box and for a ball.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from localfit_ros.arrays import Floats, Ints
from localfit_ros.grasp.shapes.cloud import STEEP, Cloud

_DEEPEST, _LARGEST_BULGE = 0.13, 0.025  # m: of an object whose sides are compared, and of a guess.
_LEAST_HEIGHT = 0.35  # Of an edge's. Anything lower is another part, and is not mirrored.
_WALL_STEP, _LEAST_MARGIN = 0.004, 0.002  # m
_MOSTLY_UPRIGHT, _LINE = 0.8, 0.25  # Shares: of the points, and of the footprint.


class Solid(NamedTuple):
    """In the cloud's support frame."""

    points: Floats  # The seen ones, and then those of the guessed walls.
    seen: int
    margin: float  # The hand keeps this far from any point, as the surface goes on between them.
    shadow: Floats  # How far the camera's shadow reaches, level, for each metre below an edge.
    centre: Floats  # Of volume.
    size: float  # The cube root of the volume.
    descriptor: Floats  # DESCRIPTOR
    facade: bool  # Only upright faces were seen, so what looks like a thin wall may be a box.


class _HeightMap(NamedTuple):
    heights: Floats  # Zero where there is nothing.
    corner: Floats
    cell: float

    def cells(self, points: Floats) -> tuple[Ints, Ints]:
        places = ((points[..., :2] - self.corner) / self.cell).astype(int)
        rows, columns = places.clip(0, np.subtract(self.heights.shape, 1)).T
        return rows.T, columns.T


def complete(cloud: Cloud) -> Solid:
    """The cloud, closed by walls down to the support."""
    seen, cell = cloud.points, 1.3 * cloud.spacing
    towards, slant = _towards_camera(cloud)
    seen_grid = _height_map(seen, cell)
    surface = np.vstack([seen, _far_side(seen, seen_grid, towards, slant)])
    grid = _height_map(surface, cell)
    places = (np.argwhere(grid.heights > 0) + 0.5) * cell + grid.corner
    heights = grid.heights[grid.heights > 0]
    centre = np.average(np.column_stack([places, heights / 2]), axis=0, weights=heights)
    width, length = np.sqrt(
        12 * np.linalg.eigvalsh(np.cov(places.T, bias=True) + cell**2 / 12 * np.eye(2))
    )
    reach = np.quantile(np.linalg.norm(places - places.mean(axis=0), axis=1), 0.98)
    sizes = np.quantile(heights, 0.98), cell * len(heights) ** 0.5, heights.mean(), 2 * reach
    points = np.vstack([surface, _walls(surface, grid)])
    size = float(heights.sum() * cell**2) ** (1 / 3)
    return Solid(
        points,
        len(seen),
        max(_LEAST_MARGIN, 0.7 * cloud.spacing),
        -slant * towards,
        centre,
        size,
        np.array([length, width, *sizes]),
        _is_facade(cloud, seen_grid),
    )


def walls_beneath(points: Floats, cell: float) -> Floats:
    """The same walls, for any points above the support."""
    return _walls(points, _height_map(points, cell)) if len(points) else points


def _height_map(points: Floats, cell: float) -> _HeightMap:
    corner = points[:, :2].min(axis=0) - (border := 3 * cell)
    shape = ((points[:, :2].max(axis=0) + border - corner) / cell).astype(int)
    grid = _HeightMap(np.zeros(shape), corner, cell)
    np.maximum.at(grid.heights, grid.cells(points), points[:, 2])
    return grid._replace(heights=ndimage.grey_closing(grid.heights, 3))


def _edges(points: Floats, grid: _HeightMap) -> tuple[Floats, Floats]:
    """The top point of each cell beside a drop, and the height at the foot of that drop."""
    rows, columns = grid.cells(points)
    order = np.argsort(-points[:, 2])
    tops = order[np.unique((rows * grid.heights.shape[1] + columns)[order], return_index=True)[1]]
    feet = ndimage.grey_erosion(grid.heights, 3)[rows[tops], columns[tops]]
    drops = points[tops, 2] - feet > 2 * grid.cell
    return points[tops[drops]], feet[drops]


def _far_side(seen: Floats, grid: _HeightMap, towards: Floats, slant: float) -> Floats:
    """Points beyond each hidden edge, as long as they stay in the camera's shadow."""
    edge, _ = _edges(seen, grid)
    edge = edge[grid.heights[grid.cells(edge[:, :2] - 2 * grid.cell * towards)] < edge[:, 2] / 2]
    steps, top = grid.cell * np.arange(_DEEPEST // grid.cell), edge[:, 2:]
    passed = grid.heights[grid.cells(edge[:, None, :2] + np.outer(steps, towards))]
    passed *= np.minimum.accumulate(passed > _LEAST_HEIGHT * top, axis=1)
    # The first cell past that height is skipped, as an upright face falls within it.
    falling = len(steps) + 1 - (passed > top - grid.cell / 2)[:, ::-1].argmax(axis=1)
    beyond = steps[1 : int(_LARGEST_BULGE // grid.cell) + 1]
    passed = np.pad(passed, ((0, 0), (0, len(beyond) + 1)))
    heights = np.take_along_axis(passed, falling[:, None] + np.arange(len(beyond)), axis=1)
    heights = np.minimum(heights, top - beyond / (1.5 * slant + 1e-9))
    rows, columns = np.nonzero(heights > _LEAST_HEIGHT * top)
    places = edge[rows, :2] - np.outer(beyond[columns], towards)
    return np.column_stack([places, heights[rows, columns]])


def _towards_camera(cloud: Cloud) -> tuple[Floats, float]:
    """The level direction that the surface mostly faces, and 0 to 1 for how far it does."""
    points, normals = cloud.points, cloud.normals
    middle = (points[:, :2].min(axis=0) + points[:, :2].max(axis=0)) / 2
    outward = (normals[:, :2] * (points[:, :2] - middle)).sum(axis=1)
    facing = np.sign(np.where(abs(normals[:, 2]) > STEEP, normals[:, 2], outward)) @ normals
    level = float(np.linalg.norm(facing[:2])) + 1e-9
    return facing[:2] / level, min(1.5 * level / max(facing[2], 1e-9), 1.0)


def _is_facade(cloud: Cloud, grid: _HeightMap) -> bool:
    """From above it is a mere line. A mug shows little top too, but its rim goes all round."""
    footprint = ndimage.binary_fill_holes(grid.heights > 0)
    inside = ndimage.binary_erosion(footprint, np.ones((3, 3))).sum() / footprint.sum()
    return bool(cloud.upright_share() > _MOSTLY_UPRIGHT and inside < _LINE)


def _walls(surface: Floats, grid: _HeightMap) -> Floats:
    edge, feet = _edges(surface, grid)
    step = max(_WALL_STEP, grid.cell)
    counts = ((edge[:, 2] - feet) / step).astype(int)
    walls = np.repeat(edge, counts, axis=0)
    walls[:, 2] -= step * (
        1 + np.arange(len(walls)) - np.repeat(np.cumsum(counts) - counts, counts)
    )
    return walls
