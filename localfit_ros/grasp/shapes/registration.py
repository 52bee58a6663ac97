"""Registering a stored view with a new cloud, by rotating and sliding it on the support.

A part that rests in the same way has only those three degrees of freedom. The search starts from
every rotation, so a symmetric part gives all of its fits, and no object frame is needed.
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
    """The m ways in which a stored view fits on a new cloud, best first. There may be none.

    Attributes:
        moves: Each fit's rotation about z in radians, and then its shift in x and y in metres, with
            shape (m, 3).
        shares: The probability that each is the true one, with shape (m,). They sum to 1.
        cost: The lowest mean cost of the view's points, from 0 for a perfect fit to 1.
    """

    moves: Floats
    shares: Floats
    cost: float

    def carry(self, frames: Floats) -> Floats:
        """Move (n, 4, 3) grasp frames from the view onto the new cloud, giving (m, n, 4, 3)."""
        turns = np.exp(1j * self.moves[:, 0, None, None])
        flat = turns * (frames[:, :, 0] + 1j * frames[:, :, 1])
        flat[:, :, 3] += self.moves[:, 1:2] + 1j * self.moves[:, 2:]
        return np.stack([flat.real, flat.imag, np.broadcast_to(frames[:, :, 2], flat.shape)], -1)


class Target(NamedTuple):
    """A new cloud, prepared so that many stored views can be registered with it quickly.

    Attributes:
        points: The object's measured and then its guessed points, in metres, with shape (n, 3).
        normals: The normals of the measured points.
        nearest: A 3D grid with the index of the point nearest to each cell, or -1 far from all.
        corner: The position of the grid's first cell, in metres.
        cell: The side of a cell, in metres.
        tolerance: The distance from a measured surface at which a point costs a half, in metres.
        middle: The x and y from which the search starts, in metres.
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
        """Return the target for an object's measured surface and its completed shape."""
        points, reach = solid.points, tuned.GRID_REACH
        cell = max(float(np.ptp(points, axis=0).max()) / tuned.GRID_CELLS, tuned.SURFACE_NOISE)
        corner = points.min(axis=0) - (reach + 0.5) * cell
        shape = ((points.max(axis=0) - corner) / cell).astype(int) + reach + 1
        nearest = np.full(shape, -1, dtype=np.int32)
        _fill_nearest(nearest, (points - corner) / cell, solid.seen)
        tolerance, middle = max(tuned.RESOLUTION, cloud.spacing / 2), _top_middle(cloud.points)
        return cls(points, cloud.normals.copy(), nearest, corner, cell, tolerance, middle)

    def register(self, view: bytes) -> Fits:
        """Return the ways in which a stored view, packed by `pack_view`, fits on this cloud."""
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
        """Return the share of a view's points that are far from the object once they are moved."""
        flat = np.exp(1j * move[0]) * (points[:, 0] + 1j * points[:, 1]) + complex(*move[1:])
        moved = np.column_stack([flat.real, flat.imag, points[:, 2]])
        cells = ((moved - self.corner) / self.cell).astype(int)
        nearest = self.nearest.take(np.ravel_multi_index(cells.T, self.nearest.shape, mode="clip"))
        apart = np.linalg.norm(moved - self.points[nearest], axis=1)
        return float(np.mean(apart > tuned.GUESSED_SURFACE_ERROR + self.cell / 2))


def _top_middle(points: Floats) -> Floats:
    """Return the x and y of the middle of an object's top, which every camera pose sees alike."""
    weights = points[:, 2] ** 2
    return np.asarray(weights @ points[:, :2] / weights.sum())


@compiled
def _fill_nearest(nearest: Ints, places: Floats, seen: int) -> None:
    """Fill a grid with the index of the nearest of `places`, which are given in cells."""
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
    """Run iterative closest point roughly from every rotation, and then finely from the best few.

    Returns:
        The refined moves, with shape (m, 3), and the mean cost of each.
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
    """Return the indices of at most `most` moves by rising cost, each with its own rotation."""
    kept, count = np.empty(most, dtype=np.int64), 0
    for row in np.argsort(costs):
        same = np.cos(moves[kept[:count], 0] - moves[row, 0]) >= math.cos(tuned.SAME_ROTATION)
        if count < most and not same.any():
            kept[count], count = row, count + 1
    return kept[:count]


@compiled_in_place
def _improve(target: Target, points: Floats, move: Floats, slack: float, sums: Floats) -> float:
    """Improve `move` by one robust Gauss-Newton step, and return its mean cost before that step.

    `slack` multiplies the tolerances, so that early steps see a smoother cost. `sums` is scratch.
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
    """Solve the normal equations in `sums`, and update `move`. Damping holds any free direction."""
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
