"""The manual must describe the product as it is."""

import re
import shlex
from pathlib import Path

import pytest
import trimesh

from localfit_ros.logs import write_bag, write_table
from support import arms
from support.clouds import BOX, view
from support.commands import localfit
from support.grasps import BOXES, picks

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    lines = [
        shlex.split(line.split(" > ")[0], comments=True)
        for block in blocks
        for line in block.splitlines()
    ]
    # test/ros2_control runs the one that needs an arm.
    return [words[1:] for words in lines if words[:1] == ["localfit"] and words[1] != "calibrate"]


def test_the_commands_in_the_manual_run_in_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("arm.urdf").write_text(arms.URDF)
    for seed, name in enumerate(("run1_bag", "run2_bag", "run3_bag", "new_run_bag")):
        write_bag(name, arms.make_log(seed, 20))
    for name in ("monday.csv", "tuesday.csv"):
        arms.save_csv(Path(name), arms.make_log(5, 5))
    tried = picks(12, 8)
    with Path("picks.csv").open("w", newline="") as stream:
        columns = dict(zip(BOXES.columns, tried.values.T, strict=True))
        write_table(
            stream,
            {
                "object": list(tried.labels),
                "held": tried.held,
                "height": [0.04] * len(tried),
                **columns,
            },
        )
    Path("config").symlink_to(ROOT / "config")
    trimesh.PointCloud(view(BOX)).export("mug.ply")
    Path("tries.csv").write_text("cloud,x,y,z,qx,qy,qz,qw,held\nmug.ply,0,0,0.13,1,0,0,0,1\n")
    localfit("grasps", "init", "--store", "other_arm.db", "--hand", "config/hands/franka_hand.yaml")

    pages = "your-arm", "controller", "planner", "features", "reports"
    for words in (words for page in pages for words in commands(f"docs/{page}.md")):
        localfit(*words)
    written = {"goal.yaml", "friction.html", "gate.html", "grasps.html", "backup.csv", "small.db"}
    assert written <= {path.name for path in tmp_path.iterdir()}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert heading in [
                re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles
            ]
