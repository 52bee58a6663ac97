"""The one path from signals to limited torque.

The stream takes it a step at a time. `add_feedforward`, `predict` and every score take it along
a whole motion, so each gives what the node would publish.
"""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.compiled import compiled, compiled_in_place
from localfit_ros.friction.control.assist import friction_proper
from localfit_ros.friction.control.limits import Limits, State, limits_for
from localfit_ros.friction.curves import LOAD, VELOCITY, Curves, evaluate
from localfit_ros.friction.model import FrictionModel

STOP_TIME = 0.1  # Seconds from the clamp to zero once an input has failed.
HANDOVER_TIME = 0.1  # Seconds to pass between the whole correction and assist.
REFERENCE_DEAD_BAND = 0.002  # rad/s. A reference has no noise, but it does have rounding.
SETTLED = 1e3  # Seconds. A step this long leaves every ramp at its end.


class Inputs(NamedTuple):
    """What one step works from. Arrays are (J,), but for the signals."""

    signals: Floats  # (5, J): the reference's motion where there is one, or else the measured.
    referenced: Flags
    faults: Ints  # ACTIVE, or the State of a joint that must get no torque.
    gravity: Floats  # The load that assist goes by.
    learned: Floats

    @classmethod
    def empty(cls, joints: int) -> "Inputs":
        """Sound, referenced joints, with nothing learned, whose signals are yet to be filled."""
        signals, gravity = np.full((5, joints), np.nan), np.full(joints, np.nan)
        faults = np.full(joints, State.ACTIVE, dtype=np.uint8)
        return cls(signals, np.ones(joints, dtype=bool), faults, gravity, np.zeros(joints))


class Outputs(NamedTuple):
    """What a step gives, as (J,) arrays. Along a motion they are (n, J)."""

    torque: Floats  # After every limit.
    fitted: Floats  # The fitted model's torque, before any.
    trust: Floats
    states: Ints

    @classmethod
    def zero(cls, *shape: int) -> "Outputs":
        """No torque, for want of input."""
        torque, fitted, trust = np.zeros((3, *shape))
        return cls(torque, fitted, trust, np.full(shape, State.STALE, dtype=np.uint8))


class Ramps(NamedTuple):
    """What one step leaves for the next, as (J,) arrays."""

    level: Floats  # The gain, as it ramps.
    referenced: Flags
    wanted: Floats  # The last torque, before the clamp and the rate limit.
    carried: Floats  # What `wanted` was when the reference last came or went.
    carried_share: Floats

    @classmethod
    def zero(cls, joints: int) -> "Ramps":
        """Before the first step."""
        level, wanted, carried, carried_share = np.zeros((4, joints))
        return cls(level, np.ones(joints, dtype=bool), wanted, carried, carried_share)


def along_motion(
    model: FrictionModel,
    signals: Floats,
    elapsed: Floats,
    *,
    limits: Limits | None = None,
    learned: Floats | None = None,
    share: float = 1.0,
) -> Outputs:
    """What a node at full gain would publish, with (n, 5, J) signals as its reference.

    `elapsed` is the seconds before each row, and `learned` is (n, J) torque to add.
    """
    count, limits = len(model.joints), limits or limits_for(model)
    ramps, rows = Ramps.zero(count), Outputs.zero(len(signals), count)
    ramps.level[:] = limits.gain * share
    learned = np.zeros(rows.torque.shape) if learned is None else learned
    fits = model.curves, model.curves_without_load
    motion = np.ascontiguousarray(signals), learned, np.ascontiguousarray(elapsed)
    _along(*fits, limits, *motion, float(share), Inputs.empty(count), ramps, rows)
    return rows


@compiled_in_place
def correct(
    curves: Curves,
    without_load: Curves,
    limits: Limits,
    inputs: Inputs,
    share: float,
    elapsed: float,
    ramps: Ramps,
    outputs: Outputs,
) -> None:
    """Move `outputs` on by `elapsed` seconds. `share` scales every gain, as the gate does."""
    signals = inputs.signals
    has_load = False
    for load in signals[LOAD]:
        has_load |= not math.isnan(load)
    evaluate(curves if has_load else without_load, signals, outputs.fitted, outputs.trust)
    for joint in range(len(outputs.torque)):
        velocity, referenced = signals[VELOCITY, joint], inputs.referenced[joint]
        if referenced:
            moving = _motion_share(velocity, REFERENCE_DEAD_BAND)
            torque = outputs.fitted[joint] + inputs.learned[joint]
        else:
            moving = _motion_share(velocity, limits.dead_band[joint])
            friction = friction_proper(without_load, signals, joint, inputs.gravity[joint])
            # No gain may raise assist, or it could cancel more friction than there is.
            torque = (
                limits.assist[joint] * friction / max(ramps.level[joint], limits.gain[joint], 1)
            )

        state = inputs.faults[joint]
        if state == State.ACTIVE and not math.isfinite(torque * moving):
            state = State.INVALID.value
        failed = state != State.ACTIVE
        goal = 0.0 if failed else limits.gain[joint] * share
        level = _towards(ramps.level[joint], goal, elapsed / limits.ramp_time)
        wanted = 0.0 if failed else torque * moving * level
        wanted = _hand_over(ramps, joint, wanted, referenced, elapsed, failed)
        ramps.level[joint] = level

        losing_reference = not referenced and ramps.carried_share[joint] > 0
        last = outputs.torque[joint]
        outputs.torque[joint] = _limit(
            limits, joint, last, wanted, elapsed, failed, losing_reference
        )
        if not failed:
            state = _state(share, outputs.torque[joint] != wanted, moving, referenced).value
        outputs.states[joint] = state


@compiled_in_place
def _motion_share(speed: float, dead_band: float) -> float:
    """0 up to the dead band, rising to 1 at twice that, so that noise at rest moves nothing."""
    if abs(speed) <= dead_band:
        return 0.0
    return min(abs(speed) / dead_band - 1, 1.0)


@compiled_in_place
def _hand_over(
    ramps: Ramps, joint: int, wanted: float, referenced: bool, elapsed: float, failed: bool
) -> float:
    """When the reference comes or goes, fade from the last torque, which nothing can feed."""
    if referenced != ramps.referenced[joint]:
        ramps.referenced[joint], ramps.carried[joint] = referenced, ramps.wanted[joint]
        ramps.carried_share[joint] = ramps.level[joint] > 0
    share = 0.0 if failed else _towards(ramps.carried_share[joint], 0.0, elapsed / HANDOVER_TIME)
    ramps.carried_share[joint] = share
    ramps.wanted[joint] = share * ramps.carried[joint] + (1 - share) * wanted
    return float(ramps.wanted[joint])


@compiled_in_place
def _limit(
    limits: Limits,
    joint: int,
    last: float,
    wanted: float,
    elapsed: float,
    failed: bool,
    losing_reference: bool,
) -> float:
    """The rate limit and the clamp. Torque whose input has gone falls whatever `max_rate` is."""
    most, rate = limits.max_torque[joint], limits.max_rate[joint]
    torque = _towards(last, wanted, rate * elapsed)
    if failed or losing_reference:
        nearer_zero = min(max(wanted, min(last, 0.0)), max(last, 0.0))
        fallen = _towards(last, nearer_zero, most / STOP_TIME * elapsed)
        if failed or abs(fallen - last) > abs(torque - last):
            torque = fallen
    return float(min(max(torque, -most), most))


@compiled_in_place
def _state(share: float, limited: bool, moving: float, referenced: bool) -> State:
    if share < 1:
        return State.GATED
    if limited:
        return State.LIMITED
    if moving == 0:
        return State.AT_REST
    return State.ACTIVE if referenced else State.ASSISTING


@compiled_in_place
def _towards(value: float, goal: float, most: float) -> float:
    return goal if abs(goal - value) <= most else value + float(np.sign(goal - value)) * most


@compiled
def _along(
    curves: Curves,
    without_load: Curves,
    limits: Limits,
    signals: Floats,
    learned: Floats,
    elapsed: Floats,
    share: float,
    inputs: Inputs,
    ramps: Ramps,
    rows: Outputs,
) -> None:
    for row in range(len(signals)):
        inputs.signals[:], inputs.learned[:] = signals[row], learned[row]
        rows.torque[row] = rows.torque[max(row - 1, 0)]
        outputs = Outputs(rows.torque[row], rows.fitted[row], rows.trust[row], rows.states[row])
        correct(curves, without_load, limits, inputs, share, elapsed[row], ramps, outputs)
