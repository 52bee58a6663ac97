"""The residual monitor. Distance cannot see a payload, but the torque that is left over can."""

import math

import numpy as np

from localfit_ros.arrays import Flags, Floats
from localfit_ros.compiled import compiled

ALARM, ALL_CLEAR = 3.0, 2.0  # Times the usual RMS error.

_MEMORY = 2.0  # Seconds of motion.
_LOUDEST = 6.0  # An error counts as no more than this, so that a brief knock raises no alarm.
_SURPRISE = 4.0
_LONGEST_KNOCK = 0.5  # Seconds. A surprise that lasts longer is a change in the arm.


class MisfitMonitor:
    """Follows each joint's error, over the time in which that joint moves."""

    def __init__(self, usual_error: Floats) -> None:
        self.misfit = np.ones(len(usual_error))
        self.alarmed = np.zeros(len(usual_error), dtype=bool)
        self._usual = usual_error
        self._surprised_for = np.zeros(1)

    def watch(self, error: Floats, step: float) -> bool:
        """Take in one error for each joint, or NaN. False if this looks like a collision."""
        state = self.misfit, self.alarmed, self._surprised_for
        return _watch(error, self._usual, float(step), *state)


@compiled
def _watch(
    error: Floats, usual: Floats, step: float, misfit: Floats, alarmed: Flags, surprised_for: Floats
) -> bool:
    largest = -1.0
    for joint in range(len(error)):
        size = abs(error[joint]) / usual[joint]
        if not math.isfinite(size):
            continue
        largest = max(largest, size)
        news = -math.expm1(-step / _MEMORY) * (min(size, _LOUDEST) ** 2 - misfit[joint] ** 2)
        misfit[joint] = math.sqrt(misfit[joint] ** 2 + news)
        alarmed[joint] = misfit[joint] > (ALL_CLEAR if alarmed[joint] else ALARM)
    if largest < 0:
        return False
    # A knock on one joint loads the others too, so the whole sample is in doubt.
    change = step if largest > _SURPRISE else -step
    surprised_for[0] = min(max(surprised_for[0] + change, 0.0), 2 * _LONGEST_KNOCK)
    return bool(largest <= _SURPRISE or surprised_for[0] > _LONGEST_KNOCK)
