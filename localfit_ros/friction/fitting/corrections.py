"""Fits each joint's friction on top of the identified arm, and keeps the corrections that help."""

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
    """Return the rows of the joints that can be fitted, grouped fairly for cross-validation."""
    samples = data.usable(data.excluded)
    return by_region(samples) if model.held_out_repeats else samples


def fit_corrections(
    identification: Identification, data: TrainingData, progress: Progress
) -> FrictionModel:
    """Return the identified model with each joint's friction, limits, scores and summary."""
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
    """Return the model with these specs fitted, and with torque and rate limits to suit them."""
    curves, corrected = fit_curves(samples, specs), np.array([spec is not None for spec in specs])
    largest = abs(curves.predict(samples.signals)[0] + samples.explained).max(axis=0)
    limit = np.where(corrected, np.minimum(tuned.HEADROOM * largest, model.highest_limit), 0.0)
    # No mass error or spring is claimed for a joint that gets no correction.
    applied, springs = corrected * model.bodies.applied, corrected[:, None] * model.bodies.springs
    bodies = model.bodies._replace(applied=applied, springs=springs)
    model = replace(model, bodies=bodies, curves=curves, curves_without_load=curves)
    return replace(model, max_torque=limit, max_rate=limit / RISE_TIME)


def _fit_without_load(samples: Samples, specs: _Specs) -> Curves:
    """Fit the curves that a node with no URDF uses while no reference tells it the load."""
    blind = replace(samples, signals=samples.signals.copy())
    blind.signals[:, LOAD] = np.nan
    return fit_curves(blind, [one and choose_spec(blind, j) for j, one in enumerate(specs)])


def _rejection(errors: Errors) -> str:
    """Return why a correction is rejected: it must clearly help overall, and harm no whole run."""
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
    """Return the (J,) RMS error that a running node should expect, in N m. It is 0 if unfitted."""
    training, expected = samples.residual - samples.published(model), np.zeros(len(errors))
    for joint in np.flatnonzero(model.max_torque).tolist():
        # The median is taken because a fold far from all the others is not typical motion.
        held_out = np.median([fold["model"] for fold in errors[joint].by_fold])
        expected[joint] = max(held_out, np.sqrt(np.nanmean(training[:, joint] ** 2)))
    return np.asarray(np.maximum(expected, tuned.MIN_EXPECTED_ERROR * model.max_torque))


def _summary(
    joints: Sequence[str], spec: FitSpec | None, reason: str, errors: Errors
) -> JointSummary:
    """Describe what was fitted to one joint, or the `reason` why nothing was."""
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
    """Return a note on the joints whose correction the maximum torque limit often cuts."""
    wanted = abs(model.curves.predict(samples.signals)[0] + samples.explained)
    cut = ((wanted > model.max_torque).mean(axis=0) > tuned.RARE) & (model.max_torque > 0)
    note = (
        f"The correction of {listed(compress(model.joints, cut))} is limited to half the URDF's "
        "effort limit, and the scores include that limit."
    )
    return [note] if cut.any() else []
