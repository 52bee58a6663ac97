import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from localfit_ros.errors import InputError
from localfit_ros.robot.goal import check_goal, excitation_goal
from localfit_ros.robot.trajectory import Trajectory
from localfit_ros.urdf import moving_joints
from support.urdfs import joint, robot


def one_joint(**limits):
    return moving_joints(robot(joint("a", **limits)))


@settings(max_examples=300)
@given(
    lower=st.floats(-7, 7),
    travel=st.floats(0.01, 14),
    share=st.sampled_from([0, 1]) | st.floats(0, 1) | st.none(),
    velocity=st.sampled_from([-1, 0, "nan"]) | st.floats(0.02, 10),
    reach=st.floats(0.01, 10),
    speed=st.floats(0.02, 10),
    duration=st.floats(5, 30),
    seed=st.integers(0, 1000),
)
def test_any_usable_joint_gets_a_goal_that_moves_it_within_bounds(
    lower, travel, share, velocity, reach, speed, duration, seed
):
    joints = one_joint(lower=lower, upper=lower + travel, velocity=velocity)
    start = None if share is None else [lower + share * travel]
    goal = excitation_goal(joints, start, reach=reach, speed=speed, duration=duration, seed=seed)
    assert lower <= goal.position.min() < goal.position.max() <= lower + travel
    time = np.linspace(goal.time[0], goal.time[-1], 5001)
    assert abs(goal.sample(time) - goal.position[0]).max() <= reach + 1e-5
    assert abs(goal.sample(time, 1)).max() <= min(speed * 1.001, joints["a"].speed)


def waypoints(time, position, velocity=None):
    position = np.array(position, dtype=float)[:, None]
    velocity = 0 * position if velocity is None else np.array(velocity)[:, None]
    return Trajectory(("a",), np.array(time, dtype=float), position, velocity, 0 * position)


GOOD = waypoints([2, 5, 8], [0, 0.2, 0])


@pytest.mark.parametrize(
    ("goal", "limits", "cause"),
    [
        (waypoints([2, 9, 16], [0, 0.4, 0]), {}, "beyond --range"),
        (GOOD, {"upper": 0.1}, "upper limit"),
        (GOOD, {"velocity": 0.1}, "velocity limit"),
        (GOOD, {"lower": math.nan}, "lower limit"),
        (waypoints([2, 5], [0, 0.2]), {}, "not end where it began"),
        (waypoints([2, 5, 8], [0, 0.2, 0], [0, 0, -0.1]), {}, "not end at rest"),
        (waypoints([2, 5], [0, 0]), {}, "hardly move"),
        # The waypoints of these are within bounds. What lies between them is not.
        (waypoints([2, 3, 4], [0, 0.2, 0]), {}, "faster than --speed"),
        (waypoints([2, 5, 8], [0, 0, 0], [0, 0.2, 0]), {"lower": -0.05}, "lower limit"),
        (waypoints([0.1, 5, 8], [0.1, 0.2, 0]), {}, "faster than --speed"),
    ],
)
def test_the_check_finds_each_fault(goal, limits, cause):
    check_goal(GOOD, one_joint(), [0], reach=0.3, speed=0.3)
    with pytest.raises(InputError, match=cause):
        check_goal(goal, one_joint(**limits), [0], reach=0.3, speed=0.3)


@pytest.mark.parametrize("first", [-0.2, 0.2])
def test_with_no_start_the_lead_in_is_checked_from_the_limits(first):
    # It takes 17.5 s from the nearer limit, and 20 s from the farther.
    check_goal(waypoints([21, 24], [first, 0]), one_joint(), None, reach=0.3, speed=0.3)
    with pytest.raises(InputError, match="faster than --speed"):
        check_goal(waypoints([19, 22], [first, 0]), one_joint(), None, reach=0.3, speed=0.3)
