"""Which value a node ends up with, and which unknown names stop it. None of this needs launch."""

import runpy
import shutil
from itertools import count
from pathlib import Path

import pytest
import yaml
from rcl_interfaces.srv import GetParameters
from rclpy.parameter import parameter_value_to_python

from localfit_ros.declared import parameters_of
from localfit_ros.errors import LocalfitError
from localfit_ros.harness.graph import Graph
from localfit_ros.harness.lockstep import LockStep
from localfit_ros.nodes.base.node import ERROR
from localfit_ros.nodes.base.spelling import misspelled_limit, near_miss
from localfit_ros.nodes.distance_gate import DistanceGateParameters
from localfit_ros.nodes.friction_correction import FrictionCorrectionParameters
from localfit_ros.nodes.grasp_memory import GraspMemoryParameters
from support.arms import JOINTS
from support.commands import localfit
from support.scenarios import diagnostic, joint_state

FRICTION, GATE, GRASPS = "friction_correction", "distance_gate", "grasp_memory"
LAUNCH = runpy.run_path(str(Path(__file__).parents[2] / "launch" / "localfit.launch.py"))
plan = LAUNCH["plan"]


def params_file(folder: Path, sections):
    sections = {name: {"ros__parameters": values} for name, values in sections.items()}
    (folder / "own.yaml").write_text(yaml.safe_dump(sections, sort_keys=False))
    return str(folder / "own.yaml")


def launch(graph: Graph, sections, *names, **arguments):
    """Start nodes with the files and rules that the launch file gives them."""
    nodes = plan(graph.folder, params_file=params_file(graph.folder, sections), **arguments)
    processes = []
    for node in (node for node in nodes if node.name in names):
        files = [word for file in node.parameter_files for word in ("--params-file", file)]
        words = ["--ros-args", *node.ros_arguments, "-r", f"__node:={node.name}", *files]
        program = ["-m", f"localfit_ros.nodes.{node.name}", *words]
        processes.append(graph.start_program(program, [], {}))
    return processes


def values(graph, node, *names):
    reply = graph.call(GetParameters, f"{node}/get_parameters", names=names)
    return [parameter_value_to_python(value) for value in reply.values]


@pytest.mark.parametrize("order", [1, -1])
def test_launch_arguments_win_over_every_kind_of_section(graph, arm_files, order):
    wrong = {"store": str(graph.folder / "wrong.db"), "model": "wrong.npz", "use_sim_time": True}
    prefixes = graph.namespace, "/*", "/**"
    names = ["/**", *(f"{prefix}/{node}" for node in (GRASPS, GATE) for prefix in prefixes)]
    sections = {name: {**wrong, "timeout": 0.5} for name in names[::order]}
    store, model = str(graph.folder / "it's: #1 é.db"), str(arm_files.gate)
    launch(graph, sections, GRASPS, GATE, store=store, gate_model=model, use_sim_time=False)
    assert values(graph, GRASPS, "store", "use_sim_time") == [store, False]
    assert values(graph, GATE, "model", "use_sim_time", "timeout") == [model, False, 0.5]


def test_the_file_decides_what_no_argument_gives(graph, arm_files):
    store = str(graph.folder / "own.db")
    sections = {"/**": {"use_sim_time": True, "store": store}}
    launch(graph, sections, GRASPS, GATE, gate_model=str(arm_files.gate))
    assert values(graph, GRASPS, "store", "use_sim_time") == [store, True]
    assert values(graph, GATE, "use_sim_time") == [True]


def test_a_replay_neither_hears_nor_reaches_a_live_arm(graph, arm_files):
    live = {"learn": True, "checkpoint_period": 5.0, "controller_state_topic": "controller_state"}
    models = {"friction_model": str(arm_files.friction), "gate_model": str(arm_files.gate)}
    sections = {"/**": {"robot": "two"}, f"/**/{FRICTION}": live}
    replay = f"{graph.namespace}/replay/"
    launch(graph, sections, FRICTION, GATE, **models, replay_topic=f"{replay}joint_states")
    assert values(graph, FRICTION, *live) == [True, 0.0, ""]
    graph.wait(lambda: graph.node.count_subscribers(f"{replay}joint_states") == 2, "both nodes")

    topics = {name for name, _ in graph.node.get_topic_names_and_types()}
    assert {f"{replay}{FRICTION}/{name}" for name in ("correction", "temperature")} <= topics
    outside = {name for name in topics if not name.startswith(replay)}
    assert outside <= {"/parameter_events", "/rosout", f"{graph.namespace}/diagnostics"}


@pytest.mark.parametrize(
    ("arguments", "started"),
    [
        ({}, [GRASPS]),
        ({"friction_model": "f.npz"}, [FRICTION]),
        ({"gate_model": "g.npz"}, [GATE]),
        ({"gate_model": "g.npz", "store": "grasps.db"}, [GRASPS, GATE]),
        ({"gate_model": "g.npz", "hand": "hand.yaml"}, [GRASPS, GATE]),
        ({"gate_model": "g.npz", "grasp_memory": True}, [GRASPS, GATE]),
        ({"gate_model": "g.npz", "store": "grasps.db", "grasp_memory": False}, [GATE]),
    ],
)
def test_the_launch_starts_only_the_nodes_that_are_asked_for(tmp_path, arguments, started):
    copy = shutil.copy(LAUNCH["default_params_file"](), tmp_path)
    assert [node.name for node in plan(tmp_path, params_file=copy, **arguments)] == started


@pytest.mark.parametrize(
    ("text", "started"),
    [
        ("/**/grasp_memory: {ros__parameters: {store: mine.db}}", True),
        ("grasp_memory: {ros__parameters: {grasp_features: [force]}}", True),
        ("left: {grasp_memory: {ros__parameters: {half_turn_symmetric: true}}}", True),
        ("/**: {ros__parameters: {hand: hand.yaml}}", True),
        ("/**: {ros__parameters: {use_sim_time: true, link: tool0}}", False),
        ("/**/grasp_memory: {ros__parameters: {store: ''}}", False),
        ("/**/recorder: {ros__parameters: {store: bags}}", False),
        ("", False),
    ],
)
def test_a_params_file_asks_for_grasp_memory_by_changing_its_parameters(tmp_path, text, started):
    (file := tmp_path / "own.yaml").write_text(text)
    nodes = plan(tmp_path, params_file=str(file), gate_model="gate.npz")
    assert [node.name for node in nodes] == [GRASPS] * started + [GATE]


def test_a_missing_file_or_a_launch_with_no_node_to_start_is_refused(tmp_path):
    with pytest.raises(ValueError, match="is not a file"):
        plan(tmp_path, params_file=str(tmp_path / "missing.yaml"))
    with pytest.raises(ValueError, match="Give friction_model or gate_model"):
        plan(tmp_path, params_file=params_file(tmp_path, {}), replay_topic="/replay/joint_states")
    with pytest.raises(ValueError, match="no node to start"):
        plan(tmp_path, params_file=params_file(tmp_path, {}), grasp_memory=False)


def test_other_nodes_parameters_do_not_stop_a_node(graph, arm_files):
    sections = {
        "/**": {"mode": "position", "gain": 2.0, "max_range": 30.0},
        f"{graph.namespace}/*": {"timeouts": [1.0, 2.0]},
        "/**/gripper": {"max_torqe": 1.0},
    }
    (node,) = launch(graph, sections, FRICTION, friction_model=str(arm_files.friction))
    assert LockStep(graph, FRICTION).send(joint_state(1.0))[0].name == list(JOINTS)
    assert "gain is not one of this node's. If you meant gains" in graph.output(node)


def test_a_near_miss_under_the_nodes_name_or_a_shared_misspelled_limit_stops_it(graph, arm_files):
    sections = {
        "/**": {"mode": "position", "max_torqe": [1.0], "timeouts": 1.0},
        f"/**/{FRICTION}": {"gain": 0.2, "timeouts": 0.05},
        f"{graph.namespace}/{FRICTION}": {"max_rate": {"elbow": 5.0}},
    }
    launch(graph, sections, FRICTION, friction_model=str(arm_files.friction))
    message = diagnostic(graph, FRICTION, ERROR)
    assert all(
        f"mean {name}?" in message for name in ("max_torque", "gains", "timeout", "max_rate")
    )
    assert "under that node's name" in message
    assert "mode" not in message


def stops_a_node_when_shared(name):
    tables = (
        FrictionCorrectionParameters,
        DistanceGateParameters,
        GraspMemoryParameters,
    )
    settings = {name: one for table in tables for name, one in parameters_of(table).items()}
    close = near_miss(name, settings)
    return bool(close) and misspelled_limit(name, settings[close])


@pytest.mark.parametrize(
    "name",
    [
        "max_torqe",
        "max_tourqe",
        "maxTorque",
        "MAX_TORQUE",
        "max_torques",
        "max_torque_nm",
        "max_torque.elbow",
        "max_rte",
        "deadband",
        "timout",
        "gians",
        "limt",
        "start_enable",
        "gate_scale_correction",
    ],
)
def test_a_misspelled_limit_is_not_taken_for_another_nodes(name):
    assert stops_a_node_when_shared(name)


@pytest.mark.parametrize(
    "name",
    [
        "mode",
        "models",
        "gain",
        "p_gains",
        "gains.elbow",
        "gaits",
        "timeouts",
        "timeout_ms",
        "frame_id",
        "frames",
        "limits",
        "limiter",
        "rate",
        "store_path",
        "max_range",
        "min_torque",
        "max_force",
        "sample_time",
        "gripper.max_torque",
    ],
)
def test_a_name_that_another_node_could_have_is_let_through(name):
    assert not stops_a_node_when_shared(name)


def test_a_joints_own_values_win_over_the_lists_and_can_be_set(graph, arm_files):
    own = {"elbow": {"max_torque": 1}}
    graph.start(FRICTION, model=arm_files.friction, timeout=5.0, gains=[0.5], joints=own)
    feed, stamps = LockStep(graph, FRICTION), count(1, 0.01)

    def settled():
        for _ in range(60):
            (correction,) = feed.send(state := joint_state(next(stamps)), state)
        return list(correction.effort)

    assert settled() == pytest.approx([1.25, -1], abs=0.05)
    graph.set_parameters(FRICTION, {"joints.shoulder.gain": 1.0, "joints.elbow.gain": 0.0})
    assert settled() == pytest.approx([2.5, 0], abs=0.1)
    for name, value in (
        ("joints.elbow.gain", 2.0),
        ("joints.knee.gain", 1.0),
        ("add_rigid_body", True),
    ):
        with pytest.raises(LocalfitError, match="refused"):
            graph.set_parameters(FRICTION, {name: value})
    assert settled() == pytest.approx([2.5, 0], abs=0.1)


@pytest.mark.parametrize(
    ("own", "cause"),
    [
        ({"elbwo": {"gain": 0.0}}, "the joint 'elbwo'"),
        ({"elbow": {"max_torqe": 1.0}}, "did you mean joints.<name>.max_torque"),
        ({"elbow": {"gains": 0.0}}, "did you mean joints.<name>.gain"),
        ({"elbow": {"max_rate": -1.0}}, "joints.elbow.max_rate is -1.0"),
    ],
)
def test_a_mistake_in_a_joints_own_values_stops_the_node(graph, arm_files, own, cause):
    sections = {f"/**/{FRICTION}": {"joints": own}}
    launch(graph, sections, FRICTION, friction_model=str(arm_files.friction))
    assert cause in diagnostic(graph, FRICTION, ERROR)


def test_a_chain_starts_its_node_over_the_params_file_even_from_a_moved_folder(graph, arm_files):
    localfit("export", arm_files.friction, "-o", graph.folder / "first")
    chain = str((graph.folder / "first").rename(graph.folder / "moved") / "chain.yaml")
    own = {f"/**/{FRICTION}": {"model": "", "add_rigid_body": True, "assist": 0.1}}
    launch(graph, own, FRICTION, chain=chain)
    model = str(graph.folder / "moved" / "for_corrected_urdf.npz")
    assert values(graph, FRICTION, "model", "add_rigid_body", "assist") == [model, False, 0.1]
    with pytest.raises(ValueError, match="chain or bag, not both"):
        launch(graph, own, chain=chain, replay_topic="/replay/joint_states")


def test_the_launch_can_be_told_the_topic_of_the_joint_states(graph, arm_files):
    models = {"friction_model": str(arm_files.friction), "gate_model": str(arm_files.gate)}
    launch(
        graph,
        {"/**": {"timeout": 0.1}},
        FRICTION,
        GATE,
        joint_states_topic="franka/joint_states",
        **models,
    )
    topic = f"{graph.namespace}/franka/joint_states"
    graph.wait(lambda: graph.node.count_subscribers(topic) == 2, "both nodes")
    assert graph.node.count_subscribers(f"{graph.namespace}/joint_states") == 0
