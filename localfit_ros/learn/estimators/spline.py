"""The cubic smoothing spline as a linear smoother, on SciPy's B-splines.

It is the curve that `scipy.interpolate.make_smoothing_spline` fits. That function does not give
the weights that evidence and leave-one-out need, and refuses repeated inputs.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.interpolate import BSpline

from localfit_ros.arrays import Floats, Ints
from localfit_ros.learn.estimators.smoothers import Smoother, Weighting, normalised

_MOST_KNOTS = 100
_CLOSEST_KNOTS = 1e-6  # As a share of the range.


class PenalisedSpline(Smoother):
    """The f that minimises Σ (y - f(x))² + penalty ∫ f''(x)² dx, for points of shape (n, 1).

    f is a line plus bends whose roughness is their sum of squares, which makes this a ridge
    regression: one decomposition serves every penalty, and a huge one leaves exactly the line.
    """

    def __init__(self, points: Floats) -> None:
        super().__init__(points)
        self._knots = _choose_knots(points[:, 0])
        self._curve = _unit_bends(self._knots)
        line, bends = self._basis(points[:, 0])
        self._line_fit = np.linalg.pinv(line)
        self._line_in_bends = self._line_fit @ bends
        self._modes, self._strengths, self._directions = np.linalg.svd(
            bends - line @ self._line_in_bends, full_matrices=False
        )

    def weigh(
        self, queries: Floats, values: Sequence[float], own: Ints | None = None
    ) -> Iterator[Weighting]:
        """Shrink each mode of bending by each penalty."""
        line, bends = self._basis(queries[:, 0])
        straight = line @ self._line_fit
        bending = (bends - line @ self._line_in_bends) @ self._directions.T
        for penalty in values:
            gains = self._strengths / (self._strengths**2 + penalty)
            coefficients = straight + (bending * gains) @ self._modes.T
            if own is not None:
                coefficients = _without(coefficients, own)
            yield Weighting(normalised(np.maximum(coefficients, 0)), coefficients)

    def _basis(self, x: Floats) -> tuple[Floats, Floats]:
        """The line's two columns and the bends' columns at `x`, (m,). Straight past the ends."""
        low, high = self._knots[0], self._knots[-1]
        along = (x - low) / (high - low) if high > low else np.zeros_like(x)
        line = np.column_stack([np.ones_like(x), along])
        if self._curve is None:
            return line, np.zeros((len(x), 1))
        inside = np.clip(x, low, high)
        return line, self._curve(inside) + (x - inside)[:, None] * self._curve(inside, nu=1)


def _choose_knots(x: Floats) -> Floats:
    """Every distinct value, or evenly spaced quantiles of them if there are very many."""
    knots = np.unique(x)
    if len(knots) > _MOST_KNOTS:
        knots = np.quantile(knots, np.linspace(0, 1, _MOST_KNOTS))
    apart: Floats = knots[np.diff(knots, prepend=-np.inf) > _CLOSEST_KNOTS * np.ptp(knots)]
    return apart


def _unit_bends(knots: Floats) -> BSpline | None:
    """Natural cubic splines whose second derivatives are orthonormal. Two knots allow none."""
    if len(knots) < 3:
        return None
    gaps = np.diff(knots)
    # The integrals of the products of the hat functions on the inner knots.
    overlaps = np.diag(gaps[:-1] + gaps[1:]) / 3
    overlaps += (np.diag(gaps[1:-1], 1) + np.diag(gaps[1:-1], -1)) / 6
    heights = np.pad(np.linalg.inv(np.linalg.cholesky(overlaps)).T, ((1, 1), (0, 0)))
    return BSpline(np.pad(knots, 1, mode="edge"), heights, k=1).antiderivative(2)


def _without(coefficients: Floats, own: Ints) -> Floats:
    """Leave one out: in a least-squares fit the other rows take up its share in proportion."""
    others = np.arange(coefficients.shape[1]) != own[:, None]
    remaining = coefficients * others
    # A row that alone sets the slope leaves nothing to scale, and gets the others' mean.
    alone = remaining.sum(axis=1, keepdims=True) < 1e-12
    return normalised(np.where(alone, others, remaining))
