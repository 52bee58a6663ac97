"""LWPR as a scikit-learn estimator, which finds its own scale and initial width."""

from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin

from localfit_ros.arrays import Flags, Floats
from localfit_ros.errors import InputError
from localfit_ros.learn.estimators.checks import (
    Tunable,
    check_examples,
    check_inputs,
    check_values,
    is_positive,
)
from localfit_ros.learn.lwpr import width as widths
from localfit_ros.learn.lwpr.fields import ReceptiveFields
from localfit_ros.learn.lwpr.settings import FORGETTING, MAX_FIELDS, Method
from localfit_ros.learn.neighbours.scaling import Scaling

_Self = TypeVar("_Self", bound="LWPRRegressor")
_LEAST_COVERAGE = 0.01  # Three widths from a centre.
_NINETY_PERCENT = 1.645  # In standard deviations.


@dataclass(frozen=True)
class FieldEvidence:
    """Predictions for m queries, and how well the fields cover each."""

    prediction: Floats  # What `predict` returns.
    # (m,): False where no field covers the query. The prediction is then only a guess.
    answered: Flags
    # (m,): the largest activation, from 1 at a field's centre to 0 beyond them all.
    coverage: Floats
    error_bar: Floats  # 1.645 predicted standard deviations: meant to hold 90% of fresh values.


class LWPRRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Locally weighted projection regression: local lines, learned in one pass.

    Attributes:
        fields_: The local models, over scaled inputs. `len` counts them.
        width_: The initial width in use.
    """

    _early: Floats | None  # Inputs and targets side by side, until the warm-up ends.

    def __init__(
        self,
        width: Tunable = "auto",
        *,
        method: Method = "ridge",
        max_fields: int = MAX_FIELDS,
        forgetting: float = FORGETTING,
        ridge: float = 0.01,
        learn_widths: bool = True,
        standardise: bool = True,
        warm_up: int = 1000,
    ) -> None:
        """`width` is a field's initial σ. Scale and width are fixed once `warm_up` rows are in."""
        self.width = width
        self.method = method
        self.max_fields = max_fields
        self.forgetting = forgetting
        self.ridge = ridge
        self.learn_widths = learn_widths
        self.standardise = standardise
        self.warm_up = warm_up

    def fit(self: _Self, X: ArrayLike, y: ArrayLike) -> _Self:
        """Start afresh, and learn `y`, (n,) or (n, outputs), in one pass in the order given."""
        if self.__sklearn_is_fitted__():
            del self.fields_
        return self.partial_fit(X, y)

    def partial_fit(self: _Self, X: ArrayLike, y: ArrayLike) -> _Self:
        """Learn more rows, one or many."""
        first = not self.__sklearn_is_fitted__()
        inputs, targets = self._examples(X, y, first)
        if first:
            self._start(inputs, targets)
        elif self._early is None:
            self._learn(inputs, targets)
        else:
            self._early = np.vstack([self._early, np.hstack([inputs, targets])])
            # Starting over at each doubling keeps the model usable while it warms up.
            if len(self._early) >= min(2 * self._started_with, self.warm_up):
                self._start(*np.hsplit(self._early, [self.n_features_in_]))
            else:
                self._learn(inputs, targets)
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """A prediction for each row of `X`, (m, d). Beyond all fields it is the warm-up's mean."""
        return self.explain(X).prediction

    def explain(self, X: ArrayLike) -> FieldEvidence:
        """The predictions for `X`, (m, d), with error bars and whether to trust them."""
        inputs = check_inputs(self, X)
        mean, sigma, coverage = self.fields_.predict_all(self._scaling(inputs))
        shape = (len(inputs), *self._output_shape)
        return FieldEvidence(
            prediction=(mean + self._level).reshape(shape),
            answered=coverage >= _LEAST_COVERAGE,
            coverage=coverage,
            error_bar=_NINETY_PERCENT * sigma.reshape(shape),
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "fields_")

    def _examples(self, X: ArrayLike, y: ArrayLike, first: bool) -> tuple[Floats, Floats]:
        inputs, targets = check_examples(self, X, y, dtype=float, reset=first)
        columns = targets.reshape(len(targets), -1)
        if first:
            self._output_shape = targets.shape[1:]
        elif columns.shape[1] != len(self._level):
            raise InputError(
                f"y has {columns.shape[1]} outputs, and had {len(self._level)} before."
            )
        return inputs, columns

    def _start(self, inputs: Floats, targets: Floats) -> None:
        """Take scale and width from these rows, and learn them with new fields."""
        if not is_positive(self.warm_up, whole=True):
            raise InputError(f"warm_up must be a positive whole number, not {self.warm_up!r}.")
        self._scaling, self._level = Scaling.fit(inputs, self.standardise), targets.mean(axis=0)
        trial = np.linspace(0, len(inputs) - 1, int(min(len(inputs), self.warm_up)), dtype=int)
        points = self._scaling(inputs[trial])
        auto = isinstance(self.width, str) and self.width == "auto"
        options = widths.candidates(points) if auto else check_values("width", self.width)
        build = partial(self._build, targets.shape[1])
        self.width_ = widths.choose(build, options, points, targets[trial] - self._level)
        self.fields_ = build(self.width_)
        self._learn(inputs, targets)
        self._started_with = len(inputs)
        warming = len(inputs) < self.warm_up
        self._early = np.hstack([inputs, targets]) if warming else None

    def _build(self, outputs: int, width: float) -> ReceptiveFields:
        return ReceptiveFields(
            self.n_features_in_,
            outputs,
            width=width,
            max_fields=self.max_fields,
            method=self.method,
            forgetting=self.forgetting,
            learn_widths=self.learn_widths,
            ridge=self.ridge,
        )

    def _learn(self, inputs: Floats, targets: Floats) -> None:
        self.fields_.update_all(self._scaling(inputs), targets - self._level)
