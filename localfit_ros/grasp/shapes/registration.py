"""Registers a stored point cloud (a view) with a new cloud, to recognise a known object.

An object in the same resting pose can only have rotated and slid on its support plane, so there are
three degrees of freedom. The search starts from every rotation, so it finds all the alignments of a
symmetric object, and needs no object frame.
"""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats, Ints
from localfit_ros.compiled import compiled, compiled_in_place
from localfit_ros.grasp.shapes import constants as tuned
from localfit_ros.grasp.shapes.cloud import Cloud
from localfit_ros.grasp.shapes.solid import Solid
from localfit_ros.grasp.shapes.view import unpack_view


class Fits(NamedTuple):
    """The m alignments of a stored point cloud with a new cloud, best first. There may be none.

    Attributes:
        moves: Each alignment's rotation about z in radians, and then its translation in x and y in
            metres, with shape (m, 3).
        shares: The probability that each alignment is the true one, with shape (m,). They sum to 1.
        cost: The lowest mean registration cost per point, from 0 for a perfect fit to 1.
    """

    moves: Floats
    shares: Floats
    cost: float

    def carry(self, frames: Floats) -> Floats:
        """Transform n grasps from the stored point cloud to the new one, by each of m alignments.

        Args:
            frames: Each grasp's closing, sideways and approach directions and its fingertip
                midpoint, with shape (n, 4, 3).

        Returns:
            The transformed grasps, with shape (m, n, 4, 3).
        """
        turns = np.exp(1j * self.moves[:, 0, None, None])
        flat = turns * (frames[:, :, 0] + 1j * frames[:, :, 1])
        flat[:, :, 3] += self.moves[:, 1:2] + 1j * self.moves[:, 2:]
        return np.stack([flat.real, flat.imag, np.broadcast_to(frames[:, :, 2], flat.shape)], -1)


class Target(NamedTuple):
    """A new point cloud with a nearest-point lookup grid, for registering many stored clouds fast.

    Attributes:
        points: The object's measured points, followed by the estimated points of its hidden side,
            in metres, with shape (n, 3).
        normals: The normals of the measured points.
        nearest: A 3D grid with the index of the point nearest to each cell, or -1 if none is near.
        corner: The position of the grid's first cell, in metres.
        cell: The side of a cell, in metres.
        tolerance: The distance from a measured surface at which a point's cost is 0.5, in metres.
        middle: The x and y of the centre of the object's top, where the search starts, in metres.
    """

    points: Floats
    normals: Floats
    nearest: Ints
    corner: Floats
    cell: float
    tolerance: float
    middle: Floats

    @classmethod
    def of(cls, cloud: Cloud, solid: Solid) -> "Target":
        """Build a registration target from an object's cloud and its estimated whole surface."""
        points, reach = solid.points, tuned.GRID_REACH
        cell = max(float(np.ptp(points, axis=0).max()) / tuned.GRID_CELLS, tuned.SURFACE_NOISE)
        corner = points.min(axis=0) - (reach + 0.5) * cell
        shape = ((points.max(axis=0) - corner) / cell).astype(int) + reach + 1
        nearest = np.full(shape, -1, dtype=np.int32)
        _fill_nearest(nearest, (points - corner) / cell, solid.seen)
        tolerance, middle = max(tuned.RESOLUTION, cloud.spacing / 2), _top_middle(cloud.points)
        return cls(points, cloud.normals.copy(), nearest, corner, cell, tolerance, middle)

    def register(self, view: bytes) -> Fits:
        """Align a stored point cloud with this cloud, and return every alignment that fits well.

        `view` is the stored cloud, as the bytes from `pack_view`.
        """
        points = unpack_view(view, tuned.FINE_POINTS)
        moves, costs = _search(self, points, _top_middle(points))
        lowest, fitting = costs.min(), costs < tuned.MAX_FIT_COST
        moves, costs = moves[fitting], costs[fitting]
        # A nearly symmetric part fits well when it is flipped, but a few points then lie outside.
        costs += [tuned.OUTSIDE_COST * self._share_outside(points, move) for move in moves]
        odds = np.exp((costs.min(initial=np.inf) - costs) / tuned.COST_SCALE)
        kept = _distinct_best(moves, costs, len(moves))
        kept = kept[odds[kept] > tuned.MIN_FIT_ODDS]
        return Fits(moves[kept], odds[kept] / odds[kept].sum(), float(lowest))

    def _share_outside(self, points: Floats, move: Floats) -> float:
        """Return the share of a stored cloud's points that lie off this object once aligned.

        `move` is the alignment: a rotation about z in radians, and a translation in x and y in
        metres.
        """
        flat = np.exp(1j * move[0]) * (points[:, 0] + 1j * points[:, 1]) + complex(*move[1:])
        moved = np.column_stack([flat.real, flat.imag, points[:, 2]])
        cells = ((moved - self.corner) / self.cell).astype(int)
        nearest = self.nearest.take(np.ravel_multi_index(cells.T, self.nearest.shape, mode="clip"))
        apart = np.linalg.norm(moved - self.points[nearest], axis=1)
        return float(np.mean(apart > tuned.GUESSED_SURFACE_ERROR + self.cell / 2))


def _top_middle(points: Floats) -> Floats:
    """Return the x and y of the centre of an object's top, as a height-weighted mean of its points.

    Every camera pose sees the top, so this centre hardly depends on the viewpoint.
    """
    weights = points[:, 2] ** 2
    return np.asarray(weights @ points[:, :2] / weights.sum())


@compiled
def _fill_nearest(nearest: Ints, places: Floats, seen: int) -> None:
    """Fill the 3D grid `nearest` with the index of the point that is nearest to each cell.

    Cells that are far from every point are left unchanged. `places` has the points' positions in
    units of cells, with shape (n, 3). The first `seen` points were measured, and are preferred to
    the rest, which were estimated.
    """
    least = np.full(nearest.shape, np.inf, dtype=np.float32)
    for point in range(len(places)):
        x, y, z = places[point]
        handicap = 0.0 if point < seen else 1.0  # A measured point beats a guessed one beside it.
        for i in range(int(x) - tuned.GRID_REACH, int(x) + tuned.GRID_REACH + 1):
            for j in range(int(y) - tuned.GRID_REACH, int(y) + tuned.GRID_REACH + 1):
                flat = handicap + (i + 0.5 - x) ** 2 + (j + 0.5 - y) ** 2
                for k in range(int(z) - tuned.GRID_REACH, int(z) + tuned.GRID_REACH + 1):
                    squared = flat + (k + 0.5 - z) ** 2
                    if squared < least[i, j, k]:
                        least[i, j, k], nearest[i, j, k] = squared, point


@compiled
def _search(target: Target, points: Floats, middle: Floats) -> tuple[Floats, Floats]:
    """Align a stored point cloud with a target cloud by iterative closest point (ICP).

    A coarse ICP runs from each of many initial rotations, and the best few results are refined.

    Args:
        target: The new cloud.
        points: The stored cloud, in metres, with shape (n, 3).
        middle: The x and y of the centre of the stored cloud's top, in metres.

    Returns:
        Each refined alignment's rotation about z and translation in x and y, with shape (m, 3), and
        its mean cost per point, with shape (m,).
    """
    starts, steps, sums = tuned.INITIAL_ROTATIONS, tuned.ITERATIONS, np.empty((3, 4))
    moves, costs = np.empty((starts, 3)), np.empty(starts)
    for start, move in enumerate(moves):
        move[0] = turn = math.tau * start / starts
        move[1] = target.middle[0] - math.cos(turn) * middle[0] + math.sin(turn) * middle[1]
        move[2] = target.middle[1] - math.sin(turn) * middle[0] - math.cos(turn) * middle[1]
        for step in range(steps):
            slack = 2.0 + 4.0 * (1 - step / (steps - 1))
            costs[start] = _improve(target, points[: tuned.ROUGH_POINTS], move, slack, sums)
    best = moves[_distinct_best(moves, costs, tuned.REFINED_ROTATIONS)]
    for row, move in enumerate(best):
        for step in range(steps + 1):  # The last call returns the cost after all the steps.
            costs[row] = _improve(target, points, move, max(3.0 - step / 2, 1.0), sums)
    return best, costs[: len(best)]


@compiled
def _distinct_best(moves: Floats, costs: Floats, most: int) -> Ints:
    """Return the indices of up to `most` alignments, cheapest first, without near duplicates.

    Each row of `moves` is an alignment that starts with its rotation about z, in radians. One whose
    rotation is close to that of a cheaper alignment is dropped.
    """
    kept, count = np.empty(most, dtype=np.int64), 0
    for row in np.argsort(costs):
        same = np.cos(moves[kept[:count], 0] - moves[row, 0]) >= math.cos(tuned.SAME_ROTATION)
        if count < most and not same.any():
            kept[count], count = row, count + 1
    return kept[:count]


@compiled_in_place
def _improve(target: Target, points: Floats, move: Floats, slack: float, sums: Floats) -> float:
    """Improve a point cloud's alignment by one robust Gauss-Newton step of iterative closest point.

    Args:
        target: The cloud to align with.
        points: The cloud that is being aligned, in metres, with shape (n, 3).
        move: The rotation about z and the translation in x and y, which are updated in place.
        slack: A factor on the distance tolerances, so that early steps see a smoother cost.
        sums: Scratch space for the normal equations, with shape (3, 4).

    Returns:
        The mean cost per point before the step, from 0 to 1.
    """
    sums[:], cost = 0.0, 0.0
    cosine, sine, corner, cell = math.cos(move[0]), math.sin(move[0]), target.corner, target.cell
    for old_x, old_y, z in points:
        arm_x, arm_y = cosine * old_x - sine * old_y, sine * old_x + cosine * old_y
        x, y = arm_x + move[1], arm_y + move[2]
        i, j, k = (x - corner[0]) / cell, (y - corner[1]) / cell, (z - corner[2]) / cell
        rows, columns, layers = target.nearest.shape
        inside = 0 <= i < rows and 0 <= j < columns and 0 <= k < layers
        match = target.nearest[int(i), int(j), int(k)] if inside else -1
        if match < 0:
            cost += 1
            continue
        near_x, near_y, near_z = target.points[match]
        dx, dy, dz = x - near_x, y - near_y, z - near_z
        if match < len(target.normals):
            floor, tolerance = 0.0, target.tolerance
            nx, ny, nz = target.normals[match]
            error = nx * dx + ny * dy + nz * dz
        else:  # A guessed point has no normal, so the distance is measured to the point itself.
            floor, tolerance = tuned.WALL_COST, tuned.GUESSED_SURFACE_ERROR
            apart = math.sqrt(dx * dx + dy * dy + dz * dz) + 1e-9
            nx, ny, error = dx / apart, dy / apart, max(apart - cell / 2, 0.0)
        scaled = (error / (slack * tolerance)) ** 2
        cost += floor + (1 - floor) * scaled / (1 + scaled)
        weight = 1 / (tolerance * (1 + scaled)) ** 2
        terms = ny * arm_x - nx * arm_y, nx, ny, error
        for row in range(3):
            for column in range(4):
                sums[row, column] += weight * terms[row] * terms[column]
    _step(sums, move)
    return cost / len(points)


@compiled_in_place
def _step(sums: Floats, move: Floats) -> None:
    """Solve the normal equations of one Gauss-Newton step, and apply the step to `move` in place.

    `sums` is the augmented matrix, with shape (3, 4), and is overwritten. `move` is a rotation
    about z and a translation in x and y. Damping keeps any unconstrained direction from moving.
    """
    sums[0, 0] += 10.0
    sums[1, 1] += 1e4
    sums[2, 2] += 1e4
    for pivot in range(3):
        for row in range(3):
            factor = sums[row, pivot] / sums[pivot, pivot] * (row != pivot)
            for column in range(4):
                sums[row, column] -= factor * sums[pivot, column]
    for row in range(3):
        move[row] -= sums[row, 3] / sums[row, row]
