"""Whether the error in effort is just the expected effort, scaled by a wrong torque constant."""

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.friction.control.online.evidence import EXPECTED, LEFTOVER, WEAR, Evidence
from localfit_ros.robot.regressor import MOMENTS

_CLEAR = 4.0  # A smaller squared error could be noise.
_LEFT_BY_GAIN = 1 / 3  # Of the squared error. A wrong gain leaves far less, and a payload more.


def looks_scaled(blocks: Floats, payload: Floats) -> bool:
    """Whether a gain on each joint explains most of a clear error, and clearly beats wear.

    This judges the window of the newest blocks in which such gains would explain the most.

    Args:
        blocks: Observations of effort, newest first: (n, J, COLUMNS).
        payload: The mass and first moments that are known to be carried, (MOMENTS,).
    """
    blocks, carried, nothing = blocks.copy(), blocks[..., :MOMENTS] @ payload, np.zeros(MOMENTS)
    blocks[..., LEFTOVER] -= carried
    blocks[..., EXPECTED] += carried
    evidence = Evidence.of(blocks)
    errors, left = evidence.errors(nothing).sum(axis=1), evidence.left_by_gains()
    window = int((errors - left).argmax())
    if left[window] > min(_LEFT_BY_GAIN * errors[window], errors[window] - _CLEAR):
        return False
    worn = Evidence.of(blocks, WEAR).errors(nothing)[window].sum()
    return bool(left[window] + _CLEAR < worn)
