from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from localfit_ros.errors import InputError
from localfit_ros.gate.fit import fit_column_gate, fit_joint_gate
from localfit_ros.gate.format import load_gate, save_gate
from localfit_ros.learn.rotations import POSE_COLUMNS
from localfit_ros.logs import JointLog, read_log, read_table, write_table
from support.arms import JOINTS, URDF, make_log
from support.data import shared


def passed(gate, values):
    return np.mean([verdict.familiar for verdict in gate.check_rows(values)])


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
    (verdict,) = gate.check_rows(np.array([[3.0, 4.0]]))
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
    (verdict,) = gate.check_rows(np.array([[*log.position[500], 0, 4.0]]))
    assert (verdict.familiar, verdict.blame) == (False, "elbow/velocity")


def test_independent_rows_pass_ninety_nine_in_a_hundred(tmp_path):
    random = np.random.default_rng(0)
    known, fresh = random.normal(size=(2, 4000, 3)) * (1, 1000, 0.001)
    gate = column_gate(tmp_path, dict(zip("abc", known.T, strict=True)))
    assert passed(gate, fresh) == pytest.approx(0.99, abs=0.006)


def test_a_column_that_was_constant_and_now_differs_is_blamed(tmp_path):
    gate = column_gate(tmp_path, {"a": np.linspace(0, 1, 50), "b": np.zeros(50)})
    assert [verdict[1::2] for verdict in gate.check_rows(np.array([[0.5, 0.01]]))] == [(False, "b")]


def test_a_quaternion_and_its_negative_are_the_same_pose(tmp_path):
    turns = Rotation.from_rotvec(np.linspace(0, 1, 100)[:, None] * [0, 0, 1]).as_quat()
    poses = np.hstack([np.linspace(0, 0.3, 100)[:, None] * [1, 0, 0], turns])
    columns = {"time": np.arange(100.0), **dict(zip(POSE_COLUMNS, poses.T, strict=True))}
    gate = column_gate(tmp_path, columns, POSE_COLUMNS)
    assert passed(gate, poses * (1, 1, 1, -1, -1, -1, -1)) == 1
    upside_down, zero = gate.check_rows(np.array([[0, 0, 0, 1.0, 0, 0, 0], [0.0] * 7]))
    assert (upside_down.familiar, upside_down.blame) == (False, "orientation")
    assert (zero.familiar, zero.distance) == (False, np.inf)


def test_a_saved_gate_gives_the_same_verdicts(arm_files, tmp_path):
    values = make_log(3, 10).position
    assert load_gate(arm_files.gate).check_rows(values) == fit_joint_gate([make_log(0)]).check_rows(
        values
    )
    gate = fit_joint_gate([log := make_log(3, 10)], continuous=JOINTS[:1], speeds=True)
    save_gate(tmp_path / "gate.npz", gate)
    values = np.hstack([log.position, 2 * log.velocity])
    assert load_gate(tmp_path / "gate.npz").check_rows(values) == gate.check_rows(values)


def test_speeds_that_were_not_logged_are_refused_by_name():
    log = JointLog.of("log", JOINTS, np.arange(9.0), np.zeros((9, 2)))
    with pytest.raises(InputError, match="shoulder/velocity"):
        fit_joint_gate([log], speeds=True)


def poses(count=4000):
    time = np.arange(count) / 100
    place = [0.1 * np.sin(0.7 * time), 0.1 * np.cos(0.3 * time), 0.5 + 0 * time]
    turn = np.tile([0.0, 0, 0, 1], (count, 1)).T
    return {"time": time, **dict(zip(POSE_COLUMNS, [*place, *turn], strict=True))}


def glitched(values, kind, size):
    values, random = np.array(values), np.random.default_rng(0)
    if kind == "one":
        values[700] += size
    elif kind == "first":
        values[0] += size
    elif kind == "twelve":
        values[700:712] = size
    elif kind == "garbage":
        values[700:790] = size * random.normal(size=values[700:790].shape)
    elif kind == "stuck":
        values[700:1000] = size
    elif kind == "scattered":
        values[random.integers(len(values), size=30)] += size
    else:
        values[700:800] += size  # It goes on moving, somewhere else.
    return values


GLITCHES = "one", "first", "twelve", "garbage", "stuck", "scattered", "offset"


@pytest.fixture(scope="module")
def clean_pose_gate(tmp_path_factory):
    return column_gate(tmp_path_factory.mktemp("poses"), poses(), POSE_COLUMNS)


@pytest.fixture(scope="module", params=[False, True], ids=["positions", "speeds"])
def clean_joint_gate(request):
    """A log, whether the gate judges speeds too, and the gate that the log gives."""
    return (log := make_log()), request.param, fit_joint_gate([log], speeds=request.param)


@pytest.mark.parametrize("kind", GLITCHES)
@pytest.mark.parametrize("size", [2.0, 999.0])
def test_no_glitch_moves_the_limit_of_a_pose_gate(tmp_path, clean_pose_gate, kind, size):
    clean, limit = poses(), clean_pose_gate.limit
    gate = column_gate(tmp_path, clean | {"x": glitched(clean["x"], kind, size)}, POSE_COLUMNS)
    assert gate.limit == pytest.approx(limit, rel=0.05)
    assert passed(gate, np.array([[size, 0, 0.5, 0, 0, 0, 1]])) == 0
    assert "glitches" in gate.notes[-1]


@pytest.mark.parametrize("kind", GLITCHES)
def test_no_glitch_moves_the_limit_of_a_joint_gate(clean_joint_gate, kind):
    log, speeds, clean = clean_joint_gate
    gate = fit_joint_gate([replace(log, position=glitched(log.position, kind, 50))], speeds=speeds)
    assert clean.notes == []
    assert gate.limit == pytest.approx(clean.limit, rel=0.1)
    assert abs(gate.known.points).max() < 2


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("column", ["x", "z"])
def test_no_glitch_moves_the_scale_of_a_column(tmp_path, timed, column):
    columns = {name: values for name, values in poses().items() if timed or name != "time"}
    clean = column_gate(tmp_path, columns, "xyz")
    gate = column_gate(tmp_path, columns | {column: glitched(columns[column], "one", 999)}, "xyz")
    assert gate.space.scales == pytest.approx(clean.space.scales, rel=0.01)
    assert gate.limit == pytest.approx(clean.limit, rel=0.05)


def test_one_stray_row_does_not_set_the_limit_of_a_small_table(tmp_path):
    line = np.linspace(0, 1, 50)
    limit = column_gate(tmp_path, {"a": line}).limit
    assert column_gate(tmp_path, {"a": np.append(line, 2)}).limit < 1.1 * limit


def test_waypoints_slow_sensors_and_two_work_areas_are_not_glitches(tmp_path):
    waypoints = np.random.default_rng(0).uniform(-1, 1, (30, 2))
    log = make_log()
    logs = [
        [JointLog.of("waypoints", JOINTS, np.arange(30.0), waypoints)],
        [replace(log, position=np.repeat(log.position[::20], 20, axis=0))],
        [log, replace(log, position=log.position + 20)],
    ]
    fine, transfer = log.position / 20, np.clip(log.time - 45, 0, 1)[:, None] ** 2
    logs.append([replace(log, position=fine + 2 * np.sin(transfer * np.pi / 2))])
    logs.append([replace(log, position=fine), replace(log, position=fine + 2).rows(slice(500))])
    assert [fit_joint_gate(some).notes for some in logs] == [[]] * 5


@pytest.mark.parametrize(
    "rows", [slice(700, 800), slice(None, None, 12)], ids=["1 s", "every 12th"]
)
def test_one_joint_that_glitches_while_the_others_move_loses_just_those_rows(rows):
    log = make_log()
    position = log.position.copy()
    position[rows, 0] = 5
    gate = fit_joint_gate([replace(log, position=position)])
    assert gate.limit == pytest.approx(fit_joint_gate([log]).limit, rel=0.1)
    assert gate.notes[0].startswith(f"Left out {len(position[rows])} rows")


def test_a_log_in_degrees_is_refused_by_name():
    log = make_log()
    with pytest.raises(InputError, match="odd travel over two turns"):
        fit_joint_gate([log, replace(log, source="odd", position=np.degrees(log.position))])
