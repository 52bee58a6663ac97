"""The safety stage of a control step: gains, crossfades, the rate limit and the torque limit.

A correction has two parts. Holding torque depends on the pose alone and carries weight, so it
fades in and out slowly. Motion torque, such as friction, is wrong as soon as its input is out of
date, so it fades out quickly.
"""

import math

import numpy as np

from localfit_ros.arrays import Floats, Struct, Structs
from localfit_ros.compiled import Box, box, compiled, compiled_in_place
from localfit_ros.friction.control.assist import dissipative_friction
from localfit_ros.friction.control.constants import MOTION_FADE_TIME
from localfit_ros.friction.control.crossfade import change_source, crossfade, new_crossfades
from localfit_ros.friction.control.limits import Limits
from localfit_ros.friction.control.records import OUTPUT, Inputs, State
from localfit_ros.friction.curves import REFERENCE_DEAD_BAND, VELOCITY, Curves, motion_share
from localfit_ros.friction.model import FrictionModel

# The rows of `Limiter.fades`. The first two carry weight. `add_rigid_body` uses GRAVITY and
# INERTIA.
HOLDING, GRAVITY, MOTION, INERTIA = FADES = range(4)


class Limiter:
    """Combines the model's terms into one torque that is safe to send.

    Attributes:
        gain: The (J,) gain in force, which ramps towards the gain that is set.
        fades: The (FADES, J) crossfades, which hold the torque of the latest step.
    """

    def __init__(self, model: FrictionModel, limits: Limits) -> None:
        self._curves = model.curves_without_load
        self.gain = np.zeros(len(model.joints))
        self.fades = new_crossfades(len(FADES), len(model.joints))
        self.configure(limits)

    def configure(self, limits: Limits) -> None:
        """Use new limits. Holding torque crossfades to whatever they allow."""
        self.limits = limits
        change_source(self.fades[HOLDING])
        self._boxed = box((limits, self._curves, self.gain, self.fades))

    def apply(
        self, inputs: Inputs, terms: Structs, learned: Structs, share: float, correct_gravity: bool
    ) -> Structs:
        """Return (n, J) OUTPUT records, and advance the ramps by the time of those n rows.

        Args:
            inputs: The step's inputs.
            terms: The (n, J) MODEL_TERMS.
            learned: The (n, J) LEARNED torque.
            share: From 0 to 1. It scales every gain.
            correct_gravity: If false, the model's holding torque is left out.
        """
        return _apply(self._boxed, inputs, terms, learned, float(share), correct_gravity)


@compiled
def _apply(
    boxed: Box[tuple[Limits, Curves, Floats, Structs]],
    inputs: Inputs,
    terms: Structs,
    learned: Structs,
    share: float,
    correct_gravity: bool,
) -> Structs:
    limits, curves, gains, fades = boxed.contents
    output = np.zeros(terms.shape, OUTPUT)
    for place in range(terms.size):
        row, joint = divmod(place, len(gains))
        given, term, extra = inputs.joints[row, joint], terms[row, joint], learned[row, joint]
        elapsed, state, referenced = inputs.elapsed[row], inputs.signals[row], given["referenced"]
        gain = towards(gains[joint], limits.gain[joint] * share, elapsed / limits.ramp_time)
        gains[joint] = gain
        if referenced:
            holding, motion, moving = _from_reference(limits, state, joint, term, extra)
            holding = correct_gravity * holding + extra["weight"]
        else:
            holding, motion, moving = _hand_guiding(
                limits, curves, state, joint, term, correct_gravity
            )
            # A gain above 1 could cancel more friction and weight than there is.
            gain /= max(gain, limits.gain[joint], 1)
        fault = given["fault"]
        if fault == State.ACTIVE and not math.isfinite(holding + motion):
            fault = State.INVALID.value
        failed = fault != State.ACTIVE
        wanted = (0.0, 0.0) if failed else (gain * holding, gain * motion)

        mode, result = (referenced, failed, correct_gravity), output[row, joint]
        limited = _smooth(limits, fades, joint, elapsed, mode, wanted, extra["payload"], result)
        reason = _state(share, limited, moving, referenced, limits.assist[joint] > 0)
        result["states"] = fault if failed else reason.value
        result["trust"] = 0.0 if failed else term["trust"]
    return output


@compiled_in_place
def _from_reference(
    limits: Limits, state: Floats, joint: int, term: Struct, learned: Struct
) -> tuple[float, float, bool]:
    """Return a joint's holding torque, its motion torque, and whether its reference moves."""
    velocity = state[VELOCITY, joint]
    moving = motion_share(velocity, REFERENCE_DEAD_BAND)
    motion = (term["friction"] + learned["friction"]) * moving - limits.viscous[joint] * velocity
    motion += term["explained"] - term["holding"] + learned["payload"] - learned["weight"]
    return term["holding"], motion, moving != 0


@compiled_in_place
def _hand_guiding(
    limits: Limits, curves: Curves, state: Floats, joint: int, term: Struct, correct_gravity: bool
) -> tuple[float, float, bool]:
    """Return the same for a joint with no reference, which gets no torque by default.

    It never gets a payload's weight, because nothing would hold the arm down if the payload were
    released.
    """
    moving = motion_share(state[VELOCITY, joint], limits.dead_band[joint])
    holds, friction = correct_gravity and limits.holds_without_reference, 0.0
    if limits.assist[joint] > 0:
        offset = 0.0 if holds else term["holding"]
        friction = dissipative_friction(curves, state, joint, term["gravity"], offset)
    return holds * term["holding"], limits.assist[joint] * friction * moving, moving != 0


@compiled_in_place
def _smooth(
    limits: Limits,
    fades: Structs,
    joint: int,
    elapsed: float,
    mode: tuple[bool, bool, bool],
    wanted: tuple[float, float],
    payload: float,
    result: Struct,
) -> bool:
    """Crossfade and limit the `wanted` holding and motion torque, and put them in `result`.

    Returns:
        Whether the rate limit or the torque limit changed the torque.
    """
    (referenced, failed, correct_gravity), (holding, motion) = mode, wanted
    held, moved = fades[HOLDING, joint], fades[MOTION, joint]
    last_holding, last = held["torque"], held["torque"] + moved["torque"]
    # The model's own torque limit suits the arm as it was fitted, so it makes room for a payload.
    room = abs(payload) if math.isfinite(payload) else 0.0
    most = min(limits.max_torque[joint] + room, limits.max_loaded[joint])

    source = referenced + 2.0 * failed  # A change in any flag of the mode begins a crossfade.
    within = towards(0.0, holding, most)  # Friction may still offset the part beyond the limit.
    total = crossfade(moved, motion + (holding - within), source, elapsed, MOTION_FADE_TIME)
    total += crossfade(held, within, source + 4.0 * correct_gravity, elapsed, limits.ramp_time)

    # Weight that is fading out, as after a payload is put down, keeps the room that it had.
    most, change = max(most, abs(held["torque"])), limits.max_rate[joint] * elapsed
    may_fall = failed or not referenced
    held["torque"] = result["holding"] = _limit(
        last_holding, held["torque"], change, most, may_fall
    )
    result["effort"] = _limit(last, total, change, most, may_fall)
    moved["torque"] = result["effort"] - held["torque"]
    return bool(result["effort"] != total)


@compiled_in_place
def _limit(last: float, wanted: float, change: float, most: float, may_fall: bool) -> float:
    """Limit a torque's change and its size. With `may_fall`, a fall towards zero is not delayed."""
    if may_fall:
        last = min(max(wanted, min(last, 0.0)), max(last, 0.0))
    return towards(0.0, towards(last, wanted, change), most)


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
    """Move `value` towards `goal` by at most `most`, and return the result."""
    return goal if abs(goal - value) <= most else value + float(np.sign(goal - value)) * most
