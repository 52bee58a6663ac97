"""Measured effort against the model: watch the difference and, if asked, learn from it."""

from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled_in_place
from localfit_ros.friction.control.online.effort_check import (
    CLEAR_ERROR,
    EffortCheck,
    Torques,
    check_effort,
)
from localfit_ros.friction.control.online.learner import OnlineLearner
from localfit_ros.friction.control.online.residual_monitor import ResidualMonitor, update_monitor
from localfit_ros.friction.control.online.spike_filter import SpikeFilter, is_not_spike
from localfit_ros.friction.control.torque import Inputs, Measured, Outputs
from localfit_ros.friction.curves import LOAD, POSITION, VELOCITY
from localfit_ros.friction.model import FrictionModel

_SLOWEST = 0.02  # rad/s. A slower joint may be stuck, and then its effort says nothing.
_OVERLOAD = 10.0  # The largest plausible effort, over the largest of any joint in the logs.
_OVER_CEILING = 4.0  # The same, over the torque ceiling: twice the URDF's effort limit.


class _Comparison(NamedTuple):
    """Effort against the model. Arrays are (J,), and at rest effort and its errors are NaN."""

    torque_constants: Floats
    slowest: Floats
    usual_error: Floats
    has_load: bool  # Whether effort includes the rigid-body torque.
    learned: Floats  # What the learner predicted.
    effort: Floats
    load: Floats
    leftover: Floats  # What the fitted model misses.
    error: Floats  # What is still missed after learning, over the usual error.


class Adaptation:
    """The effort check, the residual monitor and the learner, for the node and for `predict`."""

    def __init__(self, model: FrictionModel, *, learn: bool) -> None:
        count = len(model.joints)
        largest = np.minimum(_OVERLOAD * model.largest_effort, _OVER_CEILING * model.torque_ceiling)
        # However rough the fit, an error of half the clamp is no noise.
        noise = np.minimum(model.usual_error, model.max_torque / 2 / CLEAR_ERROR)
        self.effort = EffortCheck.start(noise, largest)
        self.monitor = ResidualMonitor.start(model.curves.bounds[:, VELOCITY])
        self.learner = OnlineLearner(model) if learn else None
        self._spikes = SpikeFilter.start(count)
        slowest = np.where(model.usual_error > 0, np.maximum(2 * model.dead_band, _SLOWEST), np.inf)
        constants = np.ones(count) * model.source.torque_constants
        has_load = not model.source.effort_is_residual
        self._learned, *found = np.zeros((5, count))
        self._found = _Comparison(
            constants, slowest, model.usual_error, has_load, self._learned, *found
        )
        unknown = np.full(count, np.nan)  # Compiles now, not in a step.
        self.observe(Inputs.empty(count), Measured(unknown, unknown), Outputs.zero(count), 0.0)
        is_not_spike(self._spikes, unknown, 0.0)

    def add_learned(self, inputs: Inputs) -> None:
        """Fill `inputs.learned` with the torque to add to the fitted model's."""
        if self.learner:
            signals = inputs.signals
            known = np.isfinite(signals[POSITION] + signals[VELOCITY]).all()
            self._learned[:] = self.learner.predict(signals) if known else 0.0
            np.multiply(self._learned, self.effort.confidence, out=inputs.learned)

    def fits(self) -> bool:
        """False if effort has stayed far from the model, or is not to be believed."""
        return not (any(self.monitor.alarmed.tobytes()) or any(self.effort.faults.tobytes()))

    def observe(self, inputs: Inputs, measured: Measured, outputs: Outputs, elapsed: float) -> None:
        """Take in the speed and effort that were measured in the state last predicted.

        Measured effort already holds any correction that was applied, and the arm needed all of
        it. So the target is effort less the fitted model, and never involves our own output.
        """
        checks = self.effort, self.monitor
        _compare(self._found, checks, inputs.signals, measured, outputs, elapsed)
        if self.learner and elapsed > 0:
            # Without a reference a hand may be guiding the arm, and its push is not the arm's.
            leftover, error = self._found.leftover, self._found.error
            unusable = ~(self.effort.usable & inputs.referenced)
            leftover[unusable] = error[~(self.effort.measured & inputs.referenced)] = np.nan
            if is_not_spike(self._spikes, error, elapsed) and not unusable.all():
                self.learner.learn(leftover, elapsed)


@compiled_in_place
def _compare(
    found: _Comparison,
    checks: tuple[EffortCheck, ResidualMonitor],
    signals: Floats,
    measured: Measured,
    outputs: Outputs,
    elapsed: float,
) -> None:
    """Fill `found` in, and pass it to the effort check and the monitor."""
    for joint, wanted in enumerate(signals[VELOCITY]):
        # An arm that is blocked while its reference moves on must not wind the correction up.
        along = measured.speed[joint] * np.sign(wanted)
        moving = np.isfinite(along) and min(along, abs(wanted)) > found.slowest[joint]
        effort = measured.effort[joint] * found.torque_constants[joint] if moving else np.nan
        load = signals[LOAD, joint] if found.has_load else 0.0
        leftover = effort - load - outputs.fitted[joint]
        found.effort[joint], found.load[joint], found.leftover[joint] = effort, load, leftover
        found.error[joint] = (leftover - found.learned[joint]) / found.usual_error[joint]
    check, monitor = checks
    check_effort(check, Torques(found.effort, found.load, outputs.fitted), elapsed)
    update_monitor(monitor, found.error, signals[VELOCITY], outputs.trust, elapsed)
