import signal
import subprocess
import sys

import numpy as np
import pytest
from sensor_msgs.msg import JointState

from localfit_ros.friction.control.corrector import Corrector
from localfit_ros.friction.control.limits import Settings
from localfit_ros.friction.format import load_model, save_model
from localfit_ros.friction.offline import LogView
from localfit_ros.friction.reference import with_references
from localfit_ros.gate.fit import fit_joint_gate
from localfit_ros.gate.format import load_gate, save_gate
from localfit_ros.gate.monitor import Monitor
from localfit_ros.harness.lockstep import OUTPUTS, LockStep
from localfit_ros.logs import read_log, read_messages, write_bag
from localfit_ros.msg import FrictionCorrection
from localfit_ros.nodes.messages import seconds
from localfit_ros.nodes.replay import to_joint_state
from support import scenarios
from support.arms import make_log
from support.data import shared

PATIENT = 30.0  # A timeout that a busy machine does not reach.


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_the_launch_scenarios_pass_on_plain_processes(graph, arm_files, how):
    nodes = [
        graph.start("grasp_memory"),
        graph.start("friction_correction", model=arm_files.friction),
        graph.start("distance_gate", model=arm_files.gate),
    ]
    for scenario in scenarios.ALL:
        scenario(graph)
    assert [graph.stop(node, how) for node in nodes] == [0, 0, 0]
    assert not any("Traceback" in graph.output(node) for node in nodes)
    assert f"ros/localfit{graph.namespace}/grasps.db" in graph.output(nodes[0])


@pytest.mark.parametrize("source", ["generated", "ur10e"])
def test_a_bag_in_lock_step_gives_exactly_what_the_library_gives(
    graph, arm_files, tmp_path, source, request
):
    bag, friction, gate = tmp_path / "bag", arm_files.friction, arm_files.gate
    if source == "generated":
        write_bag(bag, make_log(5, 15))
    else:
        bag, friction, gate = shared("ur10e/test_new_bag"), tmp_path / "f.npz", tmp_path / "g.npz"
        save_model(friction, request.getfixturevalue("ur10e_from_urdf"))
        save_gate(gate, fit_joint_gate([read_log(shared("ur10e/train_a_bag"))]))
    graph.start("friction_correction", model=friction, timeout=PATIENT)
    graph.start("distance_gate", model=gate, timeout=PATIENT)
    corrector = Corrector(load_model(friction), Settings(timeout=PATIENT))
    monitor = Monitor(load_gate(gate), timeout=PATIENT)
    feed, seen = LockStep(graph, *OUTPUTS), set()
    for message, reference in with_references(read_messages(bag), read_log(bag)):
        state = to_joint_state(message)
        correction, verdict = feed.send_in_order(state, to_joint_state(reference))
        corrector.follow(*reference[1:5], stamp=seconds(state.header.stamp))
        motion = seconds(state.header.stamp), message.names, message.position, message.velocity
        corrector.step(*motion)
        assert list(correction.effort) == list(corrector.output)
        assert list(correction.state) == list(corrector.states)
        answer = verdict.distance, verdict.familiar, verdict.trust, verdict.blame
        assert answer == monitor.see_joints(*motion)
        seen.add(verdict.familiar)
    assert seen == {True, False}


def test_the_ur10e_replayed_at_its_own_pace_loses_most_of_its_residual_torque(
    graph, ur10e_from_urdf, tmp_path
):
    """Default parameters, the real `replay` command, and each row gets the latest correction."""
    bag = shared("ur10e/test_new_bag")
    save_model(tmp_path / "model.npz", ur10e_from_urdf)
    remap = "joint_states:=/replay/joint_states"
    graph.start("friction_correction", remap, model=tmp_path / "model.npz")
    answers = scenarios.heard(graph, *OUTPUTS["friction_correction"])
    graph.wait(lambda: answers, "the node")
    command = [sys.executable, "-m", "localfit_ros.cli", "replay", bag, "--wait-for", "1"]
    with subprocess.Popen(command) as replay:
        graph.wait(lambda: replay.poll() is not None, "the replay", 180)
    assert replay.returncode == 0

    log = read_log(bag)
    stamps = np.array([seconds(answer.header.stamp) for answer in answers])
    during = np.flatnonzero(stamps < log.time[-1] + 1)
    latest = during[np.maximum(np.searchsorted(stamps[during], log.time + 1e-6) - 1, 0)]
    published = np.array([answer.effort for answer in answers])[latest]
    scores = LogView(ur10e_from_urdf, log).score({"before": 0 * published, "after": published})
    cuts = {j: 1 - scores["after"].rms[j] / rms for j, rms in scores["before"].rms.items()}
    print(f"{len(during)} of {len(log)} states answered; RMS cut by {cuts}")
    assert len(cuts) == 6
    assert min(cuts.values()) >= 0.75


def test_the_friction_node_follows_the_gate_when_asked(graph, arm_files):
    graph.start("friction_correction", model=arm_files.friction, gate_scales_correction=True)
    graph.start("distance_gate", model=arm_files.gate)
    feed, stamps = LockStep(graph, *OUTPUTS), iter(np.arange(1, 100, 0.01))

    def until(done, **motion):
        states = (scenarios.joint_state(stamp, **motion) for stamp in stamps)
        answers = (feed.send(state, state)[0] for state in states)
        return next(answer for answer in answers if done(answer))

    assert until(lambda answer: answer.effort[0] > 2).effort[1] < -1
    faded = until(lambda answer: not any(answer.effort), position=(0.6, -2.5))
    assert set(faded.state) == {FrictionCorrection.GATED}


def test_ctrl_c_ends_a_replay_cleanly(graph, arm_files):
    states = scenarios.heard(graph, JointState, "/replay/joint_states")
    command = [sys.executable, "-m", "localfit_ros.cli", "replay", arm_files.log, "--rate", "0.1"]
    with subprocess.Popen(command) as replay:
        graph.wait(lambda: states, "a joint state")
        replay.send_signal(signal.SIGINT)
    assert replay.returncode == 0
    assert len(states) < 2000
