"""The joint trajectories that the simulated arm tracks. Each trajectory starts at rest."""

import numpy as np
from scipy.interpolate import CubicSpline

from localfit_ros.arrays import Floats
from localfit_ros.friction.fitting.identification.design import informative_excitation
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.harness.arm import HOME, JOINTS, NAMES
from localfit_ros.robot.trajectory import Trajectory

_WAYPOINT_PERIOD = 0.05  # Seconds.
_PAUSE = 0.5  # Seconds at rest before a sweep or a ramp, in which the node ramps its gain up.
_FADE = 1.0  # Seconds in which a sweep starts and stops.
_RAMP_SPEED = 0.3  # rad/s


def training(duration: float, seed: int, urdf: str) -> Trajectory:
    """Return the excitation trajectory on which the simulated arm's models are fitted.

    The trajectory lasts `duration` seconds, and is what `localfit excite --range 0.7 --speed 1`
    writes.
    """
    body = RigidBody(urdf, NAMES)
    return informative_excitation(
        body, JOINTS, HOME.tolist(), seed, reach=0.7, speed=1.0, duration=duration
    )


def sweep(duration: float, seed: int, rest: float = 0.0, centre: Floats = HOME) -> Trajectory:
    """Return a test trajectory in which each joint follows a sum of two random sine waves.

    The motion fades in and out around the joint angles `centre` within `duration` seconds. The arm
    then stays at `centre` for another `rest` seconds.
    """
    random = np.random.default_rng(seed)
    time = _waypoint_times(duration + rest)
    position = np.zeros((len(time), len(NAMES)))
    for amplitude, slowest, fastest in (0.35, 0.1, 0.2), (0.1, 0.3, 0.5):
        hertz, phase = random.uniform(slowest, fastest, len(NAMES)), random.random(len(NAMES))
        position += amplitude * np.sin(2 * np.pi * (hertz * time[:, None] + phase))
    fade = _smooth_step((time - _PAUSE) / _FADE) * _smooth_step((duration - time) / _FADE)
    return _through(time, centre + fade[:, None] * position)


def stray(known: Trajectory, duration: float) -> Trajectory:
    """Return a trajectory that leaves the training trajectory `known`, to test the distance gate.

    The result follows `known` for `duration` seconds, but after the first second a growing offset
    is added to the first joint.
    """
    time = _waypoint_times(duration)
    position = known.sample(time)
    position[:, 0] += 1.5 * _smooth_step((time - 1) / (duration - 1))
    return _through(time, position)


def ramp(directions: Floats, duration: float) -> Trajectory:
    """Return a trajectory that pauses at the home pose, and then moves at constant joint speed.

    `directions` holds 1 or -1 for each joint, and `duration` is the total time in seconds.
    """
    end = HOME + _RAMP_SPEED * directions * (duration - _PAUSE)
    return Trajectory(NAMES, np.array([0, _PAUSE, duration]), np.array([HOME, HOME, end]))


def stay(pose: Floats, duration: float) -> Trajectory:
    """Return a motion that stays in one pose."""
    return Trajectory(NAMES, np.array([0, duration]), np.array([pose, pose]))


def _waypoint_times(duration: float) -> Floats:
    return np.linspace(0, duration, round(duration / _WAYPOINT_PERIOD) + 1)


def _smooth_step(progress: Floats) -> Floats:
    """Return a minimum-jerk step, which rises from 0 to 1 as `progress` goes from 0 to 1."""
    s = np.clip(progress, 0, 1)
    return s**3 * (10 - 15 * s + 6 * s**2)


def _through(time: Floats, position: Floats) -> Trajectory:
    spline = CubicSpline(time, position, bc_type="clamped")
    return Trajectory(NAMES, time, position, spline(time, 1), spline(time, 2))
