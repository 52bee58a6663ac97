"""Computes gravity, inertia and Coriolis torque from a URDF, which Pinocchio reads."""

from collections.abc import Mapping, Sequence

import numpy as np
import pinocchio

from localfit_ros.arrays import Floats, Structs
from localfit_ros.errors import InputError
from localfit_ros.named import listed
from localfit_ros.robot.arm_joints import tip_joint
from localfit_ros.robot.regressor import BODY, UPRIGHT, Regressor, Vector, torques_along
from localfit_ros.urdf import driver_of, moving_joints, without_limits

_POSES = 200  # Enough random poses to find the largest gravity torque roughly.

_Drivers = Mapping[str, tuple[str, float, float]]  # The result of `driver_of` for each joint.


class RigidBody:
    """The inverse dynamics of a URDF, for a chosen list of its joints.

    A <mimic> joint follows the chosen joint that drives it, and adds to that joint's torque. Every
    other joint is locked at zero, and its links count as part of the body that carries them.

    Attributes:
        parameters: The mass, three first moments and six inertias of each of the B moving bodies,
            with shape (B, 10), in the order that `robot.regressor` uses.
        tree: Each body's parent, joint axis and placement, as one BODY record for each body.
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
        model = pinocchio.buildReducedModel(whole, locked, _zero_pose(whole, drivers))
        self.body_joints = tuple(model.names)[1:]  # The URDF joint that each body hangs on.
        self.tip = self.body_joints.index(tip_joint(known, joints))  # It carries any payload.
        self.parameters = np.array([one.toDynamicParameters() for one in model.inertias][1:])
        self.tree, self._count = _tree(model, moved, list(joints)), len(joints)

    def torques(self, position: Floats, velocity: Floats, acceleration: Floats) -> Floats:
        """Return the gravity, inertia and Coriolis torque at each joint for a motion, in N m.

        The arguments are in rad, rad/s and rad/s². They and the result have shape (J,) for one
        state of J joints, or (n, J) for n states.
        """
        return self._along(self.parameters.reshape(-1, 1), position, velocity, acceleration)[..., 0]

    def gravity(self, position: Floats, up: Vector = UPRIGHT) -> Floats:
        """Return the joint torques, in N m, that hold the arm still against gravity.

        `position` and the result have shape (J,) for one pose, or (n, J) for n poses. `up` is the
        direction opposite to gravity, in the URDF's root frame.
        """
        rest = np.zeros_like(position)
        return self._along(self.parameters.reshape(-1, 1), position, rest, rest, up=up)[..., 0]

    def gravity_basis(self, position: Floats) -> Floats:
        """Return the gravity torque for three mountings: the base's x, y or z axis pointing up.

        The torque for any other mounting is a linear combination of these three. `position` holds n
        poses, with shape (n, J). The result has shape (n, J, 3), in N m.
        """
        return np.dstack([self.gravity(position, (x, y, z)) for x, y, z in np.eye(3)])

    def regressors(self, position: Floats, velocity: Floats, acceleration: Floats) -> Floats:
        """Return the dynamics regressor: each joint's torque per unit of each inertial parameter.

        The arguments describe n states of J joints, with shape (n, J). The result has shape
        (n, J, 10 B), because each of the B bodies has ten parameters.
        """
        return self._along(np.eye(self.parameters.size), position, velocity, acceleration)

    def largest_gravity(self) -> Floats:
        """Estimate each joint's largest gravity torque in N m, from random poses."""
        poses = np.random.default_rng(0).uniform(-np.pi, np.pi, (_POSES, self._count))
        return np.asarray(abs(self.gravity(poses)).max(axis=0))

    def _along(self, parameters: Floats, *motion: Floats, up: Vector = UPRIGHT) -> Floats:
        """Return the joint torques that a motion needs, for each of k sets of inertial parameters.

        Args:
            parameters: One column for each set, with ten rows for each body.
            *motion: Position, velocity and acceleration, each with shape (J,) or (n, J).
            up: The direction opposite to gravity, in the URDF's root frame.

        Returns:
            The torques in N m, with shape (J, k) or (n, J, k).
        """
        states = np.array(motion, dtype=float).reshape(len(motion), -1, self._count)
        found = torques_along(Regressor.of(self.tree, self._count, up), states, parameters)
        return found.reshape(*np.shape(motion[0]), parameters.shape[1])


def _tree(model: pinocchio.Model, drivers: _Drivers, joints: list[str]) -> Structs:
    """Convert a Pinocchio model's kinematic tree into BODY records, which compiled code can read.

    `drivers` gives, for each URDF joint, the joint that drives it, with the multiplier and offset
    of any <mimic> element. `joints` lists the driving joints in the caller's order.
    """
    data, bodies = model.createData(), np.zeros(model.nv, BODY)
    pinocchio.computeJointJacobians(model, data, _zero_pose(model, drivers))
    for body, (leader, gearing, _) in enumerate(map(drivers.__getitem__, list(model.names)[1:])):
        jacobian = pinocchio.getJointJacobian(model, data, body + 1, pinocchio.LOCAL)
        along, about = jacobian.reshape(2, 3, -1)[:, :, body]
        sliding, placement = np.linalg.norm(along) > 0.5, data.liMi[body + 1]
        driven = model.parents[body + 1] - 1, joints.index(leader), gearing, sliding
        axis = along if sliding else about
        bodies[body] = *driven, axis, placement.translation, placement.rotation.T
    return bodies


def _zero_pose(model: pinocchio.Model, drivers: _Drivers) -> Floats:
    """Return the Pinocchio configuration in which every independent joint is at zero.

    Each mimic joint is at its <mimic> offset, which `drivers` supplies.
    """
    offsets = np.zeros(model.nv)
    for name, joint in zip(model.names, model.joints, strict=True):
        if name in drivers:
            offsets[joint.idx_v] = drivers[name][2]
    return np.asarray(pinocchio.integrate(model, pinocchio.neutral(model), offsets))
