"""Finds the motors that two joints share, as in a coupled or a differential wrist.

A shared motor's speed is a weighted sum of two joints' speeds. The search describes a motor by an
angle, whose tangent is the inner joint's weight divided by the outer joint's. The motors of two
uncoupled joints therefore have angles of 0 and 90 degrees.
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
    """Find motors that are shared by two joints, and return them with initial friction estimates.

    A pair of joints shares no motor, or one as in a coupled wrist, or two as in a differential. A
    motor is reported only if modelling it greatly reduces the pair's torque error. The result has
    one COUPLING record per motor.
    """
    moved = np.flatnonzero(np.isfinite(samples.residual).sum(axis=0) >= 2 * tuned.MIN_ROWS)
    offers = [_Pair(samples, joints).search() for joints in combinations(moved[::-1].tolist(), 2)]
    found = no_couplings()
    for _, motors in sorted(offers, key=lambda offer: -offer[0]):
        # Joints that move alike can be confused, so each joint keeps only its best pairing.
        if not np.isin(motors["joints"], found["joints"]).any():
            found = np.concatenate([found, motors])
    return found


class _Side:
    """One joint's data for testing whether it shares a motor with the other joint of a pair.

    It holds the rows in which this joint moves, and its torque with non-friction effects removed.
    """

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
        """Return the least-squares system that fits this joint's torque with two motors' friction.

        `guess` gives each motor's gearing as an angle, and the speed over which friction reverses.
        The result has three friction columns per motor, and then the joint's torque. Effects other
        than friction are projected out, and all columns are divided by the norm of the torque.
        """
        columns = np.column_stack([*(self._felt(one, guess[2]) for one in guess[:2]), self._torque])
        return np.asarray(columns / (np.linalg.norm(self._torque) + 1e-12))

    def _terms(self, angle: float, width: float) -> Floats:
        """Return one motor's Coulomb, viscous and Stribeck terms, as torques at this joint.

        `angle` encodes the motor's gearing to the two joints, and `width` is the motor speed over
        which its friction reverses. Effects other than friction are projected out. The result has
        one column for each term, with shape (samples, 3).
        """
        speed = self.speeds @ (gears := _gears(angle))
        *friction, _ = motor_terms(speed, speed, width)
        return self._friction_in(gears[self._place] * np.column_stack(friction))

    def _friction_in(self, values: Floats) -> Floats:
        """Remove from `values` all that gravity, inertia or a constant offset could explain.

        `values` holds torques at this joint, with shape (samples,) or (samples, k). The result is
        their least-squares residual, in the same shape.
        """
        return np.asarray(values - self._others @ (self._others.T @ values))

    def reversal_error(self, guess: _Guess) -> float:
        """Measure how well the motors in `guess` predict when this joint's friction changes sign.

        `guess` gives the gearing of two motors that this joint may share with another. Everything
        that ordinary per-joint friction can explain is projected out first, which leaves the timing
        of the reversals. The result is the norm of the error after fitting the motors' terms.
        """
        columns = self.equations(guess)
        columns -= self._uncoupled @ (self._uncoupled.T @ columns)
        return float(np.linalg.norm(projected_out(columns[:, :-1], columns[:, -1])))


class _Pair:
    """Tests whether two joints are driven through shared motors, as in a differential wrist.

    `joints` holds the two joints' indices, starting with the outer one, farther from the base.
    """

    def __init__(self, samples: Samples, joints: tuple[int, ...]) -> None:
        self._joints, self._sides = joints, [_Side(samples, joint, joints) for joint in joints]

    def search(self) -> tuple[float, Structs]:
        """Find the motor gearing that best explains the friction of this pair of joints.

        Returns:
            The factor by which shared motors reduce the squared torque error (0 if a coarse search
            rules them out), and zero, one or two COUPLING records for those motors.
        """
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
        """Improve a guess at two motors' gearing, by a coarse and then a fine grid search.

        Both searches vary the first motor's gearing angle. The fine one also varies the speed over
        which friction reverses. The second motor's angle is unchanged.
        """
        for reach, widths in (20, guess[2:]), (2, tuned.MOTOR_REVERSAL_WIDTHS):
            trials = guess[0] + np.radians(np.linspace(-reach, reach, 21))
            allowed = [one for one in trials if abs(_gears(one)).min() * tuned.MAX_GEAR_RATIO > 1]
            guess = min([guess, *product(allowed, guess[1:2], widths)], key=self._misfit)
        return guess

    def _misfit(self, guess: _Guess) -> float:
        """Score a guess at how two motors are geared to this pair of joints. Lower is better.

        The score is the product of three errors: the pair's squared torque error and, for each of
        the two joints, the error in predicting when its friction changes sign.
        """
        outer, inner = (side.reversal_error(guess) for side in self._sides)
        return self._error(guess) * outer * inner

    def _error(self, guess: _Guess) -> float:
        """Return the joints' squared torque error if all friction is at the two motors in `guess`.

        `guess` gives each motor's gearing to the two joints, and the speed over which friction
        reverses. The motors' friction coefficients are fitted by non-negative least squares.
        """
        stacked = np.vstack([side.equations(guess) for side in self._sides])
        return float(nnls(stacked[:, :-1], stacked[:, -1], maxiter=1000)[1] ** 2)

    def _motors(self, guess: _Guess) -> Structs:
        """Fit the friction of the two motors in `guess`, and return them as COUPLING records.

        All the joints' friction is attributed to these motors. Stribeck friction cannot be told
        from viscous friction if a motor only turned slowly, so the Stribeck term is kept only if it
        clearly lowers the error. Rows near zero speed are left out, because their noise would
        favour that term.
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
    """Return how far a shared motor turns per unit of motion of each of its two joints.

    The two ratios are for the outer joint, which is farther from the base, and then the inner
    joint. The tangent of `angle` is the inner ratio divided by the outer. Both are scaled so that
    the larger is about 1.
    """
    ratio = np.tan(angle)
    return np.array([1.0, ratio] if abs(ratio) < 1.1 else [1 / ratio, 1.0])
