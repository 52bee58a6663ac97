import shutil
from itertools import count

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import JointState
from std_srvs.srv import SetBool

from localfit_ros.gate.format import load_gate
from localfit_ros.harness.lockstep import OUTPUTS, LockStep
from localfit_ros.msg import NamedVector, Status
from localfit_ros.nodes.base.node import ERROR, WARN
from localfit_ros.nodes.messages import to_features, to_pose, to_trajectory
from localfit_ros.robot.trajectory import Trajectory
from localfit_ros.srv import CheckFamiliarity
from support.arms import HOME, JOINTS
from support.commands import localfit
from support.forked import ForkingGraph
from support.scenarios import diagnostic, heard, joint_state

NODE = "distance_gate"
FAR = (-2.0, -2.0)


@pytest.fixture(scope="module")
def idle(shared_graph, arm_files):
    """A graph with a gate that has no fresh joint state."""
    shared_graph.start(NODE, model=arm_files.gate)
    return shared_graph


@pytest.fixture(scope="module")
def patient(arm_files):
    """A graph with a gate that keeps each joint state for 30 s, and a function that sends one."""
    with ForkingGraph() as graph:
        graph.start(NODE, model=arm_files.gate, timeout=30)
        feed, stamps = LockStep(graph, NODE), count(1, 0.01)
        yield graph, lambda position: feed.send(joint_state(next(stamps), position))


def verdict_on(graph, kind, topic, message):
    answers = heard(graph, *OUTPUTS[NODE])
    publisher = graph.node.create_publisher(kind, f"{NODE}/{topic}", 10)
    timer = graph.node.create_timer(0.02, lambda: publisher.publish(message))
    graph.wait(lambda: len(answers) > 10 and answers[-1].distance < np.inf, "a verdict")
    timer.cancel()
    return answers[-1]


def gate_on_columns(folder, header, rows):
    np.savetxt(folder / "table.csv", rows, delimiter=",", header=header, comments="")
    localfit("fit", "gate", folder / "table.csv", "--columns", header, "-o", folder / "gate.npz")
    return folder / "gate.npz"


def test_silence_is_unfamiliar_and_the_topic_is_named(idle):
    answers = heard(idle, *OUTPUTS[NODE])
    assert "joint_states" in diagnostic(idle, NODE, WARN)
    idle.wait(lambda: answers, "a verdict")
    assert (answers[-1].familiar, answers[-1].trust) == (False, 0)


def test_the_wrong_kind_of_model_is_explained_and_everything_is_unfamiliar(graph, arm_files):
    answers = heard(graph, *OUTPUTS[NODE])
    graph.start(NODE, model=arm_files.friction)
    assert "is a friction model, not a gate model" in diagnostic(graph, NODE, ERROR)
    graph.wait(lambda: answers, "a verdict")
    assert not answers[-1].familiar


def test_the_limit_parameter_applies_and_a_taught_pose_is_saved(graph, arm_files, tmp_path):
    model = shutil.copy(arm_files.gate, tmp_path / "gate.npz")
    graph.start(NODE, model=model, limit=1, timeout=30)
    feed = LockStep(graph, NODE)
    (verdict,) = feed.send(joint_state(1.0, FAR))
    assert (verdict.limit, verdict.familiar) == (1.0, False)
    graph.call(SetBool, f"{NODE}/teach", data=True)
    feed.send(joint_state(1.01, FAR))
    assert "Added 1 points" in graph.call(SetBool, f"{NODE}/teach", data=False).message
    assert feed.send(joint_state(1.02, FAR))[0].familiar
    assert load_gate(model).check_rows(np.array([FAR]))[0].familiar


def test_a_trajectory_is_checked_and_a_bad_request_is_answered(idle):
    path = to_trajectory(Trajectory(JOINTS, np.arange(2.0), np.array([HOME, FAR])))
    reply = idle.call(CheckFamiliarity, f"{NODE}/check", trajectory=path)
    assert [result.familiar for result in reply.results] == [True, False]
    empty = idle.call(CheckFamiliarity, f"{NODE}/check")
    assert (empty.status.code, empty.familiar) == (Status.BAD_REQUEST, False)


def test_a_gate_on_poses_listens_to_poses_in_its_own_frame_only(graph, tmp_path):
    poses = np.linspace((0, 0, 0, 0, 0, 0, 1), (1, 0, 0, 0, 0, 0, 1), 50)
    graph.start(NODE, model=gate_on_columns(tmp_path, "x,y,z,qx,qy,qz,qw", poses), frame="base")
    answers = heard(graph, *OUTPUTS[NODE])
    publisher = graph.node.create_publisher(PoseStamped, f"{NODE}/pose", 10)
    timer = graph.node.create_timer(0.02, lambda: publisher.publish(PoseStamped()))
    graph.wait(lambda: answers and answers[-1].blame == "frame_id", "the frame to be blamed")
    assert not any(answer.familiar for answer in answers)
    timer.cancel()

    lifted = PoseStamped(pose=to_pose((0, 0, 0.5, 0, 0, 0, 1)))
    lifted.header.frame_id = "base"
    verdict = verdict_on(graph, PoseStamped, "pose", lifted)
    assert (verdict.distance, verdict.blame) == (0.5, "z")
    assert graph.call(CheckFamiliarity, f"{NODE}/check", poses=[to_pose(poses[7])]).familiar


def test_a_gate_on_columns_listens_to_named_vectors(graph, tmp_path):
    rows = np.linspace((0, 10), (1, 20), 50)
    graph.start(NODE, model=gate_on_columns(tmp_path, "depth,force", rows))
    sample = NamedVector(features=to_features({"force": 15, "depth": 0.5}))
    assert verdict_on(graph, NamedVector, "vector", sample).familiar


def check_goal_at_home(graph):
    goal = to_trajectory(Trajectory(JOINTS, np.array([3.0]), np.array([HOME])))
    return graph.call(CheckFamiliarity, f"{NODE}/check", trajectory=goal)


def test_a_check_is_unfamiliar_and_says_why_if_the_arms_pose_is_unknown(idle):
    reply = check_goal_at_home(idle)
    assert (reply.familiar, reply.results[0].familiar) == (False, True)
    assert "No current pose" in reply.status.message


def test_a_check_starts_from_the_arms_pose(patient):
    graph, send = patient
    send(HOME)
    reply = check_goal_at_home(graph)
    assert (reply.familiar, reply.status.message) == (True, "")
    send(FAR)
    assert not check_goal_at_home(graph).results[0].familiar


def test_the_stream_goes_on_while_a_long_trajectory_is_checked(patient):
    (graph, send), time = patient, np.arange(12_001) * 0.005
    position, velocity = HOME + 0.5 * np.sin(time)[:, None], 0.5 * np.cos([time, time]).T
    request = CheckFamiliarity.Request(
        trajectory=to_trajectory(Trajectory(JOINTS, time, position, velocity))
    )
    reply, answered = graph.client(CheckFamiliarity, f"{NODE}/check").call_async(request), 0
    while not reply.done():
        answered += 1
        send(HOME)
    assert len(reply.result().results) == 12_001
    assert answered > 20


def test_a_driver_whose_stamp_freezes_is_silence(idle):
    graph, answers = idle, heard(idle, *OUTPUTS[NODE])
    publisher, stamps = graph.node.create_publisher(JointState, "joint_states", 10), count(1, 0.01)
    frozen = []

    def publish():
        stamp = next(stamps)
        publisher.publish(joint_state(0.5 if frozen else stamp))
        publisher.publish(joint_state(stamp, [0.0], [0.0], ["finger"]))

    timer = graph.node.create_timer(0.01, publish)
    graph.wait(lambda: answers and answers[-1].familiar, "a familiar pose")
    frozen.append(True)
    graph.wait(lambda: len(answers) > 50 and not any(a.familiar for a in answers[-50:]), "silence")
    timer.cancel()
    assert answers[-1].distance == np.inf
