import numpy as np

from localfit_ros.learn.estimators.tuning import TuningCurve


def curve(*held_out):
    return TuningCurve("k", np.array([1.0, 3, 9]), np.array(held_out), np.zeros(3), np.full(3, 0.1))


def test_a_clear_winner_is_a_sharp_minimum():
    assert not curve(2, 1, 2).flat
    assert curve(2, 1, 2).describe().startswith("k = 3 has the least held-out error (1).")


def test_values_within_a_standard_error_make_a_flat_minimum():
    assert "flat: 3 to 9" in curve(2, 1, 1.05).describe()


def test_the_smoothest_of_equals_is_best():
    assert curve(0, 0, 1).best == 3


def test_a_value_that_could_not_be_scored_is_not_best():
    assert curve(np.nan, 2, 1).best == 9
