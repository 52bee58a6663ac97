import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from localfit_ros.grasp.query.feature_index import FeatureIndex
from localfit_ros.grasp.store import GraspStore
from localfit_ros.msg import Features, Status
from localfit_ros.nodes.base.node import ERROR, OK, WARN
from localfit_ros.nodes.messages import from_pose, to_features, to_grasp, to_pose, to_time
from localfit_ros.srv import ForgetGrasps, PredictHold, RecallGrasp, RecordGrasp
from support import grasps
from support.commands import localfit
from support.data import shared
from support.grasps import BOXES, at, picks
from support.scenarios import BOX, ask, diagnostic


@pytest.fixture
def store(tmp_path):
    with GraspStore(tmp_path / "grasps.db", BOXES) as opened:
        opened.add(picks())
    return opened.path


@pytest.fixture(scope="module")
def served(shared_graph):
    """A graph with a node on a store that no test changes."""
    with GraspStore(shared_graph.folder / "grasps.db", BOXES) as opened:
        opened.add(picks())
    shared_graph.start("grasp_memory", store=opened.path)
    return shared_graph


def test_graspa_is_recalled_scored_and_added_to_across_a_restart(graph, tmp_path):
    store = tmp_path / "graspa.db"
    localfit("grasps", "import", shared("graspa/grasps.csv"), "--store", store, "--outcome", "held")
    node = graph.start("grasp_memory", store=store)
    banana = {"length": 0.197, "width": 0.069, "height": 0.037}
    recalled = ask(graph, RecallGrasp, "recall", banana, max_grasps=4)
    assert (recalled.object_label, len(recalled.grasps)) == ("banana", 4)
    candidates = [found.grasp for found in recalled.grasps]
    votes = ask(graph, PredictHold, "predict_hold", banana, candidates=candidates).predictions
    assert all(vote.holds for vote in votes)
    stored = ask(graph, RecordGrasp, "record", banana, grasp=candidates[0], held=False)

    graph.stop(node)
    graph.start("grasp_memory", store=store)
    after = ask(graph, PredictHold, "predict_hold", banana, candidates=candidates).predictions[0]
    assert after.voter_ids[0] == stored.id
    assert after.probability < votes[0].probability


def test_recall_gives_a_stamped_pose_a_cost_and_markers(graph):
    graph.start("grasp_memory", gripper="two finger", link="tool0")
    stored = ask(graph, RecordGrasp, "record", grasp=to_grasp(at(0.02)), held=True, request_key="1")
    place = PoseStamped(header=Header(frame_id="table"), pose=to_pose((1, 2, 3, 0, 0, 0, 1)))
    reply = ask(graph, RecallGrasp, "recall", object_pose=place)
    (found,) = reply.grasps
    assert (reply.gripper, reply.link, found.pose.header) == ("two finger", "tool0", place.header)
    assert from_pose(found.pose.pose) == pytest.approx((1.02, 2, 3, 1, 0, 0, 0))
    assert found.cost == pytest.approx(-np.log(found.hold_probability))

    shown, latched = [], QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    graph.node.create_subscription(MarkerArray, "grasp_memory/markers", shown.append, latched)
    graph.wait(lambda: shown, "markers")
    assert shown[0].markers[1].pose == found.pose.pose

    far = ask(graph, RecallGrasp, "recall", BOX | {"width": 50})
    assert (far.status.code, far.grasps, far.blame) == (Status.UNFAMILIAR, [], "width")
    long_ago = to_time(10**9)
    ask(graph, RecordGrasp, "record", held=False, stamp=to_time(1))
    assert graph.call(ForgetGrasps, "grasp_memory/forget", before=long_ago).forgotten == 1
    assert graph.call(ForgetGrasps, "grasp_memory/forget", ids=[stored.id]).forgotten == 1
    assert ask(graph, RecallGrasp, "recall").status.code == Status.NOTHING_TO_RECALL


def test_bad_requests_are_answered_and_store_nothing(served):
    cases = {
        "'width' is given more than once": Features(names=["width", "width"], values=[1, 1]),
        "2 object feature names but 1 values": Features(names=["length", "width"], values=[1]),
        "unknown 'widht'": to_features({"length": 1, "widht": 1}),
        "'width' is nan": to_features({"length": 1, "width": np.nan}),
    }
    services = {"recall": RecallGrasp, "predict_hold": PredictHold, "record": RecordGrasp}
    for cause, features in cases.items():
        for name, kind in services.items():
            status = served.call(kind, f"grasp_memory/{name}", object_features=features).status
            assert status.code == Status.BAD_REQUEST
            assert cause in status.message
    assert ask(served, RecallGrasp, "recall", grasps.BOX).grasps
    assert "grasps: 300" in localfit("grasps", "info", "--store", served.folder / "grasps.db").out


def test_features_given_as_one_text_make_no_store(graph, tmp_path):
    graph.start("grasp_memory", store=tmp_path / "new.db", object_features="length,width")
    assert "give a list" in diagnostic(graph, "memory", ERROR)
    assert not (tmp_path / "new.db").exists()


def test_a_damaged_store_is_explained_and_left_alone(graph, store):
    store.write_bytes(before := store.read_bytes()[:-5000])
    node = graph.start("grasp_memory", store=store)
    status = ask(graph, RecordGrasp, "record", grasps.BOX).status
    assert (status.code, status.message) == (Status.UNAVAILABLE, diagnostic(graph, "memory", ERROR))
    assert "damaged" in status.message
    assert (graph.stop(node), store.read_bytes()) == (0, before)


def test_a_second_node_on_a_store_says_so_and_the_first_goes_on(graph, store):
    graph.start("grasp_memory", store=store)
    assert ask(graph, RecallGrasp, "recall", grasps.BOX).grasps
    graph.start("grasp_memory", "__node:=second", store=store)
    assert "Another node" in graph.call(RecordGrasp, "second/record").status.message
    assert ask(graph, RecordGrasp, "record", grasps.BOX).id


def test_what_a_command_changes_is_noticed(graph, store, tmp_path):
    graph.start("grasp_memory", store=tmp_path / "own.db", object_features=list(grasps.BOX))
    assert not ask(graph, RecallGrasp, "recall", grasps.BOX).grasps
    localfit("grasps", "merge", store, "--store", tmp_path / "own.db")
    assert any(ask(graph, RecallGrasp, "recall", grasps.BOX).grasps for _ in range(20_000))


def test_eight_clients_at_once_each_get_their_own_right_answers(served):
    served.client(PredictHold, "grasp_memory/predict_hold")
    clients = [
        served.node.create_client(PredictHold, "grasp_memory/predict_hold") for _ in range(8)
    ]
    served.wait(lambda: all(client.service_is_ready() for client in clients), "the service")
    with GraspStore(served.folder / "grasps.db") as opened:
        index = FeatureIndex(opened.read()[0])
    for rows in picks(20, 8, seed=3).values.reshape(8, 20, -1).transpose(1, 0, 2):
        requests = [
            PredictHold.Request(
                object_features=to_features(dict(zip(grasps.BOX, row, strict=False))),
                candidates=[to_grasp(BOXES.grasp(row))],
            )
            for row in rows
        ]
        futures = [one.call_async(asked) for one, asked in zip(clients, requests, strict=True)]
        served.wait(lambda futures=futures: all(future.done() for future in futures), "replies")
        for future, expected in zip(futures, index.predict(rows), strict=True):
            (vote,) = future.result().predictions
            assert (vote.probability, vote.voter_ids) == (expected.probability, expected.voter_ids)


def test_a_part_that_changes_is_named_in_diagnostics_until_its_past_is_forgotten(graph, tmp_path):
    with GraspStore(tmp_path / "grasps.db", grasps.PARTS) as opened:
        opened.add(grasps.history([(grasps.LONG, 0, [1] * 500)], labels={grasps.LONG: "rod"}))
    graph.start("grasp_memory", store=opened.path)
    rod, grasp, began = grasps.sized(grasps.LONG), to_grasp(at(0)), 1_700_010_000 * 10**9
    for slip in range(6):
        ask(graph, RecordGrasp, "record", rod, grasp=grasp, stamp=to_time(began + slip * 10**9))
    (recalled,) = ask(graph, RecallGrasp, "recall", rod).grasps
    (vote,) = ask(graph, PredictHold, "predict_hold", rod, candidates=[grasp]).predictions
    assert (recalled.hold_probability, recalled.optimistic) == (vote.probability, vote.optimistic)
    assert not vote.holds
    warning = diagnostic(graph, "memory", WARN)
    assert "Object 'rod' has held in 0%" in warning
    assert "since 2023-11-15 01:00:00 UTC" in warning
    graph.call(ForgetGrasps, "grasp_memory/forget", before=to_time(began))
    assert diagnostic(graph, "memory", OK) == "Ready."
