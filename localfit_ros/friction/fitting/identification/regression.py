"""One robust Bayesian regression of every joint's residual torque.

The unknowns are the URDF's, which all joints share, followed by each joint's own. Each is in units
of its prior standard deviation, so an unknown that the data does not determine stays at zero.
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
    """A Gaussian distribution of the unknowns, given the data."""

    mean: Floats
    covariance: Floats


class Regression:
    """The regression on n rows of J joints, with the optional terms that the rows call for.

    Attributes:
        known: (n, J) flags of the rows in which each joint has a residual.
        fitted: (J,) flags of the joints that have any such row.
        own: (J, k) indices of each joint's own unknowns.
        prior: (J, k) prior standard deviations of those unknowns, in SI units.
        columns: (J, n, k) torque of each of those unknowns, in N m.
        noise: (J,) robust standard deviation of each joint's error, in N m.
    """

    def __init__(self, samples: Samples, terms: SharedTerms, couplings: Structs) -> None:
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
        """Solve for the unknowns. An optional term that was dropped is exactly zero.

        Args:
            known: (n, J) or (n, 1) flags of the residuals to use. The default is all of them.
            bodies: Whether the bodies and the tilt may change. If not, they are the URDF's.
            less: (n, J) torque in N m, to subtract from the residual first.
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
        """Return the (n, J) torque that these unknowns leave, which is NaN with no residual."""
        return np.asarray(self._target - (self._design @ unknowns[self._places, None])[..., 0].T)

    def outlying(self, errors: Floats) -> Floats:
        """Return (n, J) squared errors, scaled so that a row has half its weight at 1."""
        return np.nan_to_num(errors / (CLEAR_ERROR * self.noise)) ** 2

    def _reweigh(self, errors: Floats, novelty: Floats) -> None:
        """Estimate each joint's noise, and weight the rows as a Cauchy loss does."""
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
        """Drop the optional group with the least evidence, until all that remain have enough."""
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
        """Return the mean spring torques that may only be friction which differs by direction."""
        small = []
        for joint, place in enumerate(self.terms.springs):
            curve = self.columns[joint, self.known[:, joint]][:, FRICTION]
            if len(curve) and self._used[place]:
                friction = np.quantile(abs(curve @ unknowns[self.own[joint, FRICTION]]), 0.1)
                if abs(self._design[joint, 0, place] * unknowns[place]) < friction:
                    small.append(place)
        return small


def _log_bayes_factor(mean: Floats, covariance: Floats) -> float:
    """Return the log of the evidence that unknowns are not zero, by the Savage-Dickey ratio."""
    return float(mean @ np.linalg.solve(covariance, mean) + np.linalg.slogdet(covariance)[1]) / 2


def _novelty(samples: Samples) -> Floats:
    """Return the (n,) share of one independent observation that each row counts for.

    An arm's errors are systematic. A higher logging rate or another lap shows the same ones again,
    so rows that are near in position and speed share one observation between them.
    """
    states, steps = samples.states(), np.diff(samples.time)
    if not (steps > 0).any():
        return np.ones(len(states))
    later = np.clip(round(BLOCK / 2 / np.median(steps[steps > 0])), 1, len(steps))
    radius = np.median(np.linalg.norm(states[later:] - states[:-later], axis=1))
    return np.asarray(1 / KDTree(states).query_ball_point(states, radius, return_length=True))
