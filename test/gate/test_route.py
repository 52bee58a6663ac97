import numpy as np
import pytest

from localfit_ros.errors import InputError
from localfit_ros.gate.route import check_poses, check_trajectory, check_vectors
from localfit_ros.trajectory import Trajectory
from support.arms import JOINTS


def familiar(gate, waypoints, time=None, velocity=None):
    time = np.arange(len(waypoints)) if time is None else np.array(time)
    trajectory = Trajectory(JOINTS, time, np.array(waypoints, dtype=float), velocity)
    return [verdict.familiar for verdict in check_trajectory(gate, trajectory)]


def test_a_short_cut_between_familiar_waypoints_is_flagged(gate):
    assert familiar(gate, [(2, 0), (0, 0), (0, 2), (2, 0)]) == [True, True, True, False]


def test_the_bulge_of_a_spline_is_flagged(gate):
    assert familiar(gate, [(2, 0), (1, 0)], velocity=np.array([[0, 4.0], [0, -4.0]])) == [
        True,
        False,
    ]


def test_a_path_with_no_times_and_a_lone_point_are_checked(gate):
    assert familiar(gate, [(2, 0), (0, 2)], time=[0, 0]) == [True, False]
    assert familiar(gate, [(1, 1)]) == [False]


def test_vectors_go_by_name(gate):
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
