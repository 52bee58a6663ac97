"""The demo's steps: fit the models, start the nodes, replay a log, pick objects and report."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from localfit_ros import FrictionModel, Gate, JointLog
from localfit_ros.demo.planner import hold_back, pick_by_clouds, pick_by_features
from localfit_ros.friction.fitting.fit import fit_friction
from localfit_ros.friction.model import TorqueSource
from localfit_ros.friction.offline import OfflineRun, with_references
from localfit_ros.gate.fit import fit_joint_gate
from localfit_ros.grasp.memory import build_index
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.store import GraspStore
from localfit_ros.harness.graph import Graph
from localfit_ros.harness.lockstep import LockStep
from localfit_ros.harness.picking import Picker
from localfit_ros.msg import Familiarity, FrictionCorrection
from localfit_ros.nodes.replay import to_joint_state
from localfit_ros.report import page
from localfit_ros.report.friction import model_section
from localfit_ros.report.gate import flag_chart
from localfit_ros.report.grasps import store_section
from localfit_ros.report.shapes import views_section
from localfit_ros.report.verdicts import Verdict, gate_verdict

_MOST_STATES = 20_000  # Of a long log, only the start is replayed.
_TIMEOUT = 2.0  # Seconds. A busy computer must not make the replayed input stale.


def run_demo(
    logs: Sequence[JointLog], source: TorqueSource, grasps: Outcomes, report: Path, **fitting: Any
) -> list[Verdict]:
    """Run the three nodes in an isolated ROS graph, and return a summary of what each did.

    Args:
        logs: Joint logs. The last is replayed through the friction and gate nodes, whose models are
            fitted to the other logs.
        source: The arm's URDF, and which torques the logs' effort includes.
        grasps: The grasp attempts to store in grasp_memory. One object's attempts are held out, to
            test the node on a new object.
        report: The HTML page to write. No other file is left behind.
        **fitting: Options for `fit_friction`.
    """
    (*training, log), (stored, unseen) = logs, hold_back(grasps)
    with Graph() as graph:
        with GraspStore(graph.folder / "grasps.db", stored.schema) as store:
            store.add(stored)
        graph.start("grasp_memory", store=store.path)
        picker = Picker(graph, "grasps_from_clouds")
        gate = fit_joint_gate(training, urdf=source.urdf)  # The nodes start meanwhile.
        graph.start_with_model("distance_gate", gate, timeout=_TIMEOUT)
        model = fit_friction(training, source, **fitting)
        # Correct gravity too: no arm gets the torque, and the score covers all unmodelled torque.
        graph.start_with_model("friction_correction", model, timeout=_TIMEOUT, correct_gravity=True)
        sections = [
            model_section(model, brief=True),
            store_section(build_index(stored), brief=True),
        ]
        log = log.select(gate.space.joints)
        log = log.rows(np.concatenate(log.stretches())[:_MOST_STATES])
        feed = LockStep(graph, "friction_correction", "distance_gate")
        answers = [
            feed.send(to_joint_state(state), reference and to_joint_state(reference))
            for state, reference in with_references(log.messages(), log)
        ]
        story, by_clouds = pick_by_features(graph, unseen), pick_by_clouds(picker)
        sections.append(views_section(build_index(picker.outcomes())))
    corrections, verdicts = zip(*answers, strict=True)
    flags = flag_chart(gate, "the replay", log.time, verdicts)
    sections.insert(1, page.Section("Gate", gate_verdict(gate), [flags]))
    page.write(report, "Report on the demo's models", sections)
    commands = [
        f"xdg-open {shlex.quote(str(report))}",
        "localfit demo --log run1_bag --log run2_bag --urdf arm.urdf --grasps grasps.csv",
        "localfit fit friction run1_bag run2_bag --urdf arm.urdf -o friction.npz",
        "ros2 launch localfit_ros localfit.launch.py friction_model:=friction.npz",
    ]
    return [
        _friction(model, log, corrections),
        _gate(gate, log, verdicts),
        Verdict(f"grasp_memory has {len(stored)} attempts, and meets a new object.", [], story),
        by_clouds,
        Verdict("Next, read the report on these models, and try your own data:", [], commands),
    ]


def _friction(model: FrictionModel, log: JointLog, sent: Sequence[FrictionCorrection]) -> Verdict:
    """Return a table of each joint's RMS torque error before and after the friction correction.

    The error before is the torque in `log` that the rigid-body model does not explain. `sent` holds
    the message that the friction node published for each row of `log`.
    """
    published = np.array([correction.effort for correction in sent])
    scores = OfflineRun(model, log).score({"before": 0 * published, "after": published})
    table = [["joint", f"RMS before ({model.source.unit})", "after", "reduction"]]
    for joint, before in scores["before"].rms.items():
        after = scores["after"].rms[joint]
        table.append([joint, f"{before:.3g}", f"{after:.3g}", f"{1 - after / before:.0%}"])
    return Verdict(
        f"friction_correction on {log.source}: torque that the arm's model misses.", table
    )


def _gate(gate: Gate, log: JointLog, verdicts: Sequence[Familiarity]) -> Verdict:
    """Summarise the distance gate's output on a replayed log, for the user.

    The summary gives the share of accepted poses, the time of the first flagged pose and the
    largest distance. `verdicts` holds the message that the gate published for each row of `log`.
    """
    familiar = np.array([verdict.familiar for verdict in verdicts])
    headline = (
        f"distance_gate passed {familiar.mean():.0%} of the poses, which were within "
        f"{gate.limit:.2f} rad of the training data."
    )
    first, farthest = int(familiar.argmin()), max(verdicts, key=lambda verdict: verdict.distance)
    remark = (
        f"It first flagged one after {log.time[first] - log.time[0]:.1f} s. The farthest was "
        f"{farthest.distance:.2f} rad away, mostly in {farthest.blame}."
    )
    return Verdict(headline, remarks=[] if familiar.all() else [remark])
