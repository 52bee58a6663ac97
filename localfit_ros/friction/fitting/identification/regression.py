"""One robust Bayesian regression of every joint's residual torque.

The unknowns are those of the URDF, which all joints share, and then each joint's own columns.
Each is in units of its prior's standard deviation, so what the data does not settle stays at zero.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from localfit_ros.arrays import Flags, Floats, Ints, Structs, root_mean_square
from localfit_ros.friction.fitting.identification.columns import FRICTION, OFFSET, joint_columns
from localfit_ros.friction.fitting.identification.shared_terms import SharedTerms
from localfit_ros.friction.fitting.samples import Samples

_CORRELATION_TIME = 0.25  # Seconds of motion whose errors count as one observation.
_LONG_SPAN = 16  # Observations.
_OUTLYING = 4.0  # Standard deviations, at which a row has half its weight.
_LEAST_SHARED = 0.1  # Of the error's variance: what is taken as systematic, however white it is.
_ROUNDS = 7
_FEWEST_ROWS = 10
_LOW_FRICTION = 0.1  # The quantile of friction that an offset between directions stays below.
_STRONG_EVIDENCE = 5.0  # The log of the Bayes factor that an optional group of terms needs.


class Equations(NamedTuple):
    """One joint's rows."""

    rows: Ints
    design: Floats  # (n, unknowns)
    target: Floats
    own: slice  # Its own columns, among the unknowns.
    prior: Floats  # What one unit of each of those is.


class Posterior(NamedTuple):
    """The unknowns, given the data."""

    mean: Floats
    covariance: Floats


class Regression:
    """The regression on these rows, with the optional terms that they give strong evidence for."""

    def __init__(self, samples: Samples, terms: SharedTerms, couplings: Structs) -> None:
        self.shared, self._shape = slice(0, len(terms.root)), samples.residual.shape
        self.joints, self._gravity = _equations(samples, terms.torques, couplings), terms.gravity
        novelty = _novelty(samples)
        self._weights = {joint: novelty[one.rows] for joint, one in self.joints.items()}
        self._precision = np.ones(max((one.own.stop for one in self.joints.values()), default=0))
        self._used = np.ones(len(self._precision), dtype=bool)
        self.noise = {joint: root_mean_square(one.target) for joint, one in self.joints.items()}
        self._shared_noise = {joint: noise / 10 for joint, noise in self.noise.items()}
        for done in range(_ROUNDS if self.joints else 0):
            if done == _ROUNDS // 2:
                self._drop_unneeded(terms)
            self._reweigh(self.solve().mean, novelty)

    def solve(
        self, known: Flags | None = None, *, bodies: bool = True, less: Floats | None = None
    ) -> Posterior:
        """Solve for the unknowns. An optional term that was dropped is exactly zero.

        Args:
            known: (n, J) or (n, 1) flags of the residuals to use. The default is all of them.
            bodies: Whether the bodies and the tilt may change. If not, they are the URDF's.
            less: (n, J) torque in N m, to take out of the residual first.
        """
        known = np.broadcast_to(True if known is None else known, self._shape)
        information, evidence = np.diag(self._precision), np.zeros(len(self._precision))
        free = self._used.copy()
        free[self._gravity] &= bodies
        for joint, one in self.joints.items():
            weights = self._weights[joint] * known[one.rows, joint] / self._shared_noise[joint] ** 2
            used = np.r_[self.shared, one.own]
            used = used[free[used]]
            design = one.design[:, used]
            weighted = design.T * weights
            information[np.ix_(used, used)] += weighted @ design
            evidence[used] += weighted @ (
                one.target - (0 if less is None else less[one.rows, joint])
            )
        covariance = np.linalg.inv(information) * np.outer(self._used, self._used)
        return Posterior(np.linalg.solve(information, evidence), covariance)

    def errors(self, unknowns: Floats) -> Floats:
        """What these leave of each residual: (n, J), and NaN where there is none."""
        errors = np.full(self._shape, np.nan)
        for joint, one in self.joints.items():
            errors[one.rows, joint] = one.target - one.design @ unknowns
        return errors

    def loss(self, unknowns: Floats, rows: Flags) -> dict[int, float]:
        """Each joint's squared error on these rows, with spikes counted as the fit counts them."""
        return {
            joint: float(np.log1p(self._outlying(joint, unknowns)[rows[one.rows]] ** 2).sum())
            for joint, one in self.joints.items()
        }

    def _drop_unneeded(self, terms: SharedTerms) -> None:
        """Drop the optional group with the least evidence, until all that are left have enough."""
        places, (mean, covariance) = np.arange(len(self._used)), self.solve()
        while groups := [
            used for one in terms.optional if len(used := places[one][self._used[one]])
        ]:
            evidence = [
                _log_bayes_factor(mean[one], covariance[np.ix_(one, one)]) for one in groups
            ]
            dropped = self._small_constants(terms, mean)
            if not dropped and min(evidence) >= _STRONG_EVIDENCE:
                return
            dropped = dropped or groups[int(np.argmin(evidence))].tolist()
            self._used[dropped] = False
            gain = np.linalg.solve(covariance[np.ix_(dropped, dropped)], covariance[dropped]).T
            mean, covariance = mean - gain @ mean[dropped], covariance - gain @ covariance[dropped]

    def _small_constants(self, terms: SharedTerms, unknowns: Floats) -> list[int]:
        """Mean spring torques below their joint's friction, which may only differ by direction."""
        small = []
        for joint, one in self.joints.items():
            friction = one.design[:, one.own][:, FRICTION] @ unknowns[one.own][FRICTION]
            place, least = terms.constants[joint], np.quantile(abs(friction), _LOW_FRICTION)
            if self._used[place] and abs(one.design[0, place] * unknowns[place]) < least:
                small.append(place)
        return small

    def _outlying(self, joint: int, unknowns: Floats) -> Floats:
        one = self.joints[joint]
        return (one.target - one.design @ unknowns) / (_OUTLYING * self.noise[joint])

    def _reweigh(self, unknowns: Floats, novelty: Floats) -> None:
        for joint, one in self.joints.items():
            error = one.target - one.design @ unknowns
            least = 1e-4 * float(np.median(abs(one.target))) + 1e-12
            self.noise[joint] = noise = max(1.4826 * float(np.median(abs(error))), least)
            inlying = 1 / (1 + self._outlying(joint, unknowns) ** 2)
            self._weights[joint] = novelty[one.rows] * inlying
            # White noise averages out over neighbouring rows. What they share does not.
            shared = float(np.mean((error * inlying)[1:] * (error * inlying)[:-1]))
            # An error that lasts for many observations counts as fewer.
            spans = (np.cumsum(novelty[one.rows]) // _LONG_SPAN).astype(int)
            sums = np.bincount(spans, self._weights[joint] * error)
            lasting = float(sums @ sums / novelty[one.rows].sum())
            self._shared_noise[joint] = max(shared, lasting, _LEAST_SHARED * noise**2) ** 0.5
            # A sensor's bias can be far larger than friction, so the offset's prior gives way.
            offset = one.own.start + OFFSET
            self._precision[offset] = 1 / (1 + unknowns[offset] ** 2 / 2)


def _log_bayes_factor(mean: Floats, covariance: Floats) -> float:
    """For a group of unknowns against zero: the Savage-Dickey ratio, under a unit normal prior."""
    return float(mean @ np.linalg.solve(covariance, mean) + np.linalg.slogdet(covariance)[1]) / 2


def _equations(samples: Samples, bodies: Floats, couplings: Structs) -> Mapping[int, Equations]:
    rows = {
        joint: found
        for joint, residual in enumerate(samples.residual.T)
        if len(found := np.flatnonzero(np.isfinite(residual))) >= _FEWEST_ROWS
    }
    columns = {
        joint: joint_columns(samples.rows(own), joint, couplings, has_bodies=bodies.size > 0)
        for joint, own in rows.items()
    }
    ends = np.cumsum([bodies.shape[2], *(len(one.prior) for one in columns.values())])
    equations = {}
    for place, (joint, (values, prior, known)) in enumerate(columns.items()):
        own, design = slice(*ends[place : place + 2]), np.zeros((len(values), ends[-1]))
        design[:, : ends[0]], design[:, own] = bodies[rows[joint], joint], values * prior
        target = samples.residual[rows[joint], joint] - known
        equations[joint] = Equations(rows[joint], design, target, own, prior)
    return equations


def _novelty(samples: Samples) -> Floats:
    """The share of an observation that each row is.

    An arm's errors are systematic. A higher logging rate or another lap shows the same ones again,
    so rows that are near in position and speed share one observation between them.
    """
    states = samples.states()
    steps, travel = np.diff(samples.time), np.linalg.norm(np.diff(states, axis=0), axis=1)
    if not (steps > 0).any():
        return np.ones(len(states))
    later = min(max(round(_CORRELATION_TIME / 2 / np.median(steps[steps > 0])), 1), len(travel))
    radius = np.median(np.linalg.norm(states[later:] - states[:-later], axis=1))
    return np.asarray(1 / KDTree(states).query_ball_point(states, radius, return_length=True))
