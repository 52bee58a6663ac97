"""Scores on motion that fitting never saw, and whether that motion was really new."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans, vq
from scipy.spatial import KDTree

from localfit_ros.arrays import Floats, root_mean_square, stride
from localfit_ros.friction.curves import POSITION, VELOCITY, Curves
from localfit_ros.friction.fitting.identification.identify import Identification
from localfit_ros.friction.fitting.joint_fit import COULOMB_VISCOUS, FitSpec, fit_joint
from localfit_ros.friction.fitting.motion import MOVING
from localfit_ros.friction.fitting.samples import Samples
from localfit_ros.friction.fitting.selection import has_enough_runs, hold_out_groups
from localfit_ros.friction.model import RIVALS, FrictionModel
from localfit_ros.learn.splits import group_folds

_WINDOW = np.linspace(-1.5, 1.5, 7)  # Seconds of motion that are compared.
_SAME = 0.04  # Two stretches are one motion within this share of the motion's spread.
_REGIONS = 5
_MOST_ROWS, _MOST_QUERIES = 20_000, 200


class Errors(NamedTuple):
    """One joint's RMS error for each of RIVALS, in N m."""

    pooled: dict[str, float]  # Over all folds. It is empty if the joint never moves.
    by_fold: list[dict[str, float]]  # In each fold that is at least half the mean size.
    whole_runs: bool  # Whether the folds are runs, and not blocks of time.


class CrossValidation:
    """Scores each fold of a joint's rows with coefficients that were fitted on the other folds.

    Which terms there are is chosen once, on all rows.
    """

    def __init__(self, identification: Identification, samples: Samples) -> None:
        folds = np.full(samples.residual.shape, -1)
        for joint, residual in enumerate(samples.residual.T):
            rows = np.flatnonzero(np.isfinite(residual))
            for fold, held in enumerate(group_folds(hold_out_groups(samples.run[rows]))):
                folds[rows[held], joint] = fold
        kept = stride(len(folds), _MOST_ROWS)
        self._plain, self._folds = samples.rows(kept), folds[kept]
        self._explained = [
            self._plain.explained_by(identification.model(folds != fold))
            for fold in range(folds.max() + 1)
        ]

    def errors(self, model: FrictionModel, joint: int, spec: FitSpec | None) -> Errors:
        """What a node with the limits of `model` would leave on this joint.

        Args:
            model: The model so far. Only its limits are used.
            joint: The joint's number.
            spec: What to fit to the joint, or None if it gets no correction.
        """
        folds, found, baseline = self._folds[:, joint], [], model.coulomb_viscous()
        moving = abs(self._plain.signals[:, VELOCITY, joint]) > MOVING
        for fold in np.unique(folds[moving & (folds >= 0)]):
            held, explained = folds == fold, self._explained[fold] if spec else self._plain
            rivals = (
                (model, self._plain, None),
                (baseline, self._plain, FitSpec(COULOMB_VISCOUS)),
                (model, explained, spec and FitSpec(spec.terms)),
                (model, explained, spec),
            )
            left = []
            for limits, samples, own in rivals:
                curves = fit_joint(Curves.zero(len(model.joints)), samples.rows(~held), joint, own)
                rival = replace(limits, curves=curves, curves_without_load=curves)
                test = samples.rows(held)
                left.append((test.residual - test.published(rival))[moving[held], joint])
            found.append(np.array(left))
        if not found:
            return Errors({}, [], False)
        pooled = np.hstack(found)
        fair = [left for left in found if 2 * len(found) * left.size >= pooled.size]
        whole_runs = has_enough_runs(self._plain.run[folds >= 0])
        return Errors(_rms(pooled), list(map(_rms, fair)), whole_runs)


def _rms(left: Floats) -> dict[str, float]:
    return dict(zip(RIVALS, map(root_mean_square, left), strict=True))


def by_region(samples: Samples) -> Samples:
    """The same rows, as runs that each cover one part of the path, in every lap.

    Holding out a lap of a motion that repeats would reward a fit for memorising it.
    """
    states = samples.states()
    centres, _ = kmeans(states[stride(len(states), _MOST_ROWS)], _REGIONS, iter=1, seed=0)
    return replace(samples, run=vq(states, centres)[0])


def repeats(samples: Samples) -> bool:
    """Whether most of the held-out motion retraces the rest."""
    samples = samples.rows(stride(len(samples.run), _MOST_ROWS))
    position = samples.signals[:, POSITION]
    time = np.cumsum(np.maximum(np.diff(samples.time, prepend=np.inf), 0))
    windows = np.hstack([np.interp(time[:, None] + _WINDOW, time, one) for one in position.T])
    groups = hold_out_groups(samples.run)
    last = groups == groups.max()
    asked = windows[last][stride(last.sum(), _MOST_QUERIES)]
    distance, _ = KDTree(windows[~last]).query(asked)
    return bool(np.median(distance) < _SAME * np.sqrt(windows.var(axis=0).sum()))
