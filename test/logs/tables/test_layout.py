import numpy as np
import pytest

from localfit_ros.errors import LocalfitError
from localfit_ros.logs import Layout, LogReader, read_log
from localfit_ros.logs.tables.guess import UR_JOINTS
from support.data import shared
from support.urdfs import joint, robot


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("t,q[1],q[0],dq[0],dq[1]\n0,2,1,3,4\n", "time=t,position=q[{}],velocity=dq[{}]"),
        ("T;Q10;Q9;Qd9;Qd10\n0;2,0;1,0;3;4\n", " Time = t , position = q{}, velocity=qd{}"),
        ("# time q1 q2 v1 v2\n  0   1  2 3 4 \n", "position=q{},velocity=v{}"),
        ("# time,q1,q2,v1,v2\n-,--,--,--,--\n0,1,2,3,4\n", "position=q{},velocity=v{}"),
        (
            "Saved by the arm on a day\ntime q1 q2 v1 v2\n" + "0 1 2 3 4\n" * 3,
            "position=q{},velocity=v{}",
        ),
        ("time,volts,a,a_speed,b,B_Speed\n0,24,1,3,2,4\n", "position={},velocity={}_speed"),
        ('time,"q(1,:)","q(2,:)",v1,v2\n0,1,2,3,4\n', "position=q({},:),velocity=v{}"),
    ],
)
def test_a_layout_finds_its_columns(csv_file, text, columns):
    log = read_log(csv_file(text), joints=["a", "b"], layout=Layout(columns))
    assert (log.position[-1].tolist(), log.velocity[-1].tolist()) == ([1, 2], [3, 4])


def test_units_are_converted_but_not_a_sliding_joints(csv_file):
    urdf = robot(joint("rail", kind="prismatic"), joint("pan", "rail"))
    layout = Layout("position=q{},velocity=v{},effort=e{}", "ms", True)
    log = LogReader(layout=layout, urdf=urdf).read(csv_file("time,q1,q2,v2,e2\n9,2,180,90,5\n"))
    assert log.joints == ("rail", "pan")
    assert (log.time[0], *log.position[0]) == (0.009, 2, np.pi)
    assert (log.velocity[0, 1], log.effort[0, 1]) == (np.pi / 2, 5)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ("q{}", "write it as"),
        ("position=q{},speed=v{}", "write it as"),
        ("position=q{},velocity=q{}", "more than once"),
        ("position=q{},velocity=v1", "one {} in each"),
        ("position=q{},effort=tau{}", "no column like 'tau{}'"),
        ("position=q{},velocity=v{}", "positions for '1', '2', and velocity for '0', '1'"),
        ("position={}2,velocity={}0", "positions for 'q', 'w', and velocity for 'v'"),
        ("time=t_ms,position=q{}", "add --time-unit ms"),
        ("position=a{}_deg", "add --degrees"),
        ("position=w{}", "3 numbered joints.* --joints"),
    ],
)
def test_a_wrong_layout_is_refused_with_the_cause(csv_file, columns, cause):
    path = csv_file("time,t_ms,q1,q2,v0,v1,a1_deg,w1,w2,w3\n" + ",".join("1" * 10))
    with pytest.raises(LocalfitError, match=cause):
        read_log(path, joints=["a", "b"], layout=Layout(columns))


@pytest.mark.parametrize(
    ("header", "step", "angle", "options"),
    [
        ("t,q[0],q[1],dq[0],dq[1]", 0.01, 1, "'time=t,position=q[{}],velocity=dq[{}]'"),
        ("t,q[0],tau_J_d[0],tau_J[0],tau_ext", 0.01, 1, "'time=t,position=q[{}],effort=tau_J[{}]'"),
        ("t,set_q1,set_q2,actual_q1,actual_q2", 0.01, 1, "'time=t,position=actual_q{}'"),
        (
            "Time,PosCmd1,PosCmd2,PosAct1,PosAct2",
            4,
            90,
            "'time=Time,position=PosAct{}' --time-unit ms --degrees",
        ),
        (
            "stamp_ns,elbow_pos,wrist_1_pos,elbow_torque,wrist_1_torque",
            2e6,
            1,
            "'time=stamp_ns,position={}_pos,effort={}_torque' --time-unit ns",
        ),
        (
            "time,a/position (deg),b/position (deg),x,y",
            0.01,
            1,
            "'time=time,position={}/position (deg)' --degrees",
        ),
    ],
)
def test_a_log_that_is_not_understood_gets_a_suggestion(csv_file, header, step, angle, options):
    rows = "".join(f"\n{row * step}" + f",{angle}" * 4 for row in range(5))
    with pytest.raises(LocalfitError) as refusal:
        read_log(csv_file(header + rows))
    assert str(refusal.value).endswith(f"--layout {options}")


def test_rtde_is_known_by_its_header():
    path = shared("exports/ur_rtde.csv")
    raw, log = np.genfromtxt(path, names=True), read_log(path)
    assert log.joints == UR_JOINTS
    assert log.valid.all()
    columns = {"position": "actual_q", "effort": "actual_current", "model_effort": "target_moment"}
    for channel, name in columns.items():
        assert getattr(log, channel)[:, 2].tolist() == raw[f"{name}_2"].tolist()


def test_rtde_joints_keep_their_meaning_in_any_order_and_with_a_prefix(csv_file):
    header = " ".join(["timestamp", *(f"actual_q_{number}" for number in range(6))])
    path, wanted = csv_file(f"{header}\n1 0 1 2 3 4 5\n"), sorted(f"ur_{j}" for j in UR_JOINTS)
    assert read_log(path, joints=wanted).position[0].tolist() == [2, 1, 0, 3, 4, 5]
    assert read_log(path, joints=list("abcdef")).position[0].tolist() == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("time,f.name0,f.name1,f.position0,f.position1\n0,b,a,2,1\n", "f.position{}"),
        ("time,name,position_0,position_1\n0,\"['b', 'a']\",2,1\n", "position_{}"),
    ],
)
def test_names_in_the_cells_say_which_number_is_which_joint(csv_file, text, pattern):
    layout = Layout(f"position={pattern}")
    assert read_log(csv_file(text), joints=["a", "b"], layout=layout).position.tolist() == [[1, 2]]
    with pytest.raises(LocalfitError, match="change from row to row"):
        read_log(csv_file(text + text.splitlines()[1].replace("a", "c")), layout=layout)


def test_numbers_run_from_base_to_tip_and_leave_out_the_gripper(csv_file):
    fingers = joint("left_finger", "wrist"), joint("right_finger", "wrist")
    reader = LogReader(
        None, Layout("position=q{}"), robot(*fingers, joint("wrist", "pan"), joint("pan"))
    )
    assert reader.read(csv_file("time,q1,q2\n0,1,2\n")).joints == ("pan", "wrist")


def test_a_remembered_rtde_layout_keeps_to_its_effort(csv_file):
    def rtde(*fields):
        header = ["timestamp", *(f"{field}_{number}" for field in fields for number in range(6))]
        return csv_file(f"{' '.join(header)}\n{' '.join(map(str, range(len(header))))}\n")

    fitted = read_log(rtde("actual_q", "actual_current", "target_qd"))
    path = rtde("actual_q", "actual_current", "actual_current_as_torque")
    assert (LogReader(remembered=fitted.layout).read(path).effort == fitted.effort).all()
    assert read_log(path).effort[0, 0] == 13


def test_a_time_that_stands_still_is_refused(csv_file):
    with pytest.raises(LocalfitError, match="the same in every row"):
        read_log(csv_file("time,a/position\n" + "0.01,1\n" * 20))


@pytest.fixture
def joints_7_and_2(tmp_path):
    for number in (7, 2):
        (tmp_path / f"{number}.csv").write_text(f"time,q{number}\n0,1\n")
    return tmp_path / "7.csv", tmp_path / "2.csv"


@pytest.mark.parametrize(
    ("joints", "urdf"), [((), None), (["elbow"], None), ((), robot(joint("elbow")))]
)
def test_logs_of_joints_with_different_numbers_are_not_one_joint(joints_7_and_2, joints, urdf):
    reader = LogReader(layout=Layout("position=q{}", joints=joints), urdf=urdf)
    assert len(reader.read_all([joints_7_and_2[0]] * 2)) == 2
    with pytest.raises(LocalfitError, match=r"2\.csv has the numbered joints '2'.* have '7'"):
        reader.read_all(joints_7_and_2)


def test_a_model_remembers_its_joints_numbers_unless_the_user_names_them(joints_7_and_2):
    fitted, other = joints_7_and_2
    remembered = read_log(fitted, joints=["elbow"], layout=Layout("position=q{}")).layout
    with pytest.raises(LocalfitError, match="numbered joints '2'"):
        LogReader(remembered=remembered).read(other, ["elbow"])
    named = LogReader(layout=Layout(joints=["elbow"]), remembered=remembered)
    assert named.read(other, ["elbow"]).joints == ("elbow",)
