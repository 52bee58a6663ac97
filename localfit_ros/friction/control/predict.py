"""`FrictionModel.predict`: the control step on a user's arrays."""

import numpy as np
from numpy.typing import ArrayLike

from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError
from localfit_ros.friction.control.dynamics import Dynamics
from localfit_ros.friction.control.torque import SETTLED, MotionRows, along_motion
from localfit_ros.friction.curves import (
    ACCELERATION,
    LOAD,
    POSITION,
    SIGNALS,
    TEMPERATURE,
    VELOCITY,
)
from localfit_ros.friction.model import FrictionModel
from localfit_ros.named import LARGEST_VALUE, joint_arrays

_ROWS = {
    "position": POSITION,
    "velocity": VELOCITY,
    "acceleration": ACCELERATION,
    "model_effort": LOAD,
    "temperature": TEMPERATURE,
}


def predict(model: FrictionModel, *channels: ArrayLike | None) -> Floats:
    """Check the arguments of `FrictionModel.predict`, and return its result."""
    given = {
        name: values
        for name, values in zip(_ROWS, channels, strict=True)
        if values is not None or name in ("position", "velocity")
    }
    arrays, single = joint_arrays(model.joints, **given)
    signals = np.full((len(arrays[0]), len(SIGNALS), len(model.joints)), np.nan)
    signals[:, ACCELERATION] = 0.0
    for name, values in zip(given, arrays, strict=True):
        if not (usable := abs(values) <= LARGEST_VALUE).all():
            row, joint = np.argwhere(~usable)[0]
            raise InputError(
                f"{name} is {values[row, joint]} for {model.joints[joint]!r} in row {row}. "
                "Every value must be a finite number."
            )
        signals[:, _ROWS[name]] = values
    rows = MotionRows.fitted(np.full(len(signals), SETTLED), *Dynamics.of(model).along(signals))
    torque = along_motion(model, rows).torque
    return torque[0] if single else torque
