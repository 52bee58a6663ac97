"""What the grasp simulation shows, in words and figures."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy.stats import binomtest

from localfit_ros.report.charts import BLUE, ORANGE, chart, legend
from localfit_ros.report.page import Section
from localfit_ros.report.shapes import views_section
from localfit_ros.report.verdicts import Verdict
from localfit_ros.sim.grasp.experiment import (
    BOX_CENTRE,
    EMPTY,
    KNOWN,
    MEMORY,
    NEW,
    GraspResults,
    Try,
)


def sections(results: GraspResults) -> list[Section]:
    learning = Section("Learning to hold", _verdict(results), [learning_chart(results)])
    return [learning, views_section(results.stored)]


def _verdict(results: GraspResults) -> Verdict:
    test, table = (
        results.test,
        [["objects", "planner", "held", "95% interval", "claimed", "mallets held"]],
    )
    for objects in KNOWN, NEW:
        for way in BOX_CENTRE, EMPTY, MEMORY:
            tries = test[objects, way]
            claimed = "" if way == BOX_CENTRE else f"{np.mean([one.claimed for one in tries]):.0%}"
            shares = (
                f"{_share(tries):.0%}",
                _interval(tries),
                claimed,
                f"{_share(tries, 'mallet'):.0%}",
            )
            table.append([objects, way, *shares])
    headline = (
        f"After {sum(map(len, results.practice))} attempts, {_share(test[KNOWN, MEMORY]):.0%} of "
        f"first tries held on the cell's parts, and {_share(test[NEW, MEMORY]):.0%} on new "
        f"objects. At the box centre, {_share(test[KNOWN, BOX_CENTRE]):.0%} and "
        f"{_share(test[NEW, BOX_CENTRE]):.0%} did."
    )
    remarks = [
        "The planner sees one noisy depth view. It cannot see that a mallet's head is of steel.",
        f"Each planner met the same {2 * len(test[KNOWN, MEMORY])} scenes, and recorded none.",
    ]
    return Verdict(headline, table, remarks)


def _share(tries: list[Try], kind: str = "") -> float:
    return float(np.mean([one.held for one in tries if kind in ("", one.kind)]))


def _interval(tries: list[Try]) -> str:
    low, high = binomtest(sum(one.held for one in tries), len(tries)).proportion_ci(method="wilson")
    return f"{low:.0%} to {high:.0%}"


@chart
def learning_chart(figure: Figure, results: GraspResults) -> str:
    axes, rounds = figure.add_subplot(), range(1, len(results.practice) + 1)
    for kind, label, colour in ("", "all parts", BLUE), ("mallet", "mallets", ORANGE):
        axes.plot(
            rounds, [_share(one, kind) for one in results.practice], "o-", color=colour, label=label
        )
        baseline = _share(results.test[KNOWN, BOX_CENTRE], kind)
        axes.axhline(
            baseline, color=colour, linestyle="--", lw=1, label=f"{label}, at the box centre"
        )
    axes.set(xlabel="tries of each part", ylabel="held", xticks=rounds, ylim=(-0.04, 1.04))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    legend(figure)
    return "Success while learning, from an empty store. Each part is turned anew for every try."
