import numpy as np
import pandas as pd
import pytest

from localfit_ros.errors import InputError
from localfit_ros.learn import (
    DistanceGate,
    KernelRegressor,
    NeighbourClassifier,
    NeighbourRegressor,
    SmoothingSpline,
)

TABLE = pd.DataFrame({"width": [0.02, 0.04, 0.05], "mass": [0.1, 0.3, 0.2]})
HELD = [0, 1, 1]


@pytest.mark.parametrize("value", [np.nan, np.inf, -1e20])
@pytest.mark.parametrize("model", [NeighbourClassifier, DistanceGate])
def test_an_unusable_number_is_refused_by_name(model, value):
    with pytest.raises(InputError, match=r"mass is .* in row 0"):
        model().fit(TABLE, HELD).explain(TABLE.assign(mass=value))


@pytest.mark.parametrize(
    ("query", "name"), [(TABLE[["width"]], "mass"), (TABLE.assign(colour=1), "colour")]
)
def test_a_missing_or_extra_column_is_refused_by_name(query, name):
    with pytest.raises(InputError, match=name):
        NeighbourClassifier().fit(TABLE, HELD).predict(query)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (NeighbourRegressor(0), "k"),
        (NeighbourRegressor(2.5), "k"),
        (NeighbourRegressor([]), "k"),
        (NeighbourRegressor(weights="near"), "weights"),
        (NeighbourRegressor(softening=-1), "softening"),
        (KernelRegressor("wide"), "bandwidth"),
        (KernelRegressor(np.nan), "bandwidth"),
        (SmoothingSpline(-1, column=0), "penalty"),
        (SmoothingSpline(), "column"),
        (SmoothingSpline(column=2), "column"),
        (DistanceGate(0), "k"),
        (DistanceGate(quantile=99), "quantile"),
    ],
)
def test_a_bad_setting_is_refused_by_name(model, name):
    with pytest.raises(InputError, match=rf"\b{name}\b"):
        model.fit(TABLE, HELD)


def test_no_rows_are_refused():
    with pytest.raises(InputError, match="0 sample"):
        NeighbourClassifier().fit(np.empty((0, 2)), [])
