import time

import numpy as np

from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.schema import Schema


def test_an_outcome_that_is_dated_in_the_future_precedes_those_stored_after_it():
    times = time.time() + np.array([-20, 1e6, -10])
    outcomes = Outcomes.of(Schema(has_pose=False), np.ones(3), True, list("abc"), times)
    assert list(outcomes.in_order().labels) == list("abc")
