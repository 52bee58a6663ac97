"""Measures how well a grasp store predicts the success of attempts that it has not seen."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.metrics import roc_auc_score

from localfit_ros.arrays import Flags, Floats, Progress, sample_rows
from localfit_ros.errors import InputError
from localfit_ros.grasp.memory import build_index
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.query.space import GraspSpace
from localfit_ros.learn.diagnostics import Finding, baseline_predictions, findings
from localfit_ros.learn.splits import group_folds

FEWEST_TO_JUDGE = 50
_MOST_CLOUDS = 1000  # Scoring an attempt on a cloud takes a registration, so fewer are scored.
_MOST_ROWS = 10_000


@dataclass(frozen=True)
class Assessment:
    """The result of cross-validating a grasp store's success predictions against simple baselines.

    Attributes:
        outcomes: The n attempts that were scored.
        probabilities: Each attempt's held-out success probability, with shape (n,).
        baselines: The same predictions by the overall success rate ("constant"), a logistic
            regression ("line") and a small decision tree ("tree").
        findings: Diagnostic remarks on the data and the predictions.
    """

    outcomes: Outcomes
    probabilities: Floats
    baselines: dict[str, Floats]
    findings: list[Finding]


def assess(outcomes: Outcomes, progress: Progress = iter) -> Assessment:
    """Cross-validate the success predictions for recorded grasp attempts, and simple baselines too.

    Each fold holds out whole objects or, if too few objects have labels, blocks of time.

    Args:
        outcomes: The recorded attempts. A large store is sampled.
        progress: A wrapper around the list of folds, such as a progress bar.

    Raises:
        InputError: If there are too few attempts for a meaningful score.
    """
    if len(outcomes) < FEWEST_TO_JUDGE:
        raise InputError(
            f"The store holds {len(outcomes)} grasps, and scoring its predictions takes at least "
            f"{FEWEST_TO_JUDGE}. It can be used before then."
        )
    sample = outcomes.sample(_MOST_ROWS)
    groups, space = sample.groups(), GraspSpace(sample)
    rows = sample_rows(len(sample), most_scored(sample))
    asked, probabilities = sample.rows(rows), np.empty(len(rows))
    for fold in progress(group_folds(groups)):
        probabilities[fold[rows]] = held_out_probabilities(
            sample.rows(~fold), asked.rows(fold[rows])
        )
    points = space.points(space.coordinates(sample.values))
    points = points[:, (np.ptp(points, axis=0) > 0) | (np.arange(points.shape[1]) == 0)]
    baselines = baseline_predictions(points, sample.held, groups, classify=True)
    baselines = {name: guesses[rows] for name, guesses in baselines.items()}
    found = findings(
        points[rows], asked.held, probabilities, baselines, groups[rows], classify=True
    )
    return Assessment(asked, probabilities, baselines, found)


def most_scored(outcomes: Outcomes) -> int:
    """Return the most attempts that a cross-validation should score, to bound its running time.

    The limit is lower if `outcomes` have point clouds, because scoring such an attempt needs a slow
    registration of its cloud with the stored clouds.
    """
    return _MOST_CLOUDS if outcomes.schema.hand else _MOST_ROWS


def held_out_probabilities(training: Outcomes, asked: Outcomes) -> Floats:
    """Train on the `training` attempts, and return each `asked` attempt's success probability.

    Predictions normally favour recent attempts. The training attempts' times are ignored here,
    because an `asked` attempt may be older than the training attempts.
    """
    return build_index(replace(training, time=np.zeros(len(training)))).probabilities(asked)


def scores(held: Flags, probabilities: Floats) -> dict[str, float | None]:
    """Return the accuracy, AUROC and Brier score of predicted grasp success probabilities.

    `held` has the true outcomes, and both arguments have shape (n,). The AUROC is None unless there
    are both successes and failures.
    """
    mixed = held.any() and not held.all()
    return {
        "accuracy": float(np.mean((probabilities > 0.5) == held)),
        "auroc": float(roc_auc_score(held, probabilities)) if mixed else None,
        "brier": float(np.mean((probabilities - held) ** 2)),
    }
