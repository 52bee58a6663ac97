"""The fitted function, packed in arrays: a formula for each joint, plus tables of local fits."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled
from localfit_ros.learn import table

# The rows of a `signals` array, whose columns are joints. NaN marks what is not known.
VELOCITY, ACCELERATION, LOAD, POSITION, TEMPERATURE = range(5)
SIGNALS = ("speed", "acceleration", "load", "position", "temperature")

# The last two take up an error in the mass or balance of the link that the joint carries.
TERMS = ("offset", "Coulomb", "viscous", "load", "Coulomb by load", "inertia", "sine", "cosine")
STAGES = 3  # Speed alone, then speed with one partner input, and then with another.
UNUSED, NO_PARTNER = -2, -1


@dataclass(frozen=True)
class Curves:
    """Residual torque as a function of the signals. The first axis of each array is the joint."""

    formula: Floats  # (J, 8): the coefficient of each of TERMS.
    bounds: Floats  # (J, 4, 2): the range of each signal that the formula is trusted over.
    partners: Floats  # (J, STAGES, 4): the second input's signal, joint, lowest value and span.
    tables: Floats  # (J, STAGES, 2, 2, SIZE, SIZE): backwards or forwards; torque or nearness.

    @classmethod
    def zero(cls, joints: int) -> "Curves":
        """No correction on any joint."""
        return cls(
            formula=np.zeros((joints, len(TERMS))),
            bounds=np.zeros((joints, POSITION + 1, 2)),
            partners=np.full((joints, STAGES, 4), float(UNUSED)),
            tables=np.zeros((joints, STAGES, 2, 2, table.SIZE, table.SIZE)),
        )

    def check(self, joints: int) -> None:
        """Raise ValueError unless compiled code, which checks no index, can read these safely."""
        for name, empty in vars(Curves.zero(joints)).items():
            array = getattr(self, name)
            if (array.shape, array.dtype) != (empty.shape, empty.dtype):
                raise ValueError(f"{name} has the wrong shape or type")
            if not np.isfinite(array).all():
                raise ValueError(f"{name} is not finite")
        used = self.partners[self.partners[..., 0] >= 0]
        if ((used[:, 0] >= len(SIGNALS)) | (used[:, 1] < 0) | (used[:, 1] >= joints)).any():
            raise ValueError("a partner input does not exist")

    def formula_alone(self) -> "Curves":
        """The same without the local part."""
        return replace(self, partners=np.full_like(self.partners, UNUSED))

    def predict(self, signals: Floats) -> tuple[Floats, Floats]:
        """Torque and trust, each (n, J), for signals of shape (n, 5, J)."""
        torque, trust = np.zeros((2, len(signals), len(self.formula)))
        _evaluate_rows(
            self.formula, self.bounds, self.partners, self.tables, signals, torque, trust
        )
        return torque, trust


@compiled
def evaluate(
    formula: Floats,
    bounds: Floats,
    partners: Floats,
    tables: Floats,
    signals: Floats,
    torque: Floats,
    trust: Floats,
) -> None:
    """Fill `torque` and `trust`, each (J,), for one state's (5, J) signals."""
    for joint in range(len(formula)):
        torque[joint] = trust[joint] = 0.0
        velocity = signals[VELOCITY, joint]
        forwards = int(velocity > 0)
        fastest = bounds[joint, VELOCITY, forwards]
        if fastest == 0 or not math.isfinite(velocity):
            continue
        trust[joint] = min(1.0, max(0.0, 3 - 2 * velocity / fastest))
        if velocity == 0:
            continue
        held = min(velocity / fastest, 1.0) * fastest
        acceleration = _within(signals[ACCELERATION, joint], bounds[joint, ACCELERATION])
        load = _within(signals[LOAD, joint], bounds[joint, LOAD])
        angle = _within(signals[POSITION, joint], bounds[joint, POSITION])
        for place, term in enumerate(terms(held, acceleration, load, angle)):
            torque[joint] += formula[joint, place] * term

        speed = math.sqrt(velocity / fastest)  # Friction bends most at low speed.
        for stage in range(STAGES):
            signal, other, lowest, span = partners[joint, stage]
            if signal == UNUSED:
                continue
            second = 0.5
            if signal != NO_PARTNER:
                second = (signals[int(signal), int(other)] - lowest) / span
            torque[joint] += table.read(tables[joint, stage, forwards, 0], speed, second)
            nearness = table.read(tables[joint, stage, forwards, 1], speed, second)
            trust[joint] = min(trust[joint], nearness)


@compiled
def terms(velocity: Any, acceleration: Any, load: Any, position: Any) -> tuple[Any, ...]:
    """The value of each of TERMS, for numbers or for arrays."""
    sign = np.sign(velocity)
    friction = np.abs(sign), sign, velocity, load, np.abs(load) * sign
    return (*friction, acceleration, np.sin(position), np.cos(position))


@compiled
def _within(value: float, bounds: Floats) -> float:
    if math.isnan(value):
        return float(bounds[0] + bounds[1]) / 2
    return float(min(max(value, bounds[0]), bounds[1]))


@compiled
def _evaluate_rows(
    formula: Floats,
    bounds: Floats,
    partners: Floats,
    tables: Floats,
    signals: Floats,
    torque: Floats,
    trust: Floats,
) -> None:
    for row in range(len(signals)):
        evaluate(formula, bounds, partners, tables, signals[row], torque[row], trust[row])
