"""The first stage of a control step: the fitted model's torque, split into its physical terms."""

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
    """A fitted model in the form that compiled code reads. With no URDF it has no bodies."""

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
        """Prepare a model for evaluation by one thread."""
        tree, parameters, tip = np.zeros(0, BODY), model.bodies.parameters, 0
        if body := model.rigid_body():
            tree, parameters, tip = body.tree, body.parameters, body.tip
        count, (x, y) = len(model.joints), model.bodies.tilt
        friction = model.curves, model.curves_without_load, model.holds_at_rest, model.couplings
        regressors = Regressor.of(tree, count), Regressor.of(tree, count, (x, y, 0.0))
        return box(cls(*friction, parameters, model.bodies, tip, *regressors))


@compiled
def evaluate_model(boxed: Box[Dynamics], signals: Floats, correct_gravity: bool) -> Structs:
    """Return the (n, J) MODEL_TERMS for (n, SIGNALS, J) signals.

    Without `correct_gravity`, a gravity error that a model of an older format has fitted as
    friction is moved into `holding` too, so that the next stage can leave it out.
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
    """Update a regressor for the motion in one state's (SIGNALS, J) signals."""
    update_regressor(regressor, state[POSITION], state[VELOCITY], state[ACCELERATION])


@compiled_in_place
def _evaluate_state(dynamics: Dynamics, state: Floats, terms: Structs) -> None:
    """Fill in the (J,) terms of one state. With a URDF, the load in `state` is filled in too."""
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
    """Fill in the terms that come from the URDF and its identified errors, and `state`'s load."""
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
    """Keep each joint's torque at rest between its torques in slow motion, one way and the other.

    If a joint's curves have the same sign in both directions, the smaller of the two torques
    cannot be friction, so it must hold the pose. The curves supply it in motion, and `explained`
    supplies it at rest. `slow` is a copy of `state`, which is overwritten.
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
