"""Probabilities stay close to the hold rate when a store's usual rate does not apply."""

import numpy as np
import pytest

from localfit_ros.grasp.query.feature_index import FeatureIndex
from support.grasps import BOX, BOXES, FLAT, LONG, PARTS, SHORT, at, history, picks, sized


def probability(index, size, x):
    return index.predict(PARTS.values(sized(size), [at(x)]))[0].probability


def test_a_decline_that_a_grasps_own_attempts_show_is_not_counted_twice():
    index = FeatureIndex(history([(LONG, 0, [1] * 1000 + [0, 1] * 40)]))
    assert index.drift()
    assert probability(index, LONG, 0) == pytest.approx(0.5, abs=0.1)


def test_a_grasp_far_from_the_training_data_gets_no_more_than_a_half():
    outcomes = picks()
    outcomes.held[:] = np.arange(len(outcomes)) % 8 > 0
    (far,) = FeatureIndex(outcomes).predict(BOXES.values(BOX, [at(0, z=2.0)]))
    assert far.probability == pytest.approx(0.5, abs=0.01)


def test_a_hard_part_among_easy_ones_is_soon_expected_to_slip():
    easy = [(size, x, [1]) for size in (LONG, SHORT) for x in np.arange(100) / 100]
    index = FeatureIndex(history(easy + [(FLAT, x, [0]) for x in np.arange(6) / 100], noise=0))
    first, *_, last = index.history.arrays.attempts["expected"][-6:]
    assert last < 0.6 * first
    assert probability(index, FLAT, 0.12) < 0.55  # The easy parts alone would give about 0.8.
