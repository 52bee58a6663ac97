"""`add_rigid_body` on the stream."""

from dataclasses import replace

import numpy as np
import pytest

from localfit_ros.errors import InputError
from localfit_ros.friction.control import health
from localfit_ros.friction.control.corrector import Corrector
from localfit_ros.friction.control.feedforward import add_feedforward
from localfit_ros.friction.control.limits import CorrectorSettings
from localfit_ros.friction.fitting.fit import fit_friction
from localfit_ros.friction.model import TorqueSource
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.robot.trajectory import Trajectory
from support.arms import HOME, JOINTS, URDF, make_log
from support.drive import SPEED, Drive

BODY, REST, UPRIGHT = RigidBody(URDF, JOINTS), np.zeros(2), np.zeros(2)
GRAVITY = BODY.gravity(HOME)


@pytest.fixture
def drive(friction_model):
    return Drive(friction_model, add_rigid_body=True)


def hold(drive, seconds, pose, command):
    """At rest, under a controller whose command follows from what the stream gives."""

    def before(corrector):
        corrector.follow(JOINTS, pose, REST, command=command(corrector.output))

    return drive.run(seconds, REST, pose, before=before, reference=False)


def test_it_adds_the_urdfs_torque_for_the_reference(drive, friction_model):
    wanted, acceleration = np.add(HOME, 0.05), np.array([2.0, -3.0])

    def before(corrector):
        corrector.follow(JOINTS[::-1], wanted[::-1], SPEED[::-1], acceleration=acceleration[::-1])

    both, alone = (
        one.run(before=before, reference=False) for one in (drive, Drive(friction_model))
    )
    assert both[-1] - alone[-1] == pytest.approx(BODY.torque(wanted, SPEED, acceleration))
    assert abs(np.diff(both, axis=0)).max() < 0.5


def test_without_a_reference_it_adds_weight_and_no_inertia(drive, friction_model):
    for one in drive, (plain := Drive(friction_model)):
        one.run(velocity=REST, reference=False)
    both, alone = (one.run(0.05, 2 * SPEED, reference=False)[-1] for one in (drive, plain))
    assert both - alone == pytest.approx(GRAVITY)


@pytest.mark.parametrize(("gain", "share"), [(0, 0), (0.5, 0.5), (1.5, 1)])
def test_a_gain_can_lower_it_and_never_raise_it(friction_model, gain, share):
    drive = Drive(friction_model, add_rigid_body=True, gains=[gain])
    assert drive.run(velocity=REST)[-1] == pytest.approx(share * GRAVITY, abs=0.1)


def test_the_gate_and_max_torque_leave_it_whole(friction_model):
    drive = Drive(friction_model, add_rigid_body=True, gate_scales_correction=True, max_torque=[1])
    assert drive.run(velocity=REST)[-1] == pytest.approx(GRAVITY)


def test_a_joint_with_no_correction_is_held_up_too(friction_model):
    curves = friction_model.curves._replace(formula=friction_model.curves.formula * [[0], [1]])
    drive = Drive(replace(friction_model, curves=curves), add_rigid_body=True)
    assert drive.run(velocity=REST)[-1, 0] == pytest.approx(GRAVITY[0])


def test_the_total_keeps_within_the_effort_limit(drive):
    def before(corrector):
        corrector.follow(JOINTS, HOME, SPEED, acceleration=[900.0, 0.0])

    assert abs(drive.run(before=before, reference=False)).max() == 100


def test_it_goes_with_a_bad_position_with_disabling_and_with_silence(drive):
    drive.run()
    assert not drive.run(0.1, position=(0.6, np.nan))[-1].any()
    assert drive.run(velocity=REST)[-1] == pytest.approx(GRAVITY, abs=0.1)
    drive.corrector.enabled = False
    falling = drive.run(0.6, velocity=REST)
    assert not falling[-1].any()
    assert abs(np.diff(falling, axis=0)).max() < 0.5
    drive.corrector.enabled = True
    drive.run()
    drive.corrector.expire()
    assert not drive.corrector.output.any()
    assert abs(drive.run(0.02)).max() < 1


def test_a_reload_does_not_drop_the_arm(drive, friction_model):
    before = drive.run(velocity=REST)[-1]
    old, drive.corrector = drive.corrector, Corrector(friction_model, drive.corrector.settings)
    drive.corrector.take_over(old)
    assert drive.run(0.1, velocity=REST) == pytest.approx(np.tile(before, (10, 1)))


def test_a_controller_that_carries_the_arm_is_relieved_even_if_it_is_pushed_later(drive):
    assert hold(drive, 1, HOME, lambda added: GRAVITY - added)[-1] == pytest.approx(
        GRAVITY, abs=0.1
    )
    assert hold(drive, 1, HOME, lambda _: -2 * GRAVITY)[-1] == pytest.approx(GRAVITY, abs=0.1)
    assert not health.warning(drive.corrector)


@pytest.mark.parametrize("chained", [True, False])
def test_an_arm_that_holds_itself_up_gets_no_gravity(drive, chained):
    assert abs(hold(drive, 2, HOME, lambda added: -added * chained + 2)).max() < 0.1
    assert "If the arm adds gravity itself" in health.warning(drive.corrector)


def test_that_is_found_as_soon_as_it_leaves_a_pose_with_no_weight(drive):
    hold(drive, 1, UPRIGHT, lambda added: -added)
    assert abs(hold(drive, 0.6, HOME, lambda added: -added)[-1]).max() < 0.1
    hold(drive, 1, UPRIGHT, lambda added: -added)
    assert abs(hold(drive, 1, HOME, lambda added: -added)).max() < 0.1


def test_an_arm_that_needs_it_has_it_from_a_pose_with_no_weight(drive):
    hold(drive, 1, UPRIGHT, lambda added: -added)
    found = hold(drive, 1, HOME, lambda added: GRAVITY - added)
    assert found[1:] == pytest.approx(np.tile(GRAVITY, (99, 1)), abs=0.1)


def test_it_needs_a_urdf_and_excludes_the_trajectory_route(drive):
    blind = fit_friction([make_log(seconds=10)], TorqueSource())
    with pytest.raises(InputError, match="fitted with --urdf"):
        Corrector(blind, CorrectorSettings(add_rigid_body=True))
    with pytest.raises(InputError, match="would get it twice"):
        add_feedforward(drive.corrector, Trajectory(JOINTS, np.arange(2.0), np.array([HOME, HOME])))
