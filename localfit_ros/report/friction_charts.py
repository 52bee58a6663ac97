"""Figures of a friction model, with a panel or a group of bars for each joint."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from localfit_ros.arrays import Floats, root_mean_square, stride
from localfit_ros.friction.curves import VELOCITY, Curves
from localfit_ros.friction.fitting.motion import MOVING
from localfit_ros.friction.fitting.samples import Samples
from localfit_ros.friction.model import RIVALS, FrictionModel
from localfit_ros.friction.offline import OfflineRun
from localfit_ros.report.charts import (
    BLUE,
    DOTS,
    GREY,
    ORANGE,
    PALE,
    RED,
    SKY,
    chart,
    legend,
    panels,
)
from localfit_ros.report.speeds import SpeedBins, thin_stretches
from localfit_ros.report.verdicts import JointErrors

_MOST_POINTS = 6000


@chart
def time_chart(figure: Figure, run: OfflineRun, origin: str) -> str:
    """Measured and predicted torque along a log, with a row of two panels for each joint."""
    model, rows = run.model, np.flatnonzero(run.log.valid)
    rows = rows[stride(len(rows), _MOST_POINTS)]
    time = np.cumsum(np.maximum(np.diff(run.log.time[rows], prepend=np.inf), 0))
    effort, residual = run.effort()[rows], run.residual()[rows]
    correction, slow = run.predict()[0][rows], run.slow()[rows]
    joints = np.flatnonzero(np.isfinite(residual).any(axis=0)).tolist()
    views = {
        "whole torque": (effort, effort - residual + correction),
        "residual torque": (residual, correction),
    }
    figure.set_figheight(0.9 + 1.7 * len(joints))
    grid = figure.subplots(len(joints), len(views), sharex=True, squeeze=False)
    for joint, pair in zip(joints, grid, strict=True):
        for axes, (view, (measured, predicted)) in zip(pair, views.items(), strict=True):
            height, style = axes.get_xaxis_transform(), {"lw": 0.8, "rasterized": True}
            shade = {"color": ORANGE, "alpha": 0.2, "lw": 0, "rasterized": True}
            axes.fill_between(
                time, 0, 1, slow[:, joint], transform=height, label="at rest", **shade
            )
            axes.plot(time, measured[:, joint], color=GREY, label="measured", **style)
            axes.plot(time, predicted[:, joint], color=BLUE, label="predicted", **style)
            axes.set(title=f"{_title(model, joint)}: {view}", ylabel=model.source.unit)
    for axes in grid[-1]:
        axes.set_xlabel("time (s)")
    legend(figure)
    return (
        f"Measured and predicted torque over time on {origin}. The residual is the whole torque "
        "less the rigid-body model's, and its prediction is the correction. Where a joint is at "
        f"rest or under {MOVING:g} rad/s, static friction lets the measured torque lie on either "
        "side of the prediction."
    )


@chart
def fit_chart(figure: Figure, model: FrictionModel, rows: Samples, origin: str) -> str:
    """Data, fit, error band and thin data, against each joint's speed."""
    fitted = rows.published(model)
    for joint, axes in enumerate(panels(figure, len(model.joints))):
        _label(axes, _title(model, joint), f"residual torque ({model.source.unit})")
        speed, torque, fit = _moving(rows, joint, fitted)
        if not len(speed):
            axes.text(0.5, 0.5, "no motion with effort", ha="center", transform=axes.transAxes)
            axes.set_axis_off()
            continue
        learned = np.isfinite(model.sample_residual[:, joint])
        for start, end in thin_stretches(model.sample_signals[learned, VELOCITY, joint], speed):
            axes.axvspan(start, end, color=ORANGE, alpha=0.2, lw=0, label="thin training data")
        bins = SpeedBins(speed)
        line = bins.mean(fit)
        low, high = (line + bins.quantile(torque - fit, share) for share in (0.05, 0.95))
        axes.plot(speed, torque, color=PALE, zorder=1, label="data", **DOTS)
        axes.fill_between(bins.speed, low, high, color=SKY, alpha=0.6, lw=0, label="90% of errors")
        axes.plot(bins.speed, line, color=BLUE, label="fit")
    legend(figure)
    return (
        f"Data and fit on {origin}. The line is the mean correction at each speed, and the band "
        "holds 90% of its errors on these rows. Data outside the band can still be explained, by "
        "load, acceleration or another input."
    )


@chart
def bandwidth_chart(
    figure: Figure,
    model: FrictionModel,
    rows: Samples,
    joints: Sequence[int],
    refits: Mapping[str, Curves],
) -> str:
    """The local part of these joints' fits, at a narrower, the chosen and a wider bandwidth."""
    formula = refits["chosen"].formula_alone().predict(rows.signals)[0] + rows.explained
    fitted = [curves.predict(rows.signals)[0] + rows.explained for curves in refits.values()]
    for joint, axes in zip(joints, panels(figure, len(joints)), strict=True):
        speed, torque, base, *fits = _moving(rows, joint, formula, *fitted)
        bins = SpeedBins(speed)
        axes.plot(bins.speed, bins.mean(torque - base), ".", color=GREY, label="mean of data")
        for name, fit, colour in zip(refits, fits, (ORANGE, BLUE, RED), strict=True):
            dashes = "-" if name == "chosen" else "--"
            label = f"{name} bandwidth"
            axes.plot(bins.speed, bins.mean(fit - base), dashes, color=colour, lw=1.2, label=label)
        errors = " / ".join(f"{root_mean_square(torque - fit):.3g}" for fit in fits)
        title = f"{model.joints[joint]}\nRMS {errors}"
        _label(axes, title, f"left by formula ({model.source.unit})")
    legend(figure)
    return (
        "What the formula leaves, and the local fit of it at half, the chosen and double the "
        "bandwidth. Titles give the error in that order. All three are fitted again on the sample "
        "of rows that the model keeps. On training rows a narrower kernel always looks better."
    )


@chart
def error_chart(figure: Figure, errors: JointErrors, unit: str, origin: str) -> str:
    """The RMS error of the model beside those of its rivals."""
    figure.set_figheight(1.2 + 0.7 * len(errors))
    axes, places = figure.add_subplot(), np.arange(len(errors))
    for step, (rival, colour) in enumerate(zip(RIVALS, (PALE, ORANGE, SKY, BLUE), strict=True)):
        lengths = [rms[rival] for rms in errors.values()]
        bars = axes.barh(places + 0.21 * (step - 1.5), lengths, 0.21, color=colour, label=rival)
        axes.bar_label(bars, fmt="%.3g", padding=3, fontsize=8)
    axes.set_yticks(places, list(errors))
    axes.set(xlabel=f"RMS torque left ({unit})", ylim=(len(errors) - 0.5, -0.5))
    legend(figure)
    return f"Error on {origin}. Shorter is better. The formula is the model without its local part."


def _moving(rows: Samples, joint: int, *torques: Floats) -> list[Floats]:
    """Speed, residual and each of the (n, J) `torques`, where the joint has a residual."""
    known = np.isfinite(rows.residual[:, joint])
    return [array[known, joint] for array in (rows.signals[:, VELOCITY], rows.residual, *torques)]


def _title(model: FrictionModel, joint: int) -> str:
    corrected = model.summaries[joint].method != "none"
    return model.joints[joint] + ("" if corrected else " (not corrected)")


def _label(axes: Axes, title: str, torque: str) -> None:
    axes.set(title=title, xlabel="speed (rad/s)", ylabel=torque)
    axes.locator_params(nbins=5)
