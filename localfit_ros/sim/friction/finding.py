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
    """The results of one experiment in the friction simulation.

    Attributes:
        headline: A sentence that summarises or introduces the results.
        figures: A table of measurements, keyed by the row's name and then by the column's heading.
        runs: The recorded motions whose tracking errors are plotted, by name.
    """

    headline: str
    figures: Mapping[str, Mapping[str, float]]
    runs: Mapping[str, Run] = field(default_factory=dict)

    def section(self, title: str) -> Section:
        """Return an HTML report section with the headline, measurements and tracking error plot."""
        table = [["case", *next(iter(self.figures.values()))]]
        for case, figures in self.figures.items():
            table.append([case, *(f"{figure:.3f}" for figure in figures.values())])
        plots = [tracking_chart(self.runs)] if self.runs else []
        return Section(title, Verdict(self.headline, table), plots)


def tracking_finding(headline: str, runs: Mapping[str, Run], since: float = 0.0) -> Finding:
    """Return an experiment's result as a table of each named run's RMS tracking error in mrad.

    The first `since` seconds of each run are left out of the RMS.
    """
    errors = {case: {"RMS error (mrad)": run.rms(since)} for case, run in runs.items()}
    return Finding(headline, errors, runs)


@charts.chart
def tracking_chart(figure: Figure, runs: Mapping[str, Run]) -> str:
    """Plot each named run's tracking error against time on `figure`, and return the caption."""
    axes = figure.add_subplot()
    for (name, run), colour in zip(runs.items(), _COLOURS, strict=False):
        error = 1e3 * np.sqrt(np.mean(run.error**2, axis=1))
        axes.semilogy(run.log.time, error, color=colour, label=name)
    axes.set(xlabel="time (s)", ylabel="tracking error (mrad)", ylim=(_SMALLEST_DRAWN, None))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    charts.legend(figure)
    return "Tracking error, as the RMS over the joints, on a motion that was not fitted."
