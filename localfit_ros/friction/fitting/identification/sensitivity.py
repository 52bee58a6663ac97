"""The smallest payload that a node could notice, on motion like the fitted one."""

import math

import numpy as np

from localfit_ros.friction.control.constants import BLOCK, CLEAR_MASS, PAYLOAD_REACH
from localfit_ros.friction.control.online.blocks import blocks_along
from localfit_ros.friction.control.online.evidence import Evidence
from localfit_ros.friction.control.online.payload import PayloadEstimator
from localfit_ros.friction.fitting.samples import Samples
from localfit_ros.friction.model import FrictionModel

WINDOW = 10.0  # Seconds of motion.

_STEP, _MOST_WINDOWS = 0.05, 12


def smallest_payload(model: FrictionModel, samples: Samples) -> float:
    """In kg, for the median WINDOW of these rows. Infinite if effort could show none."""
    if model.source.urdf is None or not model.usual_error.any():
        return math.inf
    estimator = PayloadEstimator(model)
    steps = np.diff(samples.time)
    rows = samples.rows(slice(None, None, max(round(_STEP / np.median(steps[steps > 0])), 1)))
    rows = rows.rows(slice(round(_MOST_WINDOWS * WINDOW / _STEP)))
    step = float(np.median(abs(np.diff(rows.time))))
    blocks = blocks_along(model, rows.signals, np.isfinite(rows.residual), step)
    if not blocks:
        return math.inf

    spreads = []
    for window in np.array_split(np.array(blocks), max(round(len(blocks) * BLOCK / WINDOW), 1)):
        evidence, spread = Evidence.of(window), estimator.heaviest
        for _ in range(3):  # A light payload has small moments, which narrows its mass in turn.
            spread = evidence.best(estimator.heaviest, PAYLOAD_REACH * CLEAR_MASS * spread)[1][-1]
        spreads.append(spread)
    smallest = CLEAR_MASS * float(np.median(spreads))
    return smallest if smallest < estimator.heaviest / 2 else math.inf
