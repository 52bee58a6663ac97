"""Splits each joint's effort into friction, inertia and gravity, by least squares.

The split shows whether the logged effort contains as much gravity torque as the model predicts. The
checks before a fit and `localfit calibrate` both use it, and there is no other offline measure.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from localfit_ros.arrays import Floats, least_squares, projected_out, root_mean_square, stride
from localfit_ros.friction.curves import ACCELERATION, POSITION, VELOCITY
from localfit_ros.friction.fitting import constants as tuned
from localfit_ros.friction.fitting.samples import Samples
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.robot.regressor import MOMENTS, PARAMETERS


class Factor(NamedTuple):
    """The ratio of the logged effort to a model torque. It is 1 if the two agree."""

    value: float
    uncertainty: float  # One standard deviation. Errors are systematic, so more rows do not help.

    def differs_from(self, expected: float) -> bool:
        """Return whether the ratio is more than two standard deviations from `expected`."""
        return abs(self.value - expected) > 2 * self.uncertainty


class EffortParts(NamedTuple):
    """One joint's logged effort, split by least squares into friction, inertia and gravity.

    The float fields are torques in N m, and the arrays have one row per sample.
    """

    friction: float  # Negative if it helps the motion, and 0 if the joint moved one way only.
    noise: float  # The RMS error that no term explains, leaving out white noise.
    unexplained: float  # The same, after fitting only friction, inertia, gravity and any spring.
    weight: float  # The RMS of the model's gravity torque.
    gravity: Factor  # The ratio of effort to the model's gravity torque.
    model: Factor  # The ratio of effort to the whole model torque, which includes inertia.
    effort: Floats  # (n,): the effort. Friction and inertia are projected out of all three arrays.
    basis: Floats  # (n, 3): the gravity torque, if the base's x, y or z axis pointed up.
    tool: Floats | None  # (n, MOMENTS): gravity torque per unit of a tool's mass and moments.

    def negated(self) -> "EffortParts":
        """Return this split of a joint's effort as it would be with the effort's sign reversed."""
        gravity, model = (Factor(-value, spread) for value, spread in (self.gravity, self.model))
        return self._replace(
            friction=-self.friction, gravity=gravity, model=model, effort=-self.effort
        )


def split_efforts(
    samples: Samples, body: RigidBody | None, joints: Sequence[str]
) -> dict[str, EffortParts]:
    """Split each joint's effort into friction, inertia and gravity, if the joint moves enough.

    Args:
        samples: The rows to use.
        body: The URDF's dynamics. Without it, the rigid-body torque that the arm's controller
            logged stands in for gravity.
        joints: The names of the samples' joints, which become the keys of the result.
    """
    counts = samples.moving_rows()
    return {
        name: _split(samples, body, joint, counts[:, joint].min() >= tuned.MIN_ROWS)
        for joint, name in enumerate(joints)
        if counts[:, joint].max() >= tuned.MIN_ROWS
    }


def common_factor(factors: Sequence[Factor]) -> Factor:
    """Average several joints' ratios of effort to model torque, weighting by inverse variance.

    If no ratio is known, the result is 1 with an infinite uncertainty.
    """
    values = np.array([one.value for one in factors])
    weights = np.array([one.uncertainty**-2 for one in factors])
    if not weights.any():
        return Factor(1.0, math.inf)
    return Factor(float(values @ weights / weights.sum()), float(weights.sum() ** -0.5))


def gain_beside_tool(parts: Sequence[EffortParts]) -> float:
    """Estimate the scale error that all joints' efforts share, allowing for an unmodelled tool.

    The result is the ratio of logged effort to modelled gravity torque. It is 1 if a tool's weight
    alone explains the difference. Without a URDF a tool's torque cannot be computed, so it is
    approximated by letting each joint's gravity torque have a scale factor of its own.
    """
    sizes = np.array([len(one.effort) for one in parts])
    noises = [math.hypot(one.noise, tuned.FRICTION_LEAK * one.friction) or np.inf for one in parts]
    weights = np.repeat(1 / np.sqrt(sizes) / noises, sizes)[:, None]
    gravities = [one.basis[:, 2:] for one in parts]
    tools = [one.tool for one in parts if one.tool is not None]
    gravity = weights * np.vstack(gravities)
    tool = weights * (np.vstack(tools) if tools else block_diag(*gravities))
    excess = weights[:, 0] * np.concatenate([one.effort for one in parts]) - gravity[:, 0]
    both = np.hstack([gravity, tool])
    by_gain, by_tool, by_both = (
        (projected_out(design, excess) ** 2).sum() for design in (gravity, tool, both)
    )
    if by_gain - by_both < tuned.NEGLIGIBLE_ERROR:
        return 1 + float(least_squares(gravity, excess)[0])
    if by_tool - by_both < tuned.NEGLIGIBLE_ERROR:
        return 1.0
    return 1 + float(least_squares(both, excess)[0])


def _split(samples: Samples, body: RigidBody | None, joint: int, both_ways: bool) -> EffortParts:
    """Split one joint's logged effort into friction, inertia and gravity, by least squares.

    `both_ways` says whether the joint moved in both directions. If it did not, friction cannot be
    told from a constant torque, and is reported as 0.
    """
    rows = np.flatnonzero(np.isfinite(samples.residual[:, joint]))
    pairs = rows[: len(rows) // 2 * 2].reshape(-1, 2)  # Pairs of neighbours reveal white noise.
    own = samples.rows(pairs[stride(len(rows), tuned.MAX_CHECK_ROWS)].ravel())
    velocity, angle = own.signals[:, VELOCITY, joint], own.signals[:, POSITION, joint]
    effort, model = own.effort[:, joint], (own.effort - own.residual)[:, joint]
    basis, inertia, tool = np.outer(model, (0, 0, 1)), own.signals[:, ACCELERATION, joint], None
    if body is not None:
        basis = body.gravity_basis(own.signals[:, POSITION])[:, joint]
        inertia = model - basis[:, 2]
        tool = own.regressors(body, at_rest=True)[:, joint, body.tip * PARAMETERS :][:, :MOMENTS]

    # Friction is fitted beside all that could be mistaken for it: any gravity, and a spring.
    motion = np.column_stack([np.sign(velocity), velocity, inertia])
    spring = np.column_stack([np.ones_like(angle), np.sin(angle), np.cos(angle)])
    design = np.hstack([motion, basis, spring])
    coefficients = least_squares(design, effort)
    friction = float(coefficients[0] + coefficients[1] * abs(velocity).mean()) * both_ways

    # Gravity is fitted with no offset, because its mean is as informative as its variation.
    leak, with_spring = tuned.FRICTION_LEAK * abs(friction), np.hstack([motion, spring])
    plain, sprung = (_factor(effort, basis[:, 2], one, leak) for one in (motion, with_spring))
    has_spring = _is_sprung(plain, sprung)
    others, (gravity, error) = (with_spring, sprung) if has_spring else (motion, plain)
    return EffortParts(
        friction=friction,
        noise=_systematic(effort - design @ coefficients),
        unexplained=_systematic(error),
        weight=root_mean_square(basis[:, 2]),
        gravity=gravity,
        model=_factor(effort, model, np.hstack([motion[:, :2], spring[:, :1]]), leak)[0],
        effort=projected_out(others, effort),
        basis=projected_out(others, basis),
        tool=None if tool is None else projected_out(others, tool),
    )


def _factor(effort: Floats, torque: Floats, others: Floats, leak: float) -> tuple[Factor, Floats]:
    """Fit a joint's effort as a multiple of a model torque, alongside other explanatory terms.

    Args:
        effort: The logged effort in each of n samples, in N m.
        torque: The model torque in each sample, in N m.
        others: Further terms, such as friction, whose coefficients are not needed. The shape is
            (n, terms).
        leak: Friction in N m that could be mistaken for `torque`. It adds to the uncertainty.

    Returns:
        The multiple with its uncertainty, and the error that remains in each sample.
    """
    effort, torque = projected_out(others, effort), projected_out(others, torque)
    if (size := root_mean_square(torque)) < 1e-6:
        return Factor(1.0, math.inf), effort
    value = float(effort @ torque / (torque @ torque))
    error = effort - value * torque
    return Factor(value, max(math.hypot(root_mean_square(error), leak) / size / 2, 1e-9)), error


def _is_sprung(without: tuple[Factor, Floats], beside: tuple[Factor, Floats]) -> bool:
    """Return whether a spring explains why a joint's effort does not match modelled gravity.

    Each argument is a fitted ratio of effort to gravity torque, paired with that fit's error in
    each sample. `without` was fitted with no spring terms, and `beside` with them.
    """
    (plain, plain_error), (sprung, sprung_error) = without, beside
    halved = root_mean_square(sprung_error) < root_mean_square(plain_error) / 2
    if plain.uncertainty > tuned.GAIN_TOLERANCE and halved and not sprung.differs_from(1):
        return True  # The spring outweighs gravity, as a cable on a vertical joint does.
    mended = plain.differs_from(1) and (sprung.value - plain.value) / (1 - plain.value) > 0.5
    return mended and sprung.value > 0.5 and sprung.uncertainty < tuned.GAIN_TOLERANCE


def _systematic(pairs: Floats) -> float:
    """Return the RMS of the systematic part of an error signal, leaving out white noise.

    `pairs` holds errors from pairs of neighbouring rows, one pair after another. Neighbours share
    systematic error but not noise. A minimum share of the variance always counts as systematic.
    """
    shared = np.mean(pairs[::2] * pairs[1::2])
    return math.sqrt(max(shared, tuned.MIN_SYSTEMATIC_SHARE * np.mean(pairs**2)))
