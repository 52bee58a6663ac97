"""Generate a calibration motion, which moves every joint both ways at a range of speeds.

The motion is a series of strokes. A stroke is one movement in one direction, from rest to rest.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError
from localfit_ros.robot.trajectory import Trajectory
from localfit_ros.urdf import UrdfJoint

PEAK_OVER_MEAN = 1.875  # The ratio of peak speed to mean speed in a minimum-jerk stroke.
LEAST_TRAVEL = 0.001  # Radians. A joint that moves less than this counts as standing still.

# Successive strokes' shares of the top speed. The count is odd, so each is used in both directions.
_SPEED_SHARES = (1.0, 0.25, 0.7, 0.45, 1.0, 0.85, 0.15)
_METRES_PER_RADIAN = 0.2  # Converts a range or a speed in radians for a prismatic joint.
_CLEARANCE = 0.02  # The share of a joint's travel that is kept clear of each limit.
_LONGEST_TRAVEL = 2 * math.tau  # So that a limit of 1e16, or none, leaves the other one usable.
_SHORTEST_MOVE, _LONGEST_MOVE = 0.8, 6.0  # The duration of a stroke, in seconds.
_PERIOD = 0.05  # Seconds between waypoints.


class Style(NamedTuple):
    """Settings for how long a calibration motion's strokes are.

    A stroke is one movement in one direction. The style does not change the motion's speed and
    acceleration limits.
    """

    least_stroke: float = 0.6  # The shortest stroke, as a share of the way to the range's end.
    short_strokes: float = 0.0  # The share of strokes that are as brief as their speed allows.


PLAIN = Style()


def excitation(
    joints: Mapping[str, UrdfJoint],
    start: Sequence[float],
    *,
    reach: float = 0.3,
    speed: float = 0.3,
    duration: float = 120.0,
    seed: int = 0,
    style: Style = PLAIN,
) -> Trajectory:
    """Return a random motion that starts and ends at rest at `start`, within the URDF's limits.

    A joint that has no room to move stands still. For a real arm use `goal.excitation_goal`, which
    refuses such a joint and checks the whole motion.

    Args:
        joints: The J joints to move, by name.
        start: Their J start positions, in rad or m.
        reach: The farthest that a joint may go from its start, in rad.
        speed: The highest speed, in rad/s. For a prismatic joint, 1 rad stands for 0.2 m.
        duration: In seconds, from 5 to 3600.
        seed: The same seed gives the same motion.
        style: The lengths of the strokes.

    Raises:
        InputError: An argument is out of range, or a joint starts outside its limits.
    """
    if len(start) != len(joints):
        raise InputError(f"--start has {len(start)} numbers for the joints {', '.join(joints)}.")
    if not (0 < reach < math.inf and 0 < speed < math.inf and 5 <= duration <= 3600):
        raise InputError("--range and --speed must be above 0, and --duration from 5 to 3600 s.")
    random = np.random.default_rng(seed)
    time = np.linspace(0, duration, round(duration / _PERIOD) + 1)
    columns = []
    for (name, joint), home in zip(joints.items(), start, strict=True):
        if not (joint.lower <= home <= joint.upper and math.isfinite(home)):
            raise InputError(
                f"{name} starts at {home}, outside {joint.lower} to {joint.upper}: give --start "
                "in radians or metres, with the arm inside its limits."
            )
        clear = _CLEARANCE * min(joint.upper - joint.lower, _LONGEST_TRAVEL)
        low = min(max(home - reach * scale(joint), joint.lower + clear, joint.soft_lower), home)
        high = max(min(home + reach * scale(joint), joint.upper - clear, joint.soft_upper), home)
        moves = _moves(home, low, high, top_speed(joint, speed), duration, random, style)
        columns.append([moves.sample(time, derivative)[:, 0] for derivative in range(3)])
    return Trajectory(tuple(joints), time, *np.transpose(columns, (1, 2, 0)))


def scale(joint: UrdfJoint) -> float:
    """Return the factor that converts a range or speed given in radians to this joint's unit.

    The factor is 1 for a revolute joint, and a fixed number of metres for a prismatic joint.
    """
    return _METRES_PER_RADIAN if joint.sliding else 1.0


def top_speed(joint: UrdfJoint, speed: float) -> float:
    """Return the requested speed in this joint's unit, capped at 90% of its velocity limit."""
    return min(speed * scale(joint), 0.9 * joint.speed)


def _moves(
    home: float,
    low: float,
    high: float,
    speed: float,
    duration: float,
    random: np.random.Generator,
    style: Style,
) -> Trajectory:
    """Return waypoints that move one joint back and forth at varied speeds, stopping at each.

    The joint starts and ends at `home`, and stays between the positions `low` and `high`. It never
    exceeds `speed`, and the motion lasts `duration` seconds. `style` sets the random length of each
    move.
    """

    def lasting(distance: float, share: float) -> float:
        return max(PEAK_OVER_MEAN * abs(distance) / (speed * share), _SHORTEST_MOVE)

    times, places = [0.0], [home]
    turn = int(random.integers(2 * len(_SPEED_SHARES)))
    farthest = speed * duration / 2 / PEAK_OVER_MEAN  # This leaves time to come back.
    while min(high - low, farthest) > LEAST_TRAVEL * _METRES_PER_RADIAN:
        share, end = _SPEED_SHARES[turn % len(_SPEED_SHARES)], (low, high)[turn % 2]
        turn += 1
        if end == places[-1]:
            continue  # It starts at this end, and a pause would be interpolated past the limit.
        most = speed * share * _LONGEST_MOVE / PEAK_OVER_MEAN
        if style.short_strokes and random.random() < style.short_strokes:
            most *= _SHORTEST_MOVE / _LONGEST_MOVE
        stroke = random.uniform(style.least_stroke, 1.0)
        distance = float(np.clip(end - places[-1], -most, most)) * stroke
        arrival, place = times[-1] + lasting(distance, share), places[-1] + distance
        if arrival + lasting(place - home, 1.0) > duration:
            break
        times.append(arrival)
        places.append(place)
    if np.ptp(places) < LEAST_TRAVEL:  # No move fitted in, so go once towards the farther end.
        room = max(low - home, high - home, key=abs)
        times = [0.0, duration / 2]
        places = [home, home + 0.9 * float(np.clip(room, -farthest, farthest))]
    rest: Floats = np.zeros((len(times) + 1, 1))
    position = np.array([*places, home])[:, None]
    return Trajectory(("",), np.array([*times, duration]), position, rest, rest)
