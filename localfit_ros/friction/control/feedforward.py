"""Precomputes the friction correction for a whole trajectory, and adds it to each point's effort.

This is for a trajectory controller that applies a point's `effort` as feedforward torque.
"""

import math

import numpy as np

from localfit_ros.arrays import Floats, wrap_angle
from localfit_ros.errors import InputError
from localfit_ros.friction.control.constants import (
    LARGEST_START_ANGLE,
    LARGEST_START_DISTANCE,
    LONG_STEP,
)
from localfit_ros.friction.control.corrector import Corrector
from localfit_ros.friction.control.derivatives import causal_derivative
from localfit_ros.friction.control.step import ControlStep
from localfit_ros.friction.curves import FIRST_SENSOR, stack_signals
from localfit_ros.friction.effort_limits import SHARE_OF_MOTOR
from localfit_ros.friction.model import FrictionModel
from localfit_ros.named import listed
from localfit_ros.robot.trajectory import MAX_POINTS, Trajectory
from localfit_ros.urdf import moving_joints

DEFAULT_PERIOD = 0.005  # Seconds between the points of the result.


def add_feedforward(
    corrector: Corrector,
    trajectory: Trajectory,
    *,
    period: float = DEFAULT_PERIOD,
    add_rigid_body: bool = False,
) -> Trajectory:
    """Return a resampled copy of a trajectory, with the friction correction added to its effort.

    It is safe to call this from another thread while the corrector runs.

    Args:
        corrector: Supplies the model, the limits, what was learned online and the current pose.
        trajectory: Two or more timed points that start at the arm's pose. Any effort is kept.
        period: The longest time between the points of the result, in seconds.
        add_rigid_body: Also add the URDF's gravity and inertia torque.
    """
    model, has_urdf = corrector.model, corrector.model.source.urdf is not None
    if corrector.settings.add_rigid_body:
        raise InputError(
            "~/add_feedforward is unavailable while add_rigid_body is true, because ~/correction "
            "already includes gravity and inertia, and the arm would get them twice. Send the "
            "trajectory directly to the controller."
        )
    if add_rigid_body and not has_urdf:
        raise InputError("add_rigid_body needs a model that was fitted with --urdf.")
    shared = [name for name in trajectory.joints if name in model.joints]
    if not shared:
        raise InputError(f"The trajectory has none of the model's joints: {listed(model.joints)}.")
    theirs = [trajectory.joints.index(name) for name in shared]
    ours = [model.joints.index(name) for name in shared]

    time = _dense_times(trajectory, period)
    _check_start(corrector, trajectory)
    places, speeds, changes = dense = [trajectory.sample(time, order) for order in range(3)]
    if trajectory.velocity is None:
        speeds[-1] = 0.0  # The controller stops at the last point.
    position, velocity, acceleration = np.zeros((3, len(time), len(model.joints)))
    if has_urdf:
        position[:] = _current_pose(corrector, moved=shared)
    for whole, part in zip((position, velocity, acceleration), dense, strict=True):
        whole[:, ours] = part[:, theirs]

    control = ControlStep(model, corrector.limits, corrector.adaptation.predict)
    torque = _correction(corrector, control, time, position, velocity)
    if add_rigid_body:
        velocity[-1] = acceleration[-1] = 0.0  # The controller holds the last point at rest.
        (rigid,) = control.terms(
            stack_signals(position, velocity, acceleration=acceleration), "rigid_body"
        )
        _check_effort(model, time, rigid[:, ours], ours)
        torque += rigid

    effort = np.zeros_like(places)
    if trajectory.effort is not None:
        effort = Trajectory(trajectory.joints, trajectory.time, trajectory.effort).sample(time)
    effort[:, theirs] += torque[:, ours]
    # Keep linear interpolation: given velocities, the controller would use splines.
    if trajectory.velocity is None:
        return Trajectory(trajectory.joints, time, places, effort=effort)
    accelerations = None if trajectory.acceleration is None else changes
    return Trajectory(trajectory.joints, time, places, speeds, accelerations, effort)


def _dense_times(trajectory: Trajectory, period: float) -> Floats:
    """Return the times at which to resample a trajectory, at most `period` seconds apart.

    Every original waypoint's time is included, and each interval is divided into equal steps.
    """
    if len(trajectory.time) < 2 or not trajectory.timed():
        raise InputError(
            "The trajectory needs two or more points, starting from the current pose, each with "
            "a later time_from_start than the last."
        )
    if not 1e-4 <= period < math.inf:
        raise InputError(f"period is {period}; it must be at least 0.0001 s.")
    steps = np.maximum(np.ceil(np.diff(trajectory.time) / period - 1e-6), 1).astype(int)
    if steps.sum() >= MAX_POINTS:
        raise InputError(
            f"That would be {steps.sum() + 1} points, and the limit is {MAX_POINTS}: "
            "split the trajectory, or ask for a longer period."
        )
    reached = np.concatenate([[0], np.cumsum(steps)])
    return np.interp(np.arange(reached[-1] + 1), reached, trajectory.time)


def _check_start(corrector: Corrector, trajectory: Trajectory) -> None:
    """Raise InputError if the trajectory's first point is far from the arm's current pose.

    The controller would jump to that point, and the jump would get no feedforward torque.
    """
    described = moving_joints(corrector.model.source.urdf)
    for name, now in zip(corrector.model.joints, corrector.reader.measured.values[0], strict=True):
        if name not in trajectory.joints:
            continue
        start, joint = trajectory.position[0, trajectory.joints.index(name)], described.get(name)
        gap = wrap_angle(start - now) if joint and joint.continuous else start - now
        if abs(gap) > (LARGEST_START_DISTANCE if joint and joint.sliding else LARGEST_START_ANGLE):
            raise InputError(
                f"The trajectory starts with {name!r} at {start:.3f}, and the arm has it at "
                f"{now:.3f}: plan from the arm's current pose."
            )


def _check_effort(model: FrictionModel, time: Floats, rigid: Floats, joints: list[int]) -> None:
    """Raise InputError if a trajectory needs more rigid-body torque than the URDF's effort limit.

    Clipping the torque instead would make the arm fall behind. `rigid` is the torque in N m, with a
    row for each `time` and a column for each of the model's joint indices in `joints`.
    """
    limits = model.highest_limit[joints] / SHARE_OF_MOTOR
    if len(beyond := np.argwhere(abs(rigid) > limits)):
        row, column = beyond[0]
        raise InputError(
            f"At {time[row]:.2f} s, {model.joints[joints[column]]!r} would need "
            f"{abs(rigid[row, column]):.0f} N m, and the URDF's effort limit is "
            f"{limits[column]:g}: slow the trajectory down."
        )


def _current_pose(corrector: Corrector, moved: list[str]) -> Floats:
    """Return the latest measured position of each of the model's joints, or NaN where it is stale.

    `moved` names the joints that the trajectory sets. InputError is raised if any other joint's
    position is unknown, because the rigid-body torque depends on it.
    """
    measured = corrector.reader.measured
    pose = np.where(measured.fresh, measured.values[0], np.nan)
    pairs = zip(corrector.model.joints, pose, strict=True)
    if unknown := [name for name, angle in pairs if name not in moved and not np.isfinite(angle)]:
        raise InputError(
            f"The load depends on {listed(unknown)}: put them in the trajectory, or publish "
            "their joint states."
        )
    return pose


def _correction(
    corrector: Corrector, control: ControlStep, time: Floats, position: Floats, velocity: Floats
) -> Floats:
    """Return the correction that the live node would publish while following this motion.

    The arm is taken to be at rest before and after the motion, and the torque ramps to its resting
    value by the last point, because the controller keeps applying that point's effort. `position`,
    `velocity` and the result have a row for each `time` and a column for each joint.
    """
    acceleration = causal_derivative(time, velocity, corrector.model.smoothing)
    ends = (1, 1), (0, 0)  # The arm is at rest before the first point and after the last.
    signals = stack_signals(
        np.pad(position, ends, mode="edge"),
        np.pad(velocity, ends),
        acceleration=np.pad(acceleration, ends),
    )
    signals[:, FIRST_SENSOR:] = corrector.inputs.signals[0, FIRST_SENSOR:]
    elapsed = np.concatenate([[LONG_STEP, 0.0], np.diff(time), [LONG_STEP]])
    torque = control.along(elapsed, signals, corrector.enabled * corrector.gate_share()).effort
    # The controller holds the last point's effort for ever, so it must be the torque at rest.
    reach = np.outer(time[-1] - time, corrector.limits.max_rate)
    return np.clip(torque[1:-1], torque[-1] - reach, torque[-1] + reach)
