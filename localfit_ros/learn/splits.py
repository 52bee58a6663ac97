"""Split rows into folds that keep related rows together, so that held-out scores are honest."""

import numpy as np
from numpy.typing import ArrayLike

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.errors import InputError

FOLDS = 5


def time_blocks(count: int, blocks: int) -> Ints:
    """Cut a time series into contiguous blocks of nearly equal length, for cross-validation.

    Pass the result as an estimator's `groups`, so that each block is held out as a whole.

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
    """Split rows into cross-validation folds, keeping all the rows of a group in the same fold.

    The groups are sorted, and assigned to the folds in round-robin order.

    Args:
        groups: Shape (n,), the name or number of each row's group.
        folds: The number of folds. With fewer groups than this, each group is one fold.

    Returns:
        For each fold, a mask of shape (n,) that is True for the rows that the fold holds out.
    """
    names, numbers = np.unique(np.asarray(groups), return_inverse=True)
    return [numbers % folds == fold for fold in range(min(folds, len(names)))]


def number_groups(groups: ArrayLike | None, count: int) -> Ints | None:
    """Convert the group labels of `count` rows to integers from 0, for cross-validation.

    Rows with the same label are held out together. If all rows have the same label, holding that
    group out would leave no training data, so the rows are divided into consecutive blocks instead.
    The result is None if `groups` is None.

    Raises:
        InputError: `groups` does not have shape (count,), or its labels cannot be sorted.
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
    """Return the standard error of the mean of `losses`, which has one value for each of n rows.

    `groups` may give each row a label, such as the recording that it came from. Rows with the same
    label are correlated, so together they count as one independent sample.
    """
    deviations = losses - losses.mean()
    if groups is not None:
        deviations = np.bincount(np.unique(groups, return_inverse=True)[1], deviations)
    count = len(deviations)
    return float(np.sqrt(np.sum(deviations**2) * count / max(count - 1, 1)) / len(losses))
