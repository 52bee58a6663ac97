from dataclasses import replace

import numpy as np
import pytest

from localfit_ros.friction.control.corrector import Corrector
from localfit_ros.friction.control.limits import CorrectorSettings
from localfit_ros.friction.control.online.format import save_checkpoint
from localfit_ros.friction.control.online.learner import OnlineLearner
from localfit_ros.friction.curves import POSITION
from localfit_ros.friction.fitting.fit import fit_friction
from localfit_ros.friction.model import TorqueSource
from localfit_ros.friction.offline import OfflineRun
from support.arms import HOME, JOINTS, LOADED, make_log, stribeck
from support.drive import feed


@pytest.fixture
def corrector(friction_model):
    return Corrector(friction_model, CorrectorSettings(learn=True))


def late_error(model, log, correction):
    half = len(log) // 2
    view = OfflineRun(model, log.rows(slice(half, None)))
    return view.score({"it": correction[half:]})["it"].mean_nmse


def test_a_payload_raises_the_alarm_and_is_learned(friction_model):
    log = make_log(5, urdf=LOADED)
    (frozen, fits, *_), (learned, fits_now, *_) = (
        OfflineRun(friction_model, log).adapt(learn=learn) for learn in (False, True)
    )
    assert not fits[500:].any()
    assert fits_now[-1]
    assert late_error(friction_model, log, learned) < late_error(friction_model, log, frozen) / 10


def test_a_model_that_fits_raises_no_alarm(friction_model):
    assert OfflineRun(friction_model, make_log(5)).adapt(learn=False)[1].all()


def test_each_row_is_predicted_from_earlier_rows_only(friction_model):
    log = make_log(5, 10, urdf=LOADED)
    effort = log.effort.copy()
    effort[600:] += 0.1
    first, second = (
        OfflineRun(friction_model, one).adapt(learn=True)[0]
        for one in (log, replace(log, effort=effort))
    )
    assert np.array_equal(first[:601], second[:601])
    assert not np.array_equal(first, second)


def test_its_own_correction_is_not_counted_twice(friction_model):
    log = make_log(5, urdf=LOADED)
    on, off = (
        Corrector(friction_model, CorrectorSettings(learn=True, gains=[gain])) for gain in (1, 0)
    )
    for _ in range(3):
        outputs = feed(on, log)
        feed(off, log)
    assert late_error(friction_model, log, outputs) < 0.02
    assert np.array_equal(
        *(one.adaptation.learner.predict(on.inputs.signals[0]) for one in (on, off))
    )


@pytest.mark.parametrize(
    ("velocity", "effort", "blocked"),
    [
        ((0.001, -0.001), (9, 9), False),
        ((0.5, 0.5), (np.nan, 1e20), False),
        ((0.5, 0.5), (), False),
        ((np.nan, 0.5), (9, 9), False),
        ((0, 0), (9, 9), True),
    ],
    ids=["rest", "bad effort", "no effort", "bad speed", "blocked"],
)
def test_nothing_is_learned_from_rest_bad_samples_or_a_blocked_arm(
    corrector, velocity, effort, blocked
):
    for step in range(500):
        corrector.set_reference(JOINTS, HOME, (0.5, 0.5) if blocked else velocity)
        corrector.step(1 + step / 100, JOINTS, HOME, velocity, effort)
    assert len(corrector.adaptation.learner.fields) == 0
    assert not corrector.adaptation.monitor["alarmed"][0]


def test_a_brief_collision_is_not_learned_and_raises_no_alarm(friction_model):
    log = make_log(5, 20)
    start = int(abs(log.velocity).min(axis=1).argmax())
    knock = ((np.arange(len(log)) - start) // 30 == 0)[:, None]
    (knocked, fits, *_), (unseen, *_) = (
        OfflineRun(
            friction_model, replace(log, effort=log.effort + np.where(knock, size, 0))
        ).adapt(learn=True)
        for size in (15, np.nan)
    )
    assert knocked == pytest.approx(unseen, abs=0.05)
    assert fits.all()


def test_what_is_learned_stays_within_the_clamp_and_fades_far_away(corrector):
    corrector.configure(CorrectorSettings(learn=True, max_torque=[3.8]))
    feed(corrector, log := make_log(5, 30, lambda velocity: 1.5 * stribeck(velocity)))
    outputs = abs(feed(corrector, log.rows(slice(500))))
    assert list(outputs.max(axis=0)) == [3.8, 3.8]
    away = np.tile(corrector.inputs.signals[0], (500, 1, 1))
    away[:, POSITION] += np.linspace(0, 5, 500)[:, None]
    learned = abs(corrector.adaptation.learner.predict_many(away))
    assert abs(np.diff(learned, axis=0)).max() < 0.05 * learned.max()
    assert not learned[-1].any()


def test_frozen_it_keeps_what_it_has_and_reset_it_is_the_fitted_model(corrector):
    learner = corrector.adaptation.learner
    feed(corrector, make_log(5, 20, urdf=LOADED))
    learner.frozen, state = True, corrector.inputs.signals[0].copy()
    before = learner.predict(state)
    feed(corrector, make_log(6, 20, lambda velocity: 2 * stribeck(velocity)))
    assert before.all()
    assert np.array_equal(learner.predict(state), before)
    learner.reset()
    assert not learner.predict(state).any()


def test_saved_and_restored_it_goes_on_exactly(corrector, friction_model, tmp_path):
    log, twin = (
        make_log(5, 20, urdf=LOADED),
        Corrector(friction_model, CorrectorSettings(learn=True)),
    )
    for one in (corrector, twin):
        feed(one, log.rows(slice(1000)))
    save_checkpoint(tmp_path / "learned.npz", corrector.adaptation.learner.checkpoint())
    twin.adaptation.learner.reset()
    twin.adaptation.learner.restore(tmp_path / "learned.npz")
    rest = log.rows(slice(1000, None))
    assert np.array_equal(feed(twin, rest), feed(corrector, rest))


def test_another_fitted_model_has_another_file(friction_model):
    other = friction_model.coulomb_viscous()
    assert OnlineLearner(other).file_name != OnlineLearner(friction_model).file_name


def test_on_a_log_too_what_lwpr_learned_is_not_applied_at_rest(friction_model):
    log = make_log(5, 10, lambda velocity: 1.3 * stribeck(velocity))
    log.velocity[-50:] = 0
    learned = OfflineRun(friction_model, log).adapt(learn=True)[0]
    assert not learned[-48:].any()


def test_a_model_of_residual_effort_learns_changed_friction_too():
    def residual(log):
        return replace(log, effort=log.effort - log.model_effort, model_effort=np.nan * log.effort)

    model = fit_friction([residual(make_log())], TorqueSource(effort_is_residual=True))
    worn = residual(make_log(5, 30, lambda velocity: 1.3 * stribeck(velocity)))
    frozen, learned = (OfflineRun(model, worn).adapt(learn=on).correction for on in (False, True))
    assert late_error(model, worn, learned) < late_error(model, worn, frozen) / 4
