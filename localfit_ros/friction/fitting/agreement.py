"""Whether a log's time, position and velocity tell the same story, and which is wrong if not."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import correlate

from localfit_ros.arrays import Floats, Ints, wrap_angle
from localfit_ros.errors import InputError
from localfit_ros.logs import JointLog
from localfit_ros.logs.garbage import TOP_SPEED

_LONGEST_PERIOD = 0.21  # Seconds. Rows that are further apart cannot show friction.
_LEAST_TRAVEL = 0.02  # rad. A joint that moves less cannot be judged.
_FEWEST_ROWS = 20
_SMOOTHING = 0.3  # Seconds.
_LEAST_LAG, _MOST_LAG = 0.03, 0.5
_TOLERANCE = 1.2  # Two speeds agree within this factor.
_LEAST_CORRELATION = 0.5
_LEAP, _MOST_LEAPS = 0.05, 0.02  # rad beyond the top speed, and the share of rows that may leap.
_TIME_UNITS = {1e3: ("milliseconds", "ms"), 1e6: ("microseconds", "us"), 1e9: ("nanoseconds", "ns")}
_SPEED_UNITS = (math.degrees(1), 60 / math.tau, 1 / math.tau)  # deg/s, rpm and turns a second.


class _Match(NamedTuple):
    """One joint's logged velocity against the rate of change of its position."""

    ratio: float  # 0 if no velocity was logged.
    lag: float
    correlation: float


def velocity_faults(log: JointLog, stretches: Sequence[Ints], derived: Floats) -> dict[str, str]:
    """What is wrong with each unusable velocity, given (n, J) speeds `derived` from position.

    If time or position is at fault there is nothing to fall back on, and this raises.
    """
    if not stretches:
        return {}
    steps = np.concatenate([np.diff(log.time[rows]) for rows in stretches])
    moves = np.vstack([np.diff(log.position[rows], axis=0) for rows in stretches])
    moves = wrap_angle(moves)
    period, logged = float(np.median(steps)), np.where(log.valid[:, None], log.velocity, np.nan)
    travel = np.max([np.ptp(log.position[rows], axis=0) for rows in stretches], axis=0)
    matches = {
        name: match
        for joint, name in enumerate(log.joints)
        if travel[joint] > _LEAST_TRAVEL
        and (match := _match(logged[:, joint], derived[:, joint], period))
    }
    _check_position(log.source, steps, moves)
    _check_time(log.source, period, list(matches.values()))
    faults = {name: _fault(match, period) for name, match in matches.items()}
    absent = np.isfinite(logged).sum(axis=0) == 0
    faults |= dict.fromkeys(compress(log.joints, absent), "is missing")
    return {name: fault for name, fault in faults.items() if fault}


def _match(logged: Floats, derived: Floats, period: float) -> _Match | None:
    # Smoothed alike, so that neither a coarse encoder nor a noisy velocity biases their ratio.
    window = round(_SMOOTHING / period) + 1
    logged, derived = (uniform_filter1d(np.nan_to_num(one), window) for one in (logged, derived))
    # Weighted by travel, so that neither time at rest nor a few spikes set the usual speed.
    speeds = np.sort(abs(derived))[:-_FEWEST_ROWS]
    if not speeds.any():
        return None
    usual = speeds[np.searchsorted(np.cumsum(speeds), speeds.sum() / 2)]
    moving = abs(derived) > usual / 2
    reach = np.quantile(abs(logged[moving]), 0.99)
    logged, derived = np.clip(logged, -reach, reach), np.clip(derived, -speeds[-1], speeds[-1])
    overlap = correlate(logged, derived, method="fft")[len(logged) - 1 :]
    lag = int(abs(overlap[: round(_MOST_LAG / period) + 1]).argmax())
    rows = np.flatnonzero(moving[: len(moving) - lag])
    logged, derived = logged[rows + lag], derived[rows]
    if not logged.any():
        return _Match(0.0, 0.0, 0.0)
    correlation = abs(logged @ derived) / (np.linalg.norm(logged) * np.linalg.norm(derived))
    return _Match(float(np.median(logged / derived)), lag * period, float(correlation))


def _fault(match: _Match, period: float) -> str:
    if match.ratio == 0:
        return "is missing"
    if match.correlation < _LEAST_CORRELATION:
        return "does not follow position"
    if not _agree(match.ratio, 1):
        return f"is {match.ratio:.3g} times the rate of change of position"
    return f"lags position by {match.lag:.2f} s" if match.lag > max(_LEAST_LAG, 2 * period) else ""


def _check_time(source: str, period: float, matches: Sequence[_Match]) -> None:
    """A wrong clock, or a wrong unit of position, puts one factor on every joint."""
    ratios = [match.ratio for match in matches if match.correlation >= _LEAST_CORRELATION]
    ratio = float(np.median(ratios)) if ratios else math.nan
    units = [unit for factor, unit in _TIME_UNITS.items() if _agree(ratio, factor)]
    if units:
        name, symbol = units[0]
        raise InputError(
            f"The time in {source} is in {name}, as velocity is {ratio:.0f} times the rate of "
            f"change of position: give --time-unit {symbol}."
        )
    if period > _LONGEST_PERIOD and not _agree(ratio, 1):
        raise InputError(
            f"The rows of {source} are {period:g} s apart: if its time is in milliseconds, give "
            "--time-unit ms."
        )
    if period > _LONGEST_PERIOD:
        raise InputError(
            f"The rows of {source} are {period:g} s apart, which cannot show friction: record at "
            "50 Hz or more."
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
        f"{ratio:.3g}. If velocity is, leave it out."
    )


def _check_position(source: str, steps: Floats, moves: Floats) -> None:
    leaps = abs(moves) > _LEAP + TOP_SPEED * steps[:, None]
    if leaps.any(axis=1).mean() <= _MOST_LEAPS:
        return
    # Two publishers take turns, so that each leap is undone by the next.
    signs = np.sign(moves[leaps[:, (joint := leaps.sum(axis=0).argmax())], joint])
    if (signs[1:] != signs[:-1]).mean() > 0.5:
        raise InputError(
            f"The positions in {source} leap to and fro, as if two nodes published the same "
            "joints: stop one, such as joint_state_publisher, and record again."
        )
    raise InputError(
        f"The joints in {source} move faster than {TOP_SPEED:g} rad/s: if its angles are in "
        "degrees, give --degrees."
    )


def _agree(ratio: float, expected: float) -> bool:
    return 1 / _TOLERANCE < ratio / expected < _TOLERANCE
