"""Fits all joints' residual torque (effort minus model torque) in one robust Bayesian regression.

The first unknowns are shared by all joints: link inertia errors, base tilt and springs. Each
joint's own friction and motor terms follow. Every unknown is in units of its prior standard
deviation, so one that the data does not determine stays at zero.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from localfit_ros.arrays import Flags, Floats, Structs
from localfit_ros.friction.control.constants import BLOCK, CLEAR_ERROR
from localfit_ros.friction.fitting import constants as tuned
from localfit_ros.friction.fitting.identification.terms import FRICTION, SharedTerms, joint_columns
from localfit_ros.friction.fitting.motion import robust_deviation
from localfit_ros.friction.fitting.samples import Samples


class Posterior(NamedTuple):
    """The Gaussian posterior of the regression's unknowns, in units of their prior deviations."""

    mean: Floats
    covariance: Floats


class Regression:
    """A robust Bayesian linear regression of the torque that the rigid-body model misses.

    That residual torque is fitted for J joints at once, over n samples. The constructor
    down-weights outliers, and drops any spring or base tilt terms that the data does not support.
    `solve` then returns the estimates.

    Attributes:
        known: Whether each sample has a residual torque for each joint, with shape (n, J).
        fitted: Whether each joint has any such sample.
        own: The indices of the k unknowns, such as friction coefficients, that belong to each joint
            alone, with shape (J, k).
        prior: The prior standard deviations of those unknowns in SI units, with shape (J, k).
        columns: The torque in N m that one prior standard deviation of each of those unknowns
            causes in each sample, with shape (J, n, k).
        noise: A robust standard deviation of each joint's error, in N m.
    """

    def __init__(self, samples: Samples, terms: SharedTerms, couplings: Structs) -> None:
        """Build the design matrix, and weight the samples by iteratively reweighted least squares.

        Args:
            samples: The training samples, with the residual torque to fit.
            terms: The terms that affect the whole arm: link inertias, base tilt and springs.
            couplings: One COUPLING record for each motor that two joints share.
        """
        self.terms, self.known = terms, np.isfinite(samples.residual)
        self.fitted = self.known.sum(axis=0) > 0
        (rows, count), shared = self.known.shape, len(terms.root)
        found = {
            joint: joint_columns(samples.rows(known), joint, couplings, has_bodies=shared > 0)
            for joint, known in enumerate(self.known.T)
            if known.any()
        }
        width = max((len(prior) for _, prior, _ in found.values()), default=FRICTION.stop)
        self.prior, self.columns = np.zeros((count, width)), np.zeros((count, rows, width))
        self._target = samples.residual.copy()
        for joint, (values, prior, torque) in found.items():
            self.prior[joint], self.columns[joint, self.known[:, joint]] = prior, values * prior
            self._target[self.known[:, joint], joint] -= torque
        self.own = shared + np.arange(self.prior.size).reshape(count, width)
        self._design = np.dstack([terms.torques.swapaxes(0, 1), self.columns])
        self._places = [np.r_[:shared, own] for own in self.own]  # The unknowns of those columns.
        self._used, novelty = np.ones(shared + self.own.size, dtype=bool), _novelty(samples)

        self._reweigh(self._target, novelty)
        for done in range(tuned.ROBUST_ROUNDS):
            if done == tuned.ROBUST_ROUNDS // 2:
                self._drop_unneeded()
            self._reweigh(self.errors(self.solve().mean), novelty)

    def solve(
        self, known: Flags | bool = True, *, bodies: bool = True, less: Floats | float = 0.0
    ) -> Posterior:
        """Return the posterior mean and covariance of the regression's unknowns.

        A spring or tilt term that was dropped for lack of evidence is exactly zero.

        Args:
            known: A mask of the samples to use, with shape (n, 1), or (n, J) for a separate choice
                for each joint. The default is all of them.
            bodies: Whether to fit the link inertias and base tilt. If not, they stay as in the
                URDF.
            less: A torque in N m to subtract from the regression's target first, with shape (n, J).
        """
        information, evidence = np.zeros((len(self._used),) * 2), np.zeros(len(self._used))
        weights, targets = (self._weights * known).T, (self._target - less).T
        for design, places, weight, target in zip(
            self._design, self._places, weights, targets, strict=True
        ):
            scaled = design[rows := weight > 0] * np.sqrt(weight[rows, None])
            information[np.ix_(places, places)] += scaled.T @ scaled
            evidence[places] += (target[rows] * np.sqrt(weight[rows])) @ scaled
        free = self._used.copy()
        free[: self.terms.springs.start] &= bodies
        covariance = np.linalg.inv(np.eye(len(free)) + information * np.outer(free, free))
        return Posterior(covariance @ (evidence * free), covariance * self._used)

    def errors(self, unknowns: Floats) -> Floats:
        """Return the residual torque minus the torque predicted by these values of the `unknowns`.

        The result has shape (n, J), is in N m, and is NaN wherever a joint has no residual torque.
        """
        return np.asarray(self._target - (self._design @ unknowns[self._places, None])[..., 0].T)

    def outlying(self, errors: Floats) -> Floats:
        """Return an outlier score for each torque error, for use in a Cauchy loss.

        `errors` and the result have shape (samples, J). The score is the squared ratio of the error
        to a multiple of the joint's noise. A sample is weighted by 1 / (1 + score), so a score of 1
        halves its weight.
        """
        return np.nan_to_num(errors / (CLEAR_ERROR * self.noise)) ** 2

    def _reweigh(self, errors: Floats, novelty: Floats) -> None:
        """Update each joint's noise estimate and each sample's weight from the torque errors.

        `errors` has shape (samples, J). Outliers are down-weighted as in a Cauchy loss. Each weight
        is also multiplied by the sample's `novelty`, which is 1 divided by the number of similar
        samples, so that near duplicates together count as one observation.
        """
        least = 1e-4 * robust_deviation(self._target) + 1e-12
        self.noise = np.maximum(robust_deviation(errors), least)
        inlying = self.known / (1 + self.outlying(errors))
        # White noise averages out over neighbouring rows. The error that they share does not.
        errors = np.nan_to_num(errors) * inlying
        shared = (errors[1:] * errors[:-1]).sum(axis=0) / (self.known.sum(axis=0) + 1)
        # An error that lasts for many observations counts as fewer of them.
        for joint in np.flatnonzero(self.fitted):
            seen = novelty * self.known[:, joint]
            spans = (np.cumsum(seen) // tuned.LASTING_ERROR).astype(int)
            sums = np.bincount(spans, seen * errors[:, joint])
            shared[joint] = max(shared[joint], sums @ sums / seen.sum())
        variance = np.maximum(shared, tuned.MIN_SYSTEMATIC_SHARE * self.noise**2)
        self._weights = novelty[:, None] * inlying / variance

    def _drop_unneeded(self) -> None:
        """Remove the spring and base tilt terms that the data does not support.

        Terms are tested in groups, such as the base tilt or one joint's spring. The group with the
        lowest Bayes factor is fixed at zero, and this repeats until every remaining group has
        strong evidence.
        """
        mean, covariance = self.solve()
        groups = [np.array(group, dtype=int) for group in self.terms.optional()]
        while groups := [one[self._used[one]] for one in groups if self._used[one].any()]:
            evidence = [_log_bayes_factor(mean[one], covariance[one][:, one]) for one in groups]
            if not (dropped := self._small_constants(mean)):
                if min(evidence) >= tuned.MIN_LOG_BAYES_FACTOR:
                    return
                dropped = groups[np.argmin(evidence)].tolist()
            self._used[dropped] = False
            gain = np.linalg.solve(covariance[dropped][:, dropped], covariance[dropped]).T
            mean, covariance = mean - gain @ mean[dropped], covariance - gain @ covariance[dropped]

    def _small_constants(self, unknowns: Floats) -> list[int]:
        """Return the indices of fitted constant torques that are too small to indicate a spring.

        Each joint's spring model has a constant term. If that is smaller than the joint's friction,
        it may only be friction that differs between the two directions of motion. `unknowns` holds
        the regression's current estimates.
        """
        small = []
        for joint, place in enumerate(self.terms.springs):
            curve = self.columns[joint, self.known[:, joint]][:, FRICTION]
            if len(curve) and self._used[place]:
                friction = np.quantile(abs(curve @ unknowns[self.own[joint, FRICTION]]), 0.1)
                if abs(self._design[joint, 0, place] * unknowns[place]) < friction:
                    small.append(place)
        return small


def _log_bayes_factor(mean: Floats, covariance: Floats) -> float:
    """Return the log Bayes factor for a group of coefficients being non-zero instead of zero.

    It is the Savage-Dickey ratio, for the given posterior and a standard normal prior.
    """
    return float(mean @ np.linalg.solve(covariance, mean) + np.linalg.slogdet(covariance)[1]) / 2


def _novelty(samples: Samples) -> Floats:
    """Return a weight for each sample, which is 1 divided by the number of similar samples.

    Samples are similar if they are close in joint position and velocity. An arm makes the same
    torque error whenever it is in the same state, so a higher logging rate or a repeated motion
    adds no independent information.
    """
    states, steps = samples.states(), np.diff(samples.time)
    if not (steps > 0).any():
        return np.ones(len(states))
    later = np.clip(round(BLOCK / 2 / np.median(steps[steps > 0])), 1, len(steps))
    radius = np.median(np.linalg.norm(states[later:] - states[:-later], axis=1))
    return np.asarray(1 / KDTree(states).query_ball_point(states, radius, return_length=True))
