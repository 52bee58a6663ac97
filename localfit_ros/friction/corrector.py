"""The control step: joint states in, a safe correction out. It reads no clock."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError
from localfit_ros.friction import curves, limits
from localfit_ros.friction.acceleration import track
from localfit_ros.friction.adaptation import Adaptation
from localfit_ros.friction.curves import ACCELERATION, LOAD, POSITION, TEMPERATURE, VELOCITY
from localfit_ros.friction.inputs import gather
from localfit_ros.friction.limits import State
from localfit_ros.friction.model import FrictionModel
from localfit_ros.joints import LatestJoints, StampClock, Values
from localfit_ros.named import listed

_TEMPERATURE_TIMEOUT = 60.0
_BOUNDS = "gains", "max_torque", "max_rate", "dead_band"


@dataclass(frozen=True)
class Settings:
    """A list is one number for all joints or one for each. An empty one means the model's own."""

    timeout: float = 0.1
    ramp_time: float = 0.5
    gains: Sequence[float] = (1.0,)
    max_torque: Sequence[float] = ()
    max_rate: Sequence[float] = ()
    dead_band: Sequence[float] = ()
    gate_scales_correction: bool = False
    learn: bool = False


class Corrector:
    """Call `step` for each joint state, and then read `output`, `trust` and `states`."""

    def __init__(self, model: FrictionModel, settings: Settings = Settings()) -> None:
        count = len(model.joints)
        self.model = model
        self.enabled = True
        self.output, self.trust = np.zeros(count), np.zeros(count)
        self.states = np.full(count, State.STALE, dtype=np.uint8)
        self.signals = np.full((len(curves.SIGNALS), count), np.nan)
        self.clock = StampClock(settings.timeout, model.period)
        self.adaptation = Adaptation(model, learn=settings.learn)
        self.configure(settings)

        self._body = model.rigid_body()
        self._measured = LatestJoints(model.joints, 3)
        self._reference = LatestJoints(model.joints, 3)
        self._temperature = LatestJoints(model.joints, 1)
        self._gate_trust, self._gate_seen = 0.0, -np.inf
        self._filter = np.full((2, count), np.nan)
        self._torque, self._share, self._level = np.zeros((3, count))
        self._faulty = np.zeros(count, dtype=bool)
        self._corrected = np.asarray(model.curves.formula.any(axis=1))
        self._compute(0.0)  # Compiles now, so that the first real step is as quick as the rest.

    def configure(self, settings: Settings) -> None:
        """Change the settings, or raise and keep the old ones."""
        model, rows = self.model, []
        defaults = np.ones(len(model.joints)), model.max_torque, model.max_rate, model.dead_band
        for name, default in zip(_BOUNDS, defaults, strict=True):
            given = getattr(settings, name)
            if len(given) not in (0, 1, len(default)):
                raise InputError(
                    f"{name} has {len(given)} numbers: give one, or one for each of "
                    f"{listed(model.joints)}."
                )
            rows.append(np.broadcast_to(given, default.shape) if len(given) else default)
        self.settings, self.bounds = settings, np.array(rows, dtype=float)

    def take_over(self, old: "Corrector") -> None:
        """Carry on from another corrector's output, so that a new model makes no jump."""
        by_joint = any(len(getattr(self.settings, name)) > 1 for name in _BOUNDS)
        if by_joint and self.model.joints != old.model.joints:
            raise InputError(
                f"The new model has {listed(self.model.joints)}, and the gains or limits were "
                f"given for {listed(old.model.joints)}: restart the node with new ones."
            )
        self.enabled = old.enabled
        ours, theirs = self.adaptation.learner, old.adaptation.learner
        if ours and theirs:
            ours.frozen = theirs.frozen
            if ours.file_name == theirs.file_name:
                self.adaptation.learner = theirs
        for joint, name in enumerate(self.model.joints):
            if name in old.model.joints and old.model.source.unit == self.model.source.unit:
                self.output[joint] = old.output[old.model.joints.index(name)]
                self._level[joint] = old._level[old.model.joints.index(name)]

    def follow(
        self, names: Sequence[str], position: Values, velocity: Values, model_torque: Values = ()
    ) -> None:
        """Take in the controller's reference, which is used until it is `timeout` old."""
        self._reference.update(self.clock.now, names, position, velocity, model_torque)

    def set_temperature(self, names: Sequence[str], values: Values) -> None:
        """Take in joint temperatures, in the unit of the training logs."""
        self._temperature.update(self.clock.now, names, values)

    def set_gate(self, trust: float) -> None:
        """Take in the distance gate's trust. It counts as zero once it is `timeout` old."""
        self._gate_trust, self._gate_seen = (trust if 0 <= trust <= 1 else 0.0), self.clock.now

    def step(
        self,
        stamp: float,
        names: Sequence[str],
        position: Values,
        velocity: Values,
        effort: Values = (),
    ) -> bool:
        """Answer one joint state. False if it is about other joints, and so changed nothing."""
        if not self._measured.concerns(names):
            return False
        self.clock.advance(stamp)
        if self.clock.gap:
            # Listeners have dropped the last correction by now, so it must ramp up again.
            self.expire(self.clock.gap)
        if self.clock.jumped:
            self._filter[0] = np.nan
        self._measured.update(self.clock.now, names, position, velocity, effort)
        self._compute(self.clock.step)
        return True

    def expire(self, elapsed: float) -> None:
        """Ramp towards zero: the input has been silent for another `elapsed` seconds."""
        self._measured.seen[:] = self._reference.seen[:] = self._gate_seen = -np.inf
        self._level[:] = self.trust[:] = 0.0
        self.states[:] = State.STALE
        self._limit(elapsed)

    def stop(self) -> None:
        """Zero at once, for shutdown."""
        self.output[:] = 0.0
        self.states[:] = State.DISABLED

    def faulty_joints(self) -> list[str]:
        """The joints whose own input could not be used in the last step."""
        return [name for name, bad in zip(self.model.joints, self._faulty, strict=True) if bad]

    def gate_share(self) -> float:
        """How much of the correction the distance gate lets through."""
        if not self.settings.gate_scales_correction:
            return 1.0
        return float(self._gate_trust * (self.clock.now - self._gate_seen <= self.settings.timeout))

    def pose(self) -> Floats:
        """The joints' measured positions, with NaN for any that has gone silent."""
        fresh = self._measured.seen >= self.clock.now - self.settings.timeout
        return np.where(fresh, self._measured.values[0], np.nan)

    def _compute(self, step: float) -> None:
        now, signals = self.clock.now, self.signals
        gather(
            self._measured.values,
            self._measured.seen,
            self._reference.values,
            self._reference.seen,
            now - self.settings.timeout,
            self.bounds[limits.DEAD_BAND],
            self._corrected,
            self._body is not None,
            signals,
            self._share,
            self.states,
            self._faulty,
        )
        track(self._filter, signals[VELOCITY], step)
        signals[ACCELERATION] = self._filter[1]
        warm = self._temperature.seen > now - _TEMPERATURE_TIMEOUT
        signals[TEMPERATURE] = np.where(warm, self._temperature.values[0], np.nan)
        fitted = self.model.curves
        if self._body is not None:
            signals[LOAD] = self._body.torque(
                signals[POSITION], signals[VELOCITY], signals[ACCELERATION]
            )
        elif np.isnan(signals[LOAD]).all():
            fitted = self.model.curves_without_load
        arrays = fitted.formula, fitted.bounds, fitted.partners, fitted.tables
        curves.evaluate(*arrays, signals, self._torque, self.trust)
        _, velocity, effort = self._measured.values
        self.adaptation.step(
            signals, velocity, effort, self._torque, 0 if self._faulty.any() else step
        )
        self._limit(step)

    def _limit(self, step: float) -> None:
        limits.limit(
            self._torque,
            self._share,
            self.bounds,
            self.gate_share(),
            self.enabled,
            float(step),
            float(self.settings.ramp_time),
            self._level,
            self.output,
            self.states,
        )
