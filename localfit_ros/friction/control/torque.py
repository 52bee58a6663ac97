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
    """Sums the model's torque components, and applies gains, crossfades and rate and torque limits.

    Attributes:
        gain: Each joint's current gain, which ramps towards the configured gain.
        fades: The crossfade state for each kind of torque and each joint, with shape (FADES, J). It
            includes the torque of the latest step.
    """

    def __init__(self, model: FrictionModel, limits: Limits) -> None:
        self._curves = model.curves_without_load
        self.gain = np.zeros(len(model.joints))
        self.fades = new_crossfades(len(FADES), len(model.joints))
        self.configure(limits)

    def configure(self, limits: Limits) -> None:
        """Switch to new gains and limits.

        Torque that carries the arm's weight crossfades to its new value, so that it does not jump.
        """
        self.limits = limits
        change_source(self.fades[HOLDING])
        self._boxed = box((limits, self._curves, self.gain, self.fades))

    def apply(
        self, inputs: Inputs, terms: Structs, learned: Structs, share: float, correct_gravity: bool
    ) -> Structs:
        """Return the limited correction for n control steps, and advance the ramps by that time.

        Args:
            inputs: The inputs of the n steps.
            terms: The fitted model's torque components, as MODEL_TERMS records of shape (n, J).
            learned: The torque that was learned online, as LEARNED records of shape (n, J).
            share: A factor from 0 to 1 that scales every joint's gain.
            correct_gravity: If false, the model's correction to gravity torque is left out.

        Returns:
            Each joint's torque, trust and status, as OUTPUT records of shape (n, J).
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
    """Sum each joint's torque components over n control steps, and apply gains and limits.

    A joint for which the controller gives a desired motion gets the model's correction and the
    torque that was learned online. Any other joint gets only hand-guiding torque, which is zero by
    default. The torque of a joint with stale or invalid input fades to zero.

    `boxed` holds the limits, the friction curves, each joint's current gain and the crossfade
    states. The last two are updated. The other arguments and the result are those of
    `Limiter.apply`.
    """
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
    """Return the torque, before gains and limits, for a joint with a desired motion to follow.

    `term` holds the fitted model's torque components, and `learned` holds those learned online.

    Returns:
        The model's torque that depends only on the pose, the torque that depends on motion, and
        whether the desired velocity is clearly non-zero.
    """
    velocity = state[VELOCITY, joint]
    moving = motion_share(velocity, REFERENCE_DEAD_BAND)
    motion = (term["friction"] + learned["friction"]) * moving - limits.viscous[joint] * velocity
    motion += term["explained"] - term["holding"] + learned["payload"] - learned["weight"]
    return term["holding"], motion, moving != 0


@compiled_in_place
def _hand_guiding(
    limits: Limits, curves: Curves, state: Floats, joint: int, term: Struct, correct_gravity: bool
) -> tuple[float, float, bool]:
    """Return the torque, before gains and limits, for a joint with no desired motion to follow.

    The torque is zero by default. With the `assist` setting, it cancels a share of the joint's
    friction, so that a person can move the arm more easily. It never compensates a payload's
    weight, because that torque would lift the arm if the payload were released.

    Returns:
        The torque that depends only on the pose, the torque that cancels friction, and whether the
        joint is moving.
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
    """Apply crossfades, the rate limit and the torque limit to one joint's correction.

    Args:
        limits: Every joint's gains and limits.
        fades: The crossfade states, which are updated.
        joint: The joint's index.
        elapsed: The seconds since the previous step.
        mode: Whether the joint has a reference, whether its input has failed, and whether gravity
            is corrected. A change in any of these starts a crossfade.
        wanted: The target torque that depends only on the pose, and the one that depends on motion.
        payload: The estimated payload's torque, by which the torque limit may be raised.
        result: The record that receives the final torque, `effort`, and the part of it that
            depends only on the pose, `holding`.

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

    # Holding torque that is fading out, as after a payload is put down, keeps its raised limit.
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
    """Return the `wanted` torque, kept within `change` of the `last` torque and within ±`most`.

    With `may_fall`, a change towards zero is exempt from the rate limit.
    """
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
