"""How long each node takes to be ready in a new install, with and without `localfit compile`."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import localfit_ros
from bench.made_up import URDF, grasp_store, joint_log
from localfit_ros.friction.fitting.fit import fit_friction
from localfit_ros.friction.format import save_model
from localfit_ros.friction.model import TorqueSource
from localfit_ros.gate.fit import fit_joint_gate
from localfit_ros.gate.format import save_gate
from localfit_ros.harness.graph import Graph


def install(folder):
    """A copy of the package, which the graph's processes find first."""
    shutil.rmtree(target := folder / "localfit_ros", ignore_errors=True)
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(localfit_ros.__file__).parent, target, ignore=ignored)


def seconds_to_start(name, ready, parameters):
    began, node = time.monotonic(), graph.start(name, **parameters)
    graph.wait(lambda: ready in graph.output(node), name)
    took = time.monotonic() - began
    graph.stop(node)
    return took


with Graph() as graph:
    folder, log = graph.folder, joint_log(40, 100)
    os.environ.update(
        XDG_CACHE_HOME=str(folder / "cache"), NUMBA_CACHE_DIR="", ROS_HOME=str(folder)
    )
    save_model(folder / "friction.npz", fit_friction([log], TorqueSource(URDF)))
    save_gate(folder / "gate.npz", fit_joint_gate([log]))
    nodes = [
        ("friction_correction", "Correcting", {"model": folder / "friction.npz", "learn": True}),
        ("distance_gate", "Watching", {"model": folder / "gate.npz"}),
        ("grasp_memory", "Grasp store", {"store": grasp_store(folder / "grasps.db", 1000)}),
    ]
    install(folder)
    cold = [seconds_to_start(*node) for node in nodes]
    install(folder)
    subprocess.run([sys.executable, "-m", "localfit_ros.cli", "compile"], cwd=folder, check=True)
    for node, uncompiled in zip(nodes, cold, strict=True):
        first, second = (seconds_to_start(*node) for _ in range(2))
        print(
            f"{node[0]}: second start {second:.2f} s; first {first / second:.2f}x; "
            f"first with nothing compiled {uncompiled / second:.1f}x"
        )
