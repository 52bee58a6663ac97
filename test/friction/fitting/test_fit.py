import re
from dataclasses import replace

import numpy as np
import pytest

from localfit_ros.errors import FileError, InputError
from localfit_ros.friction.curves import VELOCITY
from localfit_ros.friction.fitting.fit import fit_friction
from localfit_ros.friction.format import load_model, save_model
from localfit_ros.friction.model import TorqueSource
from localfit_ros.friction.offline import OfflineRun
from localfit_ros.report.arm import arm_verdict
from localfit_ros.report.verdicts import friction_verdict
from support.arms import JOINTS, URDF, coulomb_viscous, log_along, make_log, stribeck
from support.drive import Drive

WITH_URDF = TorqueSource(URDF)


def errors(model, log):
    return {name: score.mean_nmse for name, score in OfflineRun(model, log).compare().items()}


def with_elbow(log, channel, values):
    changed = np.array(getattr(log, channel))
    changed[:, 1] = values
    return replace(log, **{channel: changed})


def test_the_local_part_learns_what_the_formula_cannot(friction_model):
    scores = errors(friction_model, make_log(9))
    assert scores["model"] < scores["formula"] / 10
    assert all(summary.method == "local" for summary in friction_model.summaries)


def test_the_formula_stands_alone_where_it_is_the_truth():
    model = fit_friction([make_log(friction=coulomb_viscous)], WITH_URDF)
    assert [summary.method for summary in model.summaries] == ["formula"] * 2
    assert "no local fit beats it" in model.summaries[0].description


def test_noise_is_not_corrected():
    log = make_log(friction=np.zeros_like)
    model = fit_friction([log], TorqueSource())
    assert "no clear gain on no correction" in model.summaries[0].description
    assert not OfflineRun(model, log).predict()[0].any()


def test_one_odd_fifth_of_a_log_does_not_cost_a_joint_its_correction():
    log = make_log(friction=coulomb_viscous)
    late = (log.time > log.time[0] + 32)[:, None]
    eased = replace(log, effort=log.effort - 0.7 * late * coulomb_viscous(log.velocity))
    assert all(
        summary.method != "none" for summary in fit_friction([eased], TorqueSource()).summaries
    )


def test_an_uncorrected_joint_counts_in_the_verdict_and_still_has_a_baseline():
    position = make_log().position.copy()
    position[:, 1] = 0.5 + 0.3 * np.sin(np.clip(np.arange(len(position)) / 100, 0, 7))  # 3 strokes.
    log = log_along(np.arange(len(position)) / 100, position, coulomb_viscous)
    model = fit_friction([log], WITH_URDF)
    verdict, scores = friction_verdict(model), OfflineRun(model, make_log(9, 10)).compare()
    assert re.search(r"removes 4\d% .* over 2 of 2 joints, including 'elbow'", verdict.headline)
    none, usual, formula, own = map(float, verdict.table[2][1:5])
    assert usual < none / 10
    assert formula == own == none
    assert scores["Coulomb + viscous"].rms["elbow"] < scores["no correction"].rms["elbow"] / 2


def test_friction_that_falls_with_speed_is_reported_with_no_negative_coefficient():
    log = make_log(friction=lambda velocity: np.sign(velocity) * (1 + np.exp(-abs(velocity))))
    coulomb, viscous, _, _ = fit_friction([log], WITH_URDF).coefficients["elbow"]
    assert viscous.value == 0
    assert coulomb.value == pytest.approx(np.mean(1 + np.exp(-abs(log.velocity[:, 1]))), abs=0.1)


def test_a_coupled_wrist_is_learned_from_the_other_joints_speed():
    def differential(velocity):
        motors = velocity @ np.array([[1, 1], [1, -1]])
        return (np.tanh(motors / 0.05) + 0.5 * motors) @ np.array([[1, 1], [1, -1]])

    model = fit_friction([make_log(seed, 120, differential) for seed in range(3)], WITH_URDF)
    scores = errors(model, make_log(9, 60, differential))
    assert "elbow speed" in model.summaries[0].description
    assert scores["model"] < scores["Coulomb + viscous"] / 5


def test_temperature_is_used_where_it_is_logged():
    def warm_log(seed):
        degrees = np.tile(30 + 20 * np.sin(np.arange(6000) / 500 + seed)[:, None], 2)
        log = make_log(seed, 60, lambda v: coulomb_viscous(v) * (1.6 - degrees / 50))
        return replace(log, temperature=degrees)

    model = fit_friction([warm_log(seed) for seed in range(3)], WITH_URDF)
    scores = errors(model, warm_log(9))
    assert "temperature" in model.summaries[0].description
    assert scores["model"] < scores["formula"] / 5


def test_uneven_stamps_gaps_and_garbage_rows_need_no_hand_work():
    log = make_log(0, 80)
    random = np.random.default_rng(0)
    kept = (random.random(len(log)) < 0.6) & ~((log.time > 30) & (log.time < 36))
    log = log.rows(kept)
    garbage = random.random(len(log)) < 0.03  # Too many to be left out as spikes.
    log = replace(log, valid=~garbage, effort=np.where(garbage[:, None], 1e6, log.effort))
    assert errors(fit_friction([log], WITH_URDF), make_log(9))["model"] < 0.002


@pytest.mark.parametrize("fault", ["is missing", "lags position by 0.15 s", "is 57.3 times"])
def test_bad_velocity_is_replaced_by_the_derivative_of_position(fault):
    log = make_log()
    velocity = {"is m": np.nan * log.velocity, "lags": np.roll(log.velocity, 15, axis=0)}
    log = replace(log, velocity=velocity.get(fault[:4], np.degrees(log.velocity)))
    model = fit_friction([log], WITH_URDF)
    assert fault in model.notes[0]
    assert errors(model, make_log(9))["model"] < 0.003


def test_ten_minutes_at_rest_leave_the_fit_as_it_was():
    log = make_log()
    position = np.vstack([log.position, np.tile(log.position[-1], (60_000, 1))])
    padded = log_along(np.arange(len(position)) / 100, position, lambda v: stribeck(v) + (v == 0))
    fits = [fit_friction([one], WITH_URDF) for one in (log, padded)]
    plain, rested = (OfflineRun(model, make_log(9)).predict()[0] for model in fits)
    assert np.sqrt(np.mean((plain - rested) ** 2)) < 0.01 * plain.std()


@pytest.mark.parametrize(
    ("effort", "reason"), [(np.nan, "was not logged"), (0, "is always 0"), (3.5, "is always 3.5")]
)
def test_a_joint_without_real_effort_is_left_uncorrected_and_unscored(effort, reason):
    log = with_elbow(make_log(), "effort", effort)
    model = fit_friction([log], WITH_URDF)
    view = OfflineRun(model, log)
    assert reason in model.summaries[1].description
    assert not view.predict()[0][:, 1].any()
    assert list(view.compare()["model"].rms) == ["shoulder"]


def test_a_joint_that_moved_one_way_is_corrected_that_way_and_never_assisted():
    position = make_log().position.copy()
    position[:, 1] = np.linspace(-1, 2, len(position))
    model = fit_friction([log_along(np.arange(len(position)) / 100, position)], WITH_URDF)
    forwards, backwards = (Drive(model).run(1, (0.3, way * 0.075))[-1, 1] for way in (1, -1))
    assert forwards == pytest.approx(stribeck(0.075), abs=0.05)
    assert backwards == 0
    assert Drive(model, assist=0.5).run(1, (0.3, 0.075), reference=False)[-1, 1] == 0
    assert "corrected only that way: 'elbow'" in " ".join(arm_verdict(model).remarks)


@pytest.mark.parametrize("axis", ["0 0 1", "0 1 0"])
def test_a_one_way_joint_whose_effort_has_the_wrong_sign_gets_no_torque(axis):
    urdf, position = URDF.replace('"0 1 0"', f'"{axis}"'), make_log().position.copy()
    position[:, 1] = np.linspace(-1, 2, len(position))
    log = log_along(np.arange(len(position)) / 100, position, urdf=urdf)
    try:
        model = fit_friction([with_elbow(log, "effort", -log.effort[:, 1])], TorqueSource(urdf))
    except InputError:
        return
    assert model.max_torque[1] == 0


def test_an_arm_that_never_moved_is_refused():
    with pytest.raises(InputError, match="hardly moved"):
        fit_friction([log_along(np.arange(500) / 100, np.ones((500, 2)))], WITH_URDF)


def test_gravity_without_a_model_is_refused_with_three_ways_on():
    log = make_log()
    with pytest.raises(InputError, match=r"--urdf.*model_effort.*--effort-is-residual"):
        fit_friction([replace(log, model_effort=np.nan * log.effort)], TorqueSource())


@pytest.mark.parametrize(("constant", "cause"), [(8.0, "amperes"), (-1.0, "opposite sign")])
def test_effort_in_amperes_or_reversed_is_noticed_and_can_be_mended(constant, cause):
    log, fresh = (replace(one, effort=one.effort / constant) for one in (make_log(), make_log(9)))
    with pytest.raises(InputError, match=cause):
        fit_friction([log], WITH_URDF)
    model = fit_friction([log], WITH_URDF, torque_constants=dict.fromkeys(JOINTS, constant))
    assert errors(model, fresh)["model"] < 0.002


def test_a_urdf_may_have_more_joints_than_the_log():
    position = make_log().position * (1, 0)
    log = log_along(np.arange(len(position)) / 100, position).select(JOINTS[:1])
    model = fit_friction([log], WITH_URDF)
    assert model.joints == JOINTS[:1]
    assert errors(model, log)["model"] < 0.002


def test_a_continuous_joint_gives_the_same_model_as_a_revolute_one(friction_model):
    endless = replace(friction_model, source=TorqueSource(URDF.replace("revolute", "continuous")))
    log = make_log(9, 10)
    assert OfflineRun(endless, log).residual() == pytest.approx(
        OfflineRun(friction_model, log).residual()
    )


def test_a_saved_model_predicts_exactly_the_same(friction_model, arm_files):
    log = make_log(9, 10)
    loaded = load_model(arm_files.friction)
    assert np.array_equal(
        OfflineRun(loaded, log).predict(), OfflineRun(friction_model, log).predict()
    )


@pytest.mark.parametrize("odd", ["joints", "max_torque", "tables", "second_inputs"])
def test_a_model_whose_arrays_disagree_is_refused(friction_model, tmp_path, odd):
    curves = friction_model.curves
    second_inputs = curves.second_inputs.copy()
    second_inputs[0, 0, :2] = VELOCITY, len(JOINTS)  # The speed of a joint that is not there.
    changes = {
        "joints": {"joints": (*JOINTS, "wrist")},
        "max_torque": {"max_torque": friction_model.max_torque[:1]},
        "tables": {"curves": curves._replace(tables=curves.tables[:1])},
        "second_inputs": {"curves": curves._replace(second_inputs=second_inputs)},
    }
    save_model(tmp_path / "model.npz", replace(friction_model, **changes[odd]))
    with pytest.raises(FileError, match="damaged"):
        load_model(tmp_path / "model.npz")


def test_a_model_torque_of_zero_is_refused():
    log = make_log()
    with pytest.raises(InputError, match="zero on every joint"):
        fit_friction([replace(log, model_effort=0 * log.effort)], TorqueSource())


def test_joints_are_in_the_urdfs_order_and_those_not_asked_for_still_load_the_rest():
    model = fit_friction([make_log().select(JOINTS[::-1])], WITH_URDF, only=["shoulder"])
    assert model.joints == JOINTS
    assert "not asked for" in model.summaries[1].description
    assert model.summaries[0].held_out_rms["model"] < 0.1


def test_a_joint_that_was_not_asked_for_is_left_out_of_the_verdicts_figures():
    verdict = friction_verdict(fit_friction([make_log()], WITH_URDF, only=["shoulder"]))
    assert "over 1 of 2 joints (the others have no score)" in verdict.headline
    assert not any("record longer" in remark for remark in verdict.remarks)


def test_the_verdict_says_where_friction_falls_with_speed():
    def falling(velocity):
        return np.sign(velocity) * (3 - abs(velocity) * [1, -1])

    remarks = arm_verdict(fit_friction([make_log(friction=falling)], WITH_URDF)).remarks
    assert any("the friction of 'shoulder' falls with speed" in remark for remark in remarks)


def test_where_torque_does_not_depend_on_acceleration_the_truest_filter_is_chosen():
    log = make_log(seconds=15, friction=coulomb_viscous, noise=0.02)
    residual = replace(log, effort=log.effort - log.model_effort)
    model = fit_friction([residual], TorqueSource(effort_is_residual=True))
    assert list(model.smoothing) == [0.02, 0.02]
