"""The verdict on each kind of model. `fit` prints it, and a report opens with it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from localfit_ros.friction.model import FrictionModel
    from localfit_ros.gate.model import Gate
    from localfit_ros.grasp.assessment import Assessment
    from localfit_ros.grasp.tuning import Tuning

_WORTHWHILE = 0.95  # An error must be below this share of a rival's to count as better.
_BASELINES = {"constant": "base rate", "line": "logistic regression", "tree": "small tree"}


@dataclass(frozen=True)
class Verdict:
    """A headline, a table whose first row is its header, and remarks."""

    headline: str
    table: list[list[str]] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def friction_verdict(model: "FrictionModel") -> Verdict:
    """How much torque the model explains on motion that its fitting never saw."""
    rivals = ("no correction", "Coulomb + viscous", "formula", "model")
    table = [["joint", *rivals, "fitted"]]
    scored, remarks = [], []
    for joint, summary in zip(model.joints, model.summaries, strict=True):
        rms = summary.held_out_rms
        cells = [f"{rms[name]:.3g}" if rms else "" for name in rivals]
        table.append([joint, *cells, summary.description])
        if rms and summary.method != "none":
            scored.append([rms[name] for name in rivals])
            if _WORTHWHILE * rms["model"] > min(rms["formula"], rms["Coulomb + viscous"]):
                remarks.append(f"{joint} did worse than a formula there: record more varied runs.")
    if not scored:
        return Verdict("This model corrects no joint that could be scored.", table, [*model.notes])

    none, usual, _, own = np.maximum(np.array(scored), 1e-12).T
    share = float(np.mean(own / usual))
    comparison = "Coulomb plus viscous friction does about as well."
    if share < _WORTHWHILE:
        comparison = f"It leaves {1 - share:.0%} less than Coulomb plus viscous friction does."
    headline = (
        f"On held-out motion the model removes {1 - np.mean(own / none):.0%} of the residual "
        f"torque, averaged over {len(scored)} of {len(model.joints)} joints. {comparison}"
    )
    method = f"Figures are RMS torque left, in {model.source.unit}, on {model.held_out}."
    return Verdict(headline, table, [method, *remarks, *model.notes])


def gate_verdict(gate: "Gate") -> Verdict:
    """What the gate calls familiar, and how much of its inputs' range that is."""
    space, coverage = gate.space, gate.coverage()
    headline = (
        f"An input is familiar within {gate.limit:.3g} {space.unit} of {len(gate.known)} known "
        f"points. That covers {coverage:.1%} of the range that they span."
    )
    passed = np.mean(gate.held_out <= gate.limit)
    remarks = [f"{passed:.0%} of held-out points pass."]
    if coverage > 0.5:
        remarks.append("Most of that range passes, so the gate mainly flags what lies outside it.")
    if len(gate.known) < 30:
        remarks.append("There is too little data, or too little motion, for a reliable limit.")
    return Verdict(headline, remarks=[*remarks, *gate.notes])


def grasp_verdict(assessment: "Assessment", tuning: "Tuning | None") -> Verdict:
    """Whether the vote beats guessing on objects that it has not seen."""
    from localfit_ros.grasp.assessment import scores  # Imports scikit-learn, which is slow.

    outcomes = assessment.outcomes
    rows = {"vote": assessment.probabilities}
    rows |= {_BASELINES[name]: guesses for name, guesses in assessment.baselines.items()}
    found = {name: scores(outcomes.held, guesses) for name, guesses in rows.items()}
    found["base rate"]["auroc"] = None  # It differs between folds only, which ranks nothing.
    table = [["method", "accuracy", "AUROC", "Brier"]]
    for name, figures in found.items():
        table.append(
            [name, *("" if value is None else f"{value:.3f}" for value in figures.values())]
        )

    unseen = "new objects" if outcomes.names_objects() else "held-out stretches of time"
    brier = f"Brier score {found['vote']['brier']:.3f} against {found['base rate']['brier']:.3f}"
    if any(finding.kind == "constant" for finding in assessment.findings):
        guess = "always holds" if outcomes.held.mean() >= 0.5 else "always slips"
        headline = (
            f'On {unseen} the vote is no better than "{guess}" ({brier}). Rely on it only for '
            "objects that it has tried."
        )
    else:
        headline = f"On {unseen} the vote beats guessing the base rate ({brier})."
    remarks = [f"{outcomes.held.mean():.0%} of the {len(outcomes)} grasps scored held."]
    if tuning is None:
        remarks.append("The vote has its default rules; `localfit fit grasps` tunes them.")
    else:
        weighting = "weighted by distance" if tuning.rules.weighted else "with equal weights"
        remarks.append(f"The {tuning.rules.k} nearest by {tuning.metric_name} vote, {weighting}.")
        remarks.append(tuning.curve.describe())
    remarks += [finding.text for finding in assessment.findings if finding.kind != "constant"]
    return Verdict(headline, table, remarks)
