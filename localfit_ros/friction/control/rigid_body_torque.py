"""The optional last stage, `add_rigid_body`: the URDF's own gravity and inertia torque."""

import math
from enum import IntEnum, auto

import numpy as np

from localfit_ros.arrays import Floats, Struct, Structs
from localfit_ros.compiled import Box, compiled, compiled_in_place
from localfit_ros.errors import InputError
from localfit_ros.friction.control.constants import (
    BLOCK,
    CLEAR_WEIGHT,
    HEADROOM,
    LARGEST_RATE,
    MOTION_FADE_TIME,
)
from localfit_ros.friction.control.crossfade import crossfade
from localfit_ros.friction.control.dynamics import Dynamics, move_to
from localfit_ros.friction.control.limits import Limits
from localfit_ros.friction.control.records import Inputs, State
from localfit_ros.friction.control.torque import GRAVITY, INERTIA, towards
from localfit_ros.friction.curves import ACCELERATION, VELOCITY
from localfit_ros.friction.effort_limits import RISE_TIME, SHARE_OF_MOTOR
from localfit_ros.friction.model import FrictionModel
from localfit_ros.robot.regressor import torque_of

# For how many seconds the controller has carried the arm, and the `Withheld` reason.
_WEIGHT_CHECK = np.dtype([("carried_for", float), ("withheld", np.int64)])


class Withheld(IntEnum):
    """Why the rigid-body torque is not being added."""

    NOT = 0
    NO_WEIGHT = auto()  # The controller does not carry the arm's weight, so something else does.
    NO_COMMAND = auto()  # The controller's own command is unknown, so that cannot be checked.


class RigidBodyTorque:
    """Adds the URDF's torque to a correction, unless the arm turns out to add gravity itself.

    Args:
        model: A model that was fitted with a URDF.
        fades: The limiter's crossfades, whose GRAVITY and INERTIA rows this stage uses.
    """

    def __init__(self, model: FrictionModel, fades: Structs) -> None:
        self.check = np.zeros(1, _WEIGHT_CHECK)
        self._arrays = total_limit(model), model.stiction(), fades, self.check

    @property
    def withheld(self) -> int:
        """The `Withheld` reason, which is zero while the torque is being added."""
        return int(self.check["withheld"][0])

    def add(
        self,
        dynamics: Box[Dynamics],
        inputs: Inputs,
        terms: Structs,
        output: Structs,
        limits: Limits,
        enabled: bool,
    ) -> Structs:
        """Return the (n, J) OUTPUT records with this torque added. The gate does not scale it."""
        gains = limits.gain * enabled
        return _add(dynamics, inputs, terms, output.copy(), gains, limits.ramp_time, *self._arrays)


def total_limit(model: FrictionModel) -> Floats:
    """Return the (J,) limit on the total torque with `add_rigid_body`: the URDF's effort limit."""
    if (body := model.rigid_body()) is None:
        raise InputError("add_rigid_body needs a model that was fitted with --urdf.")
    needed = max(body.largest_gravity().max(), model.largest_effort)
    limits = model.highest_limit / SHARE_OF_MOTOR
    return np.where(np.isfinite(limits), limits, HEADROOM * needed)


@compiled
def _add(
    dynamics: Box[Dynamics],
    inputs: Inputs,
    terms: Structs,
    output: Structs,
    gains: Floats,
    ramp_time: float,
    limits: Floats,
    stiction: Floats,
    fades: Structs,
    checks: Structs,
) -> Structs:
    regressor, parameters = dynamics.contents.regressor, dynamics.contents.parameters
    check = checks[0]
    for row, elapsed in enumerate(inputs.elapsed):
        joints = inputs.joints[row]
        move_to(regressor, _reference_motion(inputs.signals[row].copy(), joints))
        if check["carried_for"] < BLOCK:
            _check_weight(check, joints, terms[row], output[row], stiction, fades, elapsed)
        for joint, most in enumerate(limits):
            given, result = joints[joint], output[row, joint]
            whole = torque_of(regressor.whole[joint], parameters)
            usable = given["fault"] in (State.ACTIVE.value, State.UNCORRECTED.value)
            share = weight = moving = 0.0
            if usable and math.isfinite(whole) and not check["withheld"]:
                share = min(gains[joint], 1.0)
                weight = towards(0.0, share * torque_of(regressor.gravity[joint], parameters), most)
                moving = towards(0.0, share * whole, most) - weight
            weight = crossfade(fades[GRAVITY, joint], weight, share, elapsed, ramp_time)

            inertia, source = fades[INERTIA, joint], share + 2.0 * given["referenced"]
            last, change = inertia["torque"], SHARE_OF_MOTOR * most * elapsed / RISE_TIME
            moving = crossfade(inertia, moving, source, elapsed, MOTION_FADE_TIME)
            inertia["torque"] = moving = towards(last, moving, change)
            result["effort"] = towards(0.0, weight + moving + result["effort"], most)
            result["holding"] += weight
    return output


@compiled
def _reference_motion(state: Floats, joints: Structs) -> Floats:
    """Put joints with no reference at rest, as torque for measured motion would feed back."""
    for joint in range(len(joints)):
        given = joints[joint]
        if not given["referenced"]:
            state[VELOCITY, joint] = state[ACCELERATION, joint] = 0.0
        elif abs(given["reference_acceleration"]) < LARGEST_RATE:
            state[ACCELERATION, joint] = given["reference_acceleration"]
    return state


@compiled_in_place
def _check_weight(
    check: Struct,
    joints: Structs,
    terms: Structs,
    output: Structs,
    stiction: Floats,
    fades: Structs,
    elapsed: float,
) -> None:
    """Check that the controller and this stage carry the arm's weight between them.

    If the arm adds gravity itself, the controller gives none, and cancels what this stage gives.
    """
    weight = commanded = added = 0.0
    for joint in range(len(joints)):
        gravity = terms[joint]["gravity"]
        friction = max(stiction[joint], abs(output[joint]["effort"]))
        inertial = abs(terms[joint]["load"] - gravity)
        if abs(gravity) > CLEAR_WEIGHT * (friction + inertial) and joints[joint]["referenced"]:
            weight += gravity * gravity
            commanded += gravity * joints[joint]["command"]
            added += gravity * fades[GRAVITY, joint]["torque"]
    if not math.isfinite(commanded):
        check["withheld"] = Withheld.NO_COMMAND.value
    elif weight > 0:
        is_carried = commanded + added >= weight / 2
        check["withheld"] = Withheld.NOT.value if is_carried else Withheld.NO_WEIGHT.value
    controller_carries = math.isfinite(commanded) and commanded > weight / 2
    check["carried_for"] = check["carried_for"] + elapsed if controller_carries else 0.0
