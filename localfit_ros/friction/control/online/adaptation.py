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
from localfit_ros.friction.control.online.misfit import MisfitMonitor, watch
from localfit_ros.friction.control.online.surprises import Surprises, believable
from localfit_ros.friction.control.torque import Inputs
from localfit_ros.friction.curves import LOAD, POSITION, VELOCITY
from localfit_ros.friction.model import FrictionModel

_SLOWEST = 0.02  # rad/s. A slower joint may be stuck, and then its effort says nothing.
_OVERLOAD = 10.0  # The largest plausible effort, over the largest of any joint in the logs.
_OVER_CEILING = 4.0  # The same, over the torque ceiling: twice the URDF's effort limit.


class _Units(NamedTuple):
    """How to read the joint states."""

    torque_constants: Floats
    slowest: Floats
    usual_error: Floats
    has_load: bool  # Whether effort includes the rigid-body torque.


class _Comparison(NamedTuple):
    """One state's effort against the model. Arrays are (J,), and NaN for a joint at rest."""

    effort: Floats
    load: Floats
    leftover: Floats  # What the fitted model misses.
    error: Floats  # What is still missed after learning, over the usual error.


class Adaptation:
    """The same code serves the node and `localfit predict --learn`."""

    def __init__(self, model: FrictionModel, *, learn: bool) -> None:
        count = len(model.joints)
        largest = np.minimum(_OVERLOAD * model.largest_effort, _OVER_CEILING * model.torque_ceiling)
        # However rough the fit, an error of half the clamp is no noise.
        noise = np.minimum(model.usual_error, model.max_torque / 2 / CLEAR_ERROR)
        self.effort = EffortCheck.start(noise, largest)
        self.monitor = MisfitMonitor.start(model.curves.bounds[:, VELOCITY])
        self.learner = OnlineLearner(model) if learn else None
        self._surprises = Surprises.start(count)
        slowest = np.where(model.usual_error > 0, np.maximum(2 * model.dead_band, _SLOWEST), np.inf)
        constants = np.ones(count) * model.source.torque_constants
        self._units = _Units(
            constants, slowest, model.usual_error, not model.source.effort_is_residual
        )
        self._learned, self._found = np.zeros(count), _Comparison(*np.zeros((4, count)))
        # Compiles now, not in a step.
        unknown = np.full(count, np.nan)
        self.observe(Inputs.empty(count), unknown, unknown, unknown, unknown, 0.0)
        believable(self._surprises, unknown, 0.0)

    def predict(self, signals: Floats, learned: Floats) -> None:
        """Fill `learned` with the torque to add to the fitted model's."""
        if self.learner:
            known = np.isfinite(signals[POSITION] + signals[VELOCITY]).all()
            self._learned[:] = self.learner.predict(signals) if known else 0.0
            np.multiply(self._learned, self.effort.confidence, out=learned)

    def fits(self) -> bool:
        """False if effort has stayed far from the model, or is not to be believed."""
        return not (any(self.monitor.alarmed.tobytes()) or any(self.effort.faults.tobytes()))

    def observe(
        self,
        inputs: Inputs,
        speed: Floats,
        effort: Floats,
        fitted: Floats,
        trust: Floats,
        elapsed: float,
    ) -> None:
        """Take in the speed and effort that were measured in the state last predicted.

        Measured effort already holds any correction that was applied, and the arm needed all of
        it. So the target is effort less the fitted model, and never involves our own output.
        """
        measured, predicted = (speed, effort), (fitted, self._learned, trust)
        judges = self.effort, self.monitor
        _compare(self._units, inputs.signals, measured, predicted, judges, elapsed, self._found)
        if self.learner and elapsed > 0:
            # Without a reference a hand may be guiding the arm, and its push is not the arm's.
            leftover, error = self._found.leftover, self._found.error
            unusable = ~(self.effort.usable & inputs.referenced)
            leftover[unusable] = error[~(self.effort.measured & inputs.referenced)] = np.nan
            if believable(self._surprises, error, elapsed) and not unusable.all():
                self.learner.learn(leftover, elapsed)


@compiled_in_place
def _compare(
    units: _Units,
    signals: Floats,
    measured: tuple[Floats, Floats],
    predicted: tuple[Floats, Floats, Floats],
    judges: tuple[EffortCheck, MisfitMonitor],
    elapsed: float,
    found: _Comparison,
) -> None:
    """Fill `found` in, and show it to the effort check and the monitor."""
    (speed, logged), (fitted, learned, trust), (check, monitor) = measured, predicted, judges
    effort, load, leftover, error = found
    for joint in range(len(speed)):
        # An arm that is blocked while its reference moves on must not wind the correction up.
        wanted = signals[VELOCITY, joint]
        along = speed[joint] * np.sign(wanted)
        moving = np.isfinite(along) and min(along, abs(wanted)) > units.slowest[joint]
        effort[joint] = logged[joint] * units.torque_constants[joint] if moving else np.nan
        load[joint] = signals[LOAD, joint] if units.has_load else 0.0
        leftover[joint] = effort[joint] - load[joint] - fitted[joint]
        error[joint] = (leftover[joint] - learned[joint]) / units.usual_error[joint]
    check_effort(check, Torques(effort, load, fitted), elapsed)
    watch(monitor, error, signals[VELOCITY], trust, elapsed)
