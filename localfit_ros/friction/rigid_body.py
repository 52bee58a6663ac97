"""Gravity, inertia and Coriolis torque from a URDF."""

from collections.abc import Sequence

import numpy as np
import pinocchio

from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError
from localfit_ros.named import listed
from localfit_ros.urdf import moving_joints


class RigidBody:
    """Inverse dynamics for some of a URDF's joints. The others stand still at zero."""

    def __init__(self, urdf: str, joints: Sequence[str]) -> None:
        known = moving_joints(urdf)
        if unknown := [joint for joint in joints if joint not in known]:
            raise InputError(f"The URDF has no joint {listed(unknown)}; it has {listed(known)}.")
        try:
            self._model = pinocchio.buildModelFromXML(urdf)
        except ValueError as error:
            raise InputError(f"The URDF does not describe a valid robot: {error}") from error
        self._data = self._model.createData()
        chosen = [self._model.joints[self._model.getJointId(joint)] for joint in joints]
        self._places = np.array([joint.idx_v for joint in chosen])
        self._neutral = pinocchio.neutral(self._model)
        self._motion = np.zeros((3, self._model.nv))

    def torque(self, position: Floats, velocity: Floats, acceleration: Floats) -> Floats:
        """The torque, in N m, that one state of motion needs."""
        offset, speeds, accelerations = self._motion
        offset[self._places] = position
        speeds[self._places] = velocity
        accelerations[self._places] = acceleration
        # Pinocchio keeps a continuous joint as a cosine and a sine; integrating converts.
        configuration = pinocchio.integrate(self._model, self._neutral, offset)
        torque = pinocchio.rnea(self._model, self._data, configuration, speeds, accelerations)
        return np.asarray(torque[self._places])

    def torques(self, position: Floats, velocity: Floats, acceleration: Floats) -> Floats:
        """`torque` for each row of (n, joints) arrays."""
        result = np.empty(position.shape)
        for row, state in enumerate(zip(position, velocity, acceleration, strict=True)):
            result[row] = self.torque(*state)
        return result
