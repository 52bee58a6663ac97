"""Fits a friction model to raw logs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

import numpy as np

from localfit_ros.arrays import Progress
from localfit_ros.friction.bodies import BodyChange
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
from localfit_ros.friction.fitting.joint_choice import Constants, joints_to_fit, pair_constants
from localfit_ros.friction.fitting.samples import with_motor_effort
from localfit_ros.friction.fitting.training_data import TrainingData, collect_training_data
from localfit_ros.friction.model import FrictionModel, TorqueSource
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.logs import JointLog


def fit_friction(
    logs: Sequence[JointLog],
    source: TorqueSource,
    progress: Progress = iter,
    *,
    only: Sequence[str] = (),
    torque_constants: Constants = (1.0,),
) -> FrictionModel:
    """Fit a friction model. Its summaries give the reason for each joint that is not corrected.

    Args:
        logs: Recordings of the arm. The model has the joints of the first one.
        source: Where the model torque comes from, and what the logged effort is.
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
    """Return a model that records the facts about the logs, and corrects nothing yet."""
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
        dead_band=np.maximum(tuned.DEAD_BAND * data.speed_noise, tuned.MIN_SPEED),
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
