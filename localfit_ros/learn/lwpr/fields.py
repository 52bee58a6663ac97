"""An LWPR model that learns one sample at a time in a control loop, without scikit-learn."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError
from localfit_ros.learn.lwpr import steps
from localfit_ros.learn.lwpr.state import FieldArrays, LwprSettings, allocate

Method = Literal["ridge", "pls"]

MAX_FIELDS = 500
FORGETTING = 0.9995

_WIDTH_RATE, _WIDTH_PENALTY = 0.25, 0.05  # See LwprSettings. Neither depends on the data's units.
_RANGES = {"width": (1e-30, 1e30), "forgetting": (0.5, 1), "ridge": (1e-6, 1e6)}


class ReceptiveFields:
    """An online regression model (LWPR) that blends many local linear models.

    Each linear model is valid in a Gaussian region of the input space, called a receptive field. A
    new field is created wherever a sample falls outside the existing ones, and `len` gives the
    number of fields.

    The constructor allocates all memory and compiles all loops, so that no later call is slow. The
    caller must scale the inputs to comparable sizes.

    Args:
        inputs: The number of inputs, d.
        outputs: The number of outputs, c.
        width: The σ of a new field's kernel, in the inputs' unit.
        max_fields: The most fields to keep. Beyond that, a new one replaces the least used.
        method: How to fit slopes: "ridge" regression, or "pls" for partial least squares.
        forgetting: The forgetting factor, from 0.5 to 1. A field remembers about
            1 / (1 − forgetting) samples at its centre.
        learn_widths: Whether each field adapts its size to the data.
        ridge: The penalty on slopes. It acts like this many samples with zero slope, placed one
            width from a field's centre.

    Raises:
        InputError: An argument is out of range.
    """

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
    ) -> None:
        """Validate the hyperparameters, allocate `max_fields` local linear models, and compile.

        One dummy sample is learned and then discarded, so that Numba compiles every loop now
        instead of during a control step. The class docstring describes the arguments.
        """
        if method not in ("ridge", "pls"):
            raise InputError(f'method must be "ridge" or "pls", not {method!r}.')
        for name, size in {"inputs": inputs, "outputs": outputs, "max_fields": max_fields}.items():
            if not isinstance(size, Integral) or size < 1:
                raise InputError(f"{name} must be a positive whole number, not {size!r}.")
        numbers = width, forgetting, ridge
        for value, (name, (least, most)) in zip(numbers, _RANGES.items(), strict=True):
            if not isinstance(value, Real) or not least <= value <= most:
                raise InputError(f"{name} must be from {least:g} to {most:g}, not {value!r}.")
        rate = _WIDTH_RATE if learn_widths else 0.0
        self._settings = LwprSettings(*map(float, (*numbers, rate, _WIDTH_PENALTY)))
        self._state = allocate(max_fields, inputs, outputs, pls=method == "pls")
        self._activations = np.zeros(max_fields)
        self._inputs, self._outputs, self._count, self.max_fields = inputs, outputs, 0, max_fields

        x, y = np.zeros(inputs), np.zeros(outputs)  # Run every loop once, to compile it.
        self.update(x, y)
        self.predict(x)
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_state, (self.state(),)  # A pickle need not hold the unused memory.

    def update(self, x: ArrayLike, y: ArrayLike) -> None:
        """Learn one sample.

        Args:
            x: The inputs, shape (d,). Nothing is learned if any is not finite.
            y: The outputs, shape (c,). An output that is NaN is skipped.
        """
        x, y = _vector("x", x, self._inputs), _vector("y", y, self._outputs)
        activations = self._activations[: self._count]
        outcome = steps.learn(self._state, self._settings, x, y, activations)
        if outcome >= 0:
            self._remove(outcome)
        elif outcome == steps.UNCOVERED and np.isfinite(x).all() and any(abs(y) < steps.LARGEST):
            self._create(x, y, activations)

    def predict(self, x: ArrayLike) -> tuple[Floats, Floats, float]:
        """Predict the c outputs for one input vector `x`, of shape (d,).

        Returns:
            The predicted mean and its standard deviation, both of shape (c,), and the coverage.
            Coverage is the largest Gaussian weight that any receptive field gives `x`, from 1 at a
            field's centre to 0 outside all fields. Outside all fields, the mean is 0 and the
            standard deviation is infinite.
        """
        mean, sigma = np.zeros(self._outputs), np.zeros(self._outputs)
        x = _vector("x", x, self._inputs)
        return mean, sigma, steps.predict_one(self._state, self._count, x, mean, sigma)

    def update_all(self, X: Floats, Y: Floats) -> None:
        """Learn the rows of `X`, shape (n, d), and `Y`, shape (n, c), one at a time."""
        for x, y in zip(X, Y, strict=True):
            self.update(x, y)

    def predict_all(self, X: Floats) -> tuple[Floats, ...]:
        """Predict the c outputs for each row of `X`, shape (n, d).

        Returns:
            The predicted means and their standard deviations, both of shape (n, c), and each row's
            coverage, shape (n,), from 1 at a receptive field's centre to 0 outside all fields.
        """
        return tuple(map(np.array, zip(*map(self.predict, X), strict=True)))

    def state(self) -> dict[str, NDArray[Any]]:
        """Return a copy of the hyperparameters and learned values, as arrays for `numpy.savez`."""
        learned = {name: part[: self._count].copy() for name, part in self._state._asdict().items()}
        settings = {"settings": np.array(self._settings), "max_fields": np.array(self.max_fields)}
        return settings | learned

    @classmethod
    def from_state(cls, arrays: Mapping[str, NDArray[Any]]) -> "ReceptiveFields":
        """Restore a model exactly from the arrays that `state` returned.

        Raises:
            ValueError: The arrays are incomplete, inconsistent or not finite.
        """
        try:
            width, forgetting, ridge, width_rate, _ = arrays["settings"].tolist()
            saved = FieldArrays(*(arrays[name] for name in FieldArrays._fields))
            count, outputs, inputs = saved.slope.shape
            fields = cls(
                inputs,
                outputs,
                width=width,
                max_fields=arrays["max_fields"].item(),
                method="pls" if saved.projections.shape[1] else "ridge",
                forgetting=forgetting,
                learn_widths=width_rate > 0,
                ridge=ridge,
            )
            # Compiled loops do not check bounds, so anything that does not fit is refused here.
            for name, part, values in zip(saved._fields, fields._state, saved, strict=True):
                if values.shape != part[:count].shape or not np.isfinite(values).all():
                    raise ValueError(f"{name} must be finite, with shape {part[:count].shape}.")
                np.copyto(part[:count], values, casting="no")
            in_range = np.isin(saved.projections, range(1, inputs + 1)).all()
            if not in_range or np.any(saved.precision <= 0) or np.any(saved.weight < 0):
                raise ValueError("projections, precision or weight is out of range.")
        except (KeyError, IndexError, TypeError, ValueError, MemoryError) as error:
            raise ValueError(f"These are not saved receptive fields: {error}") from error
        fields._count = count
        return fields

    def _create(self, x: Floats, y: Floats, activations: Floats) -> None:
        """Add a receptive field that is centred on `x`, and train it on the sample (`x`, `y`).

        A receptive field is a Gaussian region of the input space with its own linear model.
        `activations` holds each existing field's Gaussian weight at `x`. The new field copies the
        widths of the most active field, or has the initial width if none is active. If the model is
        full, the least used field is removed first.
        """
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
        steps.update_field(state, settings, k, x, y, 1.0, np.empty((2, len(x))))
        self._count += 1

    def _remove(self, k: int) -> None:
        """Remove the receptive field at index `k`, by moving the last field into its place."""
        self._count -= 1
        for part in self._state:
            part[k] = part[self._count]


def _vector(name: str, values: ArrayLike, size: int) -> Floats:
    """Return a float64 copy of `values`, or raise InputError unless it has shape (size,).

    The copy always has the same dtype and memory layout, so Numba never has to recompile. `name` is
    the argument's name, for the error message.
    """
    vector = np.array(values, dtype=np.float64)
    if vector.shape != (size,):
        raise InputError(f"{name} must have shape ({size},), not {vector.shape}.")
    return vector
