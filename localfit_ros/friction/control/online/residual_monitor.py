"""The residual monitor. Distance cannot see a payload, but the torque that is left over can."""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats
from localfit_ros.compiled import compiled_in_place
from localfit_ros.friction.curves import speed_trust

ALARM, ALL_CLEAR = 3.0, 2.0  # Times the usual RMS error.
LOW_TRUST = 0.5

_MEMORY = 2.0  # Seconds of motion.
_LARGEST_ERROR = 6.0  # Errors are clipped to this, so that a brief knock raises no alarm.


class ResidualMonitor(NamedTuple):
    """Follows each joint's error over the time in which it moves. Arrays are (J,).

    Where trust is low a large error is expected, and says nothing of the arm. It is kept apart.
    """

    fastest: Floats  # (J, 2): the fitted speeds, backwards and forwards.
    misfit: Floats  # The recent RMS error where the model is trusted, over the usual one.
    alarmed: Flags
    untrusted_misfit: Floats
    too_fast: Floats  # 1 while a joint is beyond its fitted speeds, and then falling to 0.

    @classmethod
    def start(cls, fastest: Floats) -> "ResidualMonitor":
        """Before any error has been seen."""
        count = len(fastest)
        flags = np.zeros(count, dtype=bool)
        return cls(fastest.copy(), np.ones(count), flags, np.zeros(count), np.zeros(count))


@compiled_in_place
def update_monitor(
    monitor: ResidualMonitor, error: Floats, velocity: Floats, trust: Floats, elapsed: float
) -> None:
    """Take in each joint's error, in units of its usual one, or NaN."""
    for joint in range(len(error)):
        fastest = monitor.fastest[joint, int(velocity[joint] > 0)]
        known = fastest != 0 and math.isfinite(velocity[joint])
        beyond = known and speed_trust(velocity[joint], fastest) < LOW_TRUST
        fading = max(monitor.too_fast[joint] - elapsed / _MEMORY, 0.0)
        monitor.too_fast[joint] = 1.0 if beyond else fading
    # If any joint exceeds its fitted speeds, distrust every joint's error for a while.
    too_fast, share = monitor.too_fast.any(), -math.expm1(-elapsed / _MEMORY)
    for joint in range(len(error)):
        if math.isnan(error[joint]):
            continue
        size = min(abs(error[joint]), _LARGEST_ERROR)
        trusted = trust[joint] >= LOW_TRUST and not too_fast
        untrusted = 0.0 if trusted else size
        monitor.untrusted_misfit[joint] = _rms(monitor.untrusted_misfit[joint], untrusted, share)
        if trusted:
            monitor.misfit[joint] = misfit = _rms(monitor.misfit[joint], size, share)
            monitor.alarmed[joint] = misfit > (ALL_CLEAR if monitor.alarmed[joint] else ALARM)


@compiled_in_place
def _rms(so_far: float, latest: float, share: float) -> float:
    return math.sqrt(so_far**2 + share * (latest**2 - so_far**2))
