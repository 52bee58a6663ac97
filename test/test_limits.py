import numpy as np
import pytest

from localfit_ros.errors import InputError
from localfit_ros.grasp.poses import MAX_SYMMETRIES
from localfit_ros.grasp.query.recall import RecallOptions
from localfit_ros.grasp.schema import MAX_BATCH, MAX_FEATURES, Grasp, Schema
from localfit_ros.robot.trajectory import MAX_POINTS, Trajectory


@pytest.mark.parametrize(
    ("most", "make"),
    [
        (MAX_BATCH, lambda count: Schema().values({}, [Grasp()] * count)),
        (MAX_FEATURES, lambda count: Schema([f"f{number}" for number in range(count)])),
        (MAX_SYMMETRIES, lambda count: RecallOptions(symmetries=[(0, 0, 0, 1)] * count)),
        (MAX_POINTS, lambda count: Trajectory(("a",), np.arange(count), np.zeros((count, 1)))),
    ],
)
def test_a_limit_can_be_reached_and_is_named_when_it_is_passed(most, make):
    make(most)
    with pytest.raises(InputError, match=str(most)):
        make(most + 1)
