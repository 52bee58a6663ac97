"""What the grasp simulation shows, in words and figures."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy.stats import binomtest

from localfit_ros.report.charts import BLUE, GREEN, GREY, ORANGE, PALE, RED, chart, legend, panels
from localfit_ros.report.page import Section
from localfit_ros.report.verdicts import Verdict
from localfit_ros.sim.grasp.experiment import NO_MEMORY, RECALL, WITH_VOTE, GraspResults, Tries

_COLOURS = {NO_MEMORY: GREY, RECALL: ORANGE, WITH_VOTE: GREEN}
_WINDOW = 20  # Attempts.


def sections(results: GraspResults) -> list[Section]:
    charts = [learning_chart(results), _places_chart(results)]
    return [
        Section("Learning to hold", _success_verdict(results), charts),
        Section("Unfamiliar objects", _flag_verdict(results)),
    ]


def _success_verdict(results: GraspResults) -> Verdict:
    test = results.test
    masses = [trial.mallet.mass for trial in test[WITH_VOTE].trials]
    headline = (
        f"After {len(results.practice.held)} attempts, {test[WITH_VOTE].success:.0%} of "
        f"{len(masses)} new mallets held at the first try. Without memory, "
        f"{test[NO_MEMORY].success:.0%} did."
    )
    rows = [[name, f"{tries.success:.0%}", _interval(tries)] for name, tries in test.items()]
    remarks = [
        f"The mallets weigh {min(masses):.2f} to {max(masses):.2f} kg.",
        "The planner sees shape, not mass or balance. Without memory it grasps near the centroid.",
        "Each way of choosing met the same mallets, and none of those tries was recorded.",
    ]
    return Verdict(headline, [["planner", "held", "95% interval"], *rows], remarks)


def _interval(tries: Tries) -> str:
    low, high = binomtest(sum(tries.held), len(tries.held)).proportion_ci(method="wilson")
    return f"{low:.0%} to {high:.0%}"


def _flag_verdict(results: GraspResults) -> Verdict:
    far, near = results.flagged_oversized, results.flagged_new
    return Verdict(
        f"{sum(far)} of {len(far)} mallets far outside the range seen were flagged, "
        f"and {sum(near)} of {len(near)} inside it.",
        remarks=[
            "Far outside means that one size is twice the top of its range.",
            "Flagged means that recall calls the mallet unfamiliar, and the vote promises no hold.",
        ],
    )


@chart
def learning_chart(figure: Figure, results: GraspResults) -> str:
    held = results.practice.held
    attempts = range(1, len(held) + 1)
    recent = [np.mean(held[max(0, end - _WINDOW) : end]) for end in attempts]
    axes = figure.add_subplot()
    axes.plot(attempts, recent, color=BLUE, label=f"last {_WINDOW} attempts")
    for name, tries in results.test.items():
        label = f"{name}: {tries.success:.0%}"
        axes.axhline(tries.success, color=_COLOURS[name], linestyle="--", linewidth=1, label=label)
    axes.set(xlabel="attempts", ylabel="held at the first try", xlim=(0, len(held)), ylim=(0, 1.04))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    legend(figure)
    return (
        "Success while learning, from an empty store and on a new mallet each time. "
        "The dashed lines are measured on other mallets, after the last attempt."
    )


@chart
def _places_chart(figure: Figure, results: GraspResults) -> str:
    grid = panels(figure, len(results.test))
    for axes, (name, tries) in zip(grid, results.test.items(), strict=True):
        centimetres = -100 * np.array([(mallet.balance, x) for mallet, x in tries.trials])
        held = np.array(tries.held)
        axes.axline((0, 0), slope=1, color=PALE)
        axes.plot(*centimetres[held].T, ".", color=BLUE, label="held")
        axes.plot(*centimetres[~held].T, "x", color=RED, markersize=4, label="slipped")
        axes.set(title=name, xlabel="centre of mass (cm from the head)")
        axes.sharey(grid[0])
    grid[0].set_ylabel("grasp (cm from the head)")
    legend(figure)
    return "Where each new mallet was grasped, against where it balances. On the line they agree."
