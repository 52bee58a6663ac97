"""Whether a local model is worth having, in plain words."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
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
_WORTHWHILE_GAIN = 0.05
_MEANINGLESS_RATIO = 0.5
_FEWEST_ROWS = 30
_FEWEST_EACH = 10  # Rows for each input, and for each class.

# From the simplest. Only the first that does as well is reported: the rest then say nothing new.
_ADVICE = {
    "constant": ("Always giving the {constant}", "these inputs say little about new cases"),
    "line": ("A {line}", "a local model adds little here"),
    "tree": ("A small tree", "this hints at a step, which a local model blurs"),
}


@dataclass(frozen=True)
class Finding:
    """One reason for doubt."""

    kind: str  # "constant", "line", "tree", "dimensions" or "data".
    text: str


@dataclass(frozen=True)
class Diagnosis:
    """How a model did on an outer split."""

    predictions: Floats
    # For "model" and each baseline: the Brier score, or squared error over variance.
    errors: dict[str, float]
    findings: list[Finding]


def diagnose(model: Any, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Diagnosis:
    """Score `model` and the baselines on the same outer split, and say what that shows."""
    classify = is_classifier(model)
    predictions = held_out_predictions(model, X, y, groups)
    baselines = baseline_predictions(X, y, groups, classify=classify)
    errors = {
        name: float(_losses(np.asarray(y), predicted, classify).mean())
        for name, predicted in ({"model": predictions} | baselines).items()
    }
    found = findings(X, y, predictions, baselines, groups, classify=classify)
    return Diagnosis(predictions, errors, found)


def baseline_predictions(
    X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None, *, classify: bool
) -> dict[str, Floats]:
    """`held_out_predictions` of "constant" (base rate or mean), "line" (or logistic) and "tree"."""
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
    """The reasons to doubt a model that made these held-out `predictions`. None is good news."""
    inputs, targets = np.asarray(X, dtype=float), np.asarray(y)
    numbers = number_groups(groups, len(inputs))
    own = _losses(targets, predictions, classify)
    rivals = {name: _losses(targets, guesses, classify) for name, guesses in baselines.items()}
    return [
        *_simpler_model(own, rivals, numbers, classify),
        *_too_many_inputs(inputs),
        *(
            Finding("data", f"There is too little data: {lack}.")
            for lack in _lacks(inputs, targets if classify else None, numbers)
        ),
    ]


def distance_ratio(points: Floats, queries: Floats | None = None) -> float:
    """Distance to the nearest of `points`, (n, d), over the mean distance, averaged over queries.

    Near 0, neighbours are much closer than the rest. Near 1, "near" means nothing.
    Without `queries`, (m, d), a sample of the distinct points is each measured against the others.
    """
    if queries is None:
        points = np.unique(points, axis=0)
        queries = points[sample_rows(len(points), 200)]
    ratios = []
    for query in queries:
        distances = cdist([query], points)[0]
        others = distances[distances > 0]
        ratios.append(others.min() / others.mean() if len(others) else 0.0)
    return float(np.mean(ratios))


def _losses(targets: NDArray[Any], predictions: Floats, classify: bool) -> Floats:
    truth = indicators(targets) if classify else targets.astype(float)
    if np.shape(predictions) != truth.shape:
        raise InputError(f"The predictions have shape {np.shape(predictions)}, not {truth.shape}.")
    squared = (predictions - truth) ** 2 / (1.0 if classify else variances(truth))
    losses: Floats = squared.reshape(len(truth), -1).mean(axis=1)
    return losses


def _simpler_model(
    own: Floats, rivals: Mapping[str, Floats], groups: Ints | None, classify: bool
) -> Iterator[Finding]:
    for kind, (rival, meaning) in _ADVICE.items():
        if kind not in rivals:
            continue
        gain, error = rivals[kind] - own, rivals[kind].mean()
        if gain.mean() <= max(standard_error(gain, groups), _WORTHWHILE_GAIN * error, 1e-12):
            name = rival.format(
                constant="base rate" if classify else "mean",
                line="logistic regression" if classify else "straight line",
            )
            score = f"held-out error {error:.3g} against the model's {own.mean():.3g}"
            yield Finding(kind, f"{name} does about as well or better ({score}): {meaning}.")
            return


def _too_many_inputs(inputs: Floats) -> Iterator[Finding]:
    ratio = distance_ratio(Scaling.fit(inputs)(inputs))
    if ratio > _MEANINGLESS_RATIO and inputs.shape[1] > 3:  # With fewer, it is rows that lack.
        yield Finding(
            "dimensions",
            f'{inputs.shape[1]} inputs are too many for "near" to mean much: the nearest row is '
            f"{ratio:.0%} as far away as the average one. Use fewer inputs.",
        )


def _lacks(inputs: Floats, labels: NDArray[Any] | None, groups: Ints | None) -> Iterator[str]:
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
