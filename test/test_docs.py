"""Runs the manual's commands and Python examples as they are written, and checks its links."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import trimesh

import localfit_ros
from localfit_ros.logs import write_bag, write_table
from support import arms
from support.clouds import BOX, view
from support.commands import localfit
from support.grasps import BOXES, picks

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_blocks(page, language):
    text = (ROOT / "docs" / f"{page}.md").read_text()
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def run_commands(*pages):
    """Run every `localfit` command on the pages, and return the names of the new files."""
    before = set(Path().iterdir())
    for page in pages:
        for line in "".join(code_blocks(page, "sh")).splitlines():
            words = shlex.split(line.split(" > ")[0], comments=True)
            # `calibrate` needs a live arm, so test/ros2_control runs it.
            if words[:1] == ["localfit"] and words[1] != "calibrate":
                localfit(*words[1:])
    return {path.name for path in set(Path().iterdir()) - before}


def run_python(page, **names):
    """Run the page's Python blocks in order, and return the names that they define."""
    for block in code_blocks(page, "python"):
        exec(block, names)
    return names


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("arm.urdf").write_text(arms.URDF)


def test_the_friction_and_gate_commands_run_in_order():
    for seed, name in enumerate(("run1_bag", "run2_bag", "run3_bag", "test_bag")):
        write_bag(name, arms.make_log(seed, 20, rate=50))
    Path("task_bag").symlink_to("run1_bag")
    for seed, name in (0, "same_path.csv"), (5, "other_path.csv"):
        arms.save_csv(Path(name), arms.make_log(seed, 5))

    written = run_commands("friction", "gate", "controller", "identification", "learning")

    assert written >= {"goal.yaml", "friction.html", "calibration", "gate.html", "exported"}


def test_the_grasp_commands_run_in_order():
    trimesh.PointCloud(view(BOX)).export("mug.ply")
    Path("attempts.csv").write_text("cloud,x,y,z,qx,qy,qz,qw,held\nmug.ply,0,0,0.13,1,0,0,0,1\n")
    localfit("grasps", "init", "--store", "other_arm.db", "--hand", "franka_hand")
    tried = picks(12, 8)
    columns = dict(zip(BOXES.columns, tried.values.T, strict=True))
    columns |= {"object": list(tried.labels), "held": tried.held, "height": [0.04] * len(tried)}
    with Path("picks.csv").open("w", newline="") as stream:
        write_table(stream, columns)

    written = run_commands("grasps", "grasp-store", "grasp-features")

    assert written >= {"grasps.html", "backup.csv", "restored.db", "small.db", "sizes.db"}


def test_the_python_api_examples_run():
    logs = [arms.make_log(seed, 20, rate=50) for seed in (0, 1)]
    write_bag("run1", logs[0])
    write_bag("run2", logs[1])
    Path("run.txt").write_text("t,q[1],q[2],tau[1],tau[2]\n0,10,20,1,2\n10,11,21,1,2\n")
    Path("grasps.csv").write_text("width,ff_biotac_1,slipped\n0.04,2100,0\n0.05,1900,1\n")
    velocity = np.array([0.5, -0.5])
    state = {"position": logs[0].position[500], "velocity": velocity, "acceleration": np.zeros(2)}

    names = run_python("python", points=view(BOX), **state)

    assert names["torque"] == pytest.approx(arms.stribeck(velocity), abs=0.2)
    assert localfit_ros.load("friction.npz").predict(**state) == pytest.approx(names["torque"])
    assert names["familiar"]
    assert "held: 1" in localfit("grasps", "info", "--store", "grasps.db").out
    assert list(names["held"]) == [True, False]


def test_the_estimator_examples_run():
    assert list(run_python("estimators")["evidence"].answered) == [True, False]


def test_the_report_example_runs():
    run_python("reports")
    assert "The error halves." in Path("trial.html").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading_that_exist(page):
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert heading in [
                re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles
            ]


def test_the_readme_links_to_every_page():
    linked = re.findall(r"\]\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text())
    assert set(linked) == {page.name for page in (ROOT / "docs").glob("*.md")}


def test_every_page_that_the_source_code_names_exists():
    folders = "localfit_ros", "bench", "config", "controller", "examples", "launch", "msg", "srv"
    suffixes = {".py", ".yaml", ".cpp", ".hpp", ".msg", ".srv", ".j2"}
    files = [path for name in folders for path in (ROOT / name).rglob("*")]
    text = "".join(path.read_text() for path in files if path.suffix in suffixes)
    named = set(re.findall(r"docs/[\w-]+\.md", text))
    assert named
    assert {name for name in named if not (ROOT / name).exists()} == set()
