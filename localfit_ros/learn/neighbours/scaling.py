"""Standardise inputs, so that their units do not affect which points are near each other."""

from dataclasses import dataclass

import numpy as np

from localfit_ros.arrays import Floats

_CONSTANT_SCALE = 1e-6  # The scale of an input that never varied, as a share of its value.


@dataclass(frozen=True)
class Scaling:
    """A centre and a scale for each input, both of shape (d,) and in the input's unit."""

    centre: Floats
    scale: Floats

    @classmethod
    def fit(cls, inputs: Floats, standardise: bool = True, rounding: float = 1e-12) -> "Scaling":
        """Return the scaling that gives each input zero mean and unit variance.

        Args:
            inputs: The training inputs, shape (n, d).
            standardise: If false, the scaling that is returned changes nothing.
            rounding: An input that varies by no more than this share of its size is constant. It
                gets a tiny scale, so that any other value is far away.
        """
        if not standardise:
            return cls(np.zeros(inputs.shape[1]), np.ones(inputs.shape[1]))
        size = np.abs(inputs).max(axis=0)
        constant = np.ptp(inputs, axis=0) <= rounding * size
        floor = _CONSTANT_SCALE * np.where(size > 0, size, 1.0)
        centre = np.where(constant, inputs[0], inputs.mean(axis=0))
        return cls(centre, np.where(constant, floor, inputs.std(axis=0)))

    def __call__(self, inputs: Floats) -> Floats:
        """Return `inputs`, of shape (m, d), less the centre and divided by the scale."""
        return (inputs - self.centre) / self.scale


def radius(points: Floats) -> float:
    """Return the RMS distance of (n, d) points from their mean, or 1 if they all coincide."""
    return float(np.sqrt(points.var(axis=0).sum())) or 1.0


def variances(targets: Floats) -> Floats:
    """Return each column's variance, or 1 for a constant column, to divide squared errors by."""
    return np.where(np.ptp(targets, axis=0) > 0, targets.var(axis=0), 1.0)
