"""Builds the sections of the report on a friction model."""

from dataclasses import replace

import numpy as np

from localfit_ros.friction.control.constants import SLOW_SPEED
from localfit_ros.friction.curves import VELOCITY, Curves
from localfit_ros.friction.fitting.joint_fit import FitSpec, LocalFitSpec, fit_curves
from localfit_ros.friction.fitting.samples import Samples
from localfit_ros.friction.model import FrictionModel, JointSummary
from localfit_ros.friction.offline import OfflineRun
from localfit_ros.report import verdicts
from localfit_ros.report.arm import arm_verdict
from localfit_ros.report.charts import Chart
from localfit_ros.report.friction_charts import bandwidth_chart, error_chart, fit_chart, time_chart
from localfit_ros.report.page import Section

_WIDENINGS = {"half": 0.5, "chosen": 1.0, "double": 2.0}
_MOST_ROWS = 10_000


def model_section(model: FrictionModel, *, brief: bool = False) -> Section:
    """Build the report section that shows how well a friction model fits its training data.

    With `brief`, the charts that compare it with baselines and other bandwidths are left out.
    """
    rows = _kept_rows(model)
    charts = [fit_chart(model, rows, "training rows")]
    if not brief:
        errors = verdicts.held_out_errors(model)
        charts += _comparisons(model, rows, errors, f"{model.held_out}, held out of fitting")
    return Section("Friction model", verdicts.friction_verdict(model), charts)


def arm_section(model: FrictionModel) -> Section:
    """Return the section on the identified arm: its masses, springs, motors and friction."""
    return Section("The identified arm", arm_verdict(model))


def log_section(run: OfflineRun, name: str) -> Section:
    """Build the report section on how well a friction model predicts the torque in one log.

    `run` pairs the model with the log, and `name` is the log's name, which becomes the title.
    """
    model, scores = run.model, run.compare()
    residual = np.where(abs(run.signals[:, VELOCITY]) > SLOW_SPEED, run.residual(), np.nan)
    rows = Samples.scattered(run.signals, residual).rows(np.isfinite(residual).sum(axis=1) > 0)
    rows = rows.thinned(_MOST_ROWS).explained_by(model)
    charts = [time_chart(run, name), fit_chart(model, rows, name)]
    charts += _comparisons(model, rows, verdicts.errors_by_joint(scores), name)
    verdict = verdicts.friction_log_verdict(model, name, scores)
    remarks = [*verdict.remarks, *_payload(run), *run.notes]
    return Section(name, replace(verdict, remarks=remarks), charts)


def refit(model: FrictionModel, widening: float) -> Curves:
    """Refit a model's friction curves with each kernel bandwidth multiplied by `widening`.

    The fit uses the sample of training rows that is saved in the model for plotting.
    """
    specs = [_widened(summary, widening) for summary in model.summaries]
    return fit_curves(_kept_rows(model), specs)


def _comparisons(
    model: FrictionModel, rows: Samples, errors: verdicts.JointErrors, scored_on: str
) -> list[Chart]:
    """Draw the charts that compare a friction model with baselines and with other kernel widths.

    Args:
        model: The friction model.
        rows: The samples to plot in the chart of kernel bandwidths.
        errors: The RMS errors by joint and then by method, for the bar chart of baselines.
        scored_on: The name of the data that `errors` was measured on, for the caption.
    """
    charts = [error_chart(errors, model.source.unit, scored_on)] if errors else []
    local = [
        joint
        for joint, summary in enumerate(model.summaries)
        if summary.stages and np.isfinite(rows.residual[:, joint]).any()
    ]
    if local:
        refits = {name: refit(model, widening) for name, widening in _WIDENINGS.items()}
        charts.append(bandwidth_chart(model, rows, local, refits))
    return charts


def _payload(run: OfflineRun) -> list[str]:
    """Return a remark on any payload that the arm seems to carry in this log."""
    if np.isinf(run.model.smallest_payload):
        return []
    mass = run.adapt(learn=False).payload_mass
    carried = mass[abs(mass) > run.model.smallest_payload]
    if not len(carried):
        return []
    found = f"A payload of about {np.median(carried):.2g} kg"
    unless = "These figures leave it uncorrected, as a node does unless `learn` is on."
    return [f"{found} shows in {len(carried) / len(mass):.0%} of the rows. {unless}"]


def _kept_rows(model: FrictionModel) -> Samples:
    """Return the sample of training rows that the model keeps for plots."""
    return Samples.scattered(model.sample_signals, model.sample_residual).explained_by(model)


def _widened(summary: JointSummary, widening: float) -> FitSpec | None:
    """Return the settings to refit one joint, with kernel bandwidths multiplied by `widening`.

    The result is None if the joint's friction model has no local regression.
    """
    stages = tuple(
        LocalFitSpec(int(signal), int(joint), widening * speed_width, widening * second_width)
        for signal, joint, speed_width, second_width in summary.stages
    )
    return FitSpec(summary.terms, stages) if stages else None
