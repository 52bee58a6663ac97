import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from localfit_ros.arrays import least_squares, stride, wrap_angle


@given(st.integers(0, 10_000), st.integers(1, 300))
def test_a_stride_keeps_no_more_rows_than_asked_and_at_least_half_as_many(count, most):
    assert min(count, most) / 2 <= len(range(count)[stride(count, most)]) <= most


@given(st.floats(-3.14, 3.14), st.integers(-50, 50))
def test_whole_turns_are_wrapped_away(angle, turns):
    assert wrap_angle(angle + turns * math.tau) == pytest.approx(angle, abs=1e-9)


@given(st.lists(st.integers(-6, 6), min_size=3, max_size=3))
def test_least_squares_does_not_depend_on_the_columns_units(exponents):
    design, units = np.random.default_rng(0).normal(size=(20, 3)), 10.0 ** np.array(exponents)
    found = least_squares(design * units, design @ [1, -2, 3])
    assert found * units == pytest.approx([1, -2, 3])
