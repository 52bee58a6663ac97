"""Fits one joint's friction in two steps: a parametric formula, and then local regressions.

The formula is fitted by least squares. Each local regression then fits the error that remains.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats, least_squares
from localfit_ros.friction import curves
from localfit_ros.friction.curves import LOAD, POSITION, SPEED_ONLY, VELOCITY, Curves
from localfit_ros.friction.fitting.samples import Samples
from localfit_ros.learn import table

# The formulas that a joint can have, as indices into `curves.TERMS`. With a URDF, identification
# has every term that depends on pose alone, so a joint needs only friction and inertia.
_LINE = [curves.OFFSET, curves.COULOMB, curves.VISCOUS]
_FORMULAS = (
    _LINE,
    [*_LINE, curves.COULOMB_BY_LOAD, curves.INERTIA],
    list(range(curves.SINE)),
    list(range(len(curves.TERMS))),
)
_TERMS = {len(places): places for places in _FORMULAS}
# A model file knows each formula by its number of terms.
COULOMB_VISCOUS, FRICTION_AND_INERTIA, WITH_LOAD, WITH_GRAVITY = _TERMS


class LocalFitSpec(NamedTuple):
    """The inputs and kernel bandwidths of one locally weighted regression of a joint's friction.

    The first input is always the joint's own speed, so only the second input is specified.
    """

    signal: int  # The second input's index in `curves.SIGNALS`, or SPEED_ONLY for speed alone.
    joint: int  # The joint whose signal that is.
    speed_bandwidth: float  # As a share of the range of speeds.
    second_bandwidth: float  # As a share of the second input's range.


class FitSpec(NamedTuple):
    """The structure of one joint's friction model: a formula, followed by local regressions.

    Attributes:
        terms: The number of terms in the parametric formula, which identifies that formula.
        stages: The local regressions, each of which fits the error left by those before it.
    """

    terms: int
    stages: tuple[LocalFitSpec, ...] = ()


class JointData:
    """One joint's training data for friction fitting, from the n samples in which it moves.

    Attributes:
        samples: Those n samples.
        target: The torque to fit in each sample, in N m. The rigid-body torque, and the torque of
            identified mass errors, springs and shared motors, have been subtracted.
        bounds: The minimum and maximum of velocity, acceleration, load and position, with shape
            (4, 2).
        forwards: Whether each sample has a positive velocity.
        speed: The square root of each sample's speed, scaled to run from 0 to 1 in each direction.
        terms: The friction formula's basis functions in each sample, with one column for each of
            `curves.TERMS`.
    """

    def __init__(self, samples: Samples, joint: int) -> None:
        self.samples = samples.rows(np.isfinite(samples.residual[:, joint]))
        self.target = self.samples.residual[:, joint] - self.samples.explained[:, joint]
        inputs = self.samples.signals[:, : POSITION + 1, joint].copy()
        known = np.isfinite(inputs[:, LOAD])
        inputs[~known, LOAD] = inputs[known, LOAD].mean() if known.any() else 0.0
        self.bounds = np.column_stack([inputs.min(axis=0), inputs.max(axis=0)])
        self.forwards = inputs[:, VELOCITY] > 0
        self.speed = np.sqrt(inputs[:, VELOCITY] / self.bounds[VELOCITY, self.forwards.astype(int)])
        self.terms = np.column_stack(curves.terms(*np.ascontiguousarray(inputs.T)))

    def fit_formula(self, count: int, rows: Flags | slice = slice(None)) -> Floats:
        """Fit the friction formula that has `count` terms to the selected rows, by least squares.

        Returns:
            One coefficient for each of `curves.TERMS`, with zero for terms that this formula lacks.
        """
        coefficients, places = np.zeros(len(curves.TERMS)), _TERMS[count]
        coefficients[places] = least_squares(self.terms[rows][:, places], self.target[rows])
        return coefficients

    def second_input(self, signal: int, joint: int) -> tuple[Floats, float, float]:
        """Rescale one signal to the range 0 to 1, for use as a local regression's second input.

        The first input is always the joint's speed. `signal` is an index into `curves.SIGNALS`, and
        `joint` is the joint to read it from. SPEED_ONLY, which means no second input, gives a
        constant.

        Returns:
            The rescaled value in each sample, the signal's minimum, and the width of its range.
        """
        if signal == SPEED_ONLY:
            return np.full(len(self.target), 0.5), 0.0, 1.0
        values = self.samples.signals[:, signal, joint]
        lowest = float(np.nanmin(values))
        span = float(np.nanmax(values)) - lowest or 1.0
        return (values - lowest) / span, lowest, span


class LocalFit:
    """Locally weighted regression of a joint's torque on its speed and one other input.

    Each direction of motion is fitted separately.
    """

    def __init__(self, data: JointData, second: Floats, target: Floats, rows: Flags) -> None:
        """Bin the training rows on a grid, so that the regression can be solved at any bandwidth.

        Args:
            data: The joint's n training rows, which give its speed and direction.
            second: Each row's value of the input other than speed, scaled from 0 to 1.
            target: Each row's torque to fit, in N m.
            rows: A mask of the rows to train on.
        """
        self._inputs, self._ways = np.array([data.speed, second]), [~data.forwards, data.forwards]
        points = np.vstack([self._inputs, target])
        self._moments = [table.bin_moments(*points.compress(rows & w, axis=1)) for w in self._ways]
        self._nearness = [table.nearness(moments) for moments in self._moments]

    def tables(self, stage: LocalFitSpec) -> Floats:
        """Solve the regression at the bandwidths in `stage`, and return it as lookup tables.

        The result has shape (2, 2, SIZE, SIZE). For backward and then forward motion, it holds a
        grid of torques in N m, and a grid of weights that fade from 1 to 0 away from the training
        data.
        """
        widths = stage.speed_bandwidth, stage.second_bandwidth
        pairs = zip(self._moments, self._nearness, strict=True)
        return np.array([(table.solve(moments, widths) * near, near) for moments, near in pairs])

    def predict(self, tables: Floats, rows: Flags | bool = True) -> Floats:
        """Return the fitted torque in N m for each of the joint's samples, from lookup tables.

        `tables` is a result of the `tables` method. The torque is zero for any sample that the mask
        `rows` leaves out.
        """
        values = np.zeros(self._inputs.shape[1])
        for way, (torque, _) in zip(self._ways, tables, strict=True):
            values[way & rows] = table.read_many(torque, *self._inputs.compress(way & rows, axis=1))
        return values


def fit_curves(samples: Samples, specs: Sequence[FitSpec | None]) -> Curves:
    """Fit every joint's friction formula and local regressions to the training samples.

    `specs` says which formula and local regressions each joint gets. A joint whose entry is None,
    or that has no usable rows, gets zero torque.
    """
    fitted = Curves.zero(len(specs))
    for joint, spec in enumerate(specs):
        if spec is None or np.isnan(samples.residual[:, joint]).all():
            continue
        data = JointData(samples, joint)
        fitted.formula[joint] = data.fit_formula(spec.terms)
        fitted.bounds[joint] = data.bounds + np.diff(data.bounds) * (-curves.REACH, curves.REACH)
        slowest, fastest = data.bounds[VELOCITY]
        fitted.bounds[joint, VELOCITY] = min(slowest, 0.0), max(fastest, 0.0)
        error = data.target - data.terms @ fitted.formula[joint]
        for place, stage in enumerate(spec.stages):
            second, lowest, span = data.second_input(stage.signal, stage.joint)
            local = LocalFit(data, second, error, np.isfinite(error))
            fitted.second_inputs[joint, place] = stage.signal, stage.joint, lowest, span
            fitted.tables[joint, place] = local.tables(stage)
            error = error - local.predict(fitted.tables[joint, place])
    return fitted
