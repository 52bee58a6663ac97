from dataclasses import replace

import numpy as np
import pytest

from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.query.drift import time_text
from localfit_ros.grasp.query.feature_index import FeatureIndex
from localfit_ros.grasp.schema import Schema
from localfit_ros.grasp.store import GraspStore
from localfit_ros.report.grasps import choose_axes, probability_grid, reliability
from support.commands import localfit
from support.grasps import FLAT, LONG, SHORT, history, picks
from support.pages import report


def stored(folder, outcomes):
    with GraspStore(folder / "grasps.db", outcomes.schema) as store:
        store.add(outcomes)
    return folder / "grasps.db"


def test_the_page_repeats_what_fit_printed(tmp_path):
    store = stored(tmp_path, picks(10, 8))
    printed = localfit("fit", "grasps", "--store", store).out.splitlines()
    shown = report(tmp_path, store)
    assert {printed[0], *(line[2:] for line in printed if line[0] == "-")} <= set(shown.lines)
    success, hold_map, held_out = map(set, shown.figures)
    assert "held (%)" in success
    assert {"x (m)", "hold probability"} <= hold_map
    assert {"Reliability", "base rate", "logistic regression"} <= held_out


def test_a_table_is_scored_and_the_store_is_left_as_it_was(tmp_path):
    store = stored(tmp_path, picks(10, 8, informative=False))
    localfit("grasps", "export", "--store", store, "-o", tmp_path / "picks.csv")
    before = store.read_bytes()
    shown = report(tmp_path, store, tmp_path / "picks.csv")
    assert 'On new objects grasp memory is no better than "always' in shown.text
    assert "Of the 80 grasps in picks.csv, 80 are familiar" in shown.text
    assert store.read_bytes() == before


@pytest.mark.parametrize(("count", "figures"), [(0, 0), (1, 0), (2, 0), (20, 2)])
def test_a_tiny_store_says_that_it_cannot_be_judged(tmp_path, count, figures):
    shown = report(tmp_path, stored(tmp_path, picks().rows(slice(count))))
    assert f"The store holds {count} grasps" in shown.text
    assert len(shown.figures) == figures


def test_the_axes_are_the_two_features_that_matter_and_not_a_copy():
    values = np.random.default_rng(0).uniform(-1, 1, (1000, 21))
    values[:, 8], values[:, 20] = values[:, 7], 0
    values[0, 0] = np.nan  # A feature that was added later.
    schema = Schema([], [f"touch {number}" for number in range(20)], has_pose=False)
    held = 2 * values[:, 7] + values[:, 13] > 0
    assert choose_axes(FeatureIndex(Outcomes.of(schema, values, held))) == [7, 13]


def test_the_map_shows_where_grasps_hold():
    outcomes = picks()
    (offsets, _), probability = probability_grid(FeatureIndex(outcomes), [3, 0])
    assert np.nanmean(probability[:, abs(offsets) < 0.015]) > 0.8
    assert np.nanmean(probability[:, abs(offsets) > 0.045]) < 0.2


def test_honest_probabilities_lie_on_the_diagonal():
    given, chance = np.random.default_rng(0).random((2, 20_000))
    promised, held = reliability(given, chance < given)
    assert len(held) == 10
    assert held == pytest.approx(promised, abs=0.03)
    assert np.ravel(reliability(np.full(4, 0.5), np.arange(4) > 0)).tolist() == [0.5, 0.75]


@pytest.mark.parametrize("seed", range(10))
def test_no_axis_is_only_noise(seed):
    random, outcomes = np.random.default_rng(seed), picks(seed=seed)
    assert choose_axes(FeatureIndex(outcomes)) == [3]
    stretches = [(LONG, 0, random.random(500) < 0.9), (SHORT, 0, random.random(500) < 0.5)]
    assert choose_axes(FeatureIndex(history(stretches, seed=seed))) == []


def test_an_operator_sees_the_worst_objects_first_and_since_when(tmp_path):
    steady = np.arange(300) % 50 > 0
    picked = [
        (SHORT, 0, steady),
        (LONG, 0.02, steady),
        (FLAT, 0, [0, 1, 1] * 20),
        (LONG, 0.02, [0] * 9),
    ]
    outcomes = history(picked, labels={SHORT: "<b>cup", LONG: "rod"}, noise=0)
    shown = report(tmp_path, stored(tmp_path, outcomes))
    began = time_text(outcomes.time[-9])
    assert f"Object 'rod' has held in 0% of 9 attempts since {began}" in shown.text
    rows = [
        shown.lines.index(name) for name in ("rod", "length 0.3, width 0.1, height 0.02", "<b>cup")
    ]
    assert rows == sorted(rows)
    _, overall, grasp, chance, recent, since = shown.lines[rows[0] : rows[0] + 6]
    assert (overall, recent, since) == ("294 of 309", "11 of 20", began)
    assert grasp.startswith("at 20, 0, 0; opening 50; id ")
    assert float(chance) < 0.2
    assert "drift began" in shown.figures[0]
    assert shown.text.index("attempts held") < shown.text.index("Brier")


def test_picks_with_no_times_get_no_trend(tmp_path):
    shown = report(tmp_path, stored(tmp_path, replace(picks(), time=np.zeros(300))))
    assert "too few distinct times" in shown.text
    assert "last 20" not in shown.text
