"""The least-squares mathematics of payload estimation.

A payload is four numbers: its mass in kg and its three first moments in kg m.

Measured effort is averaged over short intervals, called blocks. A block holds one observation for
each joint, divided by that joint's noise level, and has shape (J, COLUMNS).

A window is a series of consecutive blocks that ends at the newest one. The payload is estimated for
windows of every length at once.
"""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats, Structs
from localfit_ros.compiled import compiled, compiled_in_place
from localfit_ros.friction.control import constants
from localfit_ros.friction.control.constants import FRICTION_CHANGE, LEFT_BY_GAIN, PREFERRED, WEAR
from localfit_ros.friction.control.dynamics import Dynamics, evaluate_model
from localfit_ros.friction.control.online.comparison import COMPARISON, joint_facts
from localfit_ros.friction.curves import VELOCITY
from localfit_ros.friction.model import FrictionModel
from localfit_ros.robot.regressor import MOMENTS

# The first columns are the torque of a unit of mass and of each moment. Then come the residual
# torque, the expected effort, and two errors that could be mistaken for weight.
RESIDUAL, EXPECTED, FRICTION, BIAS = range(MOMENTS, MOMENTS + 4)
COLUMNS = BIAS + 1


class Evidence(NamedTuple):
    """The least-squares sums from which a payload is estimated, for n time windows at once.

    Effort is averaged over short intervals, called blocks. The first window covers the newest
    block, the second covers the newest two, and so on.
    """

    squares: Floats  # (n, J, 6, 6): the sums of products of the columns, up to EXPECTED.
    observations: Floats  # (n, J)

    @classmethod
    def of(cls, blocks: Floats, friction_change: float = FRICTION_CHANGE) -> "Evidence":
        """Build the least-squares sums for payload estimation from n intervals of averaged effort.

        Each joint's unknown torque bias and change in friction are marginalised out.

        Args:
            blocks: The averaged observations, newest first, with shape (n, J, COLUMNS).
            friction_change: The prior standard deviation of a change in friction, as a share of the
                fitted friction.
        """
        return cls(*_accumulate(blocks, friction_change))

    def longest(self) -> "Evidence":
        """Return the least-squares sums of only the longest time window, covering all the data."""
        return Evidence._make(part[-1:] for part in self)

    def errors(self, payload: Floats) -> Floats:
        """Return the squared torque error that remains if the arm is assumed to carry `payload`.

        The error is summed over each of n time windows, which reach back from the present by
        increasing amounts. `payload` is a mass and three first moments. It may be one payload for
        all windows, or one for each. The result has shape (n, J), and is divided by the noise
        variance.
        """
        return _quadratic(self.squares, np.atleast_2d(payload), -1.0)

    def sizes(self, payload: Floats) -> Floats:
        """Return the summed squared torque that `payload` causes, per time window and joint.

        The n windows reach back from the present by increasing amounts. `payload` is a mass and
        three first moments. It may be one payload for all windows, or one for each. The result has
        shape (n, J), and is divided by the noise variance.
        """
        return _quadratic(self.squares, np.atleast_2d(payload), 0.0)

    def left_by_gains(self, *, shared: bool = False) -> Floats:
        """Return the squared torque error that remains if a wrong effort scale is assumed.

        Measured effort is fitted as a multiple of the predicted effort, with no payload. Each joint
        has its own factor, unless `shared` is true. The result has one value for each time window.
        A small value suggests that wrong torque constants caused the error, and that a payload did
        not.
        """
        squares = self.squares.sum(axis=1, keepdims=True) if shared else self.squares
        (own, product), (_, expected) = squares[..., RESIDUAL:, RESIDUAL:].T
        return np.asarray((own - product**2 / (expected + 1e-9)).sum(axis=0))

    def best(self, heaviest: float, moment: float | Floats) -> tuple[Floats, Floats]:
        """Return the most probable payload for each of n time windows of recent effort.

        Args:
            heaviest: The prior standard deviation of the mass, in kg.
            moment: The prior standard deviation of each first moment in kg m, as one number or one
                for each window.

        Returns:
            Each window's mass and three first moments, with shape (n, 4), and the standard
            deviation of each window's mass.
        """
        sums, prior = self.squares.sum(axis=1), np.empty((len(self.squares), MOMENTS, 1))
        prior[:, 0], prior[:, 1:] = heaviest, np.reshape(moment, (-1, 1, 1))
        # The slightly larger diagonal keeps this invertible even if a glitch swamps the sums.
        normal = sums[:, :MOMENTS, :MOMENTS] * (1 + 1e-9 * np.eye(MOMENTS))
        covariance = np.linalg.inv(normal + np.eye(MOMENTS) / prior**2)
        payloads = covariance @ sums[:, :MOMENTS, RESIDUAL, None]
        return payloads[..., 0], np.sqrt(abs(covariance[:, 0, 0]))


def friction_shares(blocks: Floats, payload: Floats) -> Floats:
    """Estimate by what fraction each joint's friction differs from the fitted friction.

    The estimate uses the torque error in `blocks`, the recent intervals of averaged effort, after
    subtracting the torque of `payload`. It is NaN for a joint that did not move in both directions.
    """
    friction, left = blocks[..., FRICTION], blocks[..., RESIDUAL] - blocks[..., :MOMENTS] @ payload
    both_ways = abs(friction.sum(axis=0)) < 0.7 * abs(friction).sum(axis=0)
    shares = (friction * left).sum(axis=0) / ((friction**2).sum(axis=0) + 1)
    return np.where(both_ways, shares, np.nan)


def without_wear(blocks: Floats, shares: Floats) -> Floats:
    """Return a copy of the averaged effort in `blocks`, with a known change in friction subtracted.

    `shares` is each joint's change in friction, as a fraction of its fitted friction.
    """
    blocks = blocks.copy()
    blocks[..., RESIDUAL] -= shares * blocks[..., FRICTION]
    return blocks


def looks_scaled(blocks: Floats, payload: Floats) -> bool:
    """Return whether the measured effort seems to be scaled by wrong torque constants.

    That is so if there is a clear torque error, and multiplying each joint's predicted effort by a
    factor explains that error better than a change in friction does. The test uses the span of
    recent effort in which such factors explain the most error.

    Args:
        blocks: Effort averaged over n short intervals, newest first, with shape (n, J, COLUMNS).
        payload: The mass and three first moments of the payload that is known to be carried.
    """
    blocks, carried, nothing = blocks.copy(), blocks[..., :MOMENTS] @ payload, np.zeros(MOMENTS)
    blocks[..., RESIDUAL] -= carried
    blocks[..., EXPECTED] += carried
    evidence = Evidence.of(blocks)
    errors, left = evidence.errors(nothing).sum(axis=1), evidence.left_by_gains()
    window = int((errors - left).argmax())
    if left[window] > min(LEFT_BY_GAIN * errors[window], errors[window] - PREFERRED):
        return False
    worn = Evidence.of(blocks, WEAR).errors(nothing)[window].sum()
    return bool(left[window] + PREFERRED < worn)


# The next two functions run only a few times a second, but are compiled because they delay a
# correction when they do.


@compiled
def _accumulate(blocks: Floats, friction_change: float) -> tuple[Floats, Floats]:
    """Compute the least-squares sums for payload estimation, for time windows of every length.

    Window i covers the newest i + 1 intervals of averaged effort. Each joint's unknown torque bias
    and change in friction are marginalised out, so that neither is mistaken for a payload.

    Args:
        blocks: Effort averaged over n short intervals, newest first, with shape (n, J, COLUMNS).
        friction_change: The prior standard deviation of a change in friction, as a share of the
            fitted friction.

    Returns:
        For each window and joint, the summed products of each pair of the first six columns, with
        shape (n, J, 6, 6). Then the number of intervals in which the joint had usable effort, with
        shape (n, J).
    """
    count, joints, _ = blocks.shape
    squares, observations = np.empty((count, joints, FRICTION, FRICTION)), np.empty((count, joints))
    sums, left, scale = np.empty((COLUMNS, COLUMNS)), np.empty((COLUMNS, COLUMNS)), np.ones(COLUMNS)
    scale[FRICTION] = friction_change
    for joint in range(joints):
        sums[:], seen = 0.0, 0
        for window in range(count):
            row = blocks[window, joint]
            seen += row[BIAS] != 0
            for i, k in np.ndindex(COLUMNS, COLUMNS):
                sums[i, k] += row[i] * scale[i] * row[k] * scale[k]
                left[i, k] = sums[i, k]
            for own in (BIAS, FRICTION):
                share = 1 / (left[own, own] + 1)
                for i, k in np.ndindex(own, own):
                    left[i, k] -= share * left[own, i] * left[own, k]
            observations[window, joint] = seen
            for i, k in np.ndindex(FRICTION, FRICTION):
                squares[window, joint, i, k] = left[i, k]
    return squares, observations


@compiled
def _quadratic(squares: Floats, payloads: Floats, residual: float) -> Floats:
    totals, vector = np.zeros(squares.shape[:2]), np.full(MOMENTS + 1, residual)
    for window, joint in np.ndindex(totals.shape):
        for place in range(MOMENTS):
            vector[place] = payloads[window % len(payloads), place]
        for i, k in np.ndindex(MOMENTS + 1, MOMENTS + 1):
            totals[window, joint] += vector[i] * squares[window, joint, i, k] * vector[k]
    return totals


class BlockSums(NamedTuple):
    """Accumulates weighted samples of effort over one short interval, for payload estimation.

    The finished average is called a block.
    """

    sums: Floats  # (J, COLUMNS)
    weights: Floats  # (J,)
    seconds: Floats  # (2,): the duration of the block so far, and of the motion in it.
    last: Floats  # (J, 2): the last residual, and the direction in which the joint moved then.

    @classmethod
    def start(cls, joints: int) -> "BlockSums":
        """Return an empty accumulator for an arm with this number of joints."""
        return cls(
            np.zeros((joints, COLUMNS)), np.zeros(joints), np.zeros(2), np.full((joints, 2), np.nan)
        )

    def take(self) -> tuple[Floats, bool]:
        """Finish the current averaging interval, and reset the sums for the next one.

        Returns:
            Each joint's averaged observation divided by its noise level, with shape (J, COLUMNS),
            and whether the arm moved for more than half of the interval.
        """
        seconds, moving = self.seconds
        block = self.sums / np.sqrt(np.maximum(self.weights, 1e-300) * seconds)[:, None]
        self.sums[:] = self.weights[:] = self.seconds[:] = 0.0
        return block, moving > seconds / 2


def blocks_along(model: FrictionModel, signals: Floats, moving: Flags, step: float) -> list[Floats]:
    """Simulate the averaged effort that the payload estimator would get during a motion.

    The model is assumed to have no error. Fitting uses the result to find the smallest payload that
    could be detected.

    Args:
        model: The fitted friction model.
        signals: The motion from `stack_signals`, with shape (n, SIGNALS, J).
        moving: Whether each joint is moving in each row, with shape (n, J).
        step: The seconds between rows.

    Returns:
        One averaged observation, of shape (J, COLUMNS), for each short interval of the motion.
    """
    terms = evaluate_model(Dynamics.of(model), np.ascontiguousarray(signals), True)
    compared = np.zeros(terms.shape, COMPARISON)
    compared["moving"], compared["velocity"] = moving, signals[:, VELOCITY]
    facts, sums = joint_facts(model), BlockSums.start(len(model.joints))
    rows, everywhere = zip(compared, terms, strict=True), np.ones(len(facts), dtype=bool)
    return [sums.take()[0] for row in rows if add_to_block(sums, facts, *row, everywhere, step)]


@compiled_in_place
def add_to_block(
    block: BlockSums,
    facts: Structs,
    compared: Structs,
    terms: Structs,
    believed: Flags,
    elapsed: float,
) -> bool:
    """Add one control step's effort to the running average that payload estimation uses.

    A joint at rest gets a low weight, because static friction can hide part of its torque.

    Args:
        block: The sums for the current averaging interval, which are updated.
        facts: Each joint's constants from the fit, such as its expected error (JOINT_FACTS).
        compared: Each joint's measured effort and predicted torque (COMPARISON).
        terms: The model's torque components for each joint (MODEL_TERMS).
        believed: Whether each joint's effort reading is sound. The other joints are skipped.
        elapsed: The seconds since the previous step.

    Returns:
        Whether the averaging interval is now complete.
    """
    any_moving = False
    for joint in range(len(facts)):
        own, found, term, sums = facts[joint], compared[joint], terms[joint], block.sums[joint]
        error, by_load, load = own["expected_error"], own["friction_by_load"], term["load"]
        expected, friction = found["load"] + found["fitted"], term["friction"] * found["moving"]
        residual = found["effort"] - expected
        if error == 0 or not believed[joint] or not math.isfinite(residual):
            continue
        last, way = block.last[joint], np.sign(found["velocity"]) * found["moving"]
        if way == last[1]:  # Only a reversal makes the residual jump, so this limits spikes.
            step = error * (constants.CLEAR_ERROR + constants.FASTEST_CHANGE * elapsed)
            residual = min(max(residual, last[0] - step), last[0] + step)
        last[0], last[1] = residual, way
        any_moving |= found["moving"]

        noise = bias = math.hypot(error, own["stiction"] + by_load * abs(load))
        gain = 1.0
        if found["moving"] and term["trust"] > 0:
            noise, bias = error, constants.BIAS_SHARE * error
            gain += by_load * np.sign((load + residual) * found["velocity"])
        weight = elapsed / (noise**2 + term["uncertainty"] ** 2)
        for moment in range(MOMENTS):
            sums[moment] += weight * gain * term["unit_payload"][moment]
        sums[RESIDUAL] += weight * residual
        sums[EXPECTED] += weight * expected
        sums[FRICTION] += weight * friction
        sums[BIAS] += weight * math.hypot(bias, term["uncertainty"])
        block.weights[joint] += weight
    block.seconds[0] += elapsed
    block.seconds[1] += elapsed * any_moving
    return bool(block.seconds[0] >= constants.BLOCK)
