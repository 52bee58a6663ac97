"""The record types that the stages of a friction control step pass to each other.

One call handles n time steps of J joints, and n is 1 in a live node. Most values are NumPy
structured arrays of shape (n, J), which compiled code can read and return as cheaply as one plain
array. Torques are in the model's unit, which is usually N m.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats, Ints, Structs
from localfit_ros.friction.curves import VELOCITY
from localfit_ros.robot.regressor import MOMENTS


class State(IntEnum):
    """The status of one joint's correction, such as active, at rest, limited or without input.

    The values match the constants in FrictionCorrection.msg.
    """

    ACTIVE = 0
    AT_REST = 1
    UNCORRECTED = 2
    DISABLED = 3
    STALE = 4
    INVALID = 5
    GATED = 6
    LIMITED = 7
    ASSISTING = 8
    NO_REFERENCE = 9


# What a step knows about a joint besides the model's signals. NaN marks a value that is unknown.
JOINT_INPUT = np.dtype(
    [
        ("measured_velocity", float),
        ("measured_effort", float),  # In the unit of the training logs.
        ("measured_load", float),  # The rigid-body torque of the measured motion.
        ("reference_acceleration", float),  # As the controller reports it, with no filter's lag.
        ("command", float),  # The controller's own torque, without the correction.
        ("referenced", bool),  # Whether the signals are the reference's, and not the measured ones.
        ("fault", np.uint8),  # State.ACTIVE, or the reason why the joint must get no torque.
    ],
    align=True,
)

# What the fitted model gives for a joint.
MODEL_TERMS = np.dtype(
    [
        ("rigid_body", float),  # The URDF's or the controller's torque. It is not in a correction.
        ("load", float),  # The rigid-body torque with the identified masses.
        ("gravity", float),  # The part of `load` that gravity causes.
        ("friction", float),  # The joint's own formula and local fits.
        ("explained", float),  # The rest of the correction: mass errors, springs and shared motors.
        ("holding", float),  # The part of the correction that depends on the pose alone.
        ("uncertainty", float),  # How wrong `holding` may be, in a pose beyond the training data.
        ("trust", float),  # 1 near the training data, falling to 0 far from it.
        ("unit_payload", float, MOMENTS),  # The torque of 1 kg, and of 1 kg m along each axis.
        ("unit_weight", float, MOMENTS),  # The part of that which gravity causes.
    ]
)

# What online learning adds for a joint.
LEARNED = np.dtype(
    [
        ("friction", float),  # The change in friction that the online learner (LWPR) predicts.
        ("payload", float),  # The payload's weight and inertia, and the friction that they cause.
        ("weight", float),  # The part of `payload` that gravity causes.
    ]
)

# The fields of a `Correction`, as compiled code returns them.
OUTPUT = np.dtype(
    [("effort", float), ("holding", float), ("trust", float), ("states", np.uint8)], align=True
)


class Inputs(NamedTuple):
    """The inputs for n consecutive control steps: time steps, joint motion and measurements."""

    elapsed: Floats  # (n,): the seconds since the step before.
    signals: Floats  # (n, SIGNALS, J): the reference motion, or else the measured motion.
    joints: Structs  # (n, J) of JOINT_INPUT.
    measured: bool = False  # Whether the measurements can be compared with the model.

    @classmethod
    def along(cls, elapsed: Floats, signals: Floats) -> "Inputs":
        """Return control step inputs that follow a reference motion, with no measurements.

        Args:
            elapsed: The seconds since the previous step, for each of n steps.
            signals: The reference motion from `stack_signals`, with shape (n, SIGNALS, J). A joint
                is marked as invalid wherever its velocity is NaN.
        """
        unknown = np.isnan(signals[:, VELOCITY])
        joints = np.full(unknown.shape, np.array((*[np.nan] * 5, True, 0), JOINT_INPUT))
        joints["fault"][unknown] = State.INVALID
        return cls(np.ascontiguousarray(elapsed), np.ascontiguousarray(signals), joints)


class Correction(NamedTuple):
    """The torque to add to each joint's command, with its trust and status.

    Trust is 1 near the training data, and falls to 0 far from it. Arrays have shape (J,) for one
    control step of J joints, and (n, J) for n steps.
    """

    effort: Floats  # The torque to add to the controller's own.
    holding: Floats  # The part of `effort` that carries weight, and so must never drop at once.
    trust: Floats  # 1 near the training data, falling to 0 far from it.
    states: Ints  # The `State` of each joint.

    @classmethod
    def of(cls, output: Structs) -> "Correction":
        """Convert a control step's structured array of OUTPUT records into a `Correction`."""
        return cls(output["effort"], output["holding"], output["trust"], output["states"])
