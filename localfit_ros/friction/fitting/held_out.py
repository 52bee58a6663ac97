"""Scores a friction model by cross-validation, and detects logs that repeat the same motion."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans, vq
from scipy.spatial import KDTree

from localfit_ros.arrays import Floats, Ints, root_mean_square, stride
from localfit_ros.friction.control.constants import SLOW_SPEED
from localfit_ros.friction.curves import POSITION, VELOCITY
from localfit_ros.friction.fitting import constants as tuned
from localfit_ros.friction.fitting.identification.identify import Identification
from localfit_ros.friction.fitting.joint_fit import COULOMB_VISCOUS, FitSpec, fit_curves
from localfit_ros.friction.fitting.samples import Samples
from localfit_ros.friction.model import METHODS, FrictionModel
from localfit_ros.learn.splits import FOLDS


class Errors(NamedTuple):
    """One joint's held-out RMS errors in N m, for the model and for each of its baselines."""

    pooled: dict[str, float]  # Over all folds. It is empty if the joint never moves.
    by_fold: list[dict[str, float]]  # In each fold that is at least half the mean size.
    whole_runs: bool  # Whether the folds are whole runs, and not blocks of time.


def cross_validate(
    model: FrictionModel,
    identification: Identification,
    samples: Samples,
    specs: Sequence[FitSpec | None],
) -> list[Errors]:
    """Return each joint's held-out RMS torque errors, for the friction model and its baselines.

    Each fold is scored with coefficients fitted on the other folds. The model's terms were chosen
    on all rows, so the errors are slightly optimistic.

    Args:
        model: The model fitted on all rows. Each fold's model is given its torque and rate limits.
        identification: The arm's masses, springs and motors, to be fitted again for each fold.
        samples: The rows to score, which are the ones that `identification` was given.
        specs: Each joint's formula and local regressions, or None if it gets no correction.
    """
    folds = np.full(samples.residual.shape, -1)  # Each joint's own rows are split evenly.
    for joint, known in enumerate(np.isfinite(samples.residual).T):
        for fold, held in enumerate(samples.rows(known).folds()):
            folds[np.flatnonzero(known)[held], joint] = fold
    kept = stride(len(folds), tuned.MAX_SELECTION_ROWS)
    plain, formulas = samples.rows(kept), [spec and FitSpec(spec.terms) for spec in specs]
    errors = np.array([plain.residual] * len(METHODS))  # The first of them is no correction.
    for fold in range(folds.max() + 1):
        held = folds[kept] == fold
        explained = plain.explained_by(identification.model(folds != fold))
        methods: tuple[tuple[FrictionModel, Samples, Sequence[FitSpec | None]], ...] = (
            (model.coulomb_viscous(), plain, [FitSpec(COULOMB_VISCOUS)] * len(specs)),
            (model, explained, formulas),
            (model, explained, specs),
        )
        for error, (limits, rows, own) in zip(errors[1:], methods, strict=True):
            curves = fit_curves(rows.without(held), own)
            fitted = replace(limits, curves=curves, curves_without_load=curves)
            error[held] -= rows.published(fitted)[held]
    scored = np.where(abs(plain.signals[:, VELOCITY]) > SLOW_SPEED, folds[kept], -1)
    return [
        _summarise(errors[:, own >= 0, joint], own[own >= 0], plain.rows(own >= 0).has_runs())
        for joint, own in enumerate(scored.T)
    ]


def _summarise(errors: Floats, folds: Ints, whole_runs: bool) -> Errors:
    """Reduce one joint's held-out torque errors to RMS values, overall and for each fold.

    A fold that is less than half the average size gets no value of its own.

    Args:
        errors: The errors in N m of the model and its baselines on n samples, with shape
            (len(METHODS), n).
        folds: The number of the cross-validation fold that held out each sample.
        whole_runs: Whether the folds are whole logs, instead of blocks of time.
    """

    def rms(own: Floats) -> dict[str, float]:
        return dict(zip(METHODS, map(root_mean_square, own), strict=True)) if own.size else {}

    numbers, sizes = np.unique(folds, return_counts=True)
    large = numbers[2 * len(sizes) * sizes >= len(folds)]
    return Errors(rms(errors), [rms(errors[:, folds == fold]) for fold in large], whole_runs)


def by_region(samples: Samples) -> Samples:
    """Return the samples relabelled so that cross-validation holds out regions of the arm's path.

    The samples are clustered on joint position and velocity, and each one's log number (`run`) is
    replaced by its cluster's number. A fold then holds out the same region from every repetition of
    a motion. Holding out one whole repetition instead would reward a model for memorising the path.
    """
    centres, _ = kmeans(samples.thinned(tuned.MAX_SELECTION_ROWS).states(), FOLDS, iter=1, seed=0)
    return replace(samples, run=vq(samples.states(), centres)[0])


def repeats(samples: Samples) -> bool:
    """Return whether the recorded motion repeats the same path.

    It does if most of the motion in the last cross-validation fold also occurs in the other folds.
    Held-out scores are then optimistic, because the model was trained on nearly the same motion.
    """
    samples = samples.thinned(tuned.MAX_SELECTION_ROWS)
    time = np.cumsum(np.maximum(np.diff(samples.time, prepend=np.inf), 0))
    around = time[:, None] + tuned.REPEAT_WINDOW * np.linspace(-0.5, 0.5, 7)
    windows = np.hstack([np.interp(around, time, one) for one in samples.signals[:, POSITION].T])
    last = samples.folds()[-1]
    asked = windows[last][stride(last.sum(), tuned.MAX_CHECK_ROWS)]
    distance = np.median(KDTree(windows[~last]).query(asked)[0])
    return bool(distance < tuned.REPEAT_TOLERANCE * np.sqrt(windows.var(axis=0).sum()))
