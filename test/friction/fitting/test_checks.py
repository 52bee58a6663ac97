"""Each rule of the checks before a fit, on a log that no other rule would judge correctly."""

from dataclasses import replace

import numpy as np
import pytest

from localfit_ros.arrays import wrap_angle
from localfit_ros.errors import InputError
from localfit_ros.friction.curves import POSITION
from localfit_ros.friction.fitting.agreement import velocity_delay
from localfit_ros.friction.fitting.training_data import collect_training_data
from localfit_ros.friction.model import TorqueSource
from localfit_ros.friction.rigid_body import RigidBody
from support import arms
from support import six_joints as six
from support.arms import URDF, coulomb_viscous, log_along, make_log
from support.data import shared
from support.real_arms import ARMS
from support.spoil import Arm, degrees, gravity, negated

LOG = six.log_of(six.excited(20, 0))


def with_effort(effort, log=LOG, urdf=six.URDF):
    return Arm([replace(log, effort=effort)], urdf)


def test_one_loaded_joint_in_another_unit_is_refused():
    with pytest.raises(InputError, match="times on elbow"):
        with_effort(LOG.effort * (1, 1, 4, 1, 1, 1)).check()


def test_a_lightly_loaded_joint_in_another_unit_is_left_uncorrected():
    light = six.log_of(six.excited(20, 0), stribeck=False)
    weight = gravity(six.URDF, light)
    effort = np.where(np.arange(6) == 4, 0.1 * weight + 0.001 * light.effort, light.effort)
    excluded = with_effort(effort, light).check().excluded
    assert "times its gravity torque, so it may not be in N m" in excluded[six.NAMES[4]]


def test_a_long_payload_that_every_joint_feels_is_only_warned_of():
    checked = Arm([six.carrying(LOG, 1.5, (0, 0, 0.3))], six.URDF).check()
    assert not checked.excluded
    assert "is a tool or payload left out?" in checked.warnings[0]


def test_a_counterbalance_on_the_only_loaded_joint_is_not_taken_for_a_wrong_scale():
    position = make_log(seconds=20).position * (1, 0)
    log = log_along(np.arange(2000) / 100, position, coulomb_viscous)
    eased = replace(log, effort=log.effort - 0.3 * gravity(URDF, log)).select(["shoulder"])
    assert not Arm([eased], URDF).check().excluded


def test_a_weight_of_the_right_size_and_the_wrong_shape_is_refused():
    wobble = np.outer(10 * np.sin(5 * LOG.position[:, 1]), np.eye(6)[2])
    with pytest.raises(InputError, match="does not follow the model's gravity"):
        with_effort(LOG.effort + wobble).check()


def test_inertia_shows_the_sign_of_a_vertical_joint_with_no_friction():
    noise = np.random.default_rng(0).normal(0, 0.02, len(LOG))
    effort = LOG.effort.copy()
    effort[:, 0] = noise - LOG.model_effort[:, 0]
    with pytest.raises(InputError, match=f"opposite sign.*{six.NAMES[0]}=-1"):
        with_effort(effort).check()


def test_a_joint_that_shows_no_sign_is_taken_to_be_reversed_if_all_the_others_are():
    effort = np.where(
        np.arange(6) == 1, LOG.model_effort + 0.3 * np.sin(7 * LOG.position), LOG.effort
    )
    with pytest.raises(InputError, match=r"give --torque-constants -1\.$"):
        negated(with_effort(effort)).check()


def test_a_joint_whose_friction_may_help_the_motion_is_left_uncorrected():
    doubtful = LOG.model_effort - 0.2 * np.sign(LOG.velocity) + 0.5 * np.sin(5 * LOG.time[:, None])
    excluded = with_effort(np.where(np.arange(6) == 1, doubtful, LOG.effort)).check().excluded
    assert excluded == {six.NAMES[1]: "its friction seems to help the motion"}


def test_a_slow_motion_in_degrees_is_refused_by_the_urdfs_limits():
    slow = Arm([six.log_of(six.excited(20, 0, reach=0.3, speed=0.2))], six.URDF)
    with pytest.raises(InputError, match=r"its limits are .*give --degrees"):
        degrees(slow).check()


def test_a_tilt_that_explains_less_than_friction_could_is_not_reported():
    arm = ARMS["ar5"](shared("ar5").parent)
    seconds = (log := arm.train[0]).time - log.time[0]
    checked = Arm([log.rows((seconds >= 25) & (seconds < 37))], arm.urdf).check()
    assert len(checked.excluded) < len(log.joints)


def training_rows(log):
    return collect_training_data([log], TorqueSource(arms.URDF), RigidBody(arms.URDF, log.joints))


@pytest.mark.parametrize(
    "rows", [slice(1000, 1020), slice(None, None, 25)], ids=["one burst", "frequent"]
)
def test_spikes_in_effort_are_left_out(rows):
    log = arms.make_log()
    log.effort[rows, 0] += np.random.default_rng(0).uniform(200, 300, len(log))[rows]
    assert np.nanmax(abs(training_rows(log).samples.residual[:, 0])) < 50


def test_a_joint_that_wraps_around_has_one_range_of_angles():
    log = arms.make_log()
    spans = np.ptp(log.position, axis=0)
    log.position[:] = wrap_angle(log.position - log.position.mean(axis=0) + np.pi)
    angles = training_rows(log).samples.signals[:, POSITION]
    assert np.ptp(angles, axis=0) == pytest.approx(spans, abs=0.01)


def test_a_delay_too_short_to_matter_is_not_reported():
    time = np.arange(0, 10, 0.001)[:, None]
    derived, slope = np.sin(3 * time[:, 0]), 3 * np.cos(3 * time[:, 0])
    found = [velocity_delay(derived - delay * slope, derived, slope) for delay in (0.0005, 0.005)]
    assert found == pytest.approx([0, 0.005])
