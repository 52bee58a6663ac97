"""Compare a local model's held-out error with simple baselines, and warn if it is no better."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from localfit_ros.arrays import Floats, Ints, sample_rows
from localfit_ros.errors import InputError
from localfit_ros.learn.estimators.cross_validation import held_out_predictions, indicators
from localfit_ros.learn.neighbours.scaling import Scaling, variances
from localfit_ros.learn.splits import FOLDS, number_groups, standard_error

_SMALL_TREE = {"max_leaf_nodes": 8, "min_samples_leaf": 5, "random_state": 0}
_WORTHWHILE_GAIN = 0.05  # A model must cut a baseline's error by this share to count as better.
_MEANINGLESS_RATIO = 0.5  # Above this `distance_ratio`, the nearest rows are not really near.
_FEWEST_ROWS = 30
_FEWEST_EACH = 10  # The fewest rows for each input, and for each class.

# For each baseline, from the simplest: its name, and what it means if it does as well as the model.
_BASELINES = {
    "constant": ("Always giving the {constant}", "these inputs say little about new cases"),
    "line": ("A {line}", "a local model adds little here"),
    "tree": ("A small tree", "this hints at a step, which a local model blurs"),
}
_REGRESSION_WORDS = {"constant": "mean", "line": "straight line"}
_CLASSIFICATION_WORDS = {"constant": "base rate", "line": "logistic regression"}


@dataclass(frozen=True)
class Finding:
    """A warning that a local model, such as k-nearest neighbours, may not suit a data set.

    Attributes:
        kind: "constant", "line" or "tree" if that baseline does as well, "dimensions" if there are
            too many inputs, or "data" if there are too few rows.
        text: A sentence that explains it to a user.
    """

    kind: str
    text: str


@dataclass(frozen=True)
class Diagnosis:
    """The result of cross-validating a model and comparing it with simple baselines.

    Attributes:
        predictions: The held-out predictions, shaped like `y`. A classifier's are probabilities.
        errors: The error of "model" and of each baseline. It is the Brier score for a classifier,
            and squared error over variance for a regressor.
        findings: The reasons to doubt the model, if there are any.
    """

    predictions: Floats
    errors: dict[str, float]
    findings: list[Finding]


def diagnose(model: Any, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Diagnosis:
    """Cross-validate a model and three simple baselines on the same folds, and compare them.

    Args:
        model: A scikit-learn classifier or regressor. A copy is fitted and tuned in each fold.
        X: The inputs, shape (n, d).
        y: The targets, shape (n,). A regressor may also have shape (n, outputs).
        groups: A label for each row, such as the object or recording that it came from. Rows with
            the same label are held out together. By default rows are taken to be independent.
    """
    classify = is_classifier(model)
    predictions = held_out_predictions(model, X, y, groups)
    baselines = baseline_predictions(X, y, groups, classify=classify)
    everything = {"model": predictions} | baselines
    errors = {name: float(_losses(y, one, classify).mean()) for name, one in everything.items()}
    found = findings(X, y, predictions, baselines, groups, classify=classify)
    return Diagnosis(predictions, errors, found)


def baseline_predictions(
    X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None, *, classify: bool
) -> dict[str, Floats]:
    """Return the cross-validated predictions of three simple baseline models, by name.

    "constant" predicts the mean target or the class frequencies, "line" is linear or logistic
    regression, and "tree" is a decision tree with up to eight leaves.

    Args:
        X: The inputs, shape (n, d).
        y: The targets, shape (n,) or (n, outputs). Each baseline predicts every row.
        groups: A label for each row, such as the object or recording that it came from. Rows with
            the same label are held out together.
        classify: Whether `y` holds class labels. The predictions are then probabilities.
    """
    line = LogisticRegression(max_iter=1000) if classify else LinearRegression()
    models = {
        "constant": DummyClassifier() if classify else DummyRegressor(),
        "line": make_pipeline(StandardScaler(), line),
        "tree": (DecisionTreeClassifier if classify else DecisionTreeRegressor)(**_SMALL_TREE),
    }
    return {name: held_out_predictions(model, X, y, groups) for name, model in models.items()}


def findings(
    X: ArrayLike,
    y: ArrayLike,
    predictions: Floats,
    baselines: Mapping[str, Floats],
    groups: ArrayLike | None = None,
    *,
    classify: bool,
) -> list[Finding]:
    """Return warnings about a model, given its cross-validated predictions and those of baselines.

    A warning is given if a baseline does about as well as the model, if there are too many inputs
    for a nearest-neighbour search to be meaningful, or if there is too little data.

    Args:
        X: The inputs, shape (n, d).
        y: The targets or labels, shape (n,) or (n, outputs).
        predictions: The model's held-out predictions, shaped like those of the baselines.
        baselines: The result of `baseline_predictions`. Only the simplest that does as well as the
            model is reported.
        groups: A label for each row, which is the same for rows that were held out together.
        classify: Whether `y` holds labels, and the predictions are probabilities.
    """
    inputs, own, found = np.asarray(X, dtype=float), _losses(y, predictions, classify), []
    numbers = number_groups(groups, len(inputs))
    for kind in filter(baselines.__contains__, _BASELINES):
        losses, (name, meaning) = _losses(y, baselines[kind], classify), _BASELINES[kind]
        margin = max(standard_error(losses - own, numbers), _WORTHWHILE_GAIN * losses.mean(), 1e-12)
        if np.mean(losses - own) <= margin:
            score = f"(held-out error {losses.mean():.3g} against the model's {own.mean():.3g})"
            name = name.format_map(_CLASSIFICATION_WORDS if classify else _REGRESSION_WORDS)
            found.append(Finding(kind, f"{name} does about as well or better {score}: {meaning}."))
            break
    ratio = distance_ratio(Scaling.fit(inputs)(inputs))
    if ratio > _MEANINGLESS_RATIO and inputs.shape[1] > 3:  # With fewer, the cause is too few rows.
        text = f'{inputs.shape[1]} inputs are too many for "near" to mean much: the nearest row is '
        text += f"{ratio:.0%} as far away as the average one. Use fewer inputs."
        found.append(Finding("dimensions", text))
    shortages = _shortages(inputs, y if classify else None, numbers)
    return found + [Finding("data", f"There is too little data: {one}.") for one in shortages]


def distance_ratio(points: Floats, queries: Floats | None = None) -> float:
    """Measure how much closer a query's nearest point is than the average point.

    The result is the distance to the nearest point divided by the mean distance to all points,
    averaged over the queries. Near 0, neighbours are much closer than other points. Near 1, all
    points are about equally far away, so nearest-neighbour methods cannot work.

    Args:
        points: Shape (n, d).
        queries: Shape (m, d). By default, a sample of the points is measured against the others.
    """
    if queries is None:
        points = np.unique(points, axis=0)
        queries = points[sample_rows(len(points), 200)]
    distances = (row[row > 0] for row in (cdist([query], points)[0] for query in queries))
    return float(np.mean([row.min() / row.mean() if len(row) else 0.0 for row in distances]))


def _losses(y: ArrayLike, predictions: Floats, classify: bool) -> Floats:
    """Return the loss of each row's prediction against its true value in `y`, shape (n,).

    The loss is the Brier score if `classify` is true, and otherwise the squared error divided by
    the variance of `y`.
    """
    truth = indicators(np.asarray(y)) if classify else np.asarray(y, dtype=float)
    if np.shape(predictions) != truth.shape:
        raise InputError(f"The predictions have shape {np.shape(predictions)}, not {truth.shape}.")
    squared = (predictions - truth) ** 2 / (1.0 if classify else variances(truth))
    return np.asarray(squared.reshape(len(truth), -1).mean(axis=1))


def _shortages(inputs: Floats, labels: ArrayLike | None, groups: Ints | None) -> Iterator[str]:
    """Yield a phrase for the user for each way in which a data set is too small.

    A data set may have too few rows for its number of inputs, too few groups for cross-validation,
    only one class, or too few rows of some class. `labels` is None for regression. `groups` numbers
    the sets of related rows that are held out together, or is None.
    """
    rows, wanted = len(inputs), max(_FEWEST_ROWS, _FEWEST_EACH * inputs.shape[1])
    if rows < wanted:
        yield f"{rows} rows, where these inputs need at least {wanted}"
    if groups is not None and groups.max() + 1 < FOLDS:
        yield f"with only {groups.max() + 1} groups to hold out, the score is rough"
    if labels is not None:
        classes, counts = np.unique(labels, return_counts=True)
        if len(classes) == 1:
            yield f"every row has the outcome {classes[0]}"
        elif counts.min() < _FEWEST_EACH:
            yield f"the outcome {classes[counts.argmin()]} is in only {counts.min()} of the rows"
