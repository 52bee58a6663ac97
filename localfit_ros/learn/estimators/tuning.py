"""Choose a smoother's setting, and the size of its error bars, from its held-out error."""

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
    """An estimator's error at each of v values of one setting.

    The error is the Brier score for a classifier, and squared error over variance for a regressor.

    Attributes:
        setting: The name of the setting, such as "k" or "bandwidth".
        values: Shape (v,), in ascending order.
        held_out: Shape (v,), the error on rows that were held out.
        training: Shape (v,), the error on rows that were among their own neighbours.
        standard_error: Shape (v,), the standard error of `held_out`.
    """

    setting: str
    values: Floats
    held_out: Floats
    training: Floats
    standard_error: Floats

    @property
    def best(self) -> float:
        """The value with the least held-out error. The largest, which smooths most, wins a tie."""
        return float(self.values[self.held_out <= np.nanmin(self.held_out) * (1 + _ROUNDING)].max())

    @property
    def plateau(self) -> tuple[float, float]:
        """The smallest and largest values whose error is within a standard error of the least."""
        least = np.nanargmin(self.held_out)
        good = self.held_out <= self.held_out[least] + np.fmax(self.standard_error[least], 0)
        return float(self.values[good].min()), float(self.values[good].max())

    @property
    def flat(self) -> bool:
        """Whether values that are a factor of two apart do equally well."""
        low, high = self.plateau
        return high > low and high >= _FLAT_SPAN * low

    def describe(self) -> str:
        """Return a short text that says which value is best, and how much the choice matters."""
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
    """Measure a smoother's held-out error at each value of its setting.

    Args:
        build: Makes the smoother from training points.
        setting: The name of the setting.
        values: The values to try.
        points: The scaled inputs, shape (n, d).
        targets: Shape (n, c).
        variances: Shape (c,). Each output's squared error is divided by its entry.
        groups: Shape (n,). Whole groups are held out together. If None, each row is held out alone.

    Returns:
        The errors at every value, and for each output the multiple of the noise gain that covers
        90% of the held-out errors at the best value. That is infinite if there are too few rows.
    """
    whole = build(points)
    in_order = np.lexsort(np.column_stack([points, targets]).T)  # The same sample in any row order.
    scored = in_order[sample_rows(len(points), max(_FEWEST_SCORED, _MOST_WORK // whole.cost))]

    def errors_of(smoother: Smoother, known: Floats, rows: Ints, leave_out: bool = False) -> Floats:
        """Return each row's c errors and then its noise gain, shape (values, rows, c + 1)."""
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
