"""How good the vote is on objects that neither it nor its tuning has seen."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from localfit_ros.arrays import Flags, Floats, Progress
from localfit_ros.errors import InputError
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.query.index import GraspIndex
from localfit_ros.grasp.query.space import GraspSpace
from localfit_ros.grasp.shapes.index import ShapeIndex, features_of
from localfit_ros.learn.diagnostics import Finding, baseline_predictions, findings
from localfit_ros.learn.splits import group_folds

FEWEST_TO_JUDGE = 50
MOST_ROWS = 10_000


@dataclass(frozen=True)
class Assessment:
    """Held-out hold probabilities for some outcomes."""

    outcomes: Outcomes
    probabilities: Floats
    baselines: dict[str, Floats]  # "constant", "line" and "tree".
    findings: list[Finding]


def assess(outcomes: Outcomes, progress: Progress = iter) -> Assessment:
    """Score the vote and its baselines."""
    if len(outcomes) < FEWEST_TO_JUDGE:
        raise InputError(
            f"The store holds {len(outcomes)} grasps, and judging the vote takes at least "
            f"{FEWEST_TO_JUDGE}. Until then the default rules serve."
        )
    sample = outcomes.sample(MOST_ROWS)
    groups, probabilities = sample.groups(), np.empty(len(sample))
    for fold in progress(group_folds(groups)):
        voters = sample.rows(~fold)
        probabilities[fold] = held_out_probabilities(voters, sample.rows(fold))
    space = GraspSpace(sample)
    points = space.points(space.steps(sample.values))
    points = points[:, (np.ptp(points, axis=0) > 0) | (np.arange(points.shape[1]) == 0)]
    baselines = baseline_predictions(points, sample.held, groups, classify=True)
    found = findings(points, sample.held, probabilities, baselines, groups, classify=True)
    return Assessment(sample, probabilities, baselines, found)


def held_out_probabilities(training: Outcomes, asked: Outcomes) -> Floats:
    """Return the hold probability that a store of `training` gives each `asked` attempt."""
    if training.schema.hand:
        return np.asarray(expit(ShapeIndex(training).vote.log_odds(features_of(asked))[0]))
    timeless = replace(training, time=np.zeros(len(training)))
    return np.asarray(GraspIndex(timeless).votes(asked.values)[0]["probability"])


def scores(held: Flags, probabilities: Floats) -> dict[str, float | None]:
    """Accuracy, the area under the ROC curve if both outcomes occur, and the Brier score."""
    mixed = held.any() and not held.all()
    return {
        "accuracy": float(np.mean((probabilities > 0.5) == held)),
        "auroc": float(roc_auc_score(held, probabilities)) if mixed else None,
        "brier": float(np.mean((probabilities - held) ** 2)),
    }
