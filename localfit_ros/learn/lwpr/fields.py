"""A set of receptive fields that learns one sample at a time. It needs no scikit-learn."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError
from localfit_ros.learn.lwpr import steps
from localfit_ros.learn.lwpr.format import pack, unpack
from localfit_ros.learn.lwpr.lines import LARGEST, update_field
from localfit_ros.learn.lwpr.settings import (
    FORGETTING,
    MAX_FIELDS,
    WIDTH_PENALTY,
    WIDTH_RATE,
    LwprSettings,
    Method,
    check_settings,
)
from localfit_ros.learn.lwpr.state import FieldArrays, allocate, refill


class ReceptiveFields:
    """Local lines under Gaussian kernels, created where samples land."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        *,
        width: float,
        max_fields: int = MAX_FIELDS,
        method: Method = "ridge",
        forgetting: float = FORGETTING,
        learn_widths: bool = True,
        ridge: float = 0.1,
        width_rate: float = WIDTH_RATE,
        width_penalty: float = WIDTH_PENALTY,
    ) -> None:
        """The caller scales the inputs. `LwprSettings` says what the numbers mean.

        All memory is allocated and all loops are compiled here, so that no later call is slow.
        """
        rate = width_rate if learn_widths else 0
        settings = LwprSettings(width, forgetting, ridge, rate, width_penalty)
        check_settings(method, settings, inputs=inputs, outputs=outputs, max_fields=max_fields)
        self._settings = LwprSettings(*map(float, settings))
        self._state = allocate(max_fields, inputs, outputs, pls=method == "pls")
        self._activations = np.zeros(max_fields)
        self._inputs, self._outputs, self._count = inputs, outputs, 0

        x, nothing = np.zeros(inputs), np.full(outputs, np.nan)
        self._update_field(0, x, nothing)
        self.update(x, nothing)
        self.predict(x)

    def __len__(self) -> int:
        return self._count

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_state, (self.state(),)  # A pickle need not hold the unused memory.

    @property
    def max_fields(self) -> int:
        """The cap on the number of fields."""
        return len(self._activations)

    def update(self, x: ArrayLike, y: ArrayLike) -> None:
        """Learn that `x`, (inputs,), gave `y`, (outputs,). An output that is NaN is skipped."""
        x, y = _vector("x", x, self._inputs), _vector("y", y, self._outputs)
        activations = self._activations[: self._count]
        outcome = steps.learn(self._state, self._settings, x, y, activations)
        if outcome == steps.UNCOVERED:
            if np.isfinite(x).all() and np.any(np.abs(y) < LARGEST):
                self._create(x, y, activations)
        elif outcome != steps.NO_CHANGE:
            self._remove(outcome)

    def predict(self, x: ArrayLike) -> tuple[Floats, Floats, float]:
        """The mean and its σ, both (outputs,), and the largest activation, from 0 to 1.

        Where no field has learned an output, its mean is 0 and its σ is infinite.
        """
        mean, sigma = np.empty(self._outputs), np.empty(self._outputs)
        x = _vector("x", x, self._inputs)
        return mean, sigma, steps.predict_one(self._state, self._count, x, mean, sigma)

    def update_all(self, X: Floats, Y: Floats) -> None:
        """`update` with each row in turn."""
        for x, y in zip(X, Y, strict=True):
            self.update(x, y)

    def predict_all(self, X: Floats) -> tuple[Floats, Floats, Floats]:
        """`predict` for each of one or more rows, stacked."""
        mean, sigma, coverage = map(np.array, zip(*map(self.predict, X), strict=True))
        return mean, sigma, coverage

    def state(self) -> dict[str, NDArray[Any]]:
        """A copy of all that was set and learned, as plain arrays."""
        learned = FieldArrays._make(part[: self._count].copy() for part in self._state)
        return pack(self._settings, self.max_fields, learned)

    @classmethod
    def from_state(cls, arrays: Mapping[str, NDArray[Any]]) -> "ReceptiveFields":
        """The fields whose `state` this is. Any other arrays raise ValueError."""
        try:
            settings, max_fields, saved = unpack(arrays)
            _, outputs, inputs = saved.slope.shape
            method: Method = "pls" if saved.projections.shape[1] else "ridge"
            fields = cls(
                inputs, outputs, max_fields=max_fields, method=method, **settings._asdict()
            )
            fields._count = refill(fields._state, saved)
        except (KeyError, IndexError, TypeError, ValueError, MemoryError) as error:
            raise ValueError(f"These are not saved receptive fields: {error}") from error
        return fields

    def _create(self, x: Floats, y: Floats, activations: Floats) -> None:
        """A field at `x`, shaped like its neighbour. At the cap, the least taught gives way."""
        state, settings = self._state, self._settings
        near = activations.any()
        precision = state.precision[activations.argmax()].copy() if near else settings.width**-2
        if self._count == self.max_fields:
            self._remove(int(state.weight.sum(axis=1).argmin()))
        k = self._count
        for part in state:
            part[k] = 0
        state.centre[k], state.precision[k], state.projections[k] = x, precision, 1
        state.inverse[k] = np.eye(len(x)) / (settings.ridge * settings.width**2)
        self._update_field(k, x, y)
        self._count += 1

    def _update_field(self, k: int, x: Floats, y: Floats) -> None:
        update_field(self._state, self._settings, k, x, y, 1.0, np.empty((2, len(x))))

    def _remove(self, k: int) -> None:
        self._count -= 1
        for part in self._state:
            part[k] = part[self._count]


def _vector(name: str, values: ArrayLike, size: int) -> Floats:
    # Always a fresh array: another layout, or a read-only one, would be compiled for anew.
    vector = np.array(values, dtype=np.float64)
    if vector.shape != (size,):
        raise InputError(f"{name} must have shape ({size},), not {vector.shape}.")
    return vector
