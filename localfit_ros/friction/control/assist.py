"""Computes the friction that can safely be cancelled while a person guides the arm by hand.

Hand guiding has no reference, so it must use measured velocity. Only dissipative friction, which
always opposes the motion, is safe to compute from that: cancelling a share of it just makes the
joint easier to move. Every other part of the model could add energy, and cause positive feedback.
"""

import math

import numpy as np

from localfit_ros.arrays import Flags, Floats
from localfit_ros.compiled import compiled_in_place
from localfit_ros.friction.control.constants import COUPLED_SHARE, GEARBOX_FRICTION
from localfit_ros.friction.curves import (
    ACCELERATION,
    BACKWARDS,
    COULOMB,
    FORWARDS,
    LOAD,
    POSITION,
    STAGES,
    TORQUE,
    UNUSED,
    VELOCITY,
    VISCOUS,
    Curves,
    clip_to,
    second_input,
    second_input_of,
    seen_range,
    speed_trust,
    terms,
)
from localfit_ros.friction.model import FrictionModel
from localfit_ros.learn import table


@compiled_in_place
def dissipative_friction(
    curves: Curves, signals: Floats, joint: int, gravity: float, offset: float
) -> float:
    """Return the friction torque, in N m, that hand guiding can safely cancel on one joint.

    This is the smaller of the joint's forward and backward friction at its current speed, with the
    sign of its velocity. It fades to zero beyond the speeds in the training data.

    Args:
        curves: The fitted friction.
        signals: The model's inputs at one instant, with shape (SIGNALS, J).
        joint: The joint's column in `signals`.
        gravity: The joint's gravity torque in N m, or NaN if it is unknown.
        offset: Any gravity or spring torque, in N m, that nothing compensates. That torque pushes
            the joint one way, so it reduces the friction that may be cancelled.
    """
    formula, bounds = curves.formula[joint], curves.bounds[joint]
    backwards, forwards = -bounds[VELOCITY, BACKWARDS], bounds[VELOCITY, FORWARDS]
    velocity, fastest = signals[VELOCITY, joint], min(backwards, forwards)
    if fastest == 0:
        return 0.0
    speed, load = min(abs(velocity), fastest), clip_to(gravity, bounds[LOAD])
    angle = clip_to(signals[POSITION, joint], bounds[POSITION])
    ahead = behind = offset
    for place, term in enumerate(terms(speed, 0.0, load, angle)):
        ahead += formula[place] * term
    for place, term in enumerate(terms(-speed, 0.0, load, angle)):
        behind += formula[place] * term
    for stage in range(STAGES):
        signal, _, lowest, span = second_input_of(curves, joint, stage)
        if signal in (UNUSED, VELOCITY):
            continue
        second = second_input(curves, signals, joint, stage)
        if signal == LOAD:
            second = (gravity - lowest) / span
        elif signal == ACCELERATION:
            second = -lowest / span
        tables = curves.tables[joint, stage]
        ahead += table.read(tables[FORWARDS, TORQUE], math.sqrt(speed / forwards), second)
        behind += table.read(tables[BACKWARDS, TORQUE], math.sqrt(speed / backwards), second)
    friction = min(ahead, -behind)
    # Below the lightest fitted load, assume that friction falls as steeply as it could.
    least, most = seen_range(bounds[LOAD])
    relief = max(least, -most) - abs(gravity)
    if relief > 0:
        friction -= GEARBOX_FRICTION * relief
    return float(np.sign(velocity) * max(friction, 0.0) * speed_trust(abs(velocity), fastest))


def coupled_joints(model: FrictionModel) -> Flags:
    """Flag the joints that share a motor, or whose friction depends on another joint's speed.

    Hand guiding must not assist these joints. Two of them can move while their shared motor stands
    still, and that motor then has no friction to cancel.
    """
    curves = model.curves_without_load
    coupled = np.isin(range(len(model.joints)), model.couplings["joints"])
    for joint, stage in np.ndindex(len(coupled), STAGES):
        if (second := second_input_of(curves, joint, stage)).signal != VELOCITY:
            continue
        torque, nearness = np.moveaxis(curves.tables[joint, stage], 1, 0)
        varying = np.ma.array(torque, mask=nearness < 1).std(axis=2)
        formula, speed = curves.formula[joint], np.ptp(curves.bounds[joint, VELOCITY]) / 4
        friction = formula[COULOMB] + formula[VISCOUS] * speed
        if np.sqrt(np.ma.mean(varying**2)) > COUPLED_SHARE * friction:
            coupled[[joint, second.joint]] = True
    return coupled
