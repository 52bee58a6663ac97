"""`FrictionModel.predict`: the control step on a user's arrays."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError
from localfit_ros.friction.control.constants import LONG_STEP
from localfit_ros.friction.control.step import ControlStep
from localfit_ros.friction.curves import stack_signals
from localfit_ros.friction.model import FrictionModel
from localfit_ros.named import LARGEST_VALUE, joint_arrays

# Preparing a model takes far longer than a prediction. Its ramps keep nothing over a LONG_STEP.
_prepared = lru_cache(ControlStep)


def predict(
    model: FrictionModel, position: ArrayLike, velocity: ArrayLike, **optional: ArrayLike | None
) -> Floats:
    """Check the arguments of `FrictionModel.predict`, and return its result."""
    given = {"position": position, "velocity": velocity}
    given |= {name: values for name, values in optional.items() if values is not None}
    arrays, single = joint_arrays(model.joints, **given)
    named = dict(zip(given, arrays, strict=True))
    for name, values in named.items():
        if not (usable := abs(values) <= LARGEST_VALUE).all():
            row, joint = np.argwhere(~usable)[0]
            raise InputError(
                f"{name} is {values[row, joint]} for {model.joints[joint]!r} in row {row}. "
                "Every value must be a finite number."
            )
    named.setdefault("acceleration", np.zeros(len(model.joints)))
    if "model_effort" in named:
        named["load"] = named.pop("model_effort")
    signals = stack_signals(**named)
    torque = _prepared(model).along(np.full(len(signals), LONG_STEP), signals).effort
    return np.array(torque[0] if single else torque)
