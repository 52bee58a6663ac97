"""Fit a friction model to raw logs."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import compress, product
from pathlib import PurePath

import numpy as np

from localfit_ros.arrays import Floats, Progress, stride
from localfit_ros.friction.bodies import BodyChange
from localfit_ros.friction.ceiling import RISE_TIME, torque_ceiling
from localfit_ros.friction.control.derivatives import SMOOTHINGS
from localfit_ros.friction.couplings import no_couplings
from localfit_ros.friction.curves import LOAD, NO_PARTNER, SIGNALS, VELOCITY, Curves
from localfit_ros.friction.fitting.checks import FEWEST_ROWS, Exclusion, check_logs
from localfit_ros.friction.fitting.held_out import HeldOut, by_region, repeats
from localfit_ros.friction.fitting.identification.identify import identify
from localfit_ros.friction.fitting.identification.loads import lightest_load
from localfit_ros.friction.fitting.identification.sensitivity import smallest_payload
from localfit_ros.friction.fitting.joint_choice import Constants, joints_to_fit, pair_constants
from localfit_ros.friction.fitting.joint_fit import COULOMB_VISCOUS, FitSpec, fit_curves, fit_joint
from localfit_ros.friction.fitting.motion import MOVING
from localfit_ros.friction.fitting.samples import Samples, TrainingData, collect_training_data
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
    """Fit the first log's joints, or `only` some, and say why for those that cannot be fitted."""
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
    logs = [log.select(joints) for log in logs]
    body = None if source.urdf is None else RigidBody(source.urdf, joints)
    training_data = collect_training_data(logs, source, body)
    exclusions, doubts = check_logs(logs, training_data, source, body, only or joints)
    if body is not None:
        kept, note = lightest_load(body, _usable(training_data.samples, joints, exclusions))
        if note:
            training_data = training_data.rows(kept)
            exclusions, doubts = check_logs(logs, training_data, source, body, only or joints)
            doubts.insert(0, note)

    unfitted = _uncorrected(logs, training_data, source, exclusions)
    model = _fit(unfitted, training_data, exclusions, progress)
    return replace(model, notes=(*notes, *doubts, *model.notes, *training_data.notes))


def _fit(
    unfitted: FrictionModel,
    training_data: TrainingData,
    exclusions: Collection[str],
    progress: Progress,
) -> FrictionModel:
    """The whole arm first, and then each joint's friction."""
    joints = unfitted.joints
    regrouped = by_region if unfitted.held_out_repeats else lambda samples: samples
    model = identify(unfitted, regrouped(_usable(training_data.samples, joints, exclusions)))
    choices = choose_smoothing(model, training_data)
    training_data = training_data.smoothed(unfitted, choices)
    samples = _usable(training_data.samples, joints, exclusions)
    held_out = HeldOut(unfitted, samples)
    plotted = training_data.samples.rows(stride(len(samples.run), _PLOTTED_ROWS))
    model = replace(
        model,
        smoothing=np.take(SMOOTHINGS, choices),
        baseline=fit_curves(samples, [FitSpec(COULOMB_VISCOUS)] * len(joints)),
        sample_signals=plotted.signals,
        sample_residual=plotted.residual,
    )
    samples = regrouped(samples).explained_by(model)
    for joint in progress([joint for joint, name in enumerate(joints) if name not in exclusions]):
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


def _uncorrected(
    logs: Sequence[JointLog],
    training_data: TrainingData,
    source: TorqueSource,
    exclusions: dict[str, Exclusion],
) -> FrictionModel:
    """All of a model but its fits."""
    joints, samples = logs[0].joints, training_data.samples
    nothing, zeros = Curves.zero(len(joints)), np.zeros(len(joints))
    ceiling, placeholders = torque_ceiling(source.urdf, joints, samples.signals[:, LOAD])
    reasons = [exclusions.get(name, Exclusion("")).reason for name in joints]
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
        summaries=tuple(JointSummary("none", f"not corrected: {reason}") for reason in reasons),
        logs=tuple(PurePath(log.source).name for log in logs),
        held_out="the last run" if len(set(samples.run)) >= 3 else "the last fifth of the motion",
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
    held_out: HeldOut,
    joint: int,
) -> FrictionModel:
    """Fit one more joint, and correct it if that helps on held-out motion."""
    spec, useful = choose_spec(samples, joint)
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
    rms = held_out.rms(fitted, joint)
    if not useful or (rms and rms["model"] > WORTHWHILE * rms["no correction"]):
        reason = "it did no better than no correction" if useful else "nothing beats no correction"
        return _summarised(
            model, joint, JointSummary("none", f"not corrected: {reason}", held_out_rms=rms)
        )

    training = np.sqrt(np.nanmean((samples.residual - samples.published(fitted))[:, joint] ** 2))
    error = max(training, rms.get("model", 0.0))
    if model.source.urdf is not None:
        error = np.hypot(error, training_data.load_error()[joint])
    elif not model.source.effort_is_residual:
        # A node with no URDF knows the load only while a reference tells it.
        blind = samples.without_load()
        blind_spec, useful = choose_spec(blind, joint)
        curves = fit_joint(model.curves_without_load, blind, joint, blind_spec if useful else None)
    usual_error = _put(model.usual_error, joint, max(error, _LEAST_ERROR * clamp))
    fitted = replace(fitted, curves_without_load=curves, usual_error=usual_error)
    return _summarised(fitted, joint, _summary(spec, model.joints, rms))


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
