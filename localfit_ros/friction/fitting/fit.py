"""Fits a friction model to raw logs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import PurePath

import numpy as np

from localfit_ros.arrays import Progress
from localfit_ros.errors import InputError
from localfit_ros.friction.bodies import BodyChange
from localfit_ros.friction.control.constants import CLEAR_ERROR
from localfit_ros.friction.couplings import no_couplings
from localfit_ros.friction.curves import LOAD, Curves
from localfit_ros.friction.effort_limits import highest_limit
from localfit_ros.friction.fitting import constants as tuned
from localfit_ros.friction.fitting.checks import check_logs
from localfit_ros.friction.fitting.corrections import fit_corrections, samples_to_fit
from localfit_ros.friction.fitting.effort_delay import remove_effort_delay
from localfit_ros.friction.fitting.held_out import repeats
from localfit_ros.friction.fitting.identification.identify import Identification
from localfit_ros.friction.fitting.identification.loads import keep_lightest_load
from localfit_ros.friction.fitting.samples import with_motor_effort
from localfit_ros.friction.fitting.training_data import TrainingData, collect_training_data
from localfit_ros.friction.model import FrictionModel, TorqueSource
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.logs import JointLog
from localfit_ros.named import listed
from localfit_ros.urdf import driver_of, moving_joints

Constants = Mapping[str, float] | Sequence[float]


def fit_friction(
    logs: Sequence[JointLog],
    source: TorqueSource,
    progress: Progress = iter,
    *,
    only: Sequence[str] = (),
    torque_constants: Constants = (1.0,),
) -> FrictionModel:
    """Fit a model of an arm's joint friction, and of the errors in its URDF, to recorded logs.

    A joint that cannot be fitted well is left uncorrected, and the model's `summaries` say why.

    Args:
        logs: Recordings of the arm. The model has the joints of the first one.
        source: Where the rigid-body torque comes from, and what the logged effort measures.
        progress: Wraps the loop over joints, as a progress bar does.
        only: The names of the joints to correct. The default is all of them.
        torque_constants: N m per unit of logged effort: one number for all joints, one for each
            joint in order, or numbers for some joints by name.

    Raises:
        InputError: The logs are physically implausible, or no joint has enough data.
    """
    joints, joint_notes = joints_to_fit(logs[0].joints, source, only)
    constants, constant_notes = pair_constants(torque_constants, asked := only or joints)
    source = replace(
        source,
        torque_constants=[constants.get(joint, 1.0) for joint in joints],
        effort_is_command=source.effort_is_command or all(log.effort_is_command for log in logs),
    )
    body = None if source.urdf is None else RigidBody(source.urdf, joints)
    logs = [with_motor_effort(log.select(joints), source, body) for log in logs]

    data = remove_effort_delay(collect_training_data(logs, source, body))
    data = keep_lightest_load(check_logs(data, asked), asked)
    blank = _blank_model(data)
    identification = Identification(blank, samples_to_fit(blank, data))
    model = fit_corrections(identification, data, progress)
    notes = *joint_notes, *constant_notes, *data.warnings, *model.notes, *data.notes
    return replace(model, holds_at_rest=True, notes=notes)


def _blank_model(data: TrainingData) -> FrictionModel:
    """Return a friction model that outputs zero torque, for later fitting stages to fill in.

    It already holds what is known from the logs, such as joint names, speed noise and effort delay.
    """
    joints, samples, urdf = data.joints, data.samples, data.source.urdf
    nothing, zeros = Curves.zero(len(joints)), np.zeros(len(joints))
    highest, placeholders = highest_limit(urdf, joints, samples.signals[:, LOAD])
    return FrictionModel(
        joints=joints,
        source=data.source,
        bodies=BodyChange.none(urdf, joints),
        couplings=no_couplings(),
        curves=nothing,
        curves_without_load=nothing,
        baseline=nothing,
        max_torque=zeros,
        highest_limit=highest,
        max_rate=zeros,
        dead_band=np.maximum(CLEAR_ERROR * data.speed_noise, tuned.MIN_SPEED),
        expected_error=zeros,
        speed_from_position=data.speed_from_position,
        smoothing=zeros,
        friction_by_load=zeros,
        largest_effort=float(np.nanmax(abs(samples.effort))),
        smallest_payload=np.inf,
        coefficients={},
        summaries=(),
        logs=tuple(PurePath(log.source).name for log in data.logs),
        held_out="each part of the logs in turn",
        held_out_repeats=repeats(samples),
        notes=tuple(
            f"The URDF's own masses need far more than its effort limit of {limit:g}, so that is "
            "taken for a placeholder and does not limit the correction."
            for limit in placeholders
        ),
        sample_signals=samples.signals[:0],
        sample_residual=samples.residual[:0],
        effort_delay=data.effort_delay,
        layout=next((log.layout for log in data.logs if log.layout), {}),
    )


def joints_to_fit(
    logged: Sequence[str], source: TorqueSource, only: Sequence[str]
) -> tuple[tuple[str, ...], list[str]]:
    """Choose the friction model's joints, and return their names with notes on any left out.

    `logged` names the joints in the log, and `only` those that the user wants corrected, if not
    all. With a URDF, the model has every logged joint that is in the URDF, even those not in
    `only`, because each joint's motion affects the others' torque. The joints are then in the
    URDF's order, so that a list of per-joint limits means the same whichever log the model came
    from.
    """
    if source.urdf is None:
        return tuple(only or logged), []
    if source.effort_is_residual:
        raise InputError("Give --urdf or --effort-is-residual, not both.")
    known, notes = moving_joints(source.urdf), []
    # A mimic joint has no motor of its own: the joint that it follows drives it.
    motors = [name for name in logged if name in known and not known[name].mimics]
    followers = {name for name in known if driver_of(name, known, motors)[0] in motors} - {*motors}
    joints = tuple(joint for joint in known if joint in logged and joint not in followers)
    if asked := [joint for joint in only if joint in followers]:
        raise InputError(f"{listed(asked)} only mimics another joint: fit that one.")
    if not joints or not set(only) <= set(joints):
        raise InputError(f"The URDF has {listed(known)}, and not {listed(only or logged)}.")
    if unknown := [joint for joint in logged if joint not in known]:
        notes.append(f"Not in the URDF, so left out: {listed(unknown)}.")
    if still := [joint for joint in known if joint not in (*logged, *followers)]:
        notes.append(f"Not read from the log, so taken to be at zero: {listed(still, most=4)}.")
    return joints, notes


def pair_constants(given: Constants, joints: Sequence[str]) -> tuple[dict[str, float], list[str]]:
    """Return the torque constants by joint name, and notes on any that are not 1.

    Args:
        given: N m per unit of logged effort: one number for all joints, one for each joint in
            order, or numbers for some joints by name.
        joints: The names of the joints to correct.
    """
    paired = dict(given if isinstance(given, Mapping) else zip(joints, cycle(given), strict=False))
    whole = isinstance(given, Mapping) or len(given) in (1, len(joints))
    usable = all(name in joints and 0 < abs(value) < math.inf for name, value in paired.items())
    if not (whole and usable):
        raise InputError(
            f"--torque-constants needs one number, not zero, for each of {listed(joints)}, in that "
            f"order or as joint=number, but it is {given}."
        )
    pairs = ", ".join(f"{joint} {constant:g}" for joint, constant in paired.items())
    notes = [f"Logged effort is multiplied by: {pairs}."]
    if lacking := [joint for joint in joints if joint not in paired]:
        notes.append(f"No torque constant was given for {listed(lacking)}, so it is 1 there.")
    return paired, notes if set(paired.values()) - {1.0} else []
