"""Turns the latest messages into the inputs of a control step, and flags stale or invalid data."""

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

# One joint's filter settings, and the state that is kept from one control step to the next.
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
    """One input topic's latest values, freshness and timing, in a form that compiled code can read.

    The arrays are shared with the topic's `LatestJoints`.
    """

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
    """Keeps the latest message on each input topic, and builds a control step's inputs from them.

    Attributes:
        measured: The joint states: position, velocity and effort.
        reference: The desired position and velocity, and the controller's rigid-body torque.
        controller: The desired acceleration, the controller's own command, and that command with
            the correction added. These have no timeout, and count as fresh while `reference` is.
        sensors: The latest readings of each slow sensor, such as temperature, by sensor name.
        use_command: Compare the model with the controller's commands, and not with the effort in
            the joint states.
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
        """Build one control step's inputs from the latest messages.

        Args:
            dynamics: The arm's model, which gives the rigid-body torque of the measured motion.
            elapsed: The seconds since the previous step.
        """
        inputs = _read(self._sources, dynamics, elapsed, self.use_command)
        # These age after they are read, so that a message since the last step has an age of zero.
        for topic in self.reference, *self.sensors.values():
            topic.grow_older(elapsed)
        return inputs

    def restart(self) -> None:
        """Reset the filters that estimate velocity and acceleration, after a gap in the messages.

        The motion before a gap says nothing about the present motion.
        """
        for name in "speed_filter", "acceleration_filter", "measured_filter":
            self.trackers[name] = np.nan


@compiled
def _read(
    boxed: Box[_Sources], dynamics: Box[Dynamics], elapsed: float, use_command: bool
) -> Inputs:
    """Build one control step's inputs from each topic's latest values, and update the filters.

    Each joint uses the controller's desired motion if that is fresh, and otherwise its measured
    motion. Joints with stale or invalid input are marked, so that they get no torque.

    Args:
        boxed: The latest values of each topic, and each joint's velocity and acceleration filters.
        dynamics: The arm's model, which gives the rigid-body torque of the measured motion.
        elapsed: The seconds since the previous step.
        use_command: Whether the controller's total command replaces the measured effort.
    """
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
    """Write one joint's measured position, velocity and acceleration into the array `measured`.

    The values come from the latest joint state in `sources`. Acceleration is estimated by a filter,
    and so is velocity if the model does not use the driver's velocity.
    """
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
    """Choose the motion at which to evaluate one joint's model, and write it into `state`.

    The controller's reference is used if it is fresh and valid, and otherwise the `measured`
    motion. The choice, and any stale or invalid input, is recorded in the joint's entry of
    `joints`.
    """
    position, velocity = measured[POSITION, joint], measured[VELOCITY, joint]
    given, tracker = joints[joint], sources.trackers[joint]
    wanted_position, wanted_velocity, model_torque = sources.reference.values[:, joint]
    referenced = sources.reference.fresh[joint] and abs(wanted_velocity) < LARGEST_RATE
    if referenced:
        velocity, state[LOAD, joint] = wanted_velocity, model_torque

    if not sources.measured.fresh[joint]:
        given["fault"] = State.STALE.value
    elif not (abs(position) < LARGEST_READING and abs(velocity) < LARGEST_RATE):
        given["fault"] = State.INVALID.value  # A dead sensor is a fault even with a reference.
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
    """Mark further joints that must get no torque, in the `fault` field of `joints`.

    `needs_pose` means that the model computes rigid-body torque, which depends on every joint's
    position. One stale or invalid position in `measured` then marks all the joints as faulty. If
    that does not happen, joints with no fitted friction are marked as UNCORRECTED.

    Returns:
        Whether every joint's position and velocity were fresh and valid.
    """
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
    """Write the measurements that the model is later compared with into each record of `joints`.

    They are the measured effort and velocity, the controller's command and desired acceleration,
    and the rigid-body torque of the `measured` motion. With `use_command`, the controller's total
    command replaces the measured effort.
    """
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
