"""The short friction simulation, held to the targets of the full one."""

import numpy as np
import pytest

pytest.importorskip("gz.sim8")

from localfit_ros.report import page
from localfit_ros.sim.friction.experiment import run_trials
from localfit_ros.sim.friction.plant import gazebo_arm
from localfit_ros.sim.friction.report import RECOVERED, sections
from localfit_ros.sim.friction.trials import (
    BASELINE,
    FEEDFORWARD,
    FORMULA_ALONE,
    KILL_TIME,
    STREAM,
    UNCORRECTED,
)
from support.pages import Page


@pytest.fixture(scope="module")
def results():
    return run_trials(seed=0, short=True, window=False, tell=print)


@pytest.mark.parametrize("route", [STREAM, FEEDFORWARD])
@pytest.mark.parametrize(("rival", "times"), [(UNCORRECTED, 15), (BASELINE, 3), (FORMULA_ALONE, 2)])
def test_with_stribeck_and_load_it_tracks_far_better(results, route, rival, times):
    assert results.stribeck[rival].rms() >= times * results.stribeck[route].rms()


def test_on_gazebos_own_friction_it_is_close_to_the_true_model(results):
    assert results.plain[STREAM].rms() <= 1.2 * results.plain[BASELINE].rms()


def test_an_arm_at_rest_neither_chatters_nor_creeps(results):
    for hold in results.holds.values():
        assert hold.chatter < 0.02
        assert hold.creep < 0.05


def test_a_killed_node_leaves_the_arm_as_it_is_uncorrected(results):
    run, uncorrected = results.killed, results.stribeck[UNCORRECTED]
    assert run.correction[run.log.time < KILL_TIME].any()
    assert not run.correction[run.log.time > KILL_TIME + 0.11].any()
    assert run.rms(RECOVERED) == pytest.approx(uncorrected.rms(RECOVERED), rel=0.05)


def test_pushed_under_gravity_compensation_the_arm_comes_to_rest(results):
    assert len(results.pushes) == 4
    for push in results.pushes:
        assert push.correction > 1
        assert 0.02 < push.travel < 2.1  # It moved, and no joint limit stopped it.
        assert push.drift < 0.1


def test_the_gate_flags_new_ground_promptly_and_not_before(results):
    assert 0 <= results.flag_delay <= 0.05


def test_a_payload_is_weighed_and_corrected_in_poses_not_visited_with_it(results):
    payload = results.payload
    assert payload.mass == pytest.approx(1, abs=0.1)
    assert payload.distance > 0.3
    assert payload.learning.rms() < 2 < 5 < payload.frozen.rms()


def test_with_wrong_masses_it_tracks_nearly_as_well_and_stays_where_it_is_put(results):
    wrong = results.wrong_masses
    assert wrong.corrected.rms() <= 1.5 * results.plain[STREAM].rms()
    assert wrong.drift < 1 < 100 < wrong.uncorrected_drift


def test_the_report_plots_tracking_error_over_time(results, tmp_path):
    page.write(file := tmp_path / "report.html", "Friction", sections(results))
    assert {"time (s)", "tracking error (mrad)", BASELINE} <= set(Page(file).figures[0])


def test_an_error_in_a_controller_reaches_the_caller():
    with gazebo_arm(stribeck=False) as plant, pytest.raises(ValueError, match="shorter"):
        plant.run(2, lambda *_: np.zeros(1))
