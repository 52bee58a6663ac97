import numpy as np
import pytest

from localfit_ros.errors import InputError
from localfit_ros.robot.excitation import excitation
from localfit_ros.urdf import moving_joints
from support.arms import URDF

JOINTS = moving_joints(URDF)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("reach", "speed"), [(0.3, 0.3), (0.05, 1.0), (9.0, 9.0)])
def test_it_keeps_its_bounds_and_goes_from_rest_to_rest(seed, reach, speed):
    start = np.array([0.0, 2.95])
    motion = excitation(JOINTS, start, reach=reach, speed=speed, seed=seed)
    times = np.linspace(0, 120, 30_001)
    assert abs(motion.sample(times) - start).max() <= reach + 1e-4
    assert abs(motion.sample(times)).max() <= 3
    assert abs(motion.sample(times, 1)).max() <= min(speed, 3) * 1.001
    assert motion.position[[0, -1]] == pytest.approx(np.array([start, start]))
    assert motion.velocity[[0, -1]] == pytest.approx(0, abs=1e-9)


def test_it_covers_the_speeds_in_both_directions():
    for velocity in excitation(JOINTS, (0, 0)).velocity.T:
        assert (np.histogram(velocity, 10, (-0.3, 0.3))[0] > 20).all()


def test_a_start_outside_the_limits_is_refused():
    with pytest.raises(InputError, match="elbow starts at 90"):
        excitation(JOINTS, (0, 90))
