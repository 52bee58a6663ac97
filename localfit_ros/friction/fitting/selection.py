"""Choose each joint's inputs and bandwidths by their error on rows that were held out."""

from itertools import product

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints, stride
from localfit_ros.friction.control.constants import SMOOTHINGS
from localfit_ros.friction.curves import (
    ACCELERATION,
    FIRST_SENSOR,
    LOAD,
    NO_PARTNER,
    POSITION,
    SIGNALS,
    STAGES,
    VELOCITY,
)
from localfit_ros.friction.fitting.joint_fit import (
    COULOMB_VISCOUS,
    FORMULA,
    FRICTION_AND_INERTIA,
    WITH_GRAVITY,
    FitSpec,
    JointData,
    LocalFit,
    LocalFitSpec,
)
from localfit_ros.friction.fitting.samples import Samples, TrainingData
from localfit_ros.friction.model import FrictionModel
from localfit_ros.learn.splits import group_folds, time_blocks

BANDWIDTHS = (0.02, 0.04, 0.08, 0.16, 0.32)

_SCREENING_BANDWIDTHS = (0.04, 0.16)
# Noise in speed reaches acceleration and load. A narrower kernel learns the controller's answer.
_NARROWEST = {ACCELERATION: 0.08, LOAD: 0.08, NO_PARTNER: BANDWIDTHS[-1]}
_LEAST_GAIN = 0.01  # Any addition must take this share off the error, and win most folds.
_PARTNER_GAIN = 0.015  # A partner is the best of several, so it needs this much,
_POSITION_GAIN = 0.05  # this if it is position, which can memorise a path,
_LEAST_COUPLING = 0.3  # and this if it is another joint's speed, which can stand in for the run.
_OWN_SIGNALS = ACCELERATION, LOAD, *range(FIRST_SENSOR, len(SIGNALS))
_TIE_BREAK = 0.1  # Where torque cannot tell two smoothings apart, the truer acceleration wins.
_MOST_ROWS = 20_000
# The least range of an input over which friction could plausibly change.
_LEAST_SPAN = {VELOCITY: 0.1, ACCELERATION: 0.1, LOAD: 0.01, POSITION: 0.05, FIRST_SENSOR: 1.0}


def has_enough_runs(run: Ints) -> bool:
    """Whether whole runs can be held out of rows with these (n,) run numbers."""
    return len(np.unique(run)) >= 3


def hold_out_groups(run: Ints) -> Ints:
    """Whole runs where there are three or more, and otherwise blocks of time."""
    return run if has_enough_runs(run) else time_blocks(len(run), 5)


def choose_smoothing(identified: FrictionModel, training_data: TrainingData) -> Ints:
    """For each joint, which of SMOOTHINGS best trades lag for noise, by what the formula leaves."""
    count = len(identified.joints)
    errors = np.full((len(SMOOTHINGS), count), np.inf)
    training_data = training_data.rows(stride(len(training_data.effort), _MOST_ROWS))
    for choice in range(len(SMOOTHINGS)):
        rows = training_data.smoothed(identified, np.full(count, choice)).samples
        strays = ((rows.signals[:, ACCELERATION] - rows.acceleration) ** 2).sum(axis=0) + 1e-12
        for joint in np.flatnonzero(np.isfinite(rows.residual).any(axis=0)).tolist():
            data = JointData(rows, joint)
            left = data.target - data.terms @ data.fit_formula(
                WITH_GRAVITY, np.isfinite(data.target)
            )
            errors[choice, joint] = left @ left * strays[joint] ** _TIE_BREAK
    return np.asarray(errors.argmin(axis=0))


def choose_spec(samples: Samples, joint: int, *, has_urdf: bool) -> FitSpec:
    """The spec that leaves one joint the least error on held-out rows."""
    data = JointData(samples.rows(stride(len(samples.run), _MOST_ROWS)), joint)
    folds = group_folds(hold_out_groups(data.samples.run))
    richer = (FRICTION_AND_INERTIA,) if has_urdf else (FORMULA, WITH_GRAVITY)
    formulas = {
        terms: [data.target - data.terms @ data.fit_formula(terms, ~held) for held in folds]
        for terms in (COULOMB_VISCOUS, *richer)
    }
    terms = COULOMB_VISCOUS
    for more in richer:
        if _improves(formulas[more], formulas[terms], folds):
            terms = more
    left = formulas[terms]

    stages: list[LocalFitSpec] = []
    for partners, least_gain, most in (
        ([(NO_PARTNER, 0)], _LEAST_GAIN, 1),
        (_varying(data, _other_speeds(data)), _LEAST_COUPLING, STAGES - 1),
        (_varying(data, [(signal, joint) for signal in _OWN_SIGNALS]), _PARTNER_GAIN, STAGES - 1),
        (_varying(data, [(POSITION, joint)]), _POSITION_GAIN, 1),
    ):
        for _ in range(most):
            if not partners or sum(stage.signal != NO_PARTNER for stage in stages) == STAGES - 1:
                break
            stage, after = _best_stage(data, partners, left, folds)
            if not _improves(after, left, folds, least_gain):
                break
            stages.append(stage)
            left = after
            partners.remove(stage[:2])
    return FitSpec(terms, tuple(stages))


def _other_speeds(data: JointData) -> list[tuple[int, int]]:
    joints = range(data.samples.signals.shape[2])
    return [(VELOCITY, other) for other in joints if other != data.joint]


def _varying(data: JointData, offered: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Those of these signals that could join speed as a second input."""
    signals = data.samples.signals
    return [
        (signal, joint)
        for signal, joint in offered
        if np.isfinite(signals[:, signal, joint]).mean() > 0.9
        and data.partner(signal, joint)[2] >= _LEAST_SPAN[min(signal, FIRST_SENSOR)]
        and np.nanmax(data.partner(signal, joint)[0]) > 0
    ]


def _best_stage(
    data: JointData, partners: list[tuple[int, int]], left: list[Floats], folds: list[Flags]
) -> tuple[LocalFitSpec, list[Floats]]:
    """The best further stage, and what it leaves in each fold."""
    fits = {
        partner: [
            LocalFit(data, data.partner(*partner)[0], rest, ~held)
            for rest, held in zip(left, folds, strict=True)
        ]
        for partner in partners
    }

    def leftovers(stage: LocalFitSpec, only_held: bool) -> list[Floats]:
        return [
            rest - fit.predict(fit.tables(stage), held if only_held else None)
            for fit, rest, held in zip(fits[stage[:2]], left, folds, strict=True)
        ]

    def error(stage: LocalFitSpec) -> float:
        return float(_errors(leftovers(stage, only_held=True), folds).sum())

    screened = [
        LocalFitSpec(signal, joint, width, max(width, _NARROWEST.get(signal, 0)))
        for (signal, joint), width in product(partners, _SCREENING_BANDWIDTHS)
    ]
    signal, joint, *_ = min(screened, key=error)
    widths = product(BANDWIDTHS, [one for one in BANDWIDTHS if one >= _NARROWEST.get(signal, 0)])
    best = min((LocalFitSpec(signal, joint, *pair) for pair in widths), key=error)
    return best, leftovers(best, only_held=False)


def _improves(
    left: list[Floats], rival: list[Floats], folds: list[Flags], least_gain: float = _LEAST_GAIN
) -> bool:
    """Whether a more elaborate fit earns its place."""
    new, old = _errors(left, folds), _errors(rival, folds)
    return bool(new.sum() < (1 - least_gain) * old.sum() and (new < old).mean() > 0.5)


def _errors(left: list[Floats], folds: list[Flags]) -> Floats:
    """Each fold's sum of squared errors on the rows that it held out."""
    return np.array([(rest[held] ** 2).sum() for rest, held in zip(left, folds, strict=True)])
