import itertools

import numpy as np
import pytest
from std_srvs.srv import SetBool, Trigger

from localfit_ros.errors import LocalfitError
from localfit_ros.friction.control.corrector import Corrector
from localfit_ros.friction.control.limits import CorrectorSettings
from localfit_ros.friction.fitting.fit import fit_friction
from localfit_ros.friction.format import save_model
from localfit_ros.friction.model import TorqueSource
from localfit_ros.logs import JointMessage
from localfit_ros.nodes.base.node import ERROR, WARN
from localfit_ros.nodes.messages import seconds
from localfit_ros.nodes.replay import to_joint_state
from support.arms import HOME, JOINTS, LOADED, URDF, make_log, stribeck
from support.ordered import OrderedLockStep
from support.scenarios import diagnostic

NODE = "friction_correction"
STATES = [to_joint_state(message) for message in make_log(5, 10, urdf=LOADED).messages()]
WORN = list(map(to_joint_state, make_log(5, 15, lambda v: 1.3 * stribeck(v)).messages()))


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
    first, last = answers[0], answers[-1]
    assert np.isnan([first.payload_mass, first.payload_uncertainty, first.payload_centre.z]).all()
    assert (last.payload_mass, last.payload_centre.z) == pytest.approx((0.4, 0.2), abs=0.02)
    assert (last.payload_frame, last.payload_uncertainty < 0.05) == ("lower", True)
    assert "no longer fits" in diagnostic(graph, NODE, WARN)
    assert "Learning is off" in graph.call(Trigger, f"{NODE}/save").message


def test_the_urdfs_gravity_error_is_applied_only_when_asked_for(graph, tmp_path):
    save_model(
        file := tmp_path / "f.npz", fit_friction([make_log(urdf=LOADED)], TorqueSource(URDF))
    )
    _, feed = start(graph, file)
    stamps = itertools.count(10**9, 10**7)

    def holding(**parameters):
        graph.set_parameters(NODE, parameters)
        states = [JointMessage(0, JOINTS, HOME, (0, 0), (), 0, next(stamps)) for _ in range(80)]
        *_, answer = (feed.send(state, state)[0] for state in map(to_joint_state, states))
        assert list(answer.holding) == pytest.approx(answer.effort)
        return max(map(abs, answer.effort))

    assert holding() == 0
    assert holding(correct_gravity=True) > 1
    assert holding(correct_gravity="auto") == 0
    assert holding(correct_gravity="true") > 1
    with pytest.raises(LocalfitError, match="must be auto, true or false"):
        holding(correct_gravity="yes please")


def test_the_node_learns_as_the_library_does_and_keeps_it_apart_from_the_model(
    graph, arm_files, friction_model, tmp_path
):
    fitted, options = arm_files.friction.read_bytes(), {"learn": True, "learned_folder": tmp_path}
    node, feed = start(graph, arm_files.friction, **options)
    corrector = Corrector(friction_model, CorrectorSettings(timeout=30, learn=True))
    for state in WORN:
        stamp = seconds(state.header.stamp)
        corrector.set_reference(state.name, state.position, state.velocity, state.effort, stamp)
        corrector.step(stamp, state.name, state.position, state.velocity, state.effort)
        assert list(feed.send_in_order(state, state)[0].effort) == list(corrector.latest.effort)
    assert graph.call(SetBool, f"{NODE}/freeze", data=True).success
    learned = efforts(feed, WORN[:300])[-1]
    assert graph.stop(node) == 0

    graph.start(NODE, model=arm_files.friction, timeout=30, **options)
    assert graph.call(SetBool, f"{NODE}/freeze", data=True).success
    assert efforts(feed, WORN[:300])[-1] == pytest.approx(learned)
    assert graph.call(Trigger, f"{NODE}/reset").success
    assert efforts(feed, WORN[:300])[-1] != pytest.approx(learned, abs=0.3)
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
