"""The one path from signals to limited torque.

The stream takes it a step at a time. `add_feedforward`, `predict` and every score take it along
a whole motion, so each gives what the node would publish.

A correction has two parts. Holding torque depends on the pose alone and carries weight, so it
comes and goes slowly. Motion torque, such as friction, is wrong as soon as its input is out of
date, so it goes quickly.
"""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints, Structs
from localfit_ros.compiled import Box, compiled, compiled_in_place
from localfit_ros.friction.control.assist import dissipative_friction
from localfit_ros.friction.control.crossfade import crossfade, new_crossfades
from localfit_ros.friction.control.dynamics import DynamicTorques
from localfit_ros.friction.control.limits import Limits, State, limits_for
from localfit_ros.friction.curves import (
    REFERENCE_DEAD_BAND,
    VELOCITY,
    Curves,
    evaluate_curves,
    has_load,
    motion_share,
)
from localfit_ros.friction.model import FrictionModel

MOTION_FADE_TIME = 0.1  # Seconds in which motion torque goes once its input has failed.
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
    payload_weight: Floats  # The part of `payload` that gravity causes.

    @classmethod
    def empty(cls, joints: int) -> "Inputs":
        """Joints with a reference, no fault and nothing learned. Their signals are NaN."""
        signals, online = np.full((5, joints), np.nan), np.zeros((3, joints))
        faults = np.full(joints, State.ACTIVE, dtype=np.uint8)
        referenced, dynamic = np.ones(joints, dtype=bool), DynamicTorques.unknown(joints)
        return cls(signals, referenced, faults, dynamic, *online)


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
    holding: Structs  # Crossfades.
    motion: Structs

    @classmethod
    def zero(cls, joints: int) -> "Ramps":
        """Before the first step."""
        return cls(np.zeros(joints), new_crossfades(joints), new_crossfades(joints))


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
    correct_gravity: bool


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
def correct_step(step: Box[Step], share: float, correct_gravity: bool, elapsed: float) -> None:
    """`correct`, for the stream."""
    law, inputs, ramps, outputs = step.contents
    correct(law, inputs, share, correct_gravity, elapsed, ramps, outputs)


@compiled_in_place
def correct(
    law: TorqueLaw,
    inputs: Inputs,
    share: float,
    correct_gravity: bool,
    elapsed: float,
    ramps: Ramps,
    outputs: Outputs,
) -> None:
    """Move `ramps` and `outputs` on by `elapsed` seconds.

    `share`, from 0 to 1, scales every gain, as the gate does. Without `correct_gravity` the
    model's holding torque is left out.
    """
    _evaluate_model(law, inputs, outputs)
    limits = law.limits
    for joint in range(len(outputs.torque)):
        referenced, fault = inputs.referenced[joint], inputs.faults[joint]
        step = _JointStep(joint, elapsed, referenced, fault != State.ACTIVE, correct_gravity)
        level = towards(ramps.level[joint], limits.gain[joint] * share, elapsed / limits.ramp_time)
        ramps.level[joint] = level
        if referenced:
            holding, motion, moving = _from_reference(law, inputs, step, outputs.fitted[joint])
        else:
            holding, motion, moving = _from_measured_motion(law, inputs, step)
            # No gain may raise these, or they could cancel more friction and weight than there is.
            level /= max(level, limits.gain[joint], 1)
        if not step.failed and not math.isfinite(holding + motion):
            fault = State.INVALID.value
            step = _JointStep(joint, elapsed, referenced, True, correct_gravity)
        holding, motion = (0.0, 0.0) if step.failed else (level * holding, level * motion)

        most = _torque_limit(limits, joint, inputs.payload[joint])
        outputs.torque[joint], limited = _smooth(limits, ramps, step, holding, motion, most)
        state = _state(share, limited, moving, referenced, limits.assist[joint] > 0)
        outputs.states[joint] = fault if step.failed else state.value


@compiled_in_place
def _evaluate_model(law: TorqueLaw, inputs: Inputs, outputs: Outputs) -> None:
    curves = law.curves if has_load(inputs.signals) else law.curves_without_load
    evaluate_curves(curves, inputs.signals, outputs.fitted, outputs.trust)
    for joint, explained in enumerate(inputs.dynamic.explained):
        outputs.fitted[joint] += explained


@compiled_in_place
def _from_reference(
    law: TorqueLaw, inputs: Inputs, step: _JointStep, fitted: float
) -> tuple[float, float, bool]:
    """The whole correction, as holding and motion torque, and whether the joint moves."""
    joint, dynamic = step.joint, inputs.dynamic
    velocity = inputs.signals[VELOCITY, joint]
    moving = motion_share(velocity, REFERENCE_DEAD_BAND)
    friction = (fitted - dynamic.explained[joint] + inputs.learned[joint]) * moving
    motion = friction - law.limits.viscous[joint] * velocity
    motion += dynamic.explained[joint] - dynamic.holding[joint]
    motion += inputs.payload[joint] - inputs.payload_weight[joint]
    holding = step.correct_gravity * dynamic.holding[joint] + inputs.payload_weight[joint]
    return holding, motion, moving != 0


@compiled_in_place
def _from_measured_motion(
    law: TorqueLaw, inputs: Inputs, step: _JointStep
) -> tuple[float, float, bool]:
    """The same for a joint with no reference, which by default gets nothing.

    It never gets a payload's weight, as nothing would hold the arm down if that were released.
    """
    joint, limits, dynamic = step.joint, law.limits, inputs.dynamic
    moving = motion_share(inputs.signals[VELOCITY, joint], limits.dead_band[joint])
    applied = step.correct_gravity and limits.holds_without_reference
    holding, friction = dynamic.holding[joint], 0.0
    if limits.assist[joint] > 0:
        load, offset = dynamic.gravity[joint], 0.0 if applied else holding
        friction = dissipative_friction(
            law.curves_without_load, inputs.signals, joint, load, offset
        )
    return applied * holding, limits.assist[joint] * friction * moving, moving != 0


@compiled_in_place
def _torque_limit(limits: Limits, joint: int, payload: float) -> float:
    """The model's own limit comes from the fitted arm, so it makes room for a payload."""
    room = abs(payload) if math.isfinite(payload) else 0.0
    return float(min(limits.max_torque[joint] + room, limits.max_loaded[joint]))


@compiled_in_place
def _smooth(
    limits: Limits, ramps: Ramps, step: _JointStep, holding: float, motion: float, most: float
) -> tuple[float, bool]:
    """The total after the crossfades and every limit, and whether a limit held it back."""
    held, moved = ramps.holding[step.joint], ramps.motion[step.joint]
    last_holding, last = held["torque"], held["torque"] + moved["torque"]
    source = step.referenced + 2.0 * step.failed  # A change in either flag begins a crossfade.
    within = towards(0.0, holding, most)  # Friction may still offset what is beyond the limit.
    wanted = crossfade(moved, motion + (holding - within), source, step.elapsed, MOTION_FADE_TIME)
    source += 4.0 * step.correct_gravity
    wanted += crossfade(held, within, source, step.elapsed, limits.ramp_time)

    # Weight that is fading out, as after a payload or a limit has gone, keeps the room that it had.
    most = max(most, abs(held["torque"]))
    held["torque"] = _limit(limits, step, last_holding, held["torque"], most)
    torque = _limit(limits, step, last, wanted, most)
    moved["torque"] = torque - held["torque"]
    return torque, torque != wanted


@compiled_in_place
def _limit(limits: Limits, step: _JointStep, last: float, wanted: float, most: float) -> float:
    """The rate and torque limits. With no usable reference, no rate limit delays a fall."""
    if step.failed or not step.referenced:
        last = min(max(wanted, min(last, 0.0)), max(last, 0.0))
    return towards(0.0, towards(last, wanted, limits.max_rate[step.joint] * step.elapsed), most)


@compiled_in_place
def _state(share: float, limited: bool, moving: bool, referenced: bool, assisted: bool) -> State:
    if not (referenced or assisted):
        return State.NO_REFERENCE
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
        outputs = Outputs(rows.torque[row], rows.fitted[row], rows.trust[row], rows.states[row])
        correct(law, inputs, share, True, elapsed, ramps, outputs)
