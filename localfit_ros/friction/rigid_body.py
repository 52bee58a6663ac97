"""Gravity, inertia and Coriolis torque from a URDF."""

from collections.abc import Sequence

import numpy as np
import pinocchio

from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError
from localfit_ros.named import listed
from localfit_ros.urdf import driver_of, moving_joints


class RigidBody:
    """Inverse dynamics for some of a URDF's joints.

    A joint that mimics one of them follows it, and loads it. The others stand still at zero.
    """

    def __init__(self, urdf: str, joints: Sequence[str]) -> None:
        known = moving_joints(urdf)
        if unknown := [joint for joint in joints if joint not in known]:
            raise InputError(f"The URDF has no joint {listed(unknown)}; it has {listed(known)}.")
        try:
            self._model = pinocchio.buildModelFromXML(urdf)
        except ValueError as error:
            raise InputError(f"The URDF does not describe a valid robot: {error}") from error
        self._data = self._model.createData()
        # All of the URDF's joints are `offsets + gearing @ position`.
        self._gearing, offsets = np.zeros((self._model.nv, len(joints))), np.zeros(self._model.nv)
        for name in known:
            place = self._model.joints[self._model.getJointId(name)].idx_v
            leader, multiplier, offsets[place] = driver_of(name, known, joints)
            if leader in joints:
                self._gearing[place, list(joints).index(leader)] = multiplier
        self._zero = pinocchio.integrate(self._model, pinocchio.neutral(self._model), offsets)

    def torque(self, position: Floats, velocity: Floats, acceleration: Floats) -> Floats:
        """The torque, in N m, that one state of motion needs."""
        gearing, pose = self._gearing, self._configuration(position)
        motion = gearing.dot(velocity), gearing.dot(acceleration)
        return np.asarray(pinocchio.rnea(self._model, self._data, pose, *motion).dot(gearing))

    def gravity(self, position: Floats) -> Floats:
        """The torque that holds one pose."""
        pose = self._configuration(position)
        torque = pinocchio.computeGeneralizedGravity(self._model, self._data, pose)
        return np.asarray(torque.dot(self._gearing))

    def gravity_basis(self, position: Floats) -> Floats:
        """(n, joints, 3): the holding torque if the base's x, y or z axis pointed up."""
        upright, basis = self._model.gravity.linear.copy(), np.empty((*position.shape, 3))
        for axis, up in enumerate(np.eye(3)):
            self._model.gravity.linear = -np.linalg.norm(upright) * up
            for row, pose in enumerate(position):
                basis[row, :, axis] = self.gravity(pose)
        self._model.gravity.linear = upright
        return basis

    def torques(self, position: Floats, velocity: Floats, acceleration: Floats) -> Floats:
        """`torque` for each row of (n, joints) arrays."""
        result = np.empty(position.shape)
        for row, state in enumerate(zip(position, velocity, acceleration, strict=True)):
            result[row] = self.torque(*state)
        return result

    def _configuration(self, position: Floats) -> Floats:
        # Pinocchio keeps a continuous joint as a cosine and a sine; integrating converts.
        return np.asarray(pinocchio.integrate(self._model, self._zero, self._gearing.dot(position)))
