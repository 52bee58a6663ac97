"""What the three nodes must do, however they were started. Each takes a `Graph`."""

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from sensor_msgs.msg import JointState

from localfit_ros.harness.lockstep import OUTPUTS, LockStep
from localfit_ros.msg import FrictionCorrection, Status
from localfit_ros.nodes.messages import to_features, to_grasp, to_time
from localfit_ros.srv import CheckFamiliarity, PredictHold, RecallGrasp, RecordGrasp
from support.arms import HOME, JOINTS, stribeck
from support.grasps import at

BOX = {"length": 0.2, "width": 0.05, "height": 0.04}
SPEED = (0.5, -0.3)


def joint_state(seconds, position=HOME, velocity=SPEED, names=JOINTS):
    state = JointState(name=list(names), position=position, velocity=velocity)
    state.header.stamp = to_time(round(seconds * 1e9))
    return state


def heard(graph, kind, topic):
    """A list that fills with a topic's messages as the graph spins."""
    messages = []
    graph.node.create_subscription(kind, topic, messages.append, 1000)
    return messages


def diagnostic(graph, node, level, topic="diagnostics"):
    """The next message that a node reports at this level."""
    reports = heard(graph, DiagnosticArray, topic)

    def matches():
        statuses = [status for report in reports for status in report.status]
        return [s.message for s in statuses if s.name.endswith(node) and s.level == level]

    graph.wait(matches, f"diagnostics from {node}")
    return matches()[0]


def ask(graph, kind, service, features=BOX, **fields):
    name = f"grasp_memory/{service}"
    return graph.call(kind, name, object_features=to_features(features), **fields)


def grasps_are_recorded_recalled_and_scored(graph):
    assert ask(graph, RecallGrasp, "recall").status.code == Status.NOTHING_TO_RECALL
    good, bad = to_grasp(at(0.0)), to_grasp(at(0.08))
    stored = ask(graph, RecordGrasp, "record", grasp=good, held=True)
    ask(graph, RecordGrasp, "record", grasp=bad, held=False)
    (found,) = ask(graph, RecallGrasp, "recall").grasps
    assert (found.id, found.grasp) == (stored.id, good)
    votes = ask(graph, PredictHold, "predict_hold", candidates=[good, bad]).predictions
    assert [vote.holds for vote in votes] == [True, False]


def joint_states_are_answered_and_silence_is_zero(graph):
    feed = LockStep(graph, *OUTPUTS)
    for step in range(1, 1000):
        correction, verdict = feed.send(state := joint_state(step / 100), state)
        if np.allclose(correction.effort, stribeck(np.array(SPEED)), atol=0.1):
            break
    else:
        raise AssertionError(f"The correction stayed at {correction.effort}.")
    assert (correction.name, correction.unit, verdict.familiar) == (list(JOINTS), "N m", True)
    _, verdict = feed.send(joint_state(step / 100 + 0.01, position=(0.6, -2.5)))
    assert (verdict.familiar, verdict.blame) == (False, "elbow")

    later = heard(graph, *OUTPUTS["friction_correction"])
    graph.wait(lambda: later and not any(later[-1].effort), "a zero correction")
    assert set(later[-1].state) == {FrictionCorrection.STALE}


def the_gate_checks_poses_beforehand(graph):
    vectors = [to_features(dict(zip(JOINTS, pose, strict=True))) for pose in (HOME, (-2, -2))]
    reply = graph.call(CheckFamiliarity, "distance_gate/check", vectors=vectors)
    assert [result.familiar for result in reply.results] == [True, False]
    assert not reply.familiar


ALL = (
    grasps_are_recorded_recalled_and_scored,
    joint_states_are_answered_and_silence_is_zero,
    the_gate_checks_poses_beforehand,
)
