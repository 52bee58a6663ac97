"""Builds the report on a distance gate: its limit, its coverage, and what it flags in a log."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from localfit_ros.arrays import Floats
from localfit_ros.gate.model import Familiarity, Gate
from localfit_ros.gate.space import JOINTS, POSE, SPEED_SUFFIX, GateSpace
from localfit_ros.report.charts import BLUE, DOTS, GREEN, RED, chart, legend, panels
from localfit_ros.report.page import Section
from localfit_ros.report.verdicts import gate_log_verdict, gate_verdict

_LIMITS_TRIED = np.linspace(0.2, 3, 15)  # Multiples of the gate's own limit.


def model_section(gate: Gate) -> Section:
    """Build the report section on a distance gate's limit, and the share of inputs it accepts."""
    return Section("Gate", gate_verdict(gate), [distance_chart(gate), coverage_chart(gate)])


def log_section(gate: Gate, name: str, time: Floats, results: Sequence[Familiarity]) -> Section:
    """Build the report section that shows which rows of one log the distance gate flags.

    `time` and `results` give each row's time and the gate's result. `name` becomes the title.
    """
    return Section(name, gate_log_verdict(name, results), [flag_chart(gate, name, time, results)])


@chart
def distance_chart(figure: Figure, gate: Gate) -> str:
    """Draw a histogram of each held-out training point's distance to its nearest neighbour.

    A line marks the gate's limit, which was chosen from these distances. The caption is returned.
    """
    axes = figure.add_subplot()
    farthest = max(float(gate.held_out.max()), gate.limit)
    width = farthest / 60
    # One edge lies on the limit, so that no bar mixes points that pass with points that do not.
    edges = gate.limit * (1 + 1e-9) + width * np.arange(-60, 62)
    axes.hist(gate.held_out, edges.tolist(), color=BLUE, label="held-out points")
    axes.axvline(gate.limit, color=RED, label="limit")
    axes.set(xlabel=_distance_label(gate), ylabel="points", xlim=(0, 1.05 * farthest))
    legend(figure)
    return (
        "How far each training point is from the others. On a motion, the segment of path around "
        "it is left out, so distances pile up at that segment's length unless the path comes back "
        "near itself. The limit is set from these distances."
    )


@chart
def coverage_chart(figure: Figure, gate: Gate) -> str:
    """Plot the share of inputs that the gate would accept against its distance limit.

    One curve is for held-out training points, and one for random inputs in the same range. A second
    panel shows the training points, in the inputs that vary most. The caption is returned.
    """
    straight = np.flatnonzero(~np.array(gate.space.curved()))
    trade, *others = panels(figure, 1 + bool(len(straight)))
    limits = gate.limit * _LIMITS_TRIED
    passed = [100 * np.mean(gate.held_out <= limit) for limit in limits]
    covered = [100 * replace(gate, limit=limit).coverage() for limit in limits]
    trade.plot(limits, passed, color=BLUE, label="held-out points")
    trade.plot(limits, covered, color=GREEN, label="random inputs in range")
    trade.axvline(gate.limit, color=RED, label="limit")
    trade.set(xlabel=f"limit ({gate.space.unit})", ylabel="familiar (%)", ylim=(-3, 103))
    caption = "Coverage. A useful limit passes held-out points and few random inputs."
    for axes in others:
        spreads = gate.known.points[:, straight].std(axis=0)
        _draw_known(axes, gate, straight[np.argsort(-spreads, kind="stable")[:2]].tolist())
        caption += " On the right are the training points, in the inputs that vary most."
    legend(figure)
    return caption


@chart
def flag_chart(
    figure: Figure, gate: Gate, name: str, time: Floats, results: Sequence[Familiarity]
) -> str:
    """Plot each log row's distance from the gate's training data, and return the caption.

    Rows beyond the gate's limit are shaded. `name` is the log's name, for the caption.
    """
    axes, timed = figure.add_subplot(), gate.space.kind == JOINTS
    time = time - np.fmin.reduce(time, initial=np.inf)
    distance = np.array([familiarity.distance for familiarity in results])
    flagged = distance > gate.limit
    strip: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "rasterized": True}
    axes.fill_between(time, 0, 1, flagged, color=RED, alpha=0.15, label="flagged", **strip)
    axes.plot(time, distance, color=BLUE, label="distance", **({"lw": 1} if timed else DOTS))
    axes.axhline(gate.limit, color=RED, label="limit")
    axes.set(xlabel="time (s)" if timed else "row", ylabel=_distance_label(gate), ylim=(0, None))
    legend(figure)
    return f"Flags along {name}. Each row is judged alone, without the node's hysteresis."


def _draw_known(axes: Axes, gate: Gate, inputs: list[int]) -> None:
    """Draw the gate's training points in the one or two dimensions whose indices are `inputs`.

    Two dimensions give a scatter plot, and one gives a histogram.
    """
    space = gate.space
    values = [gate.known.points[:, place] * space.scales[place] for place in inputs]
    labels = [f"{space.names[place]} ({_unit(space, place)})" for place in inputs]
    if len(inputs) == 1:
        axes.hist(values[0], 40, color=BLUE)
        labels.append("training points")
    else:
        axes.plot(*values, color=BLUE, **DOTS)
    axes.set(xlabel=labels[0], ylabel=labels[1])


def _unit(space: GateSpace, place: int) -> str:
    if space.kind == JOINTS:
        return "rad/s" if space.names[place].endswith(SPEED_SUFFIX) else "rad"
    return "m" if space.kind == POSE else "as logged"


def _distance_label(gate: Gate) -> str:
    return f"distance ({gate.space.unit})"
