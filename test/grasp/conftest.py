import pytest

from localfit_ros.grasp.memory import GraspMemory
from support.grasps import BOXES


@pytest.fixture
def path(tmp_path):
    return tmp_path / "grasps.db"


@pytest.fixture
def memory(path):
    with GraspMemory(path, BOXES) as opened:
        yield opened
