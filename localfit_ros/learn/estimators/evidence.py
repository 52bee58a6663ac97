"""What stands behind each prediction."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.learn.estimators.smoothers import Weighting

_NEGLIGIBLE = 0.005  # A Gaussian gives every point some weight, so "all" means all but this.


@dataclass(frozen=True)
class Evidence:
    """Predictions for m queries, and the grounds for each."""

    prediction: NDArray[Any]  # What `predict` returns.
    # (m,): False beyond the data, and for a tied vote. The prediction is then only a guess.
    answered: Flags
    # (m,): to the nearest training row, in standard deviations if inputs are standardised.
    distance: Floats
    limit: float  # The greatest distance at which a query is answered.
    neighbours: list[Ints]  # For each query, the training rows that count, heaviest first.
    weights: list[Floats]  # For each query, those rows' shares of the whole weight.
    # (m,): (Σw)² / Σw², the number of equal observations that the weights are worth.
    effective_count: Floats
    # (m,): whether the neighbours all lie to one side, so that the answer extrapolates.
    one_sided: Flags
    # For regression: prediction ± error_bar holds 90% of fresh values at answered queries.
    error_bar: Floats | None = None


def heaviest(weighting: Weighting, most: int) -> list[tuple[Ints, Floats]]:
    """For each query, the rows and weights of up to `most` neighbours, heaviest first."""
    order = np.argsort(-weighting.weights, axis=1, kind="stable")[:, :most]
    weights = np.take_along_axis(weighting.weights, order, axis=1)
    rows = order if weighting.rows is None else np.take_along_axis(weighting.rows, order, axis=1)
    return [
        (row[weight > 0], weight[weight > 0]) for row, weight in zip(rows, weights, strict=True)
    ]


def effective_count(weights: Floats) -> Floats:
    """(Σw)² / Σw² for each row of `weights`, (m, w)."""
    count: Floats = weights.sum(axis=1) ** 2 / np.sum(weights**2, axis=1)
    return count


def one_sided(weighting: Weighting, points: Floats, queries: Floats) -> Flags:
    """Whether, facing its neighbours' centre, each query has none of them behind it."""
    offsets = (points if weighting.rows is None else points[weighting.rows]) - queries[:, None, :]
    facing = np.einsum("qw,qwd->qd", weighting.weights, offsets)
    behind = np.einsum("qwd,qd->qw", offsets, facing) < 0
    weight_behind = np.sum(weighting.weights * behind, axis=1)
    lopsided: Flags = (weight_behind < _NEGLIGIBLE) & np.any(facing != 0, axis=1)
    return lopsided
