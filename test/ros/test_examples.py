import runpy
from pathlib import Path

import numpy as np
import pytest

from localfit_ros.grasp.store import GraspStore
from localfit_ros.msg import RecalledGrasp
from localfit_ros.nodes.messages import to_grasp
from support.grasps import at

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_planner_learns_and_records_no_planning_failure(graph, tmp_path):
    graph.start("grasp_memory", store=tmp_path / "new.db")
    planner = graph.start_program([str(EXAMPLES / "planner.py")], [], {})
    assert planner.wait(120) == 0
    outcomes = [line.split()[-1] for line in graph.output(planner).splitlines()]
    assert outcomes[-10:].count("held") >= 8
    with GraspStore(tmp_path / "new.db") as opened:
        stored, _ = opened.read()
    assert len(stored) == 20
    assert np.array_equal(stored.held, abs(stored.values[:, 4]) < 0.025)


def test_a_recalled_grasp_becomes_a_moveit_grasp():
    pytest.importorskip("moveit_msgs")
    recalled = RecalledGrasp(id="one", grasp=to_grasp(at(0.0)), hold_probability=0.9)
    recalled.pose.header.frame_id = "world"
    convert = runpy.run_path(str(EXAMPLES / "moveit_grasp.py"))["to_moveit"]
    grasp = convert(recalled, "tool0", ["left", "right"])
    assert (grasp.grasp_pose, grasp.grasp_quality) == (recalled.pose, 0.9)
    assert list(grasp.grasp_posture.points[0].positions) == [0.025, 0.025]
    assert grasp.pre_grasp_approach.direction.header.frame_id == "tool0"
