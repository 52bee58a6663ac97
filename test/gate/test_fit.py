import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from localfit_ros.errors import InputError
from localfit_ros.gate.fit import fit_column_gate, fit_joint_gate
from localfit_ros.gate.format import load_gate
from localfit_ros.learn.rotations import POSE_COLUMNS
from localfit_ros.logs import JointLog, read_log, read_table, write_table
from support.arms import JOINTS, URDF, make_log
from support.data import shared


def passed(gate, values):
    return np.mean([verdict.familiar for verdict in gate.check(values)])


def column_gate(tmp_path, columns, names=("*",)):
    with (tmp_path / "table.csv").open("w", newline="") as stream:
        write_table(stream, columns)
    return fit_column_gate([read_table(tmp_path / "table.csv")], names)


def test_the_ur10e_passes_its_own_path_and_flags_others():
    new, payload, ptp = (read_log(shared(f"ur10e/test_{n}.csv")) for n in ("new", "payload", "ptp"))
    gate = fit_joint_gate([new])
    low, high = new.position.min(axis=0), new.position.max(axis=0)
    assert passed(gate, payload.position) >= 0.98
    assert passed(gate, ptp.position) <= 0.05
    assert passed(gate, np.random.default_rng(0).uniform(low, high, (10_000, 6))) <= 0.005


@pytest.mark.parametrize("change", ["25 Hz", "1 kHz", "rest", "half speed"])
@pytest.mark.parametrize("source", ["generated", "ur10e"])
def test_the_limit_does_not_depend_on_how_the_path_was_logged(source, change):
    log = make_log() if source == "generated" else read_log(shared("ur10e/test_new.csv"))
    step = {"25 Hz": 0.04, "1 kHz": 0.001, "half speed": 0.005}.get(change, 0.01)
    time = np.arange(log.time[0], log.time[-1] + 600 * (change == "rest"), step)
    position = np.column_stack([np.interp(time, log.time, joint) for joint in log.position.T])
    position += np.random.default_rng(0).normal(0, 1e-4, position.shape)
    other = JointLog.of(change, log.joints, time * (2 if change == "half speed" else 1), position)
    assert fit_joint_gate([other]).limit == pytest.approx(fit_joint_gate([log]).limit, rel=0.15)


def test_distance_is_in_radians_and_the_farthest_joint_is_blamed():
    gate = fit_joint_gate([JointLog.of("still", JOINTS, np.arange(9.0), np.zeros((9, 2)))])
    (verdict,) = gate.check(np.array([[3.0, 4.0]]))
    assert verdict == (5.0, False, 0.0, "elbow")


@pytest.mark.parametrize(("kind", "wraps"), [("continuous", True), ("revolute", False)])
def test_only_a_continuous_joint_wraps(kind, wraps):
    position = np.column_stack([np.linspace(2, np.pi, 200), np.zeros(200)])
    log = JointLog.of("log", JOINTS, np.arange(200) / 100, position)
    gate = fit_joint_gate([log], urdf=URDF.replace("revolute", kind))
    assert passed(gate, np.array([[-np.pi, 0.0]])) == wraps


def test_a_gate_with_speeds_flags_a_known_path_run_faster():
    log = make_log()
    gate = fit_joint_gate([log], speeds=True)
    assert passed(gate, np.hstack([log.position, log.velocity])) == 1
    (verdict,) = gate.check(np.array([[*log.position[500], 0, 4.0]]))
    assert (verdict.familiar, verdict.blame) == (False, "elbow/velocity")


def test_independent_rows_pass_ninety_nine_in_a_hundred(tmp_path):
    random = np.random.default_rng(0)
    known, fresh = random.normal(size=(2, 4000, 3)) * (1, 1000, 0.001)
    gate = column_gate(tmp_path, dict(zip("abc", known.T, strict=True)))
    assert passed(gate, fresh) == pytest.approx(0.99, abs=0.006)


def test_a_column_that_was_constant_and_now_differs_is_blamed(tmp_path):
    gate = column_gate(tmp_path, {"a": np.linspace(0, 1, 50), "b": np.zeros(50)})
    assert [verdict[1::2] for verdict in gate.check(np.array([[0.5, 0.01]]))] == [(False, "b")]


def test_poses_know_that_q_is_minus_q(tmp_path):
    turns = Rotation.from_rotvec(np.linspace(0, 1, 100)[:, None] * [0, 0, 1]).as_quat()
    poses = np.hstack([np.linspace(0, 0.3, 100)[:, None] * [1, 0, 0], turns])
    columns = {"time": np.arange(100.0), **dict(zip(POSE_COLUMNS, poses.T, strict=True))}
    gate = column_gate(tmp_path, columns, POSE_COLUMNS)
    assert passed(gate, poses * (1, 1, 1, -1, -1, -1, -1)) == 1
    upside_down, zero = gate.check(np.array([[0, 0, 0, 1.0, 0, 0, 0], [0.0] * 7]))
    assert (upside_down.familiar, upside_down.blame) == (False, "orientation")
    assert (zero.familiar, zero.distance) == (False, np.inf)


def test_a_saved_gate_gives_the_same_verdicts(arm_files):
    values = make_log(3, 10).position
    assert load_gate(arm_files.gate).check(values) == fit_joint_gate([make_log(0)]).check(values)


def test_speeds_that_were_not_logged_are_refused_by_name():
    log = JointLog.of("log", JOINTS, np.arange(9.0), np.zeros((9, 2)))
    with pytest.raises(InputError, match="shoulder/velocity"):
        fit_joint_gate([log], speeds=True)
