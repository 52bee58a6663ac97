"""The control step. The stream, `add_feedforward`, `predict` and every score all run this code."""

from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from localfit_ros.arrays import Floats, Structs
from localfit_ros.errors import InputError
from localfit_ros.friction.control.constants import LONG_STEP
from localfit_ros.friction.control.dynamics import Dynamics, evaluate_model
from localfit_ros.friction.control.limits import Limits, limits_for
from localfit_ros.friction.control.records import LEARNED, MODEL_TERMS, Correction, Inputs
from localfit_ros.friction.control.rigid_body_torque import RigidBodyTorque
from localfit_ros.friction.control.torque import Limiter
from localfit_ros.friction.curves import LOAD, stack_signals
from localfit_ros.friction.model import FrictionModel
from localfit_ros.named import LARGEST_VALUE, joint_arrays

# Takes a step's inputs and MODEL_TERMS, and returns the LEARNED torque to add.
Online = Callable[[Inputs, Structs], Structs]

_CHUNK = 4096  # Rows that are evaluated at once, which bounds the memory for a long motion.


def nothing_learned(inputs: Inputs, terms: Structs) -> Structs:
    """Stand in for online learning, and add no torque."""
    return np.zeros(terms.shape, LEARNED)


class ControlStep:
    """Turns inputs into a limited correction. One thread at a time may use it.

    Args:
        model: The fitted model.
        limits: The gains and limits. The default is the model's own, with its gravity error
            included, which is what scores and `predict` use.
        online: What adds the torque that was learned online.
        add_rigid_body: Also add the URDF's gravity and inertia torque.
    """

    def __init__(
        self,
        model: FrictionModel,
        limits: Limits | None = None,
        online: Online = nothing_learned,
        *,
        add_rigid_body: bool = False,
    ) -> None:
        self.dynamics, self.online = Dynamics.of(model), online
        self.limiter = Limiter(model, limits or limits_for(model)._replace(correct_gravity=True))
        self.rigid_body = RigidBodyTorque(model, self.limiter.fades) if add_rigid_body else None

    def run(self, inputs: Inputs, gate: float = 1.0, *, enabled: bool = True) -> Structs:
        """Run one step for each row of `inputs`, and return (n, J) OUTPUT records.

        Args:
            inputs: The n rows, in the order of time.
            gate: The share of the correction, from 0 to 1, that the distance gate allows.
            enabled: If false, all torque ramps down to zero.
        """
        limits, rigid_body = self.limiter.limits, self.rigid_body
        # An arm that holds itself up does not lack the URDF's gravity error either.
        correct_gravity = limits.correct_gravity and not (rigid_body and rigid_body.withheld)

        terms = evaluate_model(self.dynamics, inputs.signals, limits.correct_gravity)
        learned = self.online(inputs, terms)
        output = self.limiter.apply(inputs, terms, learned, gate * enabled, correct_gravity)
        if rigid_body:
            output = rigid_body.add(self.dynamics, inputs, terms, output, limits, enabled)
        return output

    def along(self, elapsed: Floats, signals: Floats, gate: float = 1.0) -> Correction:
        """Return the (n, J) correction along a reference motion.

        Args:
            elapsed: The (n,) seconds before each row. LONG_STEP makes a row independent of the
                earlier ones, as if the node had been running in that state for some time.
            signals: The motion, (n, SIGNALS, J).
            gate: As for `run`.
        """
        parts = (Inputs.along(elapsed[rows], signals[rows]) for rows in _chunks(len(signals)))
        return Correction.of(np.concatenate([self.run(inputs, gate) for inputs in parts]))

    def terms(self, signals: Floats, *names: str) -> Floats:
        """Return the named MODEL_TERMS for (n, SIGNALS, J) signals, as (names, n, J)."""
        found = np.empty((len(names), len(signals), signals.shape[2]))
        for rows in _chunks(len(signals)):
            part = np.ascontiguousarray(signals[rows])
            terms = evaluate_model(self.dynamics, part, self.limiter.limits.correct_gravity)
            found[:, rows] = [terms[name] for name in names]
        return found


def limited(model: FrictionModel, elapsed: Floats, signals: Floats, explained: Floats) -> Floats:
    """Return the (n, J) correction for signals whose load and `explained` term are already known.

    Fitting tries many friction curves on the same rows, and this skips their rigid-body dynamics.
    """
    inputs, terms = Inputs.along(elapsed, signals), np.zeros(explained.shape, MODEL_TERMS)
    curves = model.curves_without_load if np.isnan(signals[:, LOAD]).all() else model.curves
    terms["explained"], (terms["friction"], _) = explained, curves.predict(inputs.signals)
    limiter = Limiter(model, limits_for(model))
    return limiter.apply(inputs, terms, nothing_learned(inputs, terms), 1.0, True)["effort"]


def _chunks(count: int) -> Iterator[slice]:
    return (slice(start, start + _CHUNK) for start in range(0, max(count, 1), _CHUNK))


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
