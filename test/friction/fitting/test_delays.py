"""Small delays between position, velocity and effort do not become friction."""

from dataclasses import replace

import numpy as np
import pytest

from localfit_ros.friction.fitting.agreement import with_earlier_effort
from localfit_ros.friction.fitting.effort_delay import remove_effort_delay
from localfit_ros.friction.fitting.fit import fit_friction
from localfit_ros.friction.fitting.motion import recover_motion
from localfit_ros.friction.fitting.training_data import collect_training_data
from localfit_ros.friction.model import TorqueSource
from localfit_ros.friction.offline import OfflineRun
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.logs import JointLog
from support import six_joints as six
from support.arms import HOME, JOINTS, URDF
from support.data import shared
from support.real_arms import ARMS

TIME, VISCOUS = np.arange(3000) / 100, 0.5


def waves(time, seed):
    """Position, velocity and acceleration of a brisk motion."""
    random = np.random.default_rng(seed)
    rates, phases = random.uniform(1, 5, (4, 2)), random.uniform(0, 6, (4, 2))
    angles = rates * time[:, None, None] + phases
    parts = np.sin(angles) / rates, np.cos(angles), -rates * np.sin(angles)
    position, velocity, acceleration = (0.5 * part.sum(axis=1) for part in parts)
    return HOME + position, velocity, acceleration


def delayed(velocity=0.0, effort=0.0, seed=0):
    """A log in which those two are late by this many seconds."""
    motion = waves(TIME - effort, seed)
    torque = RigidBody(URDF, JOINTS).torques(*motion) + 0.3 * np.sign(motion[1])
    torque += VISCOUS * motion[1] + np.random.default_rng(seed).normal(0, 0.05, torque.shape)
    speed = waves(TIME - velocity, seed)[1]
    return JointLog.of("run", JOINTS, TIME, waves(TIME, seed)[0], velocity=speed, effort=torque)


@pytest.mark.parametrize(
    ("velocity", "effort"),
    [(0, 0), (0.012, 0), (0.005, 0), (-0.008, 0), (0, 0.015), (0, -0.01), (0.012, 0.03)],
)
def test_a_delay_is_named_and_leaves_viscous_friction_as_it_is(velocity, effort):
    model = fit_friction([delayed(velocity, effort)], TorqueSource(URDF))
    assert model.coefficients["shoulder"].viscous.value == pytest.approx(VISCOUS, rel=0.1)
    assert model.effort_delay == pytest.approx(effort, abs=0.002)
    notes = " ".join(model.notes)
    assert (f"is {abs(1e3 * velocity):.0f} ms" in notes) == (velocity != 0)
    assert ("The logged effort is" in notes) == (effort != 0)
    assert OfflineRun(model, delayed(velocity, effort, 1)).compare()["model"].rms["shoulder"] < 0.15


def test_a_model_from_before_delays_were_removed_gets_the_logged_velocity(friction_model):
    log = delayed(velocity=0.012)
    older = OfflineRun(replace(friction_model, effort_delay=None), log)
    assert np.array_equal(older.signals[:, 0], log.velocity)


def test_a_late_velocity_is_kept_where_the_encoder_is_coarse():
    log = delayed(velocity=0.015)
    coarse = replace(log, position=0.01 * np.round(log.position / 0.01))
    error = recover_motion(coarse).velocity - waves(TIME, 0)[1]
    assert error[20:-20].std() < 0.01


def test_a_glitch_in_position_is_not_taken_for_a_delay():
    time = np.arange(5000) / 1000
    position, velocity = time[:, None] ** 3 / 75, time[:, None] ** 2 / 25
    position[-60:] += np.linspace(0, 0.01, 60)[:, None]
    log = JointLog.of("speeding up", ["joint"], time, position, velocity=velocity)
    assert np.array_equal(recover_motion(log).velocity, velocity)


@pytest.mark.parametrize("wrist", [None, "differential"])
def test_friction_in_a_short_periodic_log_is_not_taken_for_a_delay(wrist):
    log = six.log_of(six.wrist_together(2), 2, wrist=wrist)
    assert fit_friction([log], TorqueSource(six.URDF)).effort_delay == 0


def test_a_real_arm_has_no_delay_in_its_effort_until_one_is_put_in():
    arm = ARMS["ur10e"](shared("ur10e").parent)
    body, found = RigidBody(arm.urdf, arm.train[0].joints), []
    for delay in 0.0, 0.02:
        logs = [with_earlier_effort(log, -delay) for log in arm.train]
        data = collect_training_data(logs, TorqueSource(arm.urdf), body)
        found.append(remove_effort_delay(data).effort_delay)
    assert found == [0, pytest.approx(0.02, abs=0.003)]
    without_urdf = collect_training_data(arm.train, TorqueSource(), None)
    assert remove_effort_delay(without_urdf).effort_delay == 0
