"""Fits each joint's friction, after the arm's masses, springs and shared motors are identified.

A joint's correction is kept only if it lowers the held-out torque error.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from localfit_ros.arrays import Floats, Progress
from localfit_ros.friction.control.constants import SMOOTHINGS
from localfit_ros.friction.curves import LOAD, SIGNALS, SPEED_ONLY, VELOCITY, Curves
from localfit_ros.friction.effort_limits import RISE_TIME
from localfit_ros.friction.fitting import constants as tuned
from localfit_ros.friction.fitting.checks import NOT_ASKED_FOR
from localfit_ros.friction.fitting.held_out import Errors, by_region, cross_validate
from localfit_ros.friction.fitting.identification.identify import Identification
from localfit_ros.friction.fitting.identification.sensitivity import smallest_payload
from localfit_ros.friction.fitting.joint_fit import COULOMB_VISCOUS, FitSpec, fit_curves
from localfit_ros.friction.fitting.samples import Samples
from localfit_ros.friction.fitting.selection import choose_smoothing, choose_spec
from localfit_ros.friction.fitting.training_data import TrainingData
from localfit_ros.friction.model import WORTHWHILE, FrictionModel, JointSummary
from localfit_ros.named import listed

_Specs = Sequence[FitSpec | None]  # What to fit to each joint. None means no correction.


def samples_to_fit(model: FrictionModel, data: TrainingData) -> Samples:
    """Return the training samples, with excluded joints masked out, ready for cross-validation.

    If `model` records that the motion repeats, each fold holds out one region of the path instead
    of whole logs. Otherwise the held-out samples would be near copies of training samples from
    another repetition.
    """
    samples = data.usable(data.excluded)
    return by_region(samples) if model.held_out_repeats else samples


def fit_corrections(
    identification: Identification, data: TrainingData, progress: Progress
) -> FrictionModel:
    """Fit and cross-validate each joint's friction, and return the complete friction model.

    `identification` supplies the arm's masses, springs and shared motors. This step adds friction
    curves, torque limits, held-out errors and a summary for each joint. A joint whose fit does not
    help is left uncorrected. `progress` wraps the loop over joints, as a progress bar does.
    """
    identified = identification.model()
    choices = choose_smoothing(identified, data)
    data = data.smoothed(identification.blank, choices)
    samples = samples_to_fit(identified, data).explained_by(identified)
    has_urdf, count = data.body is not None, len(data.joints)
    specs = [
        None if data.joints[joint] in data.excluded else choose_spec(samples, joint, has_urdf)
        for joint in progress(range(count))
    ]

    # The scores also cover the joints that get no correction, unless the user left them out.
    scored = data.usable([name for name, why in data.excluded.items() if why == NOT_ASKED_FOR])
    errors = cross_validate(_with_curves(identified, samples, specs), identification, scored, specs)
    reasons = list(map(data.excluded.get, data.joints, map(_rejection, errors)))
    specs = [None if reason else spec for spec, reason in zip(specs, reasons, strict=True)]
    model = _with_curves(identified, samples, specs)
    plotted = data.samples.thinned(tuned.MAX_REGRESSION_ROWS)
    model = replace(
        model,
        smoothing=np.take(SMOOTHINGS, choices),
        baseline=fit_curves(scored, [FitSpec(COULOMB_VISCOUS)] * count),
        expected_error=_expected_errors(model, samples, errors),
        summaries=tuple(map(partial(_summary, data.joints), specs, reasons, errors)),
        sample_signals=plotted.signals,
        sample_residual=plotted.residual,
        notes=(*model.notes, *_limit_notes(model, samples)),
    )
    if not (has_urdf or data.source.effort_is_residual):
        model = replace(model, curves_without_load=_fit_without_load(samples, specs))
    return replace(model, smallest_payload=smallest_payload(model, samples))


def _with_curves(model: FrictionModel, samples: Samples, specs: _Specs) -> FrictionModel:
    """Return a copy of `model` with friction curves fitted, and torque and rate limits to match.

    `specs` gives each joint's formula and local regressions, or None to leave it uncorrected. The
    torque limit is a margin above the joint's largest correction in `samples`.
    """
    curves, corrected = fit_curves(samples, specs), np.array([spec is not None for spec in specs])
    largest = abs(curves.predict(samples.signals)[0] + samples.explained).max(axis=0)
    limit = np.where(corrected, np.minimum(tuned.HEADROOM * largest, model.highest_limit), 0.0)
    # No mass error or spring is claimed for a joint that gets no correction.
    applied, springs = corrected * model.bodies.applied, corrected[:, None] * model.bodies.springs
    bodies = model.bodies._replace(applied=applied, springs=springs)
    model = replace(model, bodies=bodies, curves=curves, curves_without_load=curves)
    return replace(model, max_torque=limit, max_rate=limit / RISE_TIME)


def _fit_without_load(samples: Samples, specs: _Specs) -> Curves:
    """Fit fallback friction curves that do not use the joint's load (its rigid-body torque).

    A node with no URDF uses these curves while the controller does not publish its model torque.
    `specs` has the inputs and terms that were chosen for each joint's main curves, or None for a
    joint that stays uncorrected. The fallback curves choose their own terms.
    """
    blind = replace(samples, signals=samples.signals.copy())
    blind.signals[:, LOAD] = np.nan
    return fit_curves(blind, [one and choose_spec(blind, j) for j, one in enumerate(specs)])


def _rejection(errors: Errors) -> str:
    """Return why a joint's held-out errors rule out correcting it, or "" if they do not.

    The fitted model must clearly beat no correction overall, and must not be clearly worse than no
    correction on any whole held-out log.
    """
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


def _expected_errors(model: FrictionModel, samples: Samples, errors: Sequence[Errors]) -> Floats:
    """Return the RMS torque error that each joint should have in a running node, in N m.

    It is the largest of three values: the error on the training `samples`, the median of the
    held-out `errors` over the cross-validation folds, and a small fraction of the torque limit. It
    is 0 for an uncorrected joint.
    """
    training, expected = samples.residual - samples.published(model), np.zeros(len(errors))
    for joint in np.flatnonzero(model.max_torque).tolist():
        # The median is taken because a fold far from all the others is not typical motion.
        held_out = np.median([fold["model"] for fold in errors[joint].by_fold])
        expected[joint] = max(held_out, np.sqrt(np.nanmean(training[:, joint] ** 2)))
    return np.asarray(np.maximum(expected, tuned.MIN_EXPECTED_ERROR * model.max_torque))


def _summary(
    joints: Sequence[str], spec: FitSpec | None, reason: str, errors: Errors
) -> JointSummary:
    """Build the user-facing summary of one joint's fit, with its method and held-out errors.

    `spec` is the formula and local regressions that were fitted. If it is None, the summary says
    that the joint is uncorrected, and gives `reason`. `joints` has the names of all the model's
    joints.
    """
    if spec is None:
        rms = errors.pooled
        idle = {name: rms["no correction"] for name in ("formula", "model") if rms}
        return JointSummary("none", f"not corrected: {reason}", held_out_rms=rms | idle)
    inputs = [
        f"{joints[stage.joint]} speed" if stage.signal == VELOCITY else SIGNALS[stage.signal]
        for stage in spec.stages
        if stage.signal != SPEED_ONLY
    ]
    formula = "Coulomb + viscous" if spec.terms == COULOMB_VISCOUS else "formula"
    method, description = "formula", f"{formula} alone: no local fit beats it"
    if spec.stages:
        method, description = "local", f"{formula} + local fit in {', '.join(['speed', *inputs])}"
    return JointSummary(method, description, spec.terms, [*map(list, spec.stages)], errors.pooled)


def _limit_notes(model: FrictionModel, samples: Samples) -> list[str]:
    """Return a note naming the joints whose correction is often clipped by their torque limit.

    The list is empty if there are no such joints.
    """
    wanted = abs(model.curves.predict(samples.signals)[0] + samples.explained)
    cut = ((wanted > model.max_torque).mean(axis=0) > tuned.RARE) & (model.max_torque > 0)
    note = (
        f"The correction of {listed(compress(model.joints, cut))} is limited to half the URDF's "
        "effort limit, and the scores include that limit."
    )
    return [note] if cut.any() else []
