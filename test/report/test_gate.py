import numpy as np
import pytest

from localfit_ros.gate.fit import fit_joint_gate
from localfit_ros.report.gate import coverage_chart
from support.arms import JOINTS, make_log
from support.commands import localfit
from support.pages import figure_text, report


def test_flags_along_a_log_agree_with_predict(tmp_path, arm_files):
    familiar = localfit("predict", arm_files.gate, arm_files.log).column("familiar")
    shown = report(tmp_path, arm_files.gate, arm_files.log)
    assert f"flags {1 - np.mean(familiar):.1%} of the {len(familiar)} rows" in shown.text
    distances, coverage, flags = map(set, shown.figures)
    assert {"distance (rad)", "limit"} <= distances & flags
    assert {"shoulder (rad)", "elbow (rad)", "familiar (%)"} <= coverage
    assert "time (s)" in flags


def test_a_gate_on_one_column_opens_as_fit_does_and_counts_bad_rows(tmp_path):
    known, asked, gate = (tmp_path / name for name in ("known.csv", "asked.csv", "gate.npz"))
    known.write_text("$a$,b\n" + "".join(f"{row},0\n" for row in range(40)))
    asked.write_text("$a$,b\n3,0\n900,0\n,0\n4,0\n")
    printed = localfit("fit", "gate", known, "--columns", "$a$", "-o", gate).out
    shown = report(tmp_path, gate, asked)
    assert printed.splitlines()[0] in shown.lines
    assert "$a$ (as logged)" in shown.figures[1]
    assert "flags 50.0% of the 4 rows" in shown.text
    assert "1 rows are unusable" in shown.text


@pytest.mark.parametrize(
    ("continuous", "drawn"), [(JOINTS, set()), (JOINTS[:1], {"elbow (rad)"})], ids=["all", "one"]
)
def test_an_angle_that_wraps_is_no_axis(continuous, drawn):
    gate = fit_joint_gate([make_log(0, 10)], continuous=continuous)
    assert set(figure_text(coverage_chart(gate).svg)) & {"shoulder (rad)", "elbow (rad)"} == drawn
