"""No effort, however wrong, may poison what is learned, or be blamed on a payload."""

from dataclasses import replace

import numpy as np
import pytest

from localfit_ros.friction.bodies import BodyChange
from localfit_ros.friction.control.corrector import Corrector
from localfit_ros.friction.control.health import warning
from localfit_ros.friction.control.limits import CorrectorSettings
from localfit_ros.friction.offline import OfflineRun
from localfit_ros.logs import read_log
from support import six_joints
from support.arms import HOME, JOINTS, LOADED, log_along, make_log, stribeck
from support.data import shared
from support.drive import feed

LOG = make_log(5, 15, urdf=LOADED)
NOISE = np.random.default_rng(0).normal(0, 0.03, LOG.effort.shape)
FAULTS = {
    "is zero": 0 * LOG.effort,
    "is stuck": np.tile(LOG.effort[-1], (len(LOG), 1)),
    "far larger": LOG.effort + 32767,
    "another unit": LOG.effort / 10,
    "unit or sign": -LOG.effort,
    "only noise": NOISE,
    "gravity taken out": LOG.effort - LOG.model_effort,
}


def learning(model):
    return Corrector(model, CorrectorSettings(learn=True))


def later(log, seconds):
    return replace(log, time=log.time + seconds)


@pytest.mark.parametrize("size", [32767, -np.inf, 60, 5])
@pytest.mark.parametrize("row", [30, 120, 700])
def test_one_bad_sample_has_no_visible_effect(friction_model, size, row):
    effort = LOG.effort.copy()
    effort[row] += size
    clean, spoilt = (
        OfflineRun(friction_model, one).adapt(learn=True)[0]
        for one in (LOG, replace(LOG, effort=effort))
    )
    assert abs(spoilt - clean)[row + 50 :].max() < 0.1


@pytest.mark.parametrize("cause", FAULTS)
def test_faulty_effort_teaches_nothing_and_the_cause_is_named(friction_model, cause):
    corrector, log = learning(friction_model), replace(LOG, effort=FAULTS[cause])
    outputs = feed(corrector, log)
    assert abs(outputs - feed(Corrector(friction_model), log)).max() < 0.3
    assert cause in warning(corrector)
    assert not corrector.adaptation.fits()


@pytest.mark.parametrize("cause", FAULTS)
def test_faulty_effort_fades_what_was_learned_and_good_effort_brings_it_back(friction_model, cause):
    corrector, fitted = learning(friction_model), feed(Corrector(friction_model), LOG)
    feed(corrector, LOG)
    learned = feed(corrector, later(LOG, 20))
    faded = feed(corrector, later(replace(LOG, effort=FAULTS[cause]), 40))
    back = feed(corrector, later(LOG, 60))
    assert abs(learned - fitted).max() > 1
    assert faded[500:] == pytest.approx(fitted[500:], abs=1e-9)
    assert abs(back - learned)[500:].max() < 0.3
    assert warning(corrector) == ""


@pytest.mark.parametrize("rest", [0.1, 2.0])
def test_short_pushes_do_not_add_up(friction_model, rest):
    time = np.arange(round(500 * (0.4 + rest))) / 100
    jog, within = np.divmod(time, 0.4 + rest)
    travel = 0.03 * (jog + (1 - np.cos(np.pi * np.minimum(within / 0.4, 1))) / 2)
    log = log_along(time, HOME + travel[:, None], noise=0)
    pushing = ((within > 0.04) & (within < 0.34))[:, None]
    pushed, unseen = (
        feed(learning(friction_model), replace(log, effort=log.effort + np.where(pushing, size, 0)))
        for size in (20, np.nan)
    )
    fitted = feed(Corrector(friction_model), log)
    assert abs(pushed - fitted).max() < abs(unseen - fitted).max() + 0.5


@pytest.mark.parametrize("wear", [0.6, 1.5])
def test_friction_that_has_changed_is_learned_and_is_no_fault(friction_model, wear):
    corrector, log = learning(friction_model), make_log(5, 20, lambda v: wear * stribeck(v))
    feed(corrector, log)  # LWPR first waits to see that it is no payload.
    outputs, moving = feed(corrector, later(log, 20))[1000:], abs(log.velocity[1000:]) > 0.1
    error = (outputs - wear * stribeck(log.velocity[1000:]))[moving]
    assert np.sqrt(np.mean(error**2)) < 0.4
    assert not corrector.adaptation.effort.joints["fault"].any()


def test_a_faster_motion_is_beyond_the_fitted_speeds_and_not_a_payload(friction_model):
    slow, corrector, said = make_log(5, 30), Corrector(friction_model), []
    fast = log_along(np.arange(len(slow)) / 300, slow.position, lambda v: stribeck(v) + v * abs(v))
    for rows in np.split(np.arange(len(fast)), 30):
        feed(corrector, fast.rows(rows))
        said.append(warning(corrector))
    assert not any("payload" in sentence for sentence in said)
    assert np.mean([sentence.startswith("Beyond the fitted speeds") for sentence in said]) > 0.6
    feed(corrector, later(LOG, 100))
    assert "it carries a payload of 0.4 kg" in warning(corrector)


@pytest.mark.parametrize("gain", [-1, 0.001, 0.1, 2, 4])
@pytest.mark.parametrize("joint", [0, 1])
@pytest.mark.parametrize("start", [0, 600])
def test_one_joint_with_a_wrong_gain_is_found_out(friction_model, gain, joint, start):
    log, corrector = make_log(5, 20), learning(friction_model)
    effort = log.effort.copy()
    effort[start:, joint] *= gain
    outputs = feed(corrector, replace(log, effort=effort))
    learned = abs(outputs - feed(Corrector(friction_model), log))
    assert learned.max() < 0.25 * abs(effort - log.effort).max()
    assert not learned[1500:, joint].any()
    assert "another unit or sign" in warning(corrector)


def test_a_new_corrector_on_a_good_log_has_no_trouble(friction_model):
    corrector = Corrector(friction_model)
    feed(corrector, make_log(5, 5).rows(slice(5)))
    assert warning(corrector) == ""


def extra_torque(model, log):
    """The most that learning adds to the fitted model's correction, in N m."""
    run = OfflineRun(model, log)
    return abs(run.adapt(learn=True).correction - run.predict()[0]).max()


@pytest.mark.parametrize("gain", [0.6, 0.8, 1.2, 1.6])
@pytest.mark.parametrize("start", [0, 1500])
def test_scaled_effort_teaches_no_more_than_correct_effort(six_joint_model, gain, start):
    log = six_joints.log_of(six_joints.excited(30, 11), 11)
    scaled = log.effort * np.where(np.arange(len(log)) < start, 1, gain)[:, None]
    correct = extra_torque(six_joint_model, log)
    assert extra_torque(six_joint_model, replace(log, effort=scaled)) < correct + 0.2


@pytest.mark.parametrize("model", ["ur10e_from_urdf", "ur10e_from_column"])
def test_nor_does_it_on_a_real_arm(request, model):
    model, log = request.getfixturevalue(model), read_log(shared("ur10e/test_new.csv"))
    correct = extra_torque(model, log)
    for gain in 0.6, 0.8, 1.3, 1.6:
        assert extra_torque(model, replace(log, effort=gain * log.effort)) <= correct


@pytest.mark.parametrize("force", [(30, 0, 0), (3, 0, 0), (0, 2, 0), (0, 10, -10)])
def test_a_long_or_a_gentle_push_is_not_learned(six_joint_model, force):
    log = six_joints.log_of(six_joints.excited(40, 11), 11)
    pushed = six_joints.pushed(log, np.array(force), (10, 35))
    untouched, touched = (
        OfflineRun(six_joint_model, one).adapt(learn=True).correction for one in (log, pushed)
    )
    push = pushed.effort - log.effort
    assert abs(np.sum((touched - untouched) * push) / np.sum(push**2)) < 0.1


@pytest.fixture(scope="module")
def no_urdf(friction_model):
    """The same friction, in a model that must leave a payload to LWPR."""
    source, bodies = replace(friction_model.source, urdf=None), BodyChange.none(None, JOINTS)
    return replace(friction_model, source=source, bodies=bodies, smallest_payload=np.inf)


def learned_torque(model, log, extra):
    run = OfflineRun(model, replace(log, effort=log.effort + extra))
    return run.adapt(learn=True).correction - run.predict()[0]


def test_without_a_urdf_a_collision_is_not_learned(no_urdf):
    log = make_log(5, 15)
    start = 700 + int(abs(log.velocity[700:1300]).min(axis=1).argmax())
    collision = 15.0 * ((np.arange(len(log)) - start) // 30 == 0)[:, None]
    assert abs(learned_torque(no_urdf, log, collision)).max() < 0.5


@pytest.mark.parametrize("joint", [0, 1])
@pytest.mark.parametrize("gain", [-1, 0.1, 2, 4])
def test_without_a_urdf_a_gain_that_goes_wrong_on_one_joint_is_not_learned(no_urdf, gain, joint):
    log, extra = make_log(5, 15), np.zeros((1500, 2))
    extra[800:, joint] = (gain - 1) * log.effort[800:, joint]
    assert abs(learned_torque(no_urdf, log, extra)).max() < 0.5


def test_a_small_lasting_error_is_learned_although_it_does_not_reverse(friction_model):
    log, bias = make_log(5, 20), 0.3 * friction_model.expected_error
    learned = learned_torque(friction_model, log, bias) - learned_torque(friction_model, log, 0)
    assert (learned[1000:] / bias).mean() > 0.2


def test_the_alarm_stays_on_until_the_error_is_well_below_its_threshold(friction_model):
    log = make_log(5, 30)
    ratio = np.interp(np.arange(3000), [500, 501, 2000, 2001], [5, 2.4, 2.4, 0])
    effort = log.effort + np.outer(ratio, friction_model.expected_error)
    fits = OfflineRun(friction_model, replace(log, effort=effort)).adapt(learn=False).fits
    assert (fits[500:2000].any(), fits[-1]) == (False, True)
