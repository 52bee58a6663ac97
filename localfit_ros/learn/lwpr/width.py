"""The initial width, chosen by trying several on the first samples."""

from collections.abc import Callable, Sequence

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.learn.lwpr.fields import ReceptiveFields
from localfit_ros.learn.neighbours.scaling import variances

_BLOCKS = 40  # Held out in blocks, since in a time series a row is much like the next.
_AS_GOOD = 1.05
_SHARE_OF_CAP = 2 / 3  # Fields multiply as they shrink, and later samples reach new places.


def candidates(points: Floats) -> list[float]:
    """Widths in ascending order, from a sliver of `points`, (n, d), to one field for them all."""
    radius = float(np.sqrt(points.var(axis=0).sum())) or 1.0
    return [radius * float(share) for share in np.geomspace(2**-6, 2, 15)]


def choose(
    build: Callable[[float], ReceptiveFields],
    widths: Sequence[float],
    points: Floats,
    targets: Floats,
) -> float:
    """The widest of ascending `widths` that is about as good as any that leaves room to grow."""
    held_out = np.arange(len(points)) * min(_BLOCKS, len(points)) // len(points) % 4 == 2
    if len(widths) == 1 or not held_out.any():
        return widths[-1]
    errors: dict[float, float] = {}
    for width in reversed(widths):
        fields = build(width)
        fields.update_all(points[~held_out], targets[~held_out])
        if errors and len(fields) > _SHARE_OF_CAP * fields.max_fields:
            break
        misses = fields.predict_all(points[held_out])[0] - targets[held_out]
        errors[width] = float(np.mean(misses**2 / variances(targets)))
    return max(width for width, error in errors.items() if error <= _AS_GOOD * min(errors.values()))
