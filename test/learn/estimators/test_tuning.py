import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut, cross_val_predict

from localfit_ros.learn import (
    KernelRegressor,
    LocalLinearRegressor,
    NeighbourClassifier,
    NeighbourRegressor,
    SmoothingSpline,
)


def noisy(seed, rows):
    random = np.random.default_rng(seed)
    X = random.uniform(-1, 1, (rows, 2))
    return X, np.sin(2 * X[:, 0]) + random.normal(scale=0.4, size=rows)


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("decimals", [1, 9], ids=["with ties", "without"])
@pytest.mark.parametrize(
    ("model", "options", "values"),
    [
        (NeighbourRegressor, {"weights": "uniform"}, [1, 6]),
        (NeighbourRegressor, {"softening": 0.1}, [2, 9]),
        (KernelRegressor, {}, [0.05, 0.5]),
        (LocalLinearRegressor, {}, [0.2, 1]),
        (SmoothingSpline, {"column": 0}, [1e-3, 1]),
    ],
)
def test_held_out_error_equals_refitting(model, options, values, decimals, grouped):
    X, y = noisy(0, 24)
    X, options = X.round(decimals), options | {"standardise": False}
    groups, splitter = (
        (np.arange(24) // 6, LeaveOneGroupOut()) if grouped else (None, LeaveOneOut())
    )
    refitted = [
        cross_val_predict(model(value, **options), X, y, groups=groups, cv=splitter)
        for value in values
    ]
    curve = model(values, **options).fit(X, y, groups).curve_
    assert_allclose(curve.held_out, np.mean((refitted - y) ** 2, axis=1) / y.var(), rtol=1e-6)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("model", [NeighbourClassifier, NeighbourRegressor])
def test_one_neighbour_fits_perfectly_and_is_not_chosen_on_noisy_data(model, seed):
    X, y = noisy(seed, 200)
    fitted = model([1, 3, 10, 30]).fit(X, y > 0)
    assert (fitted.curve_.values[0], fitted.curve_.training[0]) == (1, 0)
    assert fitted.k_ == fitted.curve_.best > 3


def test_groups_stop_near_copies_from_flattering_one_neighbour():
    X, y = (np.repeat(array, 4, axis=0) for array in noisy(0, 60))
    X += np.random.default_rng(1).normal(scale=1e-4, size=X.shape)
    assert NeighbourRegressor().fit(X, y).k_ <= 3
    assert NeighbourRegressor().fit(X, y, groups=np.arange(240) // 4).k_ > 10


def test_large_data_is_scored_on_the_same_sample_in_any_order():
    X, y = noisy(0, 6000)
    forward, backward = (NeighbourRegressor(9).fit(X[::step], y[::step]) for step in (1, -1))
    assert_allclose(forward.curve_.held_out, backward.curve_.held_out)
