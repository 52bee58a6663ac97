"""`add_rigid_body`: the URDF's gravity and inertia on the stream, unless the arm has its own."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats, Ints, Structs
from localfit_ros.compiled import Box, box, compiled, compiled_in_place
from localfit_ros.errors import InputError
from localfit_ros.friction.ceiling import RISE_TIME, SHARE_OF_MOTOR
from localfit_ros.friction.control.crossfade import crossfade, new_crossfades
from localfit_ros.friction.control.dynamics import Dynamics
from localfit_ros.friction.control.inputs import OWN_EFFORT, WANTED_ACCELERATION, InputReader
from localfit_ros.friction.control.limits import Limits, State
from localfit_ros.friction.control.torque import MOTION_FADE_TIME, Inputs, towards
from localfit_ros.friction.curves import ACCELERATION, LOAD, POSITION, VELOCITY
from localfit_ros.friction.model import FrictionModel
from localfit_ros.robot.regressor import torque_of, update_regressor

_HARDEST = 1e3  # rad/s². Anything beyond is a fault, and not a motion.
_CLEAR = 2.0  # Times all else that a joint needs. With less weight, friction could hide half of it.
_PROOF = 0.25  # Seconds for which the controller must carry the arm, to end the check.
_MARGIN = 2.0  # For a URDF with no effort limit.


class Withheld(IntEnum):
    """Why rigid-body torque is not added."""

    NOT = 0
    NO_WEIGHT = 1  # The controller does not carry the arm's weight, so something else does.
    NO_COMMAND = 2  # The reference comes without the controller's effort, so that is not known.


class _WeightCheck(NamedTuple):
    """Whether the commands show that the arm needs to be held up."""

    stiction: Floats
    carried_for: Floats  # (1,): seconds.
    withheld: Ints  # (1,)


class _Stream(NamedTuple):
    """All that a step reads and writes. Arrays are (J,), unless noted."""

    dynamics: Dynamics
    inputs: Inputs
    controller: Floats  # (3, J): `InputReader.controller.values`.
    motion: Floats  # (2, J): the speed and acceleration to give torque for.
    most: Floats
    gravity: Structs  # Crossfades.
    inertia: Structs
    correction: Floats
    total: Floats
    check: _WeightCheck


class ModelTorque:
    """Fills `total` with the rigid-body torque of a step's inputs, plus `correction`."""

    def __init__(self, model: FrictionModel, reader: InputReader, correction: Floats) -> None:
        count, most = len(model.joints), total_limit(model)
        self.total = np.zeros(count)
        self.gravity, self.inertia = new_crossfades(count), new_crossfades(count)
        self.check = _WeightCheck(model.stiction(), np.zeros(1), np.zeros(1, dtype=np.uint8))
        given = Dynamics.of(model), reader.inputs, reader.controller.values, np.zeros((2, count))
        fades = self.gravity, self.inertia
        self._stream = box(_Stream(*given, most, *fades, correction, self.total, self.check))

    def withheld(self) -> int:
        """The `Withheld` reason why nothing is added, which is zero if the torque is added."""
        return int(self.check.withheld[0])

    def add(self, limits: Limits, elapsed: float, *, enabled: bool) -> None:
        """One step of `elapsed` seconds. The gate does not scale this torque."""
        _add(self._stream, limits.gain, limits.ramp_time, enabled, elapsed)


def total_limit(model: FrictionModel) -> Floats:
    """The most that each joint gets with `add_rigid_body`: the URDF's effort limit."""
    if (body := model.rigid_body()) is None:
        raise InputError("add_rigid_body needs a model that was fitted with --urdf.")
    needed = max(body.largest_gravity().max(), model.largest_effort)
    limits = model.torque_ceiling / SHARE_OF_MOTOR
    return np.where(np.isfinite(limits), limits, _MARGIN * needed)


@compiled
def _add(boxed: Box[_Stream], gain: Floats, ramp_time: float, on: bool, elapsed: float) -> None:
    stream = boxed.contents
    regressor, parameters = stream.dynamics.regressor, stream.dynamics.parameters
    inputs = stream.inputs
    _choose_motion(stream)
    update_regressor(regressor, inputs.signals[POSITION], stream.motion[0], stream.motion[1])
    if stream.check.carried_for[0] < _PROOF:
        _check_weight(stream, elapsed)
    for joint, most in enumerate(stream.most):
        whole, fault = torque_of(regressor.whole[joint], parameters), inputs.faults[joint]
        usable = fault in (State.ACTIVE.value, State.UNCORRECTED.value) and math.isfinite(whole)
        share = min(gain[joint], 1.0) if on and usable and not stream.check.withheld[0] else 0.0
        weight = moving = 0.0
        if share:
            weight = towards(0.0, share * torque_of(regressor.gravity[joint], parameters), most)
            moving = towards(0.0, share * whole, most) - weight
        weight = crossfade(stream.gravity[joint], weight, share, elapsed, ramp_time)

        inertia, source = stream.inertia[joint], share + 2.0 * inputs.referenced[joint]
        last, step = inertia["torque"], SHARE_OF_MOTOR * most * elapsed / RISE_TIME
        moving = crossfade(inertia, moving, source, elapsed, MOTION_FADE_TIME)
        inertia["torque"] = moving = towards(last, moving, step)
        stream.total[joint] = towards(0.0, weight + moving + stream.correction[joint], most)


@compiled_in_place
def _choose_motion(stream: _Stream) -> None:
    """The reference's. Inertial torque from measured motion would feed that motion."""
    signals = stream.inputs.signals
    for joint, referenced in enumerate(stream.inputs.referenced):
        # The controller's acceleration does not lag, as a filtered one does.
        given = stream.controller[WANTED_ACCELERATION, joint]
        acceleration = given if abs(given) < _HARDEST else signals[ACCELERATION, joint]
        stream.motion[0, joint] = signals[VELOCITY, joint] if referenced else 0.0
        stream.motion[1, joint] = acceleration if referenced else 0.0


@compiled_in_place
def _check_weight(stream: _Stream, elapsed: float) -> None:
    """The controller and the stream must carry the arm's weight between them.

    If the arm adds gravity itself, the controller gives none, and cancels what the stream gives.
    """
    check, dynamic = stream.check, stream.inputs.dynamic
    weight = commanded = added = 0.0
    for joint, gravity in enumerate(dynamic.gravity):
        friction = max(check.stiction[joint], abs(stream.correction[joint]))
        inertial = abs(stream.inputs.signals[LOAD, joint] - gravity)
        if abs(gravity) > _CLEAR * (friction + inertial) and stream.inputs.referenced[joint]:
            weight += gravity * gravity
            commanded += gravity * stream.controller[OWN_EFFORT, joint]
            added += gravity * stream.gravity[joint]["torque"]
    if not math.isfinite(commanded):
        check.withheld[0] = Withheld.NO_COMMAND.value
    elif weight > 0:
        is_carried = commanded + added >= weight / 2
        check.withheld[0] = Withheld.NOT.value if is_carried else Withheld.NO_WEIGHT.value
    is_proof = math.isfinite(commanded) and commanded > weight / 2
    check.carried_for[0] = check.carried_for[0] + elapsed if is_proof else 0.0
