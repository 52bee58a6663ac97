"""Dissipative friction: the only part of a model that may be driven by measured speed.

Every other part can put energy into a joint, and from its own motion that is positive feedback.
A share of a torque that always opposes the motion only makes the joint easier to move.
"""

import math

import numpy as np

from localfit_ros.arrays import Flags, Floats
from localfit_ros.compiled import compiled_in_place
from localfit_ros.friction.curves import (
    ACCELERATION,
    BACKWARDS,
    COULOMB,
    COULOMB_BY_LOAD,
    FORWARDS,
    LOAD,
    STAGES,
    TORQUE,
    UNUSED,
    VELOCITY,
    VISCOUS,
    Curves,
    clip_to,
    partner_of,
    second_input,
    seen_range,
    speed_trust,
)
from localfit_ros.friction.model import FrictionModel
from localfit_ros.learn import table

_MOST_BY_LOAD = 0.2  # The friction of a poor gearbox, over the load that it carries.
_WEAK_COUPLING = 0.1  # The RMS torque that depends on another joint's speed, over friction.


@compiled_in_place
def dissipative_friction(curves: Curves, signals: Floats, joint: int, gravity: float) -> float:
    """Half the change in torque when this joint reverses, with the sign of its speed.

    It fades to zero beyond the fitted speeds. `gravity` is the joint's load, or NaN.
    """
    formula, bounds = curves.formula[joint], curves.bounds[joint]
    backwards, forwards = -bounds[VELOCITY, BACKWARDS], bounds[VELOCITY, FORWARDS]
    velocity, fastest = signals[VELOCITY, joint], min(backwards, forwards)
    if fastest == 0:
        return 0.0
    speed, load = min(abs(velocity), fastest), clip_to(gravity, bounds[LOAD])
    friction = formula[COULOMB] + formula[VISCOUS] * speed + formula[COULOMB_BY_LOAD] * abs(load)
    for stage in range(STAGES):
        signal, _, lowest, span = partner_of(curves, joint, stage)
        if signal in (UNUSED, VELOCITY):
            continue
        second = second_input(curves, signals, joint, stage)
        if signal == LOAD:
            second = (gravity - lowest) / span
        elif signal == ACCELERATION:
            second = -lowest / span
        tables = curves.tables[joint, stage]
        friction += table.read(tables[FORWARDS, TORQUE], math.sqrt(speed / forwards), second) / 2
        friction -= table.read(tables[BACKWARDS, TORQUE], math.sqrt(speed / backwards), second) / 2
    # Below the lightest fitted load, assume that friction falls as steeply as it could.
    least, most = seen_range(bounds[LOAD])
    relief = max(least, -most) - abs(gravity)
    if relief > 0:
        friction -= _MOST_BY_LOAD * relief
    return float(np.sign(velocity) * max(friction, 0.0) * speed_trust(abs(velocity), fastest))


def coupled_joints(model: FrictionModel) -> Flags:
    """The joints that share a motor with another, or whose friction depends on its speed.

    Two such joints can move while that motor stands still, and its friction is then not there
    to be cancelled.
    """
    curves = model.curves_without_load
    coupled = np.isin(range(len(model.joints)), model.couplings["joints"])
    for joint, stage in np.ndindex(len(coupled), STAGES):
        if (partner := partner_of(curves, joint, stage)).signal != VELOCITY:
            continue
        torque, nearness = np.moveaxis(curves.tables[joint, stage], 1, 0)
        varying = np.ma.array(torque, mask=nearness < 1).std(axis=2)
        formula, speed = curves.formula[joint], np.ptp(curves.bounds[joint, VELOCITY]) / 4
        friction = formula[COULOMB] + formula[VISCOUS] * speed
        if np.sqrt(np.ma.mean(varying**2)) > _WEAK_COUPLING * friction:
            coupled[[joint, partner.joint]] = True
    return coupled
