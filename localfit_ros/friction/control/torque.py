"""The one path from signals to limited torque.

The stream takes it a step at a time. `add_feedforward`, `predict` and every score take it along
a whole motion, so each gives what the node would publish.
"""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.compiled import compiled, compiled_in_place
from localfit_ros.friction.control.assist import dissipative_friction
from localfit_ros.friction.control.limits import Limits, State, limits_for
from localfit_ros.friction.curves import LOAD, VELOCITY, Curves, evaluate_curves
from localfit_ros.friction.model import FrictionModel

STOP_TIME = 0.1  # Seconds from the clamp to zero once an input has failed.
HANDOVER_TIME = 0.1  # Seconds to pass between the whole correction and assist.
REFERENCE_DEAD_BAND = 0.002  # rad/s. A reference has no noise, but it does have rounding.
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
    gravity: Floats  # The load that assist uses.
    learned: Floats

    @classmethod
    def empty(cls, joints: int) -> "Inputs":
        """Joints with a reference, no fault and nothing learned. Their signals are NaN."""
        signals, gravity = np.full((5, joints), np.nan), np.full(joints, np.nan)
        faults = np.full(joints, State.ACTIVE, dtype=np.uint8)
        return cls(signals, np.ones(joints, dtype=bool), faults, gravity, np.zeros(joints))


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


class _MotionRows(NamedTuple):
    signals: Floats
    learned: Floats
    elapsed: Floats


class _JointStep(NamedTuple):
    joint: int
    elapsed: float
    referenced: bool
    failed: bool  # Its input is unusable, so its torque must fall to zero.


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
    motion = _MotionRows(np.ascontiguousarray(signals), learned, np.ascontiguousarray(elapsed))
    law = TorqueLaw(model.curves, model.curves_without_load, limits)
    _correct_rows(law, motion, Inputs.empty(count), float(share), ramps, rows)
    return rows


@compiled_in_place
def correct(
    law: TorqueLaw, inputs: Inputs, share: float, elapsed: float, ramps: Ramps, outputs: Outputs
) -> None:
    """Move `outputs` on by `elapsed` seconds. `share` scales every gain, as the gate does."""
    _evaluate_model(law, inputs.signals, outputs)
    for joint in range(len(outputs.torque)):
        torque, moving = _unlimited_torque(law, inputs, ramps, joint, outputs.fitted[joint])
        fault = _fault(inputs.faults[joint], torque)
        step = _JointStep(joint, elapsed, inputs.referenced[joint], fault != State.ACTIVE)
        _notice_handover(ramps, step)
        torque = _ramp_gain(law.limits, ramps, step, torque, share)
        torque = _blend_handover(ramps, step, torque)
        outputs.torque[joint] = _limit(law.limits, ramps, step, torque, outputs.torque[joint])
        state = _state(share, outputs.torque[joint] != torque, moving, step.referenced)
        outputs.states[joint] = fault if step.failed else state.value


@compiled_in_place
def _evaluate_model(law: TorqueLaw, signals: Floats, outputs: Outputs) -> None:
    has_load = False
    for load in signals[LOAD]:
        has_load |= not math.isnan(load)
    curves = law.curves if has_load else law.curves_without_load
    evaluate_curves(curves, signals, outputs.fitted, outputs.trust)


@compiled_in_place
def _unlimited_torque(
    law: TorqueLaw, inputs: Inputs, ramps: Ramps, joint: int, fitted: float
) -> tuple[float, bool]:
    """The whole correction with a reference, or else assist; and whether the joint moves."""
    velocity, limits = inputs.signals[VELOCITY, joint], law.limits
    if inputs.referenced[joint]:
        moving = _motion_share(velocity, REFERENCE_DEAD_BAND)
        return (fitted + inputs.learned[joint]) * moving, moving != 0
    moving, gravity = _motion_share(velocity, limits.dead_band[joint]), inputs.gravity[joint]
    friction = dissipative_friction(law.curves_without_load, inputs.signals, joint, gravity)
    # No gain may raise assist, or it could cancel more friction than there is.
    gain = max(ramps.level[joint], limits.gain[joint], 1)
    return limits.assist[joint] * friction / gain * moving, moving != 0


@compiled_in_place
def _motion_share(speed: float, dead_band: float) -> float:
    """0 up to the dead band, rising to 1 at twice that, so that noise at rest moves nothing."""
    if abs(speed) <= dead_band:
        return 0.0
    return min(abs(speed) / dead_band - 1, 1.0)


@compiled_in_place
def _fault(state: int, torque: float) -> int:
    return State.INVALID.value if state == State.ACTIVE and not math.isfinite(torque) else state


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
    level = _towards(ramps.level[step.joint], goal, step.elapsed / limits.ramp_time)
    ramps.level[step.joint] = level
    return 0.0 if step.failed else torque * level


@compiled_in_place
def _blend_handover(ramps: Ramps, step: _JointStep, torque: float) -> float:
    """Fade from the kept torque. It is a constant, so the arm's motion cannot feed it."""
    joint, fade = step.joint, step.elapsed / HANDOVER_TIME
    share = 0.0 if step.failed else _towards(ramps.carried_share[joint], 0.0, fade)
    ramps.carried_share[joint] = share
    ramps.wanted[joint] = share * ramps.carried[joint] + (1 - share) * torque
    return float(ramps.wanted[joint])


@compiled_in_place
def _limit(limits: Limits, ramps: Ramps, step: _JointStep, wanted: float, last: float) -> float:
    """The rate limit and the clamp. Torque whose input has gone falls whatever `max_rate` is."""
    joint, elapsed, referenced, failed = step
    most = limits.max_torque[joint]
    torque = _towards(last, wanted, limits.max_rate[joint] * elapsed)
    if failed or (not referenced and ramps.carried_share[joint] > 0):
        nearer_zero = min(max(wanted, min(last, 0.0)), max(last, 0.0))
        fallen = _towards(last, nearer_zero, most / STOP_TIME * elapsed)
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
def _towards(value: float, goal: float, most: float) -> float:
    return goal if abs(goal - value) <= most else value + float(np.sign(goal - value)) * most


@compiled
def _correct_rows(
    law: TorqueLaw, motion: _MotionRows, inputs: Inputs, share: float, ramps: Ramps, rows: Outputs
) -> None:
    for row, elapsed in enumerate(motion.elapsed):
        inputs.signals[:], inputs.learned[:] = motion.signals[row], motion.learned[row]
        rows.torque[row] = rows.torque[max(row - 1, 0)]
        outputs = Outputs(rows.torque[row], rows.fitted[row], rows.trust[row], rows.states[row])
        correct(law, inputs, share, elapsed, ramps, outputs)
