"""Held-out splits that keep related rows together, so that a local model cannot peek."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.errors import InputError

FOLDS = 5


def time_blocks(count: int, blocks: int) -> Ints:
    """A group number for each of `count` rows, in contiguous blocks of near-equal length."""
    if blocks < 1:
        raise InputError(f"blocks must be at least 1, not {blocks}.")
    return np.arange(count) * min(blocks, count) // max(count, 1)


def group_folds(groups: ArrayLike, folds: int = FOLDS) -> list[Flags]:
    """The held-out mask, of shape (n,), of each fold. Sorted group i goes to fold i mod `folds`.

    With fewer groups than `folds` there is one fold for each group.
    """
    if folds < 1:
        raise InputError(f"folds must be at least 1, not {folds}.")
    names, numbers = np.unique(np.asarray(groups), return_inverse=True)
    return [numbers % folds == fold for fold in range(min(folds, len(names)))]


def number_groups(groups: ArrayLike | None, count: int) -> Ints | None:
    """Check a user's `groups` for `count` rows and number them from 0. None stays None.

    A single group cannot be held out from itself, so it is cut into time blocks.
    """
    if groups is None:
        return None
    labels: NDArray[Any] = np.asarray(groups)
    if labels.shape != (count,):
        raise InputError(f"groups has shape {labels.shape}: give one for each of {count} rows.")
    try:
        names, numbers = np.unique(labels, return_inverse=True)
    except TypeError as error:
        raise InputError("groups must be all numbers or all text, with none missing.") from error
    return numbers if len(names) > 1 else time_blocks(count, FOLDS)


def standard_error(losses: Floats, groups: Ints | None = None) -> float:
    """The standard error of the mean of `losses`, (n,). A group counts as one observation."""
    deviations = losses - losses.mean()
    if groups is not None:
        deviations = np.bincount(np.unique(groups, return_inverse=True)[1], deviations)
    count = len(deviations)
    return float(np.sqrt(np.sum(deviations**2) * count / max(count - 1, 1)) / len(losses))
