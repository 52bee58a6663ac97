"""Fit a friction model to raw logs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import compress, product
from pathlib import PurePath

import numpy as np

from localfit_ros.arrays import Floats, Progress, stride
from localfit_ros.friction.bodies import BodyChange
from localfit_ros.friction.ceiling import RISE_TIME, torque_ceiling
from localfit_ros.friction.control.constants import SMOOTHINGS
from localfit_ros.friction.couplings import no_couplings
from localfit_ros.friction.curves import LOAD, NO_PARTNER, SIGNALS, VELOCITY, Curves
from localfit_ros.friction.fitting.checks import FEWEST_ROWS, NOT_ASKED_FOR, Exclusion, check_logs
from localfit_ros.friction.fitting.delays import describe_delay
from localfit_ros.friction.fitting.effort_delay import effort_delay, with_earlier_effort
from localfit_ros.friction.fitting.held_out import CrossValidation, Errors, by_region, repeats
from localfit_ros.friction.fitting.identification.identify import Identification
from localfit_ros.friction.fitting.identification.loads import lightest_load
from localfit_ros.friction.fitting.identification.sensitivity import smallest_payload
from localfit_ros.friction.fitting.joint_choice import Constants, joints_to_fit, pair_constants
from localfit_ros.friction.fitting.joint_fit import COULOMB_VISCOUS, FitSpec, fit_curves, fit_joint
from localfit_ros.friction.fitting.motion import MOVING
from localfit_ros.friction.fitting.samples import (
    Samples,
    TrainingData,
    collect_training_data,
    with_motor_effort,
)
from localfit_ros.friction.fitting.selection import choose_smoothing, choose_spec
from localfit_ros.friction.model import WORTHWHILE, FrictionModel, JointSummary, TorqueSource
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.logs import JointLog
from localfit_ros.named import listed

_HEADROOM = 1.5  # The clamp, over the largest correction on the training rows.
_NOISE_MARGIN = 4.0  # The dead band, in standard deviations of velocity noise.
_LEAST_DEAD_BAND = 0.005
_LEAST_ERROR = 0.02  # Of the clamp. However clean the logs, a smaller error is no cause for alarm.
_PLOTTED_ROWS = 4000


def fit_friction(
    logs: Sequence[JointLog],
    source: TorqueSource,
    progress: Progress = iter,
    *,
    only: Sequence[str] = (),
    torque_constants: Constants = (1.0,),
) -> FrictionModel:
    """Fit a friction model, and say why for each joint that cannot be fitted.

    Args:
        logs: Recordings of the arm. The model has the joints of the first one.
        source: Where the model torque comes from, and what the logged effort is.
        progress: Wraps the loop over joints, as a progress bar does.
        only: The joints to correct. The default is all of them.
        torque_constants: N m for each unit of logged effort: one number for all joints, one for
            each in order, or some by name.

    Raises:
        InputError: The logs break physics, or no joint has enough data.
    """
    joints, notes = joints_to_fit(logs[0].joints, source, only)
    constants = pair_constants(torque_constants, only or joints)
    source = replace(
        source,
        torque_constants=[constants.get(joint, 1.0) for joint in joints],
        effort_is_command=source.effort_is_command or all(log.effort_is_command for log in logs),
    )
    if set(constants.values()) != {1.0}:
        pairs = ", ".join(f"{joint} {constant:g}" for joint, constant in constants.items())
        notes.append(f"Logged effort is multiplied by: {pairs}.")
        if lacking := [joint for joint in only or joints if joint not in constants]:
            notes.append(f"No torque constant was given for {listed(lacking)}, so it is 1 there.")
    body = None if source.urdf is None else RigidBody(source.urdf, joints)
    logs = [with_motor_effort(log.select(joints), source, body) for log in logs]
    training_data = collect_training_data(logs, source, body)
    if delay := effort_delay(training_data, body):
        notes.append(
            f"The logged effort is {describe_delay(delay)} the motion. That delay was removed."
        )
        aligned = [with_earlier_effort(log, delay) for log in logs]
        training_data = collect_training_data(aligned, source, body)
    exclusions, doubts = check_logs(logs, training_data, source, body, only or joints)
    if body is not None:
        kept, note = lightest_load(body, _usable(training_data.samples, joints, exclusions))
        if note:
            training_data = training_data.rows(kept)
            exclusions, doubts = check_logs(logs, training_data, source, body, only or joints)
            doubts.insert(0, note)

    unfitted = _unfitted(logs, training_data, source)
    model = _fit(unfitted, training_data, exclusions, progress)
    notes += *doubts, *model.notes, *training_data.notes
    return replace(model, effort_delay=delay, holds_at_rest=True, notes=tuple(notes))


def _fit(
    unfitted: FrictionModel,
    training_data: TrainingData,
    exclusions: Mapping[str, Exclusion],
    progress: Progress,
) -> FrictionModel:
    """The whole arm first, and then each joint's friction."""
    joints = unfitted.joints
    regrouped = by_region if unfitted.held_out_repeats else lambda samples: samples
    identification = Identification(
        unfitted, regrouped(_usable(training_data.samples, joints, exclusions))
    )
    model = identification.model()
    choices = choose_smoothing(model, training_data)
    training_data = training_data.smoothed(unfitted, choices)
    # The scores cover the joints that get no correction too, unless the user left them out.
    left_out = [name for name, one in exclusions.items() if one == NOT_ASKED_FOR]
    scored = _usable(training_data.samples, joints, left_out)
    held_out = CrossValidation(identification, scored)
    plotted = training_data.samples.rows(stride(len(scored.run), _PLOTTED_ROWS))
    model = replace(
        model,
        smoothing=np.take(SMOOTHINGS, choices),
        baseline=fit_curves(scored, [FitSpec(COULOMB_VISCOUS)] * len(joints)),
        sample_signals=plotted.signals,
        sample_residual=plotted.residual,
    )
    samples = regrouped(_usable(training_data.samples, joints, exclusions)).explained_by(model)
    for joint in progress(range(len(joints))):
        if exclusion := exclusions.get(joints[joint]):
            model = _without_joint(model, held_out, joint, exclusion.reason)
        else:
            model = _with_joint(model, training_data, samples, held_out, joint)
    notes = *model.notes, *_clamp_notes(model, samples)
    return replace(model, notes=notes, smallest_payload=smallest_payload(model, samples))


def _usable(samples: Samples, joints: Sequence[str], excluded: Collection[str]) -> Samples:
    """The residual of the other joints, in the directions in which they really moved."""
    residual = np.full(samples.residual.shape, np.nan)
    fitted = [joint for joint, name in enumerate(joints) if name not in excluded]
    for joint, way in product(fitted, (-1, 1)):
        speed = way * samples.signals[:, VELOCITY, joint]
        if (np.isfinite(samples.residual[:, joint]) & (speed > MOVING)).sum() >= FEWEST_ROWS:
            residual[speed > 0, joint] = samples.residual[speed > 0, joint]
    return replace(samples, residual=residual)


def _unfitted(
    logs: Sequence[JointLog], training_data: TrainingData, source: TorqueSource
) -> FrictionModel:
    """All of a model but its fits."""
    joints, samples = logs[0].joints, training_data.samples
    nothing, zeros = Curves.zero(len(joints)), np.zeros(len(joints))
    ceiling, placeholders = torque_ceiling(source.urdf, joints, samples.signals[:, LOAD])
    return FrictionModel(
        joints=joints,
        source=source,
        bodies=BodyChange.none(source.urdf, joints),
        couplings=no_couplings(),
        curves=nothing,
        curves_without_load=nothing,
        baseline=nothing,
        max_torque=zeros,
        torque_ceiling=ceiling,
        max_rate=zeros,
        dead_band=np.maximum(_NOISE_MARGIN * training_data.speed_noise, _LEAST_DEAD_BAND),
        usual_error=zeros,
        speed_from_position=training_data.speed_from_position,
        smoothing=zeros,
        friction_by_load=zeros,
        largest_effort=float(np.nanmax(abs(training_data.effort))),
        smallest_payload=np.inf,
        coefficients={},
        summaries=(JointSummary("none", "not fitted"),) * len(joints),
        logs=tuple(PurePath(log.source).name for log in logs),
        held_out="each part of the logs in turn",
        held_out_repeats=repeats(samples),
        notes=tuple(
            f"The URDF's own masses need far more than its effort limit of {limit:g}, so that is "
            "taken for a placeholder and does not clamp the correction."
            for limit in placeholders
        ),
        sample_signals=samples.signals[:0],
        sample_residual=samples.residual[:0],
        layout=next((log.layout for log in logs if log.layout), {}),
    )


def _with_joint(
    model: FrictionModel,
    training_data: TrainingData,
    samples: Samples,
    held_out: CrossValidation,
    joint: int,
) -> FrictionModel:
    """Fit one more joint, and correct it if that helps on held-out motion."""
    spec = choose_spec(samples, joint, has_urdf=model.source.urdf is not None)
    curves = fit_joint(model.curves, samples, joint, spec)
    largest = abs(curves.predict(samples.signals)[0] + samples.explained)[:, joint].max()
    clamp = min(_HEADROOM * largest, model.torque_ceiling[joint])
    fitted = replace(
        model,
        curves=curves,
        curves_without_load=curves,
        max_torque=_put(model.max_torque, joint, clamp),
        max_rate=_put(model.max_rate, joint, clamp / RISE_TIME),
    )
    errors = held_out.errors(fitted, joint, spec)
    if reason := _reason_to_reject(errors):
        return _without_joint(model, held_out, joint, reason)

    training = np.sqrt(np.nanmean((samples.residual - samples.published(fitted))[:, joint] ** 2))
    # The median, as a fold that lies beyond all the others says little about a usual motion.
    error = max(training, np.median([fold["model"] for fold in errors.by_fold]))
    if model.source.urdf is not None:
        error = np.hypot(error, training_data.load_error()[joint])
    elif not model.source.effort_is_residual:
        # A node with no URDF knows the load only while a reference tells it.
        blind = samples.without_load()
        curves = fit_joint(
            model.curves_without_load, blind, joint, choose_spec(blind, joint, has_urdf=False)
        )
    usual_error = _put(model.usual_error, joint, max(error, _LEAST_ERROR * clamp))
    fitted = replace(fitted, curves_without_load=curves, usual_error=usual_error)
    return _summarised(fitted, joint, _summary(spec, model.joints, errors.pooled))


def _reason_to_reject(errors: Errors) -> str:
    """A correction must clearly help over all folds, and make no whole run worse."""
    if not errors.pooled:
        return "too little of its motion could be held out"
    if errors.pooled["model"] > WORTHWHILE * errors.pooled["no correction"]:
        return (
            f"its held-out RMS error of {errors.pooled['model']:.3g} is no clear gain on no "
            f"correction, which leaves {errors.pooled['no correction']:.3g}"
        )
    for run in errors.by_fold if errors.whole_runs else ():
        if WORTHWHILE * run["model"] > run["no correction"]:
            return (
                f"on a held-out run its fit left {run['model']:.3g}, where no correction left "
                f"{run['no correction']:.3g}"
            )
    return ""


def _without_joint(
    model: FrictionModel, held_out: CrossValidation, joint: int, reason: str
) -> FrictionModel:
    """Leave a joint uncorrected, so that no mass or spring is claimed for it either."""
    applied, springs = model.bodies.applied.copy(), model.bodies.springs.copy()
    applied[joint] = springs[joint] = 0.0
    model = replace(model, bodies=model.bodies._replace(applied=applied, springs=springs))
    rms = held_out.errors(model, joint, None).pooled
    summary = JointSummary("none", f"not corrected: {reason}", held_out_rms=rms)
    return _summarised(model, joint, summary)


def _summary(spec: FitSpec, joints: Sequence[str], rms: dict[str, float]) -> JointSummary:
    description = "Coulomb + viscous" if spec.terms == COULOMB_VISCOUS else "formula"
    if spec.stages:
        partners = [
            f"{joints[stage.joint]} speed" if stage.signal == VELOCITY else SIGNALS[stage.signal]
            for stage in spec.stages
            if stage.signal != NO_PARTNER
        ]
        description += f" + local fit in {', '.join(['speed', *partners])}"
    else:
        description += " alone: no local fit beats it"
    method = "local" if spec.stages else "formula"
    return JointSummary(method, description, spec.terms, [list(s) for s in spec.stages], rms)


def _summarised(model: FrictionModel, joint: int, summary: JointSummary) -> FrictionModel:
    summaries = (*model.summaries[:joint], summary, *model.summaries[joint + 1 :])
    return replace(model, summaries=summaries)


def _put(values: Floats, joint: int, value: float) -> Floats:
    return np.where(np.arange(len(values)) == joint, value, values)


def _clamp_notes(model: FrictionModel, samples: Samples) -> list[str]:
    wanted = abs(model.curves.predict(samples.signals)[0] + samples.explained)
    cut = ((wanted > model.max_torque).mean(axis=0) > 0.01) & (model.max_torque > 0)
    note = (
        f"The correction of {listed(compress(model.joints, cut))} is clamped at half the URDF's "
        "effort limit, and is scored so."
    )
    return [note] if cut.any() else []
