"""A payload is weighed, followed and corrected, and nothing else is taken for one."""

from dataclasses import replace

import numpy as np
import pytest

from localfit_ros.friction.control.corrector import Corrector
from localfit_ros.friction.control.dynamics import evaluate_model
from localfit_ros.friction.control.feedforward import add_feedforward
from localfit_ros.friction.control.limits import CorrectorSettings
from localfit_ros.friction.control.online.evidence import (
    COLUMNS,
    FRICTION,
    RESIDUAL,
    friction_shares,
)
from localfit_ros.friction.control.records import MODEL_TERMS
from localfit_ros.friction.offline import OfflineRun
from localfit_ros.robot.trajectory import Trajectory
from support.drive import feed
from support.six_joints import HOME, NAMES, RATE, carrying, excited, log_of, pushed

EMPTY = log_of(excited(40, 11), 11)
TIME = np.arange(len(EMPTY)) / RATE
FAR = HOME + np.array([2.0, -1.5, -1.8, 1.2, 1.0, 2.0])


def masses(model, log):
    return OfflineRun(model, log).adapt(learn=False).payload_mass


def resting(pose, seconds, start):
    return replace(log := log_of(np.tile(pose, (seconds * RATE, 1))), time=log.time + start)


def at_rest(corrector, pose, start, mass, **options):
    """The correction after three seconds in a pose, and the weight's true torque there."""
    empty = resting(pose, 3, start)
    still = replace(empty, velocity=0 * empty.velocity, effort=empty.model_effort)
    loaded = carrying(still, mass)
    return feed(corrector, loaded, **options)[-1], (loaded.effort - still.effort)[-1]


@pytest.fixture
def loaded(six_joint_model):
    """A corrector that has carried 3 kg for 15 s."""
    corrector = Corrector(six_joint_model, CorrectorSettings(learn=True))
    feed(corrector, carrying(EMPTY.rows(slice(15 * RATE)), 3.0))
    return corrector


@pytest.mark.parametrize("mass", [0.0, 0.4, 1.0, 5.0, -0.4])
def test_it_is_weighed_within_its_uncertainty_and_not_before_it_is_settled(six_joint_model, mass):
    found = OfflineRun(six_joint_model, carrying(EMPTY, mass)).adapt(learn=False)
    assert np.isnan(found.payload_mass[TIME < 3.9]).all()
    assert np.isfinite(found.payload_mass[TIME > 10]).mean() > 0.8
    assert np.nanmax(abs(found.payload_mass - mass) / found.payload_uncertainty) < 3
    assert found.payload_mass[-1] == pytest.approx(mass, abs=0.03 + 0.02 * mass)


def test_its_centre_is_found(loaded):
    assert loaded.adaptation.payload.centre == pytest.approx((0.02, -0.03, 0.1), abs=0.01)


def test_it_follows_a_pick_up_and_a_put_down_and_claims_nothing_in_between(six_joint_model):
    truth = 2.0 * ((TIME > 12) & (TIME < 26))
    found = masses(six_joint_model, carrying(EMPTY, truth))
    assert found[[1190, 2200, 3700]] == pytest.approx([0, 2, 0], abs=0.1)
    assert np.nanmax(np.minimum(abs(found), abs(found - 2))) < 0.2
    assert (abs(found - truth) > 0.2).sum() < 2 * RATE


def test_it_is_corrected_at_rest_in_a_pose_never_visited(loaded):
    correction, weight = at_rest(loaded, FAR, 15, 3.0)
    assert abs(weight).max() > 10
    assert correction == pytest.approx(weight, abs=0.6)
    assert loaded.latest.holding == pytest.approx(weight, abs=0.6)


def test_it_is_corrected_only_while_a_controller_holds_the_arm(loaded):
    loaded.configure(CorrectorSettings(learn=True, assist=0.5))
    assert not at_rest(loaded, HOME, 15, 3.0, reference=False)[0].any()
    correction, weight = at_rest(loaded, HOME, 18, 3.0)
    assert correction == pytest.approx(weight, abs=0.6)


def test_put_down_at_rest_it_is_no_longer_corrected(loaded):
    correction, _ = at_rest(loaded, HOME, 15, 0.0)
    assert abs(correction).max() < 0.2
    assert np.isnan(loaded.adaptation.payload.mass)


def corrected_mass(corrector):
    """The mass whose weight is added to the correction, in kg."""
    terms = np.zeros(corrector.inputs.joints.shape, MODEL_TERMS)
    terms["unit_weight"][..., 0] = 1.0
    return corrector.adaptation.predict(corrector.inputs, terms)["weight"].min()


@pytest.mark.parametrize(("mass", "corrected"), [(0.0, 0.0), (1.0, 1.0), (3.0, 3.0), (5.0, 3.0)])
def test_frozen_it_goes_with_the_weight_and_never_grows(loaded, mass, corrected):
    loaded.adaptation.learner.frozen = True
    feed(loaded, carrying(EMPTY.rows(slice(15 * RATE, 27 * RATE)), mass))
    assert corrected_mass(loaded) == pytest.approx(corrected, abs=0.1)
    feed(loaded, carrying(EMPTY.rows(slice(27 * RATE, None)), 3.0))
    assert corrected_mass(loaded) == pytest.approx(3, abs=0.1)


def test_frozen_and_put_down_at_rest_it_is_no_longer_corrected(loaded):
    loaded.adaptation.learner.frozen = True
    assert abs(at_rest(loaded, HOME, 15, 0.0)[0]).max() < 0.2


def test_lwpr_takes_only_what_remains(loaded):
    terms = evaluate_model(loaded.control.dynamics, loaded.inputs.signals, True)
    learned = loaded.adaptation.predict(loaded.inputs, terms)
    assert abs(learned["payload"]).max() > 10
    assert abs(learned["friction"]).max() < 0.5


def test_it_is_not_corrected_unless_learning_is_on(six_joint_model):
    corrector = Corrector(six_joint_model)
    feed(corrector, carrying(EMPTY.rows(slice(15 * RATE)), 3.0))
    assert corrector.adaptation.payload.mass == pytest.approx(3, abs=0.1)
    assert not at_rest(corrector, HOME, 15, 3.0)[0].any()


def test_reset_forgets_it(loaded):
    loaded.adaptation.reset()
    assert abs(at_rest(loaded, HOME, 15, 3.0)[0]).max() < 0.2


def test_the_default_clamp_makes_room_for_it_and_a_set_one_does_not(six_joint_model):
    model = replace(six_joint_model, max_torque=six_joint_model.max_torque / 10)
    for settings, most in ({}, 12), ({"max_torque": [4.0]}, 4):
        corrector = Corrector(model, CorrectorSettings(learn=True, **settings))
        feed(corrector, carrying(EMPTY.rows(slice(15 * RATE)), 3.0))
        largest = abs(at_rest(corrector, HOME, 15, 3.0)[0]).max()
        assert largest > most if not settings else largest == most


def test_a_trajectory_carries_it_from_the_first_point_to_the_last(loaded):
    held, _ = at_rest(loaded, HOME, 15, 3.0)
    there_and_back = Trajectory(NAMES, np.arange(3.0), np.array([HOME, HOME + 0.2, HOME]))
    effort = add_feedforward(loaded, there_and_back).effort
    assert effort[[0, -1]] == pytest.approx(np.array([held, held]), abs=0.01)


@pytest.mark.parametrize("carried", [0.0, 2.0])
@pytest.mark.parametrize(
    ("force", "seconds", "joint"),
    [
        ((0, 0, -30), 3, "roll"),
        ((0, 0, -8), 3, "roll"),
        ((0, 0, 30), 3, "roll"),
        ((30, 0, 0), 12, "roll"),
        ((0, 15, -15), 12, "roll"),
        ((-15, 0, -15), 12, "roll"),
        ((0, 0, -40), 12, "elbow"),
    ],
)
def test_a_push_is_not_a_payload(six_joint_model, carried, force, seconds, joint):
    log = pushed(carrying(EMPTY, carried), np.array(force), (15, 15 + seconds), joint)
    found = masses(six_joint_model, log)
    assert np.nanmax(abs(found - carried)) < 0.25
    assert found[-1] == pytest.approx(carried, abs=0.1)


@pytest.mark.parametrize("gain", [0.5, 1.3, 2.0])
def test_effort_with_a_wrong_gain_is_not_a_payload(six_joint_model, gain):
    assert not (
        abs(masses(six_joint_model, replace(EMPTY, effort=gain * EMPTY.effort))) > 0.2
    ).any()


@pytest.mark.parametrize("share", [0.75, 1.25])
def test_a_warm_or_a_cold_arm_still_weighs_it(six_joint_model, share):
    effort = EMPTY.model_effort + share * (EMPTY.effort - EMPTY.model_effort)
    found = masses(six_joint_model, carrying(replace(EMPTY, effort=effort), 2.0))
    assert np.isfinite(found[TIME > 15]).mean() > 0.8
    assert np.nanmax(abs(found - 2)) < 0.3


def test_what_a_tracking_error_takes_is_no_error_of_the_model(six_joint_model):
    wanted = log_of(HOME + np.outer(TIME[:400] - 2, np.full(6, 0.3)))
    actual = log_of(wanted.position + 0.02 * np.sin(8 * TIME[:400])[:, None])
    actual = replace(actual, effort=wanted.effort + actual.model_effort - wanted.model_effort)
    corrector = Corrector(six_joint_model)
    for reference, state in zip(wanted.messages(), actual.messages(), strict=True):
        corrector.set_reference(NAMES, reference.position, reference.velocity)
        corrector.step(*state[:5])
    assert ((actual.effort - wanted.effort).std(axis=0) / six_joint_model.expected_error).max() > 6
    assert corrector.adaptation.monitor["error_ratio"].max() < 2.5


def test_a_fitted_tool_is_not_a_payload_in_poses_where_its_correction_has_faded(six_joint_model):
    bodies = six_joint_model.bodies
    tool = np.zeros_like(bodies.parameters)
    tool[-1, :4] = 1.0, 0.02, -0.03, 0.1
    covariance = 1e-6 * np.eye(len(bodies.covariance))
    bodies = bodies._replace(parameters=tool, covariance=covariance, supported=np.full(6, 1e-9))
    found = masses(replace(six_joint_model, bodies=bodies), carrying(EMPTY.rows(slice(600)), 1.0))
    assert not (found > 0.3).any()


def test_a_mass_that_is_more_negative_than_the_tool_weighs_is_not_reported(six_joint_model):
    assert np.isnan(masses(six_joint_model, carrying(EMPTY.rows(slice(1000)), -1.5))).all()


def test_a_heavy_pick_up_is_taken_for_faulty_effort_only_briefly(six_joint_model):
    log, corrector = carrying(EMPTY, 5.0 * (TIME > 5)), Corrector(six_joint_model)
    faulty = 0
    for rows in np.split(np.arange(25 * RATE), 25):
        feed(corrector, log.rows(rows))
        faulty += corrector.adaptation.effort.joints["fault"].any()
    assert faulty < 7


def test_one_absurd_velocity_interrupts_the_estimate_only_briefly(loaded):
    log = carrying(EMPTY.rows(slice(15 * RATE, 17 * RATE)), 3.0)
    log = replace(log, velocity=log.velocity + 900 * (np.arange(len(log)) == 10)[:, None])
    feed(loaded, log)
    assert loaded.adaptation.payload.mass == pytest.approx(3, abs=0.1)


def test_wear_is_measured_only_on_a_joint_that_has_moved_both_ways():
    blocks = np.zeros((8, 2, COLUMNS))
    blocks[..., FRICTION] = np.column_stack([np.full(8, 10), np.tile([10, -10], 4)])
    blocks[..., RESIDUAL] = 0.2 * blocks[..., FRICTION]
    assert friction_shares(blocks, np.zeros(4)) == pytest.approx([np.nan, 0.2], 0.01, nan_ok=True)
