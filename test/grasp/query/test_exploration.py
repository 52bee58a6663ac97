"""What ranking candidates by the optimistic score costs, and what it finds."""

import numpy as np

from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.query.feature_index import FeatureIndex
from localfit_ros.grasp.query.recall import RecallOptions, recall
from support.grasps import LONG, PARTS, at, history, sized


def explore(seed, rate, others):
    """Return the true hold rates of 150 picks, after a part's one proven grasp falls to `rate`."""
    random, rates = np.random.default_rng(seed), []
    index = FeatureIndex(history([(LONG, 0, [1] * 40)], noise=0))
    for pick in range(150):
        recalled = recall(index, sized(LONG), RecallOptions(max_grasps=3)).grasps
        places = random.uniform((-0.1, -0.4), (0.1, 0.4), (20, 2))
        new = [at(x, (np.cos(half), np.sin(half), 0, 0)) for x, half in places]
        values = PARTS.values(sized(LONG), [one.grasp for one in recalled] + new)
        best = values[[np.argmax([one.optimistic for one in index.predict(values)])]]
        pose = PARTS.grasp(best[0]).pose
        rates.append(rate if abs(pose[0]) < 0.01 and abs(pose[4]) < 0.08 else others)
        index.add(Outcomes.of(PARTS, best, random.random() < rates[-1], time=1.75e9 + pick))
        index = FeatureIndex(index.outcomes) if index.outdated else index
    return rates


def test_exploring_costs_under_five_points_when_the_only_good_grasp_falls_to_a_half():
    assert np.mean([explore(seed, 0.5, 0.05) for seed in range(6)]) > 0.45
