"""Computes gravity, inertia and Coriolis torque from a URDF, with Pinocchio."""

from collections.abc import Mapping, Sequence

import numpy as np
import pinocchio

from localfit_ros.arrays import Floats, Structs
from localfit_ros.errors import InputError
from localfit_ros.named import listed
from localfit_ros.robot.arm_joints import tip_joint
from localfit_ros.robot.regressor import BODY, PARAMETERS
from localfit_ros.urdf import driver_of, moving_joints, without_limits

_POSES = 200  # Enough random poses to find the largest gravity torque roughly.


class RigidBody:
    """Inverse dynamics for some of a URDF's joints.

    A joint that mimics one of them follows it, and loads it. The others stand still at zero,
    and their links count as part of the body that carries them.
    """

    def __init__(self, urdf: str, joints: Sequence[str]) -> None:
        known = moving_joints(urdf)
        if unknown := [joint for joint in joints if joint not in known]:
            raise InputError(f"The URDF has no joint {listed(unknown)}; it has {listed(known)}.")
        try:
            whole = pinocchio.buildModelFromXML(without_limits(urdf))
        except ValueError as error:
            raise InputError(f"The URDF does not describe a valid robot: {error}") from error
        for frame in whole.frames:  # Pinocchio cannot lock a joint that has a link's name.
            if frame.type == pinocchio.BODY:
                frame.name = f"link {frame.name}"
        drivers = {name: driver_of(name, known, joints) for name in known}
        moved = {name: driver for name, driver in drivers.items() if driver[0] in joints}
        locked = [number for number, name in enumerate(whole.names) if number and name not in moved]
        self._model = pinocchio.buildReducedModel(whole, locked, _zero_pose(whole, drivers))
        self._data, self._zero = self._model.createData(), _zero_pose(self._model, drivers)
        self.body_joints = tuple(self._model.names)[1:]  # The URDF joint that each body hangs on.
        self.tip = self.body_joints.index(tip_joint(known, joints))  # It carries any payload.
        # The position of those joints is their offset, plus `gearing @ position`.
        self._gearing = np.zeros((len(moved), len(joints)))
        self._leaders = [list(joints).index(moved[name][0]) for name in self.body_joints]
        self._gearing[range(len(moved)), self._leaders] = [moved[n][1] for n in self.body_joints]

    def parameters(self) -> Floats:
        """Return the URDF's (bodies, 10) inertial parameters, in `robot.regressor`'s order."""
        return np.array([inertia.toDynamicParameters() for inertia in self._model.inertias][1:])

    def regressors(self, position: Floats, velocity: Floats, acceleration: Floats) -> Floats:
        """Return the torque per unit of each parameter, (n, J, bodies, 10), for (n, J) motion."""
        gearing, found = self._gearing, np.empty((*position.shape, self._model.nv * PARAMETERS))
        for row, pose in enumerate(map(self._configuration, position)):
            motion = gearing.dot(velocity[row]), gearing.dot(acceleration[row])
            own = pinocchio.computeJointTorqueRegressor(self._model, self._data, pose, *motion)
            found[row] = gearing.T.dot(own.reshape(self._model.nv, -1))
        return found.reshape(*position.shape, -1, PARAMETERS)

    def tree(self) -> Structs:
        """Return the bodies' kinematics as BODY records, which compiled code can read."""
        model, data, bodies = self._model, self._data, np.zeros(self._model.nv, BODY)
        pinocchio.computeJointJacobians(model, data, self._zero)
        for body, leader in enumerate(self._leaders):
            jacobian = pinocchio.getJointJacobian(model, data, body + 1, pinocchio.LOCAL)
            along, about = jacobian.reshape(2, 3, -1)[:, :, body]
            sliding, placement = np.linalg.norm(along) > 0.5, data.liMi[body + 1]
            driven = model.parents[body + 1] - 1, leader, self._gearing[body, leader], sliding
            axis = along if sliding else about
            bodies[body] = *driven, axis, placement.translation, placement.rotation.T
        return bodies

    def torque(self, position: Floats, velocity: Floats, acceleration: Floats) -> Floats:
        """Return the (J,) torque in N m for one state, given in rad, rad/s and rad/s²."""
        gearing, pose = self._gearing, self._configuration(position)
        motion = gearing.dot(velocity), gearing.dot(acceleration)
        return np.asarray(pinocchio.rnea(self._model, self._data, pose, *motion).dot(gearing))

    def gravity(self, position: Floats) -> Floats:
        """Return the (J,) torque in N m that holds the arm still in one (J,) pose."""
        pose = self._configuration(position)
        torque = pinocchio.computeGeneralizedGravity(self._model, self._data, pose)
        return np.asarray(torque.dot(self._gearing))

    def gravity_basis(self, position: Floats) -> Floats:
        """Return the (n, J, 3) gravity torques if the base's x, y or z axis pointed up."""
        upright, basis = self._model.gravity.linear.copy(), np.empty((*position.shape, 3))
        for axis, up in enumerate(np.eye(3)):
            self._model.gravity.linear = -np.linalg.norm(upright) * up
            for row, pose in enumerate(position):
                basis[row, :, axis] = self.gravity(pose)
        self._model.gravity.linear = upright
        return basis

    def torques(self, position: Floats, velocity: Floats, acceleration: Floats) -> Floats:
        """Return the (n, J) torque in N m for each row of an (n, J) motion."""
        result = np.empty(position.shape)
        for row, state in enumerate(zip(position, velocity, acceleration, strict=True)):
            result[row] = self.torque(*state)
        return result

    def gravities(self, position: Floats) -> Floats:
        """Return the (n, J) torque in N m that holds the arm still in each of n poses."""
        return self.torques(position, 0 * position, 0 * position)

    def largest_gravity(self) -> Floats:
        """Estimate each joint's largest gravity torque in N m, from random poses."""
        poses = np.random.default_rng(0).uniform(-np.pi, np.pi, (_POSES, self._gearing.shape[1]))
        return np.asarray(abs(self.gravities(poses)).max(axis=0))

    def _configuration(self, position: Floats) -> Floats:
        # Pinocchio keeps a continuous joint as a cosine and a sine; integrating converts.
        return np.asarray(pinocchio.integrate(self._model, self._zero, self._gearing.dot(position)))


def _zero_pose(model: pinocchio.Model, drivers: Mapping[str, tuple[str, float, float]]) -> Floats:
    """Return the configuration with every driven joint at zero and mimic joints at their offset."""
    offsets = np.zeros(model.nv)
    for name, joint in zip(model.names, model.joints, strict=True):
        if name in drivers:
            offsets[joint.idx_v] = drivers[name][2]
    return np.asarray(pinocchio.integrate(model, pinocchio.neutral(model), offsets))
