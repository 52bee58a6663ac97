"""The error at every value tried for a setting, which shows how much the choice matters."""

from dataclasses import dataclass

import numpy as np

from localfit_ros.arrays import Floats

_FLAT_SPAN = 2.0  # A minimum is flat if values that differ by this factor do equally well.
_ROUNDING = 1e-9  # Errors that differ by less than this share are equal.


@dataclass(frozen=True, eq=False)
class TuningCurve:
    """An estimator's error at each of v values of one setting.

    The error is the Brier score for a classifier, and squared error over variance for a regressor.

    Attributes:
        setting: The name of the setting, such as "k" or "bandwidth".
        values: Shape (v,), in ascending order.
        held_out: Shape (v,), the error on rows that were held out.
        training: Shape (v,), the error on rows that were among their own neighbours.
        standard_error: Shape (v,), the standard error of `held_out`.
    """

    setting: str
    values: Floats
    held_out: Floats
    training: Floats
    standard_error: Floats

    @property
    def best(self) -> float:
        """The value with the least held-out error. The largest, which smooths most, wins a tie."""
        return float(self.values[self.held_out <= np.nanmin(self.held_out) * (1 + _ROUNDING)].max())

    @property
    def plateau(self) -> tuple[float, float]:
        """The smallest and largest values whose error is within a standard error of the least."""
        least = np.nanargmin(self.held_out)
        good = self.held_out <= self.held_out[least] + np.fmax(self.standard_error[least], 0)
        return float(self.values[good].min()), float(self.values[good].max())

    @property
    def flat(self) -> bool:
        """Whether values that are a factor of two apart do equally well."""
        low, high = self.plateau
        return high > low and high >= _FLAT_SPAN * low

    def describe(self) -> str:
        """Return a short text that says which value is best, and how much the choice matters."""
        chosen = f"{self.setting} = {self.best:.4g}"
        error = f"held-out error ({np.nanmin(self.held_out):.3g})"
        if len(self.values) == 1:
            return f"{chosen} was the only value tried for its {error}."
        flat = "flat: {:.4g} to {:.4g} do about as well".format(*self.plateau)
        verdict = flat if self.flat else "sharp, so the choice matters"
        return f"{chosen} has the least {error}. The minimum is {verdict}."
