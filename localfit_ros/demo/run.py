"""Fit, start the nodes, replay, plan, and say what happened."""

import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from localfit_ros.demo.clouds import pick_from_clouds
from localfit_ros.demo.data import ArmData, GraspData
from localfit_ros.demo.planner import hold_back, plan
from localfit_ros.friction.fitting.fit import fit_friction
from localfit_ros.friction.format import save_model
from localfit_ros.friction.model import FrictionModel
from localfit_ros.friction.offline import OfflineRun, with_references
from localfit_ros.gate.fit import fit_joint_gate, joint_values
from localfit_ros.gate.format import save_gate
from localfit_ros.gate.model import Gate
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.query.index import GraspIndex
from localfit_ros.grasp.store import GraspStore
from localfit_ros.harness.graph import Graph
from localfit_ros.harness.lockstep import LockStep
from localfit_ros.harness.picking import Picker
from localfit_ros.logs import JointLog
from localfit_ros.msg import Familiarity, FrictionCorrection
from localfit_ros.nodes.replay import to_joint_state
from localfit_ros.report import page
from localfit_ros.report.friction import model_section
from localfit_ros.report.gate import flag_chart
from localfit_ros.report.grasps import store_section
from localfit_ros.report.page import Section
from localfit_ros.report.shapes import views_section
from localfit_ros.report.verdicts import Verdict, gate_verdict

_MOST_STATES = 20_000
_TIMEOUT = 2.0  # In lock-step, a busy computer is no reason to call the input stale.


def run_demo(
    arm: ArmData, grasps: GraspData, report: Path, tell: Callable[[str], None]
) -> list[Verdict]:
    """Run everything in a private ROS graph, and leave only the `report` behind."""
    stored, unseen = hold_back(grasps.outcomes)
    with Graph() as graph:
        store, friction_file, gate_file = (
            graph.folder / name for name in ("grasps.db", "friction.npz", "gate.npz")
        )
        tell("Fitting the models and starting the nodes ...")
        with GraspStore(store, stored.schema) as opened:
            opened.add(stored)
        graph.start("grasp_memory", store=store)
        picker = Picker(graph, "grasps_from_clouds")
        gate = fit_joint_gate(arm.training, urdf=arm.source.urdf)
        save_gate(gate_file, gate)
        graph.start("distance_gate", model=gate_file, timeout=_TIMEOUT)
        model = fit_friction(arm.training, arm.source, **arm.fitting)
        save_model(friction_file, model)
        # No arm is listening, and the score is of all the torque that the URDF misses.
        graph.start(
            "friction_correction", model=friction_file, timeout=_TIMEOUT, correct_gravity=True
        )

        log = arm.replayed.select(gate.space.joints)
        log = log.rows(np.concatenate(log.stretches())[:_MOST_STATES])
        run = OfflineRun(model, log)
        drawn = _sections(model, gate, log, stored)  # While the last node starts.
        tell(f"Replaying {len(log.time)} joint states over ROS ...")
        feed = LockStep(graph, "friction_correction", "distance_gate")
        answers = [
            feed.send(to_joint_state(state), reference and to_joint_state(reference))
            for state, reference in with_references(log.messages(), log)
        ]
        story, picked = plan(graph, unseen), pick_from_clouds(picker)
        with GraspStore(picker.store) as opened:
            drawn.append(views_section(opened.read()[0]))
    page.write(report, "Report on the demo's models", drawn)
    corrections, verdicts = zip(*answers, strict=True)
    remembered = (
        f"grasp_memory holds {len(stored)} grasps ({grasps.origin}), and meets a new object."
    )
    return [
        _friction(run, corrections, arm.origin),
        _gate(gate, log, verdicts),
        Verdict(remembered, remarks=story),
        picked,
        _next_steps(report),
    ]


def _sections(model: FrictionModel, gate: Gate, log: JointLog, stored: Outcomes) -> list[Section]:
    """One section for each model. `log` is the one that is replayed."""
    flags = flag_chart(gate, "the replay", log.time, gate.check_rows(joint_values(gate.space, log)))
    return [
        model_section(model, brief=True),
        Section("Gate", gate_verdict(gate), [flags]),
        store_section(GraspIndex(stored), brief=True),
    ]


def _next_steps(report: Path) -> Verdict:
    commands = [
        f"xdg-open {shlex.quote(str(report))}",
        "localfit demo --log run1_bag --log run2_bag --urdf arm.urdf --grasps grasps.csv",
        "localfit fit friction run1_bag run2_bag --urdf arm.urdf -o friction.npz",
        "ros2 launch localfit_ros localfit.launch.py friction_model:=friction.npz",
    ]
    return Verdict("Next, read the report on these models, and try your own data:", [], commands)


def _friction(run: OfflineRun, corrections: Sequence[FrictionCorrection], origin: str) -> Verdict:
    published = np.array([correction.effort for correction in corrections])
    scores = run.score({"before": 0 * published, "after": published})
    unit = run.model.source.unit
    table = [["joint", f"RMS before ({unit})", "after", "cut"]]
    for joint, before in scores["before"].rms.items():
        after = scores["after"].rms[joint]
        table.append([joint, f"{before:.3g}", f"{after:.3g}", f"{1 - after / before:.0%}"])
    return Verdict(f"friction_correction on {origin}: torque that the arm's model misses.", table)


def _gate(gate: Gate, log: JointLog, verdicts: Sequence[Familiarity]) -> Verdict:
    familiar = np.array([verdict.familiar for verdict in verdicts])
    headline = (
        f"distance_gate passed {familiar.mean():.0%} of the poses, within {gate.limit:.2f} rad of "
        "known ground."
    )
    if familiar.all():
        return Verdict(headline)
    first, farthest = int(familiar.argmin()), max(verdicts, key=lambda verdict: verdict.distance)
    remark = (
        f"It first flagged one after {log.time[first] - log.time[0]:.1f} s. The farthest was "
        f"{farthest.distance:.2f} rad away, mostly in {farthest.blame}."
    )
    return Verdict(headline, remarks=[remark])
