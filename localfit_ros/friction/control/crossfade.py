"""Crossfades that blend a torque gradually when its source changes, so that it never jumps."""

import numpy as np

from localfit_ros.arrays import Floats, Struct, Structs
from localfit_ros.compiled import compiled, compiled_in_place

_CROSSFADE = np.dtype(
    [
        ("torque", float),  # The latest output.
        ("source", float),  # A number that changes whenever the target may jump.
        ("start", float),  # The output when the source last changed.
        ("duration", float),  # Seconds.
        ("remaining", float),
    ]
)


def new_crossfades(*shape: int) -> Structs:
    """Return an array, of the given shape, of crossfade states that start at zero torque."""
    fades = np.zeros(shape, _CROSSFADE)
    change_source(fades)
    return fades


def change_source(fades: Structs) -> None:
    """Force each of these crossfades to start a new blend from its current torque at the next step.

    Normally a blend starts only when the `source` argument of `crossfade` changes.
    """
    fades["source"] = np.nan


@compiled_in_place
def crossfade(fade: Struct, target: float, source: float, elapsed: float, longest: float) -> float:
    """Return the `target` torque, or a blend from the earlier torque if `source` changed recently.

    Args:
        fade: The crossfade's state, which is updated.
        target: The torque that is wanted now.
        source: A number that identifies where `target` comes from. A new value starts a blend.
        elapsed: The seconds since the last call.
        longest: The seconds that a blend to or from zero takes. A smaller change takes
            proportionally less, so that a brief interruption leaves no outdated torque behind.
    """
    if source != fade["source"]:
        gap, size = abs(target - fade["torque"]), max(abs(target), abs(fade["torque"]))
        fade["source"], fade["start"] = source, fade["torque"]
        fade["duration"] = fade["remaining"] = longest * min(gap / size, 1.0) if gap else 0.0
    fade["remaining"] = max(fade["remaining"] - elapsed, 0.0)
    share = fade["remaining"] / fade["duration"] if fade["remaining"] else 0.0
    fade["torque"] = share * fade["start"] + (1 - share) * target
    return float(fade["torque"])


@compiled
def crossfade_all(
    fades: Structs, targets: Floats, source: float, elapsed: float, longest: float
) -> Floats:
    """Return each joint's target torque, or a blend towards it if `source` changed recently.

    This calls `crossfade` for each joint. `fades`, `targets` and the result have shape (J,).
    """
    torques = np.empty(len(targets))
    for joint, target in enumerate(targets):
        torques[joint] = crossfade(fades[joint], target, source, elapsed, longest)
    return torques
