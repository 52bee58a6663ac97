"""The torque that involves several joints: the identified bodies, and shared motors."""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats, Structs
from localfit_ros.compiled import compiled, compiled_in_place
from localfit_ros.friction.bodies import BodyChange, gravity_uncertainty, inertial_share, support
from localfit_ros.friction.couplings import add_motor_friction
from localfit_ros.friction.curves import ACCELERATION, LOAD, POSITION, VELOCITY
from localfit_ros.friction.model import FrictionModel
from localfit_ros.robot.regressor import BODY, Regressor, torque_of, update_regressor


class Dynamics(NamedTuple):
    """A model's bodies and couplings, ready to evaluate. With no URDF there are no bodies."""

    regressor: Regressor
    parameters: Floats  # The URDF's.
    change: BodyChange
    couplings: Structs
    tip: int  # The body that carries any payload.

    @classmethod
    def of(cls, model: FrictionModel) -> "Dynamics":
        """Each has a regressor of its own, so one thread may use it."""
        tree, parameters, tip = np.zeros(0, BODY), model.bodies.parameters, 0
        if body := model.rigid_body():
            tree, parameters, tip = body.tree(), body.parameters(), body.tip
        regressor = Regressor.of(tree, len(model.joints))
        return cls(regressor, parameters, model.bodies, model.couplings, tip)

    def along(self, signals: Floats, *, holding: bool = True) -> tuple[Floats, Floats]:
        """(n, 5, J) signals with their load filled in, and the (n, J) torque that is explained.

        Without `holding`, the part of that torque which acts at rest is left out.
        """
        signals, explained = signals.copy(), np.empty((len(signals), signals.shape[2]))
        unknown = np.isnan(signals[:, VELOCITY])
        signals[:, VELOCITY][unknown] = 0.0  # As in a node, so that it spoils no other joint.
        _evaluate_rows(self, signals, DynamicTorques.unknown(signals.shape[2]), holding, explained)
        signals[:, VELOCITY][unknown] = np.nan
        return signals, explained


class DynamicTorques(NamedTuple):
    """What the dynamics give in one state, as (J,) arrays."""

    model_torque: Floats  # The URDF's or the reference's: what the controller gives already.
    gravity: Floats  # The identified arm's.
    explained: Floats  # The part of the correction that is not any one joint's friction.
    holding: Floats  # The part of that which gravity causes.
    doubt: Floats  # How wrong `holding` may be, in a pose beyond the data.
    departure: Floats  # What the measured motion takes beyond the reference's.

    @classmethod
    def unknown(cls, joints: int) -> "DynamicTorques":
        """No load, and no torque."""
        model_torque, gravity = np.full((2, joints), np.nan)
        explained, holding, doubt, departure = np.zeros((4, joints))
        return cls(model_torque, gravity, explained, holding, doubt, departure)


@compiled_in_place
def evaluate_dynamics(dynamics: Dynamics, signals: Floats, found: DynamicTorques) -> None:
    """Fill `found` in and, with a URDF, the load in one state's (5, J) `signals`."""
    for joint, load in enumerate(signals[LOAD]):
        found.model_torque[joint], found.explained[joint] = load, 0.0
    if len(dynamics.parameters):
        _evaluate_bodies(dynamics, signals, found)
    add_motor_friction(dynamics.couplings, signals, found.explained)


@compiled_in_place
def identified_torque(dynamics: Dynamics, signals: Floats, torque: Floats) -> None:
    """Fill in the (J,) rigid-body torque of the identified arm, in this motion."""
    regressor, parameters, change, _, _ = dynamics
    update_regressor(regressor, signals[POSITION], signals[VELOCITY], signals[ACCELERATION])
    for joint, whole in enumerate(regressor.whole):
        torque[joint] = torque_of(whole, parameters) + torque_of(whole, change.parameters)


@compiled_in_place
def _evaluate_bodies(dynamics: Dynamics, signals: Floats, found: DynamicTorques) -> None:
    regressor, parameters, change, _, _ = dynamics
    update_regressor(regressor, signals[POSITION], signals[VELOCITY], signals[ACCELERATION])
    within_reach = inertial_share(change, signals[VELOCITY], signals[ACCELERATION])
    for joint in range(len(found.gravity)):
        whole, gravity = regressor.whole[joint], regressor.gravity[joint]
        error, weight = torque_of(whole, change.parameters), torque_of(gravity, change.parameters)
        found.model_torque[joint] = torque_of(whole, parameters)
        signals[LOAD, joint] = found.model_torque[joint] + error
        found.gravity[joint] = torque_of(gravity, parameters) + weight

        uncertainty = gravity_uncertainty(change.covariance, gravity)
        supported = support(change, joint, uncertainty)
        share = supported * change.applied[joint]
        found.holding[joint] = share * weight
        found.explained[joint] = share * (weight + within_reach * (error - weight))
        found.doubt[joint] = (1 - supported) * math.hypot(weight, uncertainty)


@compiled
def _evaluate_rows(
    dynamics: Dynamics, signals: Floats, found: DynamicTorques, holding: bool, explained: Floats
) -> None:
    for row in range(len(signals)):
        evaluate_dynamics(dynamics, signals[row], found)
        explained[row] = found.explained if holding else found.explained - found.holding
