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
    """Return a fitted copy of `model`, passing `groups` if its final step takes them."""
    last, prefix = model, ""
    while isinstance(last, Pipeline):
        name, last = last.steps[-1]
        prefix += f"{name}__"
    grouped = groups is not None and has_fit_parameter(last, "groups")
    return clone(model).fit(X, y, **({f"{prefix}groups": groups} if grouped else {}))


def held_out_predictions(
    model: Any, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None
) -> Floats:
    """Predict each row of `X`, (n, d), with a copy of `model` fitted and tuned on other folds.

    The result has the shape of `y`. A classifier gives probabilities, shaped as by `indicators`.
    Without `groups` the rows are taken to be independent.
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
    """Convert labels of shape (n,) to the probabilities that a perfect classifier would give.

    Two classes give shape (n,), for True or the later class. More give (n, classes), sorted.
    """
    if labels.ndim != 1:
        raise InputError(f"The labels have shape {labels.shape}: score one output at a time.")
    columns: Floats = (labels[:, None] == _scored_classes(labels)).astype(float)
    return columns if columns.shape[1] > 1 else columns[:, 0]


def _scored_classes(labels: NDArray[Any]) -> NDArray[Any]:
    """Return the classes that get a probability: all of them, or only the later one of two."""
    classes = np.unique(labels)
    if set(classes.tolist()) <= {0, 1}:  # For booleans it is True, even if no row is True.
        return np.array([1])
    return classes if len(classes) > 2 else classes[-1:]
