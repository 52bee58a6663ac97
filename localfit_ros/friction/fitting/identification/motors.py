"""Finds the motors that two joints share, as in a coupled or a differential wrist.

A motor is described by an angle: its direction in the plane of the two joints' speeds, measured
from the outer joint's axis. So the motors of two uncoupled joints have angles of 0 and 90 degrees.
"""

from functools import cache
from itertools import combinations, product

import numpy as np
from scipy.linalg import orth
from scipy.optimize import nnls

from localfit_ros.arrays import Floats, Structs, projected_out
from localfit_ros.friction.control.constants import SLOW_SPEED
from localfit_ros.friction.couplings import COUPLING, motor_terms, no_couplings
from localfit_ros.friction.curves import VELOCITY
from localfit_ros.friction.fitting import constants as tuned
from localfit_ros.friction.fitting.identification.terms import FRICTION, own_columns
from localfit_ros.friction.fitting.samples import Samples

# A guess at a pair's motors: their two angles, and the speed over which their friction reverses.
_Guess = tuple[float, float, float]


def find_couplings(samples: Samples) -> Structs:
    """Return the shared motors that cut two joints' error severalfold, with rough coefficients.

    A pair of joints shares no motor, or one as in a coupled wrist, or two as in a differential.
    """
    moved = np.flatnonzero(np.isfinite(samples.residual).sum(axis=0) >= 2 * tuned.MIN_ROWS)
    offers = [_Pair(samples, joints).search() for joints in combinations(moved[::-1].tolist(), 2)]
    found = no_couplings()
    for _, motors in sorted(offers, key=lambda offer: -offer[0]):
        # Joints that move alike stand in for each other, so a joint keeps only its best pairing.
        if not np.isin(motors["joints"], found["joints"]).any():
            found = np.concatenate([found, motors])
    return found


class _Side:
    """The rows in which one joint of a pair moves."""

    def __init__(self, samples: Samples, joint: int, pair: tuple[int, ...]) -> None:
        rows = samples.rows(np.isfinite(samples.residual[:, joint]))
        self.rows = rows = rows.thinned(tuned.MAX_CHECK_ROWS)
        self.speeds, self._felt = rows.signals[:, VELOCITY, pair], cache(self._terms)
        own, self._place = own_columns(rows, joint, has_bodies=False)[0], pair.index(joint)
        others = np.hstack([np.delete(own, FRICTION, axis=1), rows.acceleration[:, pair]])
        self._others, self._uncoupled = (
            orth(one / (np.linalg.norm(one, axis=0) + 1e-12))
            for one in (others, np.hstack([others, own[:, FRICTION], self.speeds]))
        )
        self._torque = self._friction_in(rows.residual[:, joint])

    def equations(self, guess: _Guess) -> Floats:
        """Return the motors' friction terms as this joint feels them, followed by its torque.

        All that is not friction is projected out, and the torque is scaled to unit length.
        """
        columns = np.column_stack([*(self._felt(one, guess[2]) for one in guess[:2]), self._torque])
        return np.asarray(columns / (np.linalg.norm(self._torque) + 1e-12))

    def _terms(self, angle: float, width: float) -> Floats:
        """Return the (n, 3) friction terms of one motor, as this joint feels them."""
        speed = self.speeds @ (gears := _gears(angle))
        *friction, _ = motor_terms(speed, speed, width)
        return self._friction_in(gears[self._place] * np.column_stack(friction))

    def _friction_in(self, values: Floats) -> Floats:
        """Return (n,) or (n, k) values without the part that terms other than friction explain."""
        return np.asarray(values - self._others @ (self._others.T @ values))

    def reversal_error(self, guess: _Guess) -> float:
        """Return the error that remains if the motors add only the timing of their reversals."""
        columns = self.equations(guess)
        columns -= self._uncoupled @ (self._uncoupled.T @ columns)
        return float(np.linalg.norm(projected_out(columns[:, :-1], columns[:, -1])))


class _Pair:
    """Two joints, with the outer one first, and the search for the two motors that drive them."""

    def __init__(self, samples: Samples, joints: tuple[int, ...]) -> None:
        self._joints, self._sides = joints, [_Side(samples, joint, joints) for joint in joints]

    def search(self) -> tuple[float, Structs]:
        """Return how much the joints' shared motors gain, and those motors, if there are any."""
        ratios = np.geomspace(1 / tuned.MAX_GEAR_RATIO, tuned.MAX_GEAR_RATIO, 13)
        grid, width = np.arctan([*ratios, *-ratios]).tolist(), tuned.MOTOR_REVERSAL_WIDTHS[1]
        uncoupled = self._error((0.0, np.pi / 2, width))
        single = min(product(grid, (0.0, np.pi / 2), [width]), key=self._error)
        both = min(single, *((angle, -angle, width) for angle in grid), key=self._error)
        if self._error(both) * tuned.MIN_MOTOR_GAIN**0.5 > uncoupled:  # This is most pairs.
            return 0.0, no_couplings()
        single = self._refined(single)
        for _ in range(4):
            first, second, width = self._refined(both)
            both = second, first, width
        needs_both = self._error(both) < self._error(single) / tuned.MIN_MOTOR_GAIN
        guess, count = (both, 2) if needs_both else (single, 1)
        gain = uncoupled / (self._error(guess) + 1e-12)
        return gain, self._motors(guess)[: count if gain > tuned.MIN_MOTOR_GAIN else 0]

    def _refined(self, guess: _Guess) -> _Guess:
        """Improve the first motor's angle by a coarse search, and then the width by a fine one."""
        for reach, widths in (20, guess[2:]), (2, tuned.MOTOR_REVERSAL_WIDTHS):
            trials = guess[0] + np.radians(np.linspace(-reach, reach, 21))
            allowed = [one for one in trials if abs(_gears(one)).min() * tuned.MAX_GEAR_RATIO > 1]
            guess = min([guess, *product(allowed, guess[1:2], widths)], key=self._misfit)
        return guess

    def _misfit(self, guess: _Guess) -> float:
        """Combine the errors in the motors' torque and in the timing of their reversals."""
        outer, inner = (side.reversal_error(guess) for side in self._sides)
        return self._error(guess) * outer * inner

    def _error(self, guess: _Guess) -> float:
        """Return the squared error that remains if all friction is at these two motors."""
        stacked = np.vstack([side.equations(guess) for side in self._sides])
        return float(nnls(stacked[:, :-1], stacked[:, -1], maxiter=1000)[1] ** 2)

    def _motors(self, guess: _Guess) -> Structs:
        """Return both motors as couplings, with the friction that they have if there is no other.

        A motor that only turned slowly cannot tell Stribeck friction from viscous friction. So
        that term is kept only if it helps clearly, away from zero speed, where noise would help it.
        """
        gearing = np.array([*map(_gears, guess[:2])])
        turning = abs(np.vstack([side.speeds for side in self._sides]) @ gearing.T) > SLOW_SPEED
        stacked = np.vstack([side.equations(guess) for side in self._sides])[turning.all(axis=1)]
        (curved, error), (straight, straight_error) = (
            nnls(stacked[:, :-1] * np.tile([1, 1, stribeck], 2), stacked[:, -1], maxiter=1000)
            for stribeck in (True, False)
        )
        friction = curved if error**2 < straight_error**2 / tuned.MIN_MOTOR_GAIN**0.5 else straight
        motors, rows = np.zeros(2, COUPLING), self._sides[0].rows
        reach = abs(np.array([rows.signals[:, VELOCITY], tuned.MOTION_REACH * rows.acceleration]))
        for motor, gears, terms in zip(motors, gearing, friction.reshape(2, -1), strict=True):
            motor["fastest"], motor["steepest"] = reach.max(axis=1)[:, self._joints] @ abs(gears)
            order = [0, 1] if gears[0] == 1 else [1, 0]  # The joint that turns it most comes first.
            motor["joints"], motor["ratio"] = np.take(self._joints, order), gears[order[1]]
            motor["coefficients"][:, :-1] = np.outer(gears[order], terms)
        motors["width"] = guess[2]
        return motors


def _gears(angle: float) -> Floats:
    """Return how far a motor turns with the outer joint and with the inner joint."""
    ratio = np.tan(angle)
    return np.array([1.0, ratio] if abs(ratio) < 1.1 else [1 / ratio, 1.0])
