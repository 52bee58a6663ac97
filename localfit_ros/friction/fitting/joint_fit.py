"""Fits one joint's friction: a formula by least squares, then local fits of what it leaves."""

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
    """The second input and the kernel of one local fit. Its first input is the joint's speed."""

    signal: int  # The second input's index in `curves.SIGNALS`, or SPEED_ONLY for speed alone.
    joint: int  # The joint whose signal that is.
    speed_bandwidth: float  # As a share of the range of speeds.
    second_bandwidth: float  # As a share of the second input's range.


class FitSpec(NamedTuple):
    """What to fit to one joint: a formula, known by its number of terms, and then local fits."""

    terms: int
    stages: tuple[LocalFitSpec, ...] = ()


class JointData:
    """The n rows in which one joint moves, ready for its formula and its local fits."""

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
        """Fit the formula of `count` terms to these rows. Its other coefficients are zero."""
        coefficients, places = np.zeros(len(curves.TERMS)), _TERMS[count]
        coefficients[places] = least_squares(self.terms[rows][:, places], self.target[rows])
        return coefficients

    def second_input(self, signal: int, joint: int) -> tuple[Floats, float, float]:
        """Return a joint's (n,) signal scaled from 0 to 1, with its lowest value and its span."""
        if signal == SPEED_ONLY:
            return np.full(len(self.target), 0.5), 0.0, 1.0
        values = self.samples.signals[:, signal, joint]
        lowest = float(np.nanmin(values))
        span = float(np.nanmax(values)) - lowest or 1.0
        return (values - lowest) / span, lowest, span


class LocalFit:
    """Locally weighted regression on speed and a second input, separately in each direction."""

    def __init__(self, data: JointData, second: Floats, target: Floats, rows: Flags) -> None:
        """Prepare to learn the (n,) `target` from the flagged `rows`, at any bandwidth."""
        self._inputs, self._ways = np.array([data.speed, second]), [~data.forwards, data.forwards]
        points = np.vstack([self._inputs, target])
        self._moments = [table.bin_moments(*points.compress(rows & w, axis=1)) for w in self._ways]
        self._nearness = [table.nearness(moments) for moments in self._moments]

    def tables(self, stage: LocalFitSpec) -> Floats:
        """Return (2, 2, SIZE, SIZE) tables: each direction's torque, and its nearness to data."""
        widths = stage.speed_bandwidth, stage.second_bandwidth
        pairs = zip(self._moments, self._nearness, strict=True)
        return np.array([(table.solve(moments, widths) * near, near) for moments, near in pairs])

    def predict(self, tables: Floats, rows: Flags | bool = True) -> Floats:
        """Return the (n,) torque that `tables` give in the flagged `rows`, and zero in the rest."""
        values = np.zeros(self._inputs.shape[1])
        for way, (torque, _) in zip(self._ways, tables, strict=True):
            values[way & rows] = table.read_many(torque, *self._inputs.compress(way & rows, axis=1))
        return values


def fit_curves(samples: Samples, specs: Sequence[FitSpec | None]) -> Curves:
    """Fit each joint as its spec says. A joint with no spec, or no rows, gets no correction."""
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
