"""The one path from signals to limited torque.

The stream takes it a step at a time. `add_feedforward`, `predict` and every score take it along
a whole motion, so each gives what the node would publish.
"""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.compiled import Box, compiled, compiled_in_place
from localfit_ros.friction.control.assist import dissipative_friction
from localfit_ros.friction.control.dynamics import DynamicTorques
from localfit_ros.friction.control.limits import Limits, State, limits_for
from localfit_ros.friction.curves import (
    LOAD,
    REFERENCE_DEAD_BAND,
    VELOCITY,
    Curves,
    evaluate_curves,
    motion_share,
)
from localfit_ros.friction.model import FrictionModel

STOP_TIME = 0.1  # Seconds from the clamp to zero once an input has failed.
HANDOVER_TIME = 0.1  # Seconds to pass between the whole correction and assist.
SETTLED = 1e3  # Seconds. A step this long leaves every ramp at its end.


class TorqueLaw(NamedTuple):
    """What turns signals into torque."""

    curves: Curves
    curves_without_load: Curves
    limits: Limits


class Inputs(NamedTuple):
    """What one step works from. Arrays are (J,), but for the signals."""

    signals: Floats  # (5, J): the reference's motion where there is one, or else the measured.
    referenced: Flags
    faults: Ints  # ACTIVE, or the State of a joint that must get no torque.
    dynamic: DynamicTorques
    learned: Floats  # By LWPR.
    payload: Floats

    @classmethod
    def empty(cls, joints: int) -> "Inputs":
        """Joints with a reference, no fault and nothing learned. Their signals are NaN."""
        signals, (learned, payload) = np.full((5, joints), np.nan), np.zeros((2, joints))
        faults = np.full(joints, State.ACTIVE, dtype=np.uint8)
        referenced, dynamic = np.ones(joints, dtype=bool), DynamicTorques.unknown(joints)
        return cls(signals, referenced, faults, dynamic, learned, payload)


class Measured(NamedTuple):
    """What the arm reports, as (J,) arrays. The speed is taken as the fit took it."""

    speed: Floats
    effort: Floats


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

    level: Floats  # The gain in force, on its way to the one that is set.
    referenced: Flags
    wanted: Floats  # The last torque, before the clamp and the rate limit.
    carried: Floats  # What `wanted` was when the reference last came or went.
    carried_share: Floats

    @classmethod
    def zero(cls, joints: int) -> "Ramps":
        """Before the first step."""
        level, wanted, carried, carried_share = np.zeros((4, joints))
        return cls(level, np.ones(joints, dtype=bool), wanted, carried, carried_share)


class Step(NamedTuple):
    """All that the stream's steps read and write."""

    law: TorqueLaw
    inputs: Inputs
    ramps: Ramps
    outputs: Outputs


class MotionRows(NamedTuple):
    """The inputs of n steps. Torques are (n, J)."""

    elapsed: Floats  # The seconds before each row.
    signals: Floats  # (n, 5, J)
    explained: Floats  # From `Dynamics.along`, as the signals are.
    learned: Floats
    payload: Floats

    @classmethod
    def fitted(cls, elapsed: Floats, signals: Floats, explained: Floats) -> "MotionRows":
        """With nothing learned online."""
        return cls(elapsed, signals, explained, *np.zeros((2, *explained.shape)))


class _JointStep(NamedTuple):
    joint: int
    elapsed: float
    referenced: bool
    failed: bool  # Its input is unusable, so its torque must fall to zero.
    most: float  # Its clamp.


def along_motion(
    model: FrictionModel, rows: MotionRows, *, limits: Limits | None = None, share: float = 1.0
) -> Outputs:
    """What a node at full gain would publish, with these rows as its reference."""
    count, limits = len(model.joints), limits or limits_for(model)
    ramps, outputs = Ramps.zero(count), Outputs.zero(*rows.explained.shape)
    ramps.level[:] = limits.gain * share
    law = TorqueLaw(model.curves, model.curves_without_load, limits)
    rows = MotionRows._make(map(np.ascontiguousarray, rows))
    _correct_rows(law, rows, Inputs.empty(count), float(share), ramps, outputs)
    return outputs


@compiled
def correct_step(step: Box[Step], share: float, elapsed: float) -> None:
    """`correct`, for the stream."""
    law, inputs, ramps, outputs = step.contents
    correct(law, inputs, share, elapsed, ramps, outputs)


@compiled_in_place
def correct(
    law: TorqueLaw, inputs: Inputs, share: float, elapsed: float, ramps: Ramps, outputs: Outputs
) -> None:
    """Move `outputs` on by `elapsed` seconds. `share` scales every gain, as the gate does."""
    _evaluate_model(law, inputs, outputs)
    for joint in range(len(outputs.torque)):
        torque, moving = _unlimited_torque(law, inputs, ramps, joint, outputs.fitted[joint])
        fault = _fault(inputs.faults[joint], torque)
        most = _clamp(law.limits, joint, inputs.payload[joint])
        step = _JointStep(joint, elapsed, inputs.referenced[joint], fault != State.ACTIVE, most)
        _notice_handover(ramps, step)
        torque = _ramp_gain(law.limits, ramps, step, torque, share)
        torque = _blend_handover(ramps, step, torque)
        outputs.torque[joint] = _limit(law.limits, ramps, step, torque, outputs.torque[joint])
        state = _state(share, outputs.torque[joint] != torque, moving, step.referenced)
        outputs.states[joint] = fault if step.failed else state.value


@compiled_in_place
def _evaluate_model(law: TorqueLaw, inputs: Inputs, outputs: Outputs) -> None:
    has_load = False
    for load in inputs.signals[LOAD]:
        has_load |= not math.isnan(load)
    curves = law.curves if has_load else law.curves_without_load
    evaluate_curves(curves, inputs.signals, outputs.fitted, outputs.trust)
    for joint, explained in enumerate(inputs.dynamic.explained):
        outputs.fitted[joint] += explained


@compiled_in_place
def _unlimited_torque(
    law: TorqueLaw, inputs: Inputs, ramps: Ramps, joint: int, fitted: float
) -> tuple[float, bool]:
    """The whole correction with a reference, or else gravity's part and assist.

    Friction needs motion, and weight does not. Also returns whether the joint moves.
    """
    velocity, limits, dynamic = inputs.signals[VELOCITY, joint], law.limits, inputs.dynamic
    if inputs.referenced[joint]:
        moving = motion_share(velocity, REFERENCE_DEAD_BAND)
        friction = (fitted - dynamic.explained[joint] + inputs.learned[joint]) * moving
        friction -= limits.viscous[joint] * velocity
        return friction + dynamic.explained[joint] + inputs.payload[joint], moving != 0
    moving, gravity = motion_share(velocity, limits.dead_band[joint]), dynamic.gravity[joint]
    friction = dissipative_friction(law.curves_without_load, inputs.signals, joint, gravity)
    weight = dynamic.holding[joint] + inputs.payload[joint]
    # No gain may raise these, or they could cancel more friction and weight than there is.
    gain = max(ramps.level[joint], limits.gain[joint], 1)
    return (limits.assist[joint] * friction * moving + weight) / gain, moving != 0


@compiled_in_place
def _fault(state: int, torque: float) -> int:
    return State.INVALID.value if state == State.ACTIVE and not math.isfinite(torque) else state


@compiled_in_place
def _clamp(limits: Limits, joint: int, payload: float) -> float:
    """The model's own clamp comes from the fitted arm, so it makes room for a payload."""
    room = abs(payload) if math.isfinite(payload) else 0.0
    return float(min(limits.max_torque[joint] + room, limits.max_loaded[joint]))


@compiled_in_place
def _notice_handover(ramps: Ramps, step: _JointStep) -> None:
    """When the reference comes or goes, keep the last torque to fade from."""
    joint = step.joint
    if step.referenced != ramps.referenced[joint]:
        ramps.referenced[joint], ramps.carried[joint] = step.referenced, ramps.wanted[joint]
        ramps.carried_share[joint] = ramps.level[joint] > 0


@compiled_in_place
def _ramp_gain(
    limits: Limits, ramps: Ramps, step: _JointStep, torque: float, share: float
) -> float:
    goal = 0.0 if step.failed else limits.gain[step.joint] * share
    level = towards(ramps.level[step.joint], goal, step.elapsed / limits.ramp_time)
    ramps.level[step.joint] = level
    return 0.0 if step.failed else torque * level


@compiled_in_place
def _blend_handover(ramps: Ramps, step: _JointStep, torque: float) -> float:
    """Fade from the kept torque. It is a constant, so the arm's motion cannot feed it."""
    joint, fade = step.joint, step.elapsed / HANDOVER_TIME
    share = 0.0 if step.failed else towards(ramps.carried_share[joint], 0.0, fade)
    ramps.carried_share[joint] = share
    ramps.wanted[joint] = share * ramps.carried[joint] + (1 - share) * torque
    return float(ramps.wanted[joint])


@compiled_in_place
def _limit(limits: Limits, ramps: Ramps, step: _JointStep, wanted: float, last: float) -> float:
    """The rate limit and the clamp. Torque whose input has gone falls whatever `max_rate` is."""
    joint, elapsed, referenced, failed, most = step
    torque = towards(last, wanted, limits.max_rate[joint] * elapsed)
    if failed or (not referenced and ramps.carried_share[joint] > 0):
        nearer_zero = min(max(wanted, min(last, 0.0)), max(last, 0.0))
        fallen = towards(last, nearer_zero, most / STOP_TIME * elapsed)
        if failed or abs(fallen - last) > abs(torque - last):
            torque = fallen
    return float(min(max(torque, -most), most))


@compiled_in_place
def _state(share: float, limited: bool, moving: bool, referenced: bool) -> State:
    if share < 1:
        return State.GATED
    if limited:
        return State.LIMITED
    if not moving:
        return State.AT_REST
    return State.ACTIVE if referenced else State.ASSISTING


@compiled_in_place
def towards(value: float, goal: float, most: float) -> float:
    """`goal`, or the nearest to it within `most` of `value`."""
    return goal if abs(goal - value) <= most else value + float(np.sign(goal - value)) * most


@compiled
def _correct_rows(
    law: TorqueLaw, motion: MotionRows, inputs: Inputs, share: float, ramps: Ramps, rows: Outputs
) -> None:
    for row, elapsed in enumerate(motion.elapsed):
        inputs.signals[:], inputs.learned[:] = motion.signals[row], motion.learned[row]
        inputs.dynamic.explained[:], inputs.payload[:] = motion.explained[row], motion.payload[row]
        rows.torque[row] = rows.torque[max(row - 1, 0)]
        outputs = Outputs(rows.torque[row], rows.fitted[row], rows.trust[row], rows.states[row])
        correct(law, inputs, share, elapsed, ramps, outputs)
