"""Measured effort against the model: watch the difference and, if asked, learn from it."""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats
from localfit_ros.compiled import Box, box, compiled, compiled_in_place
from localfit_ros.friction.control.dynamics import Dynamics
from localfit_ros.friction.control.online.effort_check import (
    CLEAR_ERROR,
    EffortCheck,
    Torques,
    check_effort,
)
from localfit_ros.friction.control.online.learner import OnlineLearner
from localfit_ros.friction.control.online.payload import PayloadEstimator
from localfit_ros.friction.control.online.residual_monitor import ResidualMonitor, update_monitor
from localfit_ros.friction.control.online.reversal import keep_what_reverses
from localfit_ros.friction.control.online.spike_filter import SpikeFilter, is_not_spike
from localfit_ros.friction.control.online.weighing import (
    Scale,
    payload_torque,
    payload_weight,
    weigh,
)
from localfit_ros.friction.control.torque import Inputs, Measured, Outputs
from localfit_ros.friction.curves import POSITION, VELOCITY
from localfit_ros.friction.model import FrictionModel
from localfit_ros.robot.regressor import MOMENTS

_SLOWEST = 0.02  # rad/s. A slower joint may be stuck, and then its effort says nothing.
_OVERLOAD = 10.0  # The largest plausible effort, over the largest of any joint in the logs.
_OVER_CEILING = 4.0  # The same, over the torque ceiling: twice the URDF's effort limit.
_PAYLOAD_TIME = 0.25  # The time constant with which the applied payload follows the estimate.


class _Comparison(NamedTuple):
    """Effort against the model. Arrays are (J,), and at rest effort and its errors are NaN."""

    torque_constants: Floats
    slowest: Floats
    usual_error: Floats
    has_load: bool  # Whether effort includes the rigid-body torque.
    learned: Floats  # What the learner predicted.
    effort: Floats
    load: Floats  # With any payload that is known.
    leftover: Floats  # What the fitted model and the accepted payload miss.
    error: Floats  # What is still missed after learning, over the usual error.
    weighed: Floats  # The effort that can be believed, at rest too.
    moving: Flags


class _Payloads(NamedTuple):
    """Each is a mass and three first moments."""

    carried: Floats  # As the estimator has it.
    accepted: Floats  # What is to be corrected.
    applied: Floats  # On its way to that.
    kept: Floats  # What was accepted when learning was frozen.


class _Watch(NamedTuple):
    """All that the compiled part reads and writes."""

    inputs: Inputs
    measured: Measured
    outputs: Outputs
    found: _Comparison
    effort: EffortCheck
    monitor: ResidualMonitor
    scale: Scale
    payloads: _Payloads


class Adaptation:
    """The effort check, the residual monitor, the payload and the learner.

    They read each step from `inputs`, `measured` and `outputs`, which the caller keeps filled in.
    """

    def __init__(
        self,
        model: FrictionModel,
        dynamics: Dynamics,
        inputs: Inputs,
        measured: Measured,
        outputs: Outputs,
        *,
        learn: bool,
    ) -> None:
        count, self._inputs = len(model.joints), inputs
        largest = np.minimum(_OVERLOAD * model.largest_effort, _OVER_CEILING * model.torque_ceiling)
        # However rough the fit, an error of half the clamp is no noise.
        noise = np.minimum(model.usual_error, model.max_torque / 2 / CLEAR_ERROR)
        self.effort = EffortCheck.start(noise, largest)
        self.monitor = ResidualMonitor.start(model.curves.bounds[:, VELOCITY])
        self.payload = PayloadEstimator(model, dynamics)
        self.learner = OnlineLearner(model) if learn else None
        self._payloads = _Payloads(self.payload.carried, *np.zeros((3, MOMENTS)))
        self._spikes, self._means = SpikeFilter.start(count), np.zeros((count, 2))
        slowest = np.where(model.usual_error > 0, np.maximum(2 * model.dead_band, _SLOWEST), np.inf)
        constants = np.ones(count) * model.source.torque_constants
        given = constants, slowest, model.usual_error, not model.source.effort_is_residual
        self._found = _Comparison._make([*given, *np.zeros((6, count)), np.zeros(count, bool)])
        checks = self._found, self.effort, self.monitor, self.payload.scale, self._payloads
        self._watch = box(_Watch(inputs, measured, outputs, *checks))
        _compare(self._watch, 0.0)  # Compiles now, not in a step.
        is_not_spike(self._spikes, unknown := np.full(count, np.nan), 0.0)
        keep_what_reverses(self._means, unknown, inputs.signals[VELOCITY], model.usual_error, 0.0)

    def take_over(self, old: "Adaptation") -> None:
        """Go on from what another knows, of the same friction."""
        self.payload.take_over(old.payload)
        if self.learner and old.learner:
            self.learner, self._means = old.learner, old._means
            self.effort.confidence[:] = old.effort.confidence
            for ours, theirs in zip(self._payloads, old._payloads, strict=True):
                ours[:] = theirs

    def reset(self) -> None:
        """Forget the payload, and all that was learned."""
        self.payload.reset()
        self._payloads.accepted[:] = self._payloads.kept[:] = 0.0
        if self.learner:
            self.learner.reset()

    def add_learned(self, elapsed: float) -> None:
        """Fill `inputs.learned` and `inputs.payload` with torque to add to the fitted model's."""
        if self.learner:
            signals = self._inputs.signals
            known = np.isfinite(signals[POSITION] + signals[VELOCITY]).all()
            self._found.learned[:] = self.learner.predict(signals) if known else 0.0
            _apply(self._watch, elapsed)

    def applied_payload(self) -> Floats:
        """The mass and first moments that are being corrected."""
        return self._payloads.applied * float(self.effort.confidence.min())

    def fits(self) -> bool:
        """False if effort has stayed far from the model, or is not to be believed."""
        return not (any(self.monitor.alarmed.tobytes()) or any(self.effort.faults.tobytes()))

    def observe(self, elapsed: float) -> None:
        """Take in the speed and effort that were measured in the state last predicted.

        Measured effort already holds any correction that was applied, and the arm needed all of
        it. So the target is effort less the fitted model, and never involves our own output.
        """
        if _compare(self._watch, elapsed):
            self.payload.update()
            if self.learner and self.learner.frozen:
                self._keep_payload()
            elif self.learner:
                self._payloads.accepted[:] = self._payloads.kept[:] = self.payload.carried
        if self.learner and elapsed > 0:
            # Without a reference a hand may be guiding the arm, and its push is not the arm's.
            leftover, error = self._found.leftover, self._found.error
            unusable = ~(self.effort.usable & self._inputs.referenced)
            leftover[unusable] = error[~(self.effort.measured & self._inputs.referenced)] = np.nan
            if is_not_spike(self._spikes, error, elapsed) and not unusable.all():
                self._learn(self.learner, leftover, elapsed)

    def _learn(self, learner: OnlineLearner, leftover: Floats, elapsed: float) -> None:
        """LWPR learns friction. It learns the rest only for an arm whose payload is not weighed."""
        if math.isfinite(self.payload.smallest):
            velocity, usual_error = self._inputs.signals[VELOCITY], self._found.usual_error
            keep_what_reverses(self._means, leftover, velocity, usual_error, elapsed)
        if self.payload.effort_is_verified():
            learner.learn(leftover, elapsed)

    def _keep_payload(self) -> None:
        """Frozen, the payload cannot grow. But weight that has gone must not stay corrected."""
        carried, accepted, _, kept = self._payloads
        share = min(max(carried[0] / kept[0], 0.0), 1.0) if kept[0] else 0.0
        if share > 0 and (1 - share) * abs(kept[0]) < self.payload.smallest:
            share = 1.0
        accepted[:] = share * kept


@compiled
def _apply(watch: Box[_Watch], elapsed: float) -> None:
    inputs, _, _, found, check, _, scale, (_, accepted, applied, _) = watch.contents
    for place in range(MOMENTS):
        applied[place] += (applied[place] - accepted[place]) * math.expm1(-elapsed / _PAYLOAD_TIME)
        if abs(applied[place] - accepted[place]) < 1e-6:
            applied[place] = accepted[place]
    for joint, confidence in enumerate(check.confidence):
        inputs.learned[joint] = confidence * found.learned[joint]
        inputs.payload[joint] = confidence * payload_torque(scale, inputs, applied, joint)
        inputs.payload_weight[joint] = confidence * payload_weight(scale, applied, joint)


@compiled
def _compare(watch: Box[_Watch], elapsed: float) -> bool:
    """Pass one state to the effort check, the monitor and the scale. True if a block is full."""
    inputs, measured, outputs, found, check, monitor, scale, payloads = watch.contents
    _find_errors(found, inputs, measured, outputs, scale, payloads)
    check_effort(check, Torques(found.effort, found.load, outputs.fitted), elapsed)
    update_monitor(monitor, found.error, inputs.signals[VELOCITY], outputs.trust, elapsed)
    for joint, effort in enumerate(found.weighed):
        dead = found.moving[joint] and not check.measured[joint] and check.bad_for[joint] > 0
        if dead or check.arm_bad_for.any() or effort == 0 or abs(effort) > check.largest[joint]:
            found.weighed[joint] = np.nan
    return weigh(scale, inputs, outputs, found.weighed, found.moving, elapsed)


@compiled_in_place
def _find_errors(
    found: _Comparison,
    inputs: Inputs,
    measured: Measured,
    outputs: Outputs,
    scale: Scale,
    payloads: _Payloads,
) -> None:
    for joint, wanted in enumerate(inputs.signals[VELOCITY]):
        # An arm that is blocked while its reference moves on must not wind the correction up.
        along = measured.speed[joint] * np.sign(wanted)
        moving = np.isfinite(along) and min(along, abs(wanted)) > found.slowest[joint]
        found.weighed[joint] = measured.effort[joint] * found.torque_constants[joint]
        found.moving[joint], effort = moving, found.weighed[joint] if moving else np.nan
        load = inputs.dynamic.model_torque[joint] + inputs.dynamic.departure[joint]
        load = load if found.has_load else 0.0
        found.effort[joint] = effort
        found.load[joint] = load + payload_torque(scale, inputs, payloads.carried, joint)
        load += payload_torque(scale, inputs, payloads.accepted, joint)
        found.leftover[joint] = leftover = effort - load - outputs.fitted[joint]
        found.error[joint] = (leftover - found.learned[joint]) / found.usual_error[joint]
