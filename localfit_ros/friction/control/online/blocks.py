"""Averages effort into blocks of a fixed duration, from which a payload is estimated."""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats, Structs
from localfit_ros.compiled import compiled_in_place
from localfit_ros.friction.control import constants
from localfit_ros.friction.control.dynamics import Dynamics, evaluate_model
from localfit_ros.friction.control.online.comparison import COMPARISON, joint_facts
from localfit_ros.friction.control.online.evidence import (
    BIAS,
    COLUMNS,
    EXPECTED,
    FRICTION,
    RESIDUAL,
)
from localfit_ros.friction.curves import VELOCITY
from localfit_ros.friction.model import FrictionModel
from localfit_ros.robot.regressor import MOMENTS


class BlockSums(NamedTuple):
    """The weighted sums of the block that is being filled."""

    sums: Floats  # (J, COLUMNS)
    weights: Floats  # (J,)
    seconds: Floats  # (2,): the duration of the block so far, and of the motion in it.
    last: Floats  # (J, 2): the last residual, and the direction in which the joint moved then.

    @classmethod
    def start(cls, joints: int) -> "BlockSums":
        """Return an empty block."""
        return cls(
            np.zeros((joints, COLUMNS)), np.zeros(joints), np.zeros(2), np.full((joints, 2), np.nan)
        )

    def take(self) -> tuple[Floats, bool]:
        """Empty the sums. Return the (J, COLUMNS) block, and whether the arm moved in it."""
        seconds, moving = self.seconds
        block = self.sums / np.sqrt(np.maximum(self.weights, 1e-300) * seconds)[:, None]
        self.sums[:] = self.weights[:] = self.seconds[:] = 0.0
        return block, moving > seconds / 2


def blocks_along(model: FrictionModel, signals: Floats, moving: Flags, step: float) -> list[Floats]:
    """Return the blocks that a motion would give if its effort were exactly the model's.

    Args:
        model: The fitted model.
        signals: The motion, (n, SIGNALS, J).
        moving: Where each joint moves, (n, J).
        step: The seconds between rows.
    """
    terms = evaluate_model(Dynamics.of(model), np.ascontiguousarray(signals), True)
    compared = np.zeros(terms.shape, COMPARISON)
    compared["moving"], compared["velocity"] = moving, signals[:, VELOCITY]
    facts, sums = joint_facts(model), BlockSums.start(len(model.joints))
    rows, everywhere = zip(compared, terms, strict=True), np.ones(len(facts), dtype=bool)
    return [sums.take()[0] for row in rows if add_to_block(sums, facts, *row, everywhere, step)]


@compiled_in_place
def add_to_block(
    block: BlockSums,
    facts: Structs,
    compared: Structs,
    terms: Structs,
    believed: Flags,
    elapsed: float,
) -> bool:
    """Add one state to the block, and return whether the block is now full.

    A joint at rest gets little weight, because static friction may hide any torque up to its size.

    Args:
        block: The sums to add to.
        facts: The (J,) JOINT_FACTS.
        compared: The state's (J,) COMPARISON.
        terms: Its (J,) MODEL_TERMS.
        believed: Which joints' effort to use.
        elapsed: The seconds since the last state.
    """
    any_moving = False
    for joint in range(len(facts)):
        own, found, term, sums = facts[joint], compared[joint], terms[joint], block.sums[joint]
        error, by_load, load = own["expected_error"], own["friction_by_load"], term["load"]
        expected, friction = found["load"] + found["fitted"], term["friction"] * found["moving"]
        residual = found["effort"] - expected
        if error == 0 or not believed[joint] or not math.isfinite(residual):
            continue
        last, way = block.last[joint], np.sign(found["velocity"]) * found["moving"]
        if way == last[1]:  # Only a reversal makes the residual jump, so this limits spikes.
            step = error * (constants.CLEAR_ERROR + constants.FASTEST_CHANGE * elapsed)
            residual = min(max(residual, last[0] - step), last[0] + step)
        last[0], last[1] = residual, way
        any_moving |= found["moving"]

        noise = bias = math.hypot(error, own["stiction"] + by_load * abs(load))
        gain = 1.0
        if found["moving"] and term["trust"] > 0:
            noise, bias = error, constants.BIAS_SHARE * error
            gain += by_load * np.sign((load + residual) * found["velocity"])
        weight = elapsed / (noise**2 + term["uncertainty"] ** 2)
        for moment in range(MOMENTS):
            sums[moment] += weight * gain * term["unit_payload"][moment]
        sums[RESIDUAL] += weight * residual
        sums[EXPECTED] += weight * expected
        sums[FRICTION] += weight * friction
        sums[BIAS] += weight * math.hypot(bias, term["uncertainty"])
        block.weights[joint] += weight
    block.seconds[0] += elapsed
    block.seconds[1] += elapsed * any_moving
    return bool(block.seconds[0] >= constants.BLOCK)
