import numpy as np
import pytest
from numpy.testing import assert_array_equal

from localfit_ros.errors import FileError, InputError
from localfit_ros.logs import LogReader, read_log
from support.data import shared

PLOTJUGGLER = """\
__time,/imu/x,/joint_states/header/stamp,/joint_states/a/position,/joint_states/b/position,\
/joint_states/finger/position
1.000,,,,,0.04
1.001,,1,0.1,0.2,
1.005,9.8,,,,
1.011,,1,0.3,0.4,
"""


def steady_log(replaced):
    """A hundred rows of smooth motion, but for those given by number."""
    rows = [replaced.get(row, f"{5000 + row / 100},{row / 100},1,2") for row in range(100)]
    return "\n".join(["time,a/position,a/velocity,a/effort", *rows])


def test_columns_are_found_in_any_order_and_case(csv_file):
    log = read_log(csv_file("Red/1/Effort,TIME,b/position,Red/1/position\n3,0.5,2,1\n"))
    assert log.joints == ("b", "Red/1")
    assert_array_equal(log.position, [[2, 1]])
    assert_array_equal(log.effort, [[np.nan, 3]])
    assert log.valid.all()
    assert not log.notes


@pytest.mark.parametrize(
    "garbage",
    [
        pytest.param("0,0.5,1,2", id="wild time"),
        pytest.param("5000.5,3,1,2", id="jump"),
        pytest.param("5000.5,0.5,1e99,2", id="absurd value"),
        pytest.param("5000.5,0.5,inf,2", id="infinity"),
        pytest.param("5000.5,0.5,,2", id="empty cell"),
        pytest.param("5000.5,0.5,1", id="lost cell"),
        pytest.param("5000.5,0.5,1,5000.51,0.51,1,2", id="two rows in one"),
        pytest.param("time,a/position,a/velocity,a/effort", id="repeated header"),
    ],
)
def test_a_garbage_row_keeps_its_place_and_is_counted(csv_file, garbage):
    log = read_log(csv_file(steady_log({50: garbage})))
    assert np.flatnonzero(~log.valid).tolist() == [50]
    assert "Skipped 1 of 100 rows" in log.notes[0]
    assert [len(rows) for rows in log.stretches()] == [99]


def test_a_restart_leaves_every_row_valid(csv_file):
    looped = {row: f"{(row - 60) / 100},{row / 100},1,2" for row in range(60, 100)}
    log = read_log(csv_file(steady_log(looped)))
    assert log.valid.all()
    assert [len(rows) for rows in log.stretches()] == [60, 40]


def test_a_short_burst_after_a_restart_is_valid(csv_file):
    log = read_log(csv_file(steady_log({97: "0,0.97,1,2", 98: "0.01,0.98,1,2", 99: "0.02,1,1,2"})))
    assert log.valid.all()


def test_a_list_of_unrelated_poses_is_valid(csv_file):
    poses = np.random.default_rng(0).uniform(-3, 3, 100)
    rows = {row: f"{row / 100},{pose},0,0" for row, pose in enumerate(poses)}
    assert read_log(csv_file(steady_log(rows))).valid.all()


def test_a_few_odd_poses_among_smooth_motion_are_valid(csv_file):
    rows = {row: f"{5000 + row / 100},{3 * (-1) ** row},1,2" for row in range(90, 100)}
    assert read_log(csv_file(steady_log(rows))).valid.all()


def test_plotjuggler_rows_of_other_publishers_are_not_valid(csv_file):
    log = read_log(csv_file(PLOTJUGGLER))
    assert log.joints == ("a", "b")
    assert log.valid.tolist() == [False, True, False, True]
    assert "Left out finger" in log.notes[0]


def test_plotjuggler_joints_of_another_publisher_are_merged_on_request(csv_file):
    log = read_log(csv_file(PLOTJUGGLER), joints=["finger", "a", "b"])
    assert log.position[log.valid].tolist() == [[0.04, 0.1, 0.2], [0.04, 0.3, 0.4]]


def test_plotjuggler_with_two_topics_asks_which(csv_file):
    path = csv_file("__time,/left/joint_states/a/position,/right/joint_states/a/position\n0,1,2\n")
    with pytest.raises(InputError, match="/left/joint_states, /right/joint_states"):
        read_log(path)
    assert read_log(path, topic="/right/joint_states").position.tolist() == [[2]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,q1\n0,1\n", "no time and <joint>/position columns .*'q1'"),
        ("time:a/position\nx:y\n", "no separator"),
        ("time,a/position\n", "no positions"),
        ("time,a/position\n,1\n", "no row with a time"),
        ("time,a/position,A/Position\n0,1,2\n", "rename one"),
        ("time,a/position\n1700000000000,1\n", "milliseconds"),
        ("time,a/position,a/effort (A)\n0,1,2\n", r"'a/effort \(A\)'.*--layout"),
    ],
)
def test_a_table_that_is_no_joint_log_is_refused_with_the_cause(csv_file, text, cause):
    with pytest.raises((FileError, InputError), match=cause):
        read_log(csv_file(text))


def test_time_that_looks_like_milliseconds_is_noted(csv_file):
    assert "10 s apart" in read_log(csv_file("time,a/position\n0,1\n10,1\n20,1\n")).notes[0]


def test_messages_are_the_valid_rows_with_absent_channels_empty(csv_file):
    messages = list(LogReader().messages(csv_file("time,a/position\n1.5,1\n1.6,\n1.75,3\n")))
    assert [message.stamp_ns for message in messages] == [1_500_000_000, 1_750_000_000]
    assert messages[1].position.tolist() == [3]
    assert messages[1].velocity.size == 0


def test_real_garbage_and_a_cut_off_last_row_are_skipped():
    log = read_log(shared("ur10e/corrupt_rows.csv"))
    assert np.flatnonzero(~log.valid).tolist() == [*range(1, 10), 6106]
    assert "Skipped 10 of 6107 rows" in log.notes[0]


def test_real_joints_without_effort_keep_their_rows():
    log = read_log(shared("tiago/tiago.csv"))
    assert log.valid.all()
    assert np.isfinite(log.effort).all(axis=0).sum() == 4
