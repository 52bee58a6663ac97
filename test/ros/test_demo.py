import os
import re
import subprocess
import sys

from support.arms import make_log, save_csv
from support.commands import localfit, refusal
from support.forked import ForkingGraph
from support.pages import Page


def demo(folder):
    scratch = folder / "scratch"
    scratch.mkdir()
    command = [sys.executable, "-m", "localfit_ros.cli", "demo"]
    environment = os.environ | {"TMPDIR": str(scratch)}
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    assert list(scratch.iterdir()) == []
    return done.stdout


def cuts(printed):
    return [int(cut) for cut in re.findall(r"(\d+)% *$", printed, re.MULTILINE)]


def test_the_demo_tells_what_each_node_did_in_a_screenful(tmp_path):
    printed = demo(tmp_path)
    assert len(cuts(printed)) == 6
    assert min(cuts(printed)) > 75
    assert "mostly in pan" in printed
    assert "length is blamed" in printed
    assert re.search(r"6 +recalled .* held", printed)
    assert len(printed.splitlines()) <= 36
    assert "xdg-open localfit-demo.html" in printed
    report = Page(tmp_path / "localfit-demo.html")
    assert {"Friction model", "Gate", "Hold probabilities"} <= set(report.lines)
    assert len(report.figures) == 4


def test_the_demo_does_not_write_over_another_file(arm_files):
    assert "is not a report" in refusal("demo", "-o", arm_files.urdf)


def test_the_demo_runs_on_a_users_own_logs_and_grasps(tmp_path, arm_files, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("localfit_ros.demo.run.Graph", ForkingGraph)
    training = save_csv(tmp_path / "train.csv", make_log())
    rows = "".join(f"part {row // 5},{1 + row // 5},{row % 5},{row % 5 > 2}\n" for row in range(60))
    (tmp_path / "picks.csv").write_text("part,size,offset,dropped\n" + rows)
    printed = localfit(
        "demo",
        *("--log", training, "--log", arm_files.log, "--urdf", arm_files.urdf),
        *("--grasps", "picks.csv", "--outcome", "dropped", "--failure", "--group", "part"),
        *("--object-features", "size", "--grasp-features", "offset", "-o", "my arm.html"),
    ).out
    assert "on log.csv" in printed
    assert len(cuts(printed)) == 2
    assert min(cuts(printed)) > 75
    assert "the best one held" in printed
    assert "xdg-open 'my arm.html'" in printed
    assert "offset (as stored)" in Page(tmp_path / "my arm.html").figures[-2]
