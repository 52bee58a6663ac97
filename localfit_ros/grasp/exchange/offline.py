"""Predicting the outcome of each grasp in a table."""

import numpy as np

from localfit_ros.errors import InputError
from localfit_ros.grasp.exchange.tables import values_of
from localfit_ros.grasp.query.feature_index import FeatureIndex, HoldPrediction
from localfit_ros.grasp.query.index import GraspIndex
from localfit_ros.logs import Table


def predict_table(index: GraspIndex, table: Table) -> list[HoldPrediction]:
    """Predict the success probability of the grasp in each table row, from the attempts in `index`.

    A row with a missing or invalid number gets a probability of NaN, and is marked as unfamiliar.
    """
    if not isinstance(index, FeatureIndex):
        raise InputError("This store has a hand: give its clouds to `localfit grasps propose`.")
    values, usable = values_of(table, index.schema)
    predictions = iter(index.predict(values[usable]))
    nan, limit = np.nan, index.limit
    unusable = HoldPrediction(nan, nan, nan, False, False, np.inf, limit, "", 0.0, [])
    return [next(predictions) if row else unusable for row in usable]
