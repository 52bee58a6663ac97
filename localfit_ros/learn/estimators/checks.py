"""Check the arrays and the settings that users give to the estimators."""

from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import multiclass, validation

from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError

# One value, several to choose from, or "auto" to choose from values that suit the data.
Tunable: TypeAlias = float | Sequence[float] | Literal["auto"]

_LARGEST = 1e19  # This is beyond any measurement, and any time stamp in nanoseconds.

if hasattr(validation, "validate_data"):
    _validate, _OPTIONS = validation.validate_data, {"dtype": float, "ensure_all_finite": False}
else:  # scikit-learn before 1.6
    _validate, _OPTIONS = BaseEstimator._validate_data, {"dtype": float, "force_all_finite": False}


def check_inputs(estimator: BaseEstimator, X: ArrayLike, *, fitting: bool = False) -> Floats:
    """Validate an estimator's inputs `X`, and return them as finite floats of shape (m, d).

    Unless `fitting` is true, the estimator must be fitted already, and `X` must have the same
    columns as the training data. Invalid inputs raise InputError.
    """
    if not fitting:
        validation.check_is_fitted(estimator)
    try:
        return _check_finite(estimator, _validate(estimator, X, reset=fitting, **_OPTIONS))
    except ValueError as error:
        raise InputError(str(error)) from error


def check_examples(
    estimator: BaseEstimator, X: ArrayLike, y: ArrayLike, *, reset: bool = True
) -> tuple[Floats, NDArray[Any]]:
    """Validate an estimator's training data, and return `X` and `y` as arrays.

    The inputs have shape (n, d), and the targets have shape (n,) or (n, outputs). If `reset` is
    false, `X` must have the same columns as the data that `estimator` was fitted on before.
    """
    try:
        inputs, targets = _validate(estimator, X, y, reset=reset, multi_output=True, **_OPTIONS)
        dtype = None if is_classifier(estimator) else float
        targets = validation.check_array(targets, ensure_2d=False, dtype=dtype, input_name="y")
        if is_classifier(estimator):
            multiclass.check_classification_targets(targets)
    except ValueError as error:
        raise InputError(str(error)) from error
    return _check_finite(estimator, inputs), targets


def input_names(estimator: BaseEstimator) -> list[str]:
    """Return the column names if `estimator` was fitted on a DataFrame, or else x0, x1, etc."""
    unnamed = (f"x{column}" for column in range(estimator.n_features_in_))
    return list(getattr(estimator, "feature_names_in_", unnamed))


def check_values(name: str, setting: Tunable, automatic: Iterable[Any]) -> list[float]:
    """Return the values to try for the hyperparameter `name`, validated and in ascending order.

    `setting` is what the user gave: one positive number, a list of them, or "auto", which stands
    for the values in `automatic`.
    """
    values = np.ravel(np.array(setting, dtype=object)).tolist() or [setting]
    values = automatic if values == ["auto"] else values
    return sorted({check_positive(name, value, whole=name == "k") for value in values})


def check_positive(name: str, value: object, *, whole: bool = False) -> float:
    """Return the value of the hyperparameter `name` as a float, after validating it.

    Raises:
        InputError: `value` is not a positive, finite number, or `whole` is true and it is not an
            integer.
    """
    if isinstance(value, Real) and 0 < float(value) < np.inf and not (whole and float(value) % 1):
        return float(value)
    raise InputError(f"{name} must be a positive {'whole ' * whole}number, not {value!r}.")


def _check_finite(estimator: BaseEstimator, inputs: Floats) -> Floats:
    """Return `inputs`, or raise InputError for the first value that is NaN, infinite or huge."""
    for row, column in np.argwhere(~(np.abs(inputs) < _LARGEST))[:1]:
        raise InputError(
            f"{input_names(estimator)[column]} is {inputs[row, column]:g} in row {row}: "
            f"inputs cannot be NaN, infinite or beyond ±{_LARGEST:g}."
        )
    return inputs
