import numpy as np
import pytest
from numpy.testing import assert_array_equal

from localfit_ros.errors import InputError
from localfit_ros.logs import JointLog


def log_at(time):
    return JointLog.of("made", ["a"], time, np.zeros((len(time), 1)))


def test_an_absent_channel_takes_no_memory_even_after_selection(swing):
    temperature = swing.select(["b"]).rows([3, 4]).temperature
    assert temperature.shape == (2, 1)
    assert temperature.strides == (0, 0)
    assert np.isnan(temperature).all()


def test_joints_are_selected_by_name(swing):
    selected = swing.select(["b", "a"])
    assert selected.joints == ("b", "a")
    assert_array_equal(selected.effort, swing.effort[:, ::-1])


def test_a_missing_joint_is_refused_with_those_present(swing):
    with pytest.raises(InputError, match="no joint c; its joints are a, b"):
        swing.select(["a", "c"])


@pytest.mark.parametrize("joints", [[], ["a", "a"]])
def test_no_joints_or_repeated_ones_are_refused(swing, joints):
    with pytest.raises(InputError, match="each once"):
        swing.select(joints)


@pytest.mark.parametrize("index", [[2, 3], (2, 3), slice(2, 4), np.arange(100) // 2 == 1])
def test_rows_are_picked_by_numbers_slice_or_mask(swing, index):
    swing.valid[3] = False
    picked = swing.rows(index)
    assert_array_equal(picked.position, swing.position[2:4])
    assert_array_equal(picked.time, swing.time[2:4])
    assert picked.valid.tolist() == [True, False]


@pytest.mark.parametrize(
    ("channels", "cause"), [({"torque": [[0]]}, "no channel"), ({"effort": [0]}, "shape")]
)
def test_a_wrong_channel_is_refused(channels, cause):
    with pytest.raises(InputError, match=cause):
        JointLog.of("made", ["a"], [0], [[0]], **channels)


@pytest.mark.parametrize(
    ("time", "segments"),
    [
        pytest.param([], [], id="empty"),
        pytest.param([0, 0.1, 0.2, 5, 5.1], [[0, 1, 2], [3, 4]], id="gap"),
        pytest.param([10, 10.1, 0, 0], [[0, 1], [2]], id="restart"),
        pytest.param([0, 0.1, 0.1, 0.2], [[0, 1, 3]], id="repeated stamp"),
        pytest.param([0, 0.1, 0.3, 0.2, 0.4, 0.5], [[0, 1, 2, 4, 5]], id="swapped stamps"),
        pytest.param([0, 0.1, np.nan, 0.3], [[0, 1, 3]], id="garbage row"),
    ],
)
def test_segments_break_only_at_gaps_and_restarts(time, segments):
    assert [rows.tolist() for rows in log_at(time).stretches()] == segments


def test_messages_of_a_looping_log_are_received_in_order():
    messages = list(log_at([10, 11, 0, 1]).messages())
    assert [message.stamp for message in messages] == [10, 11, 0, 1]
    assert [message.received for message in messages] == [10, 11, 11, 12]
