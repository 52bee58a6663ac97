"""Find the motors that two joints share, by where friction reverses and which joints feel it."""

import math
from itertools import combinations

import numpy as np
from scipy.linalg import orth
from scipy.optimize import nnls

from localfit_ros.arrays import Flags, Floats, Struct, Structs, stride
from localfit_ros.friction.couplings import COUPLING, motor_terms, no_couplings
from localfit_ros.friction.curves import VELOCITY
from localfit_ros.friction.fitting.identification.columns import (
    FRICTION,
    joint_columns,
    motor_motion,
)
from localfit_ros.friction.fitting.motion import MOVING
from localfit_ros.friction.fitting.samples import Samples
from localfit_ros.friction.fitting.selection import hold_out_groups
from localfit_ros.learn.splits import group_folds

_LEAST_GAIN = 2.0  # Squared error without a motor, over that with it.
_WORTH_A_LOOK = 1.15  # The same, for the first rough look at a pair of joints.
_LEAST_RATIO = 0.1
_WIDTHS = (0.003, 0.01, 0.03)
_REACH = 2.0  # How far the inertia term goes on, over the fitted accelerations.
_MOST_ROWS, _FEWEST_ROWS = 3000, 60

# A motor is a direction in the plane of the two joints' speeds, as an angle from the outer joint's.
_OWN_MOTORS = (0.0, np.pi / 2)
_ANGLES = np.linspace(np.arctan(_LEAST_RATIO), np.arctan(1 / _LEAST_RATIO), 40)
_STEP, _ANGLES = _ANGLES[1] - _ANGLES[0], np.concatenate([_ANGLES, -_ANGLES])


class _Side:
    """One joint of a pair, with all that could explain its torque if it had a motor to itself."""

    def __init__(self, samples: Samples, joint: int, pair: list[int]) -> None:
        rows = np.flatnonzero(np.isfinite(samples.residual[:, joint]))
        self.rows = samples.rows(rows[stride(len(rows), _MOST_ROWS)])
        self.speeds, self.target = (
            self.rows.signals[:, VELOCITY, pair],
            self.rows.residual[:, joint],
        )
        speed, rates = self.rows.signals[:, VELOCITY, joint], self.rows.acceleration
        own = joint_columns(self.rows, joint, no_couplings(), has_bodies=False).values
        # Friction reverses late, and in a periodic motion a partner's speed could mimic that.
        lag = np.sign(rates[:, joint]) * np.exp(-abs(speed) / (2 * MOVING))
        others = np.column_stack([np.delete(own, FRICTION, axis=1), rates[:, pair]])
        self._uncoupled = np.column_stack([others, own[:, FRICTION], lag])
        self._others = orth(_sized(others))
        self._all = orth(_sized(np.column_stack([self._uncoupled, self.speeds])))

    def beside_friction(self, columns: Floats) -> Floats:
        """What is left of these by the terms that are not friction."""
        return np.asarray(columns - self._others @ (self._others.T @ columns))

    def left_by(self, terms: Floats) -> float:
        """The share of the uncoupled squared error that these further terms leave."""
        columns = np.column_stack([terms, self.target])
        columns -= self._all @ (self._all.T @ columns)
        left = columns[:, -1] - columns[:, :-1] @ _ridge(columns[:, :-1], columns[:, -1])
        return float((left @ left + 1e-12) / (columns[:, -1] @ columns[:, -1] + 1e-12))

    def gain(self, motors: Structs, rival: Structs, *, by_reversals: bool = True) -> float:
        """How many times smaller the error is. A motor that may be stuck is not scored.

        It must fall as fitted too, since a fold that is unlike the rest gives errors of any size.
        `by_reversals` gives the rival the partner's speed, so that only reversals count.
        """
        turning = np.all([abs(motor_motion(self.rows, one)[0]) > MOVING / 2 for one in motors], 0)
        if turning.sum() < _FEWEST_ROWS:
            return 1.0
        theirs, ours = (self._errors(one, turning, by_reversals) for one in (rival, motors))
        return float((theirs / ours).min())

    def _errors(self, motors: Structs, scored: Flags, with_speeds: bool) -> Floats:
        """The squared error of the `scored` rows: as fitted, and each without its fold."""
        terms = [motor_terms(*motor_motion(self.rows, one), one["width"]) for one in motors]
        design = np.column_stack(
            [self._uncoupled, with_speeds * self.speeds, *(term for own in terms for term in own)]
        )
        design, target = design[scored], self.target[scored]

        def left(known: Flags) -> Floats:
            return np.asarray(target - design @ _ridge(design[known], target[known]))

        folds = group_folds(hold_out_groups(self.rows.run[scored]))
        held_out = sum((left(~held)[held] ** 2).sum() for held in folds)
        return np.array([(left(scored[scored]) ** 2).sum() + 1e-12, held_out + 1e-12])


class _Pair:
    """Two joints, and the two motors that drive them."""

    def __init__(self, samples: Samples, inner: int, outer: int) -> None:
        self.joints = [outer, inner]
        self.sides = [_Side(samples, joint, self.joints) for joint in self.joints]

    def worth_a_look(self) -> bool:
        """Whether any one motor's gearing or reversals would explain much."""
        apart = self._geared(*_OWN_MOTORS, _WIDTHS[-1])
        shared = (
            self._geared(one, own, _WIDTHS[-1]) for one in _ANGLES[2::5] for own in _OWN_MOTORS
        )
        return any(error < apart / _LEAST_GAIN**0.5 for error in shared) or any(
            side.left_by(_friction(side, angle, _WIDTHS[-1])[:, :1]) < 1 / _WORTH_A_LOOK
            for side in self.sides
            for angle in _ANGLES[::2]
        )

    def motors(self) -> tuple[float, Structs]:
        """The motors that they share, and how much those gain. None, unless it is severalfold."""
        one = min((self._search(own) for own in _OWN_MOTORS), key=lambda found: found[0])
        two = self._search(self._search(one[1])[1])
        two = self._search(two[1])
        single, both = self._shared(*one[1:])[:1], self._shared(*two[1:])
        needs_both = max(side.gain(both, single) for side in self.sides) > _LEAST_GAIN**0.5
        motors = both if needs_both and two[0] < one[0] / _LEAST_GAIN else single
        # Joints that start and stop together show a motor only by its torque, which both feel.
        _, *found = two if motors is both else one
        geared = self._geared(*found) < self._geared(*_OWN_MOTORS, found[-1]) / _LEAST_GAIN
        gains = [side.gain(motors, no_couplings(), by_reversals=not geared) for side in self.sides]
        return (float(np.prod(gains)), motors) if max(gains) > _LEAST_GAIN else (0.0, motors[:0])

    def _search(self, other: float) -> tuple[float, float, float, float]:
        """The best motor to go with `other`: its misfit, both angles, and the width."""
        _, rough = min((self._misfit(angle, other, _WIDTHS[-1]), angle) for angle in _ANGLES)
        return min(
            (self._misfit(angle, other, width), angle, other, width)
            for angle in rough + np.linspace(-_STEP, _STEP, 21)
            for width in _WIDTHS
        )

    def _misfit(self, angle: float, other: float, width: float) -> float:
        """Timing shows little of a ratio if the joints move together, so gearing counts too."""
        timing = [
            side.left_by(np.hstack([_friction(side, one, width) for one in (angle, other)]))
            for side in self.sides
        ]
        return self._geared(angle, other, width) * math.sqrt(math.prod(timing))

    def _geared(self, angle: float, other: float, width: float) -> float:
        """The squared error if all friction is at these two motors."""
        stacked = self._stacked(angle, other, width)
        return float(nnls(stacked[:, :-1], stacked[:, -1], maxiter=1000)[1] ** 2)

    def _coefficients(self, angle: float, other: float, width: float) -> Floats:
        """Each motor's friction, if there is no other.

        A motor that only turned slowly cannot tell Stribeck from viscous friction, so that term
        must earn its place, and away from zero speed, where noise would give it one.
        """
        stacked = self._stacked(angle, other, width)
        speeds = np.vstack([side.speeds for side in self.sides])
        turning = abs(speeds @ np.transpose([_gears(angle), _gears(other)])).min(axis=1) > MOVING
        design, target = stacked[:, :-1], stacked[:, -1]
        curved, straight = (
            nnls((design * np.tile(terms, 2))[turning], target[turning], maxiter=1000)
            for terms in ((1, 1, 1), (1, 1, 0))
        )
        best = curved if curved[1] ** 2 < straight[1] ** 2 / _LEAST_GAIN**0.5 else straight
        return np.asarray(best[0].reshape(2, -1))

    def _stacked(self, angle: float, other: float, width: float) -> Floats:
        """Both joints' rows: each motor's terms through its gears, and then the torque."""
        parts = []
        for place, side in enumerate(self.sides):
            felt = [_gears(one)[place] * _friction(side, one, width) for one in (angle, other)]
            part = side.beside_friction(np.column_stack([*felt, side.target]))
            parts.append(part / (np.linalg.norm(part[:, -1]) + 1e-12))
        return np.vstack(parts)

    def _shared(self, angle: float, other: float, width: float) -> Structs:
        """Both motors. In each, the joint that turns it most comes first, or else the outer one."""
        motors, rows = np.zeros(2, COUPLING), self.sides[0].rows
        for number, terms in enumerate(self._coefficients(angle, other, width)):
            motor: Struct = motors[number]
            gears = _gears((angle, other)[number])
            order = [0, 1] if gears[0] == 1 else [1, 0]
            motor["joints"], gears = np.take(self.joints, order), gears[order]
            motor["ratio"], motor["width"] = gears[1], width
            motor["coefficients"][:, : len(terms)] = np.outer(gears, terms)
            speeds, rates = rows.signals[:, VELOCITY], _REACH * rows.acceleration
            for limit, motion in ("fastest", speeds), ("steepest", rates):
                motor[limit] = abs(motion[:, motor["joints"]]).max(axis=0) @ abs(gears)
        return motors


def find_couplings(samples: Samples) -> Structs:
    """The shared motors that cut the held-out error severalfold, with rough coefficients.

    A pair of joints has none, one as in a coupled wrist, or two as in a differential.
    """
    moved = np.flatnonzero(np.isfinite(samples.residual).sum(axis=0) >= _FEWEST_ROWS)
    pairs = (_Pair(samples, *joints) for joints in combinations(moved.tolist(), 2))
    found = no_couplings()
    offers = [pair.motors() for pair in pairs if pair.worth_a_look()]
    for _, motors in sorted(offers, key=lambda offer: -offer[0]):
        # Joints that move alike stand in for each other, so a joint keeps its best partner alone.
        if not np.isin(motors["joints"], found["joints"]).any():
            found = np.concatenate([found, motors])
    return found


def _gears(angle: float) -> Floats:
    """How far a motor turns with the outer joint and with the inner one."""
    ratio = np.tan(angle)
    return np.array([1.0, ratio] if abs(ratio) < 1.1 else [1 / ratio, 1.0])


def _friction(side: _Side, angle: float, width: float) -> Floats:
    """A motor's terms in a side's rows, but for its inertia."""
    speed = side.speeds @ _gears(angle)
    return np.column_stack(motor_terms(speed, speed, width)[:-1])


def _sized(columns: Floats) -> Floats:
    return np.asarray(columns / (np.linalg.norm(columns, axis=0) + 1e-12))


def _ridge(design: Floats, target: Floats) -> Floats:
    gram = design.T @ design
    return np.linalg.solve(gram + np.diag(1e-4 * np.diag(gram) + 1e-9), design.T @ target)
