"""Turns the latest messages into the inputs of a control step, and finds the faults in them."""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats, Structs
from localfit_ros.compiled import Box, box, compiled, compiled_in_place
from localfit_ros.friction.control.constants import (
    LARGEST_RATE,
    SENSOR_TIMEOUT,
    SMOOTHINGS,
    SPEED_SMOOTHING,
)
from localfit_ros.friction.control.derivatives import track_acceleration, track_speed
from localfit_ros.friction.control.dynamics import Dynamics, move_to
from localfit_ros.friction.control.records import JOINT_INPUT, Inputs, State
from localfit_ros.friction.curves import (
    ACCELERATION,
    FIRST_SENSOR,
    LOAD,
    POSITION,
    SIGNALS,
    VELOCITY,
)
from localfit_ros.friction.model import FrictionModel
from localfit_ros.named import LARGEST_READING
from localfit_ros.robot.joints import SENSORS, LatestJoints
from localfit_ros.robot.regressor import torque_of

# How one joint's motion is estimated, and what the last step left for the next.
_TRACKER = np.dtype(
    [
        ("speed_filter", float, 2),
        ("acceleration_filter", float, 2),  # For the signals, which may be the reference's.
        ("measured_filter", float, 2),  # For the measured acceleration.
        ("smoothing", float),
        ("speed_from_position", bool),
        ("corrected", bool),
        ("referenced", bool),
        ("faulty", bool),  # Whether the joint's own input was unusable.
    ],
    align=True,
)


class _Topic(NamedTuple):
    """The arrays of a `LatestJoints`, which compiled code can read."""

    values: Floats
    fresh: Flags
    steps: Floats
    periods: Floats


class _Sources(NamedTuple):
    measured: _Topic
    reference: _Topic
    controller: _Topic
    sensors: tuple[_Topic, ...]
    trackers: Structs
    gravity_built_in: bool


class InputReader:
    """Holds the latest message on each input topic.

    Attributes:
        measured: The joint states: position, velocity and effort.
        reference: The desired position and velocity, and the controller's model torque.
        controller: The desired acceleration, the controller's own command, and that command with
            the correction added. These are as fresh as the reference is.
        sensors: The latest reading of each of SENSORS, by its name.
        use_command: Compare the model with the controller's commands, and not with joint states.
    """

    def __init__(self, model: FrictionModel, timeout: float) -> None:
        self.measured = LatestJoints(model.joints, 3, timeout)
        self.reference = LatestJoints(model.joints, 3, timeout)
        self.controller = LatestJoints(model.joints, 3, math.inf)
        self.sensors = {name: LatestJoints(model.joints, 1, SENSOR_TIMEOUT) for name in SENSORS}
        self.use_command = False
        self.trackers = trackers = np.zeros(len(model.joints), _TRACKER)
        trackers["smoothing"], trackers["corrected"] = model.smoothing, model.curves.formula.any(1)
        trackers["speed_from_position"] = model.speed_from_position
        self.restart()
        measured, reference, controller, *sensors = (
            _Topic(one.values, one.fresh, one.steps, one.periods)
            for one in (self.measured, self.reference, self.controller, *self.sensors.values())
        )
        built_in = model.source.gravity_built_in
        self._sources = box(
            _Sources(measured, reference, controller, tuple(sensors), trackers, built_in)
        )

    def read(self, dynamics: Box[Dynamics], elapsed: float) -> Inputs:
        """Return the inputs of one step, which comes `elapsed` seconds after the last one."""
        inputs = _read(self._sources, dynamics, elapsed, self.use_command)
        # These age after they are read, so that a message since the last step has an age of zero.
        for topic in self.reference, *self.sensors.values():
            topic.grow_older(elapsed)
        return inputs

    def restart(self) -> None:
        """Reset the filters, because the motion before a gap says nothing about the present."""
        for name in "speed_filter", "acceleration_filter", "measured_filter":
            self.trackers[name] = np.nan


@compiled
def _read(
    boxed: Box[_Sources], dynamics: Box[Dynamics], elapsed: float, use_command: bool
) -> Inputs:
    sources, count = boxed.contents, len(boxed.contents.trackers)
    signals = np.full((1, len(SIGNALS), count), np.nan)
    measured, joints = signals[0].copy(), np.zeros((1, count), JOINT_INPUT)
    for joint in range(count):
        _read_measured_motion(sources, joint, elapsed, measured)
        _choose_motion(sources, joint, elapsed, measured, signals[0], joints[0])
    valid = _spread_faults(sources, len(dynamics.contents.parameters) > 0, measured, joints[0])
    _read_efforts(sources, dynamics.contents, use_command, measured, joints[0])
    return Inputs(np.full(1, elapsed), signals, joints, valid and elapsed > 0)


@compiled_in_place
def _read_measured_motion(sources: _Sources, joint: int, elapsed: float, measured: Floats) -> None:
    """Fill in one joint's position, velocity and acceleration in the `measured` signals."""
    position, velocity, _ = sources.measured.values[:, joint]
    step, tracker = sources.measured.steps[joint], sources.trackers[joint]
    if tracker["speed_from_position"]:
        velocity = track_speed(tracker["speed_filter"], position, step, SPEED_SMOOTHING)
    if np.isnan(step) or not abs(velocity) < LARGEST_RATE or tracker["faulty"]:
        tracker["measured_filter"][0] = np.nan
    measured[POSITION, joint], measured[VELOCITY, joint] = position, velocity
    measured[ACCELERATION, joint] = track_acceleration(
        tracker["measured_filter"], velocity, elapsed, tracker["smoothing"]
    )


@compiled_in_place
def _choose_motion(
    sources: _Sources, joint: int, elapsed: float, measured: Floats, state: Floats, joints: Structs
) -> None:
    """Fill in one joint's signals from its reference, or else from its measured motion."""
    position, velocity = measured[POSITION, joint], measured[VELOCITY, joint]
    given, tracker = joints[joint], sources.trackers[joint]
    wanted_position, wanted_velocity, model_torque = sources.reference.values[:, joint]
    referenced = sources.reference.fresh[joint] and abs(wanted_velocity) < LARGEST_RATE
    if referenced:
        velocity, state[LOAD, joint] = wanted_velocity, model_torque

    if not sources.measured.fresh[joint]:
        given["fault"] = State.STALE.value
    elif not (abs(position) < LARGEST_READING and abs(velocity) < LARGEST_RATE):
        given["fault"] = State.INVALID.value  # A reference is no cure for a dead position sensor.
    faulty = given["fault"] != State.ACTIVE
    if referenced and abs(wanted_position) < LARGEST_READING:
        position = wanted_position
    state[POSITION, joint] = position if abs(position) < LARGEST_READING else 0.0
    state[VELOCITY, joint] = velocity = 0.0 if faulty else velocity

    # A jump from one source of velocity to another is not an acceleration.
    restarted = np.isnan(sources.measured.steps[joint])
    if referenced != tracker["referenced"] or restarted or tracker["faulty"]:
        tracker["acceleration_filter"][0] = np.nan
    smoothing, period = tracker["smoothing"], sources.reference.periods[joint]
    if referenced and period > 1.5 * elapsed:  # A slower reference changes its velocity in steps.
        smoothing = min(max(smoothing, 2 * period), max(SMOOTHINGS))
    state[ACCELERATION, joint] = track_acceleration(
        tracker["acceleration_filter"], velocity, elapsed, smoothing
    )
    for number, sensor in enumerate(sources.sensors):
        if sensor.fresh[joint]:
            state[FIRST_SENSOR + number, joint] = sensor.values[0, joint]
    tracker["referenced"] = given["referenced"] = referenced
    tracker["faulty"] = faulty


@compiled_in_place
def _spread_faults(sources: _Sources, needs_pose: bool, measured: Floats, joints: Structs) -> bool:
    """Mark the joints that must get no torque, and return whether every input was usable."""
    valid, pose_fault = True, State.ACTIVE.value
    for joint, position in enumerate(measured[POSITION]):
        valid &= joints[joint]["fault"] == State.ACTIVE
        if not (sources.measured.fresh[joint] and abs(position) < LARGEST_READING):
            pose_fault = joints[joint]["fault"]
    for joint in range(len(joints)):
        if needs_pose and pose_fault != State.ACTIVE:
            joints[joint]["fault"] = pose_fault  # One unknown position spoils every joint's load.
        elif not sources.trackers[joint]["corrected"]:
            joints[joint]["fault"] = State.UNCORRECTED.value
    return valid


@compiled_in_place
def _read_efforts(
    sources: _Sources, dynamics: Dynamics, use_command: bool, measured: Floats, joints: Structs
) -> None:
    """Fill in what the arm and its controller report, and the load of the measured motion."""
    regressor, parameters = dynamics.regressor, dynamics.parameters
    move_to(regressor, measured)
    for joint in range(len(joints)):
        given, whole = joints[joint], regressor.whole[joint]
        acceleration, command, total = sources.controller.values[:, joint]
        given["reference_acceleration"], given["command"] = acceleration, command
        given["measured_velocity"] = measured[VELOCITY, joint]
        load = torque_of(whole, parameters) + torque_of(whole, dynamics.change.parameters)
        given["measured_load"] = load if len(parameters) else np.nan
        _, _, given["measured_effort"] = sources.measured.values[:, joint]
        if use_command:
            if sources.gravity_built_in:
                total += torque_of(regressor.gravity[joint], parameters)
            given["measured_effort"] = total if given["referenced"] else np.nan
