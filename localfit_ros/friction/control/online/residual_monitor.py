"""Raises an alarm when the model no longer fits the arm, as with a payload or worn gears."""

import math

import numpy as np

from localfit_ros.arrays import Structs
from localfit_ros.compiled import compiled_in_place
from localfit_ros.friction.control.constants import ALARM, ALL_CLEAR, LOW_TRUST, MEMORY
from localfit_ros.friction.curves import speed_trust

# An error ratio is a joint's recent RMS error in motion, divided by its expected error. A large
# error far from the training data says nothing about the arm, so it is averaged separately.
_MONITOR = np.dtype(
    [
        ("error_ratio", float),
        ("untrusted_ratio", float),
        ("too_fast", float),  # 1 while the joint is beyond its fitted speeds, then falling to 0.
        ("alarmed", bool),
    ],
    align=True,
)


def new_monitor(joints: int) -> Structs:
    """Return the monitor's (J,) state before any error has been seen."""
    monitor = np.zeros(joints, _MONITOR)
    monitor["error_ratio"] = 1.0
    return monitor


@compiled_in_place
def update_monitor(
    monitor: Structs, facts: Structs, compared: Structs, terms: Structs, elapsed: float
) -> None:
    """Update the monitor with one state's (J,) COMPARISON and MODEL_TERMS."""
    share = -math.expm1(-elapsed / MEMORY)
    for joint in range(len(monitor)):
        state, found = monitor[joint], compared[joint]
        velocity, error = found["velocity"], found["error"]
        fastest = facts[joint]["fastest"][int(velocity > 0)]
        beyond = fastest != 0 and speed_trust(velocity, fastest) < LOW_TRUST
        state["too_fast"] = 1.0 if beyond else max(state["too_fast"] - elapsed / MEMORY, 0.0)
        if math.isnan(error):
            continue
        size = min(abs(error), 2 * ALARM)  # So that a brief collision raises no alarm.
        trusted = terms[joint]["trust"] >= LOW_TRUST
        state["untrusted_ratio"] = _rms(state["untrusted_ratio"], 0.0 if trusted else size, share)
        if trusted:
            state["error_ratio"] = _rms(state["error_ratio"], size, share)
            state["alarmed"] = state["error_ratio"] > (ALL_CLEAR if state["alarmed"] else ALARM)


@compiled_in_place
def _rms(so_far: float, latest: float, share: float) -> float:
    return math.sqrt(so_far**2 + share * (latest**2 - so_far**2))
