"""Reasons not to learn from a log or a joint, found before any fitting."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats
from localfit_ros.errors import InputError
from localfit_ros.friction.ceiling import SHARE_OF_MOTOR, overloaded, torque_ceiling
from localfit_ros.friction.curves import LOAD, VELOCITY
from localfit_ros.friction.fitting.diagnosis import (
    check_logs_agree,
    check_physics,
    suspected_fault,
    weight_notes,
)
from localfit_ros.friction.fitting.motion import MOVING
from localfit_ros.friction.fitting.physics import EffortParts, split_effort
from localfit_ros.friction.fitting.samples import Samples, TrainingData
from localfit_ros.friction.model import TorqueSource
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.logs import JointLog
from localfit_ros.urdf import moving_joints

FEWEST_ROWS = 30  # In each direction.

# Within a few strokes, speed follows position, so friction cannot be told from a wrong mass.
_FEWEST_STROKES, _SHORTEST_STROKE = 4, 0.25  # A stroke moves one way, for this many seconds.
_LONGEST_GAP = 0.25  # Seconds between the rows of one stroke.
_SHORTEST, _AMPLE = 4.0, 20.0  # Seconds of motion: with that many strokes, and with fewer.
_SMALLEST_EFFORT = 1e-9
_MOVE = "Record each joint moving both ways, many times and at several speeds, for a minute or so."
_LOG_EFFORT = "Log the motors' effort, or record controller_state and give --topic."


class Exclusion(NamedTuple):
    """Why a joint is not fitted, and what would help."""

    reason: str
    cure: str = ""


NOT_ASKED_FOR = Exclusion("it was not asked for")


def check_logs(
    logs: Sequence[JointLog],
    training_data: TrainingData,
    source: TorqueSource,
    body: RigidBody | None,
    asked: Sequence[str],
) -> tuple[dict[str, Exclusion], list[str]]:
    """Refuse logs that break physics. Returns the joints that cannot be fitted, and notes."""
    joints, samples = logs[0].joints, training_data.samples
    for log in logs if source.urdf else ():
        _check_angles(log, str(source.urdf))
    sliding = {name for name, one in moving_joints(source.urdf).items() if one.sliding}
    exclusions = {name: NOT_ASKED_FOR for name in joints if name not in asked}
    for joint, name in enumerate(joints):
        unit = "m/s" if name in sliding else "rad/s"
        if name in asked and (found := _exclusion(logs, training_data, joint, unit)):
            exclusions[name] = found
    if len(exclusions) == len(joints):
        raise _nothing_to_fit(exclusions)
    if not (source.effort_is_residual or (abs(samples.signals[:, LOAD]) > 1e-9).any()):
        raise InputError(
            "The model torque is zero on every joint, so gravity would be learned as friction. "
            "Give a --urdf whose links have masses, or real <joint>/model_effort columns, or pass "
            "--effort-is-residual if gravity and inertia are already taken out of effort."
        )

    def parts_of(rows: Flags) -> dict[str, EffortParts]:
        found = {}
        for joint, name in enumerate(joints):
            usable = rows & np.isfinite(samples.residual[:, joint])
            fewer, more = _moving_rows(samples.signals[usable, VELOCITY, joint])
            if more >= FEWEST_ROWS and name not in exclusions:
                found[name] = split_effort(training_data, usable, body, joint, fewer >= FEWEST_ROWS)
        return found

    parts = parts_of(samples.run >= 0)
    if len(logs) > 1:
        each = {log.source: parts_of(samples.run == run) for run, log in enumerate(logs)}
        check_logs_agree(each, parts, source)
    constants = dict(zip(joints, source.torque_constants, strict=True))
    check_physics(parts, source, {name: constants[name] for name in asked})
    _check_effort_limits(training_data, source.urdf, joints, asked)
    doubted = {name: Exclusion(why) for name, one in parts.items() if (why := suspected_fault(one))}
    return doubted | exclusions, weight_notes(parts, source)


def _moving_rows(velocity: Floats) -> list[int]:
    """How many rows move each way, the fewer first."""
    return sorted(int((way * velocity > MOVING).sum()) for way in (1, -1))


def _check_effort_limits(
    training_data: TrainingData, urdf: str | None, joints: Sequence[str], asked: Sequence[str]
) -> None:
    """Where gravity cannot show that effort is in another unit, the motor's limit may."""
    ceiling, _ = torque_ceiling(urdf, joints, training_data.samples.signals[:, LOAD])
    limits = ceiling / SHARE_OF_MOTOR
    beyond = overloaded(training_data.effort, limits) & np.isin(joints, asked)
    if beyond.any():
        joint = int(beyond.argmax())
        largest = np.nanmax(abs(training_data.effort[:, joint]))
        raise InputError(
            f"The effort of {joints[joint]!r} reaches {largest:.4g}, "
            f"and its limit in the URDF is {limits[joint]:g}. If effort is not in N m, give "
            "--torque-constants. If the limit is a placeholder, put the true one in the URDF."
        )


def _exclusion(
    logs: Sequence[JointLog], training_data: TrainingData, joint: int, unit: str
) -> Exclusion | None:
    """Why nothing can be learned about this joint, if that is so. `unit` is its speed's."""
    samples = training_data.samples
    effort = np.concatenate([log.effort[log.valid, joint] for log in logs])
    effort = effort[np.isfinite(effort)]
    if len(effort) == 0:
        return Exclusion("its effort was not logged", _LOG_EFFORT)
    if effort.min() == effort.max():
        return Exclusion(f"its effort is always {effort[0]:g}", _LOG_EFFORT)
    if (largest := abs(effort).max()) < _SMALLEST_EFFORT:
        return Exclusion(f"its effort is at most {largest:.1g}, so it is not measured", _LOG_EFFORT)
    usable = np.isfinite(samples.residual[:, joint])
    velocity = samples.signals[:, VELOCITY, joint]
    fewer, more = _moving_rows(velocity[usable])
    if more < FEWEST_ROWS <= (abs(velocity) > 5 * MOVING).sum():
        return Exclusion("its effort is missing or stuck while it moves", _LOG_EFFORT)
    if more < FEWEST_ROWS:
        reason = (
            f"it hardly moved: its top speed is {training_data.top_speed[joint]:.2g} {unit}, and "
            f"a fit needs {FEWEST_ROWS} rows above {MOVING:g} {unit}"
        )
        return Exclusion(reason, _MOVE)
    if reason := _too_little_motion(samples, joint):
        return Exclusion(reason, _MOVE)
    if (
        fewer < FEWEST_ROWS
        and np.median((np.sign(velocity) * samples.residual[:, joint])[usable]) < 0
    ):
        return Exclusion("it moved one way only, and its effort does not oppose that", _MOVE)
    if np.ptp(samples.residual[usable, joint]) <= 1e-9 * np.ptp(effort):
        reason = "its effort is the model torque itself, with no friction in it"
        return Exclusion(reason, _LOG_EFFORT)
    return None


def _too_little_motion(samples: Samples, joint: int) -> str:
    """Why a joint's motion cannot show its friction, or nothing if it can."""
    velocity = samples.signals[:, VELOCITY, joint]
    rows = np.isfinite(samples.residual[:, joint]) & (abs(velocity) > MOVING)
    # Rows that were left out, such as those with a load in the hand, may hide a reversal.
    piece = np.cumsum(np.diff(samples.time, prepend=samples.time[:1]) > _LONGEST_GAP)
    labels = np.column_stack([samples.run, piece, velocity > 0])[rows]
    stroke = np.cumsum(np.diff(labels, axis=0, prepend=labels[:1]).any(axis=1))
    durations = np.bincount(stroke) * np.median(abs(np.diff(samples.time)))
    strokes, seconds = int((durations >= _SHORTEST_STROKE).sum()), durations.sum()
    if seconds >= (_SHORTEST if strokes >= _FEWEST_STROKES else _AMPLE):
        return ""
    return (
        f"too little data: it moved for {seconds:.1f} s in {strokes} stroke{'s' * (strokes != 1)}, "
        f"and a fit needs {_SHORTEST:g} s in {_FEWEST_STROKES} strokes, or {_AMPLE:g} s"
    )


def _nothing_to_fit(exclusions: Mapping[str, Exclusion]) -> InputError:
    """The refusal when every joint is excluded."""
    reasons = "; ".join(f"joint {name!r}: {one.reason}" for name, one in exclusions.items())
    cures = dict.fromkeys(one.cure for one in exclusions.values() if one.cure)
    return InputError(f"No joint can be fitted ({reasons}). {' '.join(cures)}")


def _check_angles(log: JointLog, urdf: str) -> None:
    """Refuse positions that no wrapping could bring within the URDF's limits."""
    described = moving_joints(urdf)
    for name, positions in zip(log.joints, log.position[log.valid].T, strict=True):
        joint, farthest = described[name], float(np.quantile(abs(positions), 0.9))
        if joint.lower < joint.upper and farthest > max(-joint.lower, joint.upper) + math.tau:
            cure = "convert it to metres" if joint.sliding else "for degrees, give --degrees"
            raise InputError(
                f"{name} reaches {farthest:.0f} in {log.source}, and its limits are "
                f"{joint.lower:.3g} to {joint.upper:.3g}: {cure}."
            )
