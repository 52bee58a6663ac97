"""Scores on motion that fitting never saw, and whether that motion was really new."""

from dataclasses import replace

import numpy as np
from scipy.cluster.vq import kmeans, vq
from scipy.spatial import KDTree

from localfit_ros.arrays import root_mean_square, stride
from localfit_ros.friction.curves import POSITION, VELOCITY, Curves
from localfit_ros.friction.fitting.identification.identify import identify
from localfit_ros.friction.fitting.joint_fit import COULOMB_VISCOUS, FitSpec, fit_joint
from localfit_ros.friction.fitting.motion import MOVING
from localfit_ros.friction.fitting.samples import Samples
from localfit_ros.friction.fitting.selection import choose_spec, hold_out_groups
from localfit_ros.friction.model import RIVALS, FrictionModel

_WINDOW = np.linspace(-1.5, 1.5, 7)  # Seconds of motion that are compared.
_SAME = 0.04  # Two stretches are one motion within this share of the motion's spread.
_REGIONS = 5
_MOST_ROWS, _MOST_QUERIES = 20_000, 200


class HeldOut:
    """The whole fit again, without the last group of rows in which each joint moves."""

    def __init__(self, unfitted: FrictionModel, samples: Samples) -> None:
        self._plain, self._last = samples, np.zeros(samples.residual.shape, dtype=bool)
        for joint, residual in enumerate(samples.residual.T):
            if len(rows := np.flatnonzero(np.isfinite(residual))):
                groups = hold_out_groups(samples.run[rows])
                self._last[rows, joint] = groups == groups.max()
        samples = by_region(samples) if unfitted.held_out_repeats else samples
        known = replace(samples, residual=np.where(self._last, np.nan, samples.residual))
        identified = identify(unfitted, known)
        self._explained = samples.explained_by(identified)

    def rms(self, model: FrictionModel, joint: int) -> dict[str, float]:
        """Each rival's error on that group, as a node with the limits of `model` would leave it."""
        last = self._last[:, joint]
        scored = abs(self._plain.signals[last, VELOCITY, joint]) > MOVING
        if not scored.any():
            return {}
        known = np.isfinite(self._plain.residual[:, joint]) & ~last
        chosen, _ = choose_spec(self._explained.rows(known), joint)
        rivals = (
            (self._plain, None),
            (self._plain, FitSpec(COULOMB_VISCOUS)),
            (self._explained, FitSpec(chosen.terms)),
            (self._explained, chosen),
        )
        scores = {}
        for name, (samples, spec) in zip(RIVALS, rivals, strict=True):
            curves = fit_joint(Curves.zero(len(model.joints)), samples.rows(known), joint, spec)
            rival, test = (
                replace(model, curves=curves, curves_without_load=curves),
                samples.rows(last),
            )
            scores[name] = root_mean_square((test.residual - test.published(rival))[scored, joint])
        return scores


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
