"""The estimators' boundary: arrays and settings are checked here, once."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import validation

from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError

# One value, several to choose from, or "auto" to choose from values that suit the data.
Tunable: TypeAlias = float | Sequence[float] | Literal["auto"]

_LARGEST = 1e19  # Beyond any measurement, and any time stamp in nanoseconds.

if hasattr(validation, "validate_data"):
    _validate, _FINITE = validation.validate_data, "ensure_all_finite"
else:  # scikit-learn before 1.6
    _validate, _FINITE = BaseEstimator._validate_data, "force_all_finite"


@contextmanager
def as_input_error() -> Iterator[None]:
    """Raise scikit-learn's complaints about an input as this package's own error."""
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from error


def check_inputs(estimator: BaseEstimator, X: ArrayLike, *, fitting: bool = False) -> Floats:
    """`X` as finite floats of shape (m, d), with the columns that `estimator` was fitted on."""
    if not fitting:
        validation.check_is_fitted(estimator)
    with as_input_error():
        inputs = _validate(estimator, X, reset=fitting, dtype=np.float64, **{_FINITE: False})
    return _usable(estimator, inputs)


def check_examples(
    estimator: BaseEstimator, X: ArrayLike, y: ArrayLike, *, dtype: type | None, reset: bool = True
) -> tuple[Floats, NDArray[Any]]:
    """Training inputs, (n, d), and their targets, (n,) or (n, outputs).

    Unless `reset`, the columns must be those that `estimator` has been given before.
    """
    with as_input_error():
        inputs, targets = _validate(
            estimator, X, y, reset=reset, dtype=np.float64, multi_output=True, **{_FINITE: False}
        )
        targets = validation.check_array(targets, ensure_2d=False, dtype=dtype, input_name="y")
    return _usable(estimator, inputs), targets


def input_names(estimator: BaseEstimator) -> list[str]:
    """The columns' names if `estimator` was fitted on a table, else x0, x1 and so on."""
    unnamed = (f"x{column}" for column in range(estimator.n_features_in_))
    return list(getattr(estimator, "feature_names_in_", unnamed))


def check_values(name: str, setting: Tunable, *, whole: bool = False) -> list[float]:
    """The positive numbers that `setting` gives, in ascending order."""
    values = np.ravel(np.array(setting, dtype=object)).tolist()
    if not values or not all(is_positive(value, whole=whole) for value in values):
        kind = "whole number" if whole else "number"
        raise InputError(f'{name} must be "auto", a positive {kind} or a list, not {setting!r}.')
    return sorted({float(value) for value in values})


def is_positive(value: object, *, whole: bool = False) -> bool:
    """Whether `value` is a finite number above zero and, if asked, a whole one."""
    if not isinstance(value, Real):
        return False
    return 0 < float(value) < np.inf and (not whole or float(value).is_integer())


def _usable(estimator: BaseEstimator, inputs: Floats) -> Floats:
    bad = np.argwhere(~(np.abs(inputs) < _LARGEST))
    if len(bad):
        row, column = bad[0]
        raise InputError(
            f"{input_names(estimator)[column]} is {inputs[row, column]:g} in row {row}: "
            f"inputs cannot be NaN, infinite or beyond ±{_LARGEST:g}."
        )
    return inputs
