import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from localfit_ros.errors import InputError
from localfit_ros.friction.control.corrector import Corrector
from localfit_ros.friction.control.health import warning
from localfit_ros.friction.control.limits import CorrectorSettings
from localfit_ros.friction.control.records import State
from localfit_ros.friction.curves import SINE
from localfit_ros.friction.fitting.fit import fit_friction
from localfit_ros.friction.model import TorqueSource
from localfit_ros.friction.offline import OfflineRun, with_references
from localfit_ros.robot.joints import LONGEST_WAIT
from support import six_joints
from support.arms import HOME, JOINTS, make_log, stribeck
from support.drive import SPEED, STEP, Drive


@pytest.fixture
def drive(friction_model):
    return Drive(friction_model)


def test_the_correction_ramps_up_to_the_friction(drive):
    outputs = drive.run()
    assert outputs[-1] == pytest.approx(stribeck(SPEED), abs=0.1)
    assert outputs[25] == pytest.approx(outputs[-1] / 2, rel=0.01)
    assert list(drive.corrector.latest.states) == [State.ACTIVE] * 2


def test_it_ramps_up_however_long_it_has_waited_for_joint_states(drive):
    drive.corrector.expire(5.0)
    outputs = drive.run()
    assert outputs[25] == pytest.approx(outputs[-1] / 2, rel=0.01)


def test_with_the_reference_it_publishes_what_predict_gives(friction_model):
    log, corrector, published = make_log(9, 10), Corrector(friction_model), []
    for state, reference in with_references(log.messages(), log):
        corrector.set_reference(*reference[1:5])
        corrector.step(*state[:5])
        published.append(corrector.latest.effort)
    offline, _ = OfflineRun(friction_model, log).predict()
    assert np.array_equal(published[52:], offline[52:])  # Once it has ramped up.
    assert offline.any()


def test_order_and_extra_joints_change_nothing(drive, friction_model):
    names, position, velocity = ["elbow", "finger", "shoulder"], (0.5, 9, 0.6), (-0.3, 9, 0.5)
    assert np.array_equal(Drive(friction_model).run(1, velocity, position, names), drive.run())


@pytest.mark.parametrize("velocity", [(), (np.nan, np.nan), (np.inf, 1e20), (0.5,)])
def test_missing_or_bad_velocity_ramps_to_zero(drive, velocity):
    start = drive.run()[-1]
    outputs = drive.run(0.2, velocity)
    assert (abs(outputs[0]) > abs(start) / 2).all()
    assert not outputs[-1].any()
    assert list(drive.corrector.latest.states) == [State.INVALID] * 2
    assert drive.corrector.reader.trackers["faulty"].all()


def test_one_bad_position_zeroes_every_joint_whose_load_needs_it(drive):
    drive.run()
    assert not drive.run(0.2, position=(np.nan, 0.5))[-1].any()


def test_gripper_messages_between_the_arms_change_nothing(drive, friction_model):
    def gripper(corrector):
        assert not corrector.step(99.0, ["finger"], [0.0], [0.0])

    assert np.array_equal(Drive(friction_model).run(before=gripper), drive.run())


@pytest.mark.parametrize("clock", [-0.012, 1e6])
def test_joints_from_two_publishers_are_joined_and_each_must_stay_fresh(drive, clock):
    def elbow(corrector):
        corrector.set_reference(["elbow"], HOME[1:], SPEED[1:])
        corrector.step(drive.time + clock, ["elbow"], HOME[1:], SPEED[1:])

    shoulder = {"velocity": SPEED[:1], "position": HOME[:1], "names": ["shoulder"]}
    assert drive.run(before=elbow, **shoulder)[-1] == pytest.approx(stribeck(SPEED), abs=0.1)
    assert not drive.run(0.3, **shoulder)[-1].any()
    assert "stale or not a number for 'elbow'." in warning(drive.corrector)


def test_looping_stamps_go_on(friction_model):
    corrector = Corrector(friction_model)
    for stamp in [10.0, 10.01, *np.arange(1, 80) / 100]:
        corrector.set_reference(JOINTS, HOME, SPEED)
        corrector.step(stamp, JOINTS, HOME, SPEED)
    assert corrector.latest.effort == pytest.approx(stribeck(SPEED), abs=0.1)


def test_with_no_reference_the_default_is_no_torque_at_all(wrong_mass_model):
    model = replace(
        wrong_mass_model, source=replace(wrong_mass_model.source, effort_is_command=True)
    )
    drive, motion = Drive(model), (np.full(6, 0.3), six_joints.HOME, six_joints.NAMES)
    assert not drive.run(1, *motion, reference=False).any()
    assert set(drive.corrector.latest.states) == {State.NO_REFERENCE}
    assert drive.run(1, *motion)[-1].all()


def test_gravity_error_in_an_older_models_friction_is_left_out_too(friction_model):
    formula = friction_model.curves.formula.copy()
    formula[:, SINE] = 30
    curves = friction_model.curves._replace(formula=formula)
    older = replace(friction_model, curves=curves, max_torque=np.full(2, 50.0), holds_at_rest=False)
    for speed in SPEED, -SPEED, 0 * SPEED:
        assert abs(Drive(older).run(1, speed)[-1]).max() < 2 * stribeck(0.02)
    drive = Drive(older, correct_gravity=True)
    assert drive.run()[-1].min() > 10
    drive.corrector.configure(CorrectorSettings(correct_gravity=False))
    assert drive.run()[-1] == pytest.approx(Drive(older).run()[-1])


def test_holding_torque_fades_when_its_limit_is_changed(wrong_mass_model):
    drive = Drive(wrong_mass_model, correct_gravity=True)
    motion = np.zeros(6), six_joints.HOME, six_joints.NAMES
    outputs = [drive.run(1, *motion)]
    for limit in 0.0, 50.0:
        drive.corrector.configure(CorrectorSettings(correct_gravity=True, max_torque=[limit]))
        outputs.append(drive.run(1, *motion))
    weight = outputs[0][-1]
    assert (outputs[1][-1].any(), outputs[2][-1]) == (False, pytest.approx(weight))
    assert abs(np.diff(np.vstack(outputs), axis=0)).max() < 0.021 * abs(weight).max() > 0.02


def test_each_step_gives_an_array_of_its_own(drive):
    drive.run(0.1)
    first = drive.corrector.step(drive.time, JOINTS, HOME, SPEED)
    assert (abs(first.effort) < abs(drive.run()[-1]) / 2).all()


def test_velocity_flipping_at_rest_gives_a_steady_zero(friction_model):
    drive = Drive(friction_model, assist=0.5)
    for flip in range(200):
        assert not drive.run(STEP, (-1) ** flip * np.array([0.003, 0.003]), reference=False).any()
    assert list(drive.corrector.latest.states) == [State.AT_REST] * 2


def test_the_dead_band_follows_the_noise_of_the_log():
    drive = Drive(fit_friction([make_log(noise=0.005)], TorqueSource()), assist=0.5)
    noise = np.random.default_rng(0).normal(0, 0.005, (2000, 2))
    assert (
        abs(np.vstack([drive.run(STEP, velocity, reference=False) for velocity in noise])).max()
        < 0.3
    )


def test_the_reference_is_used_while_it_is_fresh(drive):
    outputs = drive.run(velocity=(0, 0), reference=SPEED)
    assert outputs[-1] == pytest.approx(stribeck(SPEED), abs=0.1)
    assert not drive.run(0.22, velocity=(0, 0), reference=False)[-1].any()


def test_a_model_from_a_torque_column_works_without_the_load():
    outputs = Drive(fit_friction([make_log()], TorqueSource())).run()
    assert outputs[-1] == pytest.approx(stribeck(SPEED), abs=0.1)


def test_beyond_the_speeds_seen_the_formula_is_held_and_trust_is_gone(drive):
    fast, faster = drive.run(2, (2, 2))[-1], drive.run(2, (20, 20))[-1]
    assert faster == pytest.approx(fast, rel=0.05)
    assert not drive.corrector.latest.trust.any()


def test_the_local_part_fades_without_a_jump(friction_model):
    signals = np.zeros((2000, 5, 2))
    signals[:, 0] = np.linspace(0.5, 2, 2000)[:, None]
    local = friction_model.curves.predict(signals)[0]
    local -= friction_model.formula_alone().curves.predict(signals)[0]
    assert abs(np.diff(local, axis=0)).max() < 0.05 * abs(local).max()
    assert not local[-1].any()


def test_disabling_and_gain_changes_ramp(drive):
    full = drive.run()[-1]
    drive.corrector.configure(CorrectorSettings(gains=[0.5, 0.0]))
    outputs = drive.run()
    assert outputs[0] == pytest.approx(0.98 * full)
    assert outputs[-1] == pytest.approx(full * (0.5, 0))
    drive.corrector.enabled = False
    assert not drive.run()[-1].any()
    assert list(drive.corrector.latest.states) == [State.DISABLED] * 2


def test_the_gate_scales_the_correction_only_when_asked_and_silence_is_zero(drive, friction_model):
    full = drive.run(before=lambda corrector: corrector.set_gate(0.0))[-1]
    gated = Drive(friction_model, gate_scales_correction=True)
    assert gated.run(before=lambda c: c.set_gate(0.5))[-1] == pytest.approx(full / 2)
    assert not gated.run()[-1].any()
    assert list(gated.corrector.latest.states) == [State.GATED] * 2


def test_a_new_model_carries_on_from_the_old_output(drive, friction_model):
    before = drive.run()[-1]
    old, drive.corrector = drive.corrector, Corrector(friction_model)
    drive.corrector.take_over(old)
    assert abs(drive.run() - before).max() < 0.01  # No time passes in the first step alone.


def test_a_model_with_other_joints_cannot_take_over_limits_given_by_joint(friction_model):
    settings, swapped = (
        CorrectorSettings(gains=[1, 0]),
        replace(friction_model, joints=JOINTS[::-1]),
    )
    with pytest.raises(InputError, match="restart the node"):
        Corrector(swapped, settings).take_over(Corrector(friction_model, settings))


def test_limits_of_the_wrong_length_are_refused_and_the_old_ones_stay(drive):
    drive.corrector.configure(CorrectorSettings(gains=[0.5]))
    with pytest.raises(InputError, match="gains has 3 numbers"):
        drive.corrector.configure(CorrectorSettings(gains=[0, 0, 0], gate_scales_correction=True))
    assert drive.run()[-1] == pytest.approx(stribeck(SPEED) / 2, abs=0.05)


@pytest.mark.parametrize("seed", range(20))
def test_no_sequence_of_messages_breaks_the_clamp_or_the_rate_limit(friction_model, seed):
    random = np.random.default_rng(seed)
    most, rate = random.uniform(0.5, 4, 2), random.uniform(5, 200, 2)
    settings = CorrectorSettings(
        max_torque=most, max_rate=rate, ramp_time=0.02, gains=[1.5], learn=seed % 2 == 1
    )
    corrector, stamp = Corrector(friction_model, settings), 0.0

    def numbers(count):
        wild = random.choice([np.nan, np.inf, -1e20, 900.0, 1e300, 0.0], count)
        values = np.where(random.random(count) < 0.05, wild, random.normal(size=count))
        return values[: count if random.random() < 0.95 else 0]

    for _ in range(500):
        names = list(random.choice([*JOINTS, "finger"], 3, replace=random.random() < 0.2))
        before, event, elapsed = corrector.latest.effort, random.random(), 0.0
        if event < 0.6:
            stamp += random.choice([0.002, 0.01, 0, -0.01, 5, -5], p=[0.4, 0.4, *[0.05] * 4])
            if corrector.step(stamp, names, numbers(3), numbers(3), numbers(3)):
                steps = np.nan_to_num(corrector.reader.measured.steps)
                elapsed = min(steps.max(), LONGEST_WAIT)
        elif event < 0.88:
            corrector.set_reference(names, numbers(3), numbers(3), numbers(3))
        elif event < 0.9:
            corrector.expire(0.02)
        elif event < 0.95:
            corrector.set_gate(random.choice([np.nan, -1, 0.5, 1, 7]))
            corrector.configure(replace(settings, gate_scales_correction=random.random() < 0.3))
        else:
            corrector.enabled = bool(random.random() < 0.8)
        after = corrector.latest.effort
        fell = (after * before >= 0) & (abs(after) < abs(before))
        assert (abs(after) <= most).all()
        assert (fell | (abs(after - before) <= rate * elapsed + 1e-12)).all()
        assert ((corrector.latest.trust >= 0) & (corrector.latest.trust <= 1 + 1e-12)).all()


def test_a_reference_does_not_hide_a_dead_sensor(drive):
    dead = {"position": (np.nan, np.nan), "velocity": ()}
    assert not drive.run(reference=SPEED, **dead).any()


@pytest.mark.parametrize("jump", [0.15, 0.3, 3600, -0.05, -3600])
def test_a_jump_of_the_clock_changes_nothing(drive, jump):
    full = drive.run()[-1]
    drive.time += jump
    assert drive.run() == pytest.approx(np.tile(full, (100, 1)))


def test_stamps_that_become_too_sparse_do_not_freeze_the_torque(drive):
    drive.run()
    for stamp in drive.time + np.arange(1, 6):
        drive.corrector.set_reference(JOINTS, HOME, SPEED)
        drive.corrector.step(stamp, JOINTS, HOME, SPEED)
    assert not drive.corrector.latest.effort.any()


def test_a_rate_limit_holds_on_a_reversal(friction_model):
    drive = Drive(friction_model, max_rate=[2.0])
    outputs = np.vstack([drive.run(2), drive.run(3, -SPEED)])
    assert abs(np.diff(outputs, axis=0)).max() == pytest.approx(2 * STEP)
    assert outputs[-1] == pytest.approx(-stribeck(SPEED), abs=0.1)


@pytest.mark.parametrize(
    ("failure", "seconds"),
    [({"position": (np.nan, np.nan)}, 0.1), ({"velocity": (0, 0), "reference": False}, 0.22)],
    ids=["joint state", "reference"],
)
def test_torque_falls_once_and_soon_after_its_input_fails_whatever_max_rate_is(
    friction_model, failure, seconds
):
    drive = Drive(friction_model, max_rate=[2.0])
    outputs = abs(np.vstack([drive.run(2)[-1], drive.run(seconds, **failure)]))
    assert (outputs[0] > 2).all()
    assert (np.diff(outputs, axis=0) <= 0).all()
    assert outputs[-1] == pytest.approx(0, abs=1e-9)


def test_on_silence_it_is_zero_at_once_and_a_repeated_stamp_does_not_revive_it(friction_model):
    drive = Drive(friction_model, max_rate=[2.0])
    drive.run(2)
    drive.corrector.expire()
    assert not drive.corrector.latest.effort.any()
    drive.corrector.step(drive.time, JOINTS, HOME, SPEED)
    assert list(drive.corrector.latest.states) == [State.STALE] * 2


@pytest.mark.parametrize("rate", [5, 10, 30, 1000])
@pytest.mark.parametrize("reference_rate", [10, 500])
def test_the_whole_correction_comes_at_any_rate(friction_model, rate, reference_rate):
    corrector, jitter = Corrector(friction_model), np.random.default_rng(0).uniform(-0.1, 0.1, 3000)
    states = [(1 + (row + jitter[row]) / rate, True) for row in range(3 * rate)]
    references = [(1 + row / reference_rate, False) for row in range(3 * reference_rate)]
    late = []
    for stamp, is_state in sorted(states + references):
        if not is_state:
            corrector.set_reference(JOINTS, HOME, SPEED, stamp=stamp)
        elif corrector.step(stamp, JOINTS, HOME, SPEED) and stamp > 3:
            late.append(corrector.latest.effort)
    assert abs(late - stribeck(SPEED)).max() < 0.1
    assert corrector.reader.measured.valid_for > 1.2 / rate


def test_states_that_are_too_slow_get_nothing_and_the_cause_is_known(friction_model):
    corrector = Corrector(friction_model)
    for stamp in range(1, 20):
        corrector.set_reference(JOINTS, HOME, SPEED)
        corrector.step(stamp, JOINTS, HOME, SPEED)
        assert not corrector.latest.effort.any()
    assert corrector.reader.measured.too_slow()


def test_a_reference_whose_stamp_has_frozen_expires(drive):
    def hung(corrector):
        corrector.set_reference(JOINTS, HOME, SPEED, stamp=7.0)

    drive.run()
    assert not drive.run(0.25, velocity=(0, 0), reference=False, before=hung)[-1].any()


def test_max_torque_cannot_pass_half_the_urdfs_effort_limit(friction_model):
    corrector = Corrector(friction_model, CorrectorSettings(max_torque=[20.0, 500.0]))
    assert list(corrector.limits.max_torque) == [20, 50]


@pytest.mark.parametrize("turns", [1, -2])
def test_the_same_pose_some_turns_on_gets_the_same_torque(turns):
    log = make_log()
    sagging = replace(log, effort=log.effort - log.model_effort + 2 * np.sin(log.position))
    model = fit_friction([sagging], TorqueSource(effort_is_residual=True))
    here, there = Drive(model), Drive(model)
    turned = np.add(HOME, 2 * np.pi * turns)
    assert model.curves_without_load.formula[1, SINE] != 0
    assert there.run(position=turned) == pytest.approx(here.run())
    assert there.corrector.latest.trust == pytest.approx(here.corrector.latest.trust)
    there.run(position=np.add(HOME, (0, 2.5)))
    assert there.corrector.latest.trust[1] == 0


def test_a_reference_that_is_too_slow_is_named(drive):
    for _ in range(8):
        drive.corrector.set_reference(JOINTS, HOME, SPEED, stamp=drive.time)
        drive.run(0.5, reference=False)
    assert "publish it at 5 Hz or more" in warning(drive.corrector)


def test_nothing_is_compiled_in_a_step(arm_files):
    script = f"""
import gc, pathlib
from localfit_ros.compiled import numba
from localfit_ros.friction.format import load_model
from support.arms import LOADED, make_log
from support.drive import Drive, feed

def compiled():
    loops = [one for one in gc.get_objects() if type(one) is numba.core.registry.CPUDispatcher]
    return {{(one.__name__, len(one.signatures)) for one in loops if "localfit" in one.__module__}}

log = make_log(5, 5, urdf=LOADED)
corrector = Drive(load_model(pathlib.Path("{arm_files.friction}")), learn=True).corrector
before = compiled()
feed(corrector, log), feed(corrector, log, reference=False), corrector.set_gate(1)
corrector.set_sensor("temperature", ["elbow"], [30]), corrector.expire()
assert compiled() == before, compiled() - before
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[2])


def test_the_controllers_own_viscous_term_is_not_added_again(friction_model):
    own = Drive(friction_model, joints={"elbow": {"ff_velocity_scale": 2.0}}).run()[-1]
    assert Drive(friction_model).run()[-1] - own == pytest.approx([0, 2 * SPEED[1]])
