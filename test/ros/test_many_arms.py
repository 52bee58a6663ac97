import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from sensor_msgs.msg import JointState

from localfit_ros.grasp.store import GraspStore
from localfit_ros.msg import FrictionCorrection, Status
from localfit_ros.nodes.messages import to_features
from localfit_ros.srv import RecallGrasp, RecordGrasp
from support.scenarios import BOX, heard, joint_state

PLANNER = Path(__file__).parents[2] / "examples" / "planner.py"


def test_two_arms_in_two_namespaces_keep_their_own_grasps_and_corrections(graph, arm_files):
    speeds, answers, publishers = {"left": 0.5, "right": -0.5}, {}, {}
    for arm in speeds:
        namespace = f"__ns:={graph.namespace}/{arm}"
        graph.start("grasp_memory", namespace)
        graph.start(
            "friction_correction", namespace, model=arm_files.friction, timeout=30, assist=0.5
        )
        answers[arm] = heard(graph, FrictionCorrection, f"{arm}/friction_correction/correction")
        publishers[arm] = graph.node.create_publisher(JointState, f"{arm}/joint_states", 10)

    box = {"object_features": to_features(BOX)}
    assert graph.call(RecordGrasp, "left/grasp_memory/record", held=True, **box).id
    codes = [
        graph.call(RecallGrasp, f"{arm}/grasp_memory/recall", **box).status.code for arm in speeds
    ]
    assert codes == [Status.OK, Status.NOTHING_TO_RECALL]

    def publish():
        for arm, speed in speeds.items():
            publishers[arm].publish(joint_state(0, velocity=(speed, speed)))

    graph.node.create_timer(0.01, publish)
    graph.wait(lambda: all(len(seen) > 60 for seen in answers.values()), "both corrections")
    assert answers["left"][-1].effort[0] > 1 > -1 > answers["right"][-1].effort[0]


@pytest.fixture
def hosts():
    """Two network namespaces, with a cable between them and no way out."""
    names = [f"localfit{os.getpid()}{side}" for side in "ab"]

    def ip(words):
        return subprocess.run(["ip", *words.split()], capture_output=True, check=False).returncode

    with ExitStack() as made:
        for name in names:
            if not shutil.which("ip") or ip(f"netns add {name}"):
                pytest.skip("Making network namespaces needs root and iproute2.")
            made.callback(ip, f"netns delete {name}")
        assert ip(f"-n {names[0]} link add cable type veth peer cable netns {names[1]}") == 0
        for number, name in enumerate(names, 1):
            steps = (
                f"address add 192.0.2.{number}/24 dev cable",
                "link set cable up",
                "link set lo up",
            )
            assert [
                ip(f"-n {name} {step}") for step in (*steps, "route add default dev cable")
            ] == [0] * 4
        yield names


def test_planners_on_two_hosts_share_one_grasp_memory(hosts, tmp_path):
    environment = os.environ | {
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET",
        "ROS_HOME": str(tmp_path),
    }

    def start(host, *program):
        command = ["ip", "netns", "exec", host, sys.executable, *program]
        process = subprocess.Popen(command, env=environment, cwd=tmp_path)
        running.enter_context(process)
        running.callback(process.terminate)
        return process

    with ExitStack() as running:
        start(hosts[0], "-m", "localfit_ros.nodes.grasp_memory")
        planners = [start(host, PLANNER) for host in hosts]
        assert [planner.wait(180) for planner in planners] == [0, 0]
    with GraspStore(tmp_path / "localfit" / "grasps.db") as store:
        assert len(store) == 40
