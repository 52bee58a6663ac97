"""Checks logs before a friction fit, rejecting implausible logs and excluding unusable joints."""

import math
from collections.abc import Sequence

import numpy as np

from localfit_ros.errors import InputError
from localfit_ros.friction.control.constants import BLOCK, SLOW_SPEED
from localfit_ros.friction.curves import LOAD, VELOCITY
from localfit_ros.friction.effort_limits import SHARE_OF_MOTOR, highest_limit, overloaded
from localfit_ros.friction.fitting import constants as tuned
from localfit_ros.friction.fitting import diagnosis
from localfit_ros.friction.fitting.physics import split_efforts
from localfit_ros.friction.fitting.training_data import TrainingData
from localfit_ros.urdf import moving_joints

NOT_ASKED_FOR = "it was not asked for"

_LOG_EFFORT = "Log the motors' effort, or record controller_state and give --topic."
_MOVE = "Record each joint moving both ways, many times and at several speeds, for a minute or so."


def check_logs(data: TrainingData, asked: Sequence[str]) -> TrainingData:
    """Check that the logs are physically plausible, and find the joints that cannot be fitted.

    Args:
        data: The training data.
        asked: The names of the joints that the user wants corrected.

    Returns:
        The training data, with those joints and their reasons in `excluded`, and with `warnings`
        for the user.

    Raises:
        InputError: The logs are physically implausible, or no joint can be fitted.
    """
    _check_angles(data)
    excluded = _unusable_joints(data, asked)
    source, samples = data.source, data.samples.without(np.isin(data.joints, list(excluded)))
    if not (source.effort_is_residual or (abs(samples.signals[:, LOAD]) > 1e-9).any()):
        raise InputError(
            "The model torque is zero on every joint, so gravity would be learned as friction. "
            "Give a --urdf whose links have masses, or real <joint>/model_effort columns, or pass "
            "--effort-is-residual if gravity and inertia are already taken out of effort."
        )
    parts = split_efforts(samples, data.body, data.joints)
    if len(data.logs) > 1:
        each = {
            log.source: split_efforts(samples.rows(samples.run == run), data.body, data.joints)
            for run, log in enumerate(data.logs)
        }
        diagnosis.check_logs_agree(each, parts, source)
    constants = dict(zip(data.joints, source.torque_constants, strict=True))
    diagnosis.check_physics(parts, source, {name: constants[name] for name in asked})
    _check_effort_limits(data, asked)
    excluded |= {name: why for name in parts if (why := diagnosis.suspected_fault(parts[name]))}
    return data._replace(excluded=excluded, warnings=diagnosis.weight_warnings(parts, source))


def _unusable_joints(data: TrainingData, asked: Sequence[str]) -> dict[str, str]:
    """Return, by joint name, the reason why each joint that cannot be fitted is excluded.

    A joint is excluded if it is not in `asked`, has no usable effort, or moved too little.

    Raises:
        InputError: Every joint is excluded.
    """
    reasons, cures = {name: NOT_ASKED_FOR for name in data.joints if name not in asked}, {}
    for joint, name in enumerate(data.joints):
        for find_fault, cure in (_effort_fault, _LOG_EFFORT), (_motion_fault, _MOVE):
            if name not in reasons and (reason := find_fault(data, joint)):
                reasons[name], cures[find_fault] = reason, cure
    if len(reasons) == len(data.joints):
        found = "; ".join(f"joint {name!r}: {reason}" for name, reason in reasons.items())
        raise InputError(f"No joint can be fitted ({found}). {' '.join(cures.values())}")
    return reasons


def _effort_fault(data: TrainingData, joint: int) -> str:
    """Return why a joint's logged effort is unusable, or "" if it looks like a real measurement.

    The effort may be missing, constant, stuck, or a copy of the rigid-body model's torque.
    """
    effort = np.concatenate([log.effort[log.valid, joint] for log in data.logs])
    if len(effort := effort[np.isfinite(effort)]) == 0:
        return "its effort was not logged"
    if effort.min() == effort.max():
        return f"its effort is always {effort[0]:g}"
    if (largest := abs(effort).max()) < 1e-9:
        return f"its effort is at most {largest:.1g}, so it is not measured"
    residual, velocity = data.samples.residual[:, joint], data.samples.signals[:, VELOCITY, joint]
    if data.samples.moving_rows()[:, joint].max() < tuned.MIN_ROWS:
        moved = (abs(velocity) > 5 * SLOW_SPEED).sum() >= tuned.MIN_ROWS
        return "its effort is missing or stuck while it moves" if moved else ""
    if np.nanmax(residual) - np.nanmin(residual) <= 1e-9 * np.ptp(effort):
        return "its effort is the model torque itself, with no friction in it"
    return ""


def _motion_fault(data: TrainingData, joint: int) -> str:
    """Return why a joint's recorded motion is not enough to fit its friction, or "" if it is."""
    samples, described = data.samples, moving_joints(data.source.urdf).get(data.joints[joint])
    residual, velocity = samples.residual[:, joint], samples.signals[:, VELOCITY, joint]
    fewer, more = sorted(samples.moving_rows()[:, joint])
    if more < tuned.MIN_ROWS:
        unit = "m/s" if described and described.sliding else "rad/s"
        return (
            f"it hardly moved: its top speed is {data.top_speed[joint]:.2g} {unit}, and a fit "
            f"needs {tuned.MIN_ROWS} rows above {SLOW_SPEED:g} {unit}"
        )
    # A stroke is a movement in one direction. A gap ends one too, as it may hide a reversal.
    gaps = np.cumsum(np.diff(samples.time, prepend=samples.time[:1]) > BLOCK)
    moving = np.isfinite(residual) & (abs(velocity) > SLOW_SPEED)
    labels = np.column_stack([samples.run, gaps, velocity > 0])[moving]
    stroke = np.cumsum(np.diff(labels, axis=0, prepend=labels[:1]).any(axis=1))
    durations = np.bincount(stroke) * np.median(abs(np.diff(samples.time)))
    strokes, seconds = int((durations >= BLOCK).sum()), durations.sum()
    least = tuned.MIN_SECONDS if data.source.urdf else tuned.MIN_SECONDS_WITHOUT_URDF
    if seconds < (least if strokes >= tuned.MIN_STROKES else tuned.AMPLE_SECONDS):
        return (
            f"too little data: it moved for {seconds:.1f} s in {strokes} stroke"
            f"{'s' * (strokes != 1)} (movements in one direction), and a fit needs "
            f"{least:g} s in {tuned.MIN_STROKES} strokes, or {tuned.AMPLE_SECONDS:g} s"
        )
    if fewer < tuned.MIN_ROWS and np.nanmedian(np.sign(velocity) * residual) < 0:
        return "it moved one way only, and its effort does not oppose that motion"
    return ""


def _check_effort_limits(data: TrainingData, asked: Sequence[str]) -> None:
    """Raise InputError if a joint in `asked` often logs effort far above its URDF effort limit.

    Such effort is probably not in N m.
    """
    highest, _ = highest_limit(data.source.urdf, data.joints, data.samples.signals[:, LOAD])
    limits, effort = highest / SHARE_OF_MOTOR, data.samples.effort
    for joint in np.flatnonzero(overloaded(effort, limits) & np.isin(data.joints, asked)):
        raise InputError(
            f"The effort of {data.joints[joint]!r} reaches {np.nanmax(abs(effort[:, joint])):.4g}, "
            f"and its limit in the URDF is {limits[joint]:g}. If effort is not in N m, give "
            "--torque-constants. If the limit is a placeholder, put the true one in the URDF."
        )


def _check_angles(data: TrainingData) -> None:
    """Raise InputError if logged positions are more than a full turn outside the URDF's limits.

    Such positions are probably in the wrong unit, such as degrees.
    """
    described = moving_joints(data.source.urdf)
    for log in data.logs if described else ():
        for name, positions in zip(log.joints, log.position[log.valid].T, strict=True):
            joint, far = described[name], float(np.quantile(abs(positions), 0.9))
            if joint.lower < joint.upper and far > max(-joint.lower, joint.upper) + math.tau:
                cure = "convert it to metres" if joint.sliding else "for degrees, give --degrees"
                raise InputError(
                    f"{name} reaches {far:.0f} in {log.source}, and its limits are "
                    f"{joint.lower:.3g} to {joint.upper:.3g}: {cure}."
                )
