"""The optional last stage of a control step, which adds the URDF's gravity and inertia torque.

The parameter `add_rigid_body` turns this stage on.
"""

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

# The seconds for which the controller has carried the arm's weight, and the `Withheld` reason.
_WEIGHT_CHECK = np.dtype([("carried_for", float), ("withheld", np.int64)])


class Withheld(IntEnum):
    """The reason why gravity and inertia torque is not being added, despite `add_rigid_body`."""

    NOT = 0
    NO_WEIGHT = auto()  # The controller does not carry the arm's weight, so something else does.
    NO_COMMAND = auto()  # The controller's own command is unknown, so that cannot be checked.


class RigidBodyTorque:
    """Adds the URDF's gravity and inertia torque to a correction.

    Nothing is added if the arm turns out to compensate gravity itself.

    Args:
        model: A friction model that was fitted with a URDF.
        fades: The crossfade states from `Limiter.fades`, whose GRAVITY and INERTIA rows are used.
    """

    def __init__(self, model: FrictionModel, fades: Structs) -> None:
        self.check = np.zeros(1, _WEIGHT_CHECK)
        self._arrays = total_limit(model), model.stiction(), fades, self.check

    @property
    def withheld(self) -> int:
        """Why rigid-body torque is not being added, as a `Withheld` value, or 0 if it is."""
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
        """Return a copy of the correction in `output`, with the URDF's rigid-body torque added.

        `output` and the result are OUTPUT records of shape (n, J). The added torque ramps to zero
        if `enabled` is false, but the distance gate does not scale it.
        """
        gains = limits.gain * enabled
        return _add(dynamics, inputs, terms, output.copy(), gains, limits.ramp_time, *self._arrays)


def total_limit(model: FrictionModel) -> Floats:
    """Return each joint's limit, in N m, on the correction plus the added rigid-body torque.

    The limit is the URDF's effort limit. A joint that has no usable one gets a multiple of the
    largest torque that the arm is known to need. InputError is raised if the model has no URDF.
    """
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
    """Add the URDF's gravity, inertia and Coriolis torque to `output` in place, and return it.

    When a joint's gain changes or its input fails, gravity torque crossfades slowly, so that the
    arm does not drop. The torque that depends on motion crossfades quickly, and is rate limited.

    Args:
        dynamics: The arm's model.
        inputs: The motion and the controller's commands, for n control steps.
        terms: The model's torque components, as MODEL_TERMS records of shape (n, J).
        output: The correction so far, as OUTPUT records of shape (n, J).
        gains: The share of the torque to add to each joint. A gain above 1 counts as 1.
        ramp_time: The seconds that gravity torque takes to fade in or out.
        limits: Each joint's limit on the total torque, in N m.
        stiction: Each joint's static friction, in N m.
        fades: The crossfade states, which are updated.
        checks: One record, which is updated, of whether the arm seems to compensate gravity itself.
            The torque is withheld if it does, or if that cannot be checked.
    """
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
    """Prepare the motion in `state` for computing feedforward rigid-body torque, and return it.

    `state` is changed in place. A joint for which the controller gives no desired motion gets zero
    velocity and acceleration, because torque that is computed from measured motion would form a
    feedback loop. The other joints use the controller's desired acceleration, if it is known.
    """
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
    """Detect an arm that compensates gravity itself, so that gravity torque is not added twice.

    The controller's command plus the gravity torque that was already added should carry at least
    half of the arm's weight. On an arm that compensates gravity, they sum to about zero instead. In
    that case, or if the command is unknown, `check["withheld"]` is set to the reason.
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
