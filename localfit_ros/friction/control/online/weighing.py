"""Effort as evidence of a payload: summed in each step, and solved for a few times a second."""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.compiled import compiled, compiled_in_place
from localfit_ros.friction.control.dynamics import Dynamics, evaluate_dynamics
from localfit_ros.friction.control.torque import Inputs, Outputs
from localfit_ros.friction.curves import (
    COULOMB,
    LOAD,
    OFFSET,
    REFERENCE_DEAD_BAND,
    VELOCITY,
    motion_share,
)
from localfit_ros.friction.model import FrictionModel
from localfit_ros.robot.arm_joints import tip_joint
from localfit_ros.robot.regressor import MOMENTS
from localfit_ros.urdf import moving_joints

BLOCK = 0.25  # Seconds that are averaged into one observation of each joint.

# An observation's columns: the torque of a unit of mass and of each first moment, the torque that
# is left over, the effort that was expected, and two errors that could pass for weight.
_LEFTOVER, _EXPECTED, _FRICTION, _BIAS = range(MOMENTS, MOMENTS + 4)
_COLUMNS = _BIAS + 1
FRICTION_CHANGE = 0.1  # One standard deviation, as between a cold arm and a warm one.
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
        count, formula, motors = len(model.joints), model.curves.formula, model.couplings
        whole: Floats = np.zeros((count, 2, MOMENTS))[:, 0]  # Strided, so that it compiles alike.
        gravity = whole
        if body := model.rigid_body():
            tip = body.body_joints.index(tip_joint(moving_joints(model.source.urdf), model.joints))
            whole = dynamics.regressor.whole[:, tip, :MOMENTS]
            gravity = dynamics.regressor.gravity[:, tip]
        stiction = abs(formula[:, COULOMB]) + abs(formula[:, OFFSET])
        np.add.at(stiction, motors["joints"], abs(motors["coefficients"][:, :, 0]))
        sums = (
            np.full((count, 2), np.nan),
            np.zeros((count, _COLUMNS)),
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


class Evidence(NamedTuple):
    """What the newest 1, 2, ... n blocks say. A payload is its mass and three first moments."""

    squares: Floats  # (n, J, 5, 5): of the payload's columns and the leftover.
    observations: Ints  # (n, J)
    left_by_gains: (
        Floats  # (n,): the squared error if each joint's effort had a wrong gain instead.
    )

    @classmethod
    def of(cls, blocks: Floats, friction_change: float = FRICTION_CHANGE) -> "Evidence":
        """From (n, J, columns) blocks, newest first. Each joint's own errors are integrated out."""
        blocks = blocks.copy()
        blocks[..., _FRICTION] *= friction_change
        squares = np.cumsum(blocks[..., :, None] * blocks[..., None, :], axis=0)
        for own in (_BIAS, _FRICTION):
            shared, size = squares[..., own, :own], squares[..., own, own, None] + 1
            squares = squares[..., :own, :own] - shared[..., None] * (shared / size)[..., None, :]
        (own, shared), (_, expected) = squares[..., _LEFTOVER:, _LEFTOVER:].transpose(2, 3, 0, 1)
        left_by_gains = (own - shared**2 / (expected + 1e-9)).sum(axis=1)
        observations = np.cumsum(blocks.any(axis=2), axis=0, dtype=int)
        return cls(squares[..., :_EXPECTED, :_EXPECTED], observations, left_by_gains)

    def longest(self) -> "Evidence":
        """The one window of all the blocks."""
        return Evidence._make(part[-1:] for part in self)

    def errors(self, payload: Floats) -> Floats:
        """The (n, J) squared errors of one payload, or of one for each window."""
        signed = np.full((len(self.squares), MOMENTS + 1), -1.0)
        signed[:, :MOMENTS] = payload
        return np.asarray(np.einsum("ni,njik,nk->nj", signed, self.squares, signed))

    def sizes(self, payload: Floats) -> Floats:
        """The (n, J) squared torque of a payload itself."""
        rows = np.broadcast_to(payload, (len(self.squares), MOMENTS))
        return np.asarray(np.einsum("ni,njik,nk->nj", rows, self.squares[..., :-1, :-1], rows))

    def best(self, heaviest: float, moment: float | Floats) -> tuple[Floats, Floats]:
        """Each window's payload, (n, MOMENTS), and the standard deviation of its mass.

        `heaviest` and `moment` are the prior's standard deviations.
        """
        squares, prior = self.squares.sum(axis=1), np.empty((len(self.squares), MOMENTS))
        prior[:, 0], prior[:, 1:].T[:] = heaviest, moment
        covariance = np.linalg.inv(squares[:, :-1, :-1] + np.eye(MOMENTS) / prior[:, None] ** 2)
        return (covariance @ squares[:, :-1, -1:])[..., 0], np.sqrt(abs(covariance[:, 0, 0]))


def friction_shares(blocks: Floats, payload: Floats) -> Floats:
    """Each joint's change in friction over (n, J, columns) blocks. NaN unless it went both ways."""
    friction, left = (
        blocks[..., _FRICTION],
        blocks[..., _LEFTOVER] - blocks[..., :MOMENTS] @ payload,
    )
    both_ways = abs(friction.sum(axis=0)) < 0.7 * abs(friction).sum(axis=0)
    shares = (friction * left).sum(axis=0) / ((friction**2).sum(axis=0) + 1)
    return np.where(both_ways, shares, np.nan)


def without_wear(blocks: Floats, shares: Floats) -> Floats:
    """The blocks as they would be with the fitted friction."""
    blocks = blocks.copy()
    blocks[..., _LEFTOVER] -= shares * blocks[..., _FRICTION]
    return blocks


def payload_along(model: FrictionModel, signals: Floats, payload: Floats) -> Floats:
    """`payload_torque` for (n, 5, J) signals of a reference."""
    dynamics, torque = Dynamics.of(model), np.zeros((len(signals), len(model.joints)))
    inputs = Inputs.empty(len(model.joints))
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
def payload_torque(scale: Scale, inputs: Inputs, payload: Floats, joint: int) -> float:
    """What a payload adds to one joint. Without a reference that is its weight alone."""
    columns, torque = scale.whole if inputs.referenced[joint] else scale.gravity, 0.0
    for place in range(MOMENTS):
        torque += columns[joint, place] * payload[place]
    if torque == 0 or not inputs.referenced[joint]:
        return torque
    velocity, load = inputs.signals[VELOCITY, joint], inputs.signals[LOAD, joint]
    friction = scale.by_load[joint] * (abs(load + torque) - abs(load)) * np.sign(velocity)
    return float(torque + friction * motion_share(velocity, REFERENCE_DEAD_BAND))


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
        sums[_LEFTOVER] += weight * leftover
        sums[_EXPECTED] += weight * expected
        sums[_FRICTION] += weight * friction
        sums[_BIAS] += weight * math.hypot(bias, dynamic.doubt[joint])
        scale.weights[joint] += weight
    scale.seconds[0] += elapsed
    scale.seconds[1] += elapsed * any_moving
    return bool(scale.seconds[0] >= BLOCK)
