"""The logic of `localfit calibrate`, on a simulated arm. test/ros2_control runs the command."""

import signal
from dataclasses import replace

import numpy as np
import pytest

from localfit_ros import load
from localfit_ros.calibrate.gravity import Gravity, find_gravity
from localfit_ros.calibrate.plan import Bounds, plan_runs
from localfit_ros.calibrate.procedure import calibrate_arm
from localfit_ros.errors import LocalfitError
from localfit_ros.friction.chain import read_chain
from localfit_ros.friction.format import load_model
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.gate.format import load_gate
from localfit_ros.logs import read_log, write_bag
from support import arms
from support.arms import HOME, JOINTS, URDF
from support.commands import localfit, refusal
from support.drive import Drive
from support.plant import SimulatedArm

BOUNDS = Bounds(reach=0.3, speed=0.6, duration=50, max_error=0.1)
IN_RUN1 = 8.0  # Seconds.


def calibrate(arm, folder, bounds=BOUNDS, confirm=lambda _: True):
    return calibrate_arm(arm, bounds, folder, confirm, lambda _: iter)


def setting(name, value):
    return lambda arm: setattr(arm, name, value)


def test_it_ends_with_bags_models_a_verdict_a_report_and_a_chain(tmp_path):
    results = calibrate(SimulatedArm(), tmp_path)
    chain, model = read_chain(results.chain_file), load_model(tmp_path / "friction.npz")
    assert (model.source.effort_is_command, model.source.gravity_built_in) == (True, False)
    assert read_log(tmp_path / "run1_bag").effort_is_command
    assert model.logs == ("run1_bag", "run2_bag", "run3_bag")
    assert [row[-1] for row in results.verdicts[-1].table] == ["check", "pass", "pass"]
    assert "check_bag" in results.verdicts[-1].headline
    assert (chain.controller, chain.node["add_rigid_body"]) == ("arm_controller", True)
    assert load_gate(tmp_path / "gate.npz").check_rows(np.array([HOME]))[0].familiar
    assert b"check_bag" in (tmp_path / "report.html").read_bytes()
    speed = np.array([0.3, -0.3])
    assert Drive(model).run(1, speed)[-1] == pytest.approx(arms.stribeck(speed), abs=0.2)
    checked = localfit("evaluate", chain.node["model"], tmp_path / "check_bag", "--check")
    assert "beyond the fitted speeds" not in checked.err
    write_bag(tmp_path / "fast", arms.make_log())
    said = localfit("evaluate", chain.node["model"], tmp_path / "fast").err
    assert "beyond the fitted speeds" in said
    words = "fit", "friction", tmp_path / "run2_bag", "--urdf", tmp_path / "robot.urdf"
    said = refusal(*words, "-o", tmp_path / "own.npz", "--arm-adds-gravity")
    assert "leave out --arm-adds-gravity" in said


def test_an_arm_that_adds_gravity_gets_friction_and_no_weight(tmp_path):
    results = calibrate(SimulatedArm(built_in=1), tmp_path)
    assert read_chain(results.chain_file).node["add_rigid_body"] is False
    assert load_model(tmp_path / "friction.npz").source.gravity_built_in
    assert abs(Drive(load_model(tmp_path / "friction.npz")).run(1, np.zeros(2))[-1]).max() < 0.3
    assert abs(read_log(tmp_path / "run1_bag").effort).max() < 6
    localfit("evaluate", tmp_path / "friction.npz", tmp_path / "check_bag", "--check")

    bags = [tmp_path / f"run{run}_bag" for run in (1, 2, 3)]
    words = "fit", "friction", *bags, "--urdf", tmp_path / "robot.urdf", "-o", tmp_path / "own.npz"
    assert "--arm-adds-gravity" in refusal(*words)
    localfit(*words, "--arm-adds-gravity")
    source = load_model(tmp_path / "own.npz").source
    assert (source.effort_is_command, source.gravity_built_in) == (True, True)
    localfit("evaluate", tmp_path / "own.npz", tmp_path / "check_bag", "--check")
    export = "export", tmp_path / "own.npz", "-o", tmp_path / "out"
    assert "adds gravity itself" in refusal(*export, "--add-rigid-body")
    assert "--add-rigid-body" not in localfit(*export).err


def test_half_of_gravity_is_refused_and_the_bags_are_kept(tmp_path):
    with pytest.raises(LocalfitError, match=r"neither all nor none.*bags and the URDF are in"):
        calibrate(SimulatedArm(built_in=0.5), tmp_path)
    assert len(list(tmp_path.glob("*_bag"))) == 5
    assert not (tmp_path / "chain.yaml").exists()


@pytest.mark.parametrize(
    ("urdf", "found"),
    [(URDF, Gravity.UNKNOWN), (URDF.replace('xyz="0 1 0"', 'xyz="0 0 1"'), Gravity.COMMANDED)],
)
def test_with_no_weight_to_judge_by_gravity_is_added_only_if_there_can_be_none(urdf, found):
    time = np.arange(2000) / 100
    log = arms.log_along(time, 0.05 * np.sin(np.outer(time, (2, 3))), urdf=urdf)
    assert find_gravity(RigidBody(urdf, JOINTS), [log]) == found


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """The chain for an arm on a torso, with a finger, whose elbow is pushed during the check."""
    joint = """<link name="{0}"/><joint name="{0}" type="continuous">
    <parent link="{1}"/><child link="{2}"/><axis xyz="0 1 0"/></joint>"""
    extra = joint.format("torso", "torso", "base") + joint.format("finger", "lower", "finger")
    push = setting("push", np.array([0, 2.5]))
    arm = SimulatedArm(urdf=URDF.replace("</robot>", f"{extra}</robot>"), events={41: push})
    arm.others = {"torso": 0.0, "finger": 0.1, "other_robot": 1.0}
    arm.parameters |= {"gains.elbow.ff_velocity_scale": 1.0}
    return read_chain(calibrate(arm, tmp_path_factory.mktemp("awkward")).chain_file)


def test_a_joint_that_fails_the_check_gets_nothing(awkward):
    assert awkward.node["joints.elbow.gain"] == 0
    assert "joints.shoulder.gain" not in awkward.node


def test_a_torso_is_logged_for_its_effect_on_the_load_and_a_finger_is_not(awkward):
    assert set(load(awkward.node["model"]).joints) == {*JOINTS, "torso"}
    assert awkward.adder["joints"] == list(JOINTS)


def test_the_controllers_viscous_term_is_allowed_for(awkward):
    assert awkward.node["joints.elbow.ff_velocity_scale"] == 1


def test_it_starts_small_and_slow_from_the_reference_and_shows_where_the_arm_goes():
    arm = SimulatedArm()
    plan = plan_runs(arm, BOUNDS)
    assert abs(arm.position - HOME).max() > 0.05
    for run, size in zip(plan.runs.values(), (0.25, 0.6, 1, 1, 1), strict=True):
        assert run.time[0] == 0
        assert (run.position[[0, -1]] == HOME).all()
        assert abs(run.position - HOME).max() <= size * BOUNDS.reach
        assert abs(run.velocity).max() <= size * BOUNDS.speed + 1e-6
    lowest, highest = np.array([row[3:5] for row in plan.describe(URDF).table[1:]], float).T
    assert (lowest + highest) / 2 == pytest.approx(arm.position, abs=0.04)


def test_joints_that_are_not_asked_for_are_held():
    plan = plan_runs(SimulatedArm(), replace(BOUNDS, joints=["elbow"]))
    assert all((run.position[:, 0] == HOME[0]).all() for run in plan.runs.values())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"joints": ["wrist"]}, "not 'wrist'"),
        ({"duration": 10}, "--duration"),
        ({"max_error": np.nan}, "--max-error"),
        ({"speed": -1}, "--speed"),
        ({"reach": np.inf}, "--range"),
    ],
)
def test_bad_bounds_are_refused_before_any_motion(tmp_path, change, cause):
    with pytest.raises(LocalfitError, match=cause):
        calibrate(arm := SimulatedArm(), tmp_path, replace(BOUNDS, **change))
    assert not arm.goals


def test_nothing_moves_or_is_written_without_a_yes(tmp_path):
    with pytest.raises(LocalfitError, match="not yes"):
        calibrate(arm := SimulatedArm(), tmp_path / "new", confirm=lambda _: False)
    assert not arm.goals
    assert not (tmp_path / "new").exists()


def test_nothing_moves_if_the_folder_is_in_use_or_cannot_be_made(tmp_path):
    (tmp_path / "mine").write_text("mine")
    for folder in tmp_path, tmp_path / "mine", tmp_path / "mine" / "new":
        with pytest.raises(LocalfitError, match=r"not an empty folder|Cannot write"):
            calibrate(arm := SimulatedArm(), folder)
        assert not arm.goals


def test_nothing_moves_from_outside_the_limits_or_through_a_correction(tmp_path):
    corrected = SimulatedArm()
    corrected.corrected = True
    for arm, cause in (
        (SimulatedArm(home=(3.05, 0)), "outside its limits"),
        (corrected, "being added"),
    ):
        with pytest.raises(LocalfitError, match=cause):
            calibrate(arm, tmp_path)
        assert not arm.goals


def test_nothing_moves_if_the_arm_was_moved_while_the_question_waited(tmp_path):
    arm = SimulatedArm()

    def confirm(_):
        arm.reference = arm.reference + 0.01
        return True

    with pytest.raises(LocalfitError, match="has been moved"):
        calibrate(arm, tmp_path, confirm=confirm)
    assert not arm.goals


def abort(arm):
    arm.motion, arm.failure = [], "path tolerance violated"


@pytest.mark.parametrize(
    ("event", "cause", "within"),
    [
        *(
            (
                lambda _, one=one: signal.raise_signal(one),
                "Interrupted. The motion was cancelled",
                0.02,
            )
            for one in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGTSTP)
        ),
        (setting("silent", True), "fell silent. The motion was cancelled", 0.55),
        (setting("frozen", True), "fell silent", 0.55),
        (setting("push", np.array([0, 30.0])), "elbow was 0.1.* from its reference", 0.2),
        (setting("push", np.array([np.nan, 0])), "was nan from its reference", 0.02),
        (setting("corrected", True), "A correction is being added", 0.02),
        (abort, "ended the motion: path tolerance violated", 0.02),
        (setting("motion", []), "another motion took its place", 0.02),
    ],
)
def test_it_stops_the_arm_at_once_and_keeps_what_it_recorded(tmp_path, event, cause, within):
    handler, arm = signal.getsignal(signal.SIGINT), SimulatedArm(events={IN_RUN1: event})
    with pytest.raises(LocalfitError, match=f"{cause}.*What was recorded is in"):
        calibrate(arm, tmp_path)
    assert (len(arm.goals), arm.motion) == (2, [])
    assert arm.time < IN_RUN1 + within
    assert [
        np.ptp(read_log(tmp_path / f"{run}_bag").time).round() for run in ("trial", "run1")
    ] == [5, 3]
    assert signal.getsignal(signal.SIGINT) is handler


def test_a_cancel_that_is_not_confirmed_is_said_so(tmp_path):
    arm = SimulatedArm(events={IN_RUN1: setting("silent", True)})
    arm.deaf = True
    with pytest.raises(LocalfitError, match="NOT confirm the cancel: use the stop button"):
        calibrate(arm, tmp_path)


def test_a_fault_of_our_own_stops_the_arm_too(tmp_path):
    with pytest.raises(ZeroDivisionError):
        calibrate(arm := SimulatedArm(events={IN_RUN1: lambda _: 1 / 0}), tmp_path)
    assert not arm.motion
    assert len(read_log(tmp_path / "run1_bag")) > 100


@pytest.mark.parametrize("blocked", [False, True])
def test_once_stopped_the_arm_neither_sinks_nor_presses_on(tmp_path, blocked):
    event = setting("push", np.array([0, 30.0])) if blocked else setting("corrected", True)
    with pytest.raises(LocalfitError):
        calibrate(arm := SimulatedArm(events={IN_RUN1: event}), tmp_path)
    before, arm.push = arm.position.copy(), np.zeros(2)
    for _ in range(200):
        arm.poll()
    assert arm.position == pytest.approx(before, abs=0.035)
