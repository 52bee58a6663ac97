"""The correction along a whole trajectory, for a controller that adds `effort` itself."""

import math

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled
from localfit_ros.errors import InputError
from localfit_ros.friction.acceleration import causal_acceleration
from localfit_ros.friction.corrector import Corrector
from localfit_ros.friction.curves import TEMPERATURE
from localfit_ros.friction.limits import (
    GAIN,
    MAX_RATE,
    MAX_TORQUE,
    REFERENCE_DEAD_BAND,
    motion_share,
)
from localfit_ros.named import listed
from localfit_ros.trajectory import MAX_POINTS, Trajectory

DEFAULT_PERIOD = 0.005


def add_feedforward(
    corrector: Corrector,
    trajectory: Trajectory,
    *,
    period: float = DEFAULT_PERIOD,
    add_rigid_body: bool = False,
) -> Trajectory:
    """`trajectory`, resampled, with the correction added to any effort that it has."""
    model, body = corrector.model, corrector.model.rigid_body()
    if add_rigid_body and body is None:
        raise InputError("add_rigid_body needs a model that was fitted with --urdf.")
    shared = [name for name in trajectory.joints if name in model.joints]
    if not shared:
        raise InputError(f"The trajectory has none of the model's joints: {listed(model.joints)}.")
    theirs = [trajectory.joints.index(name) for name in shared]
    ours = [model.joints.index(name) for name in shared]

    time = _dense_times(trajectory, period)
    dense = [trajectory.sample(time, derivative) for derivative in range(3)]
    if trajectory.velocity is None:
        dense[1][-1] = 0.0  # The controller stops at the last point.
    position, velocity, acceleration = np.zeros((3, len(time), len(model.joints)))
    if body is not None:
        position[:] = _current_pose(corrector, moved=shared)
    for whole, part in zip((position, velocity, acceleration), dense, strict=True):
        whole[:, ours] = part[:, theirs]

    lagged = causal_acceleration(time, velocity)
    load = (
        np.full(position.shape, np.nan)
        if body is None
        else body.torques(position, velocity, lagged)
    )
    temperature = np.broadcast_to(corrector.signals[TEMPERATURE], position.shape)
    signals = np.stack([velocity, lagged, load, position, temperature], axis=1)
    torque, _ = (model.curves_without_load if body is None else model.curves).predict(signals)
    if learner := corrector.adaptation.learner:
        torque += learner.predict_many(signals)
    torque *= corrector.bounds[GAIN] * corrector.enabled * corrector.gate_share()
    _shape(time, velocity, corrector.bounds[MAX_TORQUE], corrector.bounds[MAX_RATE], torque)
    if add_rigid_body and body is not None:
        torque += body.torques(position, velocity, acceleration)

    effort = np.zeros_like(dense[0])
    if trajectory.effort is not None:
        effort = Trajectory(trajectory.joints, trajectory.time, trajectory.effort).sample(time)
    effort[:, theirs] += torque[:, ours]
    # Lines stay lines: a velocity at a corner would make the controller bend them.
    speeds = None if trajectory.velocity is None else dense[1]
    accelerations = None if speeds is None or trajectory.acceleration is None else dense[2]
    return Trajectory(trajectory.joints, time, dense[0], speeds, accelerations, effort)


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


def _current_pose(corrector: Corrector, moved: list[str]) -> Floats:
    """Joints that a trajectory leaves alone stay where they are, which must be known."""
    pose = corrector.pose()
    pairs = zip(corrector.model.joints, pose, strict=True)
    if unknown := [name for name, angle in pairs if name not in moved and not np.isfinite(angle)]:
        raise InputError(
            f"The load depends on {listed(unknown)}: put them in the trajectory, or publish "
            "their joint states."
        )
    return pose


@compiled
def _shape(time: Floats, velocity: Floats, most: Floats, rate: Floats, torque: Floats) -> None:
    """Apply the dead band, the clamp and the rate limit, from zero and back to zero."""
    for joint in range(torque.shape[1]):
        torque[0, joint] = 0.0
        for row in range(1, len(time)):
            wanted = torque[row, joint] * motion_share(velocity[row, joint], REFERENCE_DEAD_BAND)
            reach = min(most[joint], rate[joint] * (time[-1] - time[row]))
            change = rate[joint] * (time[row] - time[row - 1])
            last = torque[row - 1, joint]
            torque[row, joint] = min(max(wanted, last - change, -reach), last + change, reach)
