"""The torque that is not one joint's friction: what holds a pose, inertia, and shared motors."""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats, Structs
from localfit_ros.compiled import compiled, compiled_in_place
from localfit_ros.friction.bodies import (
    BodyChange,
    holding_uncertainty,
    inertial_share,
    spring_terms,
    support,
)
from localfit_ros.friction.couplings import add_motor_friction
from localfit_ros.friction.curves import (
    ACCELERATION,
    LOAD,
    POSITION,
    REFERENCE_DEAD_BAND,
    SIGNALS,
    VELOCITY,
    Curves,
    evaluate_curves,
    has_load,
    motion_share,
)
from localfit_ros.friction.model import FrictionModel
from localfit_ros.robot.regressor import BODY, Regressor, torque_of, update_regressor

CREEP = 0.02  # rad/s. The torque at rest lies between the torques at this speed each way.


class _Rest(NamedTuple):
    """The per-joint curves, and room to evaluate them as each joint creeps either way."""

    fitted: bool  # Whether the model holds weight at rest. Those of older formats do not.
    wanted: Flags  # (1,)
    curves: Curves
    curves_without_load: Curves
    signals: Floats  # (5, J)
    torques: Floats  # (3, J): backwards, forwards, and room for the curves' trust.


class Dynamics(NamedTuple):
    """A model's bodies and couplings, ready to evaluate. With no URDF there are no bodies."""

    regressor: Regressor
    parameters: Floats  # The URDF's.
    change: BodyChange
    couplings: Structs
    tip: int  # The body that carries any payload.
    sideways: Regressor  # Under the part of gravity that a tilt of the base adds.
    rest: _Rest

    @classmethod
    def of(cls, model: FrictionModel) -> "Dynamics":
        """Each has a regressor of its own, so one thread may use it."""
        tree, parameters, tip = np.zeros(0, BODY), model.bodies.parameters, 0
        if body := model.rigid_body():
            tree, parameters, tip = body.tree(), body.parameters(), body.tip
        count, (x, y) = len(model.joints), model.bodies.tilt
        regressor, sideways = Regressor.of(tree, count), Regressor.of(tree, count, (x, y, 0.0))
        room = np.zeros((len(SIGNALS), count)), np.zeros((3, count))
        wanted = np.array([model.holds_at_rest])
        rest = _Rest(model.holds_at_rest, wanted, model.curves, model.curves_without_load, *room)
        return cls(regressor, parameters, model.bodies, model.couplings, tip, sideways, rest)

    def choose_gravity(self, *, corrected: bool) -> None:
        """Separate an older model's gravity error from its friction, if it is to be left out."""
        self.rest.wanted[0] = self.rest.fitted or not corrected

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
    holding: Floats  # The part of the correction that depends on pose alone, and acts at rest too.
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
        found.model_torque[joint], found.explained[joint], found.holding[joint] = load, 0.0, 0.0
    if len(dynamics.parameters):
        _evaluate_bodies(dynamics, signals, found)
    if dynamics.rest.wanted[0]:
        _hold_between_directions(dynamics.rest, signals, found)
    add_motor_friction(dynamics.couplings, signals, found.explained)


@compiled_in_place
def identified_torque(dynamics: Dynamics, signals: Floats, torque: Floats) -> None:
    """Fill in the (J,) rigid-body torque of the identified arm, in this motion."""
    regressor, parameters, change = dynamics.regressor, dynamics.parameters, dynamics.change
    update_regressor(regressor, signals[POSITION], signals[VELOCITY], signals[ACCELERATION])
    for joint, whole in enumerate(regressor.whole):
        torque[joint] = torque_of(whole, parameters) + torque_of(whole, change.parameters)


@compiled_in_place
def _evaluate_bodies(dynamics: Dynamics, signals: Floats, found: DynamicTorques) -> None:
    regressor, parameters, change = dynamics.regressor, dynamics.parameters, dynamics.change
    update_regressor(regressor, signals[POSITION], signals[VELOCITY], signals[ACCELERATION])
    if change.tilt[0] != 0 or change.tilt[1] != 0:
        update_regressor(
            dynamics.sideways, signals[POSITION], signals[VELOCITY], signals[ACCELERATION]
        )
    within_reach = inertial_share(change, signals[VELOCITY], signals[ACCELERATION])
    for joint in range(len(found.gravity)):
        whole, gravity = regressor.whole[joint], regressor.gravity[joint]
        error, weight = torque_of(whole, change.parameters), torque_of(gravity, change.parameters)
        found.model_torque[joint] = torque_of(whole, parameters)
        signals[LOAD, joint] = found.model_torque[joint] + error
        found.gravity[joint] = torque_of(gravity, parameters) + weight

        position = signals[POSITION, joint]
        other = torque_of(dynamics.sideways.gravity[joint], parameters)
        for place, term in enumerate(spring_terms(position)):
            other += change.springs[joint, place] * term
        uncertainty = holding_uncertainty(change.covariance, gravity, joint, position)
        supported, applied = support(change, joint, uncertainty), change.applied[joint]
        found.holding[joint] = supported * (applied * weight + other)
        inertial = supported * applied * within_reach * (error - weight)
        found.explained[joint] = found.holding[joint] + inertial
        found.doubt[joint] = (1 - supported) * math.hypot(weight + other, uncertainty)


@compiled_in_place
def _hold_between_directions(rest: _Rest, signals: Floats, found: DynamicTorques) -> None:
    """Keep each joint's torque at rest between its two torques in slow motion.

    Where a joint's curves give the same sign in both directions, the smaller of the two cannot be
    friction, so it holds the pose. The curves supply it in motion, and `explained` does at rest.
    """
    creeping = rest.signals
    for row, joint in np.ndindex(signals.shape):
        creeping[row, joint] = signals[row, joint]
    for joint, gravity in enumerate(found.gravity):
        if not math.isnan(gravity):
            creeping[LOAD, joint] = gravity
    creeping[ACCELERATION] = 0.0
    curves = rest.curves if has_load(creeping) else rest.curves_without_load
    for way, speed in enumerate((-CREEP, CREEP)):
        creeping[VELOCITY] = speed
        evaluate_curves(curves, creeping, rest.torques[way], rest.torques[2])
    for joint, velocity in enumerate(signals[VELOCITY]):
        backwards, forwards = rest.torques[0, joint], rest.torques[1, joint]
        if backwards * forwards > 0:
            held = backwards if abs(backwards) < abs(forwards) else forwards
            found.holding[joint] += held
            found.explained[joint] += held * (1 - motion_share(velocity, REFERENCE_DEAD_BAND))


@compiled
def _evaluate_rows(
    dynamics: Dynamics, signals: Floats, found: DynamicTorques, holding: bool, explained: Floats
) -> None:
    for row in range(len(signals)):
        evaluate_dynamics(dynamics, signals[row], found)
        explained[row] = found.explained if holding else found.explained - found.holding
