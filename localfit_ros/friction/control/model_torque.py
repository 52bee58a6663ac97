"""`add_rigid_body`: the URDF's gravity and inertia on the stream, unless the arm has its own."""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats
from localfit_ros.compiled import Box, box, compiled, compiled_in_place
from localfit_ros.errors import InputError
from localfit_ros.friction.ceiling import RISE_TIME, SHARE_OF_MOTOR
from localfit_ros.friction.control.dynamics import Dynamics
from localfit_ros.friction.control.limits import Limits, State
from localfit_ros.friction.control.torque import Inputs, towards
from localfit_ros.friction.curves import ACCELERATION, POSITION, VELOCITY
from localfit_ros.friction.model import FrictionModel
from localfit_ros.robot.joints import LatestJoints
from localfit_ros.robot.regressor import torque_of, update_regressor

_HARDEST = 1e3  # rad/s². Anything beyond is a fault, and not a motion.
_CLEAR = 3.0  # Times all else that a joint needs: the least weight that its command must show.
_PROOF = 0.25  # Seconds for which the controller must carry the arm, to end the check.
_MARGIN = 2.0  # For a URDF with no effort limit.


class _WeightCheck(NamedTuple):
    """Whether the commands show that the arm needs to be held up."""

    stiction: Floats
    carried_for: Floats  # (1,): seconds.
    withheld: Flags  # (1,)


class _Stream(NamedTuple):
    """All that a step reads and writes. Arrays are (J,), unless noted."""

    dynamics: Dynamics
    inputs: Inputs
    controller: Floats  # (2, J): its reference acceleration and its own command, or NaN.
    motion: Floats  # (2, J): the speed and acceleration to give torque for.
    most: Floats
    level: Floats  # The share in force, on its way to the one that is set.
    torque: Floats
    correction: Floats
    total: Floats
    check: _WeightCheck


class ModelTorque:
    """Fills `total` with the rigid-body torque of a step's inputs, plus `correction`."""

    def __init__(self, model: FrictionModel, inputs: Inputs, correction: Floats) -> None:
        count, most = len(model.joints), total_limit(model)
        self.controller = LatestJoints(model.joints, 2, math.inf)  # As fresh as the reference is.
        level, torque, self.total = np.zeros((3, count))
        check = _WeightCheck(model.stiction(), np.zeros(1), np.zeros(1, dtype=bool))
        given = Dynamics.of(model), inputs, self.controller.values, np.zeros((2, count)), most
        self._stream = _Stream(*given, level, torque, correction, self.total, check)
        self._boxed = box(self._stream)

    def withheld(self) -> bool:
        """Whether nothing is added, because the arm seems to hold itself up."""
        return bool(self._stream.check.withheld[0])

    def add(self, limits: Limits, elapsed: float, *, enabled: bool) -> None:
        """One step. The gate does not scale this torque, as none of it was learned."""
        _add(self._boxed, limits.gain, limits.ramp_time, enabled, elapsed)

    def restart(self) -> None:
        """Ramp up from zero again."""
        self._stream.level[:] = self._stream.torque[:] = 0.0

    def take_over(self, old: "ModelTorque") -> None:
        """Go on from another, so that a new model does not let the arm drop."""
        ours, theirs = self._stream, old._stream
        ours.check.carried_for[:], ours.check.withheld[:] = theirs.check[1:]
        for joint, name in enumerate(self.controller.joints):
            if name in old.controller.joints:
                before = old.controller.joints.index(name)
                ours.level[joint], ours.torque[joint] = theirs.level[before], theirs.torque[before]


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
    (regressor, parameters, _, _, _), inputs = stream.dynamics, stream.inputs
    _choose_motion(stream)
    update_regressor(regressor, inputs.signals[POSITION], stream.motion[0], stream.motion[1])
    if stream.check.carried_for[0] < _PROOF:
        _check_weight(stream, elapsed)
    for joint, most in enumerate(stream.most):
        wanted, fault = torque_of(regressor.whole[joint], parameters), inputs.faults[joint]
        usable = fault in (State.ACTIVE.value, State.UNCORRECTED.value) and math.isfinite(wanted)
        goal = min(gain[joint], 1.0) if on and usable and not stream.check.withheld[0] else 0.0
        stream.level[joint] = level = towards(stream.level[joint], goal, elapsed / ramp_time)
        wanted = towards(0.0, level * wanted, most) if usable else 0.0
        step = SHARE_OF_MOTOR * most * elapsed / RISE_TIME
        stream.torque[joint] = torque = towards(stream.torque[joint], wanted, step)
        stream.total[joint] = towards(0.0, torque + stream.correction[joint], most)


@compiled_in_place
def _choose_motion(stream: _Stream) -> None:
    """The reference's. Inertial torque from measured motion would feed that motion."""
    signals = stream.inputs.signals
    for joint, referenced in enumerate(stream.inputs.referenced):
        given = stream.controller[0, joint]  # Unlike a filtered one, it does not lag.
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
        is_clear = abs(gravity) > _CLEAR * (friction + abs(dynamic.model_torque[joint] - gravity))
        command = stream.controller[1, joint]
        if is_clear and stream.inputs.referenced[joint] and math.isfinite(command):
            weight += gravity * gravity
            commanded += gravity * command
            added += gravity * stream.torque[joint]
    if weight > 0:
        check.withheld[0] = commanded + added < weight / 2
    check.carried_for[0] = check.carried_for[0] + elapsed if commanded > weight / 2 else 0.0
