"""Arithmetic on short vectors, for which a call into BLAS costs more than the work."""

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled


@compiled
def dot(a: Floats, b: Floats) -> float:
    """a · b."""
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total


@compiled
def blend(a: Floats, keep: float, b: Floats, gain: float) -> None:
    """a ← keep a + gain b."""
    for j in range(len(a)):
        a[j] = keep * a[j] + gain * b[j]
