"""The distance gate as a scikit-learn outlier detector, and as a wrapper around any model."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin, OutlierMixin, clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.errors import InputError
from localfit_ros.learn.estimators.checks import check_inputs, check_positive, input_names
from localfit_ros.learn.estimators.cross_validation import fit_with_groups
from localfit_ros.learn.neighbours.index import NeighbourIndex
from localfit_ros.learn.neighbours.scaling import (
    FAMILIAR_SHARE,
    Scaling,
    familiar_limit,
    held_out_distances,
)
from localfit_ros.learn.splits import number_groups


@dataclass(frozen=True)
class GateEvidence:
    """How far each of m queries is from a DistanceGate's training data.

    Attributes:
        familiar: Shape (m,). Whether the distance is within the limit.
        distance: Shape (m,), to the k-th nearest training row. It is in standard deviations if the
            gate standardises, and otherwise in the inputs' unit.
        limit: The greatest familiar distance.
        nearest: Shape (m,), the number of the nearest training row.
        blame: For each query, the name of the input that differs most from that row.
    """

    familiar: Flags
    distance: Floats
    limit: float
    nearest: Ints
    blame: list[str]


@dataclass(eq=False, repr=False)
class DistanceGate(OutlierMixin, BaseEstimator):
    """An outlier detector that flags queries which are unusually far from the training data.

    The distance limit is set from how far held-out training rows are from the remaining rows. A
    query within that limit is called familiar.

    Args:
        k: Distance is measured to the k-th nearest training row.
        quantile: The share of held-out rows that should count as familiar, above 0 and up to 1.
        standardise: Whether to scale every input to unit variance before measuring distance.

    Attributes:
        k_: The k in use, which is smaller than `k` if there are too few distinct rows.
        limit_: The greatest familiar distance.
        offset_: The negative of the limit, by scikit-learn's convention.
    """

    k: int = 5
    _: KW_ONLY
    quantile: float = FAMILIAR_SHARE
    standardise: bool = True

    def fit(
        self, X: ArrayLike, y: object = None, groups: ArrayLike | None = None
    ) -> "DistanceGate":
        """Store the training rows, and choose the distance beyond which a query is an outlier.

        That limit is a quantile of the distances from held-out rows to the remaining rows.

        Args:
            X: The familiar inputs, shape (n, d).
            y: Ignored. scikit-learn's pipelines pass it.
            groups: A label for each row, such as the object or recording that it came from. Rows
                with the same label are held out together. By default rows are taken to be
                independent.

        Raises:
            InputError: An input is not finite, or a setting is out of range.
        """
        check_positive("k", self.k, whole=True)
        if check_positive("quantile", self.quantile) > 1:
            raise InputError(f"quantile must be above 0 and at most 1, not {self.quantile!r}.")
        inputs = check_inputs(self, X, fitting=True)
        self._scaling = Scaling.fit(inputs, self.standardise)
        points, numbers = self._scaling(inputs), number_groups(groups, len(inputs))
        self._index = NeighbourIndex(points)
        self.k_ = max(1, min(int(self.k), len(np.unique(points, axis=0)) - 1))
        distances = held_out_distances(points, numbers, self.k_)
        self.limit_ = familiar_limit(distances, self.quantile)
        self.offset_ = -self.limit_
        return self

    def explain(self, X: ArrayLike) -> GateEvidence:
        """Measure how far each row of `X`, shape (m, d), is from the training data.

        The result also says whether each row is within the distance limit, which training row is
        nearest, and which input differs most from that row.
        """
        inputs, names = check_inputs(self, X), input_names(self)
        distances, rows = self._index.search(queries := self._scaling(inputs), self.k_)
        distance, nearest = distances[:, -1], rows[:, 0]
        blame = [names[one] for one in np.abs(queries - self._index.points[nearest]).argmax(axis=1)]
        return GateEvidence(distance <= self.limit_, distance, self.limit_, nearest, blame)

    def predict(self, X: ArrayLike) -> Ints:
        """Return 1 for each row of `X`, shape (m, d), near the training data, or else -1."""
        return np.where(self.explain(X).familiar, 1, -1)

    def score_samples(self, X: ArrayLike) -> Floats:
        """Return the negated distance from each row of `X` to the training data.

        As in scikit-learn's outlier detectors, a lower score means a more unusual row.
        """
        return -self.explain(X).distance

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return the distance limit minus each row's distance from the training data.

        The result is negative for the rows of `X` that are outliers.
        """
        return self.score_samples(X) - self.offset_


@dataclass(frozen=True)
class GatedEvidence:
    """A model's predictions for m queries, and whether each query is like the training data.

    Attributes:
        prediction: What the model's `predict` returns.
        answered: Shape (m,). False if the gate finds the query unfamiliar or the model declines it.
        gate: The gate's distances and verdicts.
        model: What the model's own `explain` returns, or None if it has no such method.
    """

    prediction: NDArray[Any]
    answered: Flags
    gate: GateEvidence
    model: Any


@dataclass(eq=False, repr=False)
class Gated(MetaEstimatorMixin, BaseEstimator):
    """Wraps a model, and adds an `explain` that flags queries unlike its training data.

    Args:
        model: A scikit-learn estimator or, if `prefit`, any object with a `predict` method.
        gate: A DistanceGate with the settings to use. The default is `DistanceGate()`.
        embed: Maps m inputs of any form to the (m, d) vectors that the gate measures, such as a
            network's last hidden layer. The model still gets the inputs themselves.
        prefit: Whether the model is already trained, so that `fit` only fits the gate.

    Attributes:
        model_: The fitted model.
        gate_: The fitted gate.
    """

    model: Any
    gate: DistanceGate | None = None
    _: KW_ONLY
    embed: Callable[[Any], ArrayLike] | None = None
    prefit: bool = False

    def fit(self, X: Any, y: ArrayLike | None = None, groups: ArrayLike | None = None) -> "Gated":
        """Fit the outlier detector (the gate) and, unless `prefit` is set, a copy of the model.

        Args:
            X: The n training inputs, of shape (n, d) or in any form that `embed` takes.
            y: The targets, in the form that the model takes.
            groups: A label for each row, such as the object or recording that it came from. The
                gate holds out rows with the same label together, and so does the model if its `fit`
                takes `groups`.
        """
        gate = DistanceGate() if self.gate is None else clone(self.gate)
        self.gate_ = gate.fit(self.embed(X) if self.embed else X, groups=groups)
        self.model_ = self.model if self.prefit else fit_with_groups(self.model, X, y, groups)
        for name in ("classes_", "n_features_in_"):
            if hasattr(self.model_, name):
                setattr(self, name, getattr(self.model_, name))
        return self

    def explain(self, X: Any) -> GatedEvidence:
        """Return the model's predictions for the inputs `X`, and whether each can be relied on."""
        own = self.model_.explain(X) if hasattr(self._fitted(), "explain") else None
        verdict = self.gate_.explain(self.embed(X) if self.embed else X)
        answered = verdict.familiar & getattr(own, "answered", True)
        return GatedEvidence(self.predict(X), answered, verdict, own)

    def predict(self, X: Any) -> Any:
        """Return the wrapped model's predictions for `X`, even far from the training data."""
        return self._fitted().predict(X)

    @available_if(lambda self: hasattr(self.model, "predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """Return the wrapped model's class probabilities for `X`, even for outliers."""
        return self._fitted().predict_proba(X)

    @available_if(lambda self: hasattr(self.model, "score"))  # type: ignore[untyped-decorator]
    def score(self, X: Any, y: ArrayLike) -> float:
        """Return the wrapped model's own score on `X` and `y`, without leaving out any outliers."""
        return float(self._fitted().score(X, y))

    def _fitted(self) -> Any:
        check_is_fitted(self)
        return self.model_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if hasattr(self.model, "__sklearn_tags__"):
            for name in ("estimator_type", "target_tags", "classifier_tags", "regressor_tags"):
                setattr(tags, name, getattr(self.model.__sklearn_tags__(), name))
        return tags

    # These two do the same for scikit-learn before 1.6.
    @property
    def _estimator_type(self) -> str | None:
        return getattr(self.model, "_estimator_type", None)

    def _more_tags(self) -> dict[str, bool]:
        inner = self.model._get_tags() if hasattr(self.model, "_get_tags") else {}
        return {name: inner.get(name, False) for name in ("multioutput", "requires_y")}
