from dataclasses import replace

import numpy as np
import pytest

from localfit_ros.friction.fitting.fit import fit_friction
from localfit_ros.friction.model import TorqueSource
from localfit_ros.friction.offline import Score
from localfit_ros.report.friction import model_section, refit
from localfit_ros.report.friction_charts import by_speed, sparse_ranges
from localfit_ros.report.verdicts import METHODS, friction_log_verdict, friction_verdict
from support.arms import coulomb_viscous, make_log
from support.pages import figure_text, report


def test_the_page_opens_with_a_log_and_has_the_verdict(tmp_path, arm_files, friction_model):
    shown = report(tmp_path, arm_files.friction, arm_files.log)
    headline = shown.lines[shown.lines.index("Friction model") + 1]
    assert headline == friction_verdict(friction_model).headline
    assert "On log.csv the model removes 9" in shown.text
    titles = "log.csv", "Friction model", "The identified arm"
    assert sorted(titles, key=shown.lines.index) == list(titles)
    assert len(shown.figures) == 7
    over_time, fit, errors, bandwidths = map(set, shown.figures[:4])
    assert {"measured", "predicted", "at rest", "time (s)", "elbow: whole torque"} <= over_time
    assert {"shoulder", "elbow", "speed (rad/s)", "residual torque (N m)"} <= fit
    assert set(METHODS) <= errors
    assert {"half bandwidth", "chosen bandwidth", "double bandwidth"} <= bandwidths


def test_a_refit_is_the_model_and_a_wider_one_is_blunter(friction_model):
    signals = friction_model.sample_signals
    own = friction_model.curves.predict(signals)[0]
    chosen, wide = (abs(refit(friction_model, by).predict(signals)[0] - own) for by in (1, 4))
    assert chosen.mean() < 0.02 < wide.mean()


def test_joints_with_no_local_fit_or_no_effort_are_shown_as_such():
    log = make_log(friction=coulomb_viscous)
    log = replace(log, effort=log.effort * (1, np.nan))
    fit, errors = model_section(fit_friction([log], TorqueSource())).charts
    assert {"elbow (not corrected)", "no motion with effort"} <= set(figure_text(fit.svg))
    assert "elbow" not in figure_text(errors.svg)


def test_a_model_that_does_harm_is_said_to(friction_model):
    errors = zip(METHODS, (2.0, 1.5, 1.5, 3.0), strict=True)
    scores = {rival: Score({"elbow": error}) for rival, error in errors}
    headline = friction_log_verdict(friction_model, "payload", scores).headline
    assert "adds 50% to" in headline
    assert "100% more than Coulomb" in headline


def test_the_line_keeps_the_step_at_rest():
    speed = np.linspace(-1, 1, 20_000)
    line = by_speed(speed, np.sign(speed))
    assert np.nanmax(abs(np.diff(line))) == 0
    assert (line[0], line[-1]) == (-1, 1)


def test_gaps_and_speeds_beyond_training_are_marked_as_sparse():
    learned = np.concatenate([np.linspace(-1, 0.2, 1200), np.linspace(0.6, 1, 400)])
    ranges = np.array(list(sparse_ranges(learned, np.array([1.4]))))
    assert ranges == pytest.approx(np.array([(0.2, 0.6), (1.0, 1.4)]), abs=0.051)
