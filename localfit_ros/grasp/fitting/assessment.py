"""How good the vote is on objects that neither it nor its tuning has seen."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import roc_auc_score

from localfit_ros.arrays import Flags, Floats, Progress
from localfit_ros.errors import InputError
from localfit_ros.grasp.fitting.fit import FEWEST_TO_JUDGE, MOST_ROWS, tune, vote_with
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.query.space import GraspSpace
from localfit_ros.grasp.tuning import LEAF_SIZE
from localfit_ros.learn.diagnostics import Finding, baseline_predictions, findings
from localfit_ros.learn.splits import group_folds


@dataclass(frozen=True)
class Assessment:
    """Held-out hold probabilities for some outcomes."""

    outcomes: Outcomes
    probabilities: Floats
    baselines: dict[str, Floats]  # "constant", "line" and "tree".
    findings: list[Finding]


def assess(outcomes: Outcomes, *, tuned: bool, progress: Progress = iter) -> Assessment:
    """Score the vote and its baselines. If it is `tuned`, it is tuned anew inside each fold."""
    if len(outcomes) < FEWEST_TO_JUDGE:
        raise InputError(
            f"The store holds {len(outcomes)} grasps, and judging the vote takes at least "
            f"{FEWEST_TO_JUDGE}. Until then the default rules serve."
        )
    sample = outcomes.sample(MOST_ROWS)
    groups, probabilities = sample.groups(), np.empty(len(sample))
    for fold in progress(group_folds(groups)):
        voters = sample.rows(~fold)
        leaf_size = tune(voters).leaf_size if tuned else LEAF_SIZE
        probabilities[fold] = vote_with(leaf_size, voters, sample.rows(fold))
    space = GraspSpace(sample)
    points = space.points(space.steps(sample.values))
    points = points[:, (np.ptp(points, axis=0) > 0) | (np.arange(points.shape[1]) == 0)]
    baselines = baseline_predictions(points, sample.held, groups, classify=True)
    found = findings(points, sample.held, probabilities, baselines, groups, classify=True)
    return Assessment(sample, probabilities, baselines, found)


def scores(held: Flags, probabilities: Floats) -> dict[str, float | None]:
    """Accuracy, the area under the ROC curve if both outcomes occur, and the Brier score."""
    mixed = held.any() and not held.all()
    return {
        "accuracy": float(np.mean((probabilities > 0.5) == held)),
        "auroc": float(roc_auc_score(held, probabilities)) if mixed else None,
        "brier": float(np.mean((probabilities - held) ** 2)),
    }
