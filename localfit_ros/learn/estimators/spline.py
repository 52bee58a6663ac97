"""The cubic smoothing spline as a linear smoother, built on SciPy's B-splines.

It is the curve that `scipy.interpolate.make_smoothing_spline` fits. That function refuses repeated
inputs, and does not give the weights that `explain` and leave-one-out errors need.
"""

from collections.abc import Iterator

import numpy as np
from scipy.interpolate import BSpline

from localfit_ros.arrays import Floats, Ints
from localfit_ros.learn.estimators.smoothers import Smoother, Weighting, normalised

_MOST_KNOTS = 100  # With more distinct inputs than this, the knots are evenly spaced quantiles.
_CLOSEST_KNOTS = 1e-6  # The smallest gap between knots, as a share of the inputs' range.


class PenalisedSpline(Smoother):
    """Finds the f that minimises Σ (y − f(x))² + penalty ∫ f''(x)² dx, for points of shape (n, 1).

    f is written as a straight line plus curved terms, whose roughness is the sum of their squared
    coefficients. That makes the fit a ridge regression, so one decomposition serves every penalty,
    and a huge penalty leaves exactly the least-squares line.
    """

    def __init__(self, points: Floats) -> None:
        super().__init__(points)
        knots = np.unique(points)
        if len(knots) > _MOST_KNOTS:
            knots = np.quantile(knots, np.linspace(0, 1, _MOST_KNOTS))
        self._knots = knots[np.diff(knots, prepend=-np.inf) > _CLOSEST_KNOTS * np.ptp(knots)]
        self._curve = _curved_terms(self._knots) if len(self._knots) > 2 else None
        line, bends = self._basis(points[:, 0])
        self._line_fit = np.linalg.pinv(line)
        self._line_in_bends = self._line_fit @ bends
        self._svd = np.linalg.svd(bends - line @ self._line_in_bends, full_matrices=False)

    def weigh(self, queries: Floats, values: list[float], own: Ints | None) -> Iterator[Weighting]:
        (line, bends), (modes, strengths, directions) = self._basis(queries[:, 0]), self._svd
        straight = line @ self._line_fit
        bending = (bends - line @ self._line_in_bends) @ directions.T
        for penalty in values:
            coefficients = straight + (bending * (strengths / (strengths**2 + penalty))) @ modes.T
            if own is not None:
                # In a least-squares fit, the other rows take up a left-out row's share in
                # proportion. If that row alone set the slope, it gets the others' mean instead.
                others = np.arange(len(self.points)) != own[:, None]
                alone = (coefficients * others).sum(axis=1, keepdims=True) < 1e-12
                coefficients = normalised(np.where(alone, 1, coefficients) * others)
            yield Weighting(normalised(np.maximum(coefficients, 0)), coefficients)

    def _basis(self, x: Floats) -> tuple[Floats, Floats]:
        """Evaluate the line's two terms and the curved terms, which go straight past the ends."""
        low, high = self._knots[0], self._knots[-1]
        along = (x - low) / (high - low) if high > low else np.zeros_like(x)
        line = np.column_stack([np.ones_like(x), along])
        if self._curve is None:
            return line, np.zeros((len(x), 1))
        inside = np.clip(x, low, high)
        return line, self._curve(inside) + (x - inside)[:, None] * self._curve(inside, nu=1)


def _curved_terms(knots: Floats) -> BSpline:
    """Return natural cubic splines on three or more knots, with orthonormal second derivatives."""
    gaps = np.diff(knots)
    # These are the integrals of the products of the hat functions on the inner knots.
    overlaps = np.diag(gaps[:-1] + gaps[1:]) / 3
    overlaps += (np.diag(gaps[1:-1], 1) + np.diag(gaps[1:-1], -1)) / 6
    heights = np.pad(np.linalg.inv(np.linalg.cholesky(overlaps)).T, ((1, 1), (0, 0)))
    return BSpline(np.pad(knots, 1, mode="edge"), heights, k=1).antiderivative(2)
