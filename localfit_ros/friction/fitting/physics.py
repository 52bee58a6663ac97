"""Splits each joint's effort into friction, inertia and gravity, by least squares.

This is the one offline measure of how much of the model's gravity torque the effort holds. The
checks before a fit use it, and so does `localfit calibrate`.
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
    """One joint's effort, split into its causes. Sizes are RMS torques in N m."""

    friction: float  # Negative if it helps the motion, and 0 if the joint moved one way only.
    noise: float  # What no term explains, without white noise.
    unexplained: float  # What friction, inertia and the model's gravity leave, likewise.
    weight: float  # The size of the model's gravity torque.
    gravity: Factor  # The effort over the model's gravity torque.
    model: Factor  # The effort over the whole model torque, which includes inertia.
    effort: Floats  # (n,): the effort, with all that friction and inertia explain taken out.
    basis: Floats  # (n, 3): likewise the gravity torque, if the base's x, y or z axis pointed up.
    tool: Floats | None  # (n, MOMENTS): likewise a tool's gravity torque, if there is a URDF.

    def negated(self) -> "EffortParts":
        """Return the parts that the same joint would have if its effort had the opposite sign."""
        gravity, model = (Factor(-value, spread) for value, spread in (self.gravity, self.model))
        return self._replace(
            friction=-self.friction, gravity=gravity, model=model, effort=-self.effort
        )


def split_efforts(
    samples: Samples, body: RigidBody | None, joints: Sequence[str]
) -> dict[str, EffortParts]:
    """Split the effort of each joint that moves enough into friction, inertia and gravity.

    Args:
        samples: The rows to use.
        body: The URDF's dynamics. Without it, the logged model torque stands in for gravity.
        joints: The names of the samples' joints, which become the keys of the result.
    """
    counts = samples.moving_rows()
    return {
        name: _split(samples, body, joint, counts[:, joint].min() >= tuned.MIN_ROWS)
        for joint, name in enumerate(joints)
        if counts[:, joint].max() >= tuned.MIN_ROWS
    }


def common_factor(factors: Sequence[Factor]) -> Factor:
    """Return the mean of several joints' factors, each weighted by its inverse variance."""
    values = np.array([one.value for one in factors])
    weights = np.array([one.uncertainty**-2 for one in factors])
    if not weights.any():
        return Factor(1.0, math.inf)
    return Factor(float(values @ weights / weights.sum()), float(weights.sum() ** -0.5))


def gain_beside_tool(parts: Sequence[EffortParts]) -> float:
    """Return the factor on all joints' gravity torque, after allowing for a missing tool.

    It is 1 if a tool alone explains the effort. With no URDF a tool's torque is not known, so
    any factors that differ from joint to joint stand in for one.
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
    """Split one joint's effort. Its friction is reported only if it moved `both_ways`."""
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

    # Gravity is fitted with no offset, because its level says as much as its changes do.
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
    """Fit (n,) effort as a multiple of a torque plus the columns of `others`.

    Returns:
        The multiple, and the (n,) error that is left. `leak` is a further error, in N m, that
        counts towards the multiple's uncertainty.
    """
    effort, torque = projected_out(others, effort), projected_out(others, torque)
    if (size := root_mean_square(torque)) < 1e-6:
        return Factor(1.0, math.inf), effort
    value = float(effort @ torque / (torque @ torque))
    error = effort - value * torque
    return Factor(value, max(math.hypot(root_mean_square(error), leak) / size / 2, 1e-9)), error


def _is_sprung(without: tuple[Factor, Floats], beside: tuple[Factor, Floats]) -> bool:
    """Return whether a spring explains why a joint's effort does not follow gravity.

    The arguments are the gravity factor and its error, fitted `without` a spring and `beside` one.
    """
    (plain, plain_error), (sprung, sprung_error) = without, beside
    halved = root_mean_square(sprung_error) < root_mean_square(plain_error) / 2
    if plain.uncertainty > tuned.GAIN_TOLERANCE and halved and not sprung.differs_from(1):
        return True  # The spring outweighs gravity, as a cable on a vertical joint does.
    mended = plain.differs_from(1) and (sprung.value - plain.value) / (1 - plain.value) > 0.5
    return mended and sprung.value > 0.5 and sprung.uncertainty < tuned.GAIN_TOLERANCE


def _systematic(pairs: Floats) -> float:
    """Return the RMS of the error that pairs of neighbouring rows share, which is not noise."""
    shared = np.mean(pairs[::2] * pairs[1::2])
    return math.sqrt(max(shared, tuned.MIN_SYSTEMATIC_SHARE * np.mean(pairs**2)))
