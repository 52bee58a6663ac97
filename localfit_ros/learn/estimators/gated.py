"""A distance gate in front of any model."""

from collections.abc import Callable
from dataclasses import dataclass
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
    """A model's predictions for m queries, and the gate's verdict on each."""

    prediction: NDArray[Any]
    # (m,): False where the gate finds the query unfamiliar, or the model declines it.
    answered: Flags
    gate: GateEvidence
    model: Any  # The model's own evidence if it has `explain`, else None.


def _model_has(method: str) -> Any:
    return available_if(lambda gated: hasattr(gated.model, method))


class Gated(MetaEstimatorMixin, BaseEstimator):
    """A model whose `explain` says which queries are unlike anything it was trained on.

    Attributes:
        model_: The fitted model.
        gate_: The fitted gate.
    """

    def __init__(
        self,
        model: Any,
        gate: DistanceGate | None = None,
        *,
        embed: Callable[[Any], ArrayLike] | None = None,
        prefit: bool = False,
    ) -> None:
        """Put `gate` in front of `model`.

        Args:
            model: A scikit-learn estimator or, if `prefit`, anything with `predict`.
            gate: The gate's settings. By default, `DistanceGate()`.
            embed: Maps inputs of any form to the (m, d) vectors that the gate measures, such as
                a network's last hidden layer. The model still gets the inputs themselves.
            prefit: Whether the model is trained already, so that `fit` fits only the gate.
        """
        self.model = model
        self.gate = gate
        self.embed = embed
        self.prefit = prefit

    def fit(self, X: Any, y: ArrayLike | None = None, groups: ArrayLike | None = None) -> "Gated":
        """Fit the gate and, unless `prefit`, the model. Both get `groups` if they take them."""
        gate = DistanceGate() if self.gate is None else clone(self.gate)
        self.gate_ = gate.fit(self._embedded(X), groups=groups)
        self.model_ = self.model if self.prefit else fit_with_groups(self.model, X, y, groups)
        return self

    @property
    def classes_(self) -> Any:
        """The model's classes."""
        return self.model_.classes_

    @property
    def n_features_in_(self) -> int:
        """The number of inputs that the model takes."""
        return int(self.model_.n_features_in_)

    def explain(self, X: Any) -> GatedEvidence:
        """The model's predictions for `X`, and whether each may be trusted."""
        check_is_fitted(self)
        verdict = self.gate_.explain(self._embedded(X))
        own = self.model_.explain(X) if hasattr(self.model_, "explain") else None
        answered = verdict.familiar & getattr(own, "answered", True)
        return GatedEvidence(self.predict(X), answered, verdict, own)

    def predict(self, X: Any) -> Any:
        """The model's predictions, familiar or not."""
        return self._fitted_model().predict(X)

    @_model_has("predict_proba")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """The model's probabilities, familiar or not."""
        return self._fitted_model().predict_proba(X)

    @_model_has("score")  # type: ignore[untyped-decorator]
    def score(self, X: Any, y: ArrayLike) -> float:
        """The model's score on all rows, familiar or not."""
        return float(self._fitted_model().score(X, y))

    def _fitted_model(self) -> Any:
        check_is_fitted(self)
        return self.model_

    def _embedded(self, X: Any) -> Any:
        return X if self.embed is None else self.embed(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if hasattr(self.model, "__sklearn_tags__"):
            inner = self.model.__sklearn_tags__()
            for name in ("estimator_type", "target_tags", "classifier_tags", "regressor_tags"):
                setattr(tags, name, getattr(inner, name))
        return tags

    # The same, for scikit-learn before 1.6.
    @property
    def _estimator_type(self) -> str | None:
        return getattr(self.model, "_estimator_type", None)

    def _more_tags(self) -> dict[str, bool]:
        inner = self.model._get_tags() if hasattr(self.model, "_get_tags") else {}
        return {name: inner.get(name, False) for name in ("multioutput", "requires_y")}
