"""`localfit excite`, on the URDFs that users have."""

import numpy as np
import pytest
import yaml

from localfit_ros.robot.trajectory import Trajectory
from support.commands import localfit, refusal
from support.data import shared
from support.urdfs import chain, joint, robot

ARM = chain("a b c")
PANDA = [f"panda_joint{number}" for number in range(1, 8)]
PANDA_START = "0,-0.8,0,-2.4,0,1.6,0.8"


class Excite:
    def __init__(self, folder):
        self.urdf, self.output, self.said = folder / "arm.urdf", folder / "goal.yaml", ""

    def words(self, urdf, options):
        if isinstance(urdf, str):
            self.urdf.write_text(robot(urdf))
            urdf = self.urdf
        return "excite", urdf, "-o", self.output, "--duration", 5, *options

    def goal(self, urdf, *options):
        """What was written, in which every joint moves."""
        self.said = localfit(*self.words(urdf, options)).err
        message = yaml.safe_load(self.output.read_text())["trajectory"]
        stamps = [point["time_from_start"] for point in message["points"]]
        time = np.array([stamp["sec"] + stamp["nanosec"] / 1e9 for stamp in stamps])
        keys = "positions", "velocities", "accelerations"
        arrays = np.array([[point[key] for point in message["points"]] for key in keys])
        assert (np.ptp(arrays[0], axis=0) > 0.001).all()
        return Trajectory(tuple(message["joint_names"]), time, *arrays)

    def refusal(self, urdf, *options):
        message = refusal(*self.words(urdf, options))
        assert not self.output.exists()
        return message


@pytest.fixture
def excite(tmp_path):
    return Excite(tmp_path)


@pytest.mark.parametrize(
    "limits",
    [
        *({"velocity": velocity} for velocity in (-1, 0, "nan", "inf", None)),
        {"lower": None, "upper": None},
        {"lower": "-inf", "upper": "inf"},
        {"lower": -1e16, "upper": 1e16},
        {"lower": 0.5, "upper": "inf"},
    ],
    ids=str,
)
def test_with_no_usable_limit_it_keeps_to_what_was_asked(excite, limits):
    goal = excite.goal(joint("a", **limits), "--start", 0.5, "--duration", 20)
    time = np.linspace(goal.time[0], goal.time[-1], 5001)
    assert 0.1 < abs(goal.sample(time) - 0.5).max() <= 0.3
    assert 0.1 < abs(goal.sample(time, 1)).max() <= 0.3003


@pytest.mark.parametrize("start", [(), ("--start", "0,0")])
@pytest.mark.parametrize(("lower", "upper"), [(0, 0), (1, 1), (1, -1), ("nan", 1), (-1, "nan")])
def test_limits_that_leave_no_room_are_named(excite, lower, upper, start):
    urdf = joint("a") + joint("b", "a", lower=lower, upper=upper)
    assert "leaves 'b' no room to move" in excite.refusal(urdf, *start)
    assert excite.goal(urdf, "--joints", "a").joints == ("a",)


@pytest.mark.parametrize(
    ("limits", "options"),
    [
        ({"lower": -1e-6, "upper": 1e-6}, ()),
        ({"velocity": 1e-9}, ()),
        ({"velocity": 5e-324}, ()),
        ({}, ("--range", 1e-5)),
        ({}, ("--speed", 1e-5)),
    ],
)
def test_a_joint_that_would_hardly_move_is_named(excite, limits, options):
    assert "'a' would hardly move" in excite.refusal(joint("a", **limits), "--start", 0, *options)


@pytest.mark.parametrize("seed", range(8))
def test_every_joint_moves_in_the_shortest_duration(excite, seed):
    goal = excite.goal(ARM, "--start", "0,3,-3", "--speed", 0.05, "--seed", seed)
    assert abs(goal.position).max() <= 3


def test_a_start_on_a_limit_is_not_rounded_over_it(excite):
    goal = excite.goal(joint("a", upper=np.pi), "--start", np.pi, "--duration", 7.77)
    assert goal.position.max() == np.pi


def test_it_stays_inside_soft_limits(excite):
    soft = '<safety_controller soft_lower_limit="-0.1" soft_upper_limit="0.05" k_velocity="9"/>'
    position = excite.goal(joint("a", inner=soft), "--start", 0, "--duration", 30).position
    assert -0.1 <= position.min() < position.max() <= 0.05


@pytest.mark.parametrize(
    "limits", [{"lower": None, "upper": None}, {"upper": "inf"}, {"upper": 1e9}, {"velocity": 1e-5}]
)
def test_with_no_start_a_lead_in_that_has_no_bound_is_refused(excite, limits):
    assert "give the arm's pose with --start" in excite.refusal(joint("a", **limits))


@pytest.mark.parametrize("start", ["", " ", ","])
def test_a_start_with_no_numbers_gets_the_slow_lead_in(excite, start):
    assert excite.goal(ARM, "--start", start).time[0] >= 1.875 * 3 / 0.3


@pytest.mark.parametrize(
    "gripper",
    [
        joint("left", "c", "prismatic") + joint("right", "c", "prismatic"),
        joint("left", "c", "prismatic") + joint("right", "c", "prismatic", mimic="left"),
        chain("left tip1", "c") + chain("right tip2", "c") + chain("third tip3", "c"),
        chain("finger1 x y z", "c") + chain("thumb w", "c"),
        joint("Jaw", "c"),
        joint("left", "c") + joint("tip", "left", mimic="left") + joint("r", "c", mimic="left"),
    ],
    ids=["independent", "mimic", "three fingers", "hand", "one jaw", "linkage"],
)
def test_a_gripper_is_left_out(excite, gripper):
    assert excite.goal(ARM + gripper).joints == ("a", "b", "c")
    assert "taken for a gripper" in excite.said


@pytest.mark.parametrize(
    "urdf",
    [
        chain("a b") + joint("c", "b", "prismatic") + joint("d", "c", "continuous"),
        ARM + joint("d", "c", "prismatic"),
        chain("a b c d") + joint("piston", "a", mimic="b"),
        chain("a b c d") + joint("level", "d", mimic="d"),
    ],
    ids=["SCARA", "SCARA, sliding last", "counterweight", "levelled flange"],
)
def test_the_arms_last_joints_are_no_gripper(excite, urdf):
    assert excite.goal(urdf).joints == ("a", "b", "c", "d")
    assert "gripper" not in excite.said


@pytest.mark.parametrize(
    ("urdf", "chains"),
    [
        (ARM + chain("x y z"), "a,b,c; x,y,z."),
        (joint("waist") + chain("a b", "waist") + chain("x y", "waist"), "a,b; x,y; waist."),
        (ARM + chain("d e", "c") + joint("camera", "c"), "a,b,c; d,e; camera."),
    ],
    ids=["two arms", "a torso", "a camera on the forearm"],
)
def test_where_the_arm_is_in_doubt_the_chains_are_listed(excite, urdf, chains):
    assert excite.refusal(urdf).endswith(f"--joints. The chains are {chains}")


def test_joints_that_cannot_be_moved_as_named_are_refused(excite):
    urdf = ARM + joint("d", "c", mimic="c")
    assert "'a' is given more than once" in excite.refusal(urdf, "--joints", "a,b,a")
    assert "no joint 'e'" in excite.refusal(urdf, "--joints", "e")
    assert "'d' mimics 'c'" in excite.refusal(urdf, "--joints", "c,d")
    assert "mimics another" in excite.refusal(joint("a", mimic="b"))


def test_start_follows_the_order_of_joints_or_else_of_the_urdf(excite):
    assert "give 2, for c, a" in excite.refusal(ARM, "--joints", "c,a", "--start", "1,2,0")
    assert "give 3, for a, b, c" in excite.refusal(ARM, "--start", "1,2")
    assert list(excite.goal(ARM, "--joints", "c,a", "--start", "1,2").position[0]) == [1, 2]
    assert list(excite.goal(ARM, "--joints", "a,c", "--start", "1,0,2").position[0]) == [1, 2]
    goal = excite.goal(joint("gripper", "b") + joint("b", "a") + joint("a"), "--start", "0,1,2")
    assert (goal.joints, list(goal.position[0])) == (("b", "a"), [1, 2])


@pytest.mark.parametrize("fingers", ["", ",0.04", ",0.04,0.04"])
def test_a_panda_moves_without_its_fingers(excite, fingers):
    goal = excite.goal(shared("panda/panda.urdf"), "--start", PANDA_START + fingers)
    assert list(goal.joints) == PANDA
    assert list(goal.position[0]) == [float(number) for number in PANDA_START.split(",")]


def test_a_finger_moves_when_it_is_named(excite):
    goal = excite.goal(shared("panda/panda.urdf"), "--joints", "panda_joint7,panda_finger_joint1")
    assert 0 <= goal.position[:, 1].min() < goal.position[:, 1].max() <= 0.04


def test_a_kinovas_unlimited_joints_move_from_a_given_start(excite):
    urdf = shared("kinova/gen3.urdf")
    assert "'joint_1', 'joint_3', 'joint_5', 'joint_7' are missing" in excite.refusal(urdf)
    assert len(excite.goal(urdf, "--start", "0,0.26,3.14,-2.27,0,0.96,1.57").joints) == 7
    assert "lacks position limits for 'joint_1'" in excite.said


def test_a_tiagos_arm_is_offered_and_then_moved(excite):
    urdf, arm = shared("tiago/tiago.urdf"), [f"arm_{number}_joint" for number in range(1, 8)]
    assert f"The chains are {','.join(arm)}; " in excite.refusal(urdf)
    assert list(excite.goal(urdf, "--joints", ",".join(arm)).joints) == arm


def test_a_start_that_is_wrong_is_still_reached_slowly(excite):
    goal = excite.goal(ARM, "--start", "0,1,2")
    assert 1.875 * 3 / goal.time[0] <= 0.3
