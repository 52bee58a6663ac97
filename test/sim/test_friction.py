"""The short friction simulation, held to the targets of the full one."""

import re

import numpy as np
import pytest

pytest.importorskip("gz.sim8")

from localfit_ros.report import page
from localfit_ros.sim.friction.plant import Plant
from localfit_ros.sim.friction.trials import (
    BASELINE,
    FEEDFORWARD,
    FORMULA_ALONE,
    KILL_TIME,
    STREAM,
    UNCORRECTED,
    run_trials,
)
from support.pages import Page

STRIBECK, PLAIN = "With Stribeck and load friction", "With Gazebo's own friction"


@pytest.fixture(scope="module")
def findings():
    return dict(run_trials(seed=0, short=True, window=False))


def errors(finding):
    return {case: figures["RMS error (mrad)"] for case, figures in finding.figures.items()}


@pytest.mark.parametrize("route", [STREAM, FEEDFORWARD])
@pytest.mark.parametrize(
    ("baseline", "times"), [(UNCORRECTED, 15), (BASELINE, 3), (FORMULA_ALONE, 2)]
)
def test_with_stribeck_and_load_it_tracks_far_better(findings, route, baseline, times):
    error = errors(findings[STRIBECK])
    assert error[baseline] >= times * error[route]


def test_on_gazebos_own_friction_it_is_close_to_the_true_model(findings):
    error = errors(findings[PLAIN])
    assert error[STREAM] <= 1.2 * error[BASELINE]


def test_an_arm_at_rest_neither_chatters_nor_creeps(findings):
    for hold in findings["Holding still"].figures.values():
        assert hold["RMS correction (N m)"] < 0.02
        assert hold["creep from the goal (mrad)"] < 0.05


def test_a_killed_node_leaves_the_arm_as_it_is_uncorrected(findings):
    run, error = (
        findings["Losing the node"].runs["node killed"],
        errors(findings["Losing the node"]),
    )
    assert run.correction[run.log.time < KILL_TIME].any()
    assert not run.correction[run.log.time > KILL_TIME + 0.11].any()
    assert error["node killed"] == pytest.approx(error[UNCORRECTED], rel=0.05)


def test_pushed_under_gravity_compensation_the_arm_comes_to_rest(findings):
    pushes = findings["A push"].figures
    assert len(pushes) == 4
    for push in pushes.values():
        assert push["correction (N m)"] > 1
        assert 0.02 < push["travel (rad)"] < 2.1  # It moved, and no joint limit stopped it.
        assert push["drift in the last 0.5 s (mrad)"] < 0.1


def test_the_gate_flags_a_new_pose_promptly_and_not_before(findings):
    (flag,) = findings["Leaving the training data"].figures.values()
    assert 0 <= flag["delay (ms)"] <= 50


def test_a_payload_is_estimated_and_corrected_in_poses_not_visited_with_it(findings):
    headline, error = findings["A payload"].headline, errors(findings["A payload"])
    mass, distance = map(float, re.findall(r"\d\.\d\d", headline))
    assert mass == pytest.approx(1, abs=0.1)
    assert distance > 0.3
    assert error["payload, learning"] < 2 < 5 < error["payload, not learning"]


def test_with_wrong_masses_it_tracks_nearly_as_well_and_stays_where_it_is_put(findings):
    wrong = errors(findings["With masses that are 20% wrong"])
    assert wrong[STREAM] <= 1.5 * errors(findings[PLAIN])[STREAM]
    drift = findings["Letting go with those wrong masses"].figures
    assert drift[STREAM]["drift (mrad)"] < 1 < 100 < drift[UNCORRECTED]["drift (mrad)"]


def test_the_report_plots_tracking_error_over_time(findings, tmp_path):
    sections = [finding.section(title) for title, finding in findings.items()]
    page.write(file := tmp_path / "report.html", "Friction", sections)
    assert {"time (s)", "tracking error (mrad)", BASELINE} <= set(Page(file).figures[0])
    print(*Page(file).lines, sep="\n")  # For `pytest -rP`.


def test_an_error_in_a_controller_reaches_the_caller():
    with Plant(stribeck=False) as plant, pytest.raises(ValueError, match="shorter"):
        plant.run(2, lambda *_: np.zeros(1))
