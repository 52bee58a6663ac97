"""A set of receptive fields that learns one sample at a time. It needs no scikit-learn."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError
from localfit_ros.learn.lwpr import steps
from localfit_ros.learn.lwpr.lines import teach
from localfit_ros.learn.lwpr.memory import Settings, allocate

Method: TypeAlias = Literal["ridge", "pls"]

MAX_FIELDS = 500
FORGETTING = 0.9995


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
        width_rate: float = 0.05,
        width_penalty: float = 0.02,
    ) -> None:
        """The caller scales the inputs. `width` is a new field's σ, in those units."""
        if method not in get_args(Method):
            raise InputError(f'method must be "ridge" or "pls", not {method!r}.')
        rate = width_rate if learn_widths else 0
        self._settings = Settings(*map(float, (width, forgetting, ridge, rate, width_penalty)))
        self._memory = allocate(max_fields, inputs, outputs, pls=method == "pls")
        self._activations = np.zeros(max_fields)
        self._inputs, self._outputs, self._count = inputs, outputs, 0

    def __len__(self) -> int:
        return self._count

    def update(self, x: ArrayLike, y: ArrayLike) -> None:
        """Learn that `x`, (inputs,), gave `y`, (outputs,). An output that is NaN is skipped."""
        x, y = _vector("x", x, self._inputs), _vector("y", y, self._outputs)
        activations = self._activations[: self._count]
        verdict = steps.learn(self._memory, self._settings, x, y, activations)
        if verdict == steps.UNCOVERED:
            if np.isfinite(x).all() and np.isfinite(y).any():
                self._create(x, y, activations)
        elif verdict != steps.SETTLED:
            self._remove(verdict)

    def predict(self, x: ArrayLike) -> tuple[Floats, Floats, float]:
        """The mean and its σ, both (outputs,), and the largest activation, from 0 to 1.

        Where no field has learned an output, its mean is 0 and its σ is infinite.
        """
        mean, sigma = np.empty(self._outputs), np.empty(self._outputs)
        x = _vector("x", x, self._inputs)
        return mean, sigma, steps.answer(self._memory, self._count, x, mean, sigma)

    def state(self) -> dict[str, NDArray[Any]]:
        """A copy of all that was set and learned, as plain arrays."""
        learned = {key: part[: self._count].copy() for key, part in self._memory._asdict().items()}
        cap = len(self._activations)
        return {"settings": np.array(self._settings), "max_fields": np.array(cap), **learned}

    @classmethod
    def from_state(cls, arrays: Mapping[str, NDArray[Any]]) -> "ReceptiveFields":
        """The fields whose `state` this is."""
        count, outputs, inputs = arrays["slope"].shape
        fields = cls(
            inputs,
            outputs,
            max_fields=int(arrays["max_fields"]),
            method="pls" if arrays["projections"].shape[1] else "ridge",
            **Settings(*arrays["settings"])._asdict(),
        )
        for key, part in fields._memory._asdict().items():
            if arrays[key].shape != (count, *part.shape[1:]):
                raise ValueError(f"{key} has the wrong shape.")
            part[:count] = arrays[key]
        fields._count = count
        return fields

    def _create(self, x: Floats, y: Floats, activations: Floats) -> None:
        memory, settings = self._memory, self._settings
        near = activations.any()
        precision = memory.precision[activations.argmax()].copy() if near else settings.width**-2
        if self._count == len(memory.centre):
            self._remove(int(memory.weight.sum(axis=1).argmin()))
        k = self._count
        for part in memory:
            part[k] = 0
        memory.centre[k], memory.precision[k], memory.projections[k] = x, precision, 1
        memory.inverse[k] = np.eye(len(x)) / (settings.ridge * settings.width**2)
        teach(memory, settings, k, x, y, 1.0, np.empty((2, len(x))))
        self._count += 1

    def _remove(self, k: int) -> None:
        self._count -= 1
        for part in self._memory:
            part[k] = part[self._count]


def _vector(name: str, values: ArrayLike, size: int) -> Floats:
    # Always a fresh array: another layout, or a read-only one, would be compiled for anew.
    vector = np.array(values, dtype=np.float64)
    if vector.shape != (size,):
        raise InputError(f"{name} must have shape ({size},), not {vector.shape}.")
    return vector
