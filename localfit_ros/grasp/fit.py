"""Choose the rules of the vote with whole objects held out."""

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.grasp.calibration import LEAST_TRANSFER, HeldOut, Poll
from localfit_ros.grasp.metric_learning import Learner, learners
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.tuning import Tuning
from localfit_ros.grasp.vote import Rules, hold_probability
from localfit_ros.learn.curve import TuningCurve
from localfit_ros.learn.splits import standard_error

MOST_ROWS = 10_000  # Tuning on more takes longer and chooses no better.

_KS = (1, 3, 5, 9, 15, 25, 41, 65, 101)
_FEWEST_VOTERS = 5  # Fewer are shown on the curve, but could not outvote the base rate.
_STANDARDISED = "standardised features"


def tune(outcomes: Outcomes) -> Tuning:
    """The metric, k and weighting with the least Brier score on held-out groups."""
    sample = outcomes.sample(MOST_ROWS)
    ks = [k for k in _KS if k == 1 or k <= len(sample) / 2]
    offered: dict[str, Learner | None] = {_STANDARDISED: None, **learners(sample)}
    chosen = None
    for name, learn in offered.items():
        held_out = HeldOut(sample, ks[-1], learn)
        trials = {(k, way): held_out.calibrate(k, way) for way in (True, False) for k in ks}
        eligible = [setting for setting in trials if setting[0] >= min(_FEWEST_VOTERS, ks[-1])]
        best = min(eligible, key=lambda setting: trials[setting].losses.mean())
        if trials[best].transfer == LEAST_TRANSFER and Rules.k in ks:
            best = Rules.k, Rules.weighted  # When the vote knows nothing, every choice is noise.
        # A more elaborate metric has to earn its place.
        if chosen is None or held_out.clearly_better(trials[best].losses, chosen[0], 0.5):
            chosen = trials[best].losses, name, best, trials
    assert chosen is not None
    _, name, (k, weighted), trials = chosen

    learn = offered[name]
    rules = Rules(k, weighted, trials[k, weighted].transfer, learn(sample) if learn else None)
    losses = [trials[k, weighted].losses for k in ks]
    itself = Poll(sample, sample, rules.metric, ks[-1])
    votes = [itself.tally(k, weighted).votes.sum(axis=1) for k in ks]
    curve = TuningCurve(
        "k",
        np.array(ks, dtype=float),
        np.mean(losses, axis=1),
        np.array([np.mean((v[:, 1] / v.sum(axis=1) - sample.held) ** 2) for v in votes]),
        np.array([standard_error(loss, held_out.groups) for loss in losses]),
    )
    return Tuning(rules, name, curve, len(outcomes))


def vote_with(rules: Rules, voters: Outcomes, asked: Outcomes) -> Floats:
    """The hold probability that `voters` give each of the `asked` outcomes."""
    poll = Poll(voters, asked, rules.metric, rules.k)
    return hold_probability(poll.tally(rules.k, rules.weighted).votes, rules.transfer, poll.base)
