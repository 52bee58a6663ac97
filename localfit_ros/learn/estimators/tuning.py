"""Choose an estimator's hyperparameter, and the size of its error bars, from its held-out error."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from localfit_ros.arrays import Floats, Ints, sample_rows
from localfit_ros.learn.estimators.smoothers import Smoother
from localfit_ros.learn.splits import group_folds, standard_error

COVERAGE = 0.9  # The share of new values that an error bar should hold.
_MOST_WORK = 10_000_000  # Data that would take more operations is scored on a sample of its rows,
_FEWEST_SCORED = 500  # but never on fewer rows than this.
_FLAT_SPAN = 2.0  # A minimum is flat if values that differ by this factor do equally well.
_ROUNDING = 1e-9  # Errors that differ by less than this share are equal.


@dataclass(frozen=True, eq=False)
class TuningCurve:
    """An estimator's error at each of the v values that were tried for one hyperparameter.

    The error is the Brier score for a classifier. For a regressor, it is the squared error divided
    by the targets' variance.

    Attributes:
        setting: The name of the hyperparameter, such as "k" or "bandwidth".
        values: The values that were tried, shape (v,), in ascending order.
        held_out: Shape (v,), the error on rows that were held out.
        training: Shape (v,), the error on rows that were part of the training data.
        standard_error: Shape (v,), the standard error of `held_out`.
    """

    setting: str
    values: Floats
    held_out: Floats
    training: Floats
    standard_error: Floats

    @property
    def best(self) -> float:
        """The hyperparameter value with the lowest held-out error.

        If several values tie, the largest is chosen, because it gives the smoothest model.
        """
        return float(self.values[self.held_out <= np.nanmin(self.held_out) * (1 + _ROUNDING)].max())

    @property
    def plateau(self) -> tuple[float, float]:
        """The smallest and largest hyperparameter values that do about as well as the best one.

        A value qualifies if its held-out error is within one standard error of the lowest.
        """
        least = np.nanargmin(self.held_out)
        good = self.held_out <= self.held_out[least] + np.fmax(self.standard_error[least], 0)
        return float(self.values[good].min()), float(self.values[good].max())

    @property
    def flat(self) -> bool:
        """Whether the exact choice of the hyperparameter matters little.

        It is true if values a factor of two apart both have a held-out error within one standard
        error of the lowest.
        """
        low, high = self.plateau
        return high > low and high >= _FLAT_SPAN * low

    def describe(self) -> str:
        """Return a short text that gives the best hyperparameter value, and how much it matters."""
        chosen = f"{self.setting} = {self.best:.4g}"
        error = f"held-out error ({np.nanmin(self.held_out):.3g})"
        if len(self.values) == 1:
            return f"{chosen} was the only value tried for its {error}."
        flat = "flat: {:.4g} to {:.4g} do about as well".format(*self.plateau)
        verdict = flat if self.flat else "sharp, so the choice matters"
        return f"{chosen} has the least {error}. The minimum is {verdict}."


def tune(
    build: Callable[[Floats], Smoother],
    setting: str,
    values: list[float],
    points: Floats,
    targets: Floats,
    variances: Floats,
    groups: Ints | None,
) -> tuple[TuningCurve, Floats]:
    """Cross-validate a smoother at each value of its hyperparameter, and calibrate its error bars.

    Args:
        build: Takes training points, and returns the smoother that weights them for a query.
        setting: The name of the hyperparameter, such as "k" or "bandwidth".
        values: The values to try.
        points: The scaled training inputs, shape (n, d).
        targets: The training targets, shape (n, c).
        variances: Shape (c,). Each output's squared error is divided by its entry.
        groups: A group number for each row. Rows with the same number are held out together. If
            None, each row is held out alone.

    Returns:
        The errors at every value, and an error bar scale for each output, shape (c,). Multiplied by
        a query's `Weighting.noise_gain`, the scale gives an error bar that covers 90% of the
        held-out errors at the best value. The scale is infinite if there are too few rows.
    """
    whole = build(points)
    in_order = np.lexsort(np.column_stack([points, targets]).T)  # The same sample in any row order.
    scored = in_order[sample_rows(len(points), max(_FEWEST_SCORED, _MOST_WORK // whole.cost))]

    def errors_of(smoother: Smoother, known: Floats, rows: Ints, leave_out: bool = False) -> Floats:
        """Return the prediction errors of the training rows `rows` at each hyperparameter value.

        `known` holds the targets of the smoother's own points. With `leave_out`, no row is used in
        its own prediction. The result has shape (values, rows, c + 1). Its last axis holds the
        error of each of the c outputs, followed by the prediction's `Weighting.noise_gain`.
        """
        errors = np.empty((len(values), len(rows), targets.shape[1] + 1))
        for block in smoother.blocks(len(rows)):
            own = rows[block] if leave_out else None
            for at, weighting in enumerate(smoother.weigh(points[rows[block]], values, own)):
                errors[at, block, :-1] = weighting.average(known) - targets[rows[block]]
                errors[at, block, -1] = weighting.noise_gain()
        return errors

    training = errors_of(whole, targets, scored)
    if groups is None:
        held_out = errors_of(whole, targets, scored, leave_out=True)
    else:
        held_out = np.empty_like(training)
        for fold in group_folds(groups):
            asked = fold[scored]
            held_out[:, asked] = errors_of(build(points[~fold]), targets[~fold], scored[asked])
        groups = groups[scored]

    losses = np.mean(held_out[..., :-1] ** 2 / variances, axis=2)
    training_loss = np.mean(training[..., :-1] ** 2 / variances, axis=(1, 2))
    spreads = np.array([standard_error(one, groups) for one in losses])
    curve = TuningCurve(setting, np.array(values), losses.mean(axis=1), training_loss, spreads)
    best = held_out[values.index(curve.best)]
    scores = np.sort(np.abs(best[:, :-1]) / best[:, -1:], axis=0)
    rank = int(np.ceil(COVERAGE * (len(scores) + 1)))  # This is the conformal quantile.
    return curve, scores[rank - 1] if rank <= len(scores) else np.full_like(scores[0], np.inf)
