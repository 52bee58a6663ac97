import numpy as np
import pytest
from scipy.interpolate import BPoly

from localfit_ros.errors import InputError
from localfit_ros.robot.trajectory import Trajectory


@pytest.mark.parametrize("given", [1, 2, 3])
@pytest.mark.parametrize("derivative", [0, 1, 2])
def test_segments_are_the_hermite_polynomials_of_what_is_given(given, derivative):
    random = np.random.default_rng(0)
    time, ends = np.cumsum(random.uniform(0.1, 2, 6)), random.normal(size=(given, 6, 2))
    asked = np.linspace(time[0], time[-1], 50)
    expected = BPoly.from_derivatives(time, ends.transpose(1, 0, 2))(asked, derivative)
    sampled = Trajectory(("a", "b"), time, *ends).sample(asked, derivative)
    assert sampled == pytest.approx(expected, abs=1e-8)


def test_a_bad_number_is_refused_with_its_joint_and_point():
    with pytest.raises(InputError, match="position of 'b' at point 1 is nan"):
        Trajectory(("a", "b"), np.arange(2.0), np.array([[0, 0], [0, np.nan]]))
