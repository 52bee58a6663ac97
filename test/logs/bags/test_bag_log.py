import numpy as np
import pytest

from localfit_ros.errors import InputError
from localfit_ros.logs import LogReader, read_log
from support.bags import BagBuilder


@pytest.fixture
def arm_and_gripper(tmp_path):
    bag = BagBuilder()
    for step in range(3):
        bag.joint_state(0, {"finger": step / 100})
        bag.joint_state(1 + step, {"a": step, "b": -step}, velocity=[1, -1])
        bag.joint_state(0, {"finger": 0.09})
    return bag.save(tmp_path / "run")


def test_rows_are_the_messages_of_the_publisher_with_most_joints(arm_and_gripper):
    log = read_log(arm_and_gripper)
    assert log.joints == ("a", "b")
    assert log.time.tolist() == [1, 2, 3]
    assert "Left out finger" in log.notes[0]


def test_another_publishers_latest_values_are_merged_on_request(arm_and_gripper):
    log = read_log(arm_and_gripper, joints=["finger", "b"])
    assert log.position.tolist() == [[0, 0], [0.01, -1], [0.02, -2]]
    assert log.valid.all()


def test_the_smaller_publisher_can_be_read_alone(arm_and_gripper):
    assert len(read_log(arm_and_gripper, joints=["finger"])) == 6


def test_a_missing_joint_is_refused_with_those_of_every_publisher(arm_and_gripper):
    with pytest.raises(InputError, match="its joints are finger, a, b"):
        read_log(arm_and_gripper, joints=["c"])


def test_messages_are_given_as_recorded(arm_and_gripper):
    gripper, arm, *rest = LogReader().messages(arm_and_gripper)
    assert len(rest) == 7
    assert (gripper.names, gripper.stamp, gripper.velocity.size) == (("finger",), 0, 0)
    assert (arm.stamp_ns, arm.received) == (10**9, 100.01)


def test_stamps_that_are_all_zero_are_replaced_by_the_time_of_recording(tmp_path):
    bag = BagBuilder()
    for position in (1, 2):
        bag.joint_state(0, {"a": position})
    log = read_log(bag.save(tmp_path / "run"))
    assert log.time.tolist() == [100, 100.01]
    assert "all zero" in log.notes[0]


def test_a_looping_bag_keeps_every_row(tmp_path):
    bag = BagBuilder()
    for stamp in (10.0, 10.1, 0.0, 0.0):
        bag.joint_state(stamp, {"a": 0})
    log = read_log(bag.save(tmp_path / "run"))
    assert log.time.tolist() == [10.0, 10.1, 0, 0]
    assert log.valid.all()


@pytest.mark.parametrize("velocity", [[], [1], [1, np.nan]])
def test_a_message_that_lacks_what_the_others_have_is_not_valid(tmp_path, velocity):
    bag = BagBuilder()
    for stamp, sent in enumerate([[1, 2], velocity, [1, 2]]):
        bag.joint_state(stamp, {"a": 0, "b": 0}, velocity=sent)
    assert read_log(bag.save(tmp_path / "run")).valid.tolist() == [True, False, True]


def test_one_stray_message_does_not_decide_the_joints(tmp_path):
    bag = BagBuilder()
    bag.joint_state(0, {"x": 0, "y": 0})
    for step in range(200):
        bag.joint_state(step / 100, {"a": 0})
    assert read_log(bag.save(tmp_path / "run")).joints == ("a",)
