"""Identify an arm: the errors in its URDF, the motors that its joints share, and its friction."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from localfit_ros.arrays import Floats, Structs, stride
from localfit_ros.friction.bodies import BodyChange, gravity_uncertainty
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
from localfit_ros.friction.fitting.identification.prior import nearest_possible, prior_root
from localfit_ros.friction.fitting.identification.regression import Posterior, Regression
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
_REACH = 2.0  # How far inertial torque goes on, over the fitted speeds and accelerations.
_LEAST_MOTION = 0.1  # rad/s and rad/s². A joint that stood still must not hold the others back.


class _Bodies(NamedTuple):
    """The URDF's bodies along the training rows."""

    parameters: Floats  # (B, 10)
    root: Floats  # From the regression's shared unknowns to a change in those.
    torques: Floats  # (n, J, unknowns): the torque of each unknown.
    gravity: Floats  # (poses, J, B, MOMENTS): the regressor at rest, in some of the rows.


def identify(model: FrictionModel, samples: Samples) -> FrictionModel:
    """`model` with its bodies, couplings and coefficients, from the joints that have a residual."""
    rows = np.flatnonzero(np.isfinite(samples.residual).any(axis=1))
    if not len(rows):
        return model
    samples = samples.rows(rows[stride(len(rows), _MOST_ROWS)])
    bodies = _bodies(model.rigid_body(), samples)
    regression = Regression(samples, bodies.torques, no_couplings())
    if not regression.joints:
        return model
    explained = bodies.torques @ regression.solve().mean[regression.shared]
    couplings = find_couplings(replace(samples, residual=samples.residual - explained))
    if len(couplings):
        regression = Regression(samples, bodies.torques, couplings)

    posterior = regression.solve()
    applied = _winners(regression, samples, bodies.torques @ posterior.mean[regression.shared])
    change = _unchanged(model, bodies, regression, posterior, samples)
    if applied.any():
        posterior = _possible(bodies, regression, posterior)
        parameters = bodies.root @ posterior.mean[regression.shared]
        change = change._replace(parameters=parameters.reshape(-1, PARAMETERS), applied=applied)
    else:
        posterior = regression.solve(bodies=False)
    by_load = np.zeros(len(model.joints))
    for joint, one in regression.joints.items():
        by_load[joint] = np.clip(posterior.mean[one.own][BY_LOAD] * one.prior[BY_LOAD], 0, 0.5)
    return replace(
        model,
        friction_by_load=by_load,
        bodies=change,
        couplings=_with_coefficients(couplings, regression, posterior),
        coefficients={
            model.joints[joint]: _coefficients(regression, posterior, samples, joint)
            for joint in regression.joints
        },
    )


def _bodies(body: RigidBody | None, samples: Samples) -> _Bodies:
    if body is None:
        nothing = np.zeros((0, 0))
        return _Bodies(nothing, nothing, np.zeros((*samples.residual.shape, 0)), nothing)
    position, velocity = samples.signals[:, POSITION], samples.signals[:, VELOCITY]
    parameters = body.parameters()
    root = prior_root(parameters, body.tree())
    whole = body.regressors(position, velocity, samples.acceleration)
    poses = position[stride(len(position), _MOST_ROWS // 10)]
    gravity = body.regressors(poses, 0 * poses, 0 * poses)[..., :MOMENTS].copy()
    return _Bodies(parameters, root, whole.reshape(*position.shape, -1) @ root, gravity)


def _winners(regression: Regression, samples: Samples, change: Floats) -> Floats:
    """1 for each joint that is to have the identified bodies, going by held-out motion.

    `change` is their (n, J) torque. Joints share bodies, so one that they clearly harm shows that
    something else is wrong, and then no joint gets them.
    """
    applied, joints = np.zeros(samples.residual.shape[1]), list(regression.joints)
    if not regression.shared.stop:
        return applied
    offsets = [one.own.start + OFFSET for one in regression.joints.values()]
    ours, theirs = np.zeros((2, len(joints)))
    for held in group_folds(hold_out_groups(samples.run)):
        identified, urdf = (regression.solve(~held, bodies=on).mean for on in (True, False))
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


def _unchanged(
    model: FrictionModel,
    bodies: _Bodies,
    regression: Regression,
    posterior: Posterior,
    samples: Samples,
) -> BodyChange:
    """No change yet, but the poses and motions in which the data says what the bodies are."""
    change = BodyChange.none(model.source.urdf, model.joints)
    if not len(bodies.root):
        return change
    root = bodies.root[np.arange(len(bodies.root)) % PARAMETERS < MOMENTS]
    covariance = root @ posterior.covariance[regression.shared, regression.shared] @ root.T
    seen = [[gravity_uncertainty(covariance, one) for one in pose] for pose in bodies.gravity]
    noise = [regression.noise.get(joint, 1e-9) for joint in range(len(model.joints))]
    motions = abs(np.array([samples.signals[:, VELOCITY], samples.acceleration]))
    speed, acceleration = _REACH * np.maximum(motions.max(axis=1), _LEAST_MOTION)
    supported = np.maximum(np.max(seen, axis=0), noise)
    return change._replace(
        covariance=covariance, supported=supported, speed=speed, acceleration=acceleration
    )


def _possible(bodies: _Bodies, regression: Regression, posterior: Posterior) -> Posterior:
    """The nearest real bodies and motors, and the friction that goes with them."""
    mean, covariance = posterior
    joints, count = regression.joints.values(), len(bodies.root)
    places = np.r_[regression.shared, [one.own.start + INERTIA for one in joints]]
    units = block_diag(bodies.root, np.diag([one.prior[INERTIA] for one in joints]))
    found, spread = units @ mean[places], covariance[np.ix_(places, places)]
    real, motors = nearest_possible(
        bodies.parameters + found[:count].reshape(-1, PARAMETERS),
        found[count:],
        units @ spread @ units.T,
    )
    moved = np.linalg.solve(units, np.append(real - bodies.parameters, motors) - found)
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
    """The straight line through a joint's friction curve, its offset and its motor's inertia."""
    one = regression.joints[joint]
    velocity = samples.signals[one.rows, VELOCITY, joint]
    line = np.linalg.pinv(np.column_stack([np.sign(velocity), velocity]))
    readings = np.zeros((4, len(one.prior)))
    readings[:2, FRICTION] = line @ one.design[:, one.own][:, FRICTION]
    readings[2, OFFSET], readings[3, INERTIA] = one.prior[[OFFSET, INERTIA]]
    variances = np.diag(readings @ posterior.covariance[one.own, one.own] @ readings.T)
    values = readings @ posterior.mean[one.own]
    spreads = np.sqrt(abs(variances) + (_SYSTEMATIC * values) ** 2)
    values[-1] = max(values[-1], 0.0)
    return Coefficients(*map(Estimate, values.tolist(), spreads.tolist()))
