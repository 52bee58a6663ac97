import json
from dataclasses import replace

import numpy as np
import pytest
import yaml

from localfit_ros.gate.format import load_gate
from localfit_ros.logs import read_log, write_bag
from support.arms import JOINTS, LOADED, log_along, make_log, save_csv, stribeck
from support.commands import localfit, refusal
from support.data import shared


def test_a_bag_is_fitted_predicted_and_scored(tmp_path, arm_files):
    write_bag(tmp_path / "bag", make_log())
    model = tmp_path / "model.npz"
    fitted = localfit("fit", "friction", tmp_path / "bag", "--urdf", arm_files.urdf, "-o", model)
    assert "less than Coulomb plus viscous" in fitted.out

    velocity = read_log(arm_files.log).velocity[:, 1]
    predicted = np.array(localfit("predict", model, arm_files.log).column("elbow/correction"))
    moving = abs(velocity) > 0.05
    assert predicted[moving] == pytest.approx(stribeck(velocity[moving]), abs=0.3)

    (scores,) = json.loads(localfit("evaluate", model, arm_files.log, "--json").out)["results"]
    assert scores["model"]["mean_nmse"] < scores["formula"]["mean_nmse"] < 0.05
    assert "mean nMSE" in localfit("evaluate", model, arm_files.log).out


def test_a_garbage_row_keeps_its_place_in_predictions(tmp_path, arm_files):
    lines = arm_files.log.read_text().splitlines()
    lines[501] = "oops,1,2"
    (tmp_path / "log.csv").write_text("\n".join(lines))
    friction = localfit("predict", arm_files.friction, tmp_path / "log.csv").column(
        "elbow/correction"
    )
    gate = localfit("predict", arm_files.gate, tmp_path / "log.csv")
    assert len(friction) == len(gate.column("familiar")) == len(lines) - 1
    assert (friction[500], gate.column("familiar")[500]) == (0, 0)
    assert gate.out.startswith("distance,familiar")


def test_a_model_of_current_states_its_unit(tmp_path):
    log = save_csv(tmp_path / "log.csv", make_log())
    assert (
        ", in A," in localfit("fit", "friction", log, "--unit", "A", "-o", tmp_path / "m.npz").out
    )


def test_a_gate_is_fitted_on_chosen_joints_and_scored(tmp_path, arm_files):
    gate = tmp_path / "gate.npz"
    assert "rad" in localfit("fit", "gate", arm_files.log, "--joints", "elbow", "-o", gate).out
    assert load_gate(gate).space.names == ["elbow"]
    (scores,) = json.loads(localfit("evaluate", gate, arm_files.log, "--json").out)["results"]
    assert scores["familiar"] == 1


def test_a_gate_on_columns_passes_its_own_rows_and_few_random_ones(tmp_path):
    train, gate = shared("textbook/pose_train.csv"), tmp_path / "gate.npz"
    localfit("fit", "gate", train, "--columns", "q1_rad,q2_rad", "-o", gate)
    assert np.mean(localfit("predict", gate, train).column("familiar")) == 1
    assert (
        0.05
        < np.mean(localfit("predict", gate, shared("textbook/pose_test.csv")).column("familiar"))
        < 0.2
    )


def test_mistakes_get_one_sentence_and_change_no_file(tmp_path, arm_files):
    log, new, before = arm_files.log, tmp_path / "new.npz", arm_files.log.read_bytes()
    fit = "fit", "friction", log
    assert "No such file" in refusal("predict", tmp_path / "absent.npz", log)
    assert "not a model" in refusal("predict", log, log)
    assert "left as it is" in refusal(*fit, "-o", log)
    assert "Cannot write" in refusal("fit", "gate", log, "-o", tmp_path / "no" / "gate.npz")
    assert "no joint knee" in refusal(*fit, "--joints", "knee", "-o", new)
    assert "not a valid URDF" in refusal(*fit, "--urdf", log, "-o", new)
    assert "--torque-constants" in refusal(*fit, "--torque-constants", "1,2,3", "-o", new)
    assert "--torque-constants" in refusal(*fit, "--torque-constants", "one", "-o", new)
    assert (log.read_bytes(), new.exists()) == (before, False)


def test_excite_writes_a_goal_and_says_what_it_does_not_know(tmp_path, arm_files):
    goal = tmp_path / "goal.yaml"
    result = localfit("excite", arm_files.urdf, "-o", goal, "--start", "0.5,-1", "--duration", 20)
    trajectory = yaml.safe_load(goal.read_text())["trajectory"]
    assert trajectory["joint_names"] == list(JOINTS)
    assert (
        trajectory["points"][0]["positions"] == trajectory["points"][-1]["positions"] == [0.5, -1]
    )
    assert "not checked for collisions" in result.err
    assert "ros2 bag record" in result.out
    assert "send_goal" in result.out


def test_without_a_start_the_first_move_is_slow_from_anywhere(tmp_path, arm_files):
    localfit("excite", arm_files.urdf, "-o", tmp_path / "goal.yaml", "--duration", 10)
    first = yaml.safe_load((tmp_path / "goal.yaml").read_text())["trajectory"]["points"][0]
    assert 1.875 * 3 / first["time_from_start"]["sec"] <= 0.3


def test_evaluate_passes_or_fails_each_joint_and_check_makes_that_the_status(tmp_path, arm_files):
    good = make_log(8, 10)
    logs = {
        "no better than no correction": replace(good, effort=good.model_effort + 0.1 * good.effort),
        "times its expected error": make_log(8, 10, urdf=LOADED),
        "not tested": replace(good, effort=good.effort * (1, np.nan)),
    }
    assert localfit("evaluate", arm_files.friction, arm_files.log, "--check").out.count("pass") == 2
    for reason, log in logs.items():
        words = "evaluate", arm_files.friction, save_csv(tmp_path / "log.csv", log)
        (result,) = json.loads(localfit(*words, "--json").out)["results"]
        assert not result["checks"]["elbow"]["passed"]
        assert reason in result["checks"]["elbow"]["reason"]
        assert "'elbow'" in refusal(*words, "--check")
    localfit(*words, arm_files.log, "--check")  # The second log tests the elbow.
    assert "for friction models" in refusal("evaluate", arm_files.gate, arm_files.log, "--check")


def test_a_joint_that_sticks_while_its_reference_moves_scores_as_from_its_joint_states(
    tmp_path, arm_files
):
    wanted = make_log(8, 10)
    position = wanted.position.copy()
    position[:, 1] = np.maximum(position[:, 1], np.median(position[:, 1]))
    log = replace(log_along(wanted.time, position), reference_velocity=wanted.velocity)
    sent = "position", "velocity", "effort"
    paths = [
        save_csv(tmp_path / "states.csv", log, sent),
        save_csv(tmp_path / "controller.csv", log, (*sent, "reference_velocity")),
    ]
    results = json.loads(localfit("evaluate", arm_files.friction, *paths, "--json").out)["results"]
    assert results[0]["model"] == results[1]["model"]
    predicted = [
        localfit("predict", arm_files.friction, p).column("elbow/correction") for p in paths
    ]
    assert np.count_nonzero(predicted[1]) > 1.5 * np.count_nonzero(predicted[0])


def test_a_log_in_milliseconds_is_not_predicted_on(tmp_path, arm_files):
    log = save_csv(tmp_path / "log.csv", replace(log := make_log(8, 5), time=log.time * 1000))
    assert "milliseconds" in refusal("predict", arm_files.friction, log)
