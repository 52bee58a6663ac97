"""Identifies an arm: the errors in its URDF, the motors that its joints share, and its friction."""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import nnls

from localfit_ros.arrays import Flags, Floats, stride
from localfit_ros.friction.bodies import BodyChange, holding_uncertainty
from localfit_ros.friction.control.constants import TORQUE_ACCURACY
from localfit_ros.friction.couplings import no_couplings
from localfit_ros.friction.curves import POSITION, VELOCITY
from localfit_ros.friction.fitting import constants as tuned
from localfit_ros.friction.fitting.identification.motors import find_couplings
from localfit_ros.friction.fitting.identification.prior import nearest_possible
from localfit_ros.friction.fitting.identification.regression import Posterior, Regression
from localfit_ros.friction.fitting.identification.terms import (
    BY_LOAD,
    FRICTION,
    INERTIA,
    OFFSET,
    shared_terms,
)
from localfit_ros.friction.fitting.samples import Samples
from localfit_ros.friction.model import Coefficients, Estimate, FrictionModel
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.robot.regressor import MOMENTS, PARAMETERS


class Identification:
    """Identifies an arm's link mass errors, springs and shared motors from its training data.

    The constructor decides which of those terms the data supports. `model` then fits their values,
    on all rows or on one cross-validation fold.

    Args:
        blank: A friction model of the arm that outputs zero torque, to which the results are added.
        samples: The training samples. A joint whose torque is NaN in all of them is left out.
    """

    def __init__(self, blank: FrictionModel, samples: Samples) -> None:
        rows = np.flatnonzero(np.isfinite(samples.residual).any(axis=1))
        self.blank, self._rows = blank, rows[stride(len(rows), tuned.MAX_REGRESSION_ROWS)]
        self._samples = samples = samples.rows(self._rows)
        self._body = blank.rigid_body()
        terms = shared_terms(self._body, samples, gravity_built_in=blank.source.gravity_built_in)
        self._regression = Regression(samples, terms, no_couplings())
        explained = terms.torques @ self._regression.solve().mean[: len(terms.root)]
        self._couplings = find_couplings(replace(samples, residual=samples.residual - explained))
        if len(self._couplings):
            self._regression = Regression(samples, terms, self._couplings)
        self._applied = self._joints_that_gain()

    def model(self, known: Flags | None = None) -> FrictionModel:
        """Return a friction model with the identified masses, springs and shared motors.

        The model also has each joint's reported friction coefficients, but no friction curves yet.

        Args:
            known: For cross-validation, a mask of the samples to fit on for each joint, with shape
                (n, J). By default all samples are used, and the link inertias are also adjusted to
                be physically possible. Cross-validation skips that adjustment, because it is slow
                and hardly changes the torque.
        """
        regression, model = self._regression, self.blank
        used = regression.known & (True if known is None else known[self._rows])
        mean, covariance = posterior = regression.solve(used)
        if not self._applied.any():
            mean, _ = posterior = regression.solve(used, bodies=False)
        elif self._body is not None and known is None:
            mean, _ = posterior = self._possible(self._body, posterior)
        if self._body is not None:
            model = replace(model, bodies=self._body_change(self._body, mean, covariance, used))
        own, couplings = mean[regression.own] * regression.prior, self._couplings.copy()
        for number, motor in enumerate(couplings):  # Their terms are each joint's last.
            by_motor = own[motor["joints"], -couplings["coefficients"][:, 0].size :]
            motor["coefficients"] += np.hsplit(by_motor, len(couplings))[number]
        fitted = np.flatnonzero(regression.fitted).tolist()
        return replace(
            model,
            friction_by_load=np.clip(own[:, BY_LOAD], 0, 0.5),
            couplings=couplings,
            coefficients={model.joints[one]: self._coefficients(posterior, one) for one in fitted},
        )

    def _joints_that_gain(self) -> Floats:
        """Return 1 for each joint that should use the identified masses, and 0 for the URDF's.

        No joint uses the identified masses unless they lower the whole arm's held-out error. A
        joint whose own error they clearly raise keeps the URDF's masses. A slight rise is
        tolerated, because a joint's spring was fitted together with the new masses.
        """
        regression, fitted = self._regression, self._regression.fitted
        losses, offsets = np.full((2, len(fitted)), 1e-12), regression.own[:, OFFSET]
        for held in self._samples.folds() if self._body else ():
            for place, bodies in enumerate((True, False)):
                mean = regression.solve(~held[:, None], bodies=bodies).mean
                # Over a small range a constant offset fits as well as a mass. Friction gives no
                # large offset, so it is clipped, or it would hide errors in the URDF's masses.
                largest = np.inf if bodies else tuned.MAX_OFFSET
                mean[offsets] = np.clip(mean[offsets], -largest, largest)
                errors = regression.errors(mean)[held]
                losses[place] += np.log1p(regression.outlying(errors)).sum(axis=0)
        ratios = losses[0] / losses[1]
        kept = fitted & (ratios < tuned.CLEARLY_BETTER)
        gain = np.where(kept, 1 - ratios, 0.0).sum() / max(fitted.sum(), 1)
        return np.where(kept & (gain > tuned.MIN_GAIN), 1.0, 0.0)

    def _possible(self, body: RigidBody, posterior: Posterior) -> Posterior:
        """Return the regression's estimate, adjusted so that all inertias are physically possible.

        The mean of `posterior` is moved to the nearest link and motor inertias that real parts
        could have. Other unknowns, such as friction, shift according to their correlation with
        those inertias. The covariance is unchanged.
        """
        (mean, covariance), regression, urdf = posterior, self._regression, body.parameters
        masses, fitted = urdf.size, regression.fitted
        places = np.r_[:masses, regression.own[fitted, INERTIA]]
        motors = np.diag(regression.prior[fitted, INERTIA])
        units = block_diag(regression.terms.root[:masses, :masses], motors)
        found, spread = units @ mean[places], covariance[np.ix_(places, places)]
        bodies = urdf + found[:masses].reshape(urdf.shape)
        real, inertias = nearest_possible(bodies, found[masses:], units @ spread @ units.T)
        moved = np.linalg.solve(units, np.append(real - urdf, inertias) - found)
        return Posterior(mean + covariance[:, places] @ np.linalg.solve(spread, moved), covariance)

    def _body_change(
        self, body: RigidBody, mean: Floats, covariance: Floats, used: Flags
    ) -> BodyChange:
        """Convert the regression's result to changes in the URDF's masses, base tilt and springs.

        The result also records which poses, speeds and accelerations the training data covers, so
        that the node can limit the correction outside them. `mean` and `covariance` are the
        regression's posterior, and `used` marks the samples that were fitted for each joint, with
        shape (n, J).
        """
        root, _, masses, springs = self._regression.terms
        parameters, tilt, spring, _ = np.split(
            root @ mean[: len(root)], [masses, springs.start, springs.stop]
        )
        moments = np.flatnonzero(np.arange(masses) % PARAMETERS < MOMENTS)
        at_rest = root[np.r_[moments, springs.start : springs.stop]]
        covariance = at_rest @ covariance[: len(root), : len(root)] @ at_rest.T

        rows = self._samples.rows(used.sum(axis=1) > 0)
        poses = rows.thinned(tuned.MAX_CHECK_ROWS)
        gravity = np.take(poses.regressors(body, at_rest=True), moments, axis=2)
        seen = [
            [holding_uncertainty(covariance, one, j, pose[j]) for j, one in enumerate(row[:, None])]
            for row, pose in zip(gravity, poses.signals[:, POSITION], strict=True)
        ]
        largest = abs(np.array([rows.signals[:, VELOCITY], rows.acceleration])).max(axis=1)
        limits = tuned.MOTION_REACH * np.maximum(largest, tuned.MIN_SIGNAL_SPAN)
        supported = np.maximum(np.max(seen, axis=0), self._regression.noise)
        change = parameters.reshape(-1, PARAMETERS), self._applied, tilt
        return BodyChange(*change, spring.reshape(len(springs), -1), covariance, supported, *limits)

    def _coefficients(self, posterior: Posterior, joint: int) -> Coefficients:
        """Return a joint's Coulomb and viscous friction, torque offset and motor inertia.

        Each value has a standard deviation. The two friction coefficients are the best non-negative
        fit to the regression's more flexible friction curve.
        """
        regression = self._regression
        own, known = regression.own[joint], regression.known[:, joint]
        velocity = self._samples.signals[known, VELOCITY, joint]
        line = np.column_stack([np.sign(velocity), velocity])
        curve = regression.columns[joint, known][:, FRICTION]
        readings = np.zeros((len(Coefficients._fields), len(own)))  # Each is linear in `own`.
        readings[:2, FRICTION] = np.linalg.pinv(line) @ curve
        readings[2, OFFSET], readings[3, INERTIA] = regression.prior[joint, [OFFSET, INERTIA]]
        variances = np.diag(readings @ posterior.covariance[own][:, own] @ readings.T)
        values = readings @ posterior.mean[own]
        spreads = np.sqrt(abs(variances) + (TORQUE_ACCURACY * values) ** 2)
        values[:2] = nnls(line, curve @ posterior.mean[own[FRICTION]])[0]
        return Coefficients(*map(Estimate, values.tolist(), spreads.tolist())).physical()
