"""The receptive fields, as a control loop uses them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from localfit_ros.errors import InputError
from localfit_ros.learn.lwpr import steps
from localfit_ros.learn.lwpr.fields import ReceptiveFields

both_methods = pytest.mark.parametrize("method", ["ridge", "pls"])


def waves(count, seed=0, shift=0.0):
    random = np.random.default_rng(seed)
    X = random.uniform(-1, 1, (count, 2)) + np.array([shift, 0])
    return X, np.sin(3 * X) + random.normal(scale=0.05, size=X.shape)


def taught(X, Y, width=0.3, **settings):
    fields = ReceptiveFields(X.shape[1], Y.shape[1], width=width, **settings)
    fields.update_all(X, Y)
    return fields


def error(fields, shift=0.0):
    X, _ = waves(400, seed=9, shift=shift)
    return np.mean((fields.predict_all(X)[0] - np.sin(3 * X)) ** 2)


def test_one_field_is_weighted_ridge_regression():
    X, Y = waves(200)
    state = taught(X, Y, width=2, forgetting=1, ridge=0.5, learn_widths=False).state()
    w = np.exp(-np.sum((X - X[0]) ** 2, axis=1) / 8)
    centred = X - np.average(X, axis=0, weights=w)
    slopes = np.linalg.solve((w * centred.T) @ centred + 0.5 * 4 * np.eye(2), (w * centred.T) @ Y)
    assert_allclose(state["slope"], [slopes.T])


def test_projections_are_added_only_as_needed():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 6)) * [3, 1, 0.3, 0, 0, 0]
    Y = np.column_stack([X[:, :3] @ [1, 3, 10], np.zeros(len(X))])
    state = taught(X, Y, width=100, method="pls", ridge=1e-6, forgetting=0.995).state()
    assert state["projections"][0, 0] >= 3
    assert state["projections"][0, 1] == 1
    assert_allclose(state["slope"][0, 0], [1, 3, 10, 0, 0, 0], rtol=0.05)


def test_fields_narrow_along_the_input_that_bends():
    X, Y = waves(4000)
    fields = taught(X, Y[:, :1], width=0.5)
    bending, straight = np.median(fields.state()["precision"], axis=0)
    assert bending > 3 * straight


def test_fields_that_grow_into_each_other_are_pruned():
    X, Y = waves(1)
    state = taught(X, Y).state()
    twins = {name: np.repeat(a, 2, axis=0) if a.ndim > 1 else a for name, a in state.items()}
    twins["precision"][0] *= 2
    fields = ReceptiveFields.from_state(twins)
    fields.update(X[0], Y[0])
    assert_array_equal(fields.state()["precision"], state["precision"])


def test_at_the_cap_a_new_place_is_still_learned():
    fields = taught(*waves(1000), max_fields=5)
    fields.update([9, 9], [1, 2])
    assert len(fields) == 5
    assert_allclose(fields.predict([9, 9])[0], [1, 2], rtol=0.01)


@both_methods
def test_learning_next_door_keeps_the_old_region(method):
    fields = taught(*waves(4000), method=method, forgetting=0.99)
    before = error(fields)
    fields.update_all(*waves(12000, seed=1, shift=2))
    assert error(fields) < 1.1 * before < 0.01
    assert error(fields, shift=2) < 0.01


@both_methods
def test_forgetting_follows_a_change(method):
    X, Y = waves(6000)
    X, Y = np.vstack([X, X]), np.vstack([Y + 1, Y])
    forgetful, mindful = (
        taught(X, Y, method=method, forgetting=keep, learn_widths=False) for keep in (0.98, 1)
    )
    assert error(forgetful) < error(mindful) / 5


@both_methods
def test_close_noisy_samples_give_no_wild_slope(method):
    random = np.random.default_rng(0)
    fields = ReceptiveFields(3, 1, width=1, method=method, forgetting=0.9, learn_widths=False)
    for _ in range(5000):
        fields.update(random.normal(scale=1e-3, size=3), random.uniform(-1, 1, 1))
        assert abs(fields.predict([1, 1, 1])[0][0]) < 1.5


def test_the_mean_fades_to_nothing_without_a_step():
    fields = taught(np.zeros((50, 1)), np.ones((50, 1)), width=1)
    mean, sigma, coverage = fields.predict_all(np.linspace(0, 5, 2000)[:, None])
    assert np.abs(np.diff(mean[:, 0])).max() < 0.02
    assert (mean[-1, 0], sigma[-1, 0], coverage[-1], coverage[0]) == (0, np.inf, 0, 1)


@both_methods
def test_nan_skips_that_output_only(method):
    X, Y = waves(500)
    gappy = taught(X, Y * [1, np.nan], method=method).predict_all(X)[0]
    assert_array_equal(gappy[:, :1], taught(X, Y[:, :1], method=method).predict_all(X)[0])
    assert not gappy[:, 1].any()


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_sample_that_is_not_finite_teaches_nothing(bad):
    fields = taught(*waves(200))
    before = fields.state()
    fields.update([bad, 0], [1, 1])
    fields.update([0, 0], [bad, 1e200])
    fields.update([9, 9], [bad, bad])
    assert_equal(fields.state(), before)
    assert not fields.predict([bad, 0])[0].any()


@both_methods
@pytest.mark.parametrize("count", [0, 700])
def test_saved_fields_go_on_exactly(method, count, tmp_path):
    fields = taught(*waves(count), method=method, max_fields=15, forgetting=0.99)
    np.savez(tmp_path / "fields.npz", **fields.state())
    with np.load(tmp_path / "fields.npz") as arrays:
        loaded = ReceptiveFields.from_state(arrays)
    for each in (fields, loaded):
        each.update_all(*waves(700, seed=1, shift=1))
    assert_equal(loaded.state(), fields.state())


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("centre", lambda a: a[:, :1]),
        ("weight", lambda a: a[1:]),
        ("slope", lambda a: a * np.nan),
        ("precision", np.negative),
        ("projections", lambda a: a + 5),
        ("max_fields", np.ones_like),
        ("settings", lambda a: a[1:]),
    ],
)
def test_a_damaged_state_is_refused(name, damage):
    state = taught(*waves(100), method="pls").state()
    with pytest.raises(ValueError, match="not saved receptive fields"):
        ReceptiveFields.from_state(state | {name: damage(state[name])})


def test_a_vector_of_the_wrong_length_is_refused():
    with pytest.raises(InputError, match=r"x must have shape \(2,\)"):
        ReceptiveFields(2, 1, width=1).predict([1, 2, 3])


def test_no_kind_of_input_compiles_anything_more():
    fields = ReceptiveFields(2, 2, width=1)
    fields.update(np.broadcast_to(np.float32(1), 2), [1, 2])
    fields.predict(np.eye(2)[:, 0])
    assert [
        len(loop.signatures) for loop in (steps.learn, steps.predict_one, steps.update_field)
    ] == [1, 1, 1]
