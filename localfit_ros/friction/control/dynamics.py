"""The first stage of a control step, which evaluates the fitted model before any gain or limit.

The torque is returned in separate components, such as friction, gravity and mass errors.
"""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats, Structs
from localfit_ros.compiled import Box, box, compiled, compiled_in_place
from localfit_ros.friction.bodies import (
    BodyChange,
    holding_uncertainty,
    inertial_share,
    spring_terms,
    support,
)
from localfit_ros.friction.control.constants import SLOW_SPEED
from localfit_ros.friction.control.records import MODEL_TERMS
from localfit_ros.friction.couplings import add_motor_friction
from localfit_ros.friction.curves import (
    ACCELERATION,
    LOAD,
    POSITION,
    REFERENCE_DEAD_BAND,
    VELOCITY,
    Curves,
    evaluate_curves,
    has_load,
    motion_share,
)
from localfit_ros.friction.model import FrictionModel
from localfit_ros.robot.regressor import BODY, MOMENTS, Regressor, torque_of, update_regressor


class Dynamics(NamedTuple):
    """A friction model and its arm's rigid-body model, as arrays that compiled code can read.

    For a model with no URDF, the rigid-body arrays are empty.
    """

    curves: Curves
    curves_without_load: Curves
    holds_at_rest: bool
    couplings: Structs
    parameters: Floats  # The URDF's inertial parameters.
    change: BodyChange
    tip: int  # The body that carries any payload.
    regressor: Regressor  # Working memory, which is overwritten for each state.
    tilted: Regressor  # The same for the sideways gravity that a tilted base feels.

    @classmethod
    def of(cls, model: FrictionModel) -> "Box[Dynamics]":
        """Convert a friction model into the form that the compiled `evaluate_model` takes.

        The result includes working memory, so only one thread at a time may use it.
        """
        tree, parameters, tip = np.zeros(0, BODY), model.bodies.parameters, 0
        if body := model.rigid_body():
            tree, parameters, tip = body.tree, body.parameters, body.tip
        count, (x, y) = len(model.joints), model.bodies.tilt
        friction = model.curves, model.curves_without_load, model.holds_at_rest, model.couplings
        regressors = Regressor.of(tree, count), Regressor.of(tree, count, (x, y, 0.0))
        return box(cls(*friction, parameters, model.bodies, tip, *regressors))


@compiled
def evaluate_model(boxed: Box[Dynamics], signals: Floats, correct_gravity: bool) -> Structs:
    """Return each joint's friction, gravity and other torque components for n states of the arm.

    Args:
        boxed: The model, from `Dynamics.of`.
        signals: The states from `stack_signals`, with shape (n, SIGNALS, J).
        correct_gravity: Whether the URDF's gravity error will be corrected. In a model from an
            older file format, the friction curves include that error. If this is false, the error
            is also reported as pose-dependent (`holding`) torque, so that a later stage can
            subtract it.

    Returns:
        One MODEL_TERMS record of torque components for each state and joint, with shape (n, J).
    """
    dynamics = boxed.contents
    terms = np.zeros((len(signals), signals.shape[2]), MODEL_TERMS)
    for row in range(len(signals)):
        state = signals[row].copy()
        _evaluate_state(dynamics, state, terms[row])
        if dynamics.holds_at_rest or not correct_gravity:
            _hold_between_directions(dynamics, state, state.copy(), terms[row])
    return terms


@compiled_in_place
def move_to(regressor: Regressor, state: Floats) -> None:
    """Recompute a dynamics regressor in place, for the position, velocity and acceleration given.

    `state` holds those signals for every joint at one instant, with shape (SIGNALS, J).
    """
    update_regressor(regressor, state[POSITION], state[VELOCITY], state[ACCELERATION])


@compiled_in_place
def _evaluate_state(dynamics: Dynamics, state: Floats, terms: Structs) -> None:
    """Write each joint's torque components, such as friction and gravity, into `terms`.

    `state` holds the model's inputs at one instant, with shape (SIGNALS, J). If the model has a
    URDF, the load row of `state` is overwritten with the computed rigid-body torque.
    """
    for joint, load in enumerate(state[LOAD]):
        terms[joint]["rigid_body"], terms[joint]["gravity"] = load, np.nan
        if math.isnan(state[VELOCITY, joint]):
            state[VELOCITY, joint] = 0.0  # So that it does not spoil the other joints' torque.
    if len(dynamics.parameters):
        _evaluate_bodies(dynamics, state, terms)
    add_motor_friction(dynamics.couplings, state, terms["explained"])
    curves = dynamics.curves if has_load(state) else dynamics.curves_without_load
    for joint in range(len(terms)):
        term = terms[joint]
        term["load"] = state[LOAD, joint]
        term["friction"], term["trust"] = evaluate_curves(curves, state, joint)


@compiled_in_place
def _evaluate_bodies(dynamics: Dynamics, state: Floats, terms: Structs) -> None:
    """Write each joint's rigid-body torque, and the identified corrections to it, into `terms`.

    The corrections are for mass errors, base tilt and springs. The torque per unit of a payload's
    mass and first moments is written too. `state` holds the model's inputs at one instant, and its
    load signal is set to the rigid-body torque with the identified masses.
    """
    regressor, parameters, change = dynamics.regressor, dynamics.parameters, dynamics.change
    move_to(regressor, state)
    if change.tilt[0] != 0 or change.tilt[1] != 0:
        move_to(dynamics.tilted, state)
    within_reach = inertial_share(change, state[VELOCITY], state[ACCELERATION])
    for joint, position in enumerate(state[POSITION]):
        term, whole, gravity = terms[joint], regressor.whole[joint], regressor.gravity[joint]
        error, weight = torque_of(whole, change.parameters), torque_of(gravity, change.parameters)
        term["rigid_body"] = torque_of(whole, parameters)
        term["gravity"] = torque_of(gravity, parameters) + weight
        state[LOAD, joint] = term["rigid_body"] + error
        for moment in range(MOMENTS):
            term["unit_payload"][moment] = whole[dynamics.tip, moment]
            term["unit_weight"][moment] = gravity[dynamics.tip, moment]

        tilt_and_spring = torque_of(dynamics.tilted.gravity[joint], parameters)
        for place, value in enumerate(spring_terms(position)):
            tilt_and_spring += change.springs[joint, place] * value
        uncertainty = holding_uncertainty(change.covariance, gravity, joint, position)
        supported, applied = support(change, joint, uncertainty), change.applied[joint]
        term["holding"] = supported * (applied * weight + tilt_and_spring)
        term["explained"] = term["holding"] + supported * applied * within_reach * (error - weight)
        term["uncertainty"] = (1 - supported) * math.hypot(weight + tilt_and_spring, uncertainty)


@compiled_in_place
def _hold_between_directions(
    dynamics: Dynamics, state: Floats, slow: Floats, terms: Structs
) -> None:
    """Find gravity or spring torque that was fitted as friction, and apply it at rest too.

    True friction changes sign when a joint reverses. If the fitted friction has the same sign in
    slow forward and slow backward motion, the smaller of the two torques must be supporting the
    pose instead. That torque is added to `holding`, the pose-dependent torque in `terms`.

    The friction curves already supply that torque in motion, but give nothing at rest. So at rest
    it is also added to `explained`, the part of the correction that is not from those curves.

    `slow` is a scratch copy of the model's inputs in `state`, and is overwritten.
    """
    curves = dynamics.curves if has_load(state) else dynamics.curves_without_load
    slow[ACCELERATION] = 0.0
    for joint in range(len(terms)):
        gravity = terms[joint]["gravity"]
        slow[LOAD, joint] = state[LOAD, joint] if math.isnan(gravity) else gravity
    for joint, velocity in enumerate(state[VELOCITY]):
        slow[VELOCITY] = -SLOW_SPEED
        backwards, _ = evaluate_curves(curves, slow, joint)
        slow[VELOCITY] = SLOW_SPEED
        forwards, _ = evaluate_curves(curves, slow, joint)
        if backwards * forwards > 0:
            held = backwards if abs(backwards) < abs(forwards) else forwards
            terms[joint]["holding"] += held
            terms[joint]["explained"] += held * (1 - motion_share(velocity, REFERENCE_DEAD_BAND))
