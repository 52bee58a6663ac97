import re
import signal
import subprocess
import sys
from itertools import islice

import numpy as np
import pytest
from sensor_msgs.msg import JointState

from localfit_ros.friction.control.corrector import Corrector
from localfit_ros.friction.control.limits import CorrectorSettings
from localfit_ros.friction.format import load_model, save_model
from localfit_ros.friction.offline import with_references
from localfit_ros.gate.fit import fit_joint_gate
from localfit_ros.gate.format import load_gate, save_gate
from localfit_ros.gate.monitor import GateMonitor
from localfit_ros.harness.lockstep import OUTPUTS, LockStep
from localfit_ros.logs import LogReader, read_log, write_bag
from localfit_ros.msg import FrictionCorrection
from localfit_ros.nodes.base.node import WARN
from localfit_ros.nodes.messages import seconds
from localfit_ros.nodes.replay import to_joint_state
from support import scenarios
from support.arms import make_log
from support.data import shared
from support.ordered import OrderedLockStep

PATIENT = 30.0  # A timeout that a busy machine does not reach.


def test_the_launch_scenarios_pass_on_plain_processes_which_exit_cleanly(cold_graph, arm_files):
    nodes = [
        cold_graph.start("grasp_memory"),
        cold_graph.start("friction_correction", model=arm_files.friction),
        cold_graph.start("distance_gate", model=arm_files.gate),
    ]
    for scenario in scenarios.ALL:
        scenario(cold_graph)
    assert f"ros/localfit{cold_graph.namespace}/grasps.db" in cold_graph.output(nodes[0])
    assert [cold_graph.stop(node, signal.SIGINT) for node in nodes] == [0, 0, 0]
    assert not any("Traceback" in cold_graph.output(node) for node in nodes)


@pytest.mark.parametrize("source", ["generated", "ur10e"])
def test_a_bag_in_lock_step_gives_exactly_what_the_library_gives(
    graph, arm_files, tmp_path, source, request
):
    bag, friction, gate = tmp_path / "bag", arm_files.friction, arm_files.gate
    if source == "generated":
        write_bag(bag, make_log(5, 6))
    else:
        bag, friction, gate = shared("ur10e/test_new_bag"), tmp_path / "f.npz", tmp_path / "g.npz"
        save_model(friction, request.getfixturevalue("ur10e_from_urdf"))
        save_gate(gate, fit_joint_gate([read_log(shared("ur10e/train_a_bag"))]))
    graph.start("friction_correction", model=friction, timeout=PATIENT)
    graph.start("distance_gate", model=gate, timeout=PATIENT)
    corrector = Corrector(load_model(friction), CorrectorSettings(timeout=PATIENT))
    monitor = GateMonitor(load_gate(gate), timeout=PATIENT)
    feed, seen = OrderedLockStep(graph, *OUTPUTS), set()
    pairs = with_references(LogReader().messages(bag), read_log(bag))
    for message, reference in islice(pairs, 0, None, 12 if source == "ur10e" else 1):
        state = to_joint_state(message)
        correction, verdict = feed.send_in_order(state, to_joint_state(reference))
        corrector.set_reference(*reference[1:5], stamp=seconds(state.header.stamp))
        motion = seconds(state.header.stamp), message.names, message.position, message.velocity
        corrector.step(*motion)
        assert list(correction.effort) == list(corrector.latest.effort)
        assert list(correction.state) == list(corrector.latest.states)
        answer = verdict.distance, verdict.familiar, verdict.trust, verdict.blame
        assert answer == monitor.on_joint_state(*motion)
        seen.add(verdict.familiar)
    assert seen == {True, False}


def replay_command(log, *options):
    return [sys.executable, "-m", "localfit_ros.cli", "replay", log, *options]


def test_a_node_that_hears_a_replay_follows_its_reference_too(graph, arm_files):
    remap = "joint_states:=/replay/joint_states"
    graph.start("friction_correction", remap, model=arm_files.friction, timeout=PATIENT)
    answers = scenarios.heard(graph, *OUTPUTS["friction_correction"])
    scenarios.diagnostic(graph, "friction_correction", WARN)
    with subprocess.Popen(replay_command(arm_files.log, "--wait-for", "1", "--rate", "10")) as run:
        graph.wait(lambda: run.poll() is not None, "the replay")
    assert run.returncode == 0

    log = read_log(arm_files.log)
    late = [answer for answer in answers if seconds(answer.header.stamp) > log.time[200]]
    rows = np.searchsorted(log.time, [seconds(answer.header.stamp) - 1e-6 for answer in late])
    friction = (log.effort - log.model_effort)[rows]
    left = friction - [answer.effort for answer in late]
    assert np.median(abs(left)) < 0.1 * np.median(abs(friction))  # Assist would leave half.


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


def test_ctrl_c_ends_a_replay_early_and_cleanly(graph, arm_files):
    states = scenarios.heard(graph, JointState, "/replay/joint_states")
    with subprocess.Popen(replay_command(arm_files.log), stderr=subprocess.PIPE, text=True) as run:
        graph.wait(lambda: states, "a joint state")
        run.send_signal(signal.SIGINT)
        (published,) = re.findall(r"Published (\d+) joint states", run.communicate()[1])
    assert run.returncode == 0
    assert 0 < int(published) < len(read_log(arm_files.log))
