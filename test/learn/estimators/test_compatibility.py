"""The estimators behave as scikit-learn's do, and agree with other libraries' numbers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import make_smoothing_spline
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from localfit_ros.learn import (
    DistanceGate,
    Gated,
    KernelRegressor,
    LocalLinearRegressor,
    NeighbourClassifier,
    NeighbourRegressor,
    SmoothingSpline,
)

RANDOM = np.random.default_rng(0)
X, QUERIES = RANDOM.uniform(-1, 1, (90, 2)), RANDOM.uniform(-1, 1, (25, 2))
Y = np.sin(3 * X) + RANDOM.normal(scale=0.1, size=X.shape)


@parametrize_with_checks(
    [
        NeighbourClassifier(),
        NeighbourRegressor(),
        KernelRegressor(),
        LocalLinearRegressor(),
        SmoothingSpline(column=0),
        DistanceGate(),
        Gated(Ridge()),
        Gated(LogisticRegression()),
    ]
)
def test_scikit_learn_estimator_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("model", "setting", "good", "bad"),
    [
        (NeighbourClassifier(weights="uniform"), "k", 3, 90),
        (NeighbourRegressor(), "k", 3, 90),
        (KernelRegressor(), "bandwidth", 0.2, 9),
        (LocalLinearRegressor(), "bandwidth", 0.3, 9),
        (SmoothingSpline(column=0), "penalty", 0.1, 1e6),
        (Gated(NeighbourRegressor()), "model__k", 3, 90),
    ],
)
def test_grid_search_over_a_pipeline_finds_the_better_setting(model, setting, good, bad):
    pipeline = make_pipeline(StandardScaler(), model)
    name = f"{pipeline.steps[-1][0]}__{setting}"
    search = GridSearchCV(pipeline, {name: [bad, good]}, cv=3, error_score="raise")
    assert search.fit(X, Y[:, 0] > 0).best_params_ == {name: good}


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_regression_agrees_with_scikit_learn(weights):
    ours = NeighbourRegressor(7, weights=weights, softening=0).fit(X, Y)
    theirs = make_pipeline(StandardScaler(), KNeighborsRegressor(7, weights=weights)).fit(X, Y)
    queries = np.vstack([QUERIES, X[:3]])
    assert_allclose(ours.predict(queries), theirs.predict(queries))


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("labels", [Y[:, 0].round(), Y.round()], ids=["one output", "two"])
def test_votes_agree_with_scikit_learn(weights, labels):
    ours = NeighbourClassifier(7, weights=weights, softening=0, standardise=False).fit(X, labels)
    theirs = KNeighborsClassifier(7, weights=weights).fit(X, labels)
    assert_allclose(ours.predict_proba(QUERIES), theirs.predict_proba(QUERIES), atol=1e-12)


@pytest.mark.parametrize(("kind", "model"), [("lc", KernelRegressor), ("ll", LocalLinearRegressor)])
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_kernel_regression_agrees_with_statsmodels(kind, model):
    kernels = pytest.importorskip("statsmodels.nonparametric.kernel_regression")
    theirs, _ = kernels.KernelReg(Y[:, 0], X, "cc", kind, bw=[0.3, 0.3]).fit(QUERIES)
    assert_allclose(
        model(0.3, standardise=False).fit(X, Y[:, 0]).predict(QUERIES), theirs, atol=1e-8
    )


@pytest.mark.parametrize("penalty", [1e-5, 1e-2, 1])
def test_spline_agrees_with_scipy(penalty):
    order = X[:, 0].argsort()
    theirs = make_smoothing_spline(X[order, 0], Y[order, 0], lam=penalty)
    ours = SmoothingSpline(penalty, standardise=False).fit(X[:, :1], Y[:, 0])
    queries = np.linspace(X[:, 0].min(), X[:, 0].max(), 200)
    assert_allclose(ours.predict(queries[:, None]), theirs(queries), atol=1e-6)
