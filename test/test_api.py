"""The names that `localfit_ros` exports, called as a user's program calls them."""

import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import localfit_ros as lf
from localfit_ros.friction.offline import OfflineRun
from localfit_ros.logs import read_log
from support.arms import HOME, JOINTS, make_log, stribeck
from support.drive import Drive

SPEED = np.array([-0.5, 0.3])  # Within the speeds of every log here.


def test_importing_the_package_imports_no_dependency():
    script = "import sys, localfit_ros; sys.exit(bool({'numpy', 'rclpy'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_every_exported_name_exists_and_is_documented():
    assert all(getattr(lf, name).__doc__ for name in lf.__all__)
    assert set(lf.__all__) <= set(dir(lf))
    with pytest.raises(AttributeError, match="fit_everything"):
        _ = lf.fit_everything


def test_a_model_is_fitted_saved_and_loaded_by_text_paths(arm_files, tmp_path):
    model = lf.fit_friction(str(arm_files.log), urdf=str(arm_files.urdf))
    model.save(str(tmp_path / "friction.npz"))
    torque = lf.load(str(tmp_path / "friction.npz")).predict(HOME, SPEED)
    assert torque == pytest.approx(stribeck(SPEED), abs=0.15)
    assert np.array_equal(torque, model.predict(HOME, SPEED))


def test_logs_may_be_arrays_and_one_torque_constant_serves_all_joints(arm_files):
    log = make_log(7, 20)
    amperes = lf.JointLog.of("run", JOINTS, log.time, log.position, effort=log.effort / 4)
    model = lf.fit_friction([amperes], urdf=arm_files.urdf, torque_constants=4)
    assert model.predict(HOME, SPEED) == pytest.approx(stribeck(SPEED), abs=0.15)
    assert lf.fit_gate(amperes, joints="elbow").inputs == ["elbow"]


def test_arrays_are_renamed_and_cleaned_as_a_file_is(arm_files):
    log = make_log(7, 20)
    position = log.position.copy()
    position[500] = 40
    own = lf.JointLog.of("run", "ur_Shoulder, ur_Elbow", log.time, position, effort=log.effort)
    model = lf.fit_friction(own, urdf=arm_files.urdf)
    assert model.joints == tuple(JOINTS)
    assert model.predict(HOME, SPEED) == pytest.approx(stribeck(SPEED), abs=0.15)
    assert any("Skipped 1 of" in note for note in model.notes)
    gate = lf.fit_gate([arm_files.log, replace(own, joints=("Shoulder", "Elbow"))])
    assert gate.inputs == list(JOINTS)
    assert repr(model) == "<FrictionModel of shoulder, elbow>"


@pytest.mark.parametrize("fit", [lf.fit_friction, lf.fit_gate])
def test_bare_arrays_and_a_layout_for_arrays_are_refused(fit):
    log = make_log(7, 5)
    for bare in (log.position, [log.position], pd.DataFrame(log.position, columns=list(JOINTS))):
        with pytest.raises(lf.InputError, match=r"JointLog\.of"):
            fit(bare)
    with pytest.raises(lf.InputError, match="must already be in seconds and radians"):
        fit(log, layout=lf.Layout(degrees=True))


def test_pandas_labels_say_which_joint_a_value_belongs_to(arm_files):
    log, backwards = make_log(7, 20), list(JOINTS[::-1])
    amperes = pd.DataFrame(log.effort / [10, 5], columns=list(JOINTS))[backwards]
    own = lf.JointLog.of("run", JOINTS, log.time, log.position, effort=amperes)
    constants = pd.Series([5, 10], backwards)
    model = lf.fit_friction(own, urdf=arm_files.urdf, torque_constants=constants)
    speed = pd.Series(SPEED[::-1], backwards)
    assert model.predict(HOME, speed) == pytest.approx(stribeck(SPEED), abs=0.15)
    gate, pose = lf.fit_gate(own), pd.DataFrame([[9.0, HOME[0]]], columns=backwards)
    assert gate.check(pose).blame.tolist() == ["elbow"]


@pytest.mark.parametrize("labels", [["shoulder/position", "elbow/position"], ["Shoulder", "elbo"]])
def test_other_labels_are_read_in_order_and_refused_in_another_joints_place(labels):
    position = pd.DataFrame([[1.0, 2.0]], columns=labels)
    assert lf.JointLog.of("run", JOINTS, [0], position).position.tolist() == [[1.0, 2.0]]
    with pytest.raises(lf.InputError, match="in the place of"):
        lf.JointLog.of("run", JOINTS, [0], position[labels[::-1]])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda time: time[:, None], "must be"),
        (lambda time: 1e3 * (time + 1.7e9), "milliseconds"),
        (lambda time: np.float32(time + 1.7e9), "same in every row"),
    ],
)
def test_a_log_in_memory_whose_time_is_unusable_is_refused_with_the_cause(spoil, cause):
    log = make_log(7, 20)
    with pytest.raises(lf.LocalfitError, match=cause):
        lf.fit_gate(lf.JointLog.of("run", JOINTS, spoil(log.time), log.position))


def test_a_log_keeps_its_values_when_the_callers_array_is_used_again():
    position = np.zeros((3, 2))
    log = lf.JointLog.of("run", JOINTS, np.arange(3), position)
    position += 1
    assert not log.position.any()


@pytest.mark.parametrize("start", [pd.Timedelta(0), pd.Timestamp("2027-01-01")])
def test_dates_and_durations_are_not_taken_for_seconds(start):
    time = start + pd.to_timedelta(np.arange(3), unit="s")
    with pytest.raises(lf.InputError, match="to seconds"):
        lf.JointLog.of("run", JOINTS, time, np.zeros((3, 2)))


@pytest.mark.parametrize("limit", [0, -1, np.inf, np.nan])
def test_a_gate_refuses_a_limit_that_is_not_a_distance(limit):
    gate = lf.fit_gate(make_log(7, 5))
    with pytest.raises(lf.InputError, match="finite and above 0"):
        gate.limit = limit
    assert 0 < gate.limit < 1


def test_predict_gives_what_the_node_publishes_in_steady_motion(friction_model):
    published = Drive(friction_model, correct_gravity=True).run(velocity=SPEED)[-1]
    assert friction_model.predict(HOME, SPEED) == pytest.approx(published)


def test_rows_are_independent_and_each_call_returns_a_new_array(friction_model):
    log = make_log(9, 5)
    acceleration = OfflineRun(friction_model, log).signals[:, 1]
    many = friction_model.predict(log.position, log.velocity, acceleration)
    rows = zip(log.position, log.velocity, acceleration, strict=True)
    assert np.array_equal([friction_model.predict(*row) for row in rows], many)
    assert friction_model.predict(log.position[:0], log.velocity[:0]).shape == (0, 2)


def test_a_model_that_has_predicted_can_be_sent_to_another_process(friction_model):
    torque = friction_model.predict(HOME, SPEED)
    assert np.array_equal(pickle.loads(pickle.dumps(friction_model)).predict(HOME, SPEED), torque)


@pytest.mark.parametrize(
    ("position", "velocity", "cause"),
    [
        (
            (0, 0, 0),
            (0, 0, 0),
            r"position has shape \(3,\). It needs shape \(2,\) or \(n, 2\).*'elbow'",
        ),
        (np.zeros((2, 5)), np.zeros((2, 5)), r"has shape \(2, 5\)"),
        (np.zeros((4, 2)), SPEED, r"velocity has shape \(2,\). It needs shape \(4, 2\)"),
        (HOME, None, "velocity is missing"),
        (HOME, ("fast", 1), "velocity is not an array of numbers"),
        ([HOME, HOME], [SPEED, (0, np.nan)], "velocity is nan for 'elbow' in row 1"),
    ],
)
def test_unusable_arrays_are_refused_with_the_cause(friction_model, position, velocity, cause):
    with pytest.raises(lf.InputError, match=cause):
        friction_model.predict(position, velocity)


def test_a_gate_checks_one_pose_or_many(arm_files, tmp_path):
    lf.fit_gate([arm_files.log]).save(str(tmp_path / "gate.npz"))
    gate, far = lf.load(tmp_path / "gate.npz"), (HOME[0], 3.0)
    assert gate.check(HOME).familiar is True
    assert gate.check(far)[1:] == (False, 0, "elbow")
    many = gate.check([HOME, far, (np.nan, 0)])
    assert many.familiar.tolist() == [True, False, False]
    assert many.blame[1:].tolist() == ["elbow", "shoulder"]
    assert [bool(one) for one in (gate.check(HOME), gate.check(far), many)] == [True, False, False]
    assert not gate.check(np.empty((0, 2)))


def test_joints_and_a_layout_can_be_written_as_on_the_command_line(arm_files):
    layout = "time=time,position={}/position"
    gate = lf.fit_gate(arm_files.log, joints="shoulder, elbow", layout=layout)
    assert list(gate.inputs) == list(JOINTS)
    log = read_log(arm_files.log, joints="elbow", layout=layout)
    assert log.joints == log.select("elbow").joints == ("elbow",)


def test_a_gate_on_speeds_needs_the_velocity(arm_files):
    gate = lf.fit_gate(arm_files.log, speeds=True)
    assert gate.check(HOME, (0, 0)).familiar
    assert gate.check(HOME, (0, 9)).blame == "elbow/velocity"
    with pytest.raises(lf.InputError, match="velocity is missing"):
        gate.check(HOME)


def test_missing_files_and_no_logs_are_refused(tmp_path):
    with pytest.raises(lf.FileError, match="No such file"):
        lf.load(tmp_path / "absent.npz")
    with pytest.raises(lf.InputError, match="at least one log"):
        lf.fit_friction([])
