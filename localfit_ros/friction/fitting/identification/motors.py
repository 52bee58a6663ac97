"""Find the motors that two joints share, by where friction reverses."""

from itertools import combinations

import numpy as np

from localfit_ros.arrays import Flags, Floats, Struct, Structs, stride
from localfit_ros.friction.couplings import COUPLING, no_couplings
from localfit_ros.friction.curves import VELOCITY
from localfit_ros.friction.fitting.identification.columns import joint_columns, motor_motion
from localfit_ros.friction.fitting.motion import MOVING
from localfit_ros.friction.fitting.samples import Samples
from localfit_ros.friction.fitting.selection import hold_out_groups
from localfit_ros.learn.splits import group_folds

_LEAST_GAIN = 2.0  # Held-out squared error without a motor, over that with it.
_LEAST_RATIO = 0.1
_ANGLES = np.linspace(np.arctan(_LEAST_RATIO), np.arctan(1 / _LEAST_RATIO), 40)
_WIDTHS = (0.003, 0.01, 0.03)
_REACH = 2.0  # How far the inertia term goes on, over the fitted accelerations.
_MOST_ROWS, _FEWEST_ROWS = 3000, 60


class _Side:
    """One joint of a pair, with all that could explain its torque if there were no such motor."""

    def __init__(self, samples: Samples, joint: int, partner: int) -> None:
        rows = np.flatnonzero(np.isfinite(samples.residual[:, joint]))
        self.joint, self.rows = joint, samples.rows(rows[stride(len(rows), _MOST_ROWS)])
        velocity, acceleration = self.rows.signals[:, VELOCITY], self.rows.acceleration
        # Friction reverses late, and in a periodic motion a partner's speed could mimic that.
        lag = np.sign(acceleration[:, joint]) * np.exp(-abs(velocity[:, joint]) / (2 * MOVING))
        self._rivals = np.column_stack([velocity[:, partner], acceleration[:, partner], lag])
        self._folds = group_folds(hold_out_groups(self.rows.run))

    def design(self, motors: Structs) -> Floats:
        """The columns, each of size one."""
        own = joint_columns(self.rows, self.joint, motors, has_bodies=False).values
        design = np.column_stack([own, self._rivals])
        return np.asarray(design / (np.linalg.norm(design, axis=0) + 1e-12))

    def left_by(self, others: Structs, signs: Floats) -> Floats:
        """The squared error that is left with each column of `signs` as one more term."""
        basis, target = np.linalg.qr(self.design(others))[0], self.rows.residual[:, self.joint]
        left = target - basis @ (basis.T @ target)
        new = (signs**2).sum(axis=0) - ((basis.T @ signs) ** 2).sum(axis=0)
        return np.asarray(left @ left - (left @ signs) ** 2 / (new + 1e-6 * len(left)) + 1e-12)

    def errors(self, motors: Structs, scored: Flags) -> Floats:
        """The squared error of the `scored` rows: as fitted, and each without its fold."""
        design, target = self.design(motors)[scored], self.rows.residual[scored, self.joint]

        def left(known: Flags) -> Floats:
            gram = design[known].T @ design[known] + 1e-4 * np.eye(design.shape[1])
            return target - design @ np.linalg.solve(gram, design[known].T @ target[known])

        held_out = sum((left(~held[scored])[held[scored]] ** 2).sum() for held in self._folds)
        return np.array([(left(scored[scored]) ** 2).sum() + 1e-12, held_out + 1e-12])

    def gain(self, motors: Structs, rival: Structs) -> float:
        """How many times smaller the error is. A motor that may be stuck is not scored.

        It must fall as fitted too, since a fold that is unlike the rest gives errors of any size.
        """
        turning = np.all([abs(motor_motion(self.rows, one)[0]) > MOVING / 2 for one in motors], 0)
        if turning.sum() < _FEWEST_ROWS:
            return 1.0
        return float((self.errors(rival, turning) / self.errors(motors, turning)).min())


def find_couplings(samples: Samples) -> Structs:
    """The shared motors that cut the held-out error severalfold. Their coefficients are zero.

    A pair of joints has none, one as in a coupled wrist, or two as in a differential.
    """
    moved = np.flatnonzero(np.isfinite(samples.residual).sum(axis=0) >= _FEWEST_ROWS)
    offers = [_motors_of(samples, *pair) for pair in combinations(moved.tolist(), 2)]
    found = no_couplings()
    for _, motors in sorted(offers, key=lambda offer: -offer[0]):
        # Joints that move alike stand in for each other, so a joint keeps its best partner alone.
        if not np.isin(motors["joints"], found["joints"]).any():
            found = np.concatenate([found, motors])
    return found


def _motors_of(samples: Samples, lower: int, upper: int) -> tuple[float, Structs]:
    """The motors that a pair of joints shares, and how much they gain."""
    sides, none = [_Side(samples, upper, lower), _Side(samples, lower, upper)], no_couplings()
    one = _best_motor(sides, none)
    if max(side.gain(one, none) for side in sides) < _LEAST_GAIN**0.25:
        return 0.0, none
    other = _best_motor(sides, one)
    two = np.concatenate([_best_motor(sides, other), other])
    needs_two = max(side.gain(two, one) for side in sides) > _LEAST_GAIN
    motors = two if needs_two else one
    gains = [side.gain(motors, none) for side in sides]
    return (float(np.prod(gains)), motors) if max(gains) > _LEAST_GAIN else (0.0, none)


def _best_motor(sides: list[_Side], others: Structs) -> Structs:
    """The motor whose Coulomb friction best explains what `others` leave."""

    def errors(angles: Floats, width: float) -> Floats:
        gears, joints = np.array([np.cos(angles), np.sin(angles)]), [one.joint for one in sides]
        gears /= abs(gears).max(axis=0) * width
        speeds = [one.rows.signals[:, VELOCITY, joints] @ gears for one in sides]
        left = [one.left_by(others, np.tanh(own)) for one, own in zip(sides, speeds, strict=True)]
        return np.asarray(np.prod(left, axis=0))

    angles, step = np.concatenate([_ANGLES, -_ANGLES]), _ANGLES[1] - _ANGLES[0]
    angles = angles[errors(angles, _WIDTHS[-1]).argmin()] + np.linspace(-step, step, 41)
    table = np.array([errors(angles, width) for width in _WIDTHS])
    width, angle = np.unravel_index(table.argmin(), table.shape)
    return _motor(sides, float(np.tan(angles[angle])), _WIDTHS[width])


def _motor(sides: list[_Side], ratio: float, width: float) -> Structs:
    """The joint that turns the motor most comes first. Of two that are alike, the outer one."""
    motors, joints = np.zeros(1, COUPLING), [side.joint for side in sides]
    motor: Struct = motors[0]
    swapped = abs(ratio) > 1.1
    motor["joints"], motor["ratio"] = (joints[::-1], 1 / ratio) if swapped else (joints, ratio)
    rows, gears = sides[0].rows, np.array([1.0, abs(motor["ratio"])])
    motor["width"] = width
    motor["fastest"] = abs(rows.signals[:, VELOCITY, motor["joints"]]).max(axis=0) @ gears
    motor["steepest"] = _REACH * abs(rows.acceleration[:, motor["joints"]]).max(axis=0) @ gears
    return motors
