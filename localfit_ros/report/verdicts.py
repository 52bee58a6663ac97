"""Text summaries (verdicts) of friction models, distance gates and grasp stores.

`localfit fit` prints these summaries, and each section of an HTML report opens with one.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from localfit_ros.friction.model import METHODS, WORTHWHILE, FrictionModel
from localfit_ros.named import listed

if TYPE_CHECKING:
    from localfit_ros.friction.offline import Score
    from localfit_ros.gate.model import Familiarity, Gate
    from localfit_ros.grasp.fitting.assessment import Assessment
    from localfit_ros.grasp.query.feature_index import HoldPrediction

BASELINES = {"constant": "base rate", "line": "logistic regression", "tree": "small tree"}

JointErrors = Mapping[str, Mapping[str, float]]  # RMS error by joint, and then by method.


@dataclass(frozen=True)
class Verdict:
    """A summary for the user: a headline, a table whose first row is its header, and remarks."""

    headline: str
    table: list[list[str]] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def friction_verdict(model: FrictionModel) -> Verdict:
    """Summarise how much torque the model explains on motion that was held out of its fit."""
    table = [["joint", *METHODS, "fitted"]]
    scored, remarks = held_out_errors(model), []
    for joint, summary in zip(model.joints, model.summaries, strict=True):
        rms = scored.get(joint, {})
        table.append([joint, *(_cell(rms.get(name)) for name in METHODS), summary.description])
        if better := [name for name in METHODS if rms and rms[name] < WORTHWHILE * rms["model"]]:
            remarks.append(
                f'On {joint}, "{min(better, key=rms.__getitem__)}" leaves less error than the '
                "model does: record longer and more varied runs."
            )
    if not scored or not model.max_torque.any():
        return Verdict("This model corrects no joint that could be scored.", table, [*model.notes])
    method = f"Figures are held-out RMS errors, in {model.source.unit}, on {model.held_out}."
    headline = _friction_headline("held-out motion", scored, model)
    if model.held_out_repeats:
        headline += (
            " That motion repeats the fitted one, so the score is for this motion only: "
            "`localfit evaluate` on another will show the rest."
        )
    return Verdict(headline, table, [method, *remarks, *model.notes])


def held_out_errors(model: FrictionModel) -> JointErrors:
    """Return a friction model's cross-validated RMS torque errors, by joint and then by method.

    The methods are the model and its baselines. For a joint that the model leaves uncorrected,
    "formula" and "model" get the error of "no correction", because an older model file has the
    errors of the rejected fit there. Joints with no score are left out.
    """
    errors = {}
    for joint, summary in zip(model.joints, model.summaries, strict=True):
        if rms := summary.held_out_rms:
            idle = ("formula", "model") if summary.method == "none" else ()
            errors[joint] = rms | dict.fromkeys(idle, rms["no correction"])
    return errors


def friction_log_verdict(model: FrictionModel, name: str, scores: Mapping[str, "Score"]) -> Verdict:
    """Summarise how much a friction model reduces the torque error on one log.

    Args:
        model: The friction model.
        name: The log's name.
        scores: The errors of the model and of each baseline on that log, by method name.
    """
    errors = errors_by_joint(scores)
    remarks = [
        f"Figures are RMS errors, in {model.source.unit}, while the joint moves and at rest.",
        "At rest, static friction holds some torque that no model can predict.",
    ]
    if name in model.logs:
        remarks.append("The model was fitted on a log of this name, so they may be optimistic.")
    headline = _friction_headline(name, errors, model)
    return Verdict(headline, error_table(scores, errors), remarks)


def errors_by_joint(scores: Mapping[str, "Score"]) -> JointErrors:
    """Regroup torque errors that are keyed by method (model or baseline) as `[joint][method]`.

    The result has only the RMS errors from rows in which the joint moves.
    """
    joints = scores["model"].rms
    return {joint: {name: scores[name].rms[joint] for name in METHODS} for joint in joints}


def error_table(scores: Mapping[str, "Score"], joints: Iterable[str]) -> list[list[str]]:
    """Format RMS torque errors as a table of strings, with a header row and a row per joint.

    `scores` has the errors of the friction model and of each baseline, by method name. The table
    shows every method in motion, and then "no correction" and "model" at rest.
    """
    columns = {name: scores[name].rms for name in METHODS}
    columns |= {f"at rest: {name}": scores[name].slow_rms for name in ("no correction", "model")}
    rows = [[joint, *(_cell(one.get(joint)) for one in columns.values())] for joint in joints]
    return [["joint", *columns], *rows]


def _cell(error: float | None) -> str:
    """Format an RMS error to three significant digits, or return an empty string for None."""
    return "" if error is None else f"{error:.3g}"


def _friction_headline(motion: str, errors: JointErrors, model: FrictionModel) -> str:
    """Return a headline on the percentage of RMS torque error that a friction model removes.

    The headline also compares the model with a Coulomb plus viscous baseline. `motion` names the
    data that was scored, and `errors` has the RMS errors by joint and then by method.
    """
    figures = np.array([[rms[name] for name in METHODS] for rms in errors.values()])
    none, usual, _, own = np.maximum(figures, 1e-12).T
    left, share = float(np.mean(own / none)), float(np.mean(own / usual))
    effect = f"removes {1 - left:.0%} of" if left <= 1 else f"adds {left - 1:.0%} to"
    comparison = "Coulomb plus viscous friction does about as well."
    if share < WORTHWHILE:
        comparison = f"It leaves {1 - share:.0%} less than Coulomb plus viscous friction does."
    elif share > 1 / WORTHWHILE:
        comparison = f"It leaves {share - 1:.0%} more than Coulomb plus viscous friction does."
    joints, summaries = len(model.joints), dict(zip(model.joints, model.summaries, strict=True))
    rest = "" if len(errors) == joints else " (the others have no score)"
    if idle := [name for name in errors if summaries[name].method == "none"]:
        rest += f", including {listed(idle)}, which it does not correct"
    return (
        f"On {motion} the model {effect} the RMS residual torque, averaged over {len(errors)} of "
        f"{joints} joints{rest}. {comparison}"
    )


def gate_verdict(gate: "Gate") -> Verdict:
    """Summarise a distance gate: its distance limit, and how much of the input range it accepts."""
    if len(gate.known) == 1:
        headline = "Nothing moved in these logs, so the gate passes one point and flags all else."
        return Verdict(headline, remarks=["Fit it on a motion.", *gate.notes])
    space, coverage = gate.space, gate.coverage()
    covered = f"{coverage:.1%}" if coverage >= 0.001 else "less than 0.1%"
    headline = (
        f"An input is familiar within {gate.limit:.3g} {space.unit} of one of {len(gate.known)} "
        f"training points. That covers {covered} of the range that they span."
    )
    passed = np.mean(gate.held_out <= gate.limit)
    remarks = [f"The limit was set to pass {passed:.0%} of held-out points; a new run may differ."]
    if coverage > 0.5:
        remarks.append("Most of that range passes, so the gate mainly flags what lies outside it.")
    if len(gate.known) < 30:
        remarks.append("There is too little data, or too little motion, for a reliable limit.")
    return Verdict(headline, remarks=[*remarks, *gate.notes])


def gate_log_verdict(name: str, answers: Sequence["Familiarity"]) -> Verdict:
    """Summarise the share of a log's rows that the distance gate flags as far from training data.

    Remarks name the joints or features that most often contribute most to a flagged distance.
    `answers` has the gate's result for each row of the log called `name`.
    """
    blamed = Counter(answer.blame for answer in answers if not answer.familiar)
    share = blamed.total() / max(len(answers), 1)
    remarks = [f"{what} is most to blame in {rows} rows." for what, rows in blamed.most_common(3)]
    if unusable := sum(answer.distance == np.inf for answer in answers):
        remarks.append(f"{unusable} rows are unusable, and count as flagged.")
    return Verdict(f"The gate flags {share:.1%} of the {len(answers)} rows of {name}.", [], remarks)


def grasp_table_verdict(name: str, found: Sequence["HoldPrediction"]) -> Verdict:
    """Report how many grasps in a table resemble stored attempts, and how many should succeed.

    `found` has the prediction for each row of the table called `name`.
    """
    familiar, holds = sum(one.familiar for one in found), sum(one.holds for one in found)
    return Verdict(
        f"Of the {len(found)} grasps in {name}, {familiar} are familiar and {holds} should hold.",
        remarks=["`localfit evaluate` scores these predictions against the table's outcomes."],
    )


def grasp_verdict(assessment: "Assessment") -> Verdict:
    """Summarise how well grasp memory predicts success in cross-validation, against baselines.

    The table gives each method's accuracy, AUROC and Brier score. The headline says whether grasp
    memory beats always predicting the overall success rate.
    """
    from localfit_ros.grasp.fitting.assessment import scores  # Imports scikit-learn, which is slow.

    outcomes = assessment.outcomes
    rows = {"grasp memory": assessment.probabilities}
    rows |= {BASELINES[name]: guesses for name, guesses in assessment.baselines.items()}
    found = {name: scores(outcomes.held, guesses) for name, guesses in rows.items()}
    found["base rate"]["auroc"] = None  # It differs between folds only, which ranks nothing.
    table = [["method", "accuracy", "AUROC", "Brier"]]
    for name, figures in found.items():
        table.append(
            [name, *("" if value is None else f"{value:.3f}" for value in figures.values())]
        )

    memory, base = (found[name]["brier"] or 0.0 for name in ("grasp memory", "base rate"))
    headline = _grasp_headline(assessment, memory, base)
    remarks = [f"{len(outcomes)} grasps were scored, and {outcomes.held.mean():.0%} of them held."]
    remarks += [finding.text for finding in assessment.findings if finding.kind != "constant"]
    return Verdict(headline, table, remarks)


def _grasp_headline(assessment: "Assessment", memory: float, base: float) -> str:
    """Return a headline on whether grasp memory beats always predicting the overall success rate.

    Args:
        assessment: The results of cross-validation.
        memory: Grasp memory's Brier score, for which lower is better.
        base: The Brier score of always predicting the success rate.
    """
    outcomes = assessment.outcomes
    unseen = "new objects" if outcomes.names_objects() else "held-out periods of time"
    brier = f"Brier score {memory:.3f} against {base:.3f}"
    if not any(finding.kind == "constant" for finding in assessment.findings):
        # With few objects the held-out base rate is biased, so use the whole store's too.
        if memory < (overall := outcomes.held.var()):
            return f"On {unseen} grasp memory beats guessing the base rate ({brier})."
        brier = f"Brier score {memory:.3f} against {overall:.3f} for the whole store's base rate"
    guess = "always holds" if outcomes.held.mean() >= 0.5 else "always slips"
    return (
        f'On {unseen} grasp memory is no better than "{guess}" ({brier}). Rely on it only for '
        "objects that it has tried."
    )
