"""Compares measured effort with the model, and raises an alarm when the model no longer fits."""

import math

import numpy as np

from localfit_ros.arrays import Floats, Struct, Structs
from localfit_ros.compiled import compiled_in_place
from localfit_ros.friction.control.constants import (
    ALARM,
    ALL_CLEAR,
    LOW_TRUST,
    MEMORY,
    OVERLOAD,
    SLOW_SPEED,
)
from localfit_ros.friction.curves import REFERENCE_DEAD_BAND, VELOCITY, motion_share, speed_trust
from localfit_ros.friction.effort_limits import SHARE_OF_MOTOR
from localfit_ros.friction.model import FrictionModel
from localfit_ros.learn.lwpr.slopes import dot

# What the fit found about a joint. Torques are in the model's unit.
JOINT_FACTS = np.dtype(
    [
        ("expected_error", float),  # The fit's RMS error, or 0 for a joint that was not fitted.
        ("largest_effort", float),  # No real measurement is larger.
        ("torque_constant", float),
        ("stiction", float),
        ("friction_by_load", float),  # Friction grows by this share of any extra load.
        ("slowest", float),  # In rad/s. A slower joint counts as at rest.
        ("fastest", float, 2),  # The fitted speeds, backwards and forwards.
        ("has_load", bool),  # Whether its effort includes the rigid-body torque.
    ],
    align=True,
)

# One joint's measured effort and the model's prediction. NaN marks a value that is not known.
COMPARISON = np.dtype(
    [
        ("effort", float),
        ("load", float),  # The rigid-body torque that the effort should include.
        ("fitted", float),  # The fitted correction. At rest it has no friction.
        ("residual", float),  # In motion: effort minus `load`, `fitted` and the payload's torque.
        ("error", float),  # `residual` minus LWPR's prediction, in units of the expected error.
        ("velocity", float),  # Of the reference, if there is one.
        ("moving", bool),
    ],
    align=True,
)


# An error ratio is a joint's recent RMS error in motion, divided by its expected error. A large
# error far from the training data says nothing about the arm, so it is averaged separately.
_MONITOR = np.dtype(
    [
        ("error_ratio", float),
        ("untrusted_ratio", float),
        ("too_fast", float),  # 1 while the joint is beyond its fitted speeds, then falling to 0.
        ("alarmed", bool),
    ],
    align=True,
)


def joint_facts(model: FrictionModel) -> Structs:
    """Collect the per-joint constants that the online effort checks need from a fitted model.

    They include the expected error, the static friction and the range of fitted speeds. The result
    has one JOINT_FACTS record for each joint.
    """
    facts, error = np.zeros(len(model.joints), JOINT_FACTS), model.expected_error
    facts["expected_error"] = error
    twice_the_rating = 2 * model.highest_limit / SHARE_OF_MOTOR
    facts["largest_effort"] = np.minimum(OVERLOAD * model.largest_effort, twice_the_rating)
    facts["torque_constant"] = model.source.torque_constants
    facts["stiction"], facts["friction_by_load"] = model.stiction(), model.friction_by_load
    facts["slowest"] = np.where(error > 0, np.maximum(2 * model.dead_band, SLOW_SPEED), np.inf)
    facts["fastest"] = model.curves.bounds[:, VELOCITY]
    facts["has_load"] = not model.source.effort_is_residual
    return facts


@compiled_in_place
def compare(facts: Struct, given: Struct, term: Struct, velocity: float, found: Struct) -> None:
    """Write one joint's measured effort, and the torque that the model predicts, into `found`.

    Args:
        facts: The joint's constants from the fit, such as its torque constant (JOINT_FACTS).
        given: The joint's measurements in this control step (JOINT_INPUT).
        term: The model's torque components for the joint (MODEL_TERMS).
        velocity: The velocity at which the model was evaluated, in rad/s.
        found: The COMPARISON record to fill in. Its `residual` and `error` are left to the caller.
    """
    # An arm that is blocked while its reference moves on must not wind the correction up.
    along = given["measured_velocity"] * np.sign(velocity)
    found["moving"] = math.isfinite(along) and min(along, abs(velocity)) > facts["slowest"]
    found["velocity"] = velocity
    found["effort"] = given["measured_effort"] * facts["torque_constant"]
    # Effort belongs to the measured motion, so torque due to tracking error is not a model error.
    tracking = given["measured_load"] - term["load"]
    load = term["rigid_body"] + (tracking if math.isfinite(tracking) else 0.0)
    found["load"] = load if facts["has_load"] else 0.0
    found["fitted"] = term["explained"] + term["friction"] * found["moving"]


@compiled_in_place
def payload_torque(facts: Struct, term: Struct, velocity: float, payload: Floats) -> float:
    """Return the torque, in N m, that a payload adds to one joint: weight, inertia and friction.

    Args:
        facts: The joint's constants from the fit, which say how friction grows with load.
        term: The model's torque components for the joint, including the torque of a unit payload.
        velocity: The joint's velocity, in rad/s.
        payload: A mass in kg and three first moments in kg m.
    """
    torque = dot(term["unit_payload"], payload)
    if torque == 0:
        return torque
    friction = facts["friction_by_load"] * (abs(term["load"] + torque) - abs(term["load"]))
    return float(
        torque + friction * np.sign(velocity) * motion_share(velocity, REFERENCE_DEAD_BAND)
    )


def new_monitor(joints: int) -> Structs:
    """Return the initial per-joint records in which `update_monitor` tracks the model's error.

    Each joint starts with no alarm, and with an error equal to the one measured during fitting.
    """
    monitor = np.zeros(joints, _MONITOR)
    monitor["error_ratio"] = 1.0
    return monitor


@compiled_in_place
def update_monitor(
    monitor: Structs, facts: Structs, compared: Structs, terms: Structs, elapsed: float
) -> None:
    """Update each joint's running RMS torque error, and raise or clear its alarm.

    Errors far from the training data are averaged separately, and raise no alarm. Joints that move
    faster than in the training data are flagged too.

    Args:
        monitor: Each joint's running errors and flags, which are updated.
        facts: Each joint's constants from the fit, such as its fitted speeds (JOINT_FACTS).
        compared: Each joint's velocity and torque error in this control step (COMPARISON).
        terms: The model's output for each joint (MODEL_TERMS). Only its trust is used, which falls
            from 1 to 0 as the input leaves the training data.
        elapsed: The seconds since the previous step.
    """
    share = -math.expm1(-elapsed / MEMORY)
    for joint in range(len(monitor)):
        state, found = monitor[joint], compared[joint]
        velocity, error = found["velocity"], found["error"]
        fastest = facts[joint]["fastest"][int(velocity > 0)]
        beyond = fastest != 0 and speed_trust(velocity, fastest) < LOW_TRUST
        state["too_fast"] = 1.0 if beyond else max(state["too_fast"] - elapsed / MEMORY, 0.0)
        if math.isnan(error):
            continue
        size = min(abs(error), 2 * ALARM)  # So that a brief collision raises no alarm.
        trusted = terms[joint]["trust"] >= LOW_TRUST
        state["untrusted_ratio"] = _rms(state["untrusted_ratio"], 0.0 if trusted else size, share)
        if trusted:
            state["error_ratio"] = _rms(state["error_ratio"], size, share)
            state["alarmed"] = state["error_ratio"] > (ALL_CLEAR if state["alarmed"] else ALARM)


@compiled_in_place
def _rms(so_far: float, latest: float, share: float) -> float:
    return math.sqrt(so_far**2 + share * (latest**2 - so_far**2))
