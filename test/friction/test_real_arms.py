"""Scores on real arms. docs/benchmarks.md credits the recordings."""

import re
from dataclasses import replace

import numpy as np
import pytest
import yaml

from localfit_ros.errors import InputError
from localfit_ros.friction.fitting.fit import fit_friction
from localfit_ros.friction.format import save_model
from localfit_ros.friction.model import WORTHWHILE, TorqueSource
from localfit_ros.friction.offline import OfflineRun
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.logs import read_log
from localfit_ros.report.arm import arm_verdict
from localfit_ros.report.verdicts import friction_verdict
from localfit_ros.urdf import read_urdf
from support.commands import localfit
from support.data import shared
from support.drive import creeping
from support.real_arms import ARMS
from support.scoring import from_position, nmse


@pytest.fixture
def score(tmp_path):
    def from_the_command(model, name):
        save_model(tmp_path / "model.npz", model)
        printed = localfit("predict", tmp_path / "model.npz", shared(f"ur10e/{name}.csv"))
        correction = np.array([printed.column(f"{joint}/correction") for joint in model.joints]).T
        return nmse(model, read_log(shared(f"ur10e/{name}.csv")), correction)

    return from_the_command


def test_the_ur10e_with_its_controllers_model_torque(ur10e_from_column, score):
    assert score(ur10e_from_column, "test_new") <= 0.0116
    assert score(ur10e_from_column, "test_ptp") <= 0.0145


def test_the_ur10e_from_bags_and_a_urdf(ur10e_from_urdf, score):
    assert score(ur10e_from_urdf, "test_new") <= 0.0112
    assert score(ur10e_from_urdf, "test_ptp") <= 0.0132
    assert not len(ur10e_from_urdf.couplings)
    assert len(ur10e_from_urdf.corrected_coefficients()) == 6


@pytest.mark.parametrize(("urdf", "most"), [("kinova/gen3.urdf", 2.15), ("panda/panda.urdf", 0.26)])
def test_the_kinova_and_the_panda(urdf, most):
    folder = shared(urdf).parent
    logs = [read_log(path) for path in sorted(folder.glob("train*"))]
    model = fit_friction(logs, TorqueSource(read_urdf(shared(urdf))))
    run = OfflineRun(model, read_log(folder / "test.csv"))
    assert from_position(model.rigid_body(), run.log).rms(run.predict()[0]) <= most
    assert not len(model.couplings)
    assert len(model.corrected_coefficients()) >= 4
    assert not (abs(run.adapt(learn=False).payload_mass) > 0.3).any()


def test_the_ur10es_payload_is_estimated_and_no_other_run_has_one(ur10e_from_urdf):
    log = read_log(shared("ur10e/test_payload.csv"))
    found = OfflineRun(ur10e_from_urdf, log).adapt(learn=True)
    assert found.payload_mass[log.time > log.time[0] + 10] == pytest.approx(2.8, abs=0.15)
    assert np.nanmax(abs(found.payload_mass - 2.8)) < 0.09
    assert nmse(ur10e_from_urdf, log, found.correction, slice(len(log) // 2, None)) <= 0.018
    for name in "test_new", "test_ptp", "train_a":
        run = OfflineRun(ur10e_from_urdf, read_log(shared(f"ur10e/{name}.csv")))
        assert np.nanmax(abs(run.adapt(learn=False).payload_mass)) < 0.3


def test_the_tiago_is_no_worse_than_coulomb_plus_viscous():
    log = read_log(shared("tiago/tiago.csv"))
    early, late = np.split(np.arange(len(log)), [round(0.7 * len(log))])
    model = fit_friction([log.rows(early)], TorqueSource(read_urdf(shared("tiago/tiago.urdf"))))
    assert len(model.corrected_coefficients()) >= 4
    assert model.bodies.applied.any()
    scores = OfflineRun(model, log.rows(late)).compare()
    assert scores["model"].mean_nmse <= scores["Coulomb + viscous"].mean_nmse


@pytest.fixture(scope="module")
def baxter():
    arm = ARMS["baxter"](shared("baxter").parent)
    return arm, arm.fit()


def error_on_test(arm, model):
    run = OfflineRun(model, arm.test[0])
    return arm.prepare(model.rigid_body(), run.log).rms(run.predict()[0])


def test_baxter_is_as_good_as_least_squares_identification(baxter):
    assert error_on_test(*baxter) <= 0.46  # That of least squares, in `bench friction_accuracy`.


def test_baxters_sprung_shoulder_keeps_the_masses_that_its_spring_was_fitted_with():
    arm = ARMS["baxter"](shared("baxter").parent, "sin_XYZ_10s_T2_5_Tz_4T_r18")
    assert error_on_test(arm, arm.fit()) <= 0.312  # That of least squares.


def test_baxters_late_velocity_is_as_good_as_none(baxter):
    arm, model = baxter
    train, test = (
        [replace(log, velocity=np.nan * log.velocity) for log in logs]
        for logs in (arm.train, arm.test)
    )
    bare = arm._replace(train=train, test=test)
    assert error_on_test(arm, model) <= 1.015 * error_on_test(bare, bare.fit())
    assert all(summary.method != "none" for summary in model.summaries)


def test_baxters_spring_is_held_at_rest_with_no_step(baxter):
    arm, model = baxter
    backwards, rest, forwards = creeping(model, arm.test[0].position[::20])[..., 1]
    assert ((backwards <= rest) & (rest <= forwards)).all()
    assert (forwards - backwards).max() < 3
    assert abs(np.diff(OfflineRun(model, arm.test[0]).predict()[0][:, 1])).max() < 3


def test_no_negative_friction_is_reported_or_exported(baxter, tmp_path):
    save_model(tmp_path / "friction.npz", model := baxter[1])
    localfit("export", tmp_path / "friction.npz", "-o", tmp_path / "out")
    for joint in yaml.safe_load((tmp_path / "out/friction.yaml").read_text())["joints"].values():
        assert min(joint["coulomb"], joint["viscous"], joint["motor_inertia"]) >= 0
    assert not [cell for row in arm_verdict(model).table for cell in row if cell.startswith("-")]


@pytest.mark.parametrize("name", ["ar5", "lbr"])
def test_the_verdict_agrees_with_its_table_and_with_the_model(name):
    arm = ARMS[name](shared(name).parent)
    model = arm.fit()
    run, verdict = OfflineRun(model, arm.test[0]), friction_verdict(model)
    none, usual, _, own = np.array([row[1:5] for row in verdict.table[1:]], float).T
    removed = int(re.search(r"removes (\d+)%.* over 7 of 7 joints", verdict.headline)[1])
    assert removed == pytest.approx(100 * (1 - np.mean(own / none)), abs=1)
    assert (usual != none).all()
    corrected = run.predict()[0].any(axis=0)
    assert list(corrected) == ["not corrected" not in row[-1] for row in verdict.table[1:]]
    assert list(corrected) == list(own < none)
    said = re.search(r"leaves (\d+)% (less|more) than Coulomb", verdict.headline)
    change = int(said[1]) * (1 if said[2] == "more" else -1) if said else 0
    assert change == pytest.approx(100 * (np.mean(own / usual) - 1), abs=1 if said else 5)
    for joint, *errors, _ in verdict.table[1:]:
        is_beaten = min(map(float, errors)) < WORTHWHILE * float(errors[-1])
        assert any(one.startswith(f"On {joint}, ") for one in verdict.remarks) == is_beaten
    said = re.search(r"up to (\S+) ± (\S+) N m off, on (\S+)\. ", arm_verdict(model).headline)
    at_rest = creeping(model, arm.train[0].position[::5])[1, :, model.joints.index(said[3])]
    assert abs(at_rest).max() == pytest.approx(float(said[1]), rel=0.1, abs=float(said[2]))


def test_a_shoulder_whose_error_is_mostly_gravity_is_corrected_with_no_urdf():
    """The Panda's log is one periodic motion."""
    arm = ARMS["panda"](shared("panda").parent)
    body = RigidBody(arm.urdf, arm.train[0].joints)
    train, test = (
        replace(log, model_effort=body.torques(*arm.prepare(body, log)[:3]))
        for log in (*arm.train, *arm.test)
    )
    model = fit_friction([train], TorqueSource())
    assert all(summary.method != "none" for summary in model.summaries)
    scores = OfflineRun(model, test).compare()
    assert scores["model"].rms["panda_joint2"] < scores["no correction"].rms["panda_joint2"] / 2


def test_garbage_rows_are_counted_and_left_out():
    log = read_log(shared("ur10e/corrupt_rows.csv"))
    raw, clean = (fit_friction([one], TorqueSource()) for one in (log, log.rows(log.valid)))
    assert any("kipped 10 " in note for note in raw.notes)
    assert np.array_equal(raw.curves.formula, clean.curves.formula)
    assert (raw.max_torque < 2 * abs(log.effort[log.valid]).max(axis=0)).all()


@pytest.mark.parametrize("bag", ["kuka_med_ros2", "panda_ros1.bag"])
def test_an_arm_at_rest_is_refused(bag):
    with pytest.raises(InputError, match="No joint can be fitted"):
        fit_friction([read_log(shared(f"bags/{bag}"))], TorqueSource(effort_is_residual=True))


@pytest.mark.parametrize("fitted", ["ur10e_from_column", "ur10e_from_urdf"])
def test_the_ur10es_payload_is_noticed_and_learned(fitted, request):
    model, log = request.getfixturevalue(fitted), read_log(shared("ur10e/test_payload.csv"))
    fits = OfflineRun(model, log).adapt(learn=False)[1]
    assert not fits.all()
    assert (abs(log.velocity[: fits.argmin()]) > 0.02).any(axis=1).sum() <= 300

    half, learned = len(log) // 2, OfflineRun(model, log).adapt(learn=True)[0]
    assert nmse(model, log, learned, slice(half, None)) <= 0.06


@pytest.mark.parametrize("name", ["test_new", "test_ptp"])
def test_without_a_payload_there_is_no_alarm_and_learning_costs_little(ur10e_from_column, name):
    view = OfflineRun(ur10e_from_column, read_log(shared(f"ur10e/{name}.csv")))
    frozen, fits, *_ = view.adapt(learn=False)
    scores = view.score({"frozen": frozen, "learning": view.adapt(learn=True)[0]})
    assert fits.all()
    assert scores["learning"].mean_nmse <= 1.1 * scores["frozen"].mean_nmse
