"""localfit.launch.py under launch_testing: alone, with both models, with a bag, and included."""

import unittest
from pathlib import Path

import pytest

pytest.importorskip("launch_ros", reason="launch_ros is not installed; test/ros runs the scenarios")

import launch_testing
import yaml
from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription
from launch_ros.actions import SetParameter, SetRemap
from launch_testing.actions import ReadyToTest
from launch_testing.asserts import assertExitCodes
from rcl_interfaces.srv import GetParameters

from localfit_ros.friction.fitting.fit import fit_friction
from localfit_ros.friction.format import save_model
from localfit_ros.friction.model import TorqueSource
from localfit_ros.gate.fit import fit_joint_gate
from localfit_ros.gate.format import save_gate
from localfit_ros.harness.graph import Graph
from localfit_ros.logs import write_bag
from localfit_ros.msg import FrictionCorrection
from support import arms, scenarios

LAUNCH_FILE = Path(__file__).parents[2] / "launch" / "localfit.launch.py"


@launch_testing.parametrize("case", ["alone", "models", "bag", "included"])
def generate_test_description(case):
    graph = Graph()
    arguments = {"namespace": graph.namespace, "store": graph.folder / "grasps.db"}
    if case != "alone":
        log = arms.make_log()
        arguments |= {
            name: graph.folder / f"{name}.npz" for name in ("friction_model", "gate_model")
        }
        save_model(arguments["friction_model"], fit_friction([log], TorqueSource(arms.URDF)))
        save_gate(arguments["gate_model"], fit_joint_gate([log]))
    if case == "bag":  # Nothing asks for grasp memory here.
        del arguments["store"]
        arguments |= {"bag": graph.folder / "bag", "use_sim_time": "true"}
        write_bag(arguments["bag"], arms.make_log(1, 6))
    including = []
    if case == "included":  # A replay, against every other way to set a parameter or a topic.
        arguments |= {"bag": graph.folder / "bag", "params_file": graph.folder / "own.yaml"}
        write_bag(arguments["bag"], arms.make_log(1, 6))
        live = {"model": "other.npz", "controller_state_topic": "live", "checkpoint_period": 5.0}
        sections = {
            "/**": {"use_sim_time": True, "mode": "position"},
            f"{graph.namespace}/friction_correction": {"timeout": 0.2},
            f"{graph.namespace}/grasp_memory": {"gripper": "two_finger"},
            "/**/friction_correction": live,
            "/**/grasp_memory": {"store": str(graph.folder / "other.db")},
        }
        sections = {name: {"ros__parameters": values} for name, values in sections.items()}
        arguments["params_file"].write_text(yaml.safe_dump(sections, sort_keys=False))
        including = [SetParameter("robot", "two"), SetRemap("joint_states", "live_states")]
    launch = IncludeLaunchDescription(
        str(LAUNCH_FILE), launch_arguments=[(name, str(value)) for name, value in arguments.items()]
    )
    return LaunchDescription([*including, launch, ReadyToTest()]), {"graph": graph}


class TestRunning(unittest.TestCase):
    def test_services_and_topics(self, case, graph, proc_output, proc_info):
        if case in ("bag", "included"):
            topic = "friction_correction/correction"
            replayed = scenarios.heard(graph, FrictionCorrection, f"replay/{topic}")
            graph.wait(lambda: any(any(one.effort) for one in replayed), "a correction")
            assert graph.node.count_publishers(graph.node.resolve_topic_name(topic)) == 0
            proc_info.assertWaitForShutdown("replay", timeout=60)
            names = ["use_sim_time", "checkpoint_period"]
            reply = graph.call(GetParameters, "friction_correction/get_parameters", names=names)
            assert (reply.values[0].bool_value, reply.values[1].double_value) == (True, 0)
        if case != "bag":
            for scenario in scenarios.ALL if case == "models" else scenarios.ALL[:1]:
                scenario(graph)
            store = graph.folder / "grasps.db"
            proc_output.assertWaitFor(f"Grasp store: {store}", timeout=10, stream="stderr")
        started = {"alone": 1, "models": 3, "bag": 3, "included": 4}[case]
        assert len(proc_info.process_names()) == started


@launch_testing.post_shutdown_test()
class TestShutdown(unittest.TestCase):
    def test_every_process_exits_cleanly(self, graph, proc_info):
        with graph:
            assertExitCodes(proc_info)
