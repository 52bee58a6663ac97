from dataclasses import replace

import numpy as np
import pytest

from localfit_ros.errors import InputError
from localfit_ros.friction.control.corrector import Corrector
from localfit_ros.friction.control.feedforward import add_feedforward
from localfit_ros.friction.control.limits import CorrectorSettings
from localfit_ros.robot.trajectory import Trajectory
from support.arms import HOME, JOINTS, stribeck

REST = np.zeros((3, 2))
WAYPOINTS = np.array([HOME, (1.2, 0.0), HOME])
THERE_AND_BACK = Trajectory(JOINTS, np.array([0, 2.0, 4.0]), WAYPOINTS, REST, REST)


@pytest.fixture
def corrector(friction_model):
    return Corrector(friction_model)


@pytest.mark.parametrize("given", [{}, {"acceleration": None}, {"velocity": None}])
def test_the_controller_would_follow_the_same_motion(corrector, given):
    trajectory = replace(THERE_AND_BACK, **given)
    dense, times = add_feedforward(corrector, trajectory), np.linspace(0, 4, 333)
    assert np.diff(dense.time).max() == pytest.approx(0.005)
    assert dense.sample(times) == pytest.approx(trajectory.sample(times), abs=1e-9)


def test_effort_is_the_friction_and_starts_and_ends_on_zero(corrector):
    dense = add_feedforward(corrector, THERE_AND_BACK)
    moving = abs(dense.velocity) > 0.05
    assert dense.effort[moving] == pytest.approx(stribeck(dense.velocity)[moving], abs=0.15)
    assert not dense.effort[[0, -1]].any()


def test_a_trajectory_that_ends_at_speed_ends_on_zero_within_the_rate_limit(corrector):
    dense = add_feedforward(corrector, replace(THERE_AND_BACK, velocity=np.add(REST, (0.5, -0.5))))
    rates = abs(np.diff(dense.effort, axis=0)) / np.diff(dense.time)[:, None]
    assert (rates <= corrector.model.max_rate * (1 + 1e-9)).all()
    assert not dense.effort[-1].any()


def test_it_adds_to_effort_that_is_there_and_adds_the_rigid_body_on_request(corrector):
    plain = add_feedforward(corrector, THERE_AND_BACK)
    loaded = add_feedforward(
        corrector, replace(THERE_AND_BACK, effort=REST + 7), add_rigid_body=True
    )
    body = corrector.model.rigid_body().torques(plain.position, plain.velocity, plain.acceleration)
    assert loaded.effort == pytest.approx(plain.effort + 7 + body)


def test_it_obeys_gain_and_enable(corrector):
    full = add_feedforward(corrector, THERE_AND_BACK)
    corrector.configure(CorrectorSettings(gains=[0.5, 0]))
    moving = abs(full.velocity[:, 0]) > 0.05
    scaled = add_feedforward(corrector, THERE_AND_BACK).effort
    assert scaled[moving] == pytest.approx(full.effort[moving] * (0.5, 0))
    corrector.enabled = False
    assert not add_feedforward(corrector, THERE_AND_BACK).effort.any()


def test_joints_go_by_name_and_strangers_get_nothing(corrector):
    rest = np.zeros((3, 3))
    position = np.column_stack([WAYPOINTS[:, 1], [0, 1, 0], WAYPOINTS[:, 0]])
    mixed = Trajectory(("elbow", "finger", "shoulder"), THERE_AND_BACK.time, position, rest, rest)
    effort = add_feedforward(corrector, mixed).effort
    assert effort[:, [2, 0]] == pytest.approx(add_feedforward(corrector, THERE_AND_BACK).effort)
    assert not effort[:, 1].any()


def test_a_joint_that_is_left_out_must_have_a_known_position(corrector):
    shoulder = Trajectory(JOINTS[:1], THERE_AND_BACK.time, WAYPOINTS[:, :1])
    with pytest.raises(InputError, match="depends on 'elbow'"):
        add_feedforward(corrector, shoulder)
    corrector.step(1.0, JOINTS, HOME, (0, 0))
    assert add_feedforward(corrector, shoulder).effort.any()
    corrector.expire()
    with pytest.raises(InputError, match="depends on 'elbow'"):
        add_feedforward(corrector, shoulder)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"time": np.zeros(3)}, "later time_from_start"),
        ({"time": np.array([0, 1, 1e6])}, "limit is 200000"),
        ({"joints": ("a", "b")}, "none of the model's joints"),
    ],
)
def test_an_unusable_trajectory_is_refused(corrector, change, cause):
    with pytest.raises(InputError, match=cause):
        add_feedforward(corrector, replace(THERE_AND_BACK, **change))


def test_it_is_scaled_by_the_gate_when_the_stream_is(corrector):
    corrector.configure(CorrectorSettings(gate_scales_correction=True))
    assert not add_feedforward(corrector, THERE_AND_BACK).effort.any()
    corrector.set_gate(1.0)
    full = add_feedforward(corrector, THERE_AND_BACK)
    assert full.effort.any()
    corrector.set_gate(0.5)
    half, moving = add_feedforward(corrector, THERE_AND_BACK), abs(full.velocity) > 0.05
    assert half.effort[moving] == pytest.approx(full.effort[moving] / 2)


def test_a_first_point_far_from_the_arm_is_refused(corrector):
    corrector.step(1.0, JOINTS, np.add(HOME, (0.04, 0)), (0, 0))
    assert add_feedforward(corrector, THERE_AND_BACK).effort.any()
    corrector.step(1.01, JOINTS, np.add(HOME, (0, 0.5)), (0, 0))
    with pytest.raises(InputError, match=r"'elbow' at 0.500, and the arm has it at 1.000"):
        add_feedforward(corrector, THERE_AND_BACK)
    corrector.step(1.02, JOINTS, np.add(HOME, (-0.15, 0)), (0, 0))
    with pytest.raises(InputError, match="starts with 'shoulder'"):
        add_feedforward(corrector, THERE_AND_BACK)


def test_it_gives_what_the_stream_publishes_along_the_same_motion(friction_model):
    corrector, published = Corrector(friction_model, CorrectorSettings(max_rate=[20.0])), []
    dense = add_feedforward(corrector, THERE_AND_BACK)
    waiting = [(time, HOME, (0, 0)) for time in np.arange(-200, 0) * 0.005]
    for time, *motion in [*waiting, *zip(dense.time, dense.position, dense.velocity, strict=True)]:
        corrector.set_reference(JOINTS, *motion)
        corrector.step(2 + time, JOINTS, *motion)
        published.append(corrector.latest.effort)
    assert dense.effort[:-50] == pytest.approx(np.array(published[200:-50]), abs=1e-6)


def test_the_last_point_holds_the_arm_and_no_more_and_too_much_torque_is_refused(corrector):
    cubic = replace(THERE_AND_BACK, acceleration=None, time=np.array([0, 1.0, 2.0]))
    effort = add_feedforward(corrector, cubic, add_rigid_body=True).effort
    assert effort[-1] == pytest.approx(corrector.model.rigid_body().gravity(HOME))
    with pytest.raises(InputError, match=r"'shoulder' would need \d+ N m.* limit is 100"):
        add_feedforward(corrector, replace(cubic, time=cubic.time / 10), add_rigid_body=True)
    for sign in (1, -1):  # It only speeds up, so the torque is too much in one direction alone.
        position, velocity = sign * np.array([[(0, 0), (0.05, 0)], [(0, 0), (10, 0)]])
        lunge = Trajectory(JOINTS, np.array([0, 0.01]), HOME + position, velocity)
        with pytest.raises(InputError, match="'shoulder' would need"):
            add_feedforward(corrector, lunge, add_rigid_body=True)
