"""Scores on motion that fitting never saw, and whether that motion was really new."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from localfit_ros.arrays import root_mean_square, stride
from localfit_ros.friction.curves import POSITION, VELOCITY, Curves
from localfit_ros.friction.fitting.joint_fit import COULOMB_VISCOUS, FitSpec, fit_joint
from localfit_ros.friction.fitting.motion import MOVING
from localfit_ros.friction.fitting.samples import Samples
from localfit_ros.friction.fitting.selection import choose_spec, hold_out_groups
from localfit_ros.friction.model import RIVALS, FrictionModel

_WINDOW = np.linspace(-1.5, 1.5, 7)  # Seconds of motion that are compared.
_SAME = 0.04  # Two stretches are one motion within this share of the motion's spread.
_MOST_ROWS, _MOST_QUERIES = 20_000, 200


def held_out_rms(model: FrictionModel, samples: Samples, joint: int) -> dict[str, float]:
    """Choose and fit again without the joint's last group of rows, and score on that group.

    Each rival is scored as the node would publish it, under the limits of `model`.
    """
    rows = np.flatnonzero(np.isfinite(samples.residual[:, joint]))
    groups = hold_out_groups(samples.run[rows])
    last = groups == groups.max()
    train, test = samples.rows(rows[~last]), samples.rows(rows[last])
    scored = abs(test.signals[:, VELOCITY, joint]) > MOVING
    if not scored.any():
        return {}
    chosen, _ = choose_spec(train, joint)
    specs = None, FitSpec(COULOMB_VISCOUS), FitSpec(chosen.terms), chosen
    scores = {}
    for name, spec in zip(RIVALS, specs, strict=True):
        curves = fit_joint(Curves.zero(len(model.joints)), train, joint, spec)
        rival = replace(model, curves=curves, curves_without_load=curves)
        error = test.residual - test.published(rival)
        scores[name] = root_mean_square(error[scored, joint])
    return scores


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
