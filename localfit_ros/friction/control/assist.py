"""Hand guiding uses dissipative friction, the only part of a model that is safe on measured speed.

Every other part can put energy into a joint, and from its own motion that is positive feedback.
A share of a torque that always opposes the motion only makes the joint easier to move.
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
    """Return the friction of this joint's weaker direction, with the sign of its velocity.

    An offset drives the joint one way, so it counts against the friction that may be cancelled.
    The result fades to zero beyond the fitted speeds.

    Args:
        curves: The fitted friction.
        signals: One state, (SIGNALS, J).
        joint: Its column in `signals`.
        gravity: The joint's load in N m, or NaN.
        offset: Holding torque that the joint needs and is not given, in N m.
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

    Two such joints can move while that motor stands still, and its friction is then not there
    to be cancelled.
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
