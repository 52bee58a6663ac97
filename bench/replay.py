"""The UR10e's log at its pace, through `localfit replay` and a node with each gravity setting."""

import subprocess
import sys

import numpy as np

from bench.measure import DATA, need_data
from localfit_ros.friction.fitting.fit import fit_friction
from localfit_ros.friction.format import save_model
from localfit_ros.friction.model import TorqueSource
from localfit_ros.friction.offline import OfflineRun
from localfit_ros.harness.graph import Graph
from localfit_ros.harness.lockstep import OUTPUTS
from localfit_ros.logs import read_log
from localfit_ros.nodes.messages import seconds
from localfit_ros.urdf import read_urdf
from support.scenarios import heard

need_data()
training = [read_log(DATA / f"ur10e/train_{run}_bag") for run in "abc"]
model = fit_friction(training, TorqueSource(read_urdf(DATA / "ur10e/ur10e.urdf")))
log = read_log(bag := DATA / "ur10e/test_new_bag")


def replay_through_a_node(**settings):
    with Graph() as graph:
        save_model(file := graph.folder / "model.npz", model)
        graph.start(
            "friction_correction", "joint_states:=/replay/joint_states", model=file, **settings
        )
        answers = heard(graph, *OUTPUTS["friction_correction"])
        graph.wait(lambda: answers, "the node")
        command = [sys.executable, "-m", "localfit_ros.cli", "replay", bag, "--wait-for", "1"]
        with subprocess.Popen(command) as replay:
            graph.wait(lambda: replay.poll() is not None, "the replay", 180)

    # Each row gets the latest correction, as a controller would.
    stamps = np.array([seconds(answer.header.stamp) for answer in answers])
    during = np.flatnonzero(stamps < log.time[-1] + 1)
    latest = during[np.maximum(np.searchsorted(stamps[during], log.time + 1e-6) - 1, 0)]
    published = np.array([answer.effort for answer in answers])[latest]
    scores = OfflineRun(model, log).score({"before": 0 * published, "after": published})
    print(f"{len(during)} of {len(log)} states answered")
    for joint, before in scores["before"].rms.items():
        print(f"{joint}: RMS residual torque cut by {1 - scores['after'].rms[joint] / before:.0%}")


print("With default parameters:")
replay_through_a_node()
print("With correct_gravity:")
replay_through_a_node(correct_gravity=True)
