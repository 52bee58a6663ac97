import math

import pytest

from localfit_ros.errors import FileError
from localfit_ros.urdf import moving_joints, read_urdf
from support.urdfs import chain, joint, robot


@pytest.mark.parametrize("limit", [None, 0, -1, "nan", "inf", "-inf"])
def test_a_limit_that_is_not_positive_is_not_given(limit):
    one = moving_joints(robot(joint("a", velocity=limit, effort=limit)))["a"]
    assert one.speed == one.effort == math.inf


@pytest.mark.parametrize(
    ("lower", "upper", "expected"),
    [
        (None, None, (-math.inf, math.inf, 0)),
        (None, 2, (0, 2, 1)),
        (1, "inf", (1, math.inf, 1)),
        (0, 0, (0, 0, 0)),
    ],
)
def test_position_limits(lower, upper, expected):
    one = moving_joints(robot(joint("a", lower=lower, upper=upper)))["a"]
    assert (one.lower, one.upper, one.middle) == expected


def test_ancestors_reach_through_fixed_joints():
    urdf = robot(joint("c", "flange"), chain("a b"), joint("flange", "b", "fixed"))
    assert moving_joints(urdf)["c"].ancestors == ("a", "b")


def test_a_loop_of_joints_is_refused(tmp_path):
    (tmp_path / "loop.urdf").write_text(robot(joint("a", "b"), joint("b", "a")))
    with pytest.raises(FileError, match="part of a loop"):
        read_urdf(tmp_path / "loop.urdf")
