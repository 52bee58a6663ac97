"""Predict each row with a copy of a model that was fitted and tuned without that row."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError
from localfit_ros.learn.splits import group_folds, number_groups


def fit_with_groups(model: Any, X: Any, y: ArrayLike | None, groups: ArrayLike | None) -> Any:
    """Return a fitted copy of a scikit-learn estimator or pipeline.

    `groups`, which labels related rows, is passed on only if the `fit` method of the estimator, or
    of the pipeline's last step, accepts it.
    """
    last, prefix = model, ""
    while isinstance(last, Pipeline):
        name, last = last.steps[-1]
        prefix += f"{name}__"
    grouped = groups is not None and has_fit_parameter(last, "groups")
    return clone(model).fit(X, y, **({f"{prefix}groups": groups} if grouped else {}))


def held_out_predictions(
    model: Any, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None
) -> Floats:
    """Return cross-validated predictions, each from a copy of `model` that never saw that row.

    Args:
        model: A scikit-learn estimator. A copy is fitted and tuned for each fold.
        X: The inputs, shape (n, d).
        y: The targets or class labels, one row for each row of `X`.
        groups: A label for each row, such as the object or recording that it came from. Rows with
            the same label are held out together. By default rows are taken to be independent.

    Returns:
        For a regressor, predictions in the shape of `y`. For a classifier, probabilities of shape
        (n,) if there are two classes, and (n, classes) if there are more.
    """
    inputs, targets = np.asarray(X), np.asarray(y)
    if not 2 <= len(inputs) == len(targets):
        counts = f"X has {len(inputs)} rows and y has {len(targets)}"
        raise InputError(f"{counts}; they must be equally long, with 2 rows or more.")
    numbers = number_groups(groups, len(inputs))
    classify = is_classifier(model)
    predictions = np.empty(indicators(targets).shape if classify else targets.shape)
    # Shuffled, because every fifth row of a table with a pattern is not a fair sample of it.
    shuffled = np.random.default_rng(0).permutation(len(inputs))
    for fold in group_folds(shuffled if numbers is None else numbers):
        known = inputs[~fold], targets[~fold], None if numbers is None else numbers[~fold]
        if classify:
            # Many classifiers refuse a single class, which leaves only one possible answer.
            fitted = fit_with_groups(model if len(set(known[1])) > 1 else DummyClassifier(), *known)
            seen = fitted.classes_[:, None] == _scored_classes(targets)
            answers = fitted.predict_proba(inputs[fold]) @ seen
        else:
            answers = fit_with_groups(model, *known).predict(inputs[fold])
        predictions[fold] = answers.reshape(predictions[fold].shape)
    return predictions


def indicators(labels: NDArray[Any]) -> Floats:
    """One-hot encode class labels of shape (n,), for comparison with predicted probabilities.

    With two classes the result has shape (n,), and is 1 for True or for the class that sorts last.
    With more it has shape (n, classes), with the classes in sorted order.
    """
    if labels.ndim != 1:
        raise InputError(f"The labels have shape {labels.shape}: score one output at a time.")
    columns: Floats = (labels[:, None] == _scored_classes(labels)).astype(float)
    return columns if columns.shape[1] > 1 else columns[:, 0]


def _scored_classes(labels: NDArray[Any]) -> NDArray[Any]:
    """Return the classes in `labels` whose predicted probabilities are scored.

    With three or more classes, these are all of them. With two, one probability is enough, so only
    the class that sorts last is returned.
    """
    classes = np.unique(labels)
    if set(classes.tolist()) <= {0, 1}:  # For booleans it is True, even if no row is True.
        return np.array([1])
    return classes if len(classes) > 2 else classes[-1:]
