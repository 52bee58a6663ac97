"""Least squares for a payload, over every window of the newest blocks of effort at once.

A block is (J, COLUMNS): one observation of each joint, in units of its noise. A payload is its
mass and its three first moments.
"""

from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled
from localfit_ros.robot.regressor import MOMENTS

# The first columns are the torque of a unit of mass and of each moment. Then come the torque that
# is left over, the effort that was expected, and two errors that could pass for weight.
LEFTOVER, EXPECTED, FRICTION, BIAS = range(MOMENTS, MOMENTS + 4)
COLUMNS = BIAS + 1
FRICTION_CHANGE = 0.1  # One standard deviation, as between a cold arm and a warm one.
WEAR = 1.0  # The same, over what was fitted, if friction has really changed.


class Evidence(NamedTuple):
    """What the newest 1, 2, ... n blocks say."""

    squares: Floats  # (n, J, 6, 6): the sums of products of the columns, up to EXPECTED.
    observations: Floats  # (n, J)

    @classmethod
    def of(cls, blocks: Floats, friction_change: float = FRICTION_CHANGE) -> "Evidence":
        """From n blocks, newest first. Each joint's own two errors are integrated out."""
        return cls(*_accumulate(blocks, friction_change))

    def longest(self) -> "Evidence":
        """The one window of all the blocks."""
        return Evidence._make(part[-1:] for part in self)

    def errors(self, payload: Floats) -> Floats:
        """The (n, J) squared errors of one payload, or of one for each window."""
        return _quadratic(self.squares, np.atleast_2d(payload), -1.0)

    def sizes(self, payload: Floats) -> Floats:
        """The (n, J) squared torque of a payload itself."""
        return _quadratic(self.squares, np.atleast_2d(payload), 0.0)

    def left_by_gains(self, *, shared: bool = False) -> Floats:
        """Each window's squared error if there were no payload, but effort had a wrong gain.

        Each joint has a gain of its own, unless it is `shared`.
        """
        squares = self.squares.sum(axis=1, keepdims=True) if shared else self.squares
        (own, product), (_, expected) = squares[..., LEFTOVER:, LEFTOVER:].T
        return np.asarray((own - product**2 / (expected + 1e-9)).sum(axis=0))

    def best(self, heaviest: float, moment: float | Floats) -> tuple[Floats, Floats]:
        """Each window's payload, (n, MOMENTS), and the standard deviation of its mass.

        `heaviest` and `moment` are the prior's standard deviations.
        """
        return _solve(self.squares, heaviest, np.full(len(self.squares), moment))


def friction_shares(blocks: Floats, payload: Floats) -> Floats:
    """Each joint's change in friction over these blocks. NaN unless it went both ways."""
    friction, left = blocks[..., FRICTION], blocks[..., LEFTOVER] - blocks[..., :MOMENTS] @ payload
    both_ways = abs(friction.sum(axis=0)) < 0.7 * abs(friction).sum(axis=0)
    shares = (friction * left).sum(axis=0) / ((friction**2).sum(axis=0) + 1)
    return np.where(both_ways, shares, np.nan)


def without_wear(blocks: Floats, shares: Floats) -> Floats:
    """The blocks as they would be with the fitted friction."""
    blocks = blocks.copy()
    blocks[..., LEFTOVER] -= shares * blocks[..., FRICTION]
    return blocks


# These run a few times a second, but between a joint state and its correction.


@compiled
def _accumulate(blocks: Floats, friction_change: float) -> tuple[Floats, Floats]:
    count, joints, _ = blocks.shape
    squares, observations = np.empty((count, joints, FRICTION, FRICTION)), np.empty((count, joints))
    sums, left, scale = np.empty((COLUMNS, COLUMNS)), np.empty((COLUMNS, COLUMNS)), np.ones(COLUMNS)
    scale[FRICTION] = friction_change
    for joint in range(joints):
        sums[:], seen = 0.0, 0
        for window in range(count):
            row = blocks[window, joint]
            seen += row[BIAS] != 0
            for i, k in np.ndindex(COLUMNS, COLUMNS):
                sums[i, k] += row[i] * scale[i] * row[k] * scale[k]
                left[i, k] = sums[i, k]
            for own in (BIAS, FRICTION):
                share = 1 / (left[own, own] + 1)
                for i, k in np.ndindex(own, own):
                    left[i, k] -= share * left[own, i] * left[own, k]
            observations[window, joint] = seen
            for i, k in np.ndindex(FRICTION, FRICTION):
                squares[window, joint, i, k] = left[i, k]
    return squares, observations


@compiled
def _quadratic(squares: Floats, payloads: Floats, leftover: float) -> Floats:
    totals, vector = np.zeros(squares.shape[:2]), np.full(MOMENTS + 1, leftover)
    for window, joint in np.ndindex(totals.shape):
        for place in range(MOMENTS):
            vector[place] = payloads[window % len(payloads), place]
        for i, k in np.ndindex(MOMENTS + 1, MOMENTS + 1):
            totals[window, joint] += vector[i] * squares[window, joint, i, k] * vector[k]
    return totals


@compiled
def _solve(squares: Floats, heaviest: float, moments: Floats) -> tuple[Floats, Floats]:
    """Gaussian elimination that ends on the mass, whose last pivot is then its precision."""
    payloads, spreads = np.zeros((len(squares), MOMENTS)), np.empty(len(squares))
    system = np.empty((MOMENTS, MOMENTS + 1))
    for window, payload in enumerate(payloads):
        system[:] = 0.0
        for joint, i, k in np.ndindex(squares.shape[1], MOMENTS, MOMENTS + 1):
            system[i, k] += squares[window, joint, i, k]
        for place in range(MOMENTS):
            system[place, place] += (moments[window] if place else heaviest) ** -2
        for pivot in range(MOMENTS - 1, 0, -1):
            for i in range(pivot):
                share = system[i, pivot] / system[pivot, pivot]
                for k in range(MOMENTS + 1):
                    system[i, k] -= share * system[pivot, k]
        for i in range(MOMENTS):
            known = 0.0
            for k in range(i):
                known += system[i, k] * payload[k]
            payload[i] = (system[i, LEFTOVER] - known) / system[i, i]
        spreads[window] = abs(system[0, 0]) ** -0.5
    return payloads, spreads
