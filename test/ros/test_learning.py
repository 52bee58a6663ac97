import numpy as np
import pytest
from std_srvs.srv import SetBool, Trigger

from localfit_ros.friction.control.corrector import Corrector
from localfit_ros.friction.control.limits import CorrectorSettings
from localfit_ros.nodes.base.node import ERROR, WARN
from localfit_ros.nodes.messages import seconds
from localfit_ros.nodes.replay import to_joint_state
from support.arms import LOADED, make_log
from support.ordered import OrderedLockStep
from support.scenarios import diagnostic

NODE = "friction_correction"
STATES = [to_joint_state(message) for message in make_log(5, 10, urdf=LOADED).messages()]


def start(graph, model, **parameters):
    node = graph.start(NODE, model=model, timeout=30, **parameters)
    return node, OrderedLockStep(graph, NODE)


def efforts(feed, states=STATES):
    return np.array([feed.send(state, state)[0].effort for state in states])


def test_a_payload_is_reported_and_learning_is_off_unless_asked_for(graph, arm_files):
    _, feed = start(graph, arm_files.friction)
    answers = [feed.send(state)[0] for state in STATES]
    assert (answers[0].model_fits, answers[-1].model_fits) == (True, False)
    assert max(answers[-1].misfit) > 3
    assert "no longer fits" in diagnostic(graph, NODE, WARN)
    assert "Learning is off" in graph.call(Trigger, f"{NODE}/save").message


def test_the_node_learns_as_the_library_does_and_keeps_it_apart_from_the_model(
    graph, arm_files, friction_model, tmp_path
):
    fitted, options = arm_files.friction.read_bytes(), {"learn": True, "learned_folder": tmp_path}
    node, feed = start(graph, arm_files.friction, **options)
    corrector = Corrector(friction_model, CorrectorSettings(timeout=30, learn=True))
    for state in STATES:
        stamp = seconds(state.header.stamp)
        corrector.follow(state.name, state.position, state.velocity, state.effort, stamp)
        corrector.step(stamp, state.name, state.position, state.velocity, state.effort)
        assert list(feed.send_in_order(state, state)[0].effort) == list(corrector.output)
    assert graph.call(SetBool, f"{NODE}/freeze", data=True).success
    learned = efforts(feed, STATES[:300])[-1]
    assert graph.stop(node) == 0

    graph.start(NODE, model=arm_files.friction, timeout=30, **options)
    assert graph.call(SetBool, f"{NODE}/freeze", data=True).success
    assert efforts(feed, STATES[:300])[-1] == pytest.approx(learned)
    assert graph.call(Trigger, f"{NODE}/reset").success
    assert efforts(feed, STATES[:300])[-1] != pytest.approx(learned, abs=0.3)
    assert "learned-" in graph.call(Trigger, f"{NODE}/save").message
    assert arm_files.friction.read_bytes() == fitted


def test_a_checkpoint_comes_by_itself_and_a_damaged_one_is_left_alone(graph, arm_files, tmp_path):
    options = {"learn": True, "learned_folder": tmp_path, "checkpoint_period": 1}
    node, _ = start(graph, arm_files.friction, **options)
    graph.wait(lambda: list(tmp_path.glob("learned-*")), "a checkpoint")
    graph.stop(node)
    (checkpoint,) = tmp_path.glob("learned-*")
    checkpoint.write_bytes(b"broken")
    node = graph.start(NODE, model=arm_files.friction, **options)
    assert checkpoint.name in diagnostic(graph, NODE, ERROR)
    assert (graph.stop(node), checkpoint.read_bytes()) == (0, b"broken")
