"""Where each field applies: a Gaussian whose width along each input is learned."""

import math

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled
from localfit_ros.learn.lwpr.settings import Settings

CUTOFF = 0.001
"""The activation below which a field neither learns nor answers."""
COVERED = 0.2
"""A sample that activates no field this much gets a field of its own."""

_WIDEST = 4.0  # In initial widths.


@compiled
def activate(centre: Floats, precision: Floats, x: Floats, activations: Floats) -> None:
    """Fill `activations` for the first so many fields: 1 at a centre, and 0 beyond the cutoff."""
    reach = -2 * math.log(CUTOFF)
    for k in range(len(activations)):
        squared = 0.0
        for j in range(len(x)):
            squared += precision[k, j] * (x[j] - centre[k, j]) ** 2
        activations[k] = math.exp(-0.5 * squared) if squared < reach else 0.0


@compiled
def reshape(
    centre: Floats, precision: Floats, x: Floats, w: float, surprise: float, settings: Settings
) -> None:
    """One step down the gradient of a field's penalised error, in the log of its precision.

    `surprise` is the squared error at `x` over the field's usual one, less 1. The field draws
    back from where it does badly, and the penalty spreads it where it does no harm.
    """
    initial = settings.width**-2
    for j in range(len(x)):
        sensitivity = 0.5 * w * precision[j] * (x[j] - centre[j]) ** 2
        penalty = settings.width_penalty * precision[j] / initial
        precision[j] *= math.exp(settings.width_rate * sensitivity * (surprise - penalty))
        precision[j] = max(precision[j], initial / _WIDEST**2)
