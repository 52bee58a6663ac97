"""Put a distance gate in front of any model."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from localfit_ros.arrays import Flags
from localfit_ros.learn.estimators.cross_validation import fit_with_groups
from localfit_ros.learn.estimators.outliers import DistanceGate, GateEvidence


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
        """Fit the gate and, unless `prefit` is set, a copy of the model.

        Args:
            X: The n training inputs, of shape (n, d) or in any form that `embed` takes.
            y: The targets, in the form that the model takes.
            groups: Shape (n,). Names each row's object or run. The gate holds out related rows
                together, and so does the model if its `fit` takes `groups`.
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
        """Return the model's predictions for the inputs `X`, whether or not they are familiar."""
        return self._fitted().predict(X)

    @available_if(lambda self: hasattr(self.model, "predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """Return the model's class probabilities for the inputs `X`, familiar or not."""
        return self._fitted().predict_proba(X)

    @available_if(lambda self: hasattr(self.model, "score"))  # type: ignore[untyped-decorator]
    def score(self, X: Any, y: ArrayLike) -> float:
        """Return the model's score on all the rows of `X` and `y`, including unfamiliar ones."""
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
