"""The core of the friction node, without ROS: it returns a correction for each joint state."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Structs
from localfit_ros.errors import InputError
from localfit_ros.friction.control.crossfade import change_source
from localfit_ros.friction.control.inputs import InputReader
from localfit_ros.friction.control.limits import DEFAULTS, CorrectorSettings, Limits, limits_for
from localfit_ros.friction.control.online.adaptation import Adaptation
from localfit_ros.friction.control.online.format import file_name
from localfit_ros.friction.control.records import OUTPUT, Correction, State
from localfit_ros.friction.control.step import ControlStep
from localfit_ros.friction.control.torque import MOTION
from localfit_ros.friction.model import FrictionModel
from localfit_ros.named import listed
from localfit_ros.robot.joints import LatestJoints, Values

_GATE = ("trust",)


class ControllerState(NamedTuple):
    """A trajectory controller's reference and commands, from its controller_state topic.

    Each array has one value for each joint in `names`, or is empty.
    """

    stamp: float  # Seconds.
    names: Sequence[str]
    position: Values  # Of its reference, in rad or m.
    velocity: Values
    acceleration: Values
    own_effort: Values = ()  # Its own command, in N m.
    total_effort: Values = ()  # That command with the correction that was really added.


class Corrector:
    """Computes a friction correction for each incoming joint state, and handles gaps in the stream.

    The corrector reads no clock. Time comes from the messages' stamps, in seconds, and each input
    may use a clock of its own.

    Attributes:
        enabled: If false, the correction ramps down to zero.
        inputs: The inputs of the latest control step.
        latest: The latest correction.
    """

    def __init__(self, model: FrictionModel, settings: CorrectorSettings = DEFAULTS) -> None:
        self.model, self.settings, self.enabled = model, settings, True
        self.reader = InputReader(model, settings.timeout)
        self.adaptation = Adaptation(model, learn=settings.learn)
        limits, online = limits_for(model, settings), self.adaptation.update
        self.control = ControlStep(model, limits, online, add_rigid_body=settings.add_rigid_body)
        self._gate = LatestJoints(_GATE, 1, settings.timeout)
        self._before_silence: Structs | None = None  # The holding torque when the states stopped.
        self._last_reference: tuple[float, ...] = ()
        self._run(0.0)  # Compiles now, so that the first real step is as quick as the rest.

    @property
    def limits(self) -> Limits:
        """Each joint's current gain, torque limit and rate limit."""
        return self.control.limiter.limits

    def configure(self, settings: CorrectorSettings) -> None:
        """Apply new gains and limits, or raise InputError and keep the old ones if invalid."""
        self.control.limiter.configure(limits_for(self.model, settings))
        self.settings = settings

    def set_reference(
        self,
        names: Sequence[str],
        position: Values,
        velocity: Values,
        effort: Values = (),
        stamp: float = math.nan,
    ) -> None:
        """Set the motion that the controller wants, which is used until it becomes stale.

        Args:
            names: The joints, in any order. Each array has one value for each, or is empty.
            position: In rad or m.
            velocity: In rad/s or m/s.
            effort: In N m. If the friction model has no URDF, pass the rigid-body torque that the
                controller computes. With `add_rigid_body`, pass the whole torque that the
                controller commands before the correction is added. Otherwise it is not used.
            stamp: In seconds. NaN always counts as new.
        """
        self.reader.reference.update(stamp, names, position, velocity, effort)
        if self.control.rigid_body:
            self.reader.controller.update(math.nan, names, (), effort, ())

    def set_controller_state(self, state: ControllerState) -> None:
        """Set the desired motion from a trajectory controller's controller_state message.

        Use this instead of `set_reference`. It also stores the controller's torque commands.
        """
        stamp, names, position, velocity, acceleration, own_effort, total_effort = state
        # After a goal the controller repeats the last point, with its velocity and acceleration.
        if (reference := tuple(position)) == self._last_reference:
            velocity = acceleration = np.zeros(len(names))
        self._last_reference = reference
        self.reader.reference.update(stamp, names, position, velocity, ())
        self.reader.controller.update(math.nan, names, acceleration, own_effort, total_effort)
        # The effort in joint states may be another torque, as it is in Gazebo or on a Franka.
        self.reader.use_command = self.model.source.effort_is_command

    def set_sensor(self, sensor: str, names: Sequence[str], values: Values) -> None:
        """Store new readings of a per-joint sensor that friction depends on, such as temperature.

        Args:
            sensor: The sensor's name, which must be in SENSORS.
            names: The joints that the readings belong to.
            values: One reading for each name, in the same unit as in the training logs.
        """
        self.reader.sensors[sensor].update(math.nan, names, values)

    def set_gate(self, trust: float, stamp: float = math.nan) -> None:
        """Store the distance gate's latest trust, from 0 to 1, which can scale the correction.

        The trust counts as zero if it is outside that range, or if no new one arrives in time.
        """
        self._gate.update(stamp, _GATE, [trust if 0 <= trust <= 1 else 0.0])

    def step(
        self,
        stamp: float,
        names: Sequence[str],
        position: Values,
        velocity: Values,
        effort: Values = (),
    ) -> Correction | None:
        """Return the correction for one joint state, or None if it has none of the model's joints.

        Args:
            stamp: In seconds.
            names: The joints, in any order. Each array has one value for each, or is empty.
            position: In rad or m.
            velocity: In rad/s or m/s.
            effort: In the unit of the training logs.

        Returns:
            Each joint's torque, trust and status, in newly allocated arrays that are in the order
            of the model's joints.
        """
        measured = self.reader.measured
        if not measured.concerns(names):
            return None
        valid_for = measured.valid_for
        elapsed = measured.advance(stamp, names, position, velocity, effort)
        if self._before_silence is not None and not measured.renewed:
            return self.latest
        if elapsed > valid_for:  # Keep supporting the arm's weight after a stall or a clock jump.
            self.reader.restart()
            if measured.too_slow():
                return self.expire(valid_for)
            elapsed = 0.0
        elif self._before_silence is not None and measured.steps.max() <= valid_for:
            # The arm's clock stood still too, as in a paused simulation, so it has missed nothing.
            self.control.limiter.fades[:MOTION] = self._before_silence
        self._before_silence = None
        return self._run(elapsed)

    def expire(self, elapsed: float = 0.0) -> Correction:
        """Return the correction to publish while no joint states arrive.

        Call this repeatedly until they resume. Torque that depends on motion, such as friction,
        stops at once. Torque that carries the arm's weight fades out.

        Args:
            elapsed: The seconds since the last call.
        """
        limiter = self.control.limiter
        if self._before_silence is None:
            self._before_silence = limiter.fades[:MOTION].copy()
        self.reader.measured.expire()
        self.reader.reference.expire()
        self.reader.restart()
        limiter.fades["torque"][MOTION:] = limiter.fades["start"][MOTION:] = 0.0
        gain = limiter.gain.copy()  # Gains must not ramp up while the joint states are missing.
        self._run(elapsed).states[:] = State.STALE
        limiter.gain[:] = gain
        return self.latest

    def stopped(self) -> Correction:
        """Return the all-zero correction to publish when the node shuts down.

        The controller that receives it fades out any torque that was carrying the arm's weight.
        """
        correction = Correction.of(np.zeros(len(self.model.joints), OUTPUT))
        correction.states[:] = State.DISABLED
        return correction

    def gate_share(self) -> float:
        """Return the share of the correction, from 0 to 1, that the distance gate allows.

        The share is the gate's latest trust, or 0 if that is stale. It is always 1 if the
        `gate_scales_correction` setting is off.
        """
        if not self.settings.gate_scales_correction:
            return 1.0
        return float(self._gate.values.item()) if self._gate.fresh[0] else 0.0

    def take_over(self, old: "Corrector") -> None:
        """Continue from another corrector's state, so that a new model causes no jump in torque."""
        if self.settings.by_joint() and self.model.joints != old.model.joints:
            raise InputError(
                f"The new model has {listed(self.model.joints)}, and the gains or limits were "
                f"given for {listed(old.model.joints)}: restart the node with new ones."
            )
        self.enabled, self._gate = old.enabled, old._gate
        if self.adaptation.learner and old.adaptation.learner:
            self.adaptation.learner.frozen = old.adaptation.learner.frozen
        if file_name(self.model) == file_name(old.model):
            self.adaptation.take_over(old.adaptation)
        if self.control.rigid_body and old.control.rigid_body:
            self.control.rigid_body.check[:] = old.control.rigid_body.check
        fresh = old.reader.reference.fresh
        referenced = list(compress(old.model.joints, fresh))
        self.reader.reference.update(math.nan, referenced, *old.reader.reference.values[:, fresh])
        self.reader.controller.update(math.nan, old.model.joints, *old.reader.controller.values)
        if old.model.source.unit != self.model.source.unit:
            return
        shared = [name for name in self.model.joints if name in old.model.joints]
        here, there = ([one.model.joints.index(name) for name in shared] for one in (self, old))
        limiter, old_limiter = self.control.limiter, old.control.limiter
        limiter.gain[here] = old_limiter.gain[there]
        limiter.fades[:, here] = old_limiter.fades[:, there]
        change_source(limiter.fades)
        for ours, theirs in zip(self.latest, old.latest, strict=True):
            ours[here] = theirs[there]
        if old._before_silence is not None:
            self._before_silence = limiter.fades[:MOTION].copy()
            self._before_silence[:, here] = old._before_silence[:, there]
            change_source(self._before_silence)
            self.reader.measured.take_stamps(old.reader.measured, here, there)

    def _run(self, elapsed: float) -> Correction:
        self.inputs = self.reader.read(self.control.dynamics, elapsed)
        output = self.control.run(self.inputs, self.gate_share(), enabled=self.enabled)
        self._gate.grow_older(elapsed)
        self.latest = Correction.of(output[0])
        if not self.enabled:
            self.latest.states[:] = State.DISABLED
        return self.latest
