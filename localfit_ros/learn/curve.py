"""The error at every value tried for a setting, kept so that a user can see how much it matters."""

from dataclasses import dataclass

import numpy as np

from localfit_ros.arrays import Floats

_FLAT_SPAN = 2.0
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class TuningCurve:
    """Errors by value of one setting. Every array has shape (values,)."""

    setting: str
    values: Floats
    held_out: Floats
    training: Floats
    standard_error: Floats  # Of the held-out error.

    @property
    def best(self) -> float:
        """The value with the least held-out error; of equals the largest, which smooths most."""
        return float(self._within(_ROUNDING * abs(float(np.nanmin(self.held_out)))).max())

    @property
    def plateau(self) -> tuple[float, float]:
        """The smallest and largest values within one standard error of the least error."""
        good = self._within(self.standard_error[np.nanargmin(self.held_out)])
        return float(good.min()), float(good.max())

    @property
    def flat(self) -> bool:
        """Whether values a factor of two apart do equally well."""
        low, high = self.plateau
        return high > low and high >= _FLAT_SPAN * low

    def describe(self) -> str:
        """The choice and how much it matters, in a sentence or two."""
        chosen = f"{self.setting} = {self.best:.4g}"
        error = f"held-out error ({np.nanmin(self.held_out):.3g})"
        if len(self.values) == 1:
            return f"{chosen} was the only value tried for its {error}."
        verdict = "The minimum is sharp, so the choice matters."
        if self.flat:
            low, high = self.plateau
            verdict = f"The minimum is flat: {low:.4g} to {high:.4g} do about as well."
        return f"{chosen} has the least {error}. {verdict}"

    def _within(self, margin: float) -> Floats:
        good: Floats = self.values[self.held_out <= np.nanmin(self.held_out) + np.fmax(margin, 0)]
        return good
