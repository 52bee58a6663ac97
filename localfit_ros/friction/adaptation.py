"""Measured effort against the model: watch the difference and, if asked, learn from it."""

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled
from localfit_ros.friction.curves import LOAD, POSITION, VELOCITY
from localfit_ros.friction.misfit import MisfitMonitor
from localfit_ros.friction.model import FrictionModel
from localfit_ros.friction.online import OnlineLearner
from localfit_ros.named import LARGEST_VALUE

_SLOWEST = 0.02  # rad/s. A slower joint may be stuck, and then its effort says nothing.


class Adaptation:
    """The same code serves the node and `localfit predict --learn`."""

    def __init__(self, model: FrictionModel, *, learn: bool) -> None:
        count = len(model.joints)
        self.monitor = MisfitMonitor(model.usual_error)
        self.learner = OnlineLearner(model) if learn else None
        self._constants = np.ones(count) * model.source.torque_constants
        self._less_load = not model.source.effort_is_residual
        self._slowest = np.maximum(2 * model.dead_band, _SLOWEST)
        self._slowest[model.usual_error == 0] = np.inf
        self._leftover = np.empty(count)

    def step(
        self, signals: Floats, velocity: Floats, effort: Floats, torque: Floats, elapsed: float
    ) -> None:
        """Add what has been learned to the fitted `torque`, and then take in what was measured.

        Measured effort already holds any correction that was applied, and the arm needed all of
        it. So the lesson is effort less the fitted model, and never involves our own output.
        """
        leftover, learner = self._leftover, self.learner
        _left_over(
            signals,
            velocity,
            effort * self._constants,
            torque,
            self._less_load,
            self._slowest,
            leftover,
        )
        if learner is None or not np.isfinite(signals[POSITION] + signals[VELOCITY]).all():
            self.monitor.watch(leftover, elapsed)
            return
        learned = learner.predict(signals)
        torque += learned
        if self.monitor.watch(leftover - learned, elapsed) and elapsed > 0:
            learner.learn(leftover, elapsed)


@compiled
def _left_over(
    signals: Floats,
    velocity: Floats,
    effort: Floats,
    fitted: Floats,
    less_load: bool,
    slowest: Floats,
    leftover: Floats,
) -> None:
    """Effort that the fitted model misses, or NaN where there is nothing to be learned."""
    for joint in range(len(leftover)):
        missed = effort[joint] - fitted[joint] - (signals[LOAD, joint] if less_load else 0.0)
        # An arm that is blocked while its reference moves on must not wind the correction up.
        along = velocity[joint] * np.sign(signals[VELOCITY, joint])
        moving = min(along, abs(signals[VELOCITY, joint])) > slowest[joint] and np.isfinite(along)
        leftover[joint] = missed if moving and abs(missed) < LARGEST_VALUE else np.nan
