"""Choose a smoother's setting, and the size of its error bars, from its held-out error."""

from collections.abc import Callable, Sequence

import numpy as np

from localfit_ros.arrays import Floats, Ints, sample_rows
from localfit_ros.learn.curve import TuningCurve as TuningCurve
from localfit_ros.learn.estimators.smoothers import Smoother
from localfit_ros.learn.splits import group_folds, standard_error

COVERAGE = 0.9  # The share of new values that an error bar should hold.
_MOST_WORK = 10_000_000  # Data that would take more operations is scored on a sample of its rows,
_FEWEST_SCORED = 500  # but never on fewer rows than this.


def tune(
    build: Callable[[Floats], Smoother],
    setting: str,
    values: Sequence[float],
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
