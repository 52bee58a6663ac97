"""Turn a calibration motion into a FollowJointTrajectory goal, and check that it is safe."""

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

_SHORTEST_LEAD_IN, _LONGEST_LEAD_IN = 2.0, 3600.0  # Seconds to reach the first waypoint.
_DECIMALS = 7  # Waypoints are rounded to this many decimals, to keep the YAML short.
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
    """Generate a calibration motion and check it against the joint limits, ready for a controller.

    Args:
        joints: The J joints to move, by name.
        start: Their J start positions, in rad or m, or None for the middle of each joint's range.
            The first waypoint is delayed, so that the controller moves there slowly.
        reach: The farthest that a joint may go from its start, in rad.
        speed: The highest joint speed, in rad/s.
        duration: The length of the motion in seconds, without the move to the start.
        seed: The same seed gives the same motion.
        plan: The function that generates the motion. It is called like `excitation`.

    Raises:
        InputError: A joint would hardly move, or would exceed a limit.
    """
    # Limits of 0 and 0 may be an exporter's blank or a locked joint. Neither is safe to move.
    if empty := [name for name, joint in joints.items() if not joint.lower < joint.upper]:
        raise InputError(
            f"The URDF leaves {listed(empty)} no room to move ({empty[0]} has "
            f"lower={joints[empty[0]].lower:g} and upper={joints[empty[0]].upper:g}): put the real "
            "limits in the URDF, or choose other joints with --joints."
        )
    pose = [joint.middle for joint in joints.values()] if start is None else start
    motion = plan(joints, pose, reach=reach, speed=speed, duration=duration, seed=seed)
    delay = _lead_in(joints, pose, speed, near=start is not None)
    waypoints = np.array([motion.position, motion.velocity, motion.acceleration])
    position, velocity, acceleration = np.round(waypoints, _DECIMALS) + 0.0  # Turns -0.0 into 0.0.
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
    """Raise InputError unless a calibration trajectory moves every joint, and does so safely.

    Each joint must stay within its URDF limits, within `reach` (rad) of its start and below `speed`
    (rad/s), and must end at rest where it began. The controller's move from `start` to the first
    waypoint is checked too. If `start` is None, that move is checked from both ends of each joint's
    range.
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
    """Return a goal as the YAML text that `ros2 action send_goal` takes."""
    arrays = np.array([goal.position, goal.velocity, goal.acceleration]).swapaxes(0, 1).tolist()
    points = []
    for time, (position, velocity, acceleration) in zip(goal.time, arrays, strict=True):
        sec, nanosec = divmod(round(time * 1e9), 10**9)
        point = {"positions": position, "velocities": velocity, "accelerations": acceleration}
        points.append(point | {"time_from_start": {"sec": sec, "nanosec": nanosec}})
    message = {"trajectory": {"joint_names": list(goal.joints), "points": points}}
    return str(yaml.safe_dump(message, default_flow_style=None, sort_keys=False, width=200))


def _ends(joint: UrdfJoint) -> tuple[float, float]:
    """Return the lowest and highest positions that a joint could be in before calibration."""
    # The controller takes a continuous joint the short way round. A whole turn leaves a margin.
    return (-math.tau, math.tau) if joint.continuous else (joint.lower, joint.upper)


def _lead_in(
    joints: Mapping[str, UrdfJoint], pose: Sequence[float], speed: float, *, near: bool
) -> float:
    """Return the seconds to allow for moving the arm from an unknown position to `pose`.

    The time is long enough for every joint to stay below `speed`, in rad/s, wherever it starts.
    `near` means that the user says the arm is already at `pose`. In case that is wrong, each joint
    still gets enough time for up to one full turn.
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
    """Sample one joint's position and velocity densely, along the spline through its waypoints.

    `waypoints` has shape (3, n), and holds the position, velocity and acceleration at each `time`.
    """
    spline = Trajectory(("",), time, *waypoints[:, :, None])
    between = np.linspace(time[:-1], time[1:], _SAMPLES + 1).T.ravel()
    return spline.sample(between)[:, 0], spline.sample(between, 1)[:, 0]
