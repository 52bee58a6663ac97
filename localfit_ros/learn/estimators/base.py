"""The base class of the local estimators, which scales, tunes, predicts and explains."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, MultiOutputMixin

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.learn.estimators.checks import check_examples, check_inputs, check_values
from localfit_ros.learn.estimators.smoothers import Smoother, Weighting
from localfit_ros.learn.estimators.tuning import tune
from localfit_ros.learn.neighbours.index import NeighbourIndex
from localfit_ros.learn.neighbours.scaling import Scaling, familiar_limit, held_out_distances
from localfit_ros.learn.splits import number_groups

_Self = TypeVar("_Self", bound="LocalEstimator")


@dataclass
class Evidence:
    """An estimator's predictions for m queries, with the training data that supports each one.

    Distances are in standard deviations if the estimator standardises, or else in the inputs' unit.

    Attributes:
        prediction: Shape (m,) or (m, outputs), the same as `predict` returns.
        answered: Shape (m,). False for a query outside the training data, and for a tied vote. The
            prediction is then only a guess.
        distance: Shape (m,), from each query to the nearest training row.
        limit: The greatest distance at which a query is answered.
        neighbours: For each query, the numbers of the training rows that contribute, in order of
            falling weight.
        weights: For each query, those rows' shares of the total weight.
        effective_count: Shape (m,). The effective number of neighbours, (Σw)² / Σw², which is k if
            k rows have equal weights w.
        one_sided: Shape (m,). True if all neighbours lie to one side, which is extrapolation.
        error_bar: Shaped like `prediction`, and in its unit. 90% of new values at answered queries
            lie within this distance of the prediction. It is None for a classifier.
    """

    prediction: NDArray[Any]
    answered: Flags
    distance: Floats
    limit: float
    neighbours: list[Ints]
    weights: list[Floats]
    effective_count: Floats
    one_sided: Flags
    error_bar: Floats | None = None


class LocalEstimator(MultiOutputMixin, BaseEstimator, ABC):
    """The base class of estimators that predict a weighted sum of their training targets.

    Each subclass has one hyperparameter, which `fit` tunes by held-out error.

    Attributes:
        k_, bandwidth_ or penalty_: The value that was chosen for the hyperparameter.
        curve_: The TuningCurve, with the error at every value tried. None if there was one row.
        limit_: The distance from the training data beyond which `explain` flags a query.
        spacing_: The median distance from a held-out row to the nearest other row.
    """

    _setting: ClassVar[str]  # The name of the parameter that is tuned.
    standardise: bool

    def fit(self: _Self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> _Self:
        """Store the training rows, and tune the hyperparameter, such as k, by held-out error.

        Args:
            X: The inputs, shape (n, d).
            y: The targets or the class labels, shape (n,) or (n, outputs).
            groups: A label for each row, such as the object or recording that it came from. Rows
                with the same label are held out together. By default rows are taken to be
                independent.

        Raises:
            InputError: A value is not finite, the shapes disagree, or a setting is invalid.
        """
        inputs, y = check_examples(self, X, y)
        self._targets, scales = self._encode(y)
        self._scaling = Scaling.fit(self._select(inputs), self.standardise)
        points, numbers = self._scaling(self._select(inputs)), number_groups(groups, len(inputs))
        distances = held_out_distances(points, numbers)
        self.spacing_ = float(np.median(distances))

        name = self._setting
        values = check_values(name, getattr(self, name), self._candidates(points))
        self.curve_, self._value, self._error_bar = None, values[0], np.full(len(scales), np.inf)
        if len(points) > 1:
            data = points, self._targets, scales, numbers
            self.curve_, self._error_bar = tune(self._build, name, values, *data)
            self._value = self.curve_.best
        chosen = min(int(self._value), len(points)) if name == "k" else self._value
        setattr(self, f"{name}_", chosen)
        self._smoother, self._index = self._build(points), NeighbourIndex(points)
        self.limit_ = min(familiar_limit(distances), self._smoother.reach * self._value)
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Predict the target for each row of `X`, however far it is from the training data.

        Args:
            X: The queries, shape (m, d), with the same columns and units as in `fit`.

        Returns:
            Shape (m,) or (m, outputs), like the `y` that was given to `fit`.
        """
        return self._decode(self._average(X))

    def explain(self, X: ArrayLike, most_neighbours: int = 100) -> Evidence:
        """Predict the target for each row of `X`, with evidence of how reliable each prediction is.

        The evidence includes the training rows that contribute, their weights, the distance to the
        training data and, for a regressor, an error bar.

        Args:
            X: The queries, shape (m, d), with the same columns and units as in `fit`.
            most_neighbours: The most training rows to list for each query.
        """
        parts, neighbours, weights = [], [], []
        for queries, weighting in self._weigh(X):
            distance = self._index.search(queries, 1)[0][:, 0]
            sides = weighting.one_sided(self._index.points, queries)
            spread = weighting.noise_gain(), weighting.effective_count()
            parts.append((weighting.average(self._targets), distance, sides, *spread))
            for rows, shares in weighting.heaviest(most_neighbours):
                neighbours.append(rows)
                weights.append(shares)
        averages, distance, sides, gains, counts = map(np.concatenate, zip(*parts, strict=True))
        verdict = distance <= self.limit_, distance, self.limit_
        evidence = Evidence(self._decode(averages), *verdict, neighbours, weights, counts, sides)
        self._complete(evidence, averages, gains[:, None] * self._error_bar)
        return evidence

    @abstractmethod
    def _candidates(self, points: Floats) -> Floats:
        """Return the hyperparameter values to try when the user gives "auto".

        `points` are the scaled training inputs, which the range of values should suit.
        """

    @abstractmethod
    def _build(self, points: Floats) -> Smoother:
        """Return a Smoother, which computes how much each training row counts towards a query.

        `points` are the scaled training inputs, shape (n, d).
        """

    @abstractmethod
    def _encode(self, y: NDArray[Any]) -> tuple[Floats, Floats]:
        """Convert the user's targets or class labels to numbers that can be averaged.

        Returns:
            The targets as c float columns, shape (n, c), with class labels one-hot encoded. Also a
            divisor for each column, shape (c,), which normalises its squared error during tuning.
        """

    @abstractmethod
    def _decode(self, averages: Floats) -> NDArray[Any]:
        """Convert weighted averages of the training targets to the predictions that a user gets.

        `averages` has one row for each query. A regressor reshapes it to match the `y` given to
        `fit`, and a classifier picks the label with the most votes.
        """

    @abstractmethod
    def _complete(self, evidence: Evidence, averages: Floats, error_bars: Floats) -> None:
        """Fill in the fields of an `explain` result that differ between regressors and classifiers.

        `evidence` is changed in place. A regressor stores `error_bars` in it. A classifier marks a
        query as unanswered if its class votes, which are in `averages`, are tied.
        """

    def _select(self, inputs: Floats) -> Floats:
        """Return the columns of the inputs that the estimator uses."""
        return inputs

    def _weigh(self, X: ArrayLike) -> Iterator[tuple[Floats, Weighting]]:
        """Validate and scale the queries `X`, and yield them in batches that fit in memory.

        Each batch comes with the weights that its queries give to the training rows.
        """
        inputs = check_inputs(self, X)
        queries = self._scaling(self._select(inputs))
        for block in self._smoother.blocks(len(queries)):
            yield queries[block], next(self._smoother.weigh(queries[block], [self._value], None))

    def _average(self, X: ArrayLike) -> Floats:
        """Return the weighted average of the training targets for each of the m queries in `X`.

        The result has a column for each output or, in a classifier, for each class's vote share.
        """
        return np.vstack([weighting.average(self._targets) for _, weighting in self._weigh(X)])
