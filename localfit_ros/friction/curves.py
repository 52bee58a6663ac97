"""Each joint's fitted friction: a parametric formula, plus local regressions on what it misses.

Each local regression, or "local fit", is precomputed as a lookup table.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled, compiled_in_place
from localfit_ros.learn import table
from localfit_ros.robot.joints import SENSORS

# The rows of a `signals` array, whose columns are joints. NaN marks a value that is not known.
VELOCITY, ACCELERATION, LOAD, POSITION, FIRST_SENSOR = range(5)
SIGNALS = ("speed", "acceleration", "load", "position", *SENSORS)

# The sine and cosine terms absorb an error in the mass or balance of the joint's own link.
TERMS = ("offset", "Coulomb", "viscous", "load", "Coulomb by load", "inertia", "sine", "cosine")
OFFSET, COULOMB, VISCOUS, _, COULOMB_BY_LOAD, INERTIA, SINE, _ = range(len(TERMS))
# The formula is extrapolated beyond the load, position and acceleration in the training data by
# this share of their range, and is held constant from there.
REACH = 0.5
STAGES = 3  # Local fits: on speed alone, then on speed and a second input, and then another.
UNUSED, SPEED_ONLY = -2, -1
BACKWARDS, FORWARDS = range(2)  # The two directions of a table, and the two ends of a speed bound.
REFERENCE_DEAD_BAND = 0.002  # rad/s. A reference has no noise, but it does have rounding.
TORQUE = 0  # The index of the torque table. Table 1 holds closeness to the training data.


def stack_signals(position: Floats, velocity: Floats, **others: Floats) -> Floats:
    """Stack the inputs of a friction model into one array, with shape (n, SIGNALS, J).

    Args:
        position: The positions of J joints at n times, with shape (n, J), in rad or m.
        velocity: The velocities, with the same shape, in rad/s or m/s.
        **others: More inputs by their names in SIGNALS, such as `acceleration` or `load`, each with
            shape (n, J) or (J,). An input that is left out is filled with NaN.
    """
    signals = np.full((len(position), len(SIGNALS), position.shape[1]), np.nan)
    for name, values in {"position": position, "speed": velocity, **others}.items():
        signals[:, SIGNALS.index(name)] = values
    return signals


class SecondInput(NamedTuple):
    """The signal that a friction lookup table uses as its second axis, and that axis's range.

    The table's first axis is always the speed of the joint whose friction it gives.
    """

    signal: int  # A row of `signals`; or UNUSED, for no fit; or SPEED_ONLY, for speed alone.
    joint: int
    lowest: float  # The signal's value at the start of the axis.
    span: float  # The length of the axis, in the signal's unit.


class Curves(NamedTuple):
    """Every joint's fitted friction function: formula coefficients plus lookup tables.

    The function's inputs, or "signals", are speed, acceleration, load, position and temperature.
    Each array's first axis is the joint.
    """

    formula: Floats  # (J, terms): the coefficient of each of TERMS.
    bounds: Floats  # (J, 4, 2): the range of each signal that the formula is trusted over.
    second_inputs: Floats  # (J, STAGES, 4): the fields of each local fit's SecondInput.
    tables: Floats  # (J, STAGES, 2, 2, SIZE, SIZE): backwards or forwards; torque or nearness.

    @classmethod
    def zero(cls, joints: int) -> "Curves":
        """Return friction curves that give zero torque, for an arm with this number of joints."""
        return cls(
            formula=np.zeros((joints, len(TERMS))),
            bounds=np.zeros((joints, POSITION + 1, 2)),
            second_inputs=np.full((joints, STAGES, 4), float(UNUSED)),
            tables=np.zeros((joints, STAGES, 2, 2, table.SIZE, table.SIZE)),
        )

    def check(self, joints: int) -> None:
        """Raise ValueError if an array is malformed, because compiled code checks no indices."""
        for name, empty in Curves.zero(joints)._asdict().items():
            array = getattr(self, name)
            if (array.shape, array.dtype) != (empty.shape, empty.dtype):
                raise ValueError(f"{name} has the wrong shape or type")
            if not np.isfinite(array).all():
                raise ValueError(f"{name} is not finite")
        signal, other, _, _ = self.second_inputs.T
        if ((signal >= len(SIGNALS)) | (signal >= 0) & ((other < 0) | (other >= joints))).any():
            raise ValueError("a second input does not exist")

    def formula_alone(self) -> "Curves":
        """Return a copy that uses only the parametric friction formula, and no lookup tables."""
        return self._replace(second_inputs=np.full_like(self.second_inputs, UNUSED))

    def predict(self, signals: Floats) -> tuple[Floats, Floats]:
        """Return the friction torque, before any limit, and its trust for n states of the arm.

        Args:
            signals: The model's inputs from `stack_signals`, with shape (n, SIGNALS, J).

        Returns:
            The torque in N m, and the trust, which is 1 near the training data and 0 far from it.
            Both have shape (n, J).
        """
        torque, trust = np.zeros((2, len(signals), len(self.formula)))
        _evaluate_rows(self, signals, torque, trust)
        return torque, trust


@compiled_in_place
def evaluate_curves(curves: Curves, signals: Floats, joint: int) -> tuple[float, float]:
    """Return one joint's friction torque in N m, and the trust in that torque.

    Trust is 1 near the training data, and falls to 0 far from it. `signals` holds every joint's
    speed, acceleration, load and other inputs at one instant, with shape (SIGNALS, J).
    """
    formula, bounds = curves.formula[joint], curves.bounds[joint]
    velocity = signals[VELOCITY, joint]
    forwards = int(velocity > 0)
    fastest = bounds[VELOCITY, forwards]
    if fastest == 0 or not math.isfinite(velocity):
        return 0.0, 0.0
    position = _nearest_turn(signals[POSITION, joint], bounds[POSITION])
    torque, trust = 0.0, speed_trust(velocity, fastest)
    if formula[SINE] != 0:
        trust = min(trust, _range_trust(position, bounds[POSITION]))
    if velocity == 0:
        return torque, trust
    held = min(velocity / fastest, 1.0) * fastest
    acceleration = clip_to(signals[ACCELERATION, joint], bounds[ACCELERATION])
    load = clip_to(signals[LOAD, joint], bounds[LOAD])
    angle = clip_to(position, bounds[POSITION])
    for place, term in enumerate(terms(held, acceleration, load, angle)):
        torque += formula[place] * term

    speed = math.sqrt(velocity / fastest)  # Friction changes fastest at low speed.
    for stage in range(STAGES):
        if second_input_of(curves, joint, stage).signal != UNUSED:
            local, nearness = curves.tables[joint, stage, forwards]
            second = second_input(curves, signals, joint, stage)
            torque += table.read(local, speed, second)
            trust = min(trust, table.read(nearness, speed, second))
    return torque, trust


@compiled_in_place
def second_input_of(curves: Curves, joint: int, stage: int) -> SecondInput:
    """Return which signal is the second axis of a joint's friction lookup table number `stage`.

    The first axis is always the joint's own speed.
    """
    signal, other, lowest, span = curves.second_inputs[joint, stage]
    return SecondInput(int(signal), int(other), lowest, span)


@compiled_in_place
def second_input(curves: Curves, signals: Floats, joint: int, stage: int) -> float:
    """Return the coordinate at which to read the second axis of a friction lookup table.

    The table is number `stage` of this joint. The coordinate is the current value, from `signals`,
    of the signal on that axis, scaled so that the table spans 0 to 1.
    """
    signal, other, lowest, span = second_input_of(curves, joint, stage)
    if signal == SPEED_ONLY:
        return 0.5
    value = signals[signal, other]
    if signal == POSITION:
        value = _nearest_turn(value, curves.bounds[joint, POSITION])
    return float((value - lowest) / span)


@compiled_in_place
def speed_trust(velocity: float, fastest: float) -> float:
    """Return a weight from 0 to 1 for how reliable the friction model is at this velocity.

    `fastest` is the fastest velocity in the training data in the same direction. The result is 1 up
    to that velocity, and falls to 0 at one and a half times that velocity.
    """
    return min(1.0, max(0.0, 3 - 2 * velocity / fastest))


@compiled_in_place
def motion_share(speed: float, dead_band: float) -> float:
    """Return the share of friction torque to apply at this speed, from 0 to 1.

    The share is 0 within `dead_band` of zero speed, so that noise causes no torque. It rises
    linearly to 1 at twice `dead_band`.
    """
    if abs(speed) <= dead_band:
        return 0.0
    return min(abs(speed) / dead_band - 1, 1.0)


@compiled
def terms(velocity: Any, acceleration: Any, load: Any, position: Any) -> tuple[Any, ...]:
    """Return the basis functions of the friction formula, in the order of TERMS.

    The friction torque is the sum of each basis function times its fitted coefficient. `load` is
    the joint's rigid-body torque. The arguments may be numbers or arrays.
    """
    sign = np.sign(velocity)
    friction = np.abs(sign), sign, velocity, load, np.abs(load) * sign
    return (*friction, acceleration, np.sin(position), np.cos(position))


@compiled_in_place
def clip_to(value: float, bounds: Floats) -> float:
    """Clip a value to `bounds`, which is (low, high). NaN becomes the middle of that range."""
    low, high = bounds
    return float((low + high) / 2 if math.isnan(value) else min(max(value, low), high))


@compiled_in_place
def seen_range(bounds: Floats) -> tuple[float, float]:
    """Return the lowest and highest value that a model input had in the training data.

    `bounds` is the (low, high) range that the model stores, which was widened on each side by the
    share REACH to allow extrapolation. The widening is undone here.
    """
    low, high = bounds
    reach = (high - low) * REACH / (1 + 2 * REACH)
    return low + reach, high - reach


@compiled_in_place
def _nearest_turn(angle: float, bounds: Floats) -> float:
    """Add a multiple of 2π to an angle, to bring it nearest to the positions in the training data.

    `bounds` is the joint's (low, high) position range, as the friction model stores it.
    """
    lowest, highest = seen_range(bounds)
    if lowest <= angle <= highest:
        return angle
    return float(angle - math.tau * np.rint((angle - (lowest + highest) / 2) / math.tau))


@compiled_in_place
def _range_trust(value: float, bounds: Floats) -> float:
    """Return a weight from 0 to 1 for how reliable the friction formula is at an input value.

    The result is 1 within the range of the training data. It falls to 0 at `bounds`, the wider
    (low, high) range over which the formula is extrapolated.
    """
    (low, high), (lowest_seen, _) = bounds, seen_range(bounds)
    inside, reach = min(value - low, high - value), lowest_seen - low
    return float(min(inside / reach, 1.0)) if inside > 0 else 0.0


@compiled
def _evaluate_rows(curves: Curves, signals: Floats, torque: Floats, trust: Floats) -> None:
    for row, joint in np.ndindex(torque.shape):
        torque[row, joint], trust[row, joint] = evaluate_curves(curves, signals[row], joint)


@compiled_in_place
def has_load(signals: Floats) -> bool:
    """Return whether the load (rigid-body torque) of at least one joint is known, and not NaN.

    `signals` holds the model's inputs at one instant, with shape (SIGNALS, J).
    """
    found = False
    for load in signals[LOAD]:
        found |= not math.isnan(load)
    return found
