import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from localfit_ros.learn import DistanceGate
from support.data import shared


@pytest.mark.parametrize("name", ["cardio", "glass", "pima", "vertebral", "vowels"])
def test_auroc_on_odds_equals_pyods_published_figure(name):
    """Data from ODDS (Rayana); figures from yzhao062/pyod."""
    published = pd.read_csv(shared("odds/published_roc_pyod2019.csv"), index_col="Data")
    table = pd.read_csv(shared(f"odds/{name}.csv"))
    outlier = table.pop("outlier")
    scores = []
    for seed in range(10):
        known, fresh, _, truth = train_test_split(table, outlier, test_size=0.4, random_state=seed)
        scores.append(roc_auc_score(truth, -DistanceGate(5).fit(known).score_samples(fresh)))
    assert np.mean(scores) == pytest.approx(published.KNN[name], abs=5e-4)


@pytest.mark.parametrize("k", [1, 5])
@pytest.mark.parametrize("inputs", [2, 7])
def test_one_in_a_hundred_fresh_familiar_queries_is_flagged(inputs, k):
    known, fresh = np.random.default_rng(0).normal(size=(2, 5000, inputs))
    flagged = np.mean(DistanceGate(k).fit(known).predict(fresh) == -1)
    sampling_error = np.sqrt(2 * 0.01 * 0.99 / 5000)  # Of the limit and of the count.
    assert flagged == pytest.approx(0.01, abs=3 * sampling_error)


def test_unscaled_distance_is_in_the_inputs_unit():
    assert DistanceGate(standardise=False).fit([[0, 0]]).explain([[3, 4]]).distance[0] == 5


def test_width_in_millimetres_is_unfamiliar_and_named():
    known = np.random.default_rng(0).uniform([0.1, 0.02], [900, 0.08], (100, 2))
    gate = DistanceGate().fit(pd.DataFrame(known, columns=["mass", "width"]))
    verdict = gate.explain(pd.DataFrame({"mass": [400], "width": [50]}))
    assert (verdict.familiar[0], verdict.blame[0]) == (False, "width")


def test_a_constant_input_that_then_differs_is_unfamiliar_and_named():
    known = np.column_stack([np.linspace(0, 1, 50), np.full(50, 0.1)])
    verdict = DistanceGate().fit(known).explain([[0.5, np.float32(0.1)], [0.5, 0.101]])
    assert verdict.familiar.tolist() == [True, False]
    assert verdict.blame[1] == "x1"


def test_repeated_rows_leave_the_limit_as_it_was():
    known = np.random.default_rng(0).normal(size=(200, 2))
    gate = DistanceGate(standardise=False)
    assert gate.fit(known).limit_ == gate.fit(np.repeat(known, 10, axis=0)).limit_


def test_groups_let_a_new_run_pass_where_near_copies_would_not():
    random = np.random.default_rng(0)
    runs = np.repeat(np.arange(100), 10)
    known = random.normal(size=(100, 2))[runs] + random.normal(scale=1e-3, size=(1000, 2))
    fresh = random.normal(size=(200, 2))
    assert DistanceGate().fit(known).explain(fresh).familiar.mean() < 0.1
    assert DistanceGate().fit(known, groups=runs).explain(fresh).familiar.mean() > 0.9
