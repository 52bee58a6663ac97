"""Least squares for a payload, solved at once for every window that ends at the newest block.

A block is (J, COLUMNS): one averaged observation of each joint, in units of its noise. A payload
is four numbers: its mass in kg and its three first moments in kg m.
"""

from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled
from localfit_ros.friction.control.constants import FRICTION_CHANGE, LEFT_BY_GAIN, PREFERRED, WEAR
from localfit_ros.robot.regressor import MOMENTS

# The first columns are the torque of a unit of mass and of each moment. Then come the residual
# torque, the expected effort, and two errors that could be mistaken for weight.
RESIDUAL, EXPECTED, FRICTION, BIAS = range(MOMENTS, MOMENTS + 4)
COLUMNS = BIAS + 1


class Evidence(NamedTuple):
    """The least-squares sums over n windows: the newest block, the newest two, and so on."""

    squares: Floats  # (n, J, 6, 6): the sums of products of the columns, up to EXPECTED.
    observations: Floats  # (n, J)

    @classmethod
    def of(cls, blocks: Floats, friction_change: float = FRICTION_CHANGE) -> "Evidence":
        """Sum n blocks, newest first, and marginalise each joint's bias and change in friction."""
        return cls(*_accumulate(blocks, friction_change))

    def longest(self) -> "Evidence":
        """Return the evidence of the single window that holds all the blocks."""
        return Evidence._make(part[-1:] for part in self)

    def errors(self, payload: Floats) -> Floats:
        """Return the (n, J) squared errors that one payload leaves, or one for each window."""
        return _quadratic(self.squares, np.atleast_2d(payload), -1.0)

    def sizes(self, payload: Floats) -> Floats:
        """Return the (n, J) squared torque that a payload itself causes."""
        return _quadratic(self.squares, np.atleast_2d(payload), 0.0)

    def left_by_gains(self, *, shared: bool = False) -> Floats:
        """Return each window's squared error if there were no payload, but effort had a wrong gain.

        Each joint has a gain of its own, unless it is `shared`.
        """
        squares = self.squares.sum(axis=1, keepdims=True) if shared else self.squares
        (own, product), (_, expected) = squares[..., RESIDUAL:, RESIDUAL:].T
        return np.asarray((own - product**2 / (expected + 1e-9)).sum(axis=0))

    def best(self, heaviest: float, moment: float | Floats) -> tuple[Floats, Floats]:
        """Return each window's best payload, (n, MOMENTS), and the standard deviation of its mass.

        `heaviest` and `moment` are the prior standard deviations of the mass and of each moment.
        """
        sums, prior = self.squares.sum(axis=1), np.empty((len(self.squares), MOMENTS, 1))
        prior[:, 0], prior[:, 1:] = heaviest, np.reshape(moment, (-1, 1, 1))
        # The slightly larger diagonal keeps this invertible even if a glitch swamps the sums.
        normal = sums[:, :MOMENTS, :MOMENTS] * (1 + 1e-9 * np.eye(MOMENTS))
        covariance = np.linalg.inv(normal + np.eye(MOMENTS) / prior**2)
        payloads = covariance @ sums[:, :MOMENTS, RESIDUAL, None]
        return payloads[..., 0], np.sqrt(abs(covariance[:, 0, 0]))


def friction_shares(blocks: Floats, payload: Floats) -> Floats:
    """Return each joint's relative change in friction, or NaN if it did not move both ways."""
    friction, left = blocks[..., FRICTION], blocks[..., RESIDUAL] - blocks[..., :MOMENTS] @ payload
    both_ways = abs(friction.sum(axis=0)) < 0.7 * abs(friction).sum(axis=0)
    shares = (friction * left).sum(axis=0) / ((friction**2).sum(axis=0) + 1)
    return np.where(both_ways, shares, np.nan)


def without_wear(blocks: Floats, shares: Floats) -> Floats:
    """Return the blocks as they would be if friction had not changed by these (J,) shares."""
    blocks = blocks.copy()
    blocks[..., RESIDUAL] -= shares * blocks[..., FRICTION]
    return blocks


def looks_scaled(blocks: Floats, payload: Floats) -> bool:
    """Return whether wrong torque constants explain a clear error, and do so better than wear.

    Args:
        blocks: Observations of effort, newest first: (n, J, COLUMNS). The window in which wrong
            constants would explain the most is the one that is judged.
        payload: The payload that is known to be carried.
    """
    blocks, carried, nothing = blocks.copy(), blocks[..., :MOMENTS] @ payload, np.zeros(MOMENTS)
    blocks[..., RESIDUAL] -= carried
    blocks[..., EXPECTED] += carried
    evidence = Evidence.of(blocks)
    errors, left = evidence.errors(nothing).sum(axis=1), evidence.left_by_gains()
    window = int((errors - left).argmax())
    if left[window] > min(LEFT_BY_GAIN * errors[window], errors[window] - PREFERRED):
        return False
    worn = Evidence.of(blocks, WEAR).errors(nothing)[window].sum()
    return bool(left[window] + PREFERRED < worn)


# These run only a few times a second, but they delay a correction when they do.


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
def _quadratic(squares: Floats, payloads: Floats, residual: float) -> Floats:
    totals, vector = np.zeros(squares.shape[:2]), np.full(MOMENTS + 1, residual)
    for window, joint in np.ndindex(totals.shape):
        for place in range(MOMENTS):
            vector[place] = payloads[window % len(payloads), place]
        for i, k in np.ndindex(MOMENTS + 1, MOMENTS + 1):
            totals[window, joint] += vector[i] * squares[window, joint, i, k] * vector[k]
    return totals
