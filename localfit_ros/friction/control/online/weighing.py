"""A payload in the control step: its torque, and the sums from which it is estimated."""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats
from localfit_ros.compiled import compiled, compiled_in_place
from localfit_ros.friction.control.dynamics import Dynamics, evaluate_dynamics
from localfit_ros.friction.control.online.evidence import (
    BIAS,
    COLUMNS,
    EXPECTED,
    FRICTION,
    FRICTION_CHANGE,
    LEFTOVER,
)
from localfit_ros.friction.control.torque import Inputs, Outputs
from localfit_ros.friction.curves import (
    LOAD,
    REFERENCE_DEAD_BAND,
    VELOCITY,
    motion_share,
)
from localfit_ros.friction.model import FrictionModel
from localfit_ros.robot.regressor import MOMENTS

BLOCK = 0.25  # Seconds that are averaged into one observation of each joint.

_BIAS_SHARE = 0.25  # Of the usual error: how much of it may last.
_ABSURD = 1e5  # Usual errors. A state that gives this was a fault, and would swamp the sums.
_SPIKE, _SLEW = 3.0, 100.0  # The leftover's largest step and its largest rate, in usual errors.


class Scale(NamedTuple):
    """The sums of the block in hand. Arrays are (J,), unless noted."""

    whole: Floats  # (J, MOMENTS): the regressor of the body that carries the payload.
    gravity: Floats  # The same at rest.
    usual_error: Floats  # 0 for a joint that is not used.
    stiction: Floats
    by_load: Floats  # Friction grows by this share of any weight.
    last: Floats  # (J, 2): the last leftover, and which way the joint moved then.
    sums: Floats  # (J, columns)
    weights: Floats
    seconds: Floats  # (2,): of the block, and of motion in it.

    @classmethod
    def of(cls, model: FrictionModel, dynamics: Dynamics) -> "Scale":
        """A scale that reads the regressor of `dynamics`."""
        count, stiction = len(model.joints), model.stiction()
        whole: Floats = np.zeros((count, 2, MOMENTS))[:, 0]  # Strided, so that it compiles alike.
        gravity = whole
        if len(dynamics.parameters):
            whole = dynamics.regressor.whole[:, dynamics.tip, :MOMENTS]
            gravity = dynamics.regressor.gravity[:, dynamics.tip]
        sums = (
            np.full((count, 2), np.nan),
            np.zeros((count, COLUMNS)),
            np.zeros(count),
            np.zeros(2),
        )
        return cls(whole, gravity, model.usual_error, stiction, model.friction_by_load, *sums)

    def take_block(self) -> tuple[Floats, bool]:
        """Empty the sums. Returns (J, columns) observations of unit noise, and whether it moved."""
        seconds, moving = self.seconds
        block = self.sums / np.sqrt(np.maximum(self.weights, 1e-300) * seconds)[:, None]
        self.sums[:] = self.weights[:] = self.seconds[:] = 0.0
        if not (abs(block) < _ABSURD).all():
            block[:] = 0.0
        return block, moving > seconds / 2


def payload_along(
    model: FrictionModel, dynamics: Dynamics, signals: Floats, payload: Floats
) -> Floats:
    """`payload_torque` for (n, 5, J) signals of a reference."""
    inputs, torque = Inputs.empty(len(model.joints)), np.zeros((len(signals), len(model.joints)))
    _payload_rows(dynamics, Scale.of(model, dynamics), inputs, signals, payload, torque)
    return torque


@compiled
def _payload_rows(
    dynamics: Dynamics, scale: Scale, inputs: Inputs, rows: Floats, payload: Floats, torque: Floats
) -> None:
    for row, signals in enumerate(rows):
        inputs.signals[:] = signals
        evaluate_dynamics(dynamics, inputs.signals, inputs.dynamic)
        for joint in range(torque.shape[1]):
            torque[row, joint] = payload_torque(scale, inputs, payload, joint)


@compiled_in_place
def payload_weight(scale: Scale, payload: Floats, joint: int) -> float:
    """The torque, in N m, with which one joint holds a (MOMENTS,) payload at rest."""
    return _dot(scale.gravity[joint], payload)


@compiled_in_place
def payload_torque(scale: Scale, inputs: Inputs, payload: Floats, joint: int) -> float:
    """What a payload adds to one joint: its weight, its inertia and the friction of its load."""
    torque = _dot(scale.whole[joint], payload)
    if torque == 0:
        return torque
    velocity, load = inputs.signals[VELOCITY, joint], inputs.signals[LOAD, joint]
    friction = scale.by_load[joint] * (abs(load + torque) - abs(load)) * np.sign(velocity)
    return float(torque + friction * motion_share(velocity, REFERENCE_DEAD_BAND))


@compiled_in_place
def _dot(columns: Floats, payload: Floats) -> float:
    torque = 0.0
    for place in range(MOMENTS):
        torque += columns[place] * payload[place]
    return torque


@compiled_in_place
def weigh(
    scale: Scale, inputs: Inputs, outputs: Outputs, effort: Floats, moving: Flags, elapsed: float
) -> bool:
    """Take in one state's (J,) effort, which is NaN where unknown. True once a block is full.

    A joint at rest says less, as friction may hold any torque up to its own size.
    """
    dynamic, any_moving = inputs.dynamic, False
    for joint, usual in enumerate(scale.usual_error):
        load, velocity = inputs.signals[LOAD, joint], inputs.signals[VELOCITY, joint]
        friction = outputs.fitted[joint] - dynamic.explained[joint] if moving[joint] else 0.0
        rigid = dynamic.model_torque[joint] + dynamic.departure[joint]
        expected = rigid + dynamic.explained[joint] + friction
        leftover = effort[joint] - expected
        if usual == 0 or not math.isfinite(leftover):
            continue
        last, way = scale.last[joint], np.sign(velocity) * moving[joint]
        if way == last[1]:
            step = usual * (_SPIKE + _SLEW * elapsed)
            leftover = min(max(leftover, last[0] - step), last[0] + step)
        last[0], last[1] = leftover, way
        any_moving |= moving[joint]

        noise = bias = math.hypot(usual, scale.stiction[joint] + scale.by_load[joint] * abs(load))
        gain = 1.0
        if moving[joint] and outputs.trust[joint] > 0:
            noise = usual + (1 - outputs.trust[joint]) * (usual + FRICTION_CHANGE * abs(friction))
            bias, gain = (
                _BIAS_SHARE * noise,
                1 + scale.by_load[joint] * np.sign((load + leftover) * velocity),
            )
        weight, sums = elapsed / (noise**2 + dynamic.doubt[joint] ** 2), scale.sums[joint]
        for place in range(MOMENTS):
            sums[place] += weight * gain * scale.whole[joint, place]
        sums[LEFTOVER] += weight * leftover
        sums[EXPECTED] += weight * expected
        sums[FRICTION] += weight * friction
        sums[BIAS] += weight * math.hypot(bias, dynamic.doubt[joint])
        scale.weights[joint] += weight
    scale.seconds[0] += elapsed
    scale.seconds[1] += elapsed * any_moving
    return bool(scale.seconds[0] >= BLOCK)
