"""The smallest payload that a node could notice, on motion like the fitted one."""

import math

import numpy as np

from localfit_ros.friction.control.dynamics import Dynamics, evaluate_dynamics
from localfit_ros.friction.control.online.evidence import Evidence
from localfit_ros.friction.control.online.payload import CLEAR, REACH, PayloadEstimator
from localfit_ros.friction.control.online.weighing import BLOCK, weigh
from localfit_ros.friction.control.torque import Inputs, Outputs
from localfit_ros.friction.fitting.samples import Samples
from localfit_ros.friction.model import FrictionModel

WINDOW = 10.0  # Seconds of motion.

_STEP, _MOST_WINDOWS = 0.05, 12


def smallest_payload(model: FrictionModel, samples: Samples) -> float:
    """In kg, for the median WINDOW of these rows. Infinite if effort could show none."""
    if model.source.urdf is None or not model.usual_error.any():
        return math.inf
    dynamics, count = Dynamics.of(model), len(model.joints)
    estimator, inputs = PayloadEstimator(model, dynamics), Inputs.empty(count)
    steps = np.diff(samples.time)
    rows = samples.rows(slice(None, None, max(round(_STEP / np.median(steps[steps > 0])), 1)))
    rows = rows.rows(slice(round(_MOST_WINDOWS * WINDOW / _STEP)))
    friction, trust = model.curves.predict(rows.signals)
    step, blocks = float(np.median(abs(np.diff(rows.time)))), []
    for row, signals in enumerate(rows.signals):
        inputs.signals[:] = signals
        evaluate_dynamics(dynamics, inputs.signals, inputs.dynamic)
        fitted = friction[row] + rows.explained[row]
        outputs = Outputs.zero(count)._replace(fitted=fitted, trust=trust[row])
        moving = np.isfinite(rows.residual[row])
        if weigh(estimator.scale, inputs, outputs, np.zeros(count), moving, step):
            blocks.append(estimator.scale.take_block()[0])
    if not blocks:
        return math.inf

    spreads = []
    for window in np.array_split(np.array(blocks), max(round(len(blocks) * BLOCK / WINDOW), 1)):
        evidence, spread = Evidence.of(window), estimator.heaviest
        for _ in range(3):  # A light payload has small moments, which narrows its mass in turn.
            spread = evidence.best(estimator.heaviest, REACH * CLEAR * spread)[1][-1]
        spreads.append(spread)
    smallest = CLEAR * float(np.median(spreads))
    return smallest if smallest < estimator.heaviest / 2 else math.inf
