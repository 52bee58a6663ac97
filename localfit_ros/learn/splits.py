"""Split rows into folds that keep related rows together, so that held-out scores are honest."""

import numpy as np
from numpy.typing import ArrayLike

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.errors import InputError

FOLDS = 5


def time_blocks(count: int, blocks: int) -> Ints:
    """Cut a time series into contiguous blocks of nearly equal length, to pass as `groups`.

    Args:
        count: The number of rows.
        blocks: The number of blocks.

    Returns:
        The block number of each row, shape (count,).
    """
    if blocks < 1:
        raise InputError(f"blocks must be at least 1, not {blocks}.")
    return np.arange(count) * min(blocks, count) // max(count, 1)


def group_folds(groups: ArrayLike, folds: int = FOLDS) -> list[Flags]:
    """Deal the sorted groups out to the folds in turn, and return each fold's held-out rows.

    Args:
        groups: Shape (n,), the name or number of each row's group.
        folds: The number of folds. With fewer groups than this, each group is one fold.

    Returns:
        A mask of shape (n,) for each fold.
    """
    names, numbers = np.unique(np.asarray(groups), return_inverse=True)
    return [numbers % folds == fold for fold in range(min(folds, len(names)))]


def number_groups(groups: ArrayLike | None, count: int) -> Ints | None:
    """Check that `groups` names a group for each of `count` rows, and number the groups from 0.

    A single group cannot be held out from itself, so it is cut into time blocks. None gives None.
    """
    if groups is None:
        return None
    if np.shape(groups) != (count,):
        raise InputError(f"groups has shape {np.shape(groups)}: give one for each of {count} rows.")
    try:
        names, numbers = np.unique(np.asarray(groups), return_inverse=True)
    except TypeError as error:
        raise InputError("groups must be all numbers or all text, with none missing.") from error
    return numbers if len(names) > 1 else time_blocks(count, FOLDS)


def standard_error(losses: Floats, groups: Ints | None = None) -> float:
    """Return the standard error of the mean of (n,) losses, counting each group as one sample."""
    deviations = losses - losses.mean()
    if groups is not None:
        deviations = np.bincount(np.unique(groups, return_inverse=True)[1], deviations)
    count = len(deviations)
    return float(np.sqrt(np.sum(deviations**2) * count / max(count - 1, 1)) / len(losses))
