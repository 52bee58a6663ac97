"""The LWPR estimator."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

from localfit_ros.errors import InputError
from localfit_ros.learn import LWPRRegressor
from support.data import shared

RANDOM = np.random.default_rng(0)
X, QUERIES = RANDOM.uniform(-1, 1, (3000, 2)), RANDOM.uniform(-1, 1, (500, 2))
Y, FRESH = (np.sin(3 * x).prod(axis=1) + RANDOM.normal(0, 0.1, len(x)) for x in (X, QUERIES))


@parametrize_with_checks([LWPRRegressor(), LWPRRegressor(method="pls")])
def test_scikit_learn_estimator_check(estimator, check):
    check(estimator)


def test_units_do_not_change_the_prediction():
    plain = LWPRRegressor().fit(X, Y)
    scaled = LWPRRegressor().fit(X * [1e3, 1e-3] + 5, 1e4 * Y - 7)
    assert plain.score(QUERIES, FRESH) > 0.93
    expected = 1e4 * plain.predict(QUERIES) - 7
    assert_allclose(scaled.predict(QUERIES * [1e3, 1e-3] + 5), expected, atol=1)


def test_a_finer_pattern_gets_a_narrower_width():
    coarse, fine = (LWPRRegressor().fit(X[:, :1], np.sin(k * X[:, 0]) + Y / 5) for k in (1, 20))
    assert fine.width_ < coarse.width_ / 2


def test_rows_one_at_a_time_give_the_same_model():
    batched = LWPRRegressor(warm_up=100).fit(X[:100], Y[:100]).partial_fit(X[100:300], Y[100:300])
    streamed = LWPRRegressor(warm_up=100)
    for row in range(300):
        assert np.isfinite(streamed.partial_fit(X[[row]], Y[[row]]).predict(X[:1]))
    assert_array_equal(streamed.predict(QUERIES), batched.predict(QUERIES))


def test_no_samples_are_kept():
    model = LWPRRegressor(max_fields=10).fit(X, Y)
    assert len(pickle.dumps(model.partial_fit(X, Y))) < X.nbytes / 10


@pytest.mark.parametrize("rows", [50, 1500], ids=["warming up", "warm"])
def test_a_pickled_model_goes_on_exactly(rows):
    model = LWPRRegressor().fit(X[:rows], Y[:rows])
    twins = model, pickle.loads(pickle.dumps(model))
    assert_array_equal(*(each.partial_fit(X[rows:], Y[rows:]).predict(QUERIES) for each in twins))


def test_a_query_that_no_field_covers_is_marked():
    model = LWPRRegressor().fit(X, Y + 5)
    near, far = model.explain(QUERIES), model.explain([[9, 9]])
    assert near.answered.all()
    assert np.mean(np.abs(near.prediction - FRESH - 5) < near.error_bar) > 0.88
    assert (far.answered[0], far.error_bar[0]) == (False, np.inf)
    assert_allclose(far.prediction, Y.mean() + 5)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("width", -1),
        ("method", "svd"),
        ("max_fields", 0),
        ("forgetting", 1.1),
        ("ridge", "none"),
        ("warm_up", 0.5),
    ],
)
def test_a_bad_setting_is_refused_by_name(name, value):
    with pytest.raises(InputError, match=name):
        LWPRRegressor(**{name: value}).fit(X, Y)


def test_a_change_in_the_number_of_outputs_is_refused():
    with pytest.raises(InputError, match="2 outputs, and had 1"):
        LWPRRegressor().fit(X[:9], Y[:9]).partial_fit(X, X)


def test_one_pass_over_sarcos_with_the_defaults():
    table = np.loadtxt(shared("sarcos/sarcos.csv"), delimiter=",", skiprows=1)
    model = LWPRRegressor().fit(*np.hsplit(table[:3559], [21]))
    assert 1 - model.score(*np.hsplit(table[3579:], [21])) < 0.25
