"""LWPR as a scikit-learn estimator, which finds its own input scale and initial field width."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin

from localfit_ros.arrays import Flags, Floats
from localfit_ros.errors import InputError
from localfit_ros.learn.estimators import checks
from localfit_ros.learn.lwpr.fields import FORGETTING, MAX_FIELDS, Method, ReceptiveFields
from localfit_ros.learn.neighbours.scaling import Scaling, radius, variances
from localfit_ros.learn.splits import time_blocks

_LEAST_COVERAGE = 0.01  # A field's activation at three widths from its centre.
_NINETY_PERCENT = 1.645  # The half-width of a normal distribution's central 90%, in σ.
_BLOCKS = 40  # Rows are held out in blocks, since in a time series each is much like the next.
_AS_GOOD = 1.05  # A wider field is preferred if its error is within this factor of the best.
_SHARE_OF_CAP = 2 / 3  # The warm-up may use this share of max_fields. Later rows need the rest.


@dataclass(frozen=True)
class FieldEvidence:
    """An LWPRRegressor's predictions for m queries, and how near each is to the training data.

    Attributes:
        prediction: Shape (m,) or (m, outputs), the same as `predict` returns.
        answered: Shape (m,). False if the query is outside the region (receptive field) of every
            local model, so that the prediction is a guess.
        coverage: Shape (m,). The largest Gaussian weight that any receptive field gives the query,
            from 1 at a field's centre to 0 outside all fields.
        error_bar: Shaped like `prediction`, and in its unit. It is 1.645 standard deviations, so
            about 90% of new values should lie within it. It is not calibrated.
    """

    prediction: Floats
    answered: Flags
    coverage: Floats
    error_bar: Floats


@dataclass(eq=False, repr=False)
class LWPRRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Locally weighted projection regression (LWPR), which learns from each sample once.

    A prediction blends local linear models. Each is valid in a Gaussian region of the input space,
    called a receptive field.

    Args:
        width: A new field's σ, in standard deviations if `standardise` and otherwise in the inputs'
            unit. Give a number, a list to choose from by held-out error, or "auto".
        method: How to fit slopes: "ridge" regression, or "pls" for partial least squares.
        max_fields: The most fields to keep. Beyond that, a new one replaces the least used.
        forgetting: The forgetting factor, from 0.5 to 1. A field remembers about
            1 / (1 − forgetting) samples at its centre.
        ridge: The penalty on slopes. It acts like this many samples with zero slope, placed one
            width from a field's centre.
        learn_widths: Whether each field adapts its size to the data.
        standardise: Whether to scale every input to unit variance.
        warm_up: The number of rows from which the input scaling and the width are chosen. Until
            there are this many, rows are stored, and the model is retrained on them each time their
            number doubles.

    Attributes:
        fields_: The fitted ReceptiveFields, over scaled inputs. `len` counts the fields.
        width_: The initial width that was chosen.
    """

    width: checks.Tunable = "auto"
    _: KW_ONLY
    method: Method = "ridge"
    max_fields: int = MAX_FIELDS
    forgetting: float = FORGETTING
    ridge: float = 0.01
    learn_widths: bool = True
    standardise: bool = True
    warm_up: int = 1000

    def fit(self, X: ArrayLike, y: ArrayLike) -> "LWPRRegressor":
        """Forget everything, and learn the rows once each in the order given.

        Args:
            X: The inputs, shape (n, d).
            y: The targets, shape (n,) or (n, outputs).

        Raises:
            InputError: A value is not finite, the shapes disagree, or a setting is out of range.
        """
        checks.check_positive("warm_up", self.warm_up, whole=True)
        inputs, targets = checks.check_examples(self, X, y)
        self._output_shape = targets.shape[1:]
        self._restart(inputs, targets.reshape(len(targets), -1))
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> "LWPRRegressor":
        """Learn one or more further rows. The arguments are the same as those of `fit`."""
        if not hasattr(self, "fields_"):
            return self.fit(X, y)
        inputs, targets = checks.check_examples(self, X, y, reset=False)
        targets = targets.reshape(len(targets), -1)
        if targets.shape[1] != len(self._mean):
            raise InputError(f"y has {targets.shape[1]} outputs, and had {len(self._mean)} before.")
        if len(self._kept):
            self._kept: Floats = np.vstack([self._kept, np.hstack([inputs, targets])])
            if len(self._kept) >= self._restart_at:
                self._restart(*np.hsplit(self._kept, [self.n_features_in_]))
                return self
        self.fields_.update_all(self._scaling(inputs), targets - self._mean)
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """Predict the target for each row of `X`, shape (m, d).

        Far from all the training data, the prediction is the mean target of the initial (warm-up)
        training rows.
        """
        return self.explain(X).prediction

    def explain(self, X: ArrayLike) -> FieldEvidence:
        """Predict the target for each row of `X`, shape (m, d), and say how reliable each one is.

        The result includes error bars, and how well the model's receptive fields cover each row.
        """
        inputs = checks.check_inputs(self, X)
        mean, sigma, coverage = self.fields_.predict_all(self._scaling(inputs))
        prediction = (mean + self._mean).reshape(len(inputs), *self._output_shape)
        error_bar = _NINETY_PERCENT * sigma.reshape(prediction.shape)
        return FieldEvidence(prediction, coverage >= _LEAST_COVERAGE, coverage, error_bar)

    def _restart(self, inputs: Floats, targets: Floats) -> None:
        """Discard the model, and train a new one on `inputs` and `targets`.

        The input scaling and the initial width of the receptive fields are chosen from these rows
        too. If there are fewer than `warm_up` rows, they are stored, so that the model can be
        trained again once more rows have arrived.
        """
        self._scaling, self._mean = Scaling.fit(inputs, self.standardise), targets.mean(axis=0)
        points, centred = self._scaling(inputs), targets - self._mean
        trial = np.linspace(0, len(inputs) - 1, int(min(len(inputs), self.warm_up)), dtype=int)
        self.width_ = self._choose_width(points[trial], centred[trial])
        self.fields_ = self._learn(self.width_, points, centred)
        self._restart_at = min(2 * len(inputs), self.warm_up)
        self._kept = np.hstack([inputs, targets]) if len(inputs) < self.warm_up else np.empty(0)

    def _choose_width(self, points: Floats, targets: Floats) -> float:
        """Choose the initial width of the receptive fields by training a model with each candidate.

        A receptive field is the Gaussian region in which one local linear model is valid.

        Returns:
            The largest width whose error on held-out rows of `points` and `targets` is within 5% of
            the lowest. The search stops at a width that needs too many fields.
        """
        automatic = radius(points) * np.geomspace(2**-6, 2, 15)
        widths = checks.check_values("width", self.width, automatic)
        held_out = time_blocks(len(points), _BLOCKS) % 4 == 2
        if len(widths) == 1 or not held_out.any():
            return widths[-1]
        errors: dict[float, float] = {}
        for width in reversed(widths):
            fields = self._learn(width, points[~held_out], targets[~held_out])
            if errors and len(fields) > _SHARE_OF_CAP * self.max_fields:
                break
            misses = fields.predict_all(points[held_out])[0] - targets[held_out]
            errors[width] = float(np.mean(misses**2 / variances(targets)))
        return max(width for width in errors if errors[width] <= _AS_GOOD * min(errors.values()))

    def _learn(self, width: float, points: Floats, targets: Floats) -> ReceptiveFields:
        """Return a new LWPR model with the given initial field width, trained on these rows.

        `points` are inputs that have been scaled, and `targets` have had their mean subtracted.
        """
        shared = "max_fields", "method", "forgetting", "learn_widths", "ridge"
        settings = {name: getattr(self, name) for name in shared}
        fields = ReceptiveFields(points.shape[1], targets.shape[1], width=width, **settings)
        fields.update_all(points, targets)
        return fields
