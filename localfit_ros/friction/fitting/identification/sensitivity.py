"""Estimates the smallest payload that a node could detect."""

import math

import numpy as np

from localfit_ros.friction.control.constants import BLOCK, CLEAR_MASS, PAYLOAD_REACH
from localfit_ros.friction.control.online.evidence import Evidence, blocks_along
from localfit_ros.friction.control.online.payload import PayloadEstimator
from localfit_ros.friction.fitting import constants as tuned
from localfit_ros.friction.fitting.samples import Samples
from localfit_ros.friction.model import FrictionModel


def smallest_payload(model: FrictionModel, samples: Samples) -> float:
    """Return the smallest payload, in kg, that the friction node could detect on this arm.

    The estimate is for a typical few seconds of the motion in `samples`. It is infinite if the
    joint efforts could not reveal any payload.
    """
    if model.source.urdf is None or not model.expected_error.any():
        return math.inf
    steps, estimator = np.diff(samples.time), PayloadEstimator(model)
    every = max(round(1 / tuned.ROWS_PER_SECOND / np.median(steps[steps > 0])), 1)
    rows = samples.rows(slice(0, every * tuned.MAX_CHECK_ROWS, every))
    step = float(np.median(abs(np.diff(rows.time))))
    if not (blocks := blocks_along(model, rows.signals, np.isfinite(rows.residual), step)):
        return math.inf
    spreads, windows = [], max(round(len(blocks) * BLOCK / tuned.PAYLOAD_WINDOW), 1)
    for window in np.array_split(np.array(blocks), windows):
        evidence, spread = Evidence.of(window), estimator.heaviest
        for _ in range(3):  # A light payload has small moments, which narrows its mass in turn.
            spread = evidence.best(estimator.heaviest, PAYLOAD_REACH * CLEAR_MASS * spread)[1][-1]
        spreads.append(spread)
    smallest = CLEAR_MASS * float(np.median(spreads))
    return smallest if smallest < estimator.heaviest / 2 else math.inf
