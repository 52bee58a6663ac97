"""The control step: joint states in, a safe correction out. It reads no clock."""

import math
from collections.abc import Sequence
from itertools import compress

from localfit_ros.compiled import box
from localfit_ros.errors import InputError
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


class Corrector:
    """Call `step` for each joint state, and then read `output`, `trust` and `states`.

    Stamps are in seconds. Each input may have a clock of its own, as long as its stamps advance.
    """

    def __init__(self, model: FrictionModel, settings: CorrectorSettings = DEFAULTS) -> None:
        self.model = model
        self.enabled = True
        self.reader = InputReader(model, settings.timeout)
        self._gate = LatestJoints(_GATE, 1, settings.timeout)
        self._ramps, self._outputs = Ramps.zero(len(model.joints)), Outputs.zero(len(model.joints))
        self.output, _, self.trust, self.states = self._outputs
        self.model_torque: ModelTorque | None = None
        if settings.add_rigid_body:
            self.model_torque = ModelTorque(model, self.reader.inputs, self._outputs.torque)
            self.output = self.model_torque.total
        self.configure(settings)
        step = self.reader.dynamics, self.reader.inputs, self.reader.feedback, self._outputs
        self.adaptation = Adaptation(model, *step, learn=settings.learn)
        self._run_stages(0.0)  # Compiles now, so that the first real step is as quick as the rest.

    def configure(self, settings: CorrectorSettings) -> None:
        """Change the settings, or raise and keep the old ones."""
        self.limits = limits_for(self.model, settings)
        self.settings = settings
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
            self.model_torque.take_over(old.model_torque)
        followed = old.reader.reference
        self.follow(
            list(compress(old.model.joints, followed.fresh)), *followed.values[:, followed.fresh]
        )
        for joint, name in enumerate(self.model.joints):
            if name in old.model.joints and old.model.source.unit == self.model.source.unit:
                before = old.model.joints.index(name)
                self._outputs.torque[joint] = old._outputs.torque[before]
                self.output[joint] = old.output[before]
                for ramp, old_ramp in zip(self._ramps, old._ramps, strict=True):
                    ramp[joint] = old_ramp[before]

    def follow(
        self,
        names: Sequence[str],
        position: Values,
        velocity: Values,
        model_torque: Values = (),
        stamp: float = math.nan,
        *,
        acceleration: Values = (),
        command: Values = (),
    ) -> None:
        """Take in the controller's reference, which is used until it is stale.

        Only `add_rigid_body` uses the acceleration, and the effort that the controller commands.
        """
        self.reader.reference.update(stamp, names, position, velocity, model_torque)
        if self.model_torque:
            self.model_torque.controller.update(math.nan, names, acceleration, command)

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
        if elapsed > promised:
            self._start_again()
            elapsed = 0.0
        self._run_stages(elapsed)
        return True

    def expire(self) -> None:
        """Zero at once: the joint states have stopped."""
        self.reader.measured.expire()
        self._start_again()
        self.trust[:] = 0.0
        self.states[:] = State.STALE

    def stop(self) -> None:
        """Zero at once, for shutdown."""
        self._start_again()
        self.states[:] = State.DISABLED

    def gate_share(self) -> float:
        """How much of the correction the distance gate lets through."""
        if not self.settings.gate_scales_correction:
            return 1.0
        return float(self._gate.values.item()) if self._gate.fresh[0] else 0.0

    def _run_stages(self, elapsed: float) -> None:
        """One control step. docs/architecture.md has its diagram."""
        share = self.gate_share() if self.enabled else 0.0
        valid = self.reader.read(elapsed)
        self.adaptation.add_learned(elapsed)
        correct_step(self._step, share, elapsed)
        if self.model_torque:
            self.model_torque.add(self.limits, elapsed, enabled=self.enabled)
        if valid and elapsed > 0:
            self.adaptation.observe(elapsed)
        if not self.enabled:
            self.states[:] = State.DISABLED
        self._gate.grow_older(elapsed)

    def _start_again(self) -> None:
        """Listeners have dropped the last correction by now, so it must ramp up from zero."""
        self.reader.restart()
        self._gate.expire()
        self.output[:] = self._outputs.torque[:] = 0.0
        self._ramps.level[:] = self._ramps.carried_share[:] = 0.0
        if self.model_torque:
            self.model_torque.restart()
