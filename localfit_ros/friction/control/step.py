"""The control step: evaluate the friction model, add what was learned online, and apply limits.

The live node, `add_feedforward`, `FrictionModel.predict` and offline scoring all run this code.
"""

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
    """Return zero learned torque for every joint, as a stand-in when online learning is unused."""
    return np.zeros(terms.shape, LEARNED)


class ControlStep:
    """Computes the correction torque for a joint motion, with gains, ramps and limits applied.

    Only one thread at a time may use an instance.

    Args:
        model: The fitted friction model.
        limits: The gains and limits. The default uses the model's own limits and corrects the
            URDF's gravity error, as offline scoring and `FrictionModel.predict` do.
        online: A function that returns the extra torque that was learned online.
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
        """Compute the correction for each time step in `inputs`, and advance the ramps.

        Args:
            inputs: The inputs of n steps, in time order.
            gate: The share of the correction, from 0 to 1, that the distance gate allows.
            enabled: If false, all torque ramps down to zero.

        Returns:
            Each joint's torque, trust and status at each step, as OUTPUT records of shape (n, J).
        """
        limits, rigid_body = self.limiter.limits, self.rigid_body
        # An arm that compensates gravity itself needs no correction of the URDF's gravity either.
        correct_gravity = limits.correct_gravity and not (rigid_body and rigid_body.withheld)

        terms = evaluate_model(self.dynamics, inputs.signals, correct_gravity)
        learned = self.online(inputs, terms)
        output = self.limiter.apply(inputs, terms, learned, gate * enabled, correct_gravity)
        if rigid_body:
            output = rigid_body.add(self.dynamics, inputs, terms, output, limits, enabled)
        return output

    def along(self, elapsed: Floats, signals: Floats, gate: float = 1.0) -> Correction:
        """Return the correction at each of n points of a reference motion, with no measurements.

        Args:
            elapsed: The seconds from the previous point to each point, with shape (n,). LONG_STEP
                makes a point independent of the earlier ones, as if every ramp had finished.
            signals: The motion from `stack_signals`, with shape (n, SIGNALS, J).
            gate: The share of the correction, from 0 to 1, that the distance gate allows.
        """
        parts = (Inputs.along(elapsed[rows], signals[rows]) for rows in _chunks(len(signals)))
        return Correction.of(np.concatenate([self.run(inputs, gate) for inputs in parts]))

    def terms(self, signals: Floats, *names: str) -> Floats:
        """Return chosen components of the model's torque along a motion, before gains and limits.

        Args:
            signals: The motion from `stack_signals`, with shape (n, SIGNALS, J).
            *names: The fields of MODEL_TERMS to return, such as "friction" or "rigid_body".

        Returns:
            An array of shape (len(names), n, J).
        """
        found = np.empty((len(names), len(signals), signals.shape[2]))
        for rows in _chunks(len(signals)):
            part = np.ascontiguousarray(signals[rows])
            terms = evaluate_model(self.dynamics, part, self.limiter.limits.correct_gravity)
            found[:, rows] = [terms[name] for name in names]
        return found


def limited(model: FrictionModel, elapsed: Floats, signals: Floats, explained: Floats) -> Floats:
    """Return a model's correction torque for a motion, with torque and rate limits applied.

    The caller supplies the torques that depend on rigid-body dynamics, so they are not recomputed.
    That saves time in fitting, which tries many friction curves on the same samples.

    Args:
        model: The friction model to evaluate.
        elapsed: The time in seconds since the previous sample, for each of the n samples.
        signals: Each joint's velocity, acceleration, rigid-body torque, position and sensor
            readings such as temperature, with shape (n, SIGNALS, J).
        explained: The torque of mass errors, springs and motors that drive two joints, with shape
            (n, J).

    Returns:
        The torque in N m, with shape (n, J).
    """
    inputs, terms = Inputs.along(elapsed, signals), np.zeros(explained.shape, MODEL_TERMS)
    curves = model.curves_without_load if np.isnan(signals[:, LOAD]).all() else model.curves
    terms["explained"], (terms["friction"], _) = explained, curves.predict(inputs.signals)
    limiter = Limiter(model, limits_for(model))
    return limiter.apply(inputs, terms, nothing_learned(inputs, terms), 1.0, True)["effort"]


def _chunks(count: int) -> Iterator[slice]:
    return (slice(start, start + _CHUNK) for start in range(0, max(count, 1), _CHUNK))


# Building a ControlStep takes far longer than a prediction. Reusing one is safe, because a
# LONG_STEP leaves no state from earlier calls in its ramps.
_prepared = lru_cache(ControlStep)


def predict(
    model: FrictionModel, position: ArrayLike, velocity: ArrayLike, **optional: ArrayLike | None
) -> Floats:
    """Return a model's feedforward torque for a motion. This implements `FrictionModel.predict`.

    `optional` may hold `acceleration`, `model_effort` and `temperature`. InputError is raised if an
    array has the wrong shape, or a value that is not finite.
    """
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
