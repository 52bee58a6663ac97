"""Standardising, so that an input's unit has no say in what is near."""

from dataclasses import dataclass

import numpy as np

from localfit_ros.arrays import Floats

_CONSTANT_SCALE = 1e-6


@dataclass(frozen=True)
class Scaling:
    """A centre and a scale for each input, both of shape (d,) and in the input's unit."""

    centre: Floats
    scale: Floats

    @classmethod
    def fit(cls, inputs: Floats, standardise: bool = True, rounding: float = 1e-12) -> "Scaling":
        """The scaling that gives `inputs`, (n, d), unit spread, or the one that changes nothing.

        An input that varies by no more than the share `rounding` is constant. It gets a tiny
        scale, so that any other value is far away.
        """
        if not standardise:
            return cls(np.zeros(inputs.shape[1]), np.ones(inputs.shape[1]))
        size = np.abs(inputs).max(axis=0)
        constant = np.ptp(inputs, axis=0) <= rounding * size
        floor = _CONSTANT_SCALE * np.where(size > 0, size, 1.0)
        return cls(
            np.where(constant, inputs[0], inputs.mean(axis=0)),
            np.where(constant, floor, inputs.std(axis=0)),
        )

    def __call__(self, inputs: Floats) -> Floats:
        """Scale `inputs`, of shape (m, d)."""
        return (inputs - self.centre) / self.scale


def variances(targets: Floats) -> Floats:
    """What to divide each column's squared error by: its variance, or 1 if it is constant."""
    return np.where(np.ptp(targets, axis=0) > 0, targets.var(axis=0), 1.0)
