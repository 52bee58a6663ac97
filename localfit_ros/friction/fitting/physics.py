"""What each joint's effort consists of, and which way gravity points, by least squares."""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from localfit_ros.arrays import (
    Flags,
    Floats,
    least_squares,
    projected_out,
    root_mean_square,
    stride,
)
from localfit_ros.friction.curves import ACCELERATION, POSITION, VELOCITY
from localfit_ros.friction.fitting.samples import TrainingData
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.robot.regressor import MOMENTS

_MOST_ROWS = 1500  # For each joint.
_FRICTION_LEAK = 0.3  # The share of friction that may differ by direction, and pass for weight.
_SURE_BESIDE_SPRING = 0.25  # The largest uncertainty of a gravity factor that can show a spring.
_NEGLIGIBLE = 0.25  # A squared error, in units of each joint's noise and leak of friction.
_AS_GOOD, _FITTED_TILT = 1.1, math.radians(3)  # A round angle's error over the best; or its offset.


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
    tool: Floats | None  # (n, MOMENTS): the same of a tool's weight, if there is a URDF.


class Tilt(NamedTuple):
    """The gravity that explains all joints best."""

    up: Floats  # (3,): in the frame of the URDF's root. Its length is a factor on the masses.
    left: float  # The RMS effort that it leaves.
    left_upright: float  # The same with the URDF's gravity, and one factor on all masses.
    left_by_joint: float  # And with a factor for each joint.
    roll_and_pitch: tuple[float, float]  # The turn that brings `up` upright, in rad.

    @property
    def degrees(self) -> float:
        """The angle from the URDF's own up."""
        return math.degrees(math.atan2(math.hypot(*self.up[:2]), self.up[2]))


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
    leak = _FRICTION_LEAK * abs(signed)
    beside_spring = np.column_stack([others, design[:, -3:]])
    if model.any() and _has_spring(others, beside_spring, effort, basis[:, 2], leak):
        others = beside_spring
    left, basis_left = projected_out(others, effort), projected_out(others, basis)
    gravity, tool = _factor(left, basis_left[:, 2], leak), None
    if body is not None:
        poses = signals[:, POSITION]
        at_rest = body.regressors(poses, 0 * poses, 0 * poses)
        tool = projected_out(others, at_rest[:, joint, body.tip, :MOMENTS])
    plain = np.column_stack([friction, offset])
    return EffortParts(
        friction=signed,
        noise=noise,
        unexplained=_systematic(left - gravity.value * basis_left[:, 2]),
        weight=root_mean_square(basis[:, 2]),
        gravity=gravity,
        model=_factor(projected_out(plain, effort), projected_out(plain, model), leak),
        effort=left,
        basis=basis_left,
        tool=tool,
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


def gain_beside_tool(parts: Sequence[EffortParts]) -> float:
    """The factor on all joints' gravity torque that a missing tool cannot stand in for, or else 1.

    With no URDF a tool's torque is not known, so any factors that differ by joint stand for one.
    """
    scales = [
        1
        / (math.hypot(one.noise, _FRICTION_LEAK * one.friction) or np.inf)
        / len(one.effort) ** 0.5
        for one in parts
    ]
    rows = np.repeat(scales, [len(one.effort) for one in parts])[:, None]
    gravity = rows * np.vstack([one.basis[:, 2:] for one in parts])
    excess = (rows * np.concatenate([one.effort for one in parts])[:, None] - gravity)[:, 0]
    tools = [one.tool for one in parts if one.tool is not None]
    tool = rows * (np.vstack(tools) if tools else block_diag(*(one.basis[:, 2:] for one in parts)))
    both = np.hstack([gravity, tool])
    by_gain, by_tool, by_both = (
        float((projected_out(design, excess) ** 2).sum()) for design in (gravity, tool, both)
    )
    if by_gain - by_both < _NEGLIGIBLE:
        return 1 + float(least_squares(gravity, excess)[0])
    if by_tool - by_both < _NEGLIGIBLE:
        return 1.0
    return 1 + float(least_squares(both, excess)[0])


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
        _roundest_mount(up, effort, basis),
    )


def _roundest_mount(up: Floats, effort: Floats, basis: Floats) -> tuple[float, float]:
    """The roll and pitch that bring `up` upright, in right angles or steps of 15° if those fit."""

    def direction(angles: tuple[float, float]) -> Floats:
        roll, pitch = angles
        return np.array(
            [-np.sin(pitch), np.sin(roll) * np.cos(pitch), np.cos(roll) * np.cos(pitch)]
        )

    def left(angles: tuple[float, float]) -> float:
        return root_mean_square(projected_out(basis @ direction(angles)[:, None], effort))

    x, y, z = up = up / (np.linalg.norm(up) or 1.0)
    best = math.atan2(y, z), math.atan2(-x, math.hypot(y, z))
    for step in 90, 15:
        turns = np.radians(sorted(range(180, -180, -step), key=abs)).tolist()
        offers = product(turns, [pitch for pitch in turns if abs(pitch) <= math.pi / 2])
        # On its side any roll does, and rounding lets the smallest win.
        nearest = max(offers, key=lambda angles: round(float(direction(angles) @ up), 9))
        near = direction(nearest) @ up > math.cos(_FITTED_TILT)
        if near or left(nearest) < _AS_GOOD * left(best):
            return nearest
    return best


def _has_spring(
    others: Floats, beside_spring: Floats, effort: Floats, gravity: Floats, leak: float
) -> bool:
    """Whether a torque of the joint's own position is why its effort does not follow gravity."""
    factors, left = [], []
    for design in others, beside_spring:
        own, weight = projected_out(design, effort), projected_out(design, gravity)
        factors.append(_factor(own, weight, leak))
        left.append(root_mean_square(projected_out(weight[:, None], own)))
    plain, sprung = factors
    consistent = abs(sprung.value - 1) < 2 * sprung.uncertainty
    if plain.uncertainty > _SURE_BESIDE_SPRING and consistent and left[1] < left[0] / 2:
        return True  # The spring outweighs gravity, as a cable on a vertical joint does.
    wrong = abs(plain.value - 1) > 2 * plain.uncertainty
    mended = wrong and (sprung.value - plain.value) / (1 - plain.value) > 0.5
    return mended and sprung.value > 0.5 and sprung.uncertainty < _SURE_BESIDE_SPRING


def _factor(effort: Floats, torque: Floats, leak: float) -> Factor:
    if (size := root_mean_square(torque)) < 1e-6:
        return Factor(1.0, math.inf)
    value = float(effort @ torque / (torque @ torque))
    return Factor(
        value, max(math.hypot(root_mean_square(effort - value * torque), leak) / size / 2, 1e-9)
    )


def _systematic(pairs: Floats) -> float:
    """The RMS of what neighbouring rows share, and a little of the rest for luck."""
    return math.sqrt(
        max(float(np.mean(pairs[::2] * pairs[1::2])), 0.04 * root_mean_square(pairs) ** 2)
    )
