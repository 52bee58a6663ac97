"""Fit a friction model to raw logs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import PurePath

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError
from localfit_ros.friction.checks import check_effort_scale, obstacle
from localfit_ros.friction.curves import NO_PARTNER, SIGNALS, VELOCITY
from localfit_ros.friction.joint_choice import Constants, choose_joints, pair_constants
from localfit_ros.friction.joint_fit import COULOMB_VISCOUS, FORMULA, Recipe, fit_curves
from localfit_ros.friction.model import FrictionModel, JointSummary, TorqueSource
from localfit_ros.friction.motion import MOVING
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.friction.samples import Samples, collect
from localfit_ros.friction.selection import choose_recipe, hold_out_groups
from localfit_ros.logs import JointLog
from localfit_ros.urdf import moving_joints

Progress = Callable[[Sequence[int]], Iterable[int]]

_HEADROOM = 1.5  # The clamp, over the largest correction on the training rows.
_SHARE_OF_MOTOR = 0.5  # The clamp at most, over the URDF's effort limit.
_RISE_TIME = 0.02  # Seconds from zero to the clamp. Friction reverses about this fast.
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
    joints, notes = choose_joints(logs[0].joints, source, only)
    constants = pair_constants(torque_constants, only or joints)
    source = replace(source, torque_constants=[constants.get(joint, 1.0) for joint in joints])
    if set(constants.values()) != {1.0}:
        pairs = ", ".join(f"{joint} {constant:g}" for joint, constant in constants.items())
        notes.append(f"Logged effort is multiplied by: {pairs}.")
    logs = [log.select(joints) for log in logs]
    body = None if source.urdf is None else RigidBody(source.urdf, joints)
    samples, noise, load_error, period, log_notes = collect(logs, source, body)
    obstacles = [
        obstacle(logs, samples, joint) if name in (only or joints) else "it was not asked for"
        for joint, name in enumerate(joints)
    ]
    fitted = [joint for joint, reason in enumerate(obstacles) if reason is None]
    if not fitted:
        reasons = "; ".join(f"{name}: {why}" for name, why in zip(joints, obstacles, strict=True))
        raise InputError(f"No joint can be fitted ({reasons}). Record each joint moving both ways.")
    if not source.effort_is_residual:
        notes += check_effort_scale(samples, joints, fitted)

    # A node with no URDF knows the load only while a reference tells it.
    blind = samples.without_load() if body is None and not source.effort_is_residual else None
    recipes: list[Recipe | None] = [None] * len(joints)
    blind_recipes = list(recipes)
    summaries = [JointSummary("none", f"not corrected: {reason}") for reason in obstacles]
    for joint in progress(fitted):
        recipes[joint] = choose_recipe(samples, joint)
        summaries[joint] = _summarise(recipes[joint], joints, _held_out_rms(samples, joint))
        if blind is not None:
            blind_recipes[joint] = choose_recipe(blind, joint)

    curves = fit_curves(samples, recipes)
    baselines = [None if reason else Recipe(COULOMB_VISCOUS) for reason in obstacles]
    corrections = curves.predict(samples.signals)[0]
    max_torque = _clamp(corrections, joints, source)
    usual_error = np.zeros(len(joints))
    for joint in fitted:
        training = np.sqrt(np.nanmean((samples.residual - corrections)[:, joint] ** 2))
        error = max(training, summaries[joint].held_out_rms.get("model", 0.0))
        least = _LEAST_ERROR * max_torque[joint]
        usual_error[joint] = max(np.hypot(error, load_error[joint]), least)
    plotted = samples.rows(slice(None, None, 1 + len(samples.run) // _PLOTTED_ROWS))
    return FrictionModel(
        joints=joints,
        source=source,
        curves=curves,
        curves_without_load=curves if blind is None else fit_curves(blind, blind_recipes),
        baseline=fit_curves(samples, baselines),
        max_torque=max_torque,
        max_rate=max_torque / _RISE_TIME,
        dead_band=np.maximum(_NOISE_MARGIN * noise, _LEAST_DEAD_BAND),
        usual_error=usual_error,
        period=period,
        summaries=tuple(summaries),
        logs=tuple(PurePath(log.source).name for log in logs),
        held_out="the last run" if len(set(samples.run)) >= 3 else "the last fifth of the motion",
        notes=(*notes, *log_notes),
        sample_signals=plotted.signals,
        sample_residual=plotted.residual,
    )


def _held_out_rms(samples: Samples, joint: int) -> dict[str, float]:
    """Choose and fit again without the joint's last group of rows, and score on that group."""
    rows = np.flatnonzero(np.isfinite(samples.residual[:, joint]))
    groups = hold_out_groups(samples.run[rows])
    train, test = (
        samples.rows(rows[groups < groups.max()]),
        samples.rows(rows[groups == groups.max()]),
    )
    scored = abs(test.signals[:, VELOCITY, joint]) > MOVING
    if not scored.any():
        return {}
    chosen = choose_recipe(train, joint)
    rivals = {
        "no correction": None,
        "Coulomb + viscous": Recipe(COULOMB_VISCOUS),
        "formula": Recipe(chosen.terms if chosen else FORMULA),
        "model": chosen,
    }
    scores = {}
    for name, recipe in rivals.items():
        recipes = [recipe if other == joint else None for other in range(samples.residual.shape[1])]
        error = test.residual - fit_curves(train, recipes).predict(test.signals)[0]
        scores[name] = float(np.sqrt(np.mean(error[scored, joint] ** 2)))
    return scores


def _summarise(recipe: Recipe | None, joints: Sequence[str], rms: dict[str, float]) -> JointSummary:
    if recipe is None:
        return JointSummary("none", "not corrected: nothing beats no correction", held_out_rms=rms)
    description = "Coulomb + viscous" if recipe.terms == COULOMB_VISCOUS else "formula"
    if recipe.stages:
        partners = [
            f"{joints[stage.joint]} speed" if stage.signal == VELOCITY else SIGNALS[stage.signal]
            for stage in recipe.stages
            if stage.signal != NO_PARTNER
        ]
        description += f" + local fit in {', '.join(['speed', *partners])}"
    else:
        description += " alone: no local fit beats it"
    method = "local" if recipe.stages else "formula"
    return JointSummary(method, description, recipe.terms, [list(s) for s in recipe.stages], rms)


def _clamp(corrections: Floats, joints: Sequence[str], source: TorqueSource) -> Floats:
    limit = _HEADROOM * abs(corrections).max(axis=0)
    if source.urdf is not None:
        described = moving_joints(source.urdf)
        limit = np.minimum(limit, [_SHARE_OF_MOTOR * described[joint].effort for joint in joints])
    return np.asarray(limit)
