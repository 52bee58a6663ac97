import numpy as np
import pytest
from numpy.testing import assert_allclose

from localfit_ros.learn import (
    KernelRegressor,
    LocalLinearRegressor,
    NeighbourRegressor,
    SmoothingSpline,
)


@pytest.fixture(params=[NeighbourRegressor, KernelRegressor, LocalLinearRegressor, SmoothingSpline])
def model(request):
    return SmoothingSpline(column=0) if request.param is SmoothingSpline else request.param()


def wave(seed, rows=120, inputs=2):
    random = np.random.default_rng(seed)
    X = random.uniform(-1, 1, (rows, inputs))
    return X, np.sin(3 * X[:, 0]) + random.normal(scale=0.1, size=rows)


@pytest.mark.parametrize("seed", range(3))
def test_row_order_and_units_do_not_change_the_answer(model, seed):
    (X, y), (queries, _) = wave(seed), wave(99)
    order, units = np.random.default_rng(seed).permutation(len(X)), np.array([1000, 0.01])
    first = model.fit(X, y).explain(queries)
    second = model.fit(X[order] * units + 7, y[order]).explain(queries * units + 7)
    for name in ("prediction", "answered", "distance", "effective_count", "error_bar"):
        assert_allclose(getattr(first, name), getattr(second, name), atol=1e-7, err_msg=name)


def test_an_outputs_unit_does_not_change_the_other_outputs(model):
    X, y = wave(0)
    Y = np.column_stack([y, X[:, 1]])
    plain = model.fit(X, Y).predict(X)
    assert_allclose(model.fit(X, Y * [1, 1e6]).predict(X) / [1, 1e6], plain, atol=1e-9)


def test_a_far_query_gets_a_number_and_is_unanswered(model):
    evidence = model.fit(*wave(0)).explain([[0, 0], [1e3, 0], [-1e15, 1e15]])
    assert np.all(np.isfinite([evidence.prediction, evidence.error_bar]))
    assert evidence.answered.tolist() == [True, False, False]


def test_a_query_a_hundred_bandwidths_from_sparse_data_is_unanswered():
    model = KernelRegressor(0.001, standardise=False).fit([[0], [1], [2]], [5, 6, 7])
    evidence = model.explain([[1.1]])
    assert (evidence.prediction[0], evidence.answered[0]) == (6, False)


@pytest.mark.parametrize("constant", [0, 0.1])
def test_a_constant_input_that_then_differs_is_unanswered(model, constant):
    X, y = wave(0)
    X[:, 0] = constant
    evidence = model.fit(X, y).explain([[constant, 0], [constant + 0.01, 0]])
    assert np.all(np.abs(evidence.prediction) < 2)
    assert evidence.answered.tolist() == [True, False]


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_a_few_rows_give_numbers_and_no_false_confidence(model, rows):
    evidence = model.fit(*wave(0, rows)).explain([[0, 0]])
    assert np.isfinite(evidence.prediction[0])
    assert evidence.error_bar[0] == np.inf


@pytest.mark.parametrize("inputs", [1, 2, 6])
@pytest.mark.parametrize("bandwidth", [0.6, 1e6, "auto"])
def test_a_local_line_is_exact_on_a_line_up_to_the_edges(inputs, bandwidth):
    X, _ = wave(0, 200, inputs)
    slopes = np.arange(1, inputs + 1)
    queries = np.vstack([X, np.ones(inputs), -np.ones(inputs)])
    model = LocalLinearRegressor(bandwidth).fit(X, X @ slopes + 2)
    assert_allclose(model.predict(queries), queries @ slopes + 2, atol=1e-5)


def test_a_local_line_is_stable_on_collinear_inputs():
    x, y = wave(0, inputs=1)
    single = LocalLinearRegressor(0.2).fit(x, y).predict(x)
    doubled = LocalLinearRegressor(0.2 * np.sqrt(2)).fit(x * [1, -3], y)
    assert_allclose(doubled.predict(x * [1, -3]), single, atol=1e-6)
    assert_allclose(doubled.predict(x * [1, -3] + [0.1, 0.3]), single, atol=1e-4)


@pytest.mark.parametrize("penalty", [1e12, 1e30])
def test_a_huge_penalty_gives_the_least_squares_line(penalty):
    x, y = wave(0, inputs=1)
    queries = np.linspace(-2, 2, 9)
    line = np.polyval(np.polyfit(x[:, 0], y, 1), queries)
    assert_allclose(SmoothingSpline(penalty).fit(x, y).predict(queries[:, None]), line, atol=1e-8)


def test_a_spline_takes_many_repeated_and_nearly_repeated_inputs():
    x, y = wave(0, 600, inputs=1)
    x = x.round(2) + 1e-13 * (np.arange(600) % 2)[:, None]
    assert_allclose(SmoothingSpline().fit(x, y).predict(x), np.sin(3 * x[:, 0]), atol=0.08)


@pytest.mark.parametrize("k", [1, 4, 15])
def test_the_effective_count_of_a_plain_average_is_k(k):
    evidence = NeighbourRegressor(k, weights="uniform").fit(*wave(0)).explain(wave(1)[0])
    assert_allclose(evidence.effective_count, k)


def test_the_listed_neighbours_and_weights_give_the_prediction():
    X, y = wave(0, rows=80)
    for model in (NeighbourRegressor(), KernelRegressor()):
        evidence = model.fit(X, y).explain([[0.3, 0.3]])
        assert evidence.weights[0] @ y[evidence.neighbours[0]] == pytest.approx(
            evidence.prediction[0]
        )


def test_neighbours_are_one_sided_past_the_edge_only(model):
    evidence = model.fit(*wave(0, 300, inputs=1)).explain([[-1.01], [0], [1.01]])
    assert evidence.one_sided.tolist() == [True, False, True]


def test_error_bars_cover_nine_in_ten_fresh_values(model):
    X, y = wave(1, 2000)
    evidence = model.fit(*wave(0, 500)).explain(X, most_neighbours=1)
    assert 0.85 <= np.mean(np.abs(evidence.prediction - y) <= evidence.error_bar) <= 0.95


def test_a_local_lines_error_bar_grows_as_it_extrapolates():
    bars = LocalLinearRegressor().fit(*wave(0)).explain([[0, 0], [1.5, 0]]).error_bar
    assert bars[1] > 1.5 * bars[0]
