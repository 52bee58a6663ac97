"""A fit refuses logs that are physically implausible, and its advice works when followed."""

import re
from dataclasses import replace

import numpy as np
import pytest

from localfit_ros.errors import InputError
from localfit_ros.friction.fitting.fit import fit_friction
from localfit_ros.friction.format import load_model
from localfit_ros.friction.model import TorqueSource
from localfit_ros.friction.offline import OfflineRun
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.logs import JointLog
from localfit_ros.report.verdicts import friction_verdict
from localfit_ros.robot.excitation import excitation
from localfit_ros.urdf import moving_joints
from support import commands, spoil
from support.arms import HOME, JOINTS, URDF, coulomb_viscous, log_along, make_log, save_csv
from support.data import shared
from support.real_arms import ARMS


def chain(*joints):
    """A URDF from each joint's name, type and axis."""
    parts, parent = ['<link name="base"/>'], "base"
    for name, kind, axis in joints:
        parts.append(
            f"""<link name="{name}_link"><inertial><origin xyz="0.2 0 0"/><mass value="3"/>
            <inertia ixx="0.02" iyy="0.02" izz="0.02" ixy="0" ixz="0" iyz="0"/></inertial></link>
            <joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{name}_link"/>
            <origin xyz="0.3 0 0.1"/><axis xyz="{axis}"/>
            <limit lower="-3" upper="3" velocity="3" effort="200"/></joint>"""
        )
        parent = f"{name}_link"
    return f'<robot name="chain">{"".join(parts)}</robot>'


def recorded(urdf, seconds=20):
    joints, time = moving_joints(urdf), np.arange(seconds * 100) / 100
    motion = excitation(joints, [0.3] * len(joints), reach=0.8, speed=1, duration=seconds)
    position, velocity, acceleration = (motion.sample(time, order) for order in range(3))
    effort = RigidBody(urdf, list(joints)).torques(position, velocity, acceleration)
    effort += coulomb_viscous(velocity) + np.random.default_rng(0).normal(0, 0.05, effort.shape)
    log = JointLog.of("made up", list(joints), time + 1, position, velocity=velocity, effort=effort)
    return spoil.Arm([log], urdf, next(iter(joints)))


def error(model, log):
    """The RMS difference from the true friction."""
    wrong = OfflineRun(model, log).predict()[0] - coulomb_viscous(log.velocity)
    return np.sqrt(np.mean(wrong[abs(log.velocity) > 0.05] ** 2))


def refusal(arm, **options):
    with pytest.raises(InputError) as raised:
        arm.fit(**options)
    return str(raised.value)


TURNS = ("pan", "revolute", "0 0 1"), ("lift", "revolute", "0 1 0"), ("tilt", "continuous", "0 1 0")
FLAT = ("first", "revolute", "0 0 1"), ("second", "revolute", "0 0 1")
ARM = recorded(chain(*TURNS))


@pytest.mark.parametrize("way", spoil.REFUSED)
def test_a_spoilt_log_is_refused_with_the_cause(way):
    change, cause = spoil.REFUSED[way]
    assert re.search(cause, refusal(change(ARM)))


@pytest.fixture(scope="module", params=spoil.REAL_ARMS)
def real_arm(request):
    """Thinned to about 100 Hz. `bench spoilt_logs` takes them whole, in every way."""
    arm = spoil.real_arm(shared(request.param).parent, request.param)
    step = 10 if request.param in ("kinova", "panda") else 1
    return arm._replace(logs=[log.rows(slice(None, None, step)) for log in arm.logs])


def test_a_real_arm_is_not_refused(real_arm):
    checked = real_arm.check()
    assert len(checked.joints) - len(checked.excluded) >= 4


@pytest.mark.parametrize("way", ["gravity taken out", "on a wall", "vertical joint negated"])
def test_a_real_arm_that_is_spoilt_is_refused_with_the_cause(real_arm, way):
    change, cause = spoil.REFUSED[way]
    assert re.search(cause, refusal(change(real_arm)))


@pytest.mark.parametrize("way", spoil.MENDED)
def test_an_untidy_log_gives_the_clean_logs_correction(way, tmp_path):
    model = spoil.MENDED[way](ARM).through_files(tmp_path).fit()
    assert model.joints == ARM.logs[0].joints
    assert error(model, ARM.logs[0]) < 0.03


@pytest.mark.parametrize("rpy", ["0 1.5708 0", "0 3.1416 0", "0.7 -0.4 1"])
def test_following_the_advice_on_mounting_gives_the_true_friction(rpy):
    arm = spoil.remounted(rpy)(ARM)
    advised = re.search('rpy="(.*?)"', refusal(arm))[1]
    assert error(arm._replace(urdf=spoil.mounted(arm.urdf, advised)).fit(), arm.logs[0]) < 0.15


@pytest.mark.parametrize("change", [spoil.negated, spoil.vertical_negated])
def test_following_the_advice_on_signs_gives_the_true_friction(change):
    arm = change(ARM)
    name, _, value = re.search(r"--torque-constants (\S+)\.", refusal(arm))[1].rpartition("=")
    constants = {name: float(value)} if name else [float(value)]
    assert error(arm.fit(torque_constants=constants), arm.logs[0]) < 0.03


def test_the_factor_of_effort_in_amperes_is_found():
    assert "gravity suggests 10 for lift, 10 for tilt" in refusal(spoil.amperes(ARM))


@pytest.mark.parametrize("factor", [1.5, 1 / 1.5])
def test_effort_that_is_off_by_half_is_refused_with_the_factor(factor):
    arm = ARM.each(lambda log: {"effort": factor * log.effort})
    assert f"Effort is {factor:.3g} times the gravity torque" in refusal(arm)


@pytest.mark.parametrize("name", ["ur10e", "panda", "ar5", "lbr"])
def test_a_real_arm_whose_effort_is_half_as_large_again_is_refused(name):
    arm = ARMS[name](shared(name).parent)
    spoilt = spoil.Arm(arm.train, arm.urdf).each(lambda log: {"effort": 1.5 * log.effort})
    assert re.match(r"Effort is 1\.[2-9]\d* times the gravity torque", refusal(spoilt))


@pytest.mark.parametrize("fault", ["every mass 20% more", "every mass 20% less", "a heavy tool"])
def test_an_honest_error_in_the_urdf_is_not_taken_for_a_wrong_scale(fault):
    tool = """<link name="tool"><inertial><origin xyz="0.4 0 0"/><mass value="1.5"/>
    <inertia ixx="0" iyy="0" izz="0" ixy="0" ixz="0" iyz="0"/></inertial></link>
    <joint name="tool" type="fixed"><parent link="tilt_link"/><child link="tool"/></joint>
    </robot>"""
    true = {
        "every mass 20% more": ARM.urdf.replace('mass value="3"', 'mass value="3.6"'),
        "every mass 20% less": ARM.urdf.replace('mass value="3"', 'mass value="2.4"'),
        "a heavy tool": ARM.urdf.replace("</robot>", tool),
    }
    model = recorded(true[fault])._replace(urdf=ARM.urdf).fit()
    assert all(summary.held_out_rms["model"] < 0.3 for summary in model.summaries)


def test_each_way_of_following_the_advice_on_constants_gives_a_model(tmp_path):
    arm = ARMS["ur10e"](shared("ur10e").parent)
    before_the_gearbox = replace(arm.train[1], effort=arm.train[1].effort / 100)
    log = save_csv(tmp_path / "run.csv", before_the_gearbox, ("position", "velocity", "effort"))
    fit = "fit", "friction", log, "--urdf", shared("ur10e/ur10e.urdf"), "-o", tmp_path / "m.npz"
    advice = commands.refusal(*fit)
    assert "cannot show the constant of 'shoulder_pan_joint', 'wrist_1_joint'" in advice
    options = re.search(r"--joints \S+ --torque-constants \S+\d", advice)[0].split()

    commands.localfit(*fit, *options)
    corrected = load_model(tmp_path / "m.npz").corrected_coefficients()
    assert list(corrected) == ["shoulder_lift_joint", "elbow_joint"]
    said = commands.localfit(*fit, *options[2:]).out
    assert "No torque constant was given for 'shoulder_pan_joint', 'wrist_1_joint'" in said


@pytest.mark.parametrize(
    ("true", "advised"),
    [("0 1.5708 0", "0 1.5708 0"), ("0.9 1.55 0", "0 1.5708 0"), ("0.53 0 0", "0.5236 0 0")],
)
def test_the_advice_on_mounting_has_round_angles_where_they_fit_as_well(true, advised):
    assert f'rpy="{advised}"' in refusal(spoil.remounted(true)(ARM))


def test_a_ceiling_mount_cannot_be_hidden_by_reversing_the_effort():
    arm = spoil.remounted("0 3.1416 0")(ARM)
    assert "--torque-constants" not in refusal(arm)
    assert re.search(r"constants 1\..*tilted 180", refusal(arm, torque_constants=[-1.0]))


def test_another_arms_zeros_are_refused():
    shifted = ARM.each(lambda log: {"position": log.position + np.array([0, 0, 1.5])})
    assert "does not follow the model's gravity" in refusal(shifted)


def test_a_second_publisher_with_effort_of_its_own_is_refused(tmp_path):
    arm = spoil.second_publisher(ARM, in_place=False, effort=0.5).through_files(tmp_path)
    assert "two nodes published the same joints" in refusal(arm)


def test_rows_of_zero_effort_are_left_out_however_the_log_was_made():
    assert error(spoil.second_publisher(ARM).fit(), ARM.logs[0]) < 0.1


def test_effort_that_sticks_for_a_while_is_left_out():
    effort = ARM.logs[0].effort.copy()
    effort[500:900] = effort[500]
    assert error(ARM.each(lambda _: {"effort": effort}).fit(), ARM.logs[0]) < 0.03


@pytest.mark.parametrize("last", [("wrist", "revolute", "0 0 1"), ("quill", "prismatic", "0 0 1")])
def test_a_scara_is_fitted(last):
    arm = recorded(chain(*FLAT, last))
    assert error(arm.fit(), arm.logs[0]) < 0.05


def test_a_scara_with_reversed_effort_is_refused():
    assert "opposite sign" in refusal(spoil.negated(recorded(chain(*FLAT))))


def test_a_placeholder_limit_is_named_and_a_real_one_is_in_the_scores():
    assert "taken for a placeholder" in " ".join(spoil.placeholder_limit(ARM).fit().notes)
    arm = recorded(chain(*FLAT).replace('effort="200"', 'effort="4"'))
    slow = arm.each(lambda log: {"effort": np.clip(log.effort, -5.9, 5.9)})
    model = slow.fit()
    published = OfflineRun(model, slow.logs[0]).compare()["model"].rms["second"]
    assert "limited to half the URDF's effort limit" in " ".join(model.notes)
    assert published > 0.3
    assert model.summaries[1].held_out_rms["model"] == pytest.approx(published, rel=0.4)


def test_a_joint_that_is_worse_for_the_correction_is_left_uncorrected():
    logs = [make_log(seed, 20, coulomb_viscous) for seed in range(4)]
    eased = logs[-1].effort - (0, 0.7) * coulomb_viscous(logs[-1].velocity)
    model = fit_friction([*logs[:-1], replace(logs[-1], effort=eased)], TorqueSource(URDF))
    said = r"not corrected: on a held-out run its fit left (\S+), where no correction left (\S+)"
    fitted, uncorrected = map(float, re.fullmatch(said, model.summaries[1].description).groups())
    assert fitted > 2 * uncorrected
    assert list(OfflineRun(model, logs[0]).predict()[0].any(axis=0)) == [True, False]


def test_a_score_on_a_motion_that_repeats_is_said_to_be_for_that_motion(friction_model):
    time = np.arange(4000) / 100
    laps = log_along(time, HOME + 0.5 * np.sin(np.outer(time, (0.8, 1.6))))
    repeating = fit_friction([laps], TorqueSource(URDF))
    assert "for this motion only" in friction_verdict(repeating).headline
    assert "for this motion only" not in friction_verdict(friction_model).headline
    assert not ARM.fit().held_out_repeats


def test_a_mimic_joint_follows_its_leader_and_loads_it():
    mimic = (
        '<joint name="elbow" type="revolute"><mimic joint="shoulder" multiplier="-1" offset="1"/>'
    )
    urdf = URDF.replace('<joint name="elbow" type="revolute">', mimic)
    shoulder = make_log().position[:, :1]
    free = log_along(np.arange(len(shoulder)) / 100, (0, 1) + shoulder * (1, -1), np.zeros_like)
    driven = free.effort @ (1, -1) + coulomb_viscous(free.velocity[:, 0])
    log = replace(free, effort=np.column_stack([driven, np.zeros(len(driven))]))
    model = fit_friction([log], TorqueSource(urdf))
    assert model.joints == JOINTS[:1]
    assert model.summaries[0].description.startswith("Coulomb + viscous")
    assert error(model, log.select(model.joints)) < 0.03


@pytest.mark.parametrize("factor", [100, 0.1])
def test_a_joint_that_gravity_does_not_load_gets_no_torque_from_effort_in_another_unit(factor):
    arm = ARM.each(lambda log: {"effort": log.effort * (factor, 1, 1)})
    if factor > 1:
        assert "'pan' reaches" in refusal(arm)
    else:
        assert "may not be in N m" in arm.fit().summaries[0].description


@pytest.mark.parametrize("change", [spoil.amperes, spoil.negated, spoil.without_gravity])
def test_one_spoilt_log_among_good_ones_is_named(change):
    spoilt = replace(change(ARM).logs[0], source="tuesday")
    good = [replace(ARM.logs[0], source=name) for name in ("monday", "wednesday", "thursday")]
    assert refusal(ARM._replace(logs=[*good, spoilt])).startswith("In tuesday, ")


def bursts(log):
    return {"time": log.time[3::4].repeat(4) + np.arange(len(log)) % 4 * 5e-5}


@pytest.mark.parametrize(
    "change",
    [
        bursts,
        lambda log: {"effort": np.round(log.effort)},
        lambda log: {
            "effort": log.effort + np.random.default_rng(0).normal(0, 4, log.effort.shape)
        },
        lambda log: {"position": np.radians(np.round(np.degrees(log.position)))},
    ],
    ids=["stamped in bursts", "coarse effort", "noisy effort", "coarse encoder"],
)
def test_a_crude_but_honest_log_is_fitted(change):
    assert error(ARM.each(change).fit(), ARM.logs[0]) < 0.4
