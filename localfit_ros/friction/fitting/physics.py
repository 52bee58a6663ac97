"""What each joint's effort consists of, and which way gravity points, by least squares."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats, least_squares, root_mean_square, stride
from localfit_ros.friction.curves import ACCELERATION, POSITION, VELOCITY
from localfit_ros.friction.fitting.samples import TrainingData
from localfit_ros.friction.rigid_body import RigidBody

_MOST_ROWS = 1500  # For each joint.
_FRICTION_LEAK = 0.3  # The share of friction that may differ by direction, and pass for weight.


class Factor(NamedTuple):
    """Effort over a torque that it should follow."""

    value: float
    uncertainty: float  # Errors are systematic, so more rows do not shrink it.


class EffortParts(NamedTuple):
    """One joint's effort, taken apart. Sizes are RMS torques, without white noise."""

    friction: float  # Negative if it helps the motion, and 0 if the joint moved one way only.
    noise: float  # What nothing explains.
    unexplained: float  # What friction, inertia and the model's gravity leave.
    weight: float  # The size of the model's gravity torque.
    gravity: Factor
    model: Factor  # Against the whole model torque, in which inertia counts too.
    effort: Floats  # (n,): what friction and inertia leave.
    basis: Floats  # (n, 3): the same of the gravity torque, with each of the base's axes up.


class Tilt(NamedTuple):
    """The gravity that explains all joints best."""

    up: Floats  # (3,): in the frame of the URDF's root. Its length is a factor on the masses.
    left: float  # The RMS effort that it leaves.
    left_upright: float  # The same with the URDF's gravity, and one factor on all masses.
    left_by_joint: float  # And with a factor for each joint.

    @property
    def degrees(self) -> float:
        """From the URDF's own up."""
        return math.degrees(math.atan2(math.hypot(*self.up[:2]), self.up[2]))

    @property
    def roll_and_pitch(self) -> tuple[float, float]:
        """The turn that brings `up` upright."""
        x, y, z = self.up
        on_its_side = math.hypot(y, z) < 0.02 * abs(x)  # Then any roll would do.
        return 0.0 if on_its_side else math.atan2(y, z), math.atan2(-x, math.hypot(y, z))


def split_effort(
    training_data: TrainingData, usable: Flags, body: RigidBody | None, joint: int, both_ways: bool
) -> EffortParts:
    """From the `usable` rows. With no `body`, the model torque less inertia stands for gravity."""
    rows = np.flatnonzero(usable)
    pairs = rows[: len(rows) // 2 * 2].reshape(-1, 2)  # Neighbours, to tell white noise by.
    rows = pairs[stride(len(rows), _MOST_ROWS)].ravel()
    signals, effort = training_data.samples.signals[rows], training_data.effort[rows, joint]
    velocity, angle = signals[:, VELOCITY, joint], signals[:, POSITION, joint]
    model = effort - training_data.samples.residual[rows, joint]
    if body is None:
        basis, inertia = np.outer(model, (0, 0, 1)), signals[:, ACCELERATION, joint]
    else:
        basis = body.gravity_basis(signals[:, POSITION])[:, joint]
        inertia = model - basis[:, 2]

    # Friction is judged beside all that could pass for it: any gravity, and an offset.
    friction = np.column_stack([np.sign(velocity), velocity])
    offset = np.ones_like(effort)
    design = np.column_stack([friction, inertia, basis, offset, np.sin(angle), np.cos(angle)])
    coefficients = least_squares(design, effort)
    signed = float(np.mean(friction @ coefficients[:2] * np.sign(velocity))) * both_ways
    noise = _systematic(effort - design @ coefficients)

    # Gravity is judged with no offset, as its level says as much as its changes.
    others = np.column_stack([friction, inertia])
    left, basis_left = _residual(others, effort), _residual(others, basis)
    leak = _FRICTION_LEAK * abs(signed)
    gravity = _factor(left, basis_left[:, 2], leak)
    plain = np.column_stack([friction, offset])
    return EffortParts(
        friction=signed,
        noise=noise,
        unexplained=_systematic(left - gravity.value * basis_left[:, 2]),
        weight=root_mean_square(basis[:, 2]),
        gravity=gravity,
        model=_factor(_residual(plain, effort), _residual(plain, model), leak),
        effort=left,
        basis=basis_left,
    )


def negated(one: EffortParts) -> EffortParts:
    """The same joint with its effort negated."""
    return one._replace(
        friction=-one.friction,
        gravity=one.gravity._replace(value=-one.gravity.value),
        model=one.model._replace(value=-one.model.value),
        effort=-one.effort,
    )


def common_factor(factors: Sequence[Factor]) -> Factor:
    """The mean of several joints' factors, each by how sure it is."""
    values = np.array([one.value for one in factors])
    weights = np.array([one.uncertainty**-2 for one in factors])
    if not weights.any():
        return Factor(1.0, math.inf)
    return Factor(float(values @ weights / weights.sum()), float(weights.sum() ** -0.5))


def find_tilt(parts: Sequence[EffortParts]) -> Tilt:
    """Gravity torque is linear in the direction of gravity, so one fit finds it."""
    effort = np.concatenate([one.effort for one in parts])
    basis = np.vstack([one.basis for one in parts])
    up = np.linalg.lstsq(basis, effort, rcond=0.05)[0]
    by_joint = [one.effort - one.gravity.value * one.basis[:, 2] for one in parts]
    upright = effort - max(_factor(effort, basis[:, 2], 0.0).value, 0.0) * basis[:, 2]
    return Tilt(
        up,
        root_mean_square(effort - basis @ up),
        root_mean_square(upright),
        root_mean_square(np.concatenate(by_joint)),
    )


def _factor(effort: Floats, torque: Floats, leak: float) -> Factor:
    if (size := root_mean_square(torque)) < 1e-6:
        return Factor(1.0, math.inf)
    value = float(effort @ torque / (torque @ torque))
    return Factor(
        value, max(math.hypot(root_mean_square(effort - value * torque), leak) / size / 2, 1e-9)
    )


def _residual(design: Floats, values: Floats) -> Floats:
    """What the columns of `design` cannot explain."""
    return values - design @ least_squares(design, values)


def _systematic(pairs: Floats) -> float:
    """The RMS of what neighbouring rows share, and a little of the rest for luck."""
    return math.sqrt(
        max(float(np.mean(pairs[::2] * pairs[1::2])), 0.04 * root_mean_square(pairs) ** 2)
    )
