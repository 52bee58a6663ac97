"""The result of one trial of the friction simulation, and its section of the report."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from matplotlib.figure import Figure

from localfit_ros.report import charts
from localfit_ros.report.page import Section
from localfit_ros.report.verdicts import Verdict
from localfit_ros.sim.friction.controller import Run

_COLOURS = (charts.GREY, charts.ORANGE, charts.GREEN, charts.BLUE, charts.SKY)
_SMALLEST_DRAWN = 0.02  # mrad


@dataclass(frozen=True)
class Finding:
    """What one trial measured."""

    headline: str
    figures: Mapping[str, Mapping[str, float]]  # By the case, and then by the column's heading.
    runs: Mapping[str, Run] = field(default_factory=dict)  # Their tracking errors are plotted.

    def section(self, title: str) -> Section:
        """Return the headline, a table of the figures and a plot of the runs, for a report."""
        table = [["case", *next(iter(self.figures.values()))]]
        for case, figures in self.figures.items():
            table.append([case, *(f"{figure:.3f}" for figure in figures.values())])
        plots = [tracking_chart(self.runs)] if self.runs else []
        return Section(title, Verdict(self.headline, table), plots)


def tracking_finding(headline: str, runs: Mapping[str, Run], since: float = 0.0) -> Finding:
    """Return a finding that compares the runs' tracking errors, from the time `since` on."""
    errors = {case: {"RMS error (mrad)": run.rms(since)} for case, run in runs.items()}
    return Finding(headline, errors, runs)


@charts.chart
def tracking_chart(figure: Figure, runs: Mapping[str, Run]) -> str:
    """Plot the tracking error over time, with one line for each run."""
    axes = figure.add_subplot()
    for (name, run), colour in zip(runs.items(), _COLOURS, strict=False):
        error = 1e3 * np.sqrt(np.mean(run.error**2, axis=1))
        axes.semilogy(run.log.time, error, color=colour, label=name)
    axes.set(xlabel="time (s)", ylabel="tracking error (mrad)", ylim=(_SMALLEST_DRAWN, None))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    charts.legend(figure)
    return "Tracking error, as the RMS over the joints, on a motion that was not fitted."
