"""An excitation as a FollowJointTrajectory goal, checked as the controller would run it."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import yaml

from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError
from localfit_ros.named import listed
from localfit_ros.robot.excitation import LEAST_TRAVEL, PEAK_OVER_MEAN, excitation, scale, top_speed
from localfit_ros.robot.trajectory import Trajectory
from localfit_ros.urdf import UrdfJoint

_SHORTEST_LEAD_IN, _LONGEST_LEAD_IN = 2.0, 3600.0
_DECIMALS = 7
_TOLERANCE, _SPEED_TOLERANCE = 1e-6, 1.001  # For rounding and interpolation.
_SAMPLES = 10  # For each segment. Even, so that one is where a move from rest to rest is fastest.


def excitation_goal(
    joints: Mapping[str, UrdfJoint],
    start: Sequence[float] | None,
    *,
    reach: float,
    speed: float,
    duration: float,
    seed: int,
    plan: Callable[..., Trajectory] = excitation,
) -> Trajectory:
    """The checked waypoints to send. A slow lead-in takes the arm to `start`, or to mid-range.

    `plan` makes the motion, from the arguments of `excitation`.
    """
    _refuse_empty_ranges(joints)
    pose = [joint.middle for joint in joints.values()] if start is None else start
    motion = plan(joints, pose, reach=reach, speed=speed, duration=duration, seed=seed)
    delay = _lead_in(joints, pose, speed, near=start is not None)
    waypoints = np.array([motion.position, motion.velocity, motion.acceleration])
    position, velocity, acceleration = np.round(waypoints, _DECIMALS) + 0.0  # No -0.0.
    # Rounding must not push a start that is on a limit over it.
    position = np.where(abs(motion.position - pose) < 10.0**-_DECIMALS, pose, position)
    time = np.round(motion.time + delay, 9)
    goal = Trajectory(motion.joints, time, position, velocity, acceleration)
    check_goal(goal, joints, start, reach=reach, speed=speed)
    return goal


def check_goal(
    goal: Trajectory,
    joints: Mapping[str, UrdfJoint],
    start: Sequence[float] | None,
    *,
    reach: float,
    speed: float,
) -> None:
    """Raise unless every joint moves, and keeps to `reach`, `speed` and its limits throughout.

    The controller first goes from where the arm is to the first waypoint. With no `start`, that
    move is checked from both ends of each joint's range.
    """
    waypoints = np.array([goal.position, goal.velocity, goal.acceleration])
    for column, name in enumerate(goal.joints):
        joint, own = joints[name], waypoints[:, :, column]
        home = joint.middle if start is None else start[column]
        position, velocity = _interpolated(goal.time, own)
        if np.ptp(position) < LEAST_TRAVEL * scale(joint):
            raise InputError(
                f"The joint {name!r} would hardly move, with --range {reach:g}, --speed {speed:g} "
                f"and the URDF's lower={joint.lower:g}, upper={joint.upper:g} and "
                f"velocity={joint.speed:g}: widen these, or leave it out with --joints."
            )
        faults = {
            "go beyond --range": abs(position - home).max() - reach * scale(joint),
            "not end where it began": abs(position[-1] - home),
            "not end at rest": abs(velocity[-1]),
        }
        for origin in _ends(joint) if start is None else (home,):
            ends = np.column_stack([[origin, 0, 0], own[:, 0]])
            lead_in = _interpolated(np.array([0, goal.time[0]]), ends)
            position, velocity = np.append(position, lead_in[0]), np.append(velocity, lead_in[1])
        fastest = abs(velocity).max()
        faults |= {
            "pass its lower limit": joint.lower - position.min(),
            "pass its upper limit": position.max() - joint.upper,
            "pass its velocity limit": fastest - joint.speed,
            "be faster than --speed": fastest - speed * scale(joint) * _SPEED_TOLERANCE,
        }
        for fault, excess in faults.items():
            if not excess <= _TOLERANCE:
                raise InputError(
                    f"The joint {name!r} would {fault}, by {excess:.3g}: check its limits in the "
                    "URDF, or try another --start or --seed."
                )


def goal_yaml(goal: Trajectory) -> str:
    """The goal, as `ros2 action send_goal` reads it."""
    arrays = np.array([goal.position, goal.velocity, goal.acceleration])
    points = []
    for row, time in enumerate(goal.time):
        sec, nanosec = divmod(round(time * 1e9), 10**9)
        point = dict(
            zip(("positions", "velocities", "accelerations"), arrays[:, row].tolist(), strict=True)
        )
        points.append(point | {"time_from_start": {"sec": sec, "nanosec": nanosec}})
    message = {"trajectory": {"joint_names": list(goal.joints), "points": points}}
    return str(yaml.safe_dump(message, default_flow_style=None, sort_keys=False, width=200))


def _refuse_empty_ranges(joints: Mapping[str, UrdfJoint]) -> None:
    # Limits of 0 and 0 may be an exporter's blank or a locked joint. Neither is safe to move.
    if empty := [name for name, joint in joints.items() if not joint.lower < joint.upper]:
        first = joints[empty[0]]
        raise InputError(
            f"The URDF leaves {listed(empty)} no room to move ({empty[0]} has "
            f"lower={first.lower:g} and upper={first.upper:g}): put the real limits in the URDF, "
            "or choose other joints with --joints."
        )


def _ends(joint: UrdfJoint) -> tuple[float, float]:
    """The farthest that a joint can be from its middle, each way."""
    # The controller takes a continuous joint the short way round. A whole turn leaves a margin.
    return (-math.tau, math.tau) if joint.continuous else (joint.lower, joint.upper)


def _lead_in(
    joints: Mapping[str, UrdfJoint], pose: Sequence[float], speed: float, *, near: bool
) -> float:
    """Seconds in which to reach `pose` without passing `speed`.

    An arm that is said to be `near` it may not be, and is given time for up to a whole turn.
    """
    needs = {}
    for (name, joint), home in zip(joints.items(), pose, strict=True):
        farthest = max(abs(end - home) for end in _ends(joint))
        farthest = min(farthest, math.tau * scale(joint)) if near else farthest
        need = PEAK_OVER_MEAN * farthest / top_speed(joint, speed)
        needs[name] = min(need, _LONGEST_LEAD_IN) if near else need
    if slow := [name for name, need in needs.items() if not need <= _LONGEST_LEAD_IN]:
        raise InputError(
            f"The URDF's limits for {listed(slow)} are missing, or too wide for the speed allowed, "
            "so no first move is slow enough from every pose: give the arm's pose with --start."
        )
    return max(math.ceil(max(needs.values())), _SHORTEST_LEAD_IN)


def _interpolated(time: Floats, waypoints: Floats) -> tuple[Floats, Floats]:
    """One joint's position and velocity along (3, n) waypoints: positions and two derivatives."""
    spline = Trajectory(("",), time, *waypoints[:, :, None])
    between = np.linspace(time[:-1], time[1:], _SAMPLES + 1).T.ravel()
    return spline.sample(between)[:, 0], spline.sample(between, 1)[:, 0]
