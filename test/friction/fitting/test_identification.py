"""Wrong masses are found where the data determines them, and nowhere else."""

import re
from dataclasses import replace

import numpy as np
import pytest

from localfit_ros.errors import InputError
from localfit_ros.friction.control.feedforward import add_feedforward
from localfit_ros.friction.couplings import no_couplings
from localfit_ros.friction.fitting.fit import fit_friction
from localfit_ros.friction.fitting.identification.design import information, informative_excitation
from localfit_ros.friction.fitting.identification.motors import find_couplings
from localfit_ros.friction.fitting.identification.prior import nearest_possible
from localfit_ros.friction.fitting.identification.regression import Regression
from localfit_ros.friction.fitting.identification.terms import shared_terms
from localfit_ros.friction.model import METHODS, TorqueSource
from localfit_ros.friction.offline import OfflineRun
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.report.arm import arm_verdict
from localfit_ros.robot.excitation import excitation
from localfit_ros.robot.inertia import is_possible
from localfit_ros.robot.trajectory import Trajectory
from support import six_joints as six
from support.drive import Drive
from support.six_joints import HOME, JOINTS, NAMES, TRUE, URDF, excited, log_of
from support.spoil import Arm

PAPER, REAL = RigidBody(URDF, NAMES), RigidBody(TRUE, NAMES)
REST = np.zeros(6)


def fit(log):
    return fit_friction([log], TorqueSource(URDF))


def couplings_in(log):
    return find_couplings(Arm([log], URDF).training_data().samples)


def regression_on(log, urdf=URDF):
    data = Arm([log], urdf).training_data()
    return Regression(data.samples, shared_terms(data.body, data.samples), no_couplings())


def gravity_found(regression, poses):
    """Return the change in gravity torque that a regression's masses give in these poses."""
    root, _, masses, _ = regression.terms
    change = (root @ regression.solve().mean[: len(root)])[:masses]
    return PAPER.regressors(poses, 0 * poses, 0 * poses) @ change


def at_rest(model, poses, **options):
    drive = Drive(model, correct_gravity=True, assist=0.5)
    return np.array([drive.run(1, REST, pose, NAMES, **options)[-1] for pose in poses])


def gravity_error(poses):
    return np.array([REAL.gravity(pose) - PAPER.gravity(pose) for pose in poses])


def around_home(reach, count=12):
    return HOME + np.random.default_rng(0).uniform(-reach, reach, (count, 6))


@pytest.mark.parametrize("reference", [True, False])
def test_the_gravity_error_is_corrected_at_rest(wrong_mass_model, reference):
    error = gravity_error(poses := around_home(0.6))
    assert abs(error).max() > 3
    assert at_rest(wrong_mass_model, poses, reference=reference) == pytest.approx(error, abs=0.3)


def test_stopping_removes_friction_and_keeps_the_gravity_correction(wrong_mass_model):
    drive = Drive(wrong_mass_model, correct_gravity=True)
    there, still, back = (drive.run(1, REST + v, HOME, NAMES)[-1] for v in (0.05, 0, -0.05))
    assert still == pytest.approx((there + back) / 2, abs=0.4)


def test_a_trajectory_starts_and_ends_with_the_gravity_correction(wrong_mass_model):
    ends = np.array([HOME, HOME + 0.3])
    planned = Trajectory(NAMES, np.array([0.0, 2.0]), ends, 0 * ends)
    effort = add_feedforward(
        Drive(wrong_mass_model, correct_gravity=True).corrector, planned
    ).effort
    assert effort[[0, -1]] == pytest.approx(at_rest(wrong_mass_model, ends))


def test_a_true_urdf_gets_next_to_nothing_at_rest(six_joint_model):
    assert abs(at_rest(six_joint_model, around_home(2.5))).max() < 0.2


def test_the_bodies_are_physically_possible(wrong_mass_model):
    assert all(map(is_possible, PAPER.parameters + wrong_mass_model.bodies.parameters))


@pytest.mark.parametrize("seed", range(3))
def test_impossible_bodies_become_possible_where_that_costs_least(seed):
    random, true = np.random.default_rng(seed), PAPER.parameters
    spread = np.where(random.random(true.shape) < 0.5, 1e-5, 0.5)
    found = true + random.normal(0, spread)
    covariance = np.diag(np.append(spread, 0.1) ** 2)
    bodies, motors = nearest_possible(found, np.array([-0.1]), covariance)
    assert not all(map(is_possible, found))
    assert all(map(is_possible, bodies))
    assert 0 <= motors[0] < 0.01
    assert np.linalg.norm((bodies - found) / spread) <= np.linalg.norm((true - found) / spread)


def test_spikes_do_not_change_the_masses():
    log, random = log_of(excited(40, 1), 1, TRUE), np.random.default_rng(0)
    spikes = (random.random(log.effort.shape) < 0.03) * 8 * six.COULOMB
    poses = around_home(0.6)
    found = at_rest(fit(replace(log, effort=log.effort + spikes)), poses)
    assert found == pytest.approx(gravity_error(poses), abs=0.4)


def test_the_gravity_correction_fades_beyond_a_small_motion_and_does_no_harm():
    log = log_of(excited(40, 2, reach=0.1, speed=0.3), 2, TRUE)
    cable = 0.3 * six.COULOMB * np.sin(9 * log.position)  # No mass explains it.
    model, poses = fit(replace(log, effort=log.effort + cable)), around_home(2.5, 40)
    error, found = gravity_error(poses), at_rest(model, poses)
    assert 0.3 < at_rest(model, [HOME])[0, 1] / gravity_error([HOME])[0, 1] < 1.2
    assert (found[:, 1] == 0).any()
    assert np.linalg.norm(error - found) < np.linalg.norm(error)


def test_the_gravity_correction_fades_smoothly_as_a_pose_becomes_uncertain(wrong_mass_model):
    bodies, found = wrong_mass_model.bodies, []
    for share in np.geomspace(1, 0.001, 120):
        doubtful = replace(
            wrong_mass_model, bodies=bodies._replace(supported=share * bodies.supported)
        )
        found.append(at_rest(doubtful, [HOME])[0, 1] / gravity_error([HOME])[0, 1])
    assert (found[0], found[-1]) == (pytest.approx(1, abs=0.1), 0)
    assert -0.5 < np.diff(found).min() <= np.diff(found).max() <= 0


@pytest.mark.parametrize("cycle", [8, 20])
def test_of_a_log_that_picks_and_places_the_lightest_load_is_fitted(cycle):
    log = log_of(excited(60, 4, reach=0.3, speed=0.3), 4, TRUE)
    model = fit(six.carrying(log, 2.0 * (log.time % cycle > cycle / 2)))
    assert re.search(r"load changes by about (1\.[6-9]|2)", model.notes[0])
    assert at_rest(model, [HOME]) == pytest.approx(gravity_error([HOME]), abs=1)


def test_a_brief_push_does_not_change_the_masses():
    log, poses = six.pushed(log_of(excited(20, 1), 1, TRUE), [0, 0, 40], (8, 9.5)), around_home(0.5)
    assert gravity_found(regression_on(log), poses) == pytest.approx(gravity_error(poses), abs=0.5)


def test_a_tool_that_the_urdf_lacks_is_identified():
    log, far = log_of(excited(10, 1, reach=0.4)), log_of(excited(10, 2, reach=1.0, speed=0.5))
    loaded, far_loaded = (six.carrying(one, 1.5, (0.1, 0, 0.15)) for one in (log, far))
    found = gravity_found(regression_on(loaded), far.position[::20])
    assert np.sqrt(np.mean((found - (far_loaded.effort - far.effort)[::20]) ** 2)) < 0.7


def test_more_laps_of_one_path_do_not_make_the_masses_look_more_certain():
    one, four = (regression_on(log_of(six.periodic(5 * laps, 0, 5))) for laps in (1, 4))
    known = [-np.linalg.slogdet(each.solve().covariance[:60, :60])[1] for each in (one, four)]
    assert known[1] < 1.15 * known[0]


def test_inertial_torque_stops_growing_far_beyond_the_fitted_motion(wrong_mass_model):
    unlimited = replace(wrong_mass_model, max_torque=np.full(6, 1e9))
    fast, faster = (unlimited.predict(HOME, REST, REST + rate) for rate in (100, 1000))
    assert faster == pytest.approx(fast, abs=0.01)


def test_a_load_that_never_stays_is_refused():
    log = log_of(excited(60, 4), 4)
    with pytest.raises(InputError, match="record with one load throughout"):
        fit(six.carrying(log, 2 + 2 * np.sin(1.5 * log.time)))


def test_a_ripple_is_not_made_into_a_larger_weight():
    log = log_of(excited(60, 5, reach=0.3, speed=0.3), 5)
    ripple = 0.15 * six.COULOMB * np.sin(2 * log.position + 1)
    found = at_rest(fit(replace(log, effort=log.effort + ripple)), around_home(0.3))
    assert abs(found).max() < 1.3 * abs(ripple).max()


def test_masses_from_one_periodic_motion_serve_another_that_is_twice_as_fast():
    train = log_of(six.periodic(30, 0, 10), 0, TRUE, stribeck=False)
    test = log_of(six.periodic(20, 50, 5), 0, TRUE, stribeck=False)
    ours, per_joint = (
        np.mean(list(OfflineRun(model, test).compare()["model"].rms.values()))
        for model in (fit(train), fit_friction([train], TorqueSource()))
    )
    assert ours < per_joint


def test_coefficients_are_within_their_uncertainty_and_in_the_verdict():
    model = fit(log_of(excited(40, 3), 3, TRUE, stribeck=False))
    found = np.array(
        [[one.coulomb, one.viscous, one.motor_inertia] for one in model.coefficients.values()]
    )
    values, spreads = found.T
    truth = np.array([six.COULOMB, six.VISCOUS, six.MOTOR_INERTIA])
    assert (abs(values - truth) < 3 * spreads + 0.02 * truth).all()
    assert (spreads[:2] < 0.1 * truth[:2]).all()
    verdict = arm_verdict(model)
    assert verdict.table[1][1].startswith(("4.9", "5.0"))
    assert "gravity torque is up to" in verdict.headline
    assert any(remark.startswith("upper_arm") for remark in verdict.remarks)
    assert f"{model.smallest_payload:.2g} kg" in verdict.remarks[-1]


@pytest.mark.parametrize(("wrist", "seed"), [("sum", 5), ("differential", 2), ("0.4", 5)])
def test_a_coupled_wrist_is_found_from_six_seconds_in_which_it_mostly_moves_together(wrist, seed):
    model = fit(log_of(six.wrist_together(seed), seed, wrist=wrist, stribeck=False))
    shared = sorted(pitch for pitch, roll in six.WRISTS[wrist] if roll)
    assert model.couplings["joints"].tolist() == [[5, 4]] * len(shared)
    assert sorted(model.couplings["ratio"]) == pytest.approx(shared, abs=0.05)
    assert "A shared motor turns with roll" in " ".join(arm_verdict(model).remarks)
    test = log_of(six.periodic(10, 22, 4.3), 9, wrist=wrist, stribeck=False)
    scores = OfflineRun(model, test).compare()
    ours, uncoupled = (sum(map(scores[one].rms.get, NAMES[4:])) for one in ("model", METHODS[1]))
    assert ours < uncoupled / 5

    alone = np.array([0, 0, 0, 0, 0.3, 0])
    assert abs(Drive(model).run(1, alone, HOME, NAMES)[-1, 5]) > 0.3 * (wrist != "differential")
    assert (
        abs(Drive(model, assist=0.5).run(1, alone, HOME, NAMES, reference=False)[-1, 4:]).max()
        < 0.05
    )


def test_a_coupled_wrist_is_found_from_moves_that_start_and_stop_together():
    poses = HOME + np.random.default_rng(1).uniform(-0.8, 0.8, (9, 6))
    poses[:, 5] *= 3  # So that the motor seldom turns against the last joint.
    moves = Trajectory(NAMES, np.arange(9.0), poses, 0 * poses, 0 * poses)
    position = moves.sample(np.arange(800) / 100)
    assert couplings_in(log_of(position, wrist="sum"))["ratio"] == pytest.approx([1], abs=0.2)
    assert not len(couplings_in(log_of(position)))


def test_joints_that_only_move_together_are_not_coupled():
    assert not len(couplings_in(log_of(six.wrist_together(2), 2)))


def test_the_chosen_excitation_tells_more_within_the_same_bounds():
    bounds = {"reach": 0.3, "speed": 0.3, "duration": 60}
    chosen = informative_excitation(PAPER, JOINTS, HOME, 0, **bounds)
    plain = [excitation(JOINTS, HOME, seed=seed, **bounds) for seed in range(5)]
    told = [
        information(PAPER, np.array([one.position, one.velocity, one.acceleration]), 60)
        for one in (chosen, *plain)
    ]
    assert told[0] > max(told[1:]) + 1
    assert abs(chosen.position - HOME).max() <= 0.3
    assert abs(chosen.velocity).max() <= 0.3 + 1e-9
    assert abs(chosen.acceleration).max() <= 3.85 * 0.3
