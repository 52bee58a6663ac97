"""The correction along a whole trajectory, for a controller that adds `effort` itself."""

import math

import numpy as np

from localfit_ros.arrays import Floats, wrap_angle
from localfit_ros.errors import InputError
from localfit_ros.friction.ceiling import SHARE_OF_MOTOR
from localfit_ros.friction.control.corrector import Corrector
from localfit_ros.friction.control.derivatives import causal_derivative
from localfit_ros.friction.control.dynamics import Dynamics
from localfit_ros.friction.control.online.weighing import payload_along
from localfit_ros.friction.control.torque import SETTLED, MotionRows, along_motion
from localfit_ros.friction.curves import ACCELERATION, POSITION, SIGNALS, TEMPERATURE, VELOCITY
from localfit_ros.friction.model import FrictionModel
from localfit_ros.named import listed
from localfit_ros.robot.trajectory import MAX_POINTS, Trajectory
from localfit_ros.urdf import moving_joints

DEFAULT_PERIOD = 0.005

# From the arm's pose to the first point, in rad and m. An arm that has sagged is well within them.
_FARTHEST_START, _FARTHEST_SLIDE = 0.1, 0.02


def add_feedforward(
    corrector: Corrector,
    trajectory: Trajectory,
    *,
    period: float = DEFAULT_PERIOD,
    add_rigid_body: bool = False,
) -> Trajectory:
    """`trajectory`, resampled, with the correction added to any effort that it has."""
    model, body = corrector.model, corrector.model.rigid_body()
    if corrector.settings.add_rigid_body:
        raise InputError(
            "The stream carries the whole torque, as the parameter add_rigid_body is set, so the "
            "arm would get it twice: send the trajectory to the controller as it is."
        )
    if add_rigid_body and body is None:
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
    if body is not None:
        position[:] = _current_pose(corrector, moved=shared)
    for whole, part in zip((position, velocity, acceleration), dense, strict=True):
        whole[:, ours] = part[:, theirs]

    torque = _correction(corrector, time, position, velocity)
    if add_rigid_body and body is not None:
        rigid = body.torques(position, velocity, acceleration)
        rigid[-1] = body.gravity(position[-1])  # It is held at rest, for ever.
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
    """The waypoints' times, with even steps of at most `period` between them."""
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
    """The controller would cross any gap at whatever speed it took, with no correction."""
    described = moving_joints(corrector.model.source.urdf)
    for name, now in zip(corrector.model.joints, corrector.reader.position, strict=True):
        if name not in trajectory.joints:
            continue
        start, joint = trajectory.position[0, trajectory.joints.index(name)], described.get(name)
        gap = wrap_angle(start - now) if joint and joint.continuous else start - now
        if abs(gap) > (_FARTHEST_SLIDE if joint and joint.sliding else _FARTHEST_START):
            raise InputError(
                f"The trajectory starts with {name!r} at {start:.3f}, and the arm has it at "
                f"{now:.3f}: plan from the arm's current pose."
            )


def _check_effort(model: FrictionModel, time: Floats, rigid: Floats, joints: list[int]) -> None:
    """Gravity and inertia cannot be clamped, as the arm would fall behind. So refuse too much."""
    limits = model.torque_ceiling[joints] / SHARE_OF_MOTOR
    if len(beyond := np.argwhere(abs(rigid) > limits)):
        row, column = beyond[0]
        raise InputError(
            f"At {time[row]:.2f} s, {model.joints[joints[column]]!r} would need "
            f"{abs(rigid[row, column]):.0f} N m, and the URDF's effort limit is "
            f"{limits[column]:g}: slow the trajectory down."
        )


def _current_pose(corrector: Corrector, moved: list[str]) -> Floats:
    """Joints that a trajectory leaves alone stay where they are, which must be known."""
    pose = np.where(corrector.reader.measured.fresh, corrector.reader.position, np.nan)
    pairs = zip(corrector.model.joints, pose, strict=True)
    if unknown := [name for name, angle in pairs if name not in moved and not np.isfinite(angle)]:
        raise InputError(
            f"The load depends on {listed(unknown)}: put them in the trajectory, or publish "
            "their joint states."
        )
    return pose


def _correction(corrector: Corrector, time: Floats, position: Floats, velocity: Floats) -> Floats:
    """What the stream would publish with this motion as its reference, from rest to rest."""
    model, adaptation, limits = corrector.model, corrector.adaptation, corrector.limits
    signals = np.full((len(time) + 2, len(SIGNALS), len(model.joints)), np.nan)
    signals[:, POSITION] = np.pad(position, ((1, 1), (0, 0)), mode="edge")
    signals[:, VELOCITY] = np.pad(velocity, ((1, 1), (0, 0)))
    acceleration = causal_derivative(time, velocity, model.smoothing)
    signals[:, ACCELERATION] = np.pad(acceleration, ((1, 1), (0, 0)))
    signals[:, TEMPERATURE] = corrector.reader.inputs.signals[TEMPERATURE]
    elapsed = np.concatenate([[SETTLED, 0.0], np.diff(time), [SETTLED]])

    dynamics = Dynamics.of(model)
    dynamics.choose_gravity(corrected=limits.correct_gravity)
    rows = MotionRows.fitted(elapsed, *dynamics.along(signals, holding=limits.correct_gravity))
    if adaptation.learner:
        rows.learned[:] = adaptation.learner.predict_many(signals)
        rows.payload[:] = payload_along(model, dynamics, signals, adaptation.applied_payload())
        rows.learned[:] *= adaptation.effort.confidence
    share = corrector.enabled * corrector.gate_share()
    torque = along_motion(model, rows, limits=limits, share=share).torque
    # The controller holds the last point's effort for ever.
    reach = np.outer(time[-1] - time, limits.max_rate)
    return np.clip(torque[1:-1], torque[-1] - reach, torque[-1] + reach)
