import numpy as np
import pytest

from localfit_ros.errors import InputError
from localfit_ros.gate.fit import fit_joint_gate
from localfit_ros.gate.route import check_poses, check_trajectory, check_vectors
from localfit_ros.logs import JointLog
from localfit_ros.robot.trajectory import Trajectory
from support.arms import HOME, JOINTS, make_log


def familiar(gate, waypoints, time=None, velocity=None, start=None):
    time = np.arange(len(waypoints)) if time is None else np.array(time)
    trajectory = Trajectory(JOINTS, time, np.array(waypoints, dtype=float), velocity)
    return [verdict.familiar for verdict in check_trajectory(gate, trajectory, start)]


def test_a_short_cut_between_familiar_waypoints_is_flagged(gate):
    assert familiar(gate, [(2, 0), (0, 0), (0, 2), (2, 0)]) == [True, True, True, False]
    # This one is unfamiliar only from 80% to 90% of the way.
    assert familiar(gate, [(2, 0), (0, 0.25)]) == [True, False]


def test_the_bulge_of_a_spline_is_flagged(gate):
    assert familiar(gate, [(2, 0), (1, 0)], velocity=np.array([[0, 4.0], [0, -4.0]])) == [
        True,
        False,
    ]


def test_a_path_with_no_times_and_a_lone_point_are_checked(gate):
    assert familiar(gate, [(2, 0), (0, 2)], time=[0, 0]) == [True, False]
    assert familiar(gate, [(1, 1)]) == [False]


def test_vectors_are_matched_by_name(gate):
    verdicts = check_vectors(
        gate, [{"elbow": 1, "shoulder": 0, "finger": 9}, dict.fromkeys(JOINTS, 1)]
    )
    assert [verdict.familiar for verdict in verdicts] == [True, False]


def test_what_the_gate_cannot_judge_is_refused_by_name(gate):
    with pytest.raises(InputError, match="missing 'elbow'"):
        check_vectors(gate, [{"shoulder": 0}])
    with pytest.raises(InputError, match="'elbow' is nan"):
        check_vectors(gate, [{"shoulder": 0, "elbow": np.nan}])
    with pytest.raises(InputError, match="Cartesian"):
        check_poses(gate, [(0, 0, 0, 0, 0, 0, 1)])
    with pytest.raises(InputError, match="split it"):
        familiar(gate, [(0, 0), (1e9, 0)])


@pytest.mark.parametrize("time", [0, 3])
def test_a_goal_of_one_point_is_checked_from_the_arms_pose(gate, time):
    def from_rest_at(pose):
        return familiar(gate, [(0, 2)], [time], start=np.array([pose, (0.0, 0.0)]))

    assert (from_rest_at((2, 0)), from_rest_at((0, 0.5))) == ([False], [True])


def test_the_first_leg_starts_at_the_arms_speed(gate):
    goal = {"waypoints": [(1, 0)], "time": [2], "velocity": np.zeros((1, 2))}
    assert familiar(gate, **goal, start=np.array([(2, 0), (0.0, np.nan)])) == [True]
    assert familiar(gate, **goal, start=np.array([(2, 0), (0.0, 3.0)])) == [False]


def test_the_first_leg_of_a_continuous_joint_is_the_short_way_round():
    position = np.column_stack([np.linspace(2.5, 3.8, 200), np.zeros(200)])
    log = JointLog.of("log", JOINTS, np.arange(200) / 100, position)
    gate = fit_joint_gate([log], continuous=JOINTS[:1])
    assert familiar(gate, [(-3, 0)], [1], start=np.array([(3.0, 0), (0, 0)])) == [True]


@pytest.mark.parametrize("velocity", [np.zeros((2, 2)), None], ids=["spline", "line"])
def test_a_fast_hop_between_close_waypoints_is_unfamiliar_to_a_gate_on_speeds(velocity):
    gate = fit_joint_gate([make_log()], speeds=True)
    hop = [HOME, np.add(HOME, (gate.limit / 100, 0))]  # By position alone it needs no sample.
    assert familiar(gate, hop, [0, 2.0], velocity)[1]
    assert not familiar(gate, hop, [0, gate.limit / 300], velocity)[1]
