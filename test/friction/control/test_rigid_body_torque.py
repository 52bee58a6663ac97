"""`add_rigid_body` on the stream."""

from dataclasses import replace

import numpy as np
import pytest

from localfit_ros.errors import InputError
from localfit_ros.friction.control import health
from localfit_ros.friction.control.corrector import ControllerState, Corrector
from localfit_ros.friction.control.feedforward import add_feedforward
from localfit_ros.friction.control.limits import CorrectorSettings
from localfit_ros.friction.curves import SINE
from localfit_ros.friction.fitting.fit import fit_friction
from localfit_ros.friction.model import TorqueSource
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.robot.trajectory import Trajectory
from support import six_joints
from support.arms import HOME, JOINTS, LOADED, URDF, make_log
from support.drive import SPEED, STEP, Drive

BODY, REST, UPRIGHT = RigidBody(URDF, JOINTS), np.zeros(2), np.zeros(2)
GRAVITY = BODY.gravity(HOME)


@pytest.fixture
def drive(friction_model):
    return Drive(friction_model, add_rigid_body=True)


def hold(drive, seconds, pose, command):
    """At rest, under a controller whose command follows from what the stream gives."""

    def before(corrector):
        own = command(corrector.latest.effort)
        corrector.set_controller_state(ControllerState(np.nan, JOINTS, pose, REST, REST, own))

    return drive.run(seconds, REST, pose, before=before, reference=False)


def carried(drive, seconds=1.0, **options):
    """Under a controller that gives its command on ~/reference, and has carried the arm."""

    def before(corrector):
        corrector.set_reference(JOINTS, HOME, REST, GRAVITY - corrector.latest.effort)

    return drive.run(seconds, REST, before=before, reference=False, **options)


def following(drive, positions, velocity, acceleration):
    """The outputs for a controller's reference, with its joints in another order."""
    rows = iter(positions)

    def before(corrector):
        motion = (np.asarray(one)[::-1] for one in (next(rows), velocity, acceleration, GRAVITY))
        corrector.set_controller_state(ControllerState(np.nan, JOINTS[::-1], *motion))

    return drive.run(len(positions) * STEP, before=before, reference=False)


def test_it_adds_the_urdfs_torque_for_the_reference(drive, friction_model):
    path, acceleration = HOME + np.outer(np.arange(100) * 1e-3, SPEED), np.array([2.0, -3.0])
    both, alone = (
        following(one, path, SPEED, acceleration) for one in (drive, Drive(friction_model))
    )
    assert both[-1] - alone[-1] == pytest.approx(BODY.torques(path[-1], SPEED, acceleration))
    assert drive.corrector.latest.holding == pytest.approx(BODY.gravity(path[-1]))
    assert abs(np.diff(both, axis=0)).max() < 0.75


@pytest.mark.parametrize("last_speed", [1e-16, 0.05])
def test_the_last_point_of_a_goal_is_rest_whatever_speed_and_acceleration_it_has(drive, last_speed):
    outputs = following(drive, [HOME] * 100, [last_speed] * 2, [-2.0, 2.0])
    assert outputs[-1] == pytest.approx(GRAVITY)


def test_a_reference_without_the_controllers_command_gets_none(drive):
    assert not drive.run(velocity=REST).any()
    assert "cannot check that gravity is not added twice" in health.warning(drive.corrector)
    assert carried(drive)[-1] == pytest.approx(GRAVITY)
    assert not health.warning(drive.corrector)


def test_an_arm_that_holds_itself_up_is_found_out_on_that_topic_too(drive):
    def before(corrector):
        corrector.set_reference(JOINTS, HOME, REST, -corrector.latest.effort)

    assert not drive.run(1, REST, before=before, reference=False).any()
    assert "If the arm adds gravity itself" in health.warning(drive.corrector)


def test_gravity_error_in_an_older_models_friction_is_withheld_with_the_gravity(friction_model):
    formula = friction_model.curves.formula.copy()
    formula[:, SINE] = 30
    curves = friction_model.curves._replace(formula=formula)
    older = replace(friction_model, curves=curves, max_torque=np.full(2, 50.0), holds_at_rest=False)
    withheld = Drive(older, add_rigid_body=True, correct_gravity=True).run(2)[-1]
    assert withheld == pytest.approx(Drive(older, correct_gravity=False).run(2)[-1])


def test_without_a_reference_it_adds_weight_and_no_inertia(drive, friction_model):
    for one in drive, (plain := Drive(friction_model)):
        one.run(velocity=REST, reference=False)
    both, alone = (one.run(0.05, 2 * SPEED, reference=False)[-1] for one in (drive, plain))
    assert both - alone == pytest.approx(GRAVITY)


@pytest.mark.parametrize(("gain", "share"), [(0, 0), (0.5, 0.5), (1.5, 1)])
def test_a_gain_can_lower_it_and_never_raise_it(friction_model, gain, share):
    drive = Drive(friction_model, add_rigid_body=True, gains=[gain])
    assert carried(drive)[-1] == pytest.approx(share * GRAVITY, abs=0.1)


def test_the_gate_and_max_torque_leave_it_whole(friction_model):
    drive = Drive(friction_model, add_rigid_body=True, gate_scales_correction=True, max_torque=[1])
    assert carried(drive)[-1] == pytest.approx(GRAVITY)


def test_a_joint_with_no_correction_is_held_up_too(friction_model):
    curves = friction_model.curves._replace(formula=friction_model.curves.formula * [[0], [1]])
    drive = Drive(replace(friction_model, curves=curves), add_rigid_body=True)
    assert carried(drive)[-1, 0] == pytest.approx(GRAVITY[0])


def test_the_total_keeps_within_the_effort_limit(drive):
    path = HOME + np.outer(np.arange(100) * 1e-3, SPEED)
    assert abs(following(drive, path, SPEED, [900.0, 0.0])).max() == 100


def silence(drive, seconds):
    outputs = []
    for _ in range(round(seconds / STEP)):
        drive.corrector.expire(STEP)
        outputs.append(drive.corrector.latest.effort)
    return np.array(outputs)


def lose_a_position(drive, seconds):
    return carried(drive, seconds, position=(0.6, np.nan))


def disable(drive, seconds):
    drive.corrector.enabled = False
    outputs, drive.corrector.enabled = carried(drive, seconds), True
    return outputs


def lose_the_states(drive, seconds):
    drive.time += 0.1 + seconds
    return silence(drive, seconds)


@pytest.mark.parametrize("seconds", [0.05, 0.2, 0.6])
@pytest.mark.parametrize("interrupt", [lose_a_position, disable, lose_the_states])
def test_it_fades_out_and_in_again_with_no_step(drive, interrupt, seconds):
    before, during, after = carried(drive), interrupt(drive, seconds), carried(drive)
    assert during[-1] == pytest.approx(max(1 - 2 * seconds, 0) * GRAVITY, abs=1e-9)
    assert after[-1] == pytest.approx(GRAVITY)
    assert (abs(np.diff(np.vstack([before, during, after]), axis=0)) < 0.021 * abs(GRAVITY)).all()


def test_after_a_pause_of_the_arms_clock_it_goes_on_where_it_was(drive):
    carried(drive)
    assert not silence(drive, 5)[-1].any()
    assert carried(drive) == pytest.approx(np.tile(GRAVITY, (100, 1)))


def test_a_pause_brings_back_no_torque_that_had_ended_before_it(drive):
    carried(drive)
    drive.corrector.enabled = False
    carried(drive)
    silence(drive, 0.2)
    assert not carried(drive).any()


def test_a_pause_does_not_bring_back_gravity_that_is_held_back(drive):
    drive.run(1, REST, reference=False)
    hold(drive, 2, HOME, lambda added: -added)
    silence(drive, 0.2)
    assert abs(hold(drive, 1, HOME, lambda added: -added)).max() < 0.1


@pytest.mark.parametrize(("missed", "share"), [(0, 1), (5, 0)])
def test_a_reload_while_states_are_silent_changes_nothing(drive, friction_model, missed, share):
    carried(drive)
    silence(drive, 1)
    old, drive.corrector = drive.corrector, Corrector(friction_model, drive.corrector.settings)
    drive.corrector.take_over(old)
    silence(drive, 1)
    drive.time += missed
    assert carried(drive)[0] == pytest.approx(share * GRAVITY)


@pytest.mark.parametrize("jump", [0.15, 3600, -0.05, -3600])
def test_a_jump_of_the_clock_does_not_drop_the_arm(drive, jump):
    carried(drive)
    drive.time += jump
    assert carried(drive) == pytest.approx(np.tile(GRAVITY, (100, 1)))


@pytest.mark.parametrize("urdf", [URDF, LOADED])
def test_a_reload_makes_no_step(drive, friction_model, urdf):
    before = carried(drive)[-1:]
    model = replace(friction_model, source=replace(friction_model.source, urdf=urdf))
    old, drive.corrector = drive.corrector, Corrector(model, drive.corrector.settings)
    drive.corrector.take_over(old)
    after = carried(drive)
    assert after[-1] == pytest.approx(RigidBody(urdf, JOINTS).gravity(HOME))
    assert (abs(np.diff(np.vstack([before, after]), axis=0)) < 0.021 * abs(after[-1])).all()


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


def test_that_is_found_with_wrong_masses_and_much_friction_too(wrong_mass_model):
    drive, rest = Drive(wrong_mass_model, add_rigid_body=True), np.zeros(6)

    def before(corrector):
        corrector.set_reference(six_joints.NAMES, six_joints.HOME, rest, -corrector.latest.effort)

    assert not drive.run(1, rest, six_joints.HOME, six_joints.NAMES, before, False).any()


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
    blind = fit_friction([make_log(seconds=20)], TorqueSource())
    with pytest.raises(InputError, match="fitted with --urdf"):
        Corrector(blind, CorrectorSettings(add_rigid_body=True))
    with pytest.raises(InputError, match="would get them twice"):
        add_feedforward(drive.corrector, Trajectory(JOINTS, np.arange(2.0), np.array([HOME, HOME])))
