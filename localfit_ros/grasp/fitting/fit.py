"""Choose the forest's leaf size with whole objects held out."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from localfit_ros.arrays import Floats
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.query.index import GraspIndex
from localfit_ros.grasp.query.vote.calibration import base_rate, measure_trust, shrink_vote
from localfit_ros.grasp.query.vote.forest import Forest, TrainingGrasps, leaf_members
from localfit_ros.grasp.shapes.index import ShapeIndex, features_of
from localfit_ros.grasp.tuning import LEAF_SIZE, SETTING, Tuning
from localfit_ros.learn.curve import TuningCurve
from localfit_ros.learn.splits import standard_error

FEWEST_TO_JUDGE = 50
MOST_ROWS = 10_000  # Tuning on more takes longer and chooses no better.

_LEAF_SIZES = (1, 2, 4, 8, 16, 32)


def tune(outcomes: Outcomes) -> Tuning:
    """The leaf size with the least error on held-out groups, if it clearly beats the default."""
    sample = outcomes.sample(MOST_ROWS)
    members = ShapeIndex(sample).vote.members if sample.schema.hand else GraspIndex(sample).members
    held_out, training = zip(*(_losses(members, size) for size in _LEAF_SIZES), strict=True)
    curve = TuningCurve(
        SETTING,
        np.array(_LEAF_SIZES, dtype=float),
        np.mean(held_out, axis=1),
        np.mean(training, axis=1),
        np.array([standard_error(losses, members.groups) for losses in held_out]),
    )
    best = int(curve.best)
    gain = held_out[_LEAF_SIZES.index(LEAF_SIZE)] - held_out[_LEAF_SIZES.index(best)]
    clear = gain.mean() > standard_error(gain, members.groups)
    return Tuning(best if clear else LEAF_SIZE, curve, len(outcomes))


def vote_with(leaf_size: int, voters: Outcomes, asked: Outcomes) -> Floats:
    """The hold probability that `voters` give each of the `asked` outcomes, whenever it was."""
    if voters.schema.hand:
        return np.asarray(expit(ShapeIndex(voters, leaf_size).vote.log_odds(features_of(asked))[0]))
    timeless = replace(voters, time=np.zeros(len(voters)))
    return np.asarray(GraspIndex(timeless, leaf_size).votes(asked.values)[0]["probability"])


def _losses(members: TrainingGrasps, leaf_size: int) -> tuple[Floats, Floats]:
    """Each member's squared error while its group is held out, and while it votes itself."""
    forest, base = Forest(members, leaf_size), base_rate(members)
    votes = forest.held_out_votes()
    held_out = shrink_vote(
        np.nan_to_num(votes, nan=base), base, measure_trust(votes, members).slope
    )
    rates = np.zeros(members.grasps.max() + 1)
    rates[members.grasps] = members.rates
    leaves = (leaf_members(forest.nodes, forest.links, point) for point in members.points)
    training = np.array([rates[grasps] @ weights for grasps, weights in leaves])
    return (held_out - members.rates) ** 2, (training - members.rates) ** 2
