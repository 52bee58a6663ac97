"""Bumpless transfer: torque passes gradually from one source to another, and never steps."""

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
    """Return an array of crossfades that are at zero torque."""
    fades = np.zeros(shape, _CROSSFADE)
    change_source(fades)
    return fades


def change_source(fades: Structs) -> None:
    """Make the next step begin a crossfade, even if it names the same source."""
    fades["source"] = np.nan


@compiled_in_place
def crossfade(fade: Struct, target: float, source: float, elapsed: float, longest: float) -> float:
    """Return `target`, or a torque on the way to it if `source` has recently changed.

    A crossfade to or from zero takes `longest` seconds. A smaller change takes proportionally
    less, so that a brief interruption leaves no outdated torque behind. `elapsed` is the time
    since the last call, in seconds.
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
    """Apply `crossfade` to each joint, with (J,) targets, and return the (J,) torques."""
    torques = np.empty(len(targets))
    for joint, target in enumerate(targets):
        torques[joint] = crossfade(fades[joint], target, source, elapsed, longest)
    return torques
