"""The torque that depends on pose alone is right at rest, and is kept apart from friction."""

from dataclasses import replace

import numpy as np
import pytest
import yaml

from localfit_ros.friction.bodies import spring_terms
from localfit_ros.friction.fitting.fit import fit_friction
from localfit_ros.friction.format import load_model, save_model
from localfit_ros.friction.model import TorqueSource
from localfit_ros.friction.offline import OfflineRun, check_joints
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.report.arm import arm_verdict
from localfit_ros.report.verdicts import friction_log_verdict
from support import six_joints as six
from support.arms import HOME, JOINTS, URDF, coulomb_viscous, log_along, make_log
from support.commands import localfit
from support.drive import Drive, creeping
from support.spoil import mounted

SPRINGS = {
    "linear": lambda angle: 6 + 3 * angle,
    "curved": lambda angle: 5 + 4 * np.sin(2 * angle),
    "nearly a counterbalance": lambda angle: -5 - 12 * angle,
}
POSES = HOME + np.random.default_rng(0).uniform(-0.6, 0.6, (8, 2))


def sprung(log, spring=SPRINGS["linear"]):
    return replace(log, effort=log.effort + np.outer(spring(log.position[:, 0]), (1, 0)))


@pytest.fixture(scope="module")
def spring_model():
    return fit_friction([sprung(make_log(friction=coulomb_viscous))], TorqueSource(URDF))


@pytest.mark.parametrize("kind", SPRINGS)
def test_a_spring_is_held_at_rest_and_only_friction_is_added_in_motion(kind):
    log = sprung(make_log(friction=coulomb_viscous), SPRINGS[kind])
    model = fit_friction([log], TorqueSource(URDF))
    backwards, rest, forwards = creeping(model, POSES)[..., 0]
    assert rest == pytest.approx(SPRINGS[kind](POSES[:, 0]), abs=0.2)
    assert forwards - rest == pytest.approx(2.05, abs=0.2)
    assert rest - backwards == pytest.approx(2.05, abs=0.2)
    assert not model.bodies.springs[1].any()


def test_a_cable_on_a_vertical_joint_is_not_taken_for_a_tilted_base():
    log = six.log_of(six.excited(30, 0))
    cable = np.outer(8 + 4 * log.position[:, 0], np.eye(6)[0])
    model = fit_friction([replace(log, effort=log.effort + cable)], TorqueSource(six.URDF))
    assert creeping(model, log.position[::100])[1] == pytest.approx(cable[::100], abs=0.4)
    assert not model.bodies.tilt.any()


def test_a_spring_does_not_distort_the_masses(spring_model):
    at_rest = spring_model.rigid_body().regressors(POSES, 0 * POSES, 0 * POSES)
    assert abs(at_rest @ spring_model.bodies.parameters.ravel()).max() < 0.7
    assert "shoulder needs" in " ".join(arm_verdict(spring_model).remarks)


def test_a_node_that_does_not_correct_gravity_gets_none_of_the_spring(spring_model):
    drive = Drive(spring_model, correct_gravity=False)
    friction = np.array([drive.run(0.6, (0.3, 0.3), pose)[-1] for pose in POSES])
    assert friction == pytest.approx(np.full(POSES.shape, 2.3), abs=0.15)


def test_the_spring_is_saved_and_exported(spring_model, tmp_path):
    save_model(tmp_path / "friction.npz", spring_model)
    localfit("export", tmp_path / "friction.npz", "-o", tmp_path / "out")
    joints = yaml.safe_load((tmp_path / "out/friction.yaml").read_text())["joints"]
    served = load_model(tmp_path / "out/for_corrected_urdf.npz")
    masses = served.rigid_body().gravity(POSES) - RigidBody(URDF, JOINTS).gravity(POSES)
    written = np.array(list(joints["shoulder"]["spring"].values())) @ spring_terms(POSES[:, 0])
    for spring in written, creeping(served, POSES)[1, :, 0]:
        assert spring + masses[:, 0] == pytest.approx(SPRINGS["linear"](POSES[:, 0]), abs=0.2)
    assert "spring" not in joints["elbow"]


def test_an_arm_with_no_spring_or_tilt_gets_none(friction_model, wrong_mass_model):
    for model in friction_model, wrong_mass_model:
        assert not model.bodies.springs.any()
        assert not model.bodies.tilt.any()


@pytest.mark.parametrize("firmware_is_right", [True, False])
def test_wrong_inertia_is_not_taken_for_weight_on_an_arm_that_adds_gravity(firmware_is_right):
    true = six.with_wrong_masses(0)
    real, paper = RigidBody(true, six.NAMES), RigidBody(six.URDF, six.NAMES)
    log, firmware = six.log_of(six.excited(45, 0), 0, true), real if firmware_is_right else paper
    commands = log.effort - firmware.gravity(log.position)
    log = replace(log, effort=commands, effort_is_command=True)
    model, poses = fit_friction([log], TorqueSource(six.URDF, gravity_built_in=True)), log.position
    lacking = real.gravity(poses[::100]) - firmware.gravity(poses[::100])
    tolerance = 0.01 + 0.15 * abs(lacking).max()
    assert creeping(model, poses[::100])[1] == pytest.approx(lacking, abs=tolerance)


def test_friction_that_differs_by_direction_is_not_held_at_rest():
    log = make_log(friction=lambda velocity: np.where(velocity > 0, 4.0, -1.0) + velocity)
    backwards, rest, forwards = creeping(fit_friction([log], TorqueSource(URDF)), POSES)
    assert abs(rest).max() < 0.3
    assert (backwards.mean(), forwards.mean()) == pytest.approx((-1.05, 4.05), abs=0.1)


def test_with_no_urdf_the_torque_at_rest_is_the_nearest_to_zero_between_the_moving_ones():
    model = fit_friction([sprung(make_log(friction=coulomb_viscous))], TorqueSource())
    backwards, rest, forwards = creeping(model, POSES)
    assert forwards[:, 0] == pytest.approx(SPRINGS["linear"](POSES[:, 0]) + 2.05, abs=0.3)
    assert rest[:, 0] == pytest.approx(backwards[:, 0], abs=0.1)
    assert not rest[:, 1].any()


def test_a_model_that_drops_the_spring_at_rest_fails_the_check():
    model = fit_friction([sprung(make_log(friction=coulomb_viscous))], TorqueSource())
    position = np.pad(make_log(9, 10).position, ((0, 200), (0, 0)), mode="edge")
    log = sprung(log_along(np.arange(len(position)) / 100, position, coulomb_viscous))
    checks = [
        check_joints(one, [OfflineRun(one, log).compare()])[0]["shoulder"]
        for one in (model, replace(model, holds_at_rest=False))
    ]
    assert [check.passed for check in checks] == [True, False]
    assert checks[1].reason.startswith("at rest")
    header, shoulder, _ = friction_log_verdict(model, "log", OfflineRun(model, log).compare()).table
    cells = dict(zip(header, shoulder, strict=True))
    assert float(cells["at rest: model"]) < float(cells["at rest: no correction"]) / 2


@pytest.mark.parametrize("degrees", [1, 5])
def test_a_small_tilt_of_the_base_is_fitted(degrees):
    tilted = mounted(six.URDF, f"{np.radians(degrees)} 0 0")
    model = fit_friction([six.log_of(six.excited(40, 0), 0, tilted)], TorqueSource(six.URDF))
    assert np.degrees(model.bodies.tilt) == pytest.approx([0, degrees], abs=0.3)
    poses = six.HOME + np.random.default_rng(0).uniform(-0.5, 0.5, (8, 6))
    error = RigidBody(tilted, six.NAMES).gravity(poses) - model.rigid_body().gravity(poses)
    assert creeping(model, poses)[1] == pytest.approx(error, abs=0.15)
    assert all(summary.method != "none" for summary in model.summaries)
