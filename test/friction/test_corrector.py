from dataclasses import replace

import numpy as np
import pytest

from localfit_ros.errors import InputError
from localfit_ros.friction.corrector import Corrector, Settings
from localfit_ros.friction.fit import fit_friction
from localfit_ros.friction.limits import State
from localfit_ros.friction.model import TorqueSource
from localfit_ros.friction.offline import LogView
from support.arms import HOME, JOINTS, make_log, stribeck

SPEED = np.array([0.5, -0.3])
STEP = 0.01


class Drive:
    """Feeds a corrector at 100 Hz."""

    def __init__(self, model, **settings):
        self.corrector, self.time = Corrector(model, Settings(**settings)), 1.0

    def run(self, seconds=1.0, velocity=SPEED, position=HOME, names=JOINTS, before=None):
        outputs = []
        for _ in range(round(seconds / STEP)):
            self.time += STEP
            if before:
                before(self.corrector)
            self.corrector.step(self.time, names, position, velocity)
            outputs.append(self.corrector.output.copy())
        return np.array(outputs)


@pytest.fixture
def drive(friction_model):
    return Drive(friction_model)


def test_the_correction_ramps_up_to_the_friction(drive):
    outputs = drive.run()
    assert outputs[-1] == pytest.approx(stribeck(SPEED), abs=0.1)
    assert outputs[24] == pytest.approx(outputs[-1] / 2, rel=0.01)
    assert list(drive.corrector.states) == [State.ACTIVE] * 2


def test_with_the_reference_it_gives_what_predict_gives(friction_model):
    log, corrector = make_log(9, 10), Corrector(friction_model)
    offline, compared = LogView(friction_model, log).predict()[0], 0
    for row, state in enumerate(log.messages()):
        corrector.follow(state.names, state.position, state.velocity)
        corrector.step(state.stamp, state.names, state.position, state.velocity)
        plain = (corrector.states == State.ACTIVE) & (abs(state.velocity) > 0.004) & (row > 50)
        assert corrector.output[plain] == pytest.approx(offline[row, plain], abs=1e-9)
        compared += plain.sum()
    assert compared > 1500


def test_order_and_extra_joints_change_nothing(drive, friction_model):
    names, position, velocity = ["elbow", "finger", "shoulder"], (0.5, 9, 0.6), (-0.3, 9, 0.5)
    assert np.array_equal(Drive(friction_model).run(1, velocity, position, names), drive.run())


@pytest.mark.parametrize("velocity", [(), (np.nan, np.nan), (np.inf, 1e20), (0.5,)])
def test_missing_or_bad_velocity_ramps_to_zero(drive, velocity):
    start = drive.run()[-1]
    outputs = drive.run(0.2, velocity)
    assert (abs(outputs[0]) > abs(start) / 2).all()
    assert not outputs[-1].any()
    assert list(drive.corrector.states) == [State.INVALID] * 2
    assert drive.corrector.faulty_joints() == list(JOINTS)


def test_one_bad_position_zeroes_every_joint_whose_load_needs_it(drive):
    drive.run()
    assert not drive.run(0.2, position=(np.nan, 0.5))[-1].any()


def test_gripper_messages_between_the_arms_change_nothing(drive, friction_model):
    def gripper(corrector):
        assert not corrector.step(99.0, ["finger"], [0.0], [0.0])

    assert np.array_equal(Drive(friction_model).run(before=gripper), drive.run())


def test_joints_from_two_publishers_are_joined_and_each_must_stay_fresh(drive):
    def elbow(corrector):
        corrector.step(drive.time - 0.012, ["elbow"], HOME[1:], SPEED[1:])

    shoulder = {"velocity": SPEED[:1], "position": HOME[:1], "names": ["shoulder"]}
    assert drive.run(before=elbow, **shoulder)[-1] == pytest.approx(stribeck(SPEED), abs=0.1)
    assert not drive.run(0.3, **shoulder)[-1].any()
    assert drive.corrector.faulty_joints() == ["elbow"]


@pytest.mark.parametrize("stamps", [[10.0, 10.1, 0.0, 0.0, *np.arange(80) / 100], [0.0] * 80])
def test_looping_and_zero_stamps_go_on(friction_model, stamps):
    corrector = Corrector(friction_model)
    for stamp in stamps:
        corrector.step(stamp, JOINTS, HOME, SPEED)
    assert corrector.output == pytest.approx(stribeck(SPEED), abs=0.1)


def test_velocity_flipping_at_rest_gives_a_steady_zero(drive):
    for flip in range(200):
        assert not drive.run(STEP, (-1) ** flip * np.array([0.001, 0.001])).any()
    assert list(drive.corrector.states) == [State.AT_REST] * 2


def test_the_dead_band_follows_the_noise_of_the_log():
    drive = Drive(fit_friction([make_log(noise=0.005)], TorqueSource()))
    noise = np.random.default_rng(0).normal(0, 0.005, (2000, 2))
    assert abs(np.vstack([drive.run(STEP, velocity) for velocity in noise])).max() < 0.3


def test_the_reference_is_used_while_it_is_fresh(drive):
    outputs = drive.run(velocity=(0, 0), before=lambda c: c.follow(JOINTS, HOME, SPEED))
    assert outputs[-1] == pytest.approx(stribeck(SPEED), abs=0.1)
    assert not drive.run(0.2, velocity=(0, 0))[-1].any()


def test_a_model_from_a_torque_column_works_without_the_load():
    outputs = Drive(fit_friction([make_log()], TorqueSource())).run()
    assert outputs[-1] == pytest.approx(stribeck(SPEED), abs=0.1)


def test_beyond_the_speeds_seen_the_formula_is_held_and_trust_is_gone(drive):
    fast, faster = drive.run(2, (2, 2))[-1], drive.run(2, (20, 20))[-1]
    assert faster == pytest.approx(fast, rel=0.05)
    assert not drive.corrector.trust.any()


def test_the_local_part_fades_without_a_jump(friction_model):
    signals = np.zeros((2000, 5, 2))
    signals[:, 0] = np.linspace(0.5, 2, 2000)[:, None]
    local = friction_model.curves.predict(signals)[0]
    local -= friction_model.formula_alone().curves.predict(signals)[0]
    assert abs(np.diff(local, axis=0)).max() < 0.05 * abs(local).max()
    assert not local[-1].any()


def test_disabling_and_gain_changes_ramp(drive):
    full = drive.run()[-1]
    drive.corrector.configure(Settings(gains=[0.5, 0.0]))
    outputs = drive.run()
    assert outputs[0] == pytest.approx(0.98 * full)
    assert outputs[-1] == pytest.approx(full * (0.5, 0))
    drive.corrector.enabled = False
    assert not drive.run()[-1].any()
    assert list(drive.corrector.states) == [State.DISABLED] * 2


def test_the_gate_scales_the_correction_only_when_asked_and_silence_is_zero(drive, friction_model):
    full = drive.run(before=lambda corrector: corrector.set_gate(0.0))[-1]
    gated = Drive(friction_model, gate_scales_correction=True)
    assert gated.run(before=lambda c: c.set_gate(0.5))[-1] == pytest.approx(full / 2)
    assert not gated.run()[-1].any()
    assert list(gated.corrector.states) == [State.GATED] * 2


def test_a_new_model_carries_on_from_the_old_output(drive, friction_model):
    before = drive.run()[-1]
    old, drive.corrector = drive.corrector, Corrector(friction_model)
    drive.corrector.take_over(old)
    assert drive.run(STEP)[0] == pytest.approx(before, abs=0.01)


def test_a_model_with_other_joints_cannot_take_over_limits_given_by_joint(friction_model):
    settings, swapped = Settings(gains=[1, 0]), replace(friction_model, joints=JOINTS[::-1])
    with pytest.raises(InputError, match="restart the node"):
        Corrector(swapped, settings).take_over(Corrector(friction_model, settings))


def test_limits_of_the_wrong_length_are_refused_and_the_old_ones_stay(drive):
    with pytest.raises(InputError, match="gains has 3 numbers"):
        drive.corrector.configure(Settings(gains=[0, 0, 0]))
    assert drive.run()[-1].all()


@pytest.mark.parametrize("seed", range(20))
def test_no_sequence_of_messages_breaks_the_clamp_or_the_rate_limit(friction_model, seed):
    random = np.random.default_rng(seed)
    most, rate = random.uniform(0.5, 4, 2), random.uniform(5, 200, 2)
    settings = Settings(
        max_torque=most, max_rate=rate, ramp_time=0.02, gains=[1.5], learn=seed % 2 == 1
    )
    corrector, stamp = Corrector(friction_model, settings), 0.0

    def numbers(count):
        wild = random.choice([np.nan, np.inf, -1e20, 900.0, 1e300, 0.0], count)
        values = np.where(random.random(count) < 0.05, wild, random.normal(size=count))
        return values[: count if random.random() < 0.95 else 0]

    for _ in range(500):
        names = list(random.choice([*JOINTS, "finger"], 3, replace=random.random() < 0.2))
        before, event, elapsed = corrector.output.copy(), random.random(), 0.0
        if event < 0.7:
            step = random.choice([0.002, 0.01, 0, -0.01, 5, -5], p=[0.4, 0.4, *[0.05] * 4])
            stamp += step
            if corrector.step(stamp, names, numbers(3), numbers(3), numbers(3)):
                assert 0 <= corrector.clock.step <= settings.timeout
                elapsed = corrector.clock.step + corrector.clock.gap
        elif event < 0.85:
            corrector.follow(names, numbers(3), numbers(3), numbers(3))
        elif event < 0.9:
            corrector.expire(elapsed := 0.02)
        elif event < 0.95:
            corrector.set_gate(random.choice([np.nan, -1, 0.5, 1, 7]))
            corrector.configure(replace(settings, gate_scales_correction=random.random() < 0.3))
        else:
            corrector.enabled = bool(random.random() < 0.8)
        assert (abs(corrector.output) <= most).all()
        assert (abs(corrector.output - before) <= rate * elapsed + 1e-12).all()
        assert ((corrector.trust >= 0) & (corrector.trust <= 1 + 1e-12)).all()


def test_a_reference_does_not_hide_a_dead_sensor(drive):
    dead = {"position": (np.nan, np.nan), "velocity": ()}
    assert not drive.run(before=lambda c: c.follow(JOINTS, HOME, SPEED), **dead).any()


def test_after_a_gap_it_ramps_up_again_as_listeners_have_dropped_it(drive):
    full = drive.run()[-1]
    drive.time += 0.3
    assert (abs(drive.run(STEP)[0]) < 0.05 * abs(full)).all()
