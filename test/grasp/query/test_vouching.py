"""What a store that has seen hardly any slips may say of grasps that it has never attempted."""

import numpy as np
import pytest

from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.query.feature_index import FeatureIndex
from support.grasps import PARTS, at, sized

PART, STUB = (0.16, 0.055, 0.05), (0.07, 0.04, 0.05)


def successes(slip_rate):
    """Return 40 parts' grasps, each within the part and 4 to 18 mm wider than it."""
    random = np.random.default_rng(3)
    sizes = np.vstack([PART, STUB, random.uniform((0.07, 0.02, 0.03), (0.3, 0.075, 0.1), (38, 3))])
    sizes = np.repeat(sizes, 8, axis=0)
    values = np.hstack([sizes, np.tile(PARTS.grasp_values(at(0)), (len(sizes), 1))])
    values[:, 3] = sizes[:, 1] + random.uniform(0.004, 0.018, len(sizes))
    values[:, 4] = sizes[:, 0] * random.uniform(-0.4, 0.4, len(sizes))
    labels = (np.arange(len(sizes)) // 8).astype(str)
    return Outcomes.of(PARTS, values, random.random(len(sizes)) >= slip_rate, labels)


def predict(index, size, x, opening):
    return index.predict(PARTS.values(sized(size), [at(x)._replace(opening=opening)]))[0]


@pytest.mark.parametrize("slip_rate", [0, 0.02, 0.15])
def test_an_opening_narrower_than_the_part_is_not_vouched_for(slip_rate):
    index = FeatureIndex(successes(slip_rate))
    assert predict(index, PART, 0, 0.066).holds
    for size, opening in (PART, 0.05), (PART, 0.035), ((0.2, 0.07, 0.06), 0.06):
        narrow = predict(index, size, 0, opening)
        assert (narrow.holds, narrow.probability <= 0.5) == (False, True)


@pytest.mark.parametrize("slip_rate", [0, 0.02])
def test_a_grasp_beyond_the_end_of_a_short_part_is_not_vouched_for(slip_rate):
    index = FeatureIndex(successes(slip_rate))
    assert [predict(index, STUB, x, 0.05).holds for x in (0, 0.045)] == [True, False]


def test_an_unusual_grasp_is_vouched_for_once_it_has_held():
    index = FeatureIndex(successes(0))
    narrow = PARTS.values(sized(PART), [at(0)._replace(opening=0.035)])
    index.add(Outcomes.of(PARTS, narrow, True, "0", time=1))
    assert index.predict(narrow)[0].holds
