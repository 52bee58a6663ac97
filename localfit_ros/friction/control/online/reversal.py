"""Tells a change in friction from a push: only friction reverses when the joint does."""

import math

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled_in_place

_MEMORY = 1.0  # Seconds of motion in one direction.
_ORDINARY = 0.5  # Of the usual error. A model is this far off with nothing touching the arm.


@compiled_in_place
def keep_what_reverses(
    means: Floats, leftover: Floats, velocity: Floats, usual_error: Floats, elapsed: float
) -> None:
    """Cut `leftover` down to the torque that the opposite direction has mirrored.

    While no joint shows a push, the model's ordinary error is kept as well.

    Args:
        means: Each joint's recent mean leftover, backwards and forwards: (J, 2). It is updated.
        leftover: The torque that the model misses, (J,), in N m. NaN marks a joint at rest.
        velocity: (J,), in rad/s.
        usual_error: The model's RMS error, (J,), in N m.
        elapsed: Seconds since the last call.
    """
    is_pushed = False
    for joint, torque in enumerate(leftover):
        if not math.isnan(torque):
            way = int(velocity[joint] > 0)
            means[joint, way] += (means[joint, way] - torque) * math.expm1(-elapsed / _MEMORY)
            is_pushed |= abs(means[joint].mean()) > _ORDINARY * usual_error[joint]
    for joint, torque in enumerate(leftover):
        if not math.isnan(torque):
            # A range that is centred on the mirrored mean leaves true friction unbiased.
            reach = -2 * means[joint, int(velocity[joint] <= 0)]
            slack = 0.0 if is_pushed else _ORDINARY * usual_error[joint]
            leftover[joint] = min(max(torque, min(reach, 0.0) - slack), max(reach, 0.0) + slack)
