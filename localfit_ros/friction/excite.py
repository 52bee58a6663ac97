"""A motion worth recording: every joint both ways, at a range of speeds, from rest to rest."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import yaml

from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError
from localfit_ros.trajectory import Trajectory
from localfit_ros.urdf import UrdfJoint

PEAK_OVER_MEAN = 1.875  # Of speed, in a minimum-jerk move.

_SPEED_SHARES = (1.0, 0.25, 0.7, 0.45, 1.0, 0.85, 0.15)  # An odd count, so each comes both ways.
_METRES_PER_RADIAN = 0.2  # For a sliding joint.
_CLEARANCE = 0.02  # The share of a joint's travel that is kept clear of each limit.
_SHORTEST_MOVE, _LONGEST_MOVE = 0.8, 6.0
_PERIOD = 0.05


def excitation(
    joints: Mapping[str, UrdfJoint],
    start: Sequence[float],
    *,
    reach: float = 0.3,
    speed: float = 0.3,
    duration: float = 120.0,
    seed: int = 0,
) -> Trajectory:
    """Stay within `reach` of `start`, below `speed`, and within the URDF's limits."""
    if len(start) != len(joints):
        raise InputError(f"--start has {len(start)} numbers for the joints {', '.join(joints)}.")
    if not (0 < reach < math.inf and 0 < speed < math.inf and 5 <= duration <= 3600):
        raise InputError("--range and --speed must be above 0, and --duration from 5 to 3600 s.")
    random = np.random.default_rng(seed)
    time = np.linspace(0, duration, round(duration / _PERIOD) + 1)
    columns = []
    for (name, joint), home in zip(joints.items(), start, strict=True):
        if not (joint.lower <= home <= joint.upper and math.isfinite(home)):
            raise InputError(f"{name} starts at {home}, outside {joint.lower} to {joint.upper}.")
        unit = _METRES_PER_RADIAN if joint.sliding else 1.0
        clear = 0.0 if joint.continuous else _CLEARANCE * (joint.upper - joint.lower)
        low = min(max(home - reach * unit, joint.lower + clear), home)
        high = max(min(home + reach * unit, joint.upper - clear), home)
        moves = _moves(home, low, high, min(speed * unit, 0.9 * joint.speed), duration, random)
        columns.append([moves.sample(time, derivative)[:, 0] for derivative in range(3)])
    return Trajectory(tuple(joints), time, *np.transpose(columns, (1, 2, 0)))


def lead_in(joints: Mapping[str, UrdfJoint], start: Sequence[float], speed: float) -> float:
    """Seconds in which to reach `start` from anywhere without passing `speed`."""
    needs = []
    for joint, home in zip(joints.values(), start, strict=True):
        farthest = math.tau if joint.continuous else max(home - joint.lower, joint.upper - home)
        allowed = min(speed * (_METRES_PER_RADIAN if joint.sliding else 1.0), joint.speed)
        needs.append(PEAK_OVER_MEAN * farthest / allowed)
    return math.ceil(max(needs))


def goal_yaml(motion: Trajectory, delay: float) -> str:
    """A FollowJointTrajectory goal that reaches the motion's start after `delay` seconds."""
    arrays = np.round(np.array([motion.position, motion.velocity, motion.acceleration]), 7) + 0.0
    points = []
    for row, time in enumerate(motion.time + delay):
        sec, nanosec = divmod(round(time * 1e9), 10**9)
        point = dict(
            zip(("positions", "velocities", "accelerations"), arrays[:, row].tolist(), strict=True)
        )
        points.append(point | {"time_from_start": {"sec": sec, "nanosec": nanosec}})
    goal = {"trajectory": {"joint_names": list(motion.joints), "points": points}}
    return str(yaml.safe_dump(goal, default_flow_style=None, sort_keys=False, width=200))


def _moves(
    home: float, low: float, high: float, speed: float, duration: float, random: np.random.Generator
) -> Trajectory:
    """One joint's minimum-jerk moves, to and fro, ending at home."""

    def lasting(distance: float, share: float) -> float:
        return max(PEAK_OVER_MEAN * abs(distance) / (speed * share), _SHORTEST_MOVE)

    times, places = [0.0], [home]
    turn = int(random.integers(2 * len(_SPEED_SHARES)))
    while True:
        share, end = _SPEED_SHARES[turn % len(_SPEED_SHARES)], (low, high)[turn % 2]
        most = speed * share * _LONGEST_MOVE / PEAK_OVER_MEAN
        distance = float(np.clip(end - places[-1], -most, most)) * random.uniform(0.6, 1.0)
        arrival, place = times[-1] + lasting(distance, share), places[-1] + distance
        if arrival + lasting(place - home, 1.0) > duration:
            break
        times.append(arrival)
        places.append(place)
        turn += 1
    rest: Floats = np.zeros((len(times) + 1, 1))
    return Trajectory(
        ("",), np.array([*times, duration]), np.array([*places, home])[:, None], rest, rest
    )
