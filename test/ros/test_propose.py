"""`~/propose` and its record, over ROS."""

import signal
from pathlib import Path

import numpy as np
import pytest
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from localfit_ros.errors import InputError
from localfit_ros.harness.objects import SUPPORT, Piece, Placed
from localfit_ros.harness.picking import tip_frame
from localfit_ros.msg import ProposedGrasp, Status
from localfit_ros.nodes.base.node import LATCHED
from localfit_ros.nodes.clouds import from_cloud, to_cloud
from localfit_ros.srv import ProposeGrasps, RecallGrasp, RecordGrasp
from support.clouds import BOX, view
from support.commands import localfit

ROOT = Path(__file__).parents[2]
HAND, SEEN = ROOT / "config" / "hands" / "franka_hand.yaml", view(BOX)


def organised(points, kind="<f4", rows=20):
    """As a driver sends it: with holes, colour first, and padding in each point and row."""
    points = np.vstack([points, np.full((-len(points) % rows + rows, 3), np.nan)])
    offsets = {"rgb": 0, "x": 8, "z": 16, "y": 24}
    layout = np.dtype(
        {
            "names": list(offsets),
            "formats": [kind] * 4,
            "offsets": list(offsets.values()),
            "itemsize": 40,
        }
    )
    table = np.zeros((rows, len(points) // rows + 1), layout)
    for name, column in zip("xyz", points.T, strict=True):
        table[name][:, :-1] = column.reshape(rows, -1)
    code = PointField.FLOAT32 if kind.endswith("4") else PointField.FLOAT64
    return PointCloud2(
        header=Header(frame_id="table"),
        height=rows,
        width=table.shape[1] - 1,
        fields=[
            PointField(name=name, offset=at, datatype=code, count=1) for name, at in offsets.items()
        ],
        is_bigendian=kind[0] == ">",
        point_step=40,
        row_step=table.strides[0],
        data=table.tobytes(),
    )


def propose(graph, cloud, node="grasp_memory", **fields):
    return graph.call(
        ProposeGrasps, f"{node}/propose", **{"cloud": cloud, "support": SUPPORT, **fields}
    )


@pytest.mark.parametrize("kind", ["<f4", ">f4", "<f8"])
def test_points_are_read_past_colour_and_padding(kind):
    assert from_cloud(organised(SEEN, kind), "cloud")[: len(SEEN)] == pytest.approx(SEEN, abs=1e-7)


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("width", 10**6, "limit"),
        ("height", 21, "do not fit"),
        ("point_step", 0, "do not fit"),
        ("fields", [], "x, y and z"),
    ],
)
def test_a_message_that_contradicts_itself_is_refused(field, value, cause):
    setattr(message := organised(SEEN), field, value)
    with pytest.raises(InputError, match=cause):
        from_cloud(message, "cloud")


def test_propose_record_and_recall(graph):
    localfit("grasps", "init", "--store", store := graph.folder / "empty.db")
    graph.start("grasp_memory", store=store, hand=HAND)
    reply = propose(graph, organised(SEEN))
    best = reply.grasps[0]
    assert (reply.status.code, reply.link, reply.approach_axis.z) == (Status.OK, "fr3_hand", 1)
    assert (best.source, best.holds, best.pose.header.frame_id) == (
        ProposedGrasp.GUESS,
        False,
        "table",
    )
    assert "guess" in reply.status.message
    assert tip_frame(best)[3, :2] == pytest.approx([0, 0], abs=0.008)
    markers = graph.receive(MarkerArray, "grasp_memory/markers", LATCHED, "to arrive").markers
    assert [one.ns for one in markers].count("hand") == len(reply.grasps)
    assert len(markers[1].points) == 500

    fields = {"proposal_id": best.proposal_id, "held": True, "object_label": "box"}
    replies = [graph.call(RecordGrasp, "grasp_memory/record", **fields) for _ in range(2)]
    assert [one.duplicate for one in replies] == [False, True]
    again = propose(graph, to_cloud(view(BOX._replace(yaw=2.0), 1), "table"))
    assert (again.known, again.object_label, again.grasps[0].source) == (
        True,
        "box",
        ProposedGrasp.RECALLED,
    )

    wide = to_cloud(view(Placed("", (Piece("box", (0.15, 0.12, 0.05)),))), "table")
    assert propose(graph, wide).status.code == Status.NO_GRASP
    for refused, cause in (
        (propose(graph, PointCloud2()), "empty"),
        (propose(graph, wide, support=[0.0] * 4), "give the plane"),
        (propose(graph, wide, obstacles=to_cloud(SEEN, "camera")), "'camera'"),
        (graph.call(RecallGrasp, "grasp_memory/recall"), "takes clouds"),
        (graph.call(RecordGrasp, "grasp_memory/record"), "proposal_id"),
    ):
        assert (refused.status.code, cause in refused.status.message) == (Status.BAD_REQUEST, True)


def test_a_proposal_is_recorded_after_the_node_was_killed(graph):
    node = graph.start("grasp_memory", store=graph.folder / "new.db", hand=HAND)
    best = propose(graph, to_cloud(SEEN, "table")).grasps[0]
    graph.stop(node, signal.SIGKILL)
    # Under its old name, a request could go to the dead node, which DDS remembers for 20 s.
    graph.start("grasp_memory", "__node:=restarted", store=graph.folder / "new.db")
    reply = graph.call(RecordGrasp, "restarted/record", proposal_id=best.proposal_id, held=True)
    assert (reply.status.code, reply.duplicate) == (Status.OK, False)
    again = propose(graph, to_cloud(SEEN, "table"), "restarted")
    assert again.grasps[0].source == ProposedGrasp.RECALLED


def test_a_store_of_sizes_says_how_to_take_clouds(graph):
    graph.start("grasp_memory", store=graph.folder / "sizes.db")
    assert "--hand" in propose(graph, to_cloud(SEEN, "table")).status.message


def test_the_moveit_example_picks_and_records(graph):
    pytest.importorskip("moveit_msgs")
    graph.start("grasp_memory", store=graph.folder / "new.db", hand=HAND)
    cloud = to_cloud(SEEN, "table")
    assert not propose(graph, cloud).known
    script = f"""
import rclpy, runpy, numpy
from localfit_ros.nodes.clouds import to_cloud
rclpy.init()
Picker = runpy.run_path("{ROOT}/examples/moveit_cloud.py")["Picker"]
picker = Picker(rclpy.create_node("picker"), ["a", "b"])
cloud = to_cloud(numpy.load("box.npy"), "table")
grasp = picker.propose(cloud, cloud, 0.0)[0]
picker.record(grasp, True)
print(grasp.pre_grasp_approach.direction.header.frame_id)
print(sum(grasp.pre_grasp_posture.points[0].positions) > 0.05)
"""
    np.save(graph.folder / "box.npy", SEEN)
    assert (process := graph.start_program(["-c", script], [], {})).wait(60) == 0
    assert graph.output(process).split() == ["fr3_hand", "True"]
    assert propose(graph, cloud).known
