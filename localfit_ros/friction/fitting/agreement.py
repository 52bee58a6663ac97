"""Checks that a log's time, position and velocity agree, and measures small delays between them.

A delay of d changes a signal by -d times its rate of change. In gravity and inertial torque that
change looks like viscous friction of either sign, so delays are removed before anything is fitted.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import correlate

from localfit_ros.arrays import Floats, Ints, projected_out, wrap_angle
from localfit_ros.errors import InputError
from localfit_ros.friction.effort_limits import GLITCH_SHARE
from localfit_ros.friction.fitting import constants as tuned
from localfit_ros.logs import JointLog
from localfit_ros.logs.garbage import TOP_SPEED
from localfit_ros.logs.tables.layout import PER_SECOND

_TIME_UNITS = {"ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
_SPEED_UNITS = (math.degrees(1), 60 / math.tau, 1 / math.tau)  # deg/s, rpm and turns a second.


class _Match(NamedTuple):
    """How one joint's logged velocity compares with the derivative of its position."""

    ratio: float  # The logged velocity over the derivative. It is NaN if they are uncorrelated.
    fault: str  # Why the logged velocity cannot be used, or empty if it can.


def velocity_faults(log: JointLog, segments: Sequence[Ints], derived: Floats) -> dict[str, str]:
    """Find the joints whose logged velocity is missing or disagrees with their logged position.

    Args:
        log: The log, with n rows and J joints.
        segments: The row indices of each part of the log that has no gap in time.
        derived: The derivative of the logged position in rad/s, with shape (n, J).

    Returns:
        A description of the fault, such as "is missing", for each such joint by name.

    Raises:
        InputError: The log's time or position is itself wrong, so velocity cannot be derived
            either.
    """
    if not segments:
        return {}
    steps = np.concatenate([np.diff(log.time[rows]) for rows in segments])
    moves = np.vstack([np.diff(log.position[rows], axis=0) for rows in segments])
    _check_position(log.source, steps, wrap_angle(moves))
    period, logged = float(np.median(steps)), np.where(log.valid[:, None], log.velocity, np.nan)
    travel = np.max([np.ptp(log.position[rows], axis=0) for rows in segments], axis=0)
    matches = {
        name: _match(logged[:, joint], derived[:, joint], period)
        for joint, name in enumerate(log.joints)
        if travel[joint] > tuned.POSITION_GLITCH / 2
    }
    _check_time(log.source, period, [ratio for ratio, _ in matches.values() if np.isfinite(ratio)])
    absent = dict.fromkeys(compress(log.joints, np.isfinite(logged).sum(0) == 0), "is missing")
    return {name: fault for name, (_, fault) in matches.items() if fault} | absent


def _match(logged: Floats, derived: Floats, period: float) -> _Match:
    """Compare one joint's logged velocity with the derivative of its position.

    `logged` and `derived` are those two (n,) signals, sampled every `period` seconds. The result
    has their ratio, and says whether the logged velocity is missing, unrelated, wrongly scaled or
    late.
    """
    # Both are smoothed alike, so that neither a coarse encoder nor noise biases their ratio.
    window = round(tuned.SPEED_WINDOW / period) + 1
    logged, derived = (uniform_filter1d(np.nan_to_num(one), window) for one in (logged, derived))
    # The typical speed is weighted by travel, so that neither rest nor a few spikes can set it.
    speeds = np.sort(abs(derived))[: -tuned.MIN_ROWS]
    if not speeds.any():
        return _Match(math.nan, "")
    moving = abs(derived) > speeds[np.searchsorted(np.cumsum(speeds), speeds.sum() / 2)] / 2
    # Spikes are clipped for the correlation. The median ratio is robust to them as it is.
    reach = np.quantile(abs(logged[moving]), 1 - tuned.RARE)
    clipped = np.clip(logged, -reach, reach), np.clip(derived, -speeds[-1], speeds[-1])
    overlap = correlate(*clipped, method="fft")[len(logged) - 1 :]
    lag = int(abs(overlap[: round(tuned.MAX_VELOCITY_LAG / period) + 1]).argmax())
    rows = np.flatnonzero(moving[: len(moving) - lag])
    later, earlier = clipped[0][rows + lag], clipped[1][rows]
    if not later.any():
        return _Match(math.nan, "is missing")
    if abs(later @ earlier) < np.linalg.norm(later) * np.linalg.norm(earlier) / 2:
        return _Match(math.nan, "does not follow position")
    if not _agree(ratio := float(np.median(logged[rows + lag] / derived[rows])), 1):
        return _Match(ratio, f"is {ratio:.3g} times the rate of change of position")
    late = lag > max(tuned.MAX_VELOCITY_DELAY / period, 2)
    return _Match(ratio, f"lags position by {lag * period:.2f} s" if late else "")


def _check_time(source: str, period: float, ratios: Sequence[float]) -> None:
    """Raise InputError if a log's time or position has the wrong unit, or its rate is too low.

    A wrong clock or unit shows as the same velocity error on every joint.

    Args:
        source: The log's name, for the error message.
        period: The median time between rows, in seconds.
        ratios: Each moving joint's logged velocity divided by the derivative of its position.
    """
    ratio = float(np.median(ratios)) if ratios else math.nan
    for symbol, name in _TIME_UNITS.items():
        if _agree(ratio, PER_SECOND[symbol]):
            raise InputError(
                f"The time in {source} is in {name}, because velocity is {ratio:.0f} times the "
                f"rate of change of position. Give --time-unit {symbol}."
            )
    if period > tuned.MAX_PERIOD:
        unit = "" if _agree(ratio, 1) else " If its time is in milliseconds, give --time-unit ms."
        raise InputError(
            f"The rows of {source} are {period:g} s apart, which cannot show friction: record at "
            f"50 Hz or more.{unit}"
        )
    shared = ratio > 0 and all(_agree(one, ratio) for one in ratios)
    if not shared or any(_agree(ratio, unit) for unit in (1, *_SPEED_UNITS)):
        return
    if _agree(ratio, math.radians(1)):
        raise InputError(
            f"The positions in {source} are in degrees, and its velocities are not. Give "
            "--degrees, with a --layout that leaves velocity out."
        )
    raise InputError(
        f"On every joint of {source}, velocity is {ratio:.3g} times the rate of change of "
        "position. If the clock is wrong, as in a replay at another rate, divide time by "
        f"{ratio:.3g}. If the velocity is wrong, leave it out."
    )


def _check_position(source: str, steps: Floats, moves: Floats) -> None:
    """Raise InputError if a log's positions often change faster than any arm can move.

    `steps` holds the seconds between successive log rows, with shape (n,). `moves` holds each
    joint's change of position in those steps, in rad, with shape (n, J). `source` names the log in
    the error message.
    """
    jumps = abs(moves) > tuned.POSITION_GLITCH + TOP_SPEED * steps[:, None]
    if jumps.any(axis=1).mean() <= 2 * tuned.RARE:
        return
    # Two publishers take turns, so that each jump is undone by the next.
    signs = np.sign(moves[jumps[:, (joint := jumps.sum(axis=0).argmax())], joint])
    if (signs[1:] != signs[:-1]).mean() > 0.5:
        raise InputError(
            f"The positions in {source} jump back and forth, as if two nodes published the same "
            "joints. Stop one, such as joint_state_publisher, and record again."
        )
    raise InputError(
        f"The joints in {source} move faster than {TOP_SPEED:g} rad/s. If its angles are in "
        "degrees, give --degrees."
    )


def _agree(ratio: float, expected: float) -> bool:
    """Return whether `ratio` equals `expected` to within a factor of SPEED_TOLERANCE."""
    return 1 / tuned.SPEED_TOLERANCE < ratio / expected < tuned.SPEED_TOLERANCE


def velocity_delay(logged: Floats, derived: Floats, acceleration: Floats) -> float:
    """Estimate how far one joint's logged velocity lags its logged position.

    Each argument has one value for each row of the log.

    Args:
        logged: The smoothed logged velocity, in rad/s.
        derived: The derivative of position in rad/s, smoothed in the same way, and NaN at rest.
        acceleration: The derivative of `derived`, in rad/s².

    Returns:
        The delay in seconds, or 0 if there is no clear one.
    """
    rows = np.isfinite(logged + derived + acceleration)
    if rows.sum() < tuned.MIN_ROWS:
        return 0.0
    # The largest accelerations are left out, because they may be glitches in position.
    rows &= abs(acceleration) <= np.quantile(abs(acceleration[rows]), 1 - GLITCH_SHARE)
    # The logged velocity may also be off by a factor, which must not be mistaken for a delay.
    error, slope = (projected_out(derived[rows, None], one[rows]) for one in (logged, acceleration))
    delay = float(-(error @ slope) / (slope @ slope or np.inf))
    clear = np.linalg.norm(error) > tuned.CLEARLY_BETTER * np.linalg.norm(error + delay * slope)
    return delay if clear and abs(delay) >= tuned.MIN_DELAY else 0.0


def with_earlier_effort(log: JointLog, delay: float) -> JointLog:
    """Return the log with its effort moved earlier by `delay` seconds."""
    if not delay:
        return log
    effort = np.array(log.effort)
    for rows in log.stretches():
        time = log.time[rows]
        effort[rows] = np.transpose([np.interp(time + delay, time, one) for one in effort[rows].T])
    return replace(log, effort=effort)


def describe_delay(delay: float) -> str:
    """Put a delay in seconds into words, such as `12 ms behind` or `5 ms ahead of`."""
    return f"{abs(1e3 * delay):.0f} ms {'behind' if delay > 0 else 'ahead of'}"
