import numpy as np
import pytest
from numpy.testing import assert_array_equal

from localfit_ros.errors import InputError
from localfit_ros.learn import KernelRegressor, NeighbourClassifier, NeighbourRegressor
from localfit_ros.learn.diagnostics import baseline_predictions, diagnose, findings
from localfit_ros.learn.estimators.cross_validation import held_out_predictions

RANDOM = np.random.default_rng(0)
X, NOISE = RANDOM.uniform(-1, 1, (300, 2)), RANDOM.normal(scale=0.1, size=300)
WAVE = np.sin(3 * X[:, 0]) * np.cos(3 * X[:, 1]) + NOISE


def kinds(*arguments):
    return [finding.kind for finding in diagnose(*arguments).findings]


@pytest.mark.parametrize(
    ("model", "y", "expected"),
    [
        (KernelRegressor(), WAVE, []),
        (KernelRegressor(), NOISE, ["constant"]),
        (KernelRegressor(), X.sum(axis=1) + NOISE, ["line"]),
        (KernelRegressor(), np.sign(X[:, 0]) + NOISE, ["tree"]),
        (NeighbourClassifier(), np.hypot(*X.T) < 0.8, []),
        (NeighbourClassifier(), NOISE > -0.1, ["constant"]),
        (NeighbourClassifier(), X.sum(axis=1) + 5 * NOISE > 0, ["line"]),
    ],
)
def test_the_simplest_model_that_does_as_well_is_named(model, y, expected):
    assert kinds(model, X, y) == expected


def test_thirty_independent_inputs_are_too_many():
    assert "dimensions" in kinds(
        NeighbourRegressor(5), np.random.default_rng(1).random((300, 30)), WAVE
    )


def test_thirty_inputs_that_follow_two_are_not_too_many():
    assert "dimensions" not in kinds(NeighbourRegressor(5), np.tile(X, 15), WAVE)


@pytest.mark.parametrize(
    ("rows", "holds", "groups", "words"),
    [
        (20, 10, None, "20 rows"),
        (60, 30, np.arange(60) % 2, "only 2 groups"),
        (60, 1, None, "True is in only 1 of"),
        (60, 0, None, "every row has the outcome False"),
    ],
)
def test_too_little_data_is_said_with_the_reason(rows, holds, groups, words):
    held = np.arange(rows) < holds
    baselines = baseline_predictions(X[:rows], held, groups, classify=True)
    found = findings(X[:rows], held, baselines["line"], baselines, groups, classify=True)
    assert any(words in finding.text for finding in found)


def test_a_groups_own_targets_do_not_affect_its_held_out_predictions():
    groups = np.arange(300) // 60
    spoiled = np.where(groups == 0, 100 * NOISE, WAVE)
    before, after = (
        held_out_predictions(NeighbourRegressor(), X, y, groups) for y in (WAVE, spoiled)
    )
    assert_array_equal(before[groups == 0], after[groups == 0])


def test_a_class_that_only_one_group_has_gets_no_probability_there():
    labels = np.repeat(["a", "b", "c"], 100)
    shares = held_out_predictions(NeighbourClassifier(3), X, labels, groups=labels)
    assert shares.shape == (300, 3)
    assert not shares[np.arange(300), np.arange(300) // 100].any()


def test_one_row_cannot_be_held_out():
    with pytest.raises(InputError, match="2 rows"):
        baseline_predictions([[0]], [1], classify=True)
