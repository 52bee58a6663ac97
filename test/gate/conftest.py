import numpy as np
import pytest

from localfit_ros.gate.fit import fit_joint_gate
from localfit_ros.logs import JointLog
from support.arms import JOINTS


@pytest.fixture
def gate():
    """A gate on an L-shaped path: the shoulder from 2 to 0, and then the elbow from 0 to 2."""
    along = np.linspace(-2, 2, 801)
    position = np.column_stack([np.maximum(-along, 0), np.maximum(along, 0)])
    fitted = fit_joint_gate([JointLog.of("L", JOINTS, along, position)])
    fitted.limit = 0.2
    return fitted
