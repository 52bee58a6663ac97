"""Which motion a control step works from, and whether it can be trusted."""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats
from localfit_ros.compiled import Box, box, compiled, compiled_in_place
from localfit_ros.friction.control.derivatives import (
    SMOOTHINGS,
    SPEED_SMOOTHING,
    track_acceleration,
    track_speed,
)
from localfit_ros.friction.control.dynamics import Dynamics, evaluate_dynamics, identified_torque
from localfit_ros.friction.control.limits import State
from localfit_ros.friction.control.torque import Inputs, Measured
from localfit_ros.friction.curves import ACCELERATION, LOAD, POSITION, TEMPERATURE, VELOCITY
from localfit_ros.friction.model import FrictionModel
from localfit_ros.robot.joints import LatestJoints
from localfit_ros.robot.regressor import torque_of

# The rows of `InputReader.controller.values`.
WANTED_ACCELERATION, OWN_EFFORT, TOTAL_EFFORT = range(3)

_FASTEST, _FARTHEST = 1e3, 1e9  # rad/s and rad. Anything beyond is a fault, and not a motion.
_TEMPERATURE_TIMEOUT = 60.0


class _Topics(NamedTuple):
    """The latest (channels, J) values of each topic, and which joints are fresh."""

    measured: Floats
    measured_fresh: Flags
    measured_steps: Floats
    reference: Floats
    reference_fresh: Flags
    reference_periods: Floats
    controller: Floats
    temperature: Floats
    temperature_fresh: Flags


class _Sensing(NamedTuple):
    """How each joint's motion is worked out."""

    corrected: Flags
    speed_from_position: Flags
    smoothing: Floats
    speed_filter: Floats  # (J, 2)
    acceleration_filter: Floats  # (J, 2)
    measured_filter: Floats  # (J, 2): for the measured acceleration.
    measured: Floats  # (5, J): the signals of the measured motion.
    effort: Floats  # In the same terms as the effort that the model was fitted on.
    effort_from_controller: Flags  # (1,)
    gravity_built_in: bool
    faulty: Flags


class _Sources(NamedTuple):
    topics: _Topics
    sensing: _Sensing
    dynamics: Dynamics
    inputs: Inputs


class InputReader:
    """Turns the latest messages into the inputs of a step."""

    def __init__(self, model: FrictionModel, timeout: float) -> None:
        count = len(model.joints)
        self.measured = LatestJoints(model.joints, 3, timeout)  # Position, velocity and effort.
        self.reference = LatestJoints(model.joints, 3, timeout)  # The same, with model torque.
        self.controller = LatestJoints(model.joints, 3, math.inf)  # As fresh as the reference is.
        self.temperature = LatestJoints(model.joints, 1, _TEMPERATURE_TIMEOUT)
        self.inputs = Inputs.empty(count)
        self.position = self.measured.values[0]
        self._effort_is_command = model.source.effort_is_command
        measured, effort = np.zeros_like(self.inputs.signals), np.zeros(count)
        self.feedback = Measured(speed=measured[VELOCITY], effort=effort)
        self.faulty = np.zeros(count, dtype=bool)  # Whether a joint's own input is unusable.
        self.dynamics = Dynamics.of(model)
        topics = _Topics(
            self.measured.values,
            self.measured.fresh,
            self.measured.steps,
            self.reference.values,
            self.reference.fresh,
            self.reference.periods,
            self.controller.values,
            self.temperature.values,
            self.temperature.fresh,
        )
        self._sensing = _Sensing(
            np.asarray(model.curves.formula.any(axis=1)),
            model.speed_from_position,
            model.smoothing,
            np.full((count, 2), np.nan),
            np.full((count, 2), np.nan),
            np.full((count, 2), np.nan),
            measured,
            effort,
            np.zeros(1, dtype=bool),
            model.source.gravity_built_in,
            self.faulty,
        )
        self._sources = box(_Sources(topics, self._sensing, self.dynamics, self.inputs))

    def read(self, elapsed: float) -> bool:
        """Fill `inputs` in, `elapsed` seconds after the last time. False if a joint is faulty."""
        valid = _read(self._sources, elapsed)
        # Age these after reading, so that what arrived since the last step had age zero.
        self.reference.grow_older(elapsed)
        self.temperature.grow_older(elapsed)
        return valid

    def use_commanded_effort(self) -> None:
        """From now on, compare a model of commands with the controller's commands.

        The effort in joint states may be another torque, as it is in Gazebo or on a Franka.
        """
        self._sensing.effort_from_controller[0] = self._effort_is_command

    def restart(self) -> None:
        """Forget the recent motion, after a gap."""
        sensing = self._sensing
        sensing.speed_filter[:] = sensing.acceleration_filter[:] = sensing.measured_filter[:] = (
            np.nan
        )


@compiled
def _read(sources: Box[_Sources], elapsed: float) -> bool:
    topics, sensing, dynamics, inputs = sources.contents
    valid = _read_joints(topics, sensing, len(dynamics.parameters) > 0, elapsed, inputs)
    identified_torque(dynamics, sensing.measured, sensing.measured[LOAD])
    _read_effort(topics, sensing, dynamics, inputs)
    evaluate_dynamics(dynamics, inputs.signals, inputs.dynamic)
    # Effort belongs to the measured motion. What a tracking error takes is no error of the model.
    for joint, load in enumerate(sensing.measured[LOAD]):
        departure = load - inputs.signals[LOAD, joint] if len(dynamics.parameters) else 0.0
        inputs.dynamic.departure[joint] = departure if np.isfinite(departure) else 0.0
    return valid


@compiled_in_place
def _read_effort(topics: _Topics, sensing: _Sensing, dynamics: Dynamics, inputs: Inputs) -> None:
    """The regressor of `dynamics` must be that of the measured pose."""
    for joint, effort in enumerate(topics.measured[2]):
        sensing.effort[joint] = effort
        if sensing.effort_from_controller[0]:
            total = topics.controller[TOTAL_EFFORT, joint] if inputs.referenced[joint] else np.nan
            if sensing.gravity_built_in:
                total += torque_of(dynamics.regressor.gravity[joint], dynamics.parameters)
            sensing.effort[joint] = total


@compiled_in_place
def _read_joints(
    topics: _Topics, sensing: _Sensing, needs_pose: bool, elapsed: float, inputs: Inputs
) -> bool:
    """Returns whether every joint is valid."""
    signals, pose_fault = inputs.signals, State.ACTIVE
    for joint in range(len(inputs.faults)):
        _read_measured(topics, sensing, joint, elapsed)
        measured_position = sensing.measured[POSITION, joint]
        velocity = sensing.measured[VELOCITY, joint]
        position, load = measured_position, np.nan
        wanted_position, wanted_velocity, model_torque = topics.reference[:, joint]
        referenced = topics.reference_fresh[joint] and abs(wanted_velocity) < _FASTEST
        if referenced:
            velocity, load = wanted_velocity, model_torque
            if abs(wanted_position) < _FARTHEST:
                position = wanted_position

        fault = State.ACTIVE
        if not topics.measured_fresh[joint]:
            fault = pose_fault = State.STALE
        elif not abs(measured_position) < _FARTHEST:  # A reference is no cure for a dead sensor.
            fault = pose_fault = State.INVALID
        elif not abs(velocity) < _FASTEST:
            fault = State.INVALID
        if fault != State.ACTIVE:
            position, velocity = position if abs(position) < _FARTHEST else 0.0, 0.0

        # A jump from one source of speed to another is not an acceleration.
        acceleration_filter = sensing.acceleration_filter[joint]
        restarted = np.isnan(topics.measured_steps[joint])
        if referenced != inputs.referenced[joint] or restarted or sensing.faulty[joint]:
            acceleration_filter[:] = np.nan
        signals[POSITION, joint], signals[VELOCITY, joint] = position, velocity
        smoothing, period = sensing.smoothing[joint], topics.reference_periods[joint]
        if referenced and period > 1.5 * elapsed:  # Its speed comes in steps.
            smoothing = min(max(smoothing, 2 * period), SMOOTHINGS[0])
        acceleration = track_acceleration(acceleration_filter, velocity, elapsed, smoothing)
        signals[ACCELERATION, joint] = acceleration
        signals[LOAD, joint] = load
        known = topics.temperature_fresh[joint]
        signals[TEMPERATURE, joint] = topics.temperature[0, joint] if known else np.nan
        inputs.referenced[joint], inputs.faults[joint] = referenced, fault
        sensing.faulty[joint] = fault != State.ACTIVE

    for joint in range(len(inputs.faults)):
        if needs_pose and pose_fault != State.ACTIVE:
            inputs.faults[joint] = pose_fault  # One unknown position spoils every joint's load.
        elif not sensing.corrected[joint]:
            inputs.faults[joint] = State.UNCORRECTED
    return not sensing.faulty.any()


@compiled_in_place
def _read_measured(topics: _Topics, sensing: _Sensing, joint: int, elapsed: float) -> None:
    position, velocity, _ = topics.measured[:, joint]
    step, tracker = topics.measured_steps[joint], sensing.measured_filter[joint]
    if sensing.speed_from_position[joint]:
        velocity = track_speed(sensing.speed_filter[joint], position, step, SPEED_SMOOTHING)
    if np.isnan(step) or not abs(velocity) < _FASTEST or sensing.faulty[joint]:
        tracker[:] = np.nan
    acceleration = track_acceleration(tracker, velocity, elapsed, sensing.smoothing[joint])
    sensing.measured[POSITION, joint], sensing.measured[VELOCITY, joint] = position, velocity
    sensing.measured[ACCELERATION, joint] = acceleration
