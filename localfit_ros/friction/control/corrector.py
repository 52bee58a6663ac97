"""The control step: joint states in, a safe correction out. It reads no clock."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats, Structs
from localfit_ros.compiled import box
from localfit_ros.errors import InputError
from localfit_ros.friction.control.crossfade import change_source
from localfit_ros.friction.control.inputs import InputReader
from localfit_ros.friction.control.limits import DEFAULTS, CorrectorSettings, State, limits_for
from localfit_ros.friction.control.model_torque import ModelTorque
from localfit_ros.friction.control.online.adaptation import Adaptation
from localfit_ros.friction.control.online.format import file_name
from localfit_ros.friction.control.torque import Outputs, Ramps, Step, TorqueLaw, correct_step
from localfit_ros.friction.model import FrictionModel
from localfit_ros.named import listed
from localfit_ros.robot.joints import LatestJoints, Values

_GATE = ("trust",)


class ControllerState(NamedTuple):
    """What a trajectory controller reports. Each array has a value for each name, or is empty."""

    stamp: float  # Seconds.
    names: Sequence[str]
    position: Values  # Of its reference, in rad or m.
    velocity: Values
    acceleration: Values
    own_effort: Values = ()  # Its own command, in N m.
    total_effort: Values = ()  # That command with the correction that was really added.


class Corrector:
    """Call `step` for each joint state, and then read `output`, `holding`, `trust` and `states`.

    Stamps are in seconds. Each input may have a clock of its own, as long as its stamps advance.
    """

    def __init__(self, model: FrictionModel, settings: CorrectorSettings = DEFAULTS) -> None:
        self.model = model
        self.enabled = True
        self.reader = InputReader(model, settings.timeout)
        self._gate = LatestJoints(_GATE, 1, settings.timeout)
        self._ramps, self._outputs = Ramps.zero(len(model.joints)), Outputs.zero(len(model.joints))
        self._torque, _, self.trust, self.states = self._outputs
        self._holding, self._motion = [self._ramps.holding], [self._ramps.motion]
        self.model_torque: ModelTorque | None = None
        if settings.add_rigid_body:
            self.model_torque = ModelTorque(model, self.reader, self._outputs.torque)
            self._torque = self.model_torque.total
            self._holding.append(self.model_torque.gravity)
            self._motion.append(self.model_torque.inertia)
        self._holding_torques = [fades["torque"] for fades in self._holding]
        self._before_silence: list[Structs] = []  # `_holding` as it was, while states are silent.
        self._last_wanted: tuple[float, ...] = ()
        self.configure(settings)
        step = self.reader.dynamics, self.reader.inputs, self.reader.feedback, self._outputs
        self.adaptation = Adaptation(model, *step, learn=settings.learn)
        self._run_stages(0.0)  # Compiles now, so that the first real step is as quick as the rest.

    @property
    def output(self) -> Floats:
        """The torque to add to the controller's own: (J,), in the model's unit."""
        return self._torque.copy()

    @property
    def holding(self) -> Floats:
        """The part of `output` that carries weight, and so must never be dropped at once."""
        return sum(self._holding_torques[1:], self._holding_torques[0].copy())

    def configure(self, settings: CorrectorSettings) -> None:
        """Change the settings, or raise and keep the old ones."""
        self.limits = limits_for(self.model, settings)
        self.settings = settings
        change_source(self._ramps.holding)  # A new torque limit may change it.
        self.reader.dynamics.choose_gravity(corrected=self.limits.correct_gravity)
        law = TorqueLaw(self.model.curves, self.model.curves_without_load, self.limits)
        self._step = box(Step(law, self.reader.inputs, self._ramps, self._outputs))

    def take_over(self, old: "Corrector") -> None:
        """Carry on from another corrector's output, so that a new model makes no jump."""
        if self.settings.by_joint() and self.model.joints != old.model.joints:
            raise InputError(
                f"The new model has {listed(self.model.joints)}, and the gains or limits were "
                f"given for {listed(old.model.joints)}: restart the node with new ones."
            )
        self.enabled, self._gate = old.enabled, old._gate
        ours, theirs = self.adaptation.learner, old.adaptation.learner
        if ours and theirs:
            ours.frozen = theirs.frozen
        if file_name(self.model) == file_name(old.model):
            self.adaptation.take_over(old.adaptation)
        if self.model_torque and old.model_torque:
            check, old_check = self.model_torque.check, old.model_torque.check
            check.carried_for[:], check.withheld[:] = old_check.carried_for, old_check.withheld
        shared = [name for name in self.model.joints if name in old.model.joints]
        here, there = ([one.model.joints.index(name) for name in shared] for one in (self, old))
        fresh = old.reader.reference.fresh
        followed = list(compress(old.model.joints, fresh))
        self.reader.reference.update(math.nan, followed, *old.reader.reference.values[:, fresh])
        self.reader.controller.update(math.nan, old.model.joints, *old.reader.controller.values)
        if old.model.source.unit != self.model.source.unit:
            return
        self._ramps.level[here], self._torque[here] = old._ramps.level[there], old._torque[there]
        if old._before_silence:
            self._before_silence = [fades.copy() for fades in self._holding]
            self.reader.measured.take_stamps(old.reader.measured, here, there)
        pairs = zip(self._all_fades(), old._all_fades(), strict=True)
        for fades, old_fades in pairs:
            fades[here] = old_fades[there]
            change_source(fades)

    def follow(
        self,
        names: Sequence[str],
        position: Values,
        velocity: Values,
        effort: Values = (),
        stamp: float = math.nan,
    ) -> None:
        """Take in the motion that the controller wants, which is used until it is stale.

        Args:
            names: The joints, in any order. Each array has one value for each, or is empty.
            position: In rad or m.
            velocity: In rad/s or m/s.
            effort: For a model with no URDF, the controller's model torque. With
                `add_rigid_body`, the controller's own command. Otherwise it is not used.
            stamp: In seconds. NaN always counts as new.
        """
        self.reader.reference.update(stamp, names, position, velocity, effort)
        if self.model_torque:
            self.reader.controller.update(math.nan, names, (), effort, ())

    def follow_controller(self, state: ControllerState) -> None:
        """Take in the state of a trajectory controller, in place of `follow`."""
        stamp, names, position, velocity, acceleration, own_effort, total_effort = state
        # After a goal the controller repeats the last point, with its velocity and acceleration.
        if (wanted := tuple(position)) == self._last_wanted:
            velocity = acceleration = np.zeros(len(names))
        self._last_wanted = wanted
        self.reader.reference.update(stamp, names, position, velocity, ())
        self.reader.controller.update(math.nan, names, acceleration, own_effort, total_effort)
        self.reader.use_commanded_effort()

    def set_temperature(self, names: Sequence[str], values: Values) -> None:
        """Take in joint temperatures, in the unit of the training logs."""
        self.reader.temperature.update(math.nan, names, values)

    def set_gate(self, trust: float, stamp: float = math.nan) -> None:
        """Take in the distance gate's trust. It counts as zero once it is stale."""
        self._gate.update(stamp, _GATE, [trust if 0 <= trust <= 1 else 0.0])

    def step(
        self,
        stamp: float,
        names: Sequence[str],
        position: Values,
        velocity: Values,
        effort: Values = (),
    ) -> bool:
        """Answer one joint state. False if it is about other joints, and so changed nothing."""
        measured = self.reader.measured
        if not measured.concerns(names):
            return False
        promised = measured.valid_for
        elapsed = measured.advance(stamp, names, position, velocity, effort)
        if self._before_silence and not measured.renewed:
            return True
        if elapsed > promised:  # A stall or a jump of the clock. Neither is a cause to let go.
            self.reader.restart()
            if measured.too_slow():
                self.expire(promised)
                return True
            elapsed = 0.0
        elif self._before_silence and measured.steps.max() <= promised:
            # The arm's clock stood still too, as in a paused simulation, so it has missed nothing.
            for fades, before in zip(self._holding, self._before_silence, strict=True):
                fades[:] = before
        self._before_silence = []
        self._run_stages(elapsed)
        return True

    def expire(self, elapsed: float = 0.0) -> None:
        """The joint states have stopped. Motion torque goes at once, and holding torque fades.

        Call this for as long as they are silent, with the seconds since the last call.
        """
        self._before_silence = self._before_silence or [fades.copy() for fades in self._holding]
        self.reader.measured.expire()
        self.reader.reference.expire()
        self.reader.restart()
        for fades in self._motion:
            fades["torque"] = fades["start"] = 0.0
        level = self._ramps.level.copy()  # A gain is ramped only while it can be felt.
        self._run_stages(elapsed)
        self._ramps.level[:] = level
        self.trust[:] = 0.0
        self.states[:] = State.STALE

    def stop(self) -> None:
        """Zero at once, for shutdown. Whoever adds the correction then fades its holding torque."""
        for torque in self._torque, *self._holding_torques:
            torque[:] = 0.0
        self.states[:] = State.DISABLED

    def gate_share(self) -> float:
        """How much of the correction the distance gate lets through."""
        if not self.settings.gate_scales_correction:
            return 1.0
        return float(self._gate.values.item()) if self._gate.fresh[0] else 0.0

    def _all_fades(self) -> list[Structs]:
        return self._holding + self._motion + self._before_silence

    def _run_stages(self, elapsed: float) -> None:
        """One control step. docs/architecture.md has its diagram."""
        share = self.gate_share() if self.enabled else 0.0
        valid = self.reader.read(elapsed)
        self.adaptation.add_learned(elapsed)
        withheld = self.model_torque and self.model_torque.withheld()
        correct_step(self._step, share, self.limits.correct_gravity and not withheld, elapsed)
        if self.model_torque:
            self.model_torque.add(self.limits, elapsed, enabled=self.enabled)
        if valid and elapsed > 0:
            self.adaptation.observe(elapsed)
        if not self.enabled:
            self.states[:] = State.DISABLED
        self._gate.grow_older(elapsed)
