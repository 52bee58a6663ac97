"""Turn and slide a stored view on its support until it lies on a new one.

A part that rests in the same way has only those three degrees of freedom. Every turn is tried,
so a shape that fits in several ways gives them all, and no frame can flip.
"""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats, Ints
from localfit_ros.compiled import compiled, compiled_in_place
from localfit_ros.grasp.shapes.cloud import Cloud
from localfit_ros.grasp.shapes.solid import Solid
from localfit_ros.grasp.shapes.view import unpack_view

_STARTS, _REFINED = 24, 8
_ROUGH_POINTS, _FINE_POINTS = 60, 400
_ROUGH_STEPS, _FINE_STEPS = 7, 8
_CELLS, _FINEST_CELL, _REACH = 48, 0.003, 3  # Across the object; m; cells around each point.
_TOLERANCE, _WALL_TOLERANCE = 0.002, 0.006  # m: from a seen surface, and from a guessed one.
_WALL_COST = 0.05  # Of a point that lies on a guessed wall. One that lies on nothing costs 1.
_TIGHT = 0.24  # The largest mean cost of a match.
_DOUBT = 0.015  # A fit that costs this much more than the best is 1/e as likely.
_ASTRAY_COST = 4.0
_SAME_TURN, _LEAST_SHARE = 0.2, 0.08


class Fits(NamedTuple):
    """The ways in which a stored view lies tightly on a new one, best first. There may be none."""

    moves: Floats  # (m, 3): a turn about z, and then a shift in x and y.
    shares: Floats  # They sum to 1.
    cost: float

    def carry(self, frames: Floats) -> Floats:
        """(m, n, 4, 3): each of the view's grasps, on the new cloud in each way."""
        turns = np.exp(1j * self.moves[:, 0, None, None])
        flat = turns * (frames[:, :, 0] + 1j * frames[:, :, 1])
        flat[:, :, 3] += self.moves[:, 1:2] + 1j * self.moves[:, 2:]
        return np.stack([flat.real, flat.imag, np.broadcast_to(frames[:, :, 2], flat.shape)], -1)


class Target(NamedTuple):
    """A new cloud, with the nearest of its points for every cell around it."""

    points: Floats
    normals: Floats  # Of those that were seen, which come first.
    nearest: Ints
    corner: Floats
    cell: float
    tolerance: float
    middle: Floats

    @classmethod
    def of(cls, cloud: Cloud, solid: Solid) -> "Target":
        """Made once for all the views that are tried."""
        cell = max(float(np.ptp(solid.points, axis=0).max()) / _CELLS, _FINEST_CELL)
        corner = solid.points.min(axis=0) - (_REACH + 0.5) * cell
        shape = ((solid.points.max(axis=0) - corner) / cell).astype(int) + _REACH + 1
        nearest = np.full(shape, -1, dtype=np.int32)
        _fill_nearest(nearest, (solid.points - corner) / cell, solid.seen)
        tolerance = max(_TOLERANCE, 0.5 * cloud.spacing)
        return cls(
            solid.points,
            cloud.normals.copy(),
            nearest,
            corner,
            cell,
            tolerance,
            _top_middle(cloud.points),
        )

    def register(self, view: bytes) -> Fits:
        """Where a stored view lies on this cloud."""
        points = unpack_view(view, _FINE_POINTS)
        moves, costs = _search(self, points, _top_middle(points))
        # Two views of one side agree well even when flipped. A head that lies on nothing does not.
        doubts = costs.copy()
        for row in np.flatnonzero(costs < _TIGHT):
            doubts[row] += _ASTRAY_COST * self._astray(points, moves[row])
        kept: list[int] = []
        for row in np.argsort(doubts).tolist():
            turns = abs(np.angle(np.exp(1j * (moves[kept, 0] - moves[row, 0]))))
            if costs[row] < _TIGHT and (turns > _SAME_TURN).all():
                kept.append(row)
        odds = np.exp((doubts[kept].min(initial=np.inf) - doubts[kept]) / _DOUBT)
        kept, odds = (
            [row for row, one in zip(kept, odds, strict=True) if one > _LEAST_SHARE],
            odds[odds > _LEAST_SHARE],
        )
        return Fits(moves[kept], odds / odds.sum(), float(costs.min()))

    def _astray(self, points: Floats, move: Floats) -> float:
        """The share of the moved points that are far from the whole solid."""
        flat = np.exp(1j * move[0]) * (points[:, 0] + 1j * points[:, 1]) + complex(*move[1:])
        moved = np.column_stack([flat.real, flat.imag, points[:, 2]])
        cells = (
            ((moved - self.corner) / self.cell)
            .astype(int)
            .clip(0, np.subtract(self.nearest.shape, 1))
        )
        apart = np.linalg.norm(moved - self.points[self.nearest[tuple(cells.T)]], axis=1)
        return float(np.mean(apart > _WALL_TOLERANCE + self.cell / 2))


def _top_middle(points: Floats) -> Floats:
    """A place that hardly depends on the camera, which always sees the top but only some sides."""
    weights = points[:, 2] ** 2
    return np.asarray(weights @ points[:, :2] / weights.sum())


@compiled
def _fill_nearest(nearest: Ints, places: Floats, seen: int) -> None:
    least = np.full(nearest.shape, np.inf, dtype=np.float32)
    for point in range(len(places)):
        x, y, z = places[point]
        handicap = 0.0 if point < seen else 1.0  # A seen point wins over a guessed one beside it.
        for i in range(int(x) - _REACH, int(x) + _REACH + 1):
            for j in range(int(y) - _REACH, int(y) + _REACH + 1):
                flat = handicap + (i + 0.5 - x) ** 2 + (j + 0.5 - y) ** 2
                for k in range(int(z) - _REACH, int(z) + _REACH + 1):
                    squared = flat + (k + 0.5 - z) ** 2
                    if squared < least[i, j, k]:
                        least[i, j, k], nearest[i, j, k] = squared, point


@compiled
def _search(target: Target, points: Floats, middle: Floats) -> tuple[Floats, Floats]:
    """Iterative closest point from every turn, roughly; and then from the best few, finely."""
    moves, costs, sums = np.empty((_STARTS, 3)), np.empty(_STARTS), np.empty((3, 4))
    for start, move in enumerate(moves):
        move[0] = turn = math.tau * start / _STARTS
        move[1] = target.middle[0] - math.cos(turn) * middle[0] + math.sin(turn) * middle[1]
        move[2] = target.middle[1] - math.sin(turn) * middle[0] - math.cos(turn) * middle[1]
        for step in range(_ROUGH_STEPS):
            slack = 2.0 + 4.0 * (1 - step / (_ROUGH_STEPS - 1))
            costs[start] = _improve(target, points[:_ROUGH_POINTS], move, slack, sums)
    best, count = np.empty((_REFINED, 3)), 0
    for start in np.argsort(costs):
        if (
            count < _REFINED
            and (np.cos(best[:count, 0] - moves[start, 0]) < math.cos(_SAME_TURN)).all()
        ):
            best[count], count = moves[start], count + 1
    for row, move in enumerate(best[:count]):
        for step in range(_FINE_STEPS):
            costs[row] = _improve(target, points, move, max(3.0 - step / 2, 1.0), sums)
    return best[:count], costs[:count]


@compiled_in_place
def _improve(target: Target, points: Floats, move: Floats, slack: float, sums: Floats) -> float:
    """One robust Gauss-Newton step, on each point's distance from a plane. Returns the cost."""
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
        dx, dy, dz = (
            x - target.points[match, 0],
            y - target.points[match, 1],
            z - target.points[match, 2],
        )
        apart, floor, tolerance = (
            math.sqrt(dx * dx + dy * dy + dz * dz) + 1e-9,
            0.0,
            target.tolerance,
        )
        nx, ny, nz = dx / apart, dy / apart, dz / apart
        error = max(apart - cell / 2, 0.0)
        if match >= len(target.normals):
            floor, tolerance = _WALL_COST, _WALL_TOLERANCE
        elif apart < 1.5 * cell:  # Any farther, and it is past the edge of what was seen.
            nx, ny, nz = target.normals[match]
            error = nx * dx + ny * dy + nz * dz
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
    """Solve by elimination. The damping holds a direction that the shape leaves free."""
    sums[0, 0] += 1e-2 * sums[0, 0] + 10.0
    sums[1, 1] += 1e4
    sums[2, 2] += 1e4
    for pivot in range(3):
        for row in range(3):
            factor = sums[row, pivot] / sums[pivot, pivot] * (row != pivot)
            for column in range(4):
                sums[row, column] -= factor * sums[pivot, column]
    for row in range(3):
        move[row] -= sums[row, 3] / sums[row, row]
