"""Identify an arm: the errors in its URDF, the motors that its joints share, and its friction."""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import nnls

from localfit_ros.arrays import Flags, Floats, Structs, stride
from localfit_ros.friction.bodies import SPRING_TERMS, BodyChange, holding_uncertainty
from localfit_ros.friction.couplings import no_couplings
from localfit_ros.friction.curves import POSITION, VELOCITY
from localfit_ros.friction.fitting.identification.columns import (
    BY_LOAD,
    FRICTION,
    INERTIA,
    OFFSET,
    motor_places,
)
from localfit_ros.friction.fitting.identification.motors import find_couplings
from localfit_ros.friction.fitting.identification.prior import nearest_possible
from localfit_ros.friction.fitting.identification.regression import Posterior, Regression
from localfit_ros.friction.fitting.identification.shared_terms import SharedTerms, shared_terms
from localfit_ros.friction.fitting.samples import Samples
from localfit_ros.friction.fitting.selection import hold_out_groups
from localfit_ros.friction.model import Coefficients, Estimate, FrictionModel
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.learn.splits import group_folds
from localfit_ros.robot.regressor import MOMENTS, PARAMETERS

_MOST_ROWS = 6000
_LEAST_GAIN = 0.02  # New bodies must take this share off the arm's held-out error,
_HARM = 1.15  # and multiply no joint's by this.
_MINOR = 0.15  # Of the largest change in torque. A joint with less can go without.
_LARGEST_OFFSET = 2.0  # Standard deviations of its prior.
_SYSTEMATIC = 0.03  # Of a coefficient: the bias that filtering the motion can give it.
_TOLERATED = 0.1  # Of the change's usual torque: an uncertainty that is no reason to fade it.
_REACH = 2.0  # How far inertial torque goes on, over the fitted speeds and accelerations.
_LEAST_MOTION = 0.1  # rad/s and rad/s². A joint that stood still must not hold the others back.


class Identification:
    """Which terms an arm needs, going by the joints that have a residual in these rows."""

    def __init__(self, unfitted: FrictionModel, samples: Samples) -> None:
        rows = np.flatnonzero(np.isfinite(samples.residual).any(axis=1))
        self._unfitted, self._rows = unfitted, rows[stride(len(rows), _MOST_ROWS)]
        self._samples = samples = samples.rows(self._rows)
        self._body = unfitted.rigid_body()
        built_in = unfitted.source.gravity_built_in
        self._terms = terms = shared_terms(self._body, samples, gravity_built_in=built_in)
        regression = Regression(samples, terms, no_couplings())
        explained = terms.torques @ regression.solve().mean[regression.shared]
        self._couplings = find_couplings(replace(samples, residual=samples.residual - explained))
        if len(self._couplings):
            regression = Regression(samples, terms, self._couplings)
        self._regression, self._applied = regression, _winners(regression, samples, terms)

    def model(self, known: Flags | None = None) -> FrictionModel:
        """The unfitted model with its bodies, springs, couplings and coefficients.

        Args:
            known: (n, J) flags of the residuals to fit those terms on. The default is all of them.
        """
        model, regression, samples = self._unfitted, self._regression, self._samples
        known = np.isfinite(samples.residual) & (True if known is None else known[self._rows])
        posterior = regression.solve(known)
        covariance, change = posterior.covariance, model.bodies
        if not self._applied.any():
            posterior = regression.solve(known, bodies=False)
        elif self._body is not None:
            posterior = _possible(self._body.parameters(), self._terms, regression, posterior)
        if self._body is not None:
            change = self._change(self._body, Posterior(posterior.mean, covariance), known)
        by_load = np.zeros(len(model.joints))
        for joint, one in regression.joints.items():
            by_load[joint] = np.clip(posterior.mean[one.own][BY_LOAD] * one.prior[BY_LOAD], 0, 0.5)
        return replace(
            model,
            friction_by_load=by_load,
            bodies=change,
            couplings=_with_coefficients(self._couplings, regression, posterior),
            coefficients={
                model.joints[joint]: _coefficients(regression, posterior, samples, joint)
                for joint in regression.joints
            },
        )

    def _change(self, body: RigidBody, posterior: Posterior, known: Flags) -> BodyChange:
        """The change to the URDF, and the poses and motions in which the data supports it."""
        terms, shared, samples = self._terms, self._regression.shared, self._samples
        masses, count = terms.masses.stop, samples.residual.shape[1]
        kept = terms.gravity.stop + count * len(SPRING_TERMS)
        parameters, tilt, springs, _ = np.split(
            terms.root @ posterior.mean[shared], [masses, terms.gravity.stop, kept]
        )
        moments = np.flatnonzero(np.arange(masses) % PARAMETERS < MOMENTS)
        root = terms.root[np.r_[moments, terms.gravity.stop : kept]]
        covariance = root @ posterior.covariance[shared, shared] @ root.T

        rows = np.flatnonzero(known.any(axis=1))
        poses = samples.signals[rows[stride(len(rows), _MOST_ROWS // 10)], POSITION]
        gravity = body.regressors(poses, 0 * poses, 0 * poses)[..., :MOMENTS].copy()
        seen = [
            max(
                holding_uncertainty(covariance, one, joint, position)
                for one, position in zip(gravity[:, joint], poses[:, joint], strict=True)
            )
            for joint in range(count)
        ]
        noise = [self._regression.noise.get(joint, 1e-9) for joint in range(count)]
        size = abs(terms.torques[rows] @ posterior.mean[shared]).mean(axis=0)
        motions = abs(np.array([samples.signals[rows, VELOCITY], samples.acceleration[rows]]))
        speed, acceleration = _REACH * np.maximum(motions.max(axis=1), _LEAST_MOTION)
        return BodyChange(
            parameters=parameters.reshape(-1, PARAMETERS),
            applied=self._applied,
            tilt=tilt,
            springs=springs.reshape(count, -1),
            covariance=covariance,
            supported=np.max([seen, noise, _TOLERATED * size], axis=0),
            speed=speed,
            acceleration=acceleration,
        )


def _winners(regression: Regression, samples: Samples, terms: SharedTerms) -> Floats:
    """1 for each joint that is to have the identified bodies, going by held-out motion.

    Joints share bodies, so one that they clearly harm shows that something else is wrong, and
    then no joint gets them.
    """
    applied, joints = np.zeros(samples.residual.shape[1]), list(regression.joints)
    if not regression.shared.stop:
        return applied
    change = terms.torques[..., terms.gravity] @ regression.solve().mean[terms.gravity]
    offsets = [one.own.start + OFFSET for one in regression.joints.values()]
    ours, theirs = np.zeros((2, len(joints)))
    for held in group_folds(hold_out_groups(samples.run)):
        identified, urdf = (
            regression.solve(~held[:, None], bodies=on).mean for on in (True, False)
        )
        # Over a small range an offset fits as well as a weight, but friction gives no large one.
        urdf[offsets] = np.clip(urdf[offsets], -_LARGEST_OFFSET, _LARGEST_OFFSET)
        for total, unknowns in (ours, identified), (theirs, urdf):
            total += list(regression.loss(unknowns, held).values())
    ratios, sizes = ours / (theirs + 1e-12), abs(change[:, joints]).mean(axis=0)
    minor = sizes < _MINOR * sizes.max()
    kept = ~minor | (ratios < 1 + _LEAST_GAIN)
    if np.where(kept, ratios, 1.0).mean() < 1 - _LEAST_GAIN and (ratios[kept] < _HARM).all():
        applied[joints] = kept
    return applied


def _possible(
    parameters: Floats, terms: SharedTerms, regression: Regression, posterior: Posterior
) -> Posterior:
    """The nearest real bodies and motors, and the friction that goes with them."""
    mean, covariance = posterior
    joints, count = regression.joints.values(), parameters.size
    places = np.r_[terms.masses, [one.own.start + INERTIA for one in joints]]
    root = terms.root[terms.masses, terms.masses]
    units = block_diag(root, np.diag([one.prior[INERTIA] for one in joints]))
    found, spread = units @ mean[places], covariance[np.ix_(places, places)]
    real, motors = nearest_possible(
        parameters + found[:count].reshape(-1, PARAMETERS),
        found[count:],
        units @ spread @ units.T,
    )
    moved = np.linalg.solve(units, np.append(real - parameters, motors) - found)
    return Posterior(mean + covariance[:, places] @ np.linalg.solve(spread, moved), covariance)


def _with_coefficients(couplings: Structs, regression: Regression, posterior: Posterior) -> Structs:
    couplings = couplings.copy()
    for joint, one in regression.joints.items():
        own = posterior.mean[one.own] * one.prior
        for motor, place in motor_places(couplings, joint, len(own)).items():
            side = list(couplings["joints"][motor]).index(joint)
            couplings["coefficients"][motor, side] += own[place]
    return couplings


def _coefficients(
    regression: Regression, posterior: Posterior, samples: Samples, joint: int
) -> Coefficients:
    """The best non-negative line through a joint's friction, its offset and its motor's inertia."""
    one = regression.joints[joint]
    velocity = samples.signals[one.rows, VELOCITY, joint]
    line = np.column_stack([np.sign(velocity), velocity])
    curve = one.design[:, one.own][:, FRICTION]
    readings = np.zeros((4, len(one.prior)))
    readings[:2, FRICTION] = np.linalg.pinv(line) @ curve
    readings[2, OFFSET], readings[3, INERTIA] = one.prior[[OFFSET, INERTIA]]
    variances = np.diag(readings @ posterior.covariance[one.own, one.own] @ readings.T)
    values = readings @ posterior.mean[one.own]
    spreads = np.sqrt(abs(variances) + (_SYSTEMATIC * values) ** 2)
    values[:2] = nnls(line, curve @ posterior.mean[one.own][FRICTION])[0]
    return Coefficients(*map(Estimate, values.tolist(), spreads.tolist())).physical()
