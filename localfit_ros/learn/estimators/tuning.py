"""Choosing a smoother's setting, and sizing its error bars, on held-out error alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from localfit_ros.arrays import Floats, Ints, sample_rows
from localfit_ros.learn.curve import TuningCurve
from localfit_ros.learn.estimators.smoothers import Smoother
from localfit_ros.learn.splits import group_folds, standard_error

COVERAGE = 0.9
_MOST_WORK = 10_000_000  # Large data is scored on a sample of its rows.
_FEWEST_SCORED = 500


@dataclass(frozen=True)
class HeldOutErrors:
    """The held-out and training errors of m scored rows at each of v values of a setting."""

    values: Sequence[float]
    held_out: Floats  # (v, m, outputs), in the targets' units.
    training: Floats  # (v, m, outputs), with each row among its own neighbours.
    noise_gains: Floats  # (v, m), of the held-out predictions.
    groups: Ints | None

    def curve(self, setting: str, variances: Floats) -> TuningCurve:
        """Mean squared errors, with each output's divided by its entry in `variances`."""
        held_out = np.mean(self.held_out**2 / variances, axis=2)
        return TuningCurve(
            setting,
            np.array(self.values, dtype=float),
            held_out.mean(axis=1),
            np.mean(self.training**2 / variances, axis=(1, 2)),
            np.array([standard_error(losses, self.groups) for losses in held_out]),
        )

    def error_bar(self, value: float) -> Floats:
        """For each output, the multiple of the noise gain that covers 90% of fresh errors."""
        at = self.values.index(value)
        scores = np.sort(np.abs(self.held_out[at]) / self.noise_gains[at, :, None], axis=0)
        rank = int(np.ceil(COVERAGE * (len(scores) + 1)))  # The conformal quantile.
        bar: Floats = scores[rank - 1] if rank <= len(scores) else np.full_like(scores[0], np.inf)
        return bar


def try_values(
    build: Callable[[Floats], Smoother],
    values: Sequence[float],
    points: Floats,
    targets: Floats,
    groups: Ints | None,
) -> HeldOutErrors:
    """Score the smoother that `build` makes from `points`, (n, d), on `targets`, (n, outputs).

    Each row is left out in turn, or with `groups` each fold of whole groups.
    """
    in_order = np.lexsort(np.column_stack([points, targets]).T)  # The same sample in any order.
    whole = build(points)
    scored = in_order[sample_rows(len(points), max(_FEWEST_SCORED, _MOST_WORK // whole.cost))]
    fitted, _ = _predict(whole, values, targets, points[scored])
    if groups is None:
        predicted, gains = _predict(whole, values, targets, points[scored], own=scored)
    else:
        predicted, gains = np.empty_like(fitted), np.empty(fitted.shape[:2])
        for fold in group_folds(groups):
            asked = fold[scored]
            predicted[:, asked], gains[:, asked] = _predict(
                build(points[~fold]), values, targets[~fold], points[scored[asked]]
            )
        groups = groups[scored]
    return HeldOutErrors(
        values, predicted - targets[scored], fitted - targets[scored], gains, groups
    )


def _predict(
    smoother: Smoother,
    values: Sequence[float],
    targets: Floats,
    queries: Floats,
    own: Ints | None = None,
) -> tuple[Floats, Floats]:
    """Predictions, (v, m, outputs), and their noise gains, (v, m)."""
    predictions = np.empty((len(values), len(queries), targets.shape[1]))
    gains = np.empty(predictions.shape[:2])
    for block in smoother.blocks(len(queries)):
        weightings = smoother.weigh(queries[block], values, None if own is None else own[block])
        for at, weighting in enumerate(weightings):
            predictions[at, block] = weighting.average(targets)
            gains[at, block] = weighting.noise_gain()
    return predictions, gains
