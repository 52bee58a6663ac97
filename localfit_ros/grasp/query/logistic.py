"""Logistic regression with a Gaussian prior, which fits both kinds of prior to a store."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from localfit_ros.arrays import Floats, Ints
from localfit_ros.grasp.query import constants as tuned


def object_weights(objects: Ints) -> Floats:
    """Return a weight for each row, such that no object's rows dominate a fit.

    The limit is lower while there are few objects, so that one odd part does not pass for a rule.
    """
    _, numbers, counts = np.unique(objects, return_inverse=True, return_counts=True)
    return np.minimum(min(tuned.ATTEMPTS_PER_OBJECT, 2 * len(counts)) / counts, 1.0)[numbers]


def fit_logistic(
    terms: Floats, held: Floats, weights: Floats, mean: Floats, spread: Floats
) -> Floats:
    """Return the most probable coefficients, with shape (k,), of a model of the log odds of a hold.

    Args:
        terms: What the coefficients multiply, with shape (n, k).
        held: Outcomes or hold rates from 0 to 1, with shape (n,).
        weights: How much each row counts, with shape (n,).
        mean: The prior mean of each coefficient, with shape (k,).
        spread: The prior standard deviation of each coefficient, with shape (k,).
    """

    def loss_and_gradient(deviations: Floats) -> tuple[float, Floats]:
        odds = terms @ (mean + spread * deviations)
        loss = weights @ (np.logaddexp(0, odds) - held * odds) + deviations @ deviations / 2
        return float(loss), spread * (terms.T @ (weights * (expit(odds) - held))) + deviations

    return np.asarray(mean + spread * minimize(loss_and_gradient, 0 * mean, jac=True).x)
