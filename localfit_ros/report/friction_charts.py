"""The charts of a friction model. Each chart function draws one, and returns its caption."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from localfit_ros.arrays import Floats, root_mean_square, stride
from localfit_ros.friction.control.constants import SLOW_SPEED
from localfit_ros.friction.curves import VELOCITY, Curves
from localfit_ros.friction.fitting.samples import Samples
from localfit_ros.friction.model import METHODS, FrictionModel
from localfit_ros.friction.offline import OfflineRun
from localfit_ros.report import charts
from localfit_ros.report.charts import BLUE, DOTS, GREY, ORANGE, PALE, RED, SKY, chart
from localfit_ros.report.verdicts import JointErrors

_MOST_POINTS = 6000


_BINS = 24  # Speed bins in each direction of motion.
_FEWEST = 5  # The rows that a bin needs to be drawn.
_SPARSE_SHARE = 0.1  # Of the rows that a range of speed would have if they were spread evenly.


@chart
def time_chart(figure: Figure, run: OfflineRun, origin: str) -> str:
    """Plot measured and predicted torque against time for one log, and return the caption.

    Each joint has a panel for the total torque, and one for the torque that the rigid-body model
    leaves unexplained. `origin` is the log's name, for the caption.
    """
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
    charts.legend(figure)
    return (
        f"Measured and predicted torque over time on {origin}. The residual is the whole torque "
        "minus the rigid-body model's, and its prediction is the correction. Where a joint is at "
        f"rest or under {SLOW_SPEED:g} rad/s, static friction lets the measured torque lie on "
        "either side of the prediction."
    )


@chart
def fit_chart(figure: Figure, model: FrictionModel, rows: Samples, origin: str) -> str:
    """Plot each joint's residual torque against speed, with the model's fit, and return a caption.

    The residual is effort minus rigid-body torque. A band around the fit contains 90% of the
    errors. `origin` says where the samples in `rows` came from, for the caption.
    """
    fitted = rows.published(model)
    for joint, axes in enumerate(charts.panels(figure, len(model.joints))):
        _label(axes, _title(model, joint), f"residual torque ({model.source.unit})")
        speed, torque, fit = _moving(rows, joint, fitted)
        if not len(speed):
            axes.text(0.5, 0.5, "no motion with effort", ha="center", transform=axes.transAxes)
            axes.set_axis_off()
            continue
        learned = np.isfinite(model.sample_residual[:, joint])
        for start, end in sparse_ranges(model.sample_signals[learned, VELOCITY, joint], speed):
            axes.axvspan(start, end, color=ORANGE, alpha=0.2, lw=0, label="little training data")
        middles, line = by_speed(speed, speed), by_speed(speed, fit)
        tails = (partial(np.quantile, q=share) for share in (0.05, 0.95))
        low, high = (line + by_speed(speed, torque - fit, tail) for tail in tails)
        axes.plot(speed, torque, color=PALE, zorder=1, label="data", **DOTS)
        axes.fill_between(middles, low, high, color=SKY, alpha=0.6, lw=0, label="90% of errors")
        axes.plot(middles, line, color=BLUE, label="fit")
    charts.legend(figure)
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
    """Plot how the kernel bandwidth changes each joint's friction curve, and return the caption.

    Args:
        figure: The figure to draw on.
        model: The friction model.
        rows: The samples to plot.
        joints: The indices of the joints to draw, one in each panel.
        refits: The curves refitted at "half", the "chosen" and "double" the bandwidth.
    """
    formula = refits["chosen"].formula_alone().predict(rows.signals)[0] + rows.explained
    fitted = [curves.predict(rows.signals)[0] + rows.explained for curves in refits.values()]
    for joint, axes in zip(joints, charts.panels(figure, len(joints)), strict=True):
        speed, torque, base, *fits = _moving(rows, joint, formula, *fitted)
        middles = by_speed(speed, speed)
        axes.plot(middles, by_speed(speed, torque - base), ".", color=GREY, label="mean of data")
        for name, fit, colour in zip(refits, fits, (ORANGE, BLUE, RED), strict=True):
            line, dashes = by_speed(speed, fit - base), "-" if name == "chosen" else "--"
            axes.plot(middles, line, dashes, color=colour, lw=1.2, label=f"{name} bandwidth")
        errors = " / ".join(f"{root_mean_square(torque - fit):.3g}" for fit in fits)
        title = f"{model.joints[joint]}\nRMS {errors}"
        _label(axes, title, f"error of formula ({model.source.unit})")
    charts.legend(figure)
    return (
        "The error of the formula, and its local fit at half, the chosen and double the "
        "bandwidth. Titles give the error in that order. All three are fitted again on the sample "
        "of rows that the model keeps. On training rows a narrower kernel always looks better."
    )


@chart
def error_chart(figure: Figure, errors: JointErrors, unit: str, origin: str) -> str:
    """Draw bars of each joint's RMS torque error with the friction model and with each baseline.

    `origin` names the data that the errors were measured on, for the caption that is returned.
    """
    figure.set_figheight(1.2 + 0.7 * len(errors))
    axes, places = figure.add_subplot(), np.arange(len(errors))
    for step, (method, colour) in enumerate(zip(METHODS, (PALE, ORANGE, SKY, BLUE), strict=True)):
        lengths = [rms[method] for rms in errors.values()]
        bars = axes.barh(places + 0.21 * (step - 1.5), lengths, 0.21, color=colour, label=method)
        axes.bar_label(bars, fmt="%.3g", padding=3, fontsize=8)
    axes.set_yticks(places, list(errors))
    axes.set(xlabel=f"RMS error ({unit})", ylim=(len(errors) - 0.5, -0.5))
    charts.legend(figure)
    return f"Error on {origin}. Shorter is better. The formula is the model without its local part."


def _moving(rows: Samples, joint: int, *torques: Floats) -> list[Floats]:
    """Extract one joint's data from the samples in which it moves and has a measured torque.

    Args:
        rows: n samples of J joints.
        joint: The joint's index.
        torques: Any further torques to extract, such as predictions, each with shape (n, J).

    Returns:
        One-dimensional arrays of the velocity, the residual torque and each of `torques`.
    """
    known = np.isfinite(rows.residual[:, joint])
    return [array[known, joint] for array in (rows.signals[:, VELOCITY], rows.residual, *torques)]


def _title(model: FrictionModel, joint: int) -> str:
    """Return a panel's title: the joint's name, and whether it is left uncorrected."""
    corrected = model.summaries[joint].method != "none"
    return model.joints[joint] + ("" if corrected else " (not corrected)")


def _label(axes: Axes, title: str, torque: str) -> None:
    """Set the title and axis labels of a plot of torque against speed. `torque` is the y label."""
    axes.set(title=title, xlabel="speed (rad/s)", ylabel=torque)
    axes.locator_params(nbins=5)


def by_speed(speed: Floats, values: Floats, statistic: Callable[..., float] = np.mean) -> Floats:
    """Bin samples by joint velocity, and return a statistic of `values` for each bin.

    `speed` (signed) and `values` have one entry per sample. A bin with too few samples gives NaN.
    The bins narrow towards zero speed, where friction changes fastest. The bin at zero stays empty,
    so that a plotted line breaks between the two directions.
    """
    bins = np.ceil(_BINS * np.sqrt(abs(speed) / abs(speed).max(initial=1e-9))) * np.sign(speed)
    groups = (values[bins == number] for number in range(-_BINS, _BINS + 1))
    return np.array([statistic(one) if len(one) >= _FEWEST else np.nan for one in groups])


def sparse_ranges(learned: Floats, shown: Floats) -> Iterator[tuple[float, float]]:
    """Return the (start, end) intervals of joint velocity that have little training data.

    Args:
        learned: The velocities of the training samples, in rad/s.
        shown: The velocities of the plotted samples. The search covers the range of both arrays.
    """
    edges = np.histogram_bin_edges(np.concatenate([learned, shown]), 2 * _BINS)
    counts, _ = np.histogram(learned, edges)
    sparse = counts < max(_FEWEST, _SPARSE_SHARE * len(learned) / max((counts > 0).sum(), 1))
    changes = edges[np.flatnonzero(np.diff(sparse, prepend=False, append=False))].tolist()
    return zip(changes[::2], changes[1::2], strict=True)
