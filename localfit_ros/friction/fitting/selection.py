"""Choose each joint's inputs and bandwidths by their error on rows that were held out."""

from itertools import product

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints, stride
from localfit_ros.friction.curves import LOAD, NO_PARTNER, POSITION, STAGES, TEMPERATURE, VELOCITY
from localfit_ros.friction.fitting.joint_fit import (
    COULOMB_VISCOUS,
    FORMULA,
    WITH_GRAVITY,
    FitSpec,
    JointData,
    LocalFit,
    LocalFitSpec,
)
from localfit_ros.friction.fitting.samples import Samples
from localfit_ros.learn.splits import group_folds, time_blocks

BANDWIDTHS = (0.02, 0.04, 0.08, 0.16, 0.32)

_SCREENING_BANDWIDTHS = (0.04, 0.16)
_LEAST_GAIN = 0.01  # Any addition must take this share off the error, and win most folds.
_LEAST_USE = 0.1  # A correction must take this share off the error of having none.
_MOST_ROWS = 20_000
# The least range of an input over which friction could plausibly change.
_LEAST_SPAN = {VELOCITY: 0.1, LOAD: 0.01, POSITION: 0.05, TEMPERATURE: 1.0}


def hold_out_groups(run: Ints) -> Ints:
    """Whole runs where there are three or more, and otherwise blocks of time."""
    return run if len(np.unique(run)) >= 3 else time_blocks(len(run), 5)


def choose_spec(samples: Samples, joint: int) -> tuple[FitSpec, bool]:
    """The best spec for one joint, and whether it clearly beats no correction."""
    data = JointData(samples.rows(stride(len(samples.run), _MOST_ROWS)), joint)
    folds = group_folds(hold_out_groups(data.samples.run))
    formulas = {
        terms: [data.target - data.terms @ data.fit_formula(terms, ~held) for held in folds]
        for terms in (COULOMB_VISCOUS, FORMULA, WITH_GRAVITY)
    }
    terms = COULOMB_VISCOUS
    for more in (FORMULA, WITH_GRAVITY):
        if _improves(formulas[more], formulas[terms], folds):
            terms = more
    left = formulas[terms]

    stages: list[LocalFitSpec] = []
    partners = _partners(data)
    for step in range(STAGES):
        offered = partners if step else [(NO_PARTNER, 0)]
        if not offered:
            break
        stage, after = _best_stage(data, offered, left, folds)
        if _improves(after, left, folds):
            stages.append(stage)
            left = after
            partners = [partner for partner in partners if partner != stage[:2]]
        elif step:
            break
    useful = _errors(left, folds).sum() < (1 - _LEAST_USE) * (data.target**2).sum()
    return FitSpec(terms, tuple(stages)), bool(useful)


def _partners(data: JointData) -> list[tuple[int, int]]:
    """The signals that could join speed as a second input."""
    signals = data.samples.signals
    own = [(signal, data.joint) for signal in (LOAD, POSITION, TEMPERATURE)]
    coupled = [(VELOCITY, other) for other in range(signals.shape[2]) if other != data.joint]
    return [
        (signal, joint)
        for signal, joint in own + coupled
        if np.isfinite(signals[:, signal, joint]).mean() > 0.9
        and data.partner(signal, joint)[2] >= _LEAST_SPAN[signal]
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
        LocalFitSpec(*pair, width, width) for pair in partners for width in _SCREENING_BANDWIDTHS
    ]
    signal, joint, *_ = min(screened, key=error)
    widths = product(BANDWIDTHS, BANDWIDTHS[-1:] if signal == NO_PARTNER else BANDWIDTHS)
    best = min((LocalFitSpec(signal, joint, *pair) for pair in widths), key=error)
    return best, leftovers(best, only_held=False)


def _improves(left: list[Floats], rival: list[Floats], folds: list[Flags]) -> bool:
    """Whether a more elaborate fit earns its place."""
    new, old = _errors(left, folds), _errors(rival, folds)
    return bool(new.sum() < (1 - _LEAST_GAIN) * old.sum() and (new < old).mean() > 0.5)


def _errors(left: list[Floats], folds: list[Flags]) -> Floats:
    """Each fold's sum of squared errors on the rows that it held out."""
    return np.array([(rest[held] ** 2).sum() for rest, held in zip(left, folds, strict=True)])
