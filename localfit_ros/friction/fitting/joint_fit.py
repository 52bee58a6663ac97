"""One joint's model: least squares for the formula, then local fits of what it leaves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats, least_squares
from localfit_ros.friction.curves import (
    COULOMB,
    COULOMB_BY_LOAD,
    INERTIA,
    LOAD,
    NO_PARTNER,
    OFFSET,
    POSITION,
    REACH,
    TERMS,
    VELOCITY,
    VISCOUS,
    Curves,
    terms,
)
from localfit_ros.friction.fitting.samples import Samples
from localfit_ros.learn import table

# The formulas, each known by its number of terms. With a URDF, identification has every term that
# depends on pose alone, so a joint's own formula needs only friction and inertia.
COULOMB_VISCOUS, FRICTION_AND_INERTIA, FORMULA, WITH_GRAVITY = 3, 5, 6, 8
_PLACES = {count: list(range(count)) for count in (COULOMB_VISCOUS, FORMULA, WITH_GRAVITY)}
_PLACES[FRICTION_AND_INERTIA] = [OFFSET, COULOMB, VISCOUS, COULOMB_BY_LOAD, INERTIA]


class LocalFitSpec(NamedTuple):
    """The inputs and kernel of one local fit. Bandwidths are shares of each input's range."""

    signal: int
    joint: int
    speed_bandwidth: float
    partner_bandwidth: float


@dataclass(frozen=True)
class FitSpec:
    """What to fit: how many of the formula's terms, and which local fits after it."""

    terms: int = FORMULA
    stages: tuple[LocalFitSpec, ...] = ()


class JointData:
    """The rows in which one joint moves."""

    def __init__(self, samples: Samples, joint: int) -> None:
        rows = np.flatnonzero(np.isfinite(samples.residual[:, joint]))
        self.joint = joint
        self.samples = samples.rows(rows)
        self.target = self.samples.residual[:, joint] - self.samples.explained[:, joint]
        inputs = self.samples.signals[:, : POSITION + 1, joint].copy()
        known = np.isfinite(inputs[:, LOAD])
        inputs[~known, LOAD] = inputs[known, LOAD].mean() if known.any() else 0.0
        self.bounds = np.column_stack([inputs.min(axis=0), inputs.max(axis=0)])

        velocity = inputs[:, VELOCITY]
        self.forwards = velocity > 0
        self.speed = np.sqrt(velocity / self.bounds[VELOCITY, self.forwards.astype(int)])
        self.terms = np.column_stack(terms(*np.ascontiguousarray(inputs.T)))

    def fit_formula(self, count: int, rows: Flags) -> Floats:
        """The coefficients of the formula of `count` terms, from these rows. The rest are zero."""
        coefficients, places = np.zeros(len(TERMS)), _PLACES[count]
        coefficients[places] = least_squares(self.terms[rows][:, places], self.target[rows])
        return coefficients

    def partner(self, signal: int, joint: int) -> tuple[Floats, float, float]:
        """A second input scaled to the unit range, with its lowest value and span."""
        if signal == NO_PARTNER:
            return np.full(len(self.target), 0.5), 0.0, 1.0
        values = self.samples.signals[:, signal, joint]
        lowest = float(np.nanmin(values))
        span = float(np.nanmax(values)) - lowest or 1.0
        return (values - lowest) / span, lowest, span


class LocalFit:
    """A local fit in speed and one partner, each direction apart, at any bandwidth."""

    def __init__(self, data: JointData, second: Floats, left: Floats, rows: Flags) -> None:
        """Learn `left`, the torque that is still unexplained, from `rows`."""
        self._data, self._second = data, second
        self._directions = [~data.forwards, data.forwards]
        self._moments = [
            table.bin_moments(data.speed[rows & way], second[rows & way], left[rows & way])
            for way in self._directions
        ]
        self._nearness = [table.nearness(moments) for moments in self._moments]

    def tables(self, stage: LocalFitSpec) -> Floats:
        """(2, 2, SIZE, SIZE): for each direction, the faded torque and the nearness."""
        widths = stage.speed_bandwidth, stage.partner_bandwidth
        pairs = zip(self._moments, self._nearness, strict=True)
        return np.array([(table.solve(moments, widths) * near, near) for moments, near in pairs])

    def predict(self, tables: Floats, rows: Flags | None = None) -> Floats:
        """The fit at `rows`, or at all rows. Other rows get zero."""
        values = np.zeros(len(self._second))
        for way, (torque, _) in zip(self._directions, tables, strict=True):
            chosen = way if rows is None else way & rows
            values[chosen] = table.read_many(torque, self._data.speed[chosen], self._second[chosen])
        return values


def fit_curves(samples: Samples, specs: Sequence[FitSpec | None]) -> Curves:
    """Fit each joint to its spec. A joint with None is left uncorrected."""
    curves = Curves.zero(len(specs))
    for joint, spec in enumerate(specs):
        curves = fit_joint(curves, samples, joint, spec)
    return curves


def fit_joint(others: Curves, samples: Samples, joint: int, spec: FitSpec | None) -> Curves:
    """`others`, with one more joint fitted."""
    if spec is None or not np.isfinite(samples.residual[:, joint]).any():
        return others
    curves, data = Curves._make(map(np.copy, others)), JointData(samples, joint)
    everything = np.ones(len(data.target), dtype=bool)
    curves.formula[joint] = data.fit_formula(spec.terms, everything)
    curves.bounds[joint] = data.bounds + np.diff(data.bounds) * (-REACH, REACH)
    slowest, fastest = data.bounds[VELOCITY]
    curves.bounds[joint, VELOCITY] = min(slowest, 0.0), max(fastest, 0.0)
    left = data.target - data.terms @ curves.formula[joint]
    for place, stage in enumerate(spec.stages):
        second, lowest, span = data.partner(stage.signal, stage.joint)
        local = LocalFit(data, second, left, everything)
        curves.partners[joint, place] = stage.signal, stage.joint, lowest, span
        curves.tables[joint, place] = local.tables(stage)
        left = left - local.predict(curves.tables[joint, place])
    return curves
